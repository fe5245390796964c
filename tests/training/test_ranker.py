from functools import partial

import numpy as np
import pytest
import torch
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.encoding.towers import bit_vectors, query_vectors, structure_vectors
from matchms_moleranker.inference.models import SHIPPED, load_model
from matchms_moleranker.training.checkpoint import Checkpoint
from matchms_moleranker.training.labelled import read_labelled
from matchms_moleranker.training.layers import sum_rows
from matchms_moleranker.training.library import Library
from matchms_moleranker.training.onnx_io import load_weights
from matchms_moleranker.training.optimiser import optimise, torch_device
from matchms_moleranker.training.phases import Phase, Supervisor
from matchms_moleranker.training.ranker import fragmenter, peak_formulas, towers
from matchms_moleranker.training.ranker.decoys import Decoys
from matchms_moleranker.training.ranker.encoder_network import Encoder
from matchms_moleranker.training.ranker.export import example_inputs
from matchms_moleranker.training.ranker.fragmenter_network import Fragmenter
from matchms_moleranker.training.ranker.fusion_network import Calibration, Fusion
from matchms_moleranker.training.ranker.moleranker_network import MoleRanker, StructureTower
from matchms_moleranker.training.ranker.reserve import reserve_scaffolds
from matchms_moleranker.training.ranker.simulation import draw_structures

NETWORKS = {
    "fragmenter": Fragmenter, "encoder": Encoder, "ranker": MoleRanker, "tower": StructureTower, "fusion": Fusion,
    "calibration": Calibration, "quick_fragmenter": Fragmenter, "peak_formulas": peak_formulas.FormulaPredictor,
    "peak_tower": StructureTower,
}  # fmt: skip


@pytest.mark.parametrize("count", [1, 2, 13])
@pytest.mark.parametrize("name", NETWORKS)
def test_shipped_onnx_agrees_with_torch(name, count):
    """The ranker has no edges at the smaller counts."""
    settings = load_model(name).settings
    vocabulary = {key: settings[key] for key in ("fragments", "losses") if key in settings}
    network = NETWORKS[name](**vocabulary, **settings.get("size", {})).eval()
    inputs = example_inputs(name, network, count)
    load_weights(network, SHIPPED / f"{name}.onnx")
    with torch.no_grad():
        expected = network(**{key: torch.from_numpy(value) for key, value in inputs.items()})
    for found, wanted in zip(load_model(name)(**inputs), expected if name == "encoder" else [expected], strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-4)


def test_edges_change_only_the_nodes_that_have_them():
    ranker, inputs = load_model("ranker"), example_inputs("ranker", None, 6)
    inputs |= {"cooccurrence_edges": np.array([[0, 1], [1, 0]]), "cooccurrence_weights": np.full(2, 0.5, np.float32)}
    inputs |= {"spectral_edges": np.empty((2, 0), int), "spectral_weights": np.empty(0, np.float32)}
    change = abs(ranker(**inputs)[0] - query_vectors(ranker, inputs["embeddings"], inputs["candidates"])).max(1)
    assert (change > 1e-4).tolist() == [True] * 4 + [False] * 2


def test_the_sparse_tower_is_the_dense_linear_layer():
    molecule, table = Molecules.from_table(prepare_structures(["CC(=O)Nc1ccc(O)cc1"])), bit_vectors(load_model("tower"))
    dense = np.isin(np.arange(len(table)), molecule.bits) @ table
    vectors, _ = structure_vectors(table, molecule, np.zeros(1, int), np.zeros(1, int), 1)
    np.testing.assert_allclose(vectors[0], dense / np.linalg.norm(dense), atol=1e-5)


def test_sum_rows_has_the_gradient_of_indexing():
    table, rows = torch.randn(5, 3, requires_grad=True), torch.tensor([[0, 0, 4], [1, 4, 2]])
    found, expected = (
        torch.autograd.grad(sums.square().sum(), table)[0] for sums in (sum_rows(table, rows), table[rows].sum(1))
    )
    torch.testing.assert_close(found, expected)


