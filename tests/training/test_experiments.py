"""The trainer behind docs/experiments.md, on a toy study."""

import shutil
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("sklearn")
pytest.importorskip("psutil")


@pytest.fixture(scope="module")
def script():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        yield import_module("study_fit")


@pytest.fixture(scope="module")
def task(script, toy, tmp_path_factory):
    shared, count = tmp_path_factory.mktemp("data"), 30
    (study := shared / "studies" / "toy").mkdir(parents=True)
    (shared / "data").mkdir()
    for kind in "known", "synthetic":
        shutil.copy(toy / "structures.parquet", shared / "data" / f"structures_{kind}.parquet")
    blocks = (toy / "standards.mgf").read_text().split("BEGIN IONS\n")[1 : count + 1]
    (study / "spectra.mgf").write_text("".join(f"BEGIN IONS\nFEATURE_ID={at}\n{b}" for at, b in enumerate(blocks)))
    answers = pd.read_parquet(toy / "structures.parquet", columns=["smiles"])[:count]
    answers.assign(feature_id=range(count), adduct="[M+H]+", nearest_train=0).to_csv(study / "answers.tsv", sep="\t")
    areas = pd.DataFrame(np.random.default_rng(0).random((count, 8))).add_suffix(".mzML Peak area")
    areas.insert(0, "row m/z", [block.split()[0].removeprefix("PEPMASS=") for block in blocks])
    areas.to_csv(study / "quant.csv", index_label="row ID")
    return script.load_task(shared, "toy", shared)


def test_the_paper_network_learns_its_training_nodes(script, task):
    train, _, test = task.split(0)
    assert (len(train), len(test)) == (21, 6) and not set(task.compounds[train]) & set(task.compounds[test])
    fitted, random = (
        task.judge(script.fit(task, script.CONFIGURATIONS[name], train, train, 0))[train, 0].mean()
        for name in ("MoleRanker", "random order")
    )
    assert fitted > 0.7 and random < 0.05


def test_no_configuration_sees_a_test_label(script, task, monkeypatch):
    monkeypatch.setattr(sys.modules["study_trainer"], "STEPS", 4)
    train, val, test = task.split(1)
    other = task._replace(right=np.where(np.isin(task.node, test), ~task.right, task.right))
    for name, configuration in script.CONFIGURATIONS.items():
        if not name[-1].isdigit():
            first, second = (script.fit(own, configuration, train, val, 1) for own in (task, other))
            assert np.isfinite(first).all() and (first == second).all(), name
