"""Compile the kernels of a ranking on several cores. Left to itself, numba would compile one after another.

``signatures.json`` has the types of each kernel's arguments; ``.ci/list_kernels.py`` writes it. A kernel that it lacks
or misstates costs only time, since numba still compiles whatever a run calls.
"""

import gc
import json
import pkgutil
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

from numba import types

from matchms_moleranker.runtime.progress import progress_bar
from matchms_moleranker.runtime.workers import processes

SIGNATURES = Path(__file__).with_name("signatures.json")
_MOST_PROCESSES = 4  # the largest folder takes about a third of the time, so more would only wait

type Signatures = dict[str, list[Any]]
"""From "module:kernel" to its arguments, as ``numba_type`` reads them."""


@cache
def compile_ahead(workers: int, progress: bool) -> None:
    """Each process takes one folder of the package at a time, since a folder's kernels call the same helpers."""
    folders: dict[str, Signatures] = defaultdict(dict)
    for name, arguments in json.loads(SIGNATURES.read_bytes()).items():
        if _awaits_compiling(pkgutil.resolve_name(name)):
            folders[name.partition(":")[0].split(".")[1]][name] = arguments
    if (count := min(workers, len(folders), _MOST_PROCESSES)) > 1:
        with processes(count) as spread:
            list(progress_bar(spread(_compile, folders.values()), "Compiling, only this once", len(folders), progress))


def _awaits_compiling(kernel: Any) -> bool:
    """A kernel that cannot be kept on disk would not get from another process to this one."""
    folder = kernel.stats.cache_path
    return folder is not None and not any(Path(folder).glob(f"*.{kernel.__name__}-*.nbi"))


def _compile(signatures: Signatures) -> None:
    gc.set_threshold(50_000)  # compiling makes millions of objects, but little garbage
    for name, arguments in signatures.items():
        pkgutil.resolve_name(name).compile(tuple(map(numba_type, arguments)))


def numba_type(argument: str | dict[str, list[Any]]) -> types.Type:
    """From a number such as "int64", an array with its dimensions such as "float32[2]", or {"module:Record": [...]}."""
    if isinstance(argument, dict):
        ((record, fields),) = argument.items()
        return types.BaseTuple.from_types(list(map(numba_type, fields)), pkgutil.resolve_name(record))
    number, _, dimensions = argument.removesuffix("]").partition("[")
    return types.Array(getattr(types, number), int(dimensions), "C") if dimensions else getattr(types, number)