@pytest.fixture(scope="module")
def library(toy):
    return Library.read(toy / "spectra.parquet", "train")


def small_networks(library):
    """Each with its loss and a batch."""
    rng, groups = np.random.default_rng(0), np.arange(6)
    isomers = fragmenter.Isomers.of(library.molecules, [], rng)
    predictor = peak_formulas.FormulaPredictor(*peak_formulas.common_formulas(library), 16, 16)
    examples = peak_formulas.Examples.draw(library, groups, predictor.vocabulary, rng, False)
    (job,) = towers.plan_batches(64, rng, (library, np.arange(9)))
    return [
        (Fragmenter(32, 2, 32, 2), fragmenter.loss, fragmenter.build(library, isomers, 1, 2, (groups, rng))),
        (
            peak_formulas.PeakFormulas(predictor),
            peak_formulas.loss,
            peak_formulas.build(predictor.vocabulary, [(examples, groups)]),
        ),
        (towers.Towers(Encoder(16, 16)), towers.loss, towers.build(Decoys.of([library.molecules.to_table()]), job)),
    ]


@pytest.mark.parametrize("which", [0, 1], ids=["fragmenter", "peak formulas"])
def test_a_predictor_of_peaks_overfits_a_few_spectra(library, which):
    torch.manual_seed(0)
    network, loss, batch = small_networks(library)[which]
    before = loss(network, batch).item()
    trained = optimise(network, 1, lambda: [batch] * 80, partial(loss, network), lambda *_: None, 2e-2, builders=1)
    assert loss(trained, batch).item() < before - 1


def test_no_step_mixes_devices(library, one_device, monkeypatch):
    monkeypatch.setattr("torch.fx.experimental._config.meta_nonzero_assume_all_nonzero", True)
    for network, loss, batch in small_networks(library):
        network = network.to("meta")
        with one_device:
            loss(network, batch).backward()
        assert any(weights.grad is not None and weights.grad.is_meta for weights in network.parameters())


def test_a_reserve_holds_back_whole_scaffolds(toy):
    labelled = read_labelled(toy / "spectra.parquet")
    before, after = labelled.spectra, reserve_scaffolds(labelled, 20).spectra
    moved, stayed = (
        set(after.smiles[(before.split == "train") & (after.split == split)]) for split in ("val", "train")
    )
    assert 10 <= len(moved) <= 21 and not set(map(MurckoScaffoldSmiles, moved)) & set(map(MurckoScaffoldSmiles, stayed))


@pytest.mark.parametrize(
    ("name", "available", "expected"), [("auto", True, "cuda"), ("auto", False, "cpu"), ("cpu", True, "cpu")]
)
def test_the_device_follows_the_option(name, available, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    assert torch_device(name).type == expected


def test_fine_tuning_keeps_the_starting_weights_if_no_epoch_beats_them(tmp_path):
    network, saved = torch.nn.Linear(2, 2), []
    start = network.weight.detach().clone()
    for keep_best in True, False:
        Supervisor(Checkpoint(tmp_path, "toy", {}), keep_best, print).fit(
            "toy", network, [Phase(2, lambda: range(8), 0.1, 0)], lambda model, _: model(torch.ones(2)).sum(),
            lambda model: (model.weight - start).abs().sum().item(), saved.append,
        )  # fmt: skip
    assert [torch.equal(model.weight, start) for model in saved] == [True, False]


def test_held_out_structures_get_no_simulated_spectrum(tmp_path):
    (tmp_path / "listed.csv").write_text("SMILES,Split\nCCCCO,Train\nCCCCN,val\nCCCCS,test\nCCCC(=O)[O-],\n")
    (tmp_path / "bare.smi").write_text("CCCCCl chlorobutane\n")
    barred, *expected = prepare_structures(["CCCC(=O)O", "CCCCO", "CCCCCl"])["key"].to_numpy()
    drawn = draw_structures(sorted(tmp_path.iterdir()), 99, np.r_[barred], np.random.default_rng(0))
    assert set(drawn.keys) == set(expected)
