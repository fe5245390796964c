from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_spectra import known_features

from matchms_moleranker.api import annotate_study
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.evidence import retention
from matchms_moleranker.inference.models import load_model
from matchms_moleranker.retention.gradient import Gradient
from matchms_moleranker.retention.order import MODEL, retention_indices
from matchms_moleranker.settings import Settings
from matchms_moleranker.study import Study

IN_ORDER = [
    "lysine", "histidine", "arginine", "glutamine", "acetylcarnitine", "methionine", "nicotine", "tyrosine", "cotinine",
    "kynurenine", "phenylalanine", "pantothenic acid", "paracetamol", "tryptophan", "caffeine", "metoprolol",
    "sulfamethoxazole", "cocaine", "carbamazepine", "atrazine",
]  # fmt: skip
"""On C18 with formic acid, roughly."""


def test_textbook_molecules_come_in_order_however_they_are_asked():
    smiles = ["NCCCCC(N)C(=O)O", "NC(Cc1ccccc1)C(=O)O", "CC(C)Cc1ccc(C(C)C(=O)O)cc1", "CCCCCCCCCCCCCCCC(=O)O"]
    molecules, model = Molecules.from_table(prepare_structures(smiles)), load_model(MODEL)
    indices = retention_indices(model, molecules, np.arange(4))
    assert (np.diff(indices) > 1).all()
    np.testing.assert_allclose(retention_indices(model, molecules, np.array([1, 0, 1])), indices[[1, 0, 1]], atol=1e-4)


@given(st.integers(0, 1000), st.floats(0.01, 100))
def test_a_gradient_is_found_despite_wrong_hits_in_any_order_and_unit(seed, unit):
    rng = np.random.default_rng(seed)
    times = rng.uniform(0, 600, 300)
    indices = np.sqrt(times) + rng.normal(0, 1, 300)
    indices[:30] = rng.uniform(-10, 30, 30)
    asked, order = np.array([200.0, 200, 400]), rng.permutation(300)
    deviations = Gradient.fit(times, indices).deviations(asked, np.array([14, 4, 28]))
    assert abs(deviations[0]) < 1.5 and deviations[1] < -4 and deviations[2] > 3
    again = Gradient.fit(unit * times[order], indices[order]).deviations(unit * asked, np.array([14, 4, 28]))
    np.testing.assert_allclose(again, deviations, atol=1e-6)


@pytest.fixture
def annotate_at(monkeypatch):
    monkeypatch.setattr(retention, "_FEWEST_HITS", 10)

    def annotate(order, **options):
        features = [replace(own, retention_time=30.0 + 30 * order.index(own.id)) for own in known_features()]
        return annotate_study(Study(features), Settings(**options))

    return annotate


def test_a_polar_name_on_a_late_feature_loses_probability(annotate_at):
    order = [*IN_ORDER[1:], "lysine"]
    heard, unheard = annotate_at(order), annotate_at(order, without="retention")
    shares = heard.candidates.query("rank == 1").set_index("feature_id").retention
    assert shares["lysine"] < -0.5 < 0 < shares.median()
    before, after = (own.features.set_index("feature_id").probability for own in (unheard, heard))
    assert after["lysine"] < before["lysine"]
    assert any("Retention times count as evidence" in note for note in heard.run["notes"])


def test_it_is_silent_on_another_kind_of_column(annotate_at):
    heard, unheard = annotate_at(IN_ORDER[::-1]), annotate_at(IN_ORDER[::-1], without="retention")
    pd.testing.assert_frame_equal(heard.candidates, unheard.candidates)
    assert any("Retention times are not used" in note for note in heard.run["notes"])
