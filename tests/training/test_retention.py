from itertools import product

import pandas as pd
import pytest


@pytest.fixture
def times():
    """In two methods, longer chains elute later. A third has them the other way round, on another column."""
    chains = list(product(["O", "N", "C(=O)O", "C(N)=O", "c1ccccc1", "Cl"], range(3, 23)))
    rows = [
        (name, column, "C" * length + head, start + slope * length, "val" if length % 4 == 0 else "train")
        for name, column, start, slope in [("a", "", 1, 0.5), ("b", "Reversed phase", 0, 3), ("c", "HILIC", 30, -1)]
        for head, length in chains
    ]
    return pd.DataFrame(rows, columns=["Dataset", "Column type", "SMILES", "RT (min)", "Split"])


def test_the_command_learns_the_order_of_the_suited_data_sets(times, tmp_path, command):
    times.to_csv(tmp_path / "times.csv", index=False, sep=";", decimal=",")
    code, said = command("train", "retention", tmp_path / "times.csv", "--out", tmp_path / "run", "--effort", 0.02)
    assert code == 0 and "data sets: 2" in said
    checked = pd.read_csv(tmp_path / "run" / "retention_training.tsv", sep="\t").query("dataset == 'a'")
    assert checked.new.corr(checked.rt_min, method="spearman") > 0.95
    assert (tmp_path / "run" / "retention.vectors.json").exists()


def test_too_few_times_are_refused(times, tmp_path, command):
    times.query("Dataset == 'c'").to_csv(tmp_path / "times.csv", index=False)
    code, said = command("train", "retention", tmp_path / "times.csv", "--out", tmp_path / "run")
    assert code == 1 and "reversed-phase times" in said and not (tmp_path / "run").exists()
