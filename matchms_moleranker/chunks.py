"""A large study's candidates, a chunk of features at a time, with the results of taking them all at once.

1. Each chunk is screened. What is known of its ions stays in memory, and the rest goes to disk.
2. The ions of all chunks tell the study's drift, and each chunk's best hits tell how often the answer is present.
3. Each chunk is cut to its shortlist and fragmented. Only the shortlists are joined, for the graph.

The costly tasks, screening and fragmenting, are what a cluster takes and what a resumed run skips.
"""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from matchms_moleranker import fusion
from matchms_moleranker.candidates.library import SpectralLibrary
from matchms_moleranker.case import Case, IonBeliefs, Stage, Survey
from matchms_moleranker.checkpoints import Arrays, Checkpoints, digest
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.plugin.registry import plugin_manager, providers
from matchms_moleranker.progress import progress_bar
from matchms_moleranker.settings import Settings
from matchms_moleranker.shortlists import ION_VECTORS, Shortlist, join_shortlists
from matchms_moleranker.tally import Tally, cut_to_shortlist, evidence_in_use, gather, gather_for_ions, section
from matchms_moleranker.workers import cluster, code_checksum, threads

if TYPE_CHECKING:
    from matchms_moleranker.ranking import Ranking


def _scorers(settings: Settings) -> tuple[dict[str, tuple[str, str]], dict[str, str]]:
    """The plugin, with its version, behind each kind of evidence before the graph's; and the models' checksums."""
    manager, known = plugin_manager(), providers("evidence")
    versions = {manager.get_name(plugin): package.version for plugin, package in manager.list_plugin_distinfo()}
    names = [name for name, evidence in evidence_in_use(settings).items() if evidence.stage < Stage.GRAPH]
    return {name: (known[name][0], versions.get(known[name][0], "")) for name in names}, settings.model_checksums()


def run_key(ranking: "Ranking", chunks: list[np.ndarray]) -> str | None:
    """Of all that the tasks depend on. None if a plugin's evidence takes part, since it may depend on anything."""
    scorers, study = _scorers(ranking.settings), ranking.study
    if any(plugin != "builtin" for plugin, _ in scorers[0].values()):
        return None
    options = asdict(replace(ranking.settings, workers=None, scheduler=None, progress=False))
    library = [*ranking.library.spectra, ranking.library.records] if ranking.library else []
    table = [study.abundances.values, study.abundances.roles] if study.abundances else []
    return digest(
        [code_checksum(), scorers, options, *chunks, *ranking.search.contents(), *study.features, *table, *library]
    )


@dataclass(frozen=True)
class _Worker:
    """What the tasks of a run share. A machine of a cluster gets it once."""

    settings: Settings
    library: SpectralLibrary | None
    scorers: tuple
    lasting: dict[str, Any] = field(default_factory=dict)

    def __call__(self, task: tuple[str, Stage, Case]) -> tuple[str, Arrays]:
        name, stage, case = task
        if _scorers(self.settings) != self.scorers:
            raise MoleRankerError("A worker has other models or plugins than this run; install the same everywhere.")
        case = replace(case, settings=self.settings, library=self.library, lasting=self.lasting, memo={}, notes=[])
        tally = gather(case, stage)
        arrays = tally.to_arrays() | {"notes": np.array(case.notes, str)}
        if "explanations" in case.memo:
            arrays["explanations"] = case.memo["explanations"]
        if stage == Stage.SCREEN:
            case.scores = tally.scores(len(case.candidates))
            arrays |= {f"ions/{key}": column for key, column in IonBeliefs.of(case)[0]._asdict().items()}
            arrays["sizes"] = np.bincount(case.candidates.ion)
            if "encoding" in case.memo:
                arrays |= {f"encoding/{key}": getattr(case.memo["encoding"], key) for key in ION_VECTORS}
        return name, arrays


@dataclass
class _Chunk:
    name: str
    features: np.ndarray
    owners: np.ndarray = field(init=False)
    """Each ion's feature, numbered within the chunk."""
    sizes: np.ndarray = field(init=False)
    """How many candidates each ion has."""
    first_ion: int = field(init=False)


