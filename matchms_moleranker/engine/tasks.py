"""Screening and fragmenting as tasks, which a cluster can take and a resumed run skips."""

import inspect
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from matchms_moleranker.candidates.library import SpectralLibrary
from matchms_moleranker.case import Evidence, IonBeliefs, PerIon, Stage
from matchms_moleranker.engine.cascade import Bar, narrow
from matchms_moleranker.engine.fusion import Scored
from matchms_moleranker.engine.gathering import evidence_in_use, gather
from matchms_moleranker.engine.plan import Plan
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.hooks.registry import plugin_manager, providers
from matchms_moleranker.inference.models import ranking_checksums
from matchms_moleranker.runtime.cache import known_checksum
from matchms_moleranker.runtime.checkpoints import Arrays, InMemory, Store, checkpoints, digest
from matchms_moleranker.runtime.workers import Map, cluster, code_checksum, overlapping
from matchms_moleranker.settings import Settings


class Task(NamedTuple):
    name: str
    """Under which its result is stored."""
    stage: Stage
    """``SCREEN``, or ``LONGLIST`` for that stage and the next."""
    scored: Scored


@contextmanager
def open_store(plan: Plan) -> Iterator[Store]:
    """For the tasks' results: memory for one chunk, and for more the disk, where an interrupted run finds them."""
    if len(plan.chunks) == 1:
        yield InMemory()
        return
    study, library = plan.study, plan.library
    options = asdict(replace(plan.settings, workers=None, scheduler=None, progress=False))
    inputs = [*plan.chunks, *plan.search.contents(), *study.features, plan.formulas.probability]
    inputs += [study.abundances.values, study.abundances.roles] if study.abundances else []
    inputs += [*library.spectra, library.records] if library else []
    with checkpoints(digest([code_checksum(), _identify_scoring(plan.settings), options, *inputs])) as store:
        yield store


def carry_out(plan: Plan, store: Store, tasks: Iterable[Task]) -> Iterator[str]:
    """Yield each task's name once its result is stored.

    Here, two tasks at a time share all cores. On a cluster each takes one thread.
    """
    settings, many = plan.settings, len(plan.chunks) > 1
    own = replace(settings, progress=settings.progress and not many, scheduler=None)
    runner: AbstractContextManager[Map]
    if settings.scheduler:
        runner = cluster(settings.scheduler)
        worker = _Worker(replace(own, workers=1), plan.library, plan.cascade.shortlist, _identify_scoring(settings))
    else:
        runner = overlapping(many and settings.threads > 1)
        worker = _Worker(own, plan.library, plan.cascade.shortlist)
    with runner as spread:
        for name, arrays in spread(worker, (_with(task, library=None) for task in tasks)):
            store.save(name, arrays)
            yield name


def _with(task: Task, **fields: Any) -> Task:
    return task._replace(scored=replace(task.scored, case=replace(task.scored.case, **fields)))


@dataclass(frozen=True)
class _Worker:
    """What the tasks of a run share. A machine of a cluster gets it once."""

    settings: Settings
    library: SpectralLibrary | None
    shortlist: Bar
    expected: dict[str, Any] | None = None
    """On a cluster, what ``_identify_scoring`` must give there."""
    lasting: dict[str, Any] = field(default_factory=dict)

    def __call__(self, task: Task) -> tuple[str, Arrays]:
        if self.expected is not None and _identify_scoring(self.settings) != self.expected:
            raise MoleRankerError("A worker has other models or plugins than this run; install the same everywhere.")
        notes: list[str] = []
        scored = _with(task, settings=self.settings, library=self.library, lasting=self.lasting, notes=notes).scored
        arrays = _screen(scored) if task.stage == Stage.SCREEN else _fragment(scored, self.shortlist)
        return task.name, arrays | {"notes": np.array(notes, str)}


def _screen(scored: Scored) -> Arrays:
    """The evidence, and what the whole study needs to know of the ions."""
    evidence = gather(scored.case, Stage.SCREEN)
    ions, place = IonBeliefs.of(scored.adding(evidence).case)
    arrays = {f"ions/{name}": column for name, column in ions._asdict().items()}
    arrays |= {f"shapes/{name}": np.array(shape, int) for name, shape in evidence.shapes.items()}
    return arrays | evidence.to_arrays() | {"sizes": np.bincount(place)}


def _fragment(longlist: Scored, bar: Bar) -> Arrays:
    """The rows of the shortlist, its contenders, and the evidence of both stages for them."""
    quick = gather(longlist.case, Stage.LONGLIST)
    scored, rows = narrow(longlist.adding(quick), bar)
    evidence = scored.evidence.only(quick) | gather(scored.case, Stage.SHORTLIST)
    return evidence.to_arrays() | {"rows": rows, "contenders": scored.case.contenders}


def _identify_scoring(settings: Settings) -> dict[str, Any]:
    """The models, and each kind of evidence that tasks depend on: its plugin's version, its source and its own."""
    manager, known = plugin_manager(), providers("evidence")
    versions = {manager.get_name(plugin): package.version for plugin, package in manager.list_plugin_distinfo()}
    kinds = {name: kind for name, kind in evidence_in_use(settings).items() if kind.stage < Stage.GRAPH}
    identities = {name: (versions.get(known[name][0]), _source(kind), kind.version) for name, kind in kinds.items()}
    return {"evidence": identities, "models": ranking_checksums(settings)}


def _source(kind: Evidence) -> str:
    """The checksum of the file that defines its measure or, for one typed into a notebook, the measure's address."""
    measure = kind.measure.measure if isinstance(kind.measure, PerIon) else kind.measure
    path = Path(getattr(inspect.getmodule(measure), "__file__", None) or "")
    return known_checksum(path) if path.is_file() else repr(measure)
