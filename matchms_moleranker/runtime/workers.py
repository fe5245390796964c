"""Where tasks run: in this process, in others on this machine, or on a Dask cluster."""

import hashlib
import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.runtime.progress import progress_bar

WAIT_SECONDS = 60
"""For a scheduler to answer, and for its first worker."""
_AHEAD_PER_THREAD = 4
_OVERLAPPING = 2
_NOT_COMPUTING = ("cli", "outputs", "training")
"""The folders whose code no task runs."""


class Map(Protocol):
    """As ``map``. Items are drawn only a little ahead of the results, so memory does not grow with their number."""

    def __call__[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Iterator[Result]: ...


def in_order(
    submit: Callable[..., Future], ahead: Callable[[], int], function: Any, items: Iterable[Any]
) -> Iterator[Any]:
    running: deque[Future] = deque()
    try:
        for item in items:
            running.append(submit(function, item))
            del item
            while len(running) > ahead():
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


@contextmanager
def threads(count: int, ahead: int) -> Iterator[Map]:
    """Without any thread, the caller does the work."""
    if not count:
        yield map
        return
    pool = ThreadPoolExecutor(count)
    try:
        yield partial(in_order, pool.submit, lambda: ahead)
    finally:
        pool.shutdown(cancel_futures=True)


class Parallelism(Protocol):
    """The part of ``Settings`` that says how to work."""

    @property
    def threads(self) -> int: ...

    @property
    def progress(self) -> bool: ...


def thread_map[Item, Result](
    settings: Parallelism, function: Callable[[Item], Result], items: Sequence[Item], label: str
) -> Iterator[Result]:
    """Results in order, from all threads, under a progress bar. The work must release the interpreter's lock."""
    if len(items) < 2:
        yield from map(function, items)
        return
    with threads(settings.threads if settings.threads > 1 else 0, _AHEAD_PER_THREAD * settings.threads) as spread:
        yield from progress_bar(spread(function, items), label, len(items), settings.progress)


def overlapping(wanted: bool) -> AbstractContextManager[Map]:
    """Two items at once while the next is drawn, so that the serial steps of one leave no core idle."""
    return threads(_OVERLAPPING * wanted, _OVERLAPPING)


@contextmanager
def processes(count: int) -> Iterator[Map]:
    """For work that holds the interpreter's lock."""
    if count < 2 or multiprocessing.current_process().daemon:  # a worker of the user's own pool may start none
        yield map
        return
    from joblib.externals.loky import ProcessPoolExecutor  # unlike the standard one, it needs no __main__ guard

    pool = ProcessPoolExecutor(count)
    try:
        yield partial(in_order, pool.submit, lambda: count + 1)
    except BrokenExecutor as error:
        raise MoleRankerError("A worker process was killed, perhaps for memory; resume with fewer workers.") from error
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def cluster(address: str) -> Iterator[Map]:
    """Each task carries its data, so the machines share no files, and the scheduler repeats a lost worker's tasks."""
    try:
        import dask.config
        import distributed
    except ImportError:
        raise MoleRankerError("A scheduler needs Dask: pip install 'matchms-moleranker[dask]'.") from None
    try:
        client = distributed.Client(address, timeout=WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MoleRankerError(f"No Dask scheduler answers at {address}; its log gives its address.") from error

    def spread[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        def submit(shipped: Any, item: Item) -> Any:
            return client.submit(_run_task, code_checksum(), shipped, _Sealed(item), pure=False)

        try:
            shipped = client.submit(_Sealed.open, _Sealed(function), pure=False)  # once: it may hold a whole library
            yield from in_order(submit, lambda: 2 * max(sum(client.nthreads().values()), 1), shipped, items)
        except distributed.KilledWorker as error:
            raise MoleRankerError(f"Workers of {address} keep dying; give each thread 2 GB of memory.") from error
        except (CancelledError, OSError, RuntimeError) as error:
            if client.status == "running" and not isinstance(error, CancelledError | distributed.comm.CommClosedError):
                raise
            raise MoleRankerError(f"The scheduler {address} was lost; the same command resumes the work.") from error

    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        try:
            client.wait_for_workers(1, WAIT_SECONDS)
        except TimeoutError:
            raise MoleRankerError(f"The scheduler {address} has no workers; start some with 'dask worker'.") from None
        yield spread


class _Sealed:
    """Dask searches every list and record of a task for other tasks, but not objects of other kinds."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def open(self) -> Any:
        return self._content


def _run_task(code: str, function: Callable[[Any], Any], item: _Sealed) -> Any:
    if code != code_checksum():
        raise MoleRankerError("A worker has another release of matchms-moleranker; install the same one everywhere.")
    return function(item.open())


@cache
def code_checksum() -> str:
    """Of the source that turns inputs into scores. A version number would miss the edits between two releases."""
    digest = hashlib.sha256()
    package = Path(__file__).parents[1]
    for path in sorted(package.rglob("*.py")):
        if path.relative_to(package).parts[0] not in _NOT_COMPUTING:
            digest.update(path.read_bytes())
    return digest.hexdigest()