class ChunkedRun:
    def __init__(self, ranking: "Ranking", store: Checkpoints) -> None:
        self._ranking, self._store, self._settings = ranking, store, ranking.settings
        self._kinds = Tally()
        """Without rows: the evidence that any chunk has."""
        self._ion_tally = Tally()
        self.counts = np.zeros(len(ranking.study.features), np.int64)

    def shortlist(self, features: list[np.ndarray]) -> tuple[Case, Tally] | None:
        """The whole study after ``Stage.SHORTLIST``; None if it has no candidates after all."""
        ranking = self._ranking
        chunks = self._screen([_Chunk(f"screened-{number}", own) for number, own in enumerate(features)])
        if not chunks:
            return None
        self._survey(chunks)
        case, tally = join_shortlists(self._fragment(chunks, self._presence(chunks)), ranking)
        if self._store.reused:
            ranking.notes.append(
                f"Resumed an interrupted run: {self._store.reused} of {2 * len(chunks)} tasks were done."
            )
        return case, tally

    def _screen(self, chunks: list[_Chunk]) -> list[_Chunk]:
        """Return the chunks that have candidates."""
        screened = []

        def tasks() -> Iterator[tuple[str, Stage, Case]]:
            for chunk in self._advancing(chunks, "Screening candidates"):
                if not self._store.has(chunk.name):
                    if not len((case := self._ranking.case_of(chunk.features)).candidates):
                        continue
                    yield chunk.name, Stage.SCREEN, replace(case, library=None)
                screened.append(chunk)

        self._carry_out(tasks())
        return screened

    def _survey(self, chunks: list[_Chunk]) -> None:
        ranking, parts, count = self._ranking, [], 0
        for chunk in chunks:
            arrays = self._store.load(chunk.name, "ions/", "sizes", "kinds/", "notes")
            ions = IonBeliefs(**section(arrays, "ions"))
            chunk.owners, chunk.sizes, chunk.first_ion = ions.feature, arrays["sizes"], count
            self.counts[chunk.features] = np.bincount(chunk.owners, chunk.sizes, len(chunk.features))
            self._kinds |= Tally.kinds_in(arrays)
            self._note(arrays)
            parts.append(ions._replace(feature=chunk.features[ions.feature]))
            count += len(ions.feature)
        order = np.argsort(np.concatenate([part.feature for part in parts]), kind="stable")
        ions = IonBeliefs(*(np.concatenate(columns)[order] for columns in zip(*parts, strict=True)))
        survey = Survey(ranking.study, ranking.settings, ranking.search.windows.adducts, ions, ranking.notes)
        self._ion_tally = gather_for_ions(survey).take(order.argsort())

    def _presence(self, chunks: list[_Chunk]) -> np.ndarray:
        judged = np.zeros((len(self.counts), len(fusion.OUTCOMES)), np.float32)

        def judge(chunk: _Chunk) -> None:
            counts, features = self.counts[chunk.features], np.repeat(chunk.owners, chunk.sizes)
            judged[chunk.features[counts > 0]] = self._tally(chunk).judge_best(features, counts, self._settings)

        list(self._settings.map(judge, chunks, "Judging the best hits"))
        presence = np.zeros(len(self.counts))
        presence[self.counts > 0] = fusion.presence(judged[self.counts > 0])
        return presence

    def _fragment(self, chunks: list[_Chunk], presence: np.ndarray) -> list[Shortlist]:
        shortlists: dict[str, Shortlist] = {}

        def tasks() -> Iterator[tuple[str, Stage, Case]]:
            for chunk in self._advancing(chunks, "Fragmenting candidates"):
                case, tally = self._ranking.case_of(chunk.features), self._tally(chunk)
                case.scores, case.presence = tally.scores(len(case.candidates)), presence[chunk.features]
                kept = cut_to_shortlist(case, self.counts[chunk.features])
                case.candidates, ions = case.candidates.compact()
                vectors = section(self._store.load(chunk.name, "encoding/"), "encoding")
                vectors = {key: rows[ions] for key, rows in vectors.items()}
                name = f"fragmented-{digest([chunk.name, kept, case.contenders])}"
                shortlists[name] = Shortlist(
                    chunk.features, case.candidates, case.contenders, tally.take(kept), vectors
                )
                if not self._store.has(name):
                    yield name, Stage.SHORTLIST, replace(case, library=None)

        self._carry_out(tasks())
        for name, shortlist in shortlists.items():
            arrays = self._store.load(name)
            shortlist.tally |= Tally.from_arrays(arrays, shortlist.candidates.feature)
            shortlist.explanations = arrays.get("explanations")
            self._note(arrays)
        return list(shortlists.values())

    def _carry_out(self, tasks: Iterable[tuple[str, Stage, Case]]) -> None:
        """Here, one task at a time uses all cores while the next is made ready. On a cluster each takes one thread."""
        settings, scheduler = self._settings, self._settings.scheduler
        own = replace(settings, progress=False, scheduler=None, workers=1 if scheduler else settings.workers)
        with cluster(scheduler) if scheduler else threads(int(settings.threads > 1), 1) as spread:
            for name, arrays in spread(_Worker(own, self._ranking.library, _scorers(settings)), tasks):
                self._store.save(name, arrays)

    def _tally(self, chunk: _Chunk) -> Tally:
        """After ``Stage.STUDY``."""
        ions = np.repeat(np.arange(len(chunk.sizes)), chunk.sizes)
        own = Tally.from_arrays(self._store.load(chunk.name, "descriptors/", "shares/"), chunk.owners[ions])
        return own.completed(self._kinds, len(ions), self._settings) | self._ion_tally.take(chunk.first_ion + ions)

    def _advancing(self, chunks: list[_Chunk], label: str) -> Iterable[_Chunk]:
        return progress_bar(chunks, label, show=self._settings.progress)

    def _note(self, arrays: Arrays) -> None:
        self._ranking.notes += [note for note in arrays["notes"].tolist() if note not in self._ranking.notes]
