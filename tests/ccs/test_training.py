import numpy as np
import pandas as pd
import pytest

torch = pytest.importorskip("torch")

from matchms_moleranker.ccs import predict_ccs  # noqa: E402
from matchms_moleranker.ccs.features import ion_batches  # noqa: E402
from matchms_moleranker.ccs.predictor import DOUBTS, run_network  # noqa: E402
from matchms_moleranker.ccs.tables import read_ions  # noqa: E402
from matchms_moleranker.cli.ccs import train_ccs  # noqa: E402
from matchms_moleranker.errors import MoleRankerError  # noqa: E402
from matchms_moleranker.models import load_model, model_path  # noqa: E402
from matchms_moleranker.training.ccs.confidence import ConfidenceModel, fit_confidence  # noqa: E402
from matchms_moleranker.training.ccs.measurements import split_measurements  # noqa: E402
from matchms_moleranker.training.ccs.network import CcsNetwork  # noqa: E402
from matchms_moleranker.training.ccs.train import train_ccs_model  # noqa: E402
from matchms_moleranker.training.onnx_io import load_weights  # noqa: E402


@pytest.fixture(scope="module")
def table():
    """Invented values for homologous series."""
    torch.set_num_threads(1)
    heads = {"C(=O)O": 0, "N": -6, "c1ccccc1O": 14, "C(=O)NCCO": 12}
    rows = [
        ("C" * length + head, adduct, 115 + 4 * length + size + extra, "val" if length % 4 == 0 else "train")
        for head, size in heads.items()
        for length in range(2, 15)
        for adduct, extra in (("[M+H]+", 0), ("[M+Na]+", 6))
    ]
    return pd.DataFrame(rows, columns=["smiles", "adduct", "measured_ccs", "split"])


def median_error(table, models):
    return (predict_ccs(table, models=models)["predicted_ccs"] / table["measured_ccs"] - 1).abs().median()


def test_training_learns_and_resumes_from_its_onnx(table, tmp_path):
    report = train_ccs_model(table, tmp_path / "first", epochs=8, members=1)
    assert (report.trained, report.validated) == (80, 24) and report.median_error < 0.015
    potassium = table.assign(adduct="[M+K]+")
    assert set(predict_ccs(potassium, models=tmp_path / "first")["status"]) == {"unsupported adduct"}

    other = pd.concat([table, potassium], ignore_index=True).eval("measured_ccs = measured_ccs * 1.05")
    other.to_csv(tmp_path / "other.csv", index=False)
    train_ccs(tmp_path / "other.csv", tmp_path / "second", resume=True, models=tmp_path / "first")
    assert median_error(other, tmp_path / "second") < 0.02 < median_error(other, tmp_path / "first")


def test_the_shipped_onnx_and_its_torch_twin_agree():
    model = load_model("ccs")
    network = CcsNetwork(**model.settings["shape"]).eval()
    load_weights(network, model_path("ccs"))
    load_weights(ConfidenceModel(), model_path("ccs_confidence"))
    molecules = read_ions(pd.DataFrame({"smiles": ["O", "Oc1ccccc1", "C" * 70 + "N"], "adduct": "M+H"})).molecules
    owners, adducts, methods = np.array([0, 1, 2, 1]), np.array([0, 2, 10, 12]), np.arange(4)
    log_ccs, doubts = run_network(model, molecules, owners, adducts, methods)
    for ions, batch in ion_batches(molecules, owners):
        inputs = batch | {"adduct": adducts[ions], "method": methods[ions]}
        expected = network(**{name: torch.from_numpy(value) for name, value in inputs.items()})
        np.testing.assert_allclose(log_ccs[ions], expected[0].detach(), atol=1e-4)
        np.testing.assert_allclose(doubts[ions], expected[1].detach(), atol=2e-3)


def test_no_form_of_a_test_or_excluded_molecule_is_trained_on(table, tmp_path):
    (tmp_path / "excluded.tsv").write_text("smiles\nCCC[NH3+].[Cl-]\n")
    twins = [("CCC(=O)[O-]", "[M-H]-", 120, "test"), ("OC(=O)CCCC", "[M-H]-", 120, "train")]
    ions = read_ions(pd.concat([table, pd.DataFrame(twins, columns=table.columns)]))
    training, validation = split_measurements(ions, [tmp_path / "excluded.tsv"])
    assert (len(training.ions), len(validation.ions)) == (80 - 2 - 2, 24 + 1)
    assert not set(training.molecules.keys) & set(validation.molecules.keys)


def test_too_few_values_are_refused_before_anything_is_written(table, tmp_path):
    with pytest.raises(MoleRankerError, match="--reference"):
        train_ccs_model(table[:8], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_confidence_model_recovers_a_known_spread():
    random, count = np.random.default_rng(0), 6000
    doubts = random.normal(0, 0.5, (count, len(DOUBTS))).astype(np.float32)
    errors = torch.tensor(0.02 * np.exp(doubts[:, 3]) * random.standard_t(4, count)).float()
    codes = torch.zeros(count, dtype=torch.long)
    inputs = {"doubts": torch.from_numpy(doubts), "adduct": codes, "method": codes, "widening": torch.ones(count)}
    model = ConfidenceModel()
    fit_confidence(model, inputs, errors, torch.ones(count), np.full(len(model.adducts), 1000))
    margin, confidence = model(**inputs)
    for half in doubts[:, 3] < 0, doubts[:, 3] >= 0:
        assert (errors.abs() < margin)[half].float().mean().item() == pytest.approx(0.9, abs=0.02)
        assert (errors.abs() < 0.05)[half].float().mean().item() == pytest.approx(
            confidence[half].mean().item(), abs=0.02
        )
