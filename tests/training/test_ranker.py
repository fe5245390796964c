import numpy as np
import pandas as pd
import pytest
import torch

from matchms_moleranker import annotate
from matchms_moleranker.candidates.database import EMBEDDED
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.encoding.towers import bit_vectors, query_vectors, structure_vectors
from matchms_moleranker.fragmentation.enumeration import enumerate_fragments
from matchms_moleranker.models import SHIPPED, load_model
from matchms_moleranker.training.onnx_io import load_weights
from matchms_moleranker.training.ranker.encoder_network import Encoder
from matchms_moleranker.training.ranker.export import example_inputs
from matchms_moleranker.training.ranker.fragmenter import likelihood_loss
from matchms_moleranker.training.ranker.fragmenter_network import Fragmenter
from matchms_moleranker.training.ranker.fusion_network import Calibration, Fusion
from matchms_moleranker.training.ranker.layers import sum_rows
from matchms_moleranker.training.ranker.library import Library
from matchms_moleranker.training.ranker.moleranker_network import MoleRanker, StructureTower
from matchms_moleranker.training.ranker.optimiser import optimise

NETWORKS = {
    "fragmenter": Fragmenter, "encoder": Encoder, "ranker": MoleRanker, "tower": StructureTower, "fusion": Fusion,
    "calibration": Calibration,
}  # fmt: skip


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """Isomers of a few formulas, whose made-up spectra show the pieces that one broken bond leaves."""
    folder, rng = tmp_path_factory.mktemp("toy"), np.random.default_rng(0)
    structures = pd.read_parquet(EMBEDDED).query("formula in ('C9H11NO2', 'C10H13NO2', 'C8H9NO3') and charge == 0")
    structures = structures.assign(split=rng.choice(["train", "train", "val", "test"], len(structures)))
    structures.to_parquet(folder / "structures.parquet")
    molecules, rows = Molecules.from_table(prepare_structures(structures.smiles.tolist())), []
    for row, structure in enumerate(structures.itertuples()):
        own = molecules.take(np.r_[row])
        mz = np.unique(enumerate_fragments(own.atoms, own.bonds).masses[1:9]) / 1e6 - 0.00055
        rows += [(lab, structure.split, structure.smiles, "[M+H]+", mz, rng.random(len(mz))) for lab in "ab"]
    pd.DataFrame(rows, columns=["source", "split", "smiles", "adduct", "mz", "intensity"]).to_parquet(
        folder / "spectra.parquet"
    )
    return folder


@pytest.mark.parametrize("count", [1, 2, 13])
@pytest.mark.parametrize("name", NETWORKS)
def test_shipped_onnx_agrees_with_torch(name, count):
    """The ranker has no edges at the smaller counts."""
    network, inputs = NETWORKS[name]().eval(), example_inputs(name, count)
    load_weights(network, SHIPPED / f"{name}.onnx")
    with torch.no_grad():
        expected = network(**{key: torch.from_numpy(value) for key, value in inputs.items()})
    for found, wanted in zip(load_model(name)(**inputs), expected if name == "encoder" else [expected], strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-4)


def test_edges_change_only_the_nodes_that_have_them():
    ranker, inputs = load_model("ranker"), example_inputs("ranker", 6)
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


def test_the_fragmenter_overfits_a_few_spectra(toy):
    torch.manual_seed(0)
    network, library, groups = Fragmenter(32, 2, 32), Library.read(toy / "spectra.parquet", "train"), np.arange(6)

    def loss(model):
        return likelihood_loss(model, library, groups, np.random.default_rng(0))

    before = loss(network).item()
    assert loss(optimise(network, 1, lambda: [network] * 150, loss, lambda *_: None, 1e-2)).item() < before - 3


def test_training_from_scratch_gives_a_folder_that_annotates(toy, tmp_path, command, reference_spectra):
    status, said = command(
        "train", "ranker", toy / "spectra.parquet", "--structures", toy / "structures.parquet", "--out", tmp_path,
        "--from-scratch", "--effort", 0.05,
    )  # fmt: skip
    assert status == 0, said
    assert {path.stem for path in tmp_path.glob("*.onnx")} == set(NETWORKS)
    own, shipped = (annotate([reference_spectra["aspirin"]], models=models) for models in (tmp_path, None))
    assert own.features.status[0] == "ranked" and not set(own.run["models"].values()) & set(
        shipped.run["models"].values()
    )
