"""Run the public command under a clock, and score what it wrote."""

import argparse
import hashlib
import os
import runpy
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd
import psutil

from matchms_moleranker.runtime.files import checksum

SCORED_STUDIES = ("plasma_skin", "mouse_serum", "human_serum")
FITTING_STUDIES = (
    "arabidopsis_lipids", "cyanobacteria", "dissolved_organic_matter", "mixtures", "msdial_negative", "ocean_particles",
)  # fmt: skip


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared", help="the data folder")
    return result


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    megabytes: float
    """The peak of the process and its children together, sampled; pages that they share count once."""


def moleranker(*arguments: object, cache_folder: Path | None = None) -> Usage:
    return measure([sys.executable, "-m", "matchms_moleranker", *map(str, arguments)], cache_folder)


def measure(command: list[str], cache_folder: Path | None = None) -> Usage:
    environment = os.environ | ({"MOLERANKER_CACHE": str(cache_folder)} if cache_folder else {})
    with tempfile.TemporaryFile("w+") as log:
        start, before, peak = time.perf_counter(), os.times(), 0
        process = psutil.Popen(command, env=environment, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                own = process.memory_info().rss
                peak = max(peak, own + sum(child.memory_full_info().uss for child in process.children(True)))
            time.sleep(min(0.02 + (time.perf_counter() - start) / 200, 0.5))  # sampling costs CPU time too
        wall, after = time.perf_counter() - start, os.times()
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Usage(wall, cpu, peak / 1e6)


def annotated(*arguments: object) -> dict[str, pd.DataFrame]:
    """The tables ``features`` and ``candidates`` of one ``moleranker annotate``.

    If the variable BENCHMARK_RUNS names a folder, all scripts share the runs in it. Empty it after a change.
    """
    inputs = [checksum(part) if isinstance(part, Path) else str(part) for part in arguments]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(os.environ.get("BENCHMARK_RUNS", scratch), hashlib.sha256(repr(inputs).encode()).hexdigest()[:16])
        if not (out / "run.json").exists():
            moleranker("annotate", *arguments, "--out", out)
        return {name: read_tsv(out / f"{name}.tsv") for name in ("features", "candidates")}


def study_arguments(folder: Path) -> list[object]:
    arguments: list[object] = [next(folder.glob("spectra.*"))]
    for name in "quant", "candidates":
        arguments += [part for path in folder.glob(f"{name}.*") for part in (f"--{name}", path)]
    return arguments


def read_tsv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", dtype={"feature_id": str, "compound_id": str}, low_memory=False)


@cache
def _scorer(shared: Path) -> Callable[[pd.DataFrame, pd.DataFrame], dict]:
    """It remembers each structure's key, since ablations score the same structures again and again."""
    function = runpy.run_path(str(shared / "benchmarks" / "score.py"))["score"]
    function.__globals__["skeleton"] = cache(function.__globals__["skeleton"])
    return function


def score(shared: Path, answers: pd.DataFrame, hits: pd.DataFrame) -> dict:
    """The figures of the benchmarks' own ``score.py``."""
    return _scorer(shared)(answers, hits[hits.feature_id.isin(answers.feature_id)])


def yardstick(shared: Path) -> float:
    """Seconds for RDKit to parse and fingerprint one candidate, now."""
    return runpy.run_path(str(shared / "benchmarks" / "yardstick.py"))["yardstick_seconds"]()


def show(rows: dict[str, dict], columns: list[str] | None = None) -> None:
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table[[name for name in columns or table if name in table]].to_string(na_rep=""), end="\n\n", flush=True)
