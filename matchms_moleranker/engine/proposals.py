"""Candidates that the run itself proposes, after the database's have been judged. They join the same lists."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from matchms_moleranker.candidates.search import Candidates, match_listed
from matchms_moleranker.case import Case, IonBeliefs, Stage, StudyIons
from matchms_moleranker.compounds.forms import LEEWAY, Readings, fit_all_adducts
from matchms_moleranker.compounds.record import Compounds
from matchms_moleranker.engine.calibration import MASS_ALONE, support
from matchms_moleranker.engine.evidence_table import EvidenceTable
from matchms_moleranker.engine.fusion import Scored, fuse
from matchms_moleranker.engine.gathering import gather, gather_for_ions
from matchms_moleranker.engine.joining import Extended
from matchms_moleranker.engine.plan import Plan
from matchms_moleranker.engine.shortlisting import Shortlist
from matchms_moleranker.hooks.registry import registered
from matchms_moleranker.inference.models import model_of
from matchms_moleranker.numerics.segments import ranks

_MOST_CONTENDERS, _WIDEST_GAP = 8, 4.0
"""Of a feature's proposals, and the log odds by which they may lie behind its best candidate."""


class Proposals(NamedTuple):
    """Record ``rows[i]`` is proposed for feature ``features[i]``, under the adduct that comes nearest."""

    records: pa.Table
    """As ``prepare_records`` gives them, with an ``origin``."""
    features: np.ndarray
    rows: np.ndarray
    log_odds: np.ndarray | None = None
    """With these prior odds, only the proposals that can still compete after the cheap evidence are kept."""

    @classmethod
    def of(cls, candidates: Candidates, features: np.ndarray) -> Proposals:
        """Candidates of some features, for other ``features``."""
        used, rows = np.unique(candidates.row, return_inverse=True)
        molecules = candidates.molecules.take(used)
        columns = {"mass": molecules.masses, "refusal": np.zeros(len(used), np.int8)}
        for table in molecules.to_table(), candidates.records.take(used):
            columns |= dict(zip(table.column_names, table.columns, strict=True))
        return cls(pa.table(columns), features, rows)

    @property
    def identities(self) -> pd.MultiIndex:
        """As ``Candidates.identities``."""
        return pd.MultiIndex.from_arrays([self.features, self.records["key"].to_numpy()[self.rows]])


def add_proposals(
    plan: Plan, scored: Scored, proposals: Proposals, staying: np.ndarray | None = None
) -> Scored | Extended:
    """Gather all evidence before ``Stage.GRAPH`` for those that are not listed yet.

    Once the case has its compounds, only representatives take proposals, and only those that agree with their ions.
    Of the earlier candidates only the rows ``staying`` remain, though ``Stage.STUDY`` still learns from all.
    """
    earlier = scored.case
    listed = earlier.candidates if staying is None else earlier.candidates.take(staying)
    if (new := _judge(plan, scored, proposals, _new_pairs(listed, proposals))) is None:
        return scored if staying is None else keep_candidates(scored, staying)
    evidence = EvidenceTable() | scored.evidence  # with dictionaries of its own, which joining empties
    old = Shortlist(new.features, scored.counts, earlier.candidates, earlier.contenders, evidence)
    lasting = {name: getattr(earlier, name) for name in ("edges", "compounds", "products", "memo")}
    return Extended([old, new], staying, scored.counts + new.counts, lasting)


def _judge(plan: Plan, scored: Scored, proposals: Proposals, pairs: np.ndarray) -> Shortlist | None:
    """Of some ``pairs`` of the proposals; None if none of them can compete."""
    earlier = scored.case
    used, rows = np.unique(proposals.rows[pairs], return_inverse=True)
    candidates = match_listed(plan.search.windows, proposals.records.take(used), proposals.features[pairs], rows)
    candidates = plan.search.suspects.marked(candidates.take(plan.formulas.allows(candidates)))
    if (compounds := earlier.compounds) is not None:
        candidates = candidates.take(compounds.represents[candidates.feature] & agreeing(compounds, candidates))
    if not len(candidates):
        return None
    candidates, contenders = candidates.compact()[0], np.ones(len(candidates), bool)
    case = replace(earlier, candidates=candidates, scores=np.zeros(len(candidates)), contenders=contenders, kept={})
    case = replace(case, support=1.0, isomer_factors=1.0)
    own = Scored.of(case, gather(case, Stage.SCREEN))
    own = own.adding(_weigh_ions(earlier, own))
    if proposals.log_odds is not None:
        priors = proposals.log_odds[pairs][proposals.identities[pairs].get_indexer(candidates.identities)]
        own = keep_candidates(own, _contenders(scored, own, priors))
        if not len(own.case.candidates):
            return None
    own = own.adding(gather(own.case, Stage.LONGLIST))
    evidence = own.evidence | gather(own.case, Stage.SHORTLIST)
    everyone = np.arange(len(plan.study.features))
    return Shortlist(everyone, own.counts, own.case.candidates, own.case.contenders, evidence)


