"""The compiled kernels' cache, on a package of two small kernels."""

import importlib
import sys

import numba
import pytest
from numba.core import caching

from matchms_moleranker import kernels

HEAD = "from matchms_moleranker.kernels import compiler\n"
INNER = HEAD + "STEP = 1\n@compiler()\ndef double(x): return 2 * x\n"
OUTER = (
    HEAD + "from toy import inner\nfrom toy.inner import STEP\n@compiler()\ndef f(x): return inner.double(x) + STEP\n"
)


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
        kernels._checksum.cache_clear()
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


def test_runs_with_other_types_share_no_file(start, tmp_path):
    start()(10)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.nb?")}
    assert start()(0.25) == 1.5
    assert before and all(path.read_bytes() == content for path, content in before.items())


def refuse(*_):
    raise OSError("no room, or read-only")


def test_a_full_disk_costs_only_time(start, monkeypatch):
    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", refuse)
    assert start()(10) == 21


def test_a_read_only_installation_and_home_use_the_cache_folder(start, tmp_path, monkeypatch):
    monkeypatch.setenv("MOLERANKER_CACHE", str(tmp_path / "cache"))
    for locator in caching.InTreeCacheLocator, caching.UserWideCacheLocator:
        monkeypatch.setattr(locator, "ensure_cache_path", refuse)
    assert not is_cached(start()) and is_cached(start())
    assert list((tmp_path / "cache").rglob("*.nbc"))
