"""The engine behind every interface: find candidates, gather evidence stage by stage, and fuse it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa

from matchms_moleranker import fusion
from matchms_moleranker.candidates.library import SpectralLibrary
from matchms_moleranker.candidates.search import Candidates, Windows, match_by_mass, match_listed
from matchms_moleranker.case import Case, Stage
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.graph.edges import Edges
from matchms_moleranker.plugin.registry import blame, registered, resolve
from matchms_moleranker.results import CANDIDATE_COLUMNS
from matchms_moleranker.segments import first_rows, ranks
from matchms_moleranker.settings import Settings, as_names, as_paths
from matchms_moleranker.study import Study

CONTENDER_PROBABILITY = 3e-3
"""For lists of up to 100 candidates; in longer ones the bar falls in proportion."""
MIN_CONTENDERS, MAX_CONTENDERS = 2, 400
MIN_KEPT = 20


def find_candidates(
    study: Study, settings: Settings, notes: list[str], library: SpectralLibrary | None = None
) -> Candidates:
    windows = Windows.of(study.features, settings)
    if settings.candidates:
        return match_listed(windows, study.features, settings, notes)
    found = [library.records] if library else []
    for name in as_names(settings.sources):
        source = resolve("candidate_sources", name)
        with blame("candidate_sources", name):
            found.append(source(windows.lowest, windows.highest, settings, notes))
    return match_by_mass(windows, found)


def build_edges(study: Study, settings: Settings) -> dict[str, Edges]:
    edges = {}
    for name, builder in registered("edge_builders").items():
        if settings.graph and name not in as_names(settings.without):
            with blame("edge_builders", name):
                edges[name] = builder(study, settings)
    return edges


class Ranking:
    """The state of one run. ``run`` takes all the steps; training looks in between them."""

    def __init__(self, study: Study, settings: Settings, library: SpectralLibrary | None = None) -> None:
        known = {*registered("evidence"), *registered("edge_builders")}
        if unknown := set(as_names(settings.without)) - known:
            raise MoleRankerError(
                f"{min(unknown)!r} is no evidence or relation; choose from {', '.join(sorted(known))}."
            )
        if library is None and settings.library:
            library = SpectralLibrary.read(as_paths(settings.library))
        if not settings.stated_adducts:
            study = replace(
                study, features=[replace(f, adduct="", charge=0) if f.adduct else f for f in study.features]
            )
        notes = [*study.notes, *(library.notes if library else ())]
        candidates = find_candidates(study, settings, notes, library)
        pa.default_memory_pool().release_unused()
        self.case = Case(study, settings, candidates, np.zeros(len(candidates)), library, notes=notes)
        self.counts = np.bincount(candidates.feature, minlength=len(study.features))
        """How many candidates each feature had at the start."""
        self.descriptors: dict[str, np.ndarray] = {}
        self.shares: dict[str, np.ndarray] = {}
        """By kind of evidence, as ``fusion.weigh`` gives them."""

    def run(self) -> "Ranking":
        # The edges need no candidates, and building them meanwhile fills the cores that serial steps leave idle.
        with ThreadPoolExecutor(1) as pool:
            edges = pool.submit(build_edges, self.case.study, self.case.settings)
            if self.case.settings.threads == 1:
                edges.result()
            self.screen()
            self.shortlist()
            self.finish(edges.result())
        return self

    def screen(self) -> None:
        """Gather the cheap evidence for all candidates."""
        self.gather(Stage.SCREEN)
        self.gather(Stage.STUDY)
        self._calibrate()

    def shortlist(self) -> None:
        """Drop the hopeless candidates and gather the costly evidence for the rest."""
        case = self.case
        places = ranks(case.scores, case.candidates.feature)
        likely = case.probabilities * np.maximum(self.counts / 100, 1)[case.candidates.feature] >= CONTENDER_PROBABILITY
        contenders = places < np.where(likely, MAX_CONTENDERS, MIN_CONTENDERS)
        kept = np.flatnonzero(contenders | (places < max(case.settings.top, MIN_KEPT)))
        case.candidates, case.scores, case.contenders = case.candidates.take(kept), case.scores[kept], contenders[kept]
        self.descriptors = {name: block[kept] for name, block in self.descriptors.items()}
        self.shares = {name: block[kept] for name, block in self.shares.items()}
        self.gather(Stage.SHORTLIST)
        self._calibrate()

    def finish(self, edges: dict[str, Edges]) -> None:
        """Let the features inform each other."""
        self.case.edges = edges
        self.gather(Stage.GRAPH)
        self._calibrate()

    def gather(self, stage: Stage) -> None:
        case, described = self.case, {}
        if not len(case.candidates):
            return
        for name, evidence in registered("evidence").items():
            if evidence.stage != stage or name in as_names(case.settings.without):
                continue
            with blame("evidence", name):
                if name in (*CANDIDATE_COLUMNS, "mass_error_ppm"):
                    raise ValueError("its name is that of a column of the results")
                values = evidence.measure(case)
                if values is None:
                    continue
                values = np.asarray(values, np.float32)
                if len(values) != len(case.candidates) or not np.isfinite(values).all():
                    raise ValueError("evidence must be one finite number per candidate")
            if values.ndim == 1:
                self.shares[name] = np.c_[values, values]
            else:
                described[name] = fusion.with_context(values, case.candidates.feature)
        self.descriptors |= described
        self.shares |= fusion.weigh(case.settings.model("fusion"), described)
        case.scores = sum((shares[:, self.column] for shares in self.shares.values()), np.zeros(len(case.candidates)))

    @property
    def column(self) -> int:
        """Fusion and calibration each answer twice: without fragmentation (0), and with it (1)."""
        return int("fragmentation" in self.shares)

    def _calibrate(self) -> None:
        case, model = self.case, self.case.settings.model("calibration")
        features = case.candidates.feature
        case.presence = np.zeros(len(case.study.features))
        if len(features):
            best = fusion.describe_best(
                model.settings["layout"], self.descriptors, self.shares, case.scores, features, self.counts
            )
            case.presence[features[first_rows(features)]] = fusion.presence(model(best=best)[0][:, self.column])
