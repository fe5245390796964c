"""The order of the engine's stages. Every interface, and training, goes through these functions."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace

from matchms_moleranker.candidates.library import SpectralLibrary
from matchms_moleranker.case import Case, Stage
from matchms_moleranker.check.study import CheckedStudy, check_study
from matchms_moleranker.engine.calibration import calibrate
from matchms_moleranker.engine.compounds import rank_compounds, rank_products
from matchms_moleranker.engine.confidence import open_world
from matchms_moleranker.engine.fusion import Scored
from matchms_moleranker.engine.gathering import gather
from matchms_moleranker.engine.joining import join_shortlists, joined
from matchms_moleranker.engine.lipid_proposals import propose_lipids
from matchms_moleranker.engine.plan import Plan, plan_run, with_formulas
from matchms_moleranker.engine.products import weigh_products
from matchms_moleranker.engine.screening import screen, screened_presence, weigh_study
from matchms_moleranker.engine.shortlisting import shortlist
from matchms_moleranker.engine.tasks import open_store
from matchms_moleranker.graph.edges import Edges
from matchms_moleranker.hooks.registry import blame, registered
from matchms_moleranker.runtime.first_run import compile_ahead
from matchms_moleranker.settings import Settings, as_names
from matchms_moleranker.study import Study


@dataclass(frozen=True)
class Ranking:
    """A finished run."""

    checked: CheckedStudy
    plan: Plan
    scored: Scored

    @property
    def case(self) -> Case:
        return self.scored.case


def rank_study(
    study: Study, settings: Settings, library: SpectralLibrary | None = None, saving: ExitStack | None = None
) -> Ranking:
    """Finished chunks stay on disk until the run has succeeded or, if it is given, until ``saving`` has."""
    checked = check_study(study, settings)
    compile_ahead(settings.threads, settings.progress)
    plan = plan_run(checked.study, checked.settings, library)
    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        # The edges need no candidates, and building them meanwhile fills the cores that serial steps leave idle.
        edges = pool.submit(build_edges, plan.study, plan.settings)
        if settings.threads == 1:
            edges.result()
        plan = with_formulas(plan, edges.result)
        screened = weigh_study(screen(plan, (saving or stack).enter_context(open_store(plan))))
        shortlists = shortlist(screened, screened_presence(screened))
        del screened
        lists = propose_lipids(plan, join_shortlists(plan, shortlists))
        lists = rank_compounds(plan, joined(plan, lists), edges.result())
        lists = rank_products(plan, joined(plan, lists))
        scored = weigh_products(joined(plan, lists))
        return Ranking(checked, plan, open_world(hear_neighbours(scored, scored.case.edges)))


def build_edges(study: Study, settings: Settings) -> dict[str, Edges]:
    edges = {}
    for name, builder in registered("edge_builders").items():
        if settings.graph and name not in as_names(settings.without):
            with blame("edge_builders", name):
                edges[name] = builder(study, settings)
    return edges


def hear_neighbours(scored: Scored, edges: dict[str, Edges]) -> Scored:
    """``Stage.GRAPH``, which settles the order of the candidates."""
    scored = calibrate(replace(scored, case=replace(scored.case, edges=edges)))
    further = gather(scored.case, Stage.GRAPH)
    return calibrate(scored.adding(further)) if further.values else scored
