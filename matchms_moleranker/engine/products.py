"""Let a study's probable hits propose their transformation products for its other compounds."""

from dataclasses import replace

import numpy as np
import pandas as pd

from matchms_moleranker.candidates.sources import Search
from matchms_moleranker.case import Case
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.engine.evidence_table import EvidenceTable
from matchms_moleranker.engine.fusion import Scored
from matchms_moleranker.engine.joining import Extended
from matchms_moleranker.engine.plan import Plan
from matchms_moleranker.engine.proposals import Proposals, add_proposals
from matchms_moleranker.evidence.priors import log_frequencies
from matchms_moleranker.evidence.transformation import product_odds
from matchms_moleranker.settings import as_paths
from matchms_moleranker.transformations.leads import Scout, Targets
from matchms_moleranker.transformations.products import propose_products
from matchms_moleranker.transformations.reactions import read_reactions
from matchms_moleranker.transformations.record import Parents

LEAST_PROBABILITY = 0.1
"""Of a hit that is to be a parent."""
MAX_PARENTS = 2000
"""Only the likeliest structures count, so that the work grows no faster than the study."""
_SURE_HIT = 0.97  # how often a hit that seems sure is no mere isomer of a product
_COMMON_ADDUCT = -2.5  # the least log frequency at which a lone feature is tried


def add_products(plan: Plan, scored: Scored, further: Parents) -> Scored | Extended:
    """``scored`` is calibrated, and has its edges. The ``further`` parents, such as suspects, join its hits."""
    case = scored.case
    parents, molecules = _distinct(_probable_hits(case).joined(further))
    if not molecules.size:
        return scored
    times, polarities = np.array([(feature.retention_time, feature.polarity) for feature in case.study.features]).T
    scout = Scout(_targets(case, plan.search), parents, molecules, case.spectra, polarities, case.compound_edges)
    products = propose_products(scout, read_reactions(as_paths(plan.settings.reactions)), times, plan.notes)
    if not len(products.features):
        return scored
    proposals = Proposals(products.records, products.features, np.arange(len(products.features)), products.log_odds)
    return add_proposals(plan, replace(scored, case=replace(case, products=products)), proposals)


def weigh_products(scored: Scored) -> Scored:
    """Give the products their prior odds, once they have joined the lists."""
    if (products := scored.case.products) is None:
        return scored
    return scored.adding(EvidenceTable({"transformation": product_odds(scored.case, products)}))


def _probable_hits(case: Case) -> Parents:
    """A library match is among them, since it makes its structure probable."""
    hits = case.candidates.take(rows := np.flatnonzero(case.probabilities >= LEAST_PROBABILITY))
    smiles, names = (hits.records[name].take(hits.row).to_numpy(zero_copy_only=False) for name in ("smiles", "name"))
    return Parents(smiles, names, case.probabilities[rows], hits.feature)


def _distinct(parents: Parents) -> tuple[Parents, Molecules]:
    """Each usable structure where it is likeliest. Those with a feature come first, and then the likeliest."""
    parents = parents.take(np.lexsort((parents.smiles.astype(str), -parents.weights.round(4), parents.features < 0)))
    parents = parents.take(np.flatnonzero(~pd.Index(parents.smiles).duplicated() & (parents.weights > 0))[:MAX_PARENTS])
    prepared = prepare_structures(parents.smiles.tolist())
    kept = np.flatnonzero((prepared["refusal"].to_numpy() == 0) & ~pd.Index(prepared["key"].to_numpy()).duplicated())
    return parents.take(kept), Molecules.from_table(prepared.take(kept))


def _targets(case: Case, search: Search) -> Targets:
    """Each compound that has peaks, under the adduct that its ions agree on, or else under the common ones."""
    windows = search.windows
    frequencies = np.where(windows.stated, 0, log_frequencies(windows.adducts)[windows.adduct])
    kept = frequencies >= _COMMON_ADDUCT
    if (compounds := case.compounds) is not None:
        agreed = compounds.adduct[windows.feature]
        kept = compounds.represents[windows.feature] & np.where(agreed >= 0, windows.adduct == agreed, kept)
        frequencies = frequencies * (agreed < 0)
    kept &= ((np.diff(case.spectra.offsets) > 0) & ~search.crowded)[windows.feature]
    charges = np.array([adduct.charge * (not any(adduct.change)) for adduct in windows.adducts], int)[windows.adduct]
    masses, tolerances = (windows.highest + windows.lowest) / 2, (windows.highest - windows.lowest) / 2
    log_room = np.log1p(-_SURE_HIT * case.confidence[windows.feature])
    return Targets(*(column[kept] for column in (windows.feature, masses, tolerances, charges, frequencies, log_room)))
