"""The compiled kernels' cache, on a package of two small kernels."""

import importlib
import json
import pkgutil
import shutil
import sys
from types import SimpleNamespace

import numba
import pytest

from matchms_moleranker import annotate
from matchms_moleranker.runtime import first_run, kernels

HEAD = "from matchms_moleranker.runtime.kernels import kernel\n"
INNER = HEAD + "STEP = 1\n@kernel\ndef double(x): return 2 * x\n"
OUTER = HEAD + "from toy import inner\nfrom toy.inner import STEP\n@kernel\ndef f(x): return inner.double(x) + STEP\n"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Import the kernel afresh, as a new run does."""
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "outer.py").write_text(OUTER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def start(inner=INNER):
        (tmp_path / "toy" / "inner.py").write_text(inner)
        for remembering in kernels._kernel_folder, kernels._writable_parent, kernels._source, kernels._imports:
            remembering.cache_clear()
        for name in "toy", "toy.inner", "toy.outer":
            sys.modules.pop(name, None)
        return importlib.import_module("toy.outer").f

    return start


def is_cached(kernel):
    return kernel(10) == 21 and bool(kernel.stats.cache_hits)


def test_an_upgrade_of_another_file_is_noticed(start):
    assert not is_cached(start()) and is_cached(start())
    assert start(INNER.replace("2 * x", "3 * x"))(10) == 31
    assert start(INNER.replace("STEP = 1", "STEP = 5"))(10) == 25


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_truncated_cache_is_rebuilt(start, tmp_path, ending):
    start()(10)
    for path in tmp_path.rglob(f"*.{ending}"):
        path.write_bytes(path.read_bytes()[:40])
    assert not is_cached(start()) and is_cached(start())


def test_an_upgrade_removes_the_old_kernels(start, tmp_path):
    start()(10)
    start(INNER.replace("2 * x", "3 * x"))(10)
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


def test_a_full_disk_costs_only_time(start, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=0))
    assert start()(10) == 21 and not list(tmp_path.rglob("*.nbc"))


def test_a_read_only_installation_and_home_use_the_cache_folder(start, tmp_path, monkeypatch):
    def only_the_cache(folder):
        if not folder.is_relative_to(tmp_path / "cache"):
            raise PermissionError

    monkeypatch.setenv("MOLERANKER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(kernels, "require_writable", only_the_cache)
    assert not is_cached(start()) and is_cached(start())
    assert list((tmp_path / "cache").rglob("*.nbc"))


def test_the_first_run_takes_its_kernels_from_other_processes(start, tmp_path, monkeypatch):
    (tmp_path / "signatures.json").write_text(json.dumps({"toy.inner:double": ["int64"], "toy.outer:f": ["int64"]}))
    monkeypatch.setattr(first_run, "SIGNATURES", tmp_path / "signatures.json")
    kernel = start()
    first_run.compile_ahead.__wrapped__(2, False)
    monkeypatch.setattr(first_run, "processes", None)  # the second run starts none
    first_run.compile_ahead.__wrapped__(2, False)
    assert is_cached(kernel)


def test_the_listed_signatures_are_those_that_a_run_calls(study_files):
    annotate(*study_files)
    for name, arguments in json.loads(first_run.SIGNATURES.read_bytes()).items():
        signature = tuple(map(first_run.numba_type, arguments))
        assert signature in pkgutil.resolve_name(name).signatures, f"{name} has changed; run .ci/list_kernels.py"
