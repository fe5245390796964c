import gc
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from matchms_moleranker.hooks.registry import plugin_manager

# Beside a second test process, torch's waiting threads would spin, and training would take many times as long.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
gc.set_threshold(50_000)  # as the command does: importing and compiling make millions of objects
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """CI brings one that has the embedded database prepared."""
    fresh = tmp_path_factory.getbasetemp() / "cache"
    os.environ["MOLERANKER_CACHE"] = os.environ.get("MOLERANKER_TEST_CACHE", str(fresh))


@pytest.fixture
def slow():
    """For the rebuilds from random weights, which would take a slow machine too near the limit of CI."""
    if not os.environ.get("MOLERANKER_TEST_SLOW"):
        pytest.skip("set MOLERANKER_TEST_SLOW to rebuild the models from random weights")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "studies").is_dir():
        pytest.skip("the real data sets in ../shared are absent")
    return folder


@pytest.fixture(scope="session")
def reference_spectra():
    """Real spectra from matchms, by name, each with its name as its id."""
    from matchms import reference_spectra

    return {name: getattr(reference_spectra, name)().set("feature_id", name) for name in reference_spectra.__all__}


@pytest.fixture
def study_files(tmp_path, reference_spectra):
    """An MGF and an MZmine table. Features 007 and ester have similar spectra; 007 and sodiated are one molecule."""
    cocaine, aspirin = reference_spectra["cocaine"], reference_spectra["aspirin"]
    ethyl = cocaine.peaks.to_numpy.copy()
    ethyl[ethyl[:, 0] > 180, 0] += 14.01565
    features = {
        "007": (304.1543, 300, cocaine.peaks.to_numpy),
        "ester": (318.1700, 340, ethyl),
        "sodiated": (326.1363, 300.4, [[204.0995, 100], [82.0651, 20]]),
        "aspirin": (181.0495, 100, aspirin.peaks.to_numpy),
        "empty": (200.1, 50, []),
        "nothing": (51.7777, 60, [[41.2, 5]]),
    }
    rng = np.random.default_rng(0)
    common, blocks, rows = rng.lognormal(10, 1, 24), [], []
    for name, (mz, seconds, peaks) in features.items():
        lines = "".join(f"{position:.5f} {height:.1f}\n" for position, height in peaks)
        blocks.append(
            f"BEGIN IONS\nFEATURE_ID={name}\nPEPMASS={mz}\nCHARGE=1+\nRTINSECONDS={seconds}\n{lines}END IONS\n"
        )
        areas = common * rng.lognormal(0, 0.05, 24) if mz > 300 else rng.lognormal(10, 1, 24)
        rows.append(",".join([name, str(mz), str(seconds / 60), *map(str, areas)]))
    header = "row ID,row m/z,row retention time," + ",".join(f"s{i}.mzML Peak area" for i in range(24))
    (tmp_path / "spectra.mgf").write_text("\n".join(blocks))
    (tmp_path / "quant.csv").write_text("\n".join([header, *rows]) + "\n")
    return tmp_path / "spectra.mgf", tmp_path / "quant.csv"


@pytest.fixture
def command(monkeypatch, capsys):
    """Run ``moleranker`` in this process; gives the exit status, and all that it said."""
    from matchms_moleranker.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["moleranker", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        code, said = ending.value.code, "".join(capsys.readouterr())
        return (1, said + code) if isinstance(code, str) else (code, said)

    return run


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Make a module's source the installed plugin ``lab``, as pip would."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # it would outlive a source of one size and second

    def install(source):
        (tmp_path / "lab_plugin.py").write_text(source)
        (info := tmp_path / "lab_plugin-1.dist-info").mkdir(exist_ok=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab-plugin\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[matchms_moleranker]\nlab = lab_plugin\n")
        monkeypatch.syspath_prepend(tmp_path)
        sys.modules.pop("lab_plugin", None)
        plugin_manager.cache_clear()

    yield install
    plugin_manager.cache_clear()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        yield browser
