"""Leave one list of candidates to each compound, held by its representative feature."""

from dataclasses import replace

import numpy as np

from matchms_moleranker.compounds.record import Compounds
from matchms_moleranker.engine.fusion import Scored
from matchms_moleranker.engine.joining import Extended
from matchms_moleranker.engine.plan import Plan
from matchms_moleranker.engine.proposals import Proposals, add_proposals, agreeing
from matchms_moleranker.numerics.segments import ranks, softmax

_LEADERS, _LEAST_BELIEF = 3, 0.02
"""How many of an ion's candidates are tried on the representative, and how likely they must be among those left."""


def pool_candidates(plan: Plan, scored: Scored, compounds: Compounds) -> Scored | Extended:
    """Only structures that give all of a compound's adducts stay. Each adduct's best are tried on the representative.

    Isotope peaks and in-source fragments bring no candidates: those are other molecules.
    """
    grouped = replace(scored, case=replace(scored.case, compounds=compounds))
    if compounds.represents.all():
        return grouped
    case, candidates = scored.case, scored.case.candidates
    agrees = agreeing(compounds, candidates)
    rows = np.flatnonzero(agrees & (compounds.adduct[candidates.feature] >= 0))
    features, scores = candidates.feature[rows], case.scores[rows]
    leaders = candidates.take(rows[(ranks(scores, features) < _LEADERS) & (softmax(scores, features) >= _LEAST_BELIEF)])
    proposals = Proposals.of(leaders, compounds.representative[leaders.feature])

    # A leader that merely filled up the representative's list was not fragmented, and so is proposed afresh.
    afresh = candidates.identities.isin(proposals.identities) & ~case.contenders
    staying = np.flatnonzero(compounds.represents[candidates.feature] & agrees & ~afresh)
    pooled = add_proposals(plan, grouped, proposals, staying)
    return replace(pooled, counts=np.where(scored.counts, scored.counts, pooled.counts))