def keep_candidates(scored: Scored, rows: np.ndarray) -> Scored:
    """Their scores stay, and so do the counts. All records stay too, which spares a copy of them."""
    case, (candidates, ions) = scored.case, scored.case.candidates.take(rows).without_idle_ions()
    evidence = scored.evidence.take(rows, ions=ions)
    columns = {"scores": case.scores[rows], "contenders": case.contenders[rows], "support": 1.0, "isomer_factors": 1.0}
    case = replace(case, candidates=candidates, kept=evidence.kept, **columns)
    return Scored(case, evidence, {name: share[rows] for name, share in scored.shares.items()}, scored.counts)


def agreeing(compounds: Compounds, candidates: Candidates) -> np.ndarray:
    """Which candidates give their own feature's m/z, and all the adducts of its compound."""
    ions, first, place = np.unique(candidates.ion, return_index=True, return_inverse=True)  # isomers agree alike
    features, formulas = candidates.ions.spectra[ions], candidates.molecules.formulas[candidates.row[first]]
    errors = 1e-6 * candidates.ion_errors[ions] * compounds.mz[features]
    fits = fit_all_adducts(compounds, features, Readings.of(formulas, candidates.adducts, candidates.ion_adducts[ions]))
    return (fits & (abs(errors) <= LEEWAY * compounds.tolerances[features]))[place]


def _new_pairs(listed: Candidates, proposals: Proposals) -> np.ndarray:
    """Each structure once for each feature."""
    proposed, usable = proposals.identities, proposals.records["refusal"].to_numpy()[proposals.rows] == 0
    return np.flatnonzero(usable & ~proposed.duplicated() & ~proposed.isin(listed.identities))


def _contenders(scored: Scored, own: Scored, priors: np.ndarray) -> np.ndarray:
    """Which proposals explain more peaks than chance does, and come near their feature's best by the same evidence."""
    features, scores = own.case.candidates.feature, own.case.scores + priors
    rivals = np.flatnonzero((scored.case.places < _MOST_CONTENDERS) & (own.counts[scored.case.candidates.feature] > 0))
    listed, owners = scored.evidence.take(rivals), scored.case.candidates.feature[rivals]
    early = {name: block for name, block in listed.values.items() if registered("evidence")[name].stage <= Stage.STUDY}
    shares = fuse(model_of(own.case.settings, "fusion"), replace(listed, values=early), owners)
    best = np.full(len(own.counts), -np.inf)
    np.maximum.at(best, np.r_[features, owners], np.r_[scores, sum(shares.values(), np.zeros(len(owners)))])
    near = (ranks(scores, features) < _MOST_CONTENDERS) & (scores >= best[features] - _WIDEST_GAP)
    return np.flatnonzero(near & (support(own.evidence) > MASS_ALONE))


def _weigh_ions(witness: Case, own: Scored) -> EvidenceTable:
    """``Stage.STUDY`` for the proposals. Their ions carry no belief, so they change nothing that the study shows."""
    case, (ions, place) = own.case, IonBeliefs.of(own.case)
    parts = [ions._replace(belief=np.zeros(len(ions.belief)))]
    parts += [IonBeliefs.of(witness)[0]] if len(witness.candidates) else []
    order = np.argsort(np.concatenate([part.feature for part in parts]), kind="stable")
    joined = IonBeliefs(*(np.concatenate(columns)[order] for columns in zip(*parts, strict=True)))
    evidence = gather_for_ions(StudyIons(case.study, case.settings, case.candidates.adducts, joined, []))
    return evidence.take(order.argsort()[place])
