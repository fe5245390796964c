"""Propose the lipids that the class rules find likely, where no candidate has their chains."""

import numpy as np
import pandas as pd
import pyarrow as pa

from matchms_moleranker.candidates.records import prepare_records
from matchms_moleranker.candidates.search import possible_adducts
from matchms_moleranker.engine.fusion import Scored
from matchms_moleranker.engine.gathering import evidence_in_use
from matchms_moleranker.engine.joining import Extended
from matchms_moleranker.engine.plan import Plan
from matchms_moleranker.engine.proposals import Proposals, add_proposals
from matchms_moleranker.evidence import lipids
from matchms_moleranker.lipids.classes import CLASSES
from matchms_moleranker.lipids.isomers import identity_of
from matchms_moleranker.lipids.judgement import Codes, Species

ORIGIN = "lipid"
_LIKELY = 0.3


def propose_lipids(plan: Plan, scored: Scored) -> Scored | Extended:
    if plan.settings.candidates or lipids.NAME not in evidence_in_use(plan.settings):
        return scored
    case = scored.case
    identities = np.asarray(case.kept.get(lipids.IDENTITY, np.zeros(len(case.candidates), np.int64)))
    known = np.flatnonzero(identities)
    listed = set(zip(case.candidates.feature[known].tolist(), identities[known].tolist(), strict=True))
    wanted = [
        (feature, (species.kind, codes))
        for feature, own in lipids.study_verdicts(case).items()
        for species in own
        if species.probability >= _LIKELY and not plan.search.crowded[feature]
        if species.adduct in possible_adducts(case.study.features[feature], plan.settings)
        for codes in _likely_chains(species)
        if (feature, identity_of(species.kind, codes)) not in listed
    ]
    if not wanted:
        return scored
    rows = {lipid: row for row, lipid in enumerate(dict.fromkeys(lipid for _, lipid in wanted))}
    drawn = [(CLASSES[kind].smiles(codes), CLASSES[kind].shorthand(codes)) for kind, codes in rows]
    records = prepare_records(pd.DataFrame(drawn, columns=["smiles", "name"]))
    records = records.append_column("origin", pa.array([ORIGIN] * len(records), pa.large_string()))
    features, chosen = np.array([(feature, rows[lipid]) for feature, lipid in wanted]).T
    return add_proposals(plan, scored, Proposals(records, features, chosen))


def _likely_chains(species: Species) -> list[Codes]:
    """The likeliest, and any others that fragments show."""
    best, *others = sorted(species.chains.items(), key=lambda item: -item[1].share)
    return [best[0], *(codes for codes, chains in others if chains.seen and chains.share >= _LIKELY)]
