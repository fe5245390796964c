"""The commands of the manual, at toy size."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from matchms_moleranker.ccs import predict_ccs
from matchms_moleranker.ccs.ion_lists import read_ions
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.inference.models import SHIPPED
from matchms_moleranker.runtime.files import checksum
from matchms_moleranker.training import checkpoint
from matchms_moleranker.training.ccs.fit import Recipe, _collate, _loss
from matchms_moleranker.training.ccs.measurements import split_measurements
from matchms_moleranker.training.ccs.network import CcsNetwork
from matchms_moleranker.training.ranker.export import MODELS
from matchms_moleranker.training.ranker.train import Trainer

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.usefixtures("study_files")
def test_a_new_user_trains_exports_and_annotates(example):
    trained, exported, _ = example("training.md", "standards.mgf", "--effort", 0.1)
    report = Path("my-models/ranker_training.txt").read_text()
    assert report.strip() in trained and report.splitlines()[-1] in exported
    molecules = pd.read_csv("my-run/ranker_training.tsv", sep="\t")
    assert len(molecules) == round(0.2 * Path("standards.mgf").read_text().count("SMILES"))
    assert molecules.candidates.min() > 1 and molecules.new_mrr.mean() > 0.2
    assert ("is worse" in report) == (molecules.new_mrr.mean() < molecules.shipped_mrr.mean())

    used = json.loads(Path("results/run.json").read_text())["models"]
    changed = {name for name in MODELS if used[name] != checksum(SHIPPED / f"{name}.onnx")}
    assert changed == {"fragmenter", "quick_fragmenter", "peak_formulas", "peak_tower", "encoder", "ranker", "tower"}
    assert pd.read_csv("results/features.tsv", sep="\t").status[0] == "ranked"


@pytest.mark.usefixtures("slow")
def test_the_ranking_models_are_rebuilt_and_said_to_be_worse(example, study_files):
    for kind in "known", "synthetic":
        shutil.copy("structures.parquet", f"structures_{kind}.parquet")
    for folder in map(Path, re.findall(r"--study (\w+/\w+)", (DOCS / "training.md").read_text())):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "spectra.mgf").write_text(
            "END IONS\n".join(Path("standards.mgf").read_text().split("END IONS\n")[:3]) + "END IONS\n"
        )
        pd.read_parquet("structures.parquet")[:3].assign(feature_id=[1, 2, 3]).to_csv(folder / "answers.tsv", sep="\t")
    (said,) = example("training.md", "--reserve", "--effort", 0.02)
    assert {path.stem for path in Path("rebuilt").glob("*.onnx")} == set(MODELS)
    assert "Warning: the new model is worse" in said and "Warning: this check leaves out" in said


def test_an_interrupted_run_goes_on_where_it_stopped(toy, tmp_path, monkeypatch):
    def trainer(say, seed=0):
        return Trainer(toy / "standards.mgf", [toy / "structures.parquet"], tmp_path, True, 0.1, seed, 1, say)

    def interrupt(line):
        if line.startswith("Epoch 1"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "SAVE_SECONDS", 0)
        trainer(interrupt).train("quick_fragmenter")
    assert not list(tmp_path.glob("*.onnx"))
    with pytest.raises(MoleRankerError, match="differs in its seed"):
        trainer(print, seed=1).train("quick_fragmenter")
    said = []
    trainer(said.append).train("quick_fragmenter")
    assert [line.split(":")[0] for line in said if line.startswith("Epoch")] == ["Epoch 2 of 3", "Epoch 3 of 3"]
    assert [path.name for path in tmp_path.rglob("*.onnx")] == ["quick_fragmenter.onnx"]


def test_the_ccs_model_is_fine_tuned_and_rebuilt(example, ccs_table):
    ccs_table.to_csv("measured.csv")
    ccs_table.to_csv("ions.csv")
    ccs_table.rename(columns={"measured_ccs": "ccs"}).to_parquet("ccs.parquet")
    ccs_table[:1].to_csv("ccs_external.tsv", sep="\t")
    said, _ = example("ccs.md", "train ccs", "--epochs", 4)
    errors = pd.read_csv("my-models/ccs_training.tsv", sep="\t").mean(numeric_only=True)
    assert errors.new_error < errors.shipped_error and "is better" in said
    shipped = predict_ccs(ccs_table.query("split == 'val'")).eval("abs(predicted_ccs / measured_ccs - 1)")
    assert errors.shipped_error == pytest.approx(100 * shipped.mean(), abs=0.01)
    (said,) = example("training.md", "ccs.parquet", "--epochs", 1, "--members", 1)
    assert "Trained on 78 of 104 rows" in said and "supports 2 of" in said


def test_ccs_training_mixes_no_devices(ccs_table, one_device):
    network, (training, _) = CcsNetwork(1, 16, 1), split_measurements(read_ions(ccs_table))
    batch = next(_collate(network, training, Recipe.batch_atoms, np.random.default_rng(0), False))
    member, batch = network.members[0].to("meta"), {name: value.to("meta") for name, value in batch.items()}
    with one_device:
        _loss(member, torch.nn.Embedding(2, member.hidden.in_features, device="meta"), batch).backward()
    assert member.atoms.weight.grad.is_meta


@pytest.mark.parametrize("model", ["ranker", "ccs"])
def test_cuda_never_falls_back(model, toy, tmp_path, command, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    status, said = command("train", model, toy / "standards.mgf", "--out", tmp_path / "out", "--device", "cuda")
    assert status == 1 and "CUDA does not work here" in said and not (tmp_path / "out").exists()
