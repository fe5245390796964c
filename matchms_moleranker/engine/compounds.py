"""The stages between the features' own lists and the graph: compounds, then their transformation products."""

from dataclasses import replace

from matchms_moleranker.engine.calibration import calibrate
from matchms_moleranker.engine.fusion import Scored
from matchms_moleranker.engine.grouping import find_compounds
from matchms_moleranker.engine.joining import Extended
from matchms_moleranker.engine.plan import Plan
from matchms_moleranker.engine.pooling import pool_candidates
from matchms_moleranker.engine.products import add_products
from matchms_moleranker.engine.suspects import suspect_parents
from matchms_moleranker.graph.edges import Edges
from matchms_moleranker.settings import as_names


def rank_compounds(plan: Plan, scored: Scored, edges: dict[str, Edges]) -> Scored | Extended:
    """One list per compound; the user's own lists stay as they are.

    The case gets its ``edges``, to which those of ``ion_identity`` are added.
    """
    scored = replace(scored, case=replace(scored.case, edges=edges))
    if not _is_wanted("ion_identity", plan):
        return scored
    scored = calibrate(scored)
    compounds = find_compounds(scored.case, plan.search)
    scored = replace(scored, case=replace(scored.case, edges=edges | {"ion_identity": compounds.edges()}))
    return scored if plan.settings.candidates else pool_candidates(plan, scored, compounds)


def rank_products(plan: Plan, scored: Scored) -> Scored | Extended:
    """The products of the probable hits and of the suspects join the lists, unless those are the user's own."""
    if not _is_wanted("transformation", plan) or plan.settings.candidates:
        return scored
    return add_products(plan, calibrate(scored), suspect_parents(plan))


def _is_wanted(name: str, plan: Plan) -> bool:
    has_company = len(plan.study.features) > 1 or bool(plan.search.suspects)
    return plan.settings.graph and has_company and name not in as_names(plan.settings.without)
