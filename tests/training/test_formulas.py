from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from matchms_moleranker.chemistry.elements import MASSES, parse_formula
from matchms_moleranker.formulas import prior, scoring
from matchms_moleranker.inference.models import SHIPPED, load_model
from matchms_moleranker.training.formulas.examples import Contest, Examples
from matchms_moleranker.training.formulas.network import FormulaRanker, negative_log_likelihood
from matchms_moleranker.training.formulas.prior import Frequencies, choose_limits, fit_prior
from matchms_moleranker.training.library import Library
from matchms_moleranker.training.onnx_io import load_weights
from matchms_moleranker.training.optimiser import optimise


@pytest.fixture(scope="module")
def library(toy):
    return Library.read(toy / "spectra.parquet", "train")


@pytest.fixture(scope="module")
def contest(library):
    examples = Examples(library).draw(24, np.random.default_rng(0))
    return Contest.of(examples, prior.prior_tables(load_model(prior.MODEL)))


def test_examples_have_the_precursor_of_their_answer(library):
    examples = Examples(library).draw(300, np.random.default_rng(0))
    errors = np.array([e.feature.precursor_mz / e.adduct.mz(e.formula @ MASSES) - 1 for e in examples]) * 1e6
    assert 0.9 < np.mean(abs(errors) < 10) < 1 and abs(errors).max() < 110
    assert {"[M+H]+", "[M+NH4]+", "[2M+H]+"} <= {example.adduct.name for example in examples}
    assert all((np.diff(example.feature.peaks[:, 0]) >= 0).all() for example in examples)


def test_a_padded_batch_in_torch_agrees_with_single_calls_of_the_shipped_file(contest):
    network, ions = FormulaRanker().eval(), np.arange(len(contest.shortlist.ions.feature))[::10]
    load_weights(network, SHIPPED / f"{scoring.MODEL}.onnx")
    together = network(*map(torch.from_numpy, contest.shortlist.batch(ions))).detach()
    alone = [load_model(scoring.MODEL)(**contest.shortlist.batch(np.r_[ion])._asdict())[0][0] for ion in ions]
    np.testing.assert_allclose(together, alone, atol=2e-3)


def test_training_lowers_the_loss_and_stays_on_the_networks_device(library, contest, one_device):
    torch.manual_seed(0)
    network = FormulaRanker()
    network.learn_vocabulary(library)
    before = negative_log_likelihood(network.eval(), contest).mean()
    optimise(network, 1, lambda: [contest] * 25, lambda own: negative_log_likelihood(network, own).mean(), print, 1e-2)
    assert network.keys.any() and negative_log_likelihood(network.eval(), contest).mean() < 0.7 * before
    with one_device:
        assert negative_log_likelihood(network.train().to("meta"), contest).device.type == "meta"


def test_the_prior_learns_frequencies():
    torch.manual_seed(0)
    formulas = np.array([parse_formula(f"C{n}H{2 * n}{rest}") for rest in ("O2", "OS") for n in range(8, 18)])
    known = Frequencies(formulas, np.repeat([0.09, 0.01], 10))
    network = fit_prior(known, choose_limits(known), 150, np.random.default_rng(0))
    heteroatoms, rows = prior.split_formulas(
        np.array([parse_formula(text) for text in ("C12H24O2", "C12H24OS", "C12H6O2")])
    )
    vectors, skeletons = network(torch.tensor(heteroatoms).float(), torch.tensor(prior.all_skeletons()[rows]))
    common, rare, unseen = (vectors * skeletons).sum(1).tolist()
    assert common > rare + 1 > unseen + 3


def test_models_trained_as_the_manual_says_are_used(example):
    structures = pd.read_parquet("structures.parquet")
    for name in "known", "synthetic":
        structures.to_parquet(f"structures_{name}.parquet")
    example("formulas.md", "--from-scratch", "--effort", 0.002)
    assert "adduct unknown" in Path("rebuilt/formulas_training.txt").read_text()
    for name in prior.MODEL, scoring.MODEL:
        assert load_model(name, Path("rebuilt")).manifest["sha256"] != load_model(name).manifest["sha256"]
