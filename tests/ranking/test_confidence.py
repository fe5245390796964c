import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matchms_moleranker.api import annotate_study
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.engine import competition, rivals
from matchms_moleranker.engine.calibration import DOUBTFUL, Verdicts, estimate_outcomes
from matchms_moleranker.engine.confidence import q_values
from matchms_moleranker.engine.ranking import rank_study
from matchms_moleranker.isomers.closeness import closeness
from matchms_moleranker.reading import feature_from_spectrum
from matchms_moleranker.settings import Settings
from matchms_moleranker.study import Study

COCAINE = "COC(=O)C1C(OC(=O)c2ccccc2)CC2CCC1N2C"
CLOSE_ISOMER = "CCOC(=O)C1C(OC(=O)c2ccccc2)CC2CCC1N2"
SCOPOLAMINE = "CN1C2CC(OC(=O)C(CO)c3ccccc3)CC1C1OC12"
probabilities = st.lists(st.floats(0, 0.99), min_size=1, max_size=6).map(np.array)


@pytest.fixture
def cocaine(reference_spectra):
    return replace(feature_from_spectrum(reference_spectra["cocaine"], "1"), retention_time=100.0)


def lone(tmp_path, smiles):
    (tmp_path / "lone.smi").write_text(f"smiles\n{smiles}\n")
    return Settings(db=tmp_path / "lone.smi")


def test_a_lone_isomer_is_doubted_and_its_rivals_stay_hidden(cocaine, tmp_path):
    right, close, far = (
        annotate_study(Study([cocaine]), lone(tmp_path, smiles)) for smiles in (COCAINE, CLOSE_ISOMER, SCOPOLAMINE)
    )
    assert close.candidates.smiles.tolist() == [CLOSE_ISOMER]
    right, close, far = (own.features.iloc[0] for own in (right, close, far))
    assert 0.99 >= right.probability > 0.8 > close.probability and far.probability < 0.2
    assert close.close_probability > max(close.probability, far.close_probability)


def test_a_rival_is_an_unlisted_isomer_and_can_be_barred(cocaine, tmp_path):
    case = rank_study(Study([cocaine]), lone(tmp_path, CLOSE_ISOMER)).case
    key = prepare_structures([COCAINE])["key"].to_numpy()
    field, barred = (rivals._assemble_field(case, case.candidates, own) for own in (None, key))
    keys = field.molecules.keys[field.row]
    assert (
        len(set(keys)) == len(keys) > 10 and (field.molecules.formulas[field.row] == field.molecules.formulas[0]).all()
    )
    assert field.source[keys == key].tolist() == [rivals.Source.EMBEDDED]
    assert key not in barred.molecules.keys[barred.row[barred.source == rivals.Source.EMBEDDED]]


def test_a_structure_is_not_sure_at_many_times(cocaine):
    def best(times):
        features = [replace(cocaine, id=str(at), retention_time=time) for at, time in enumerate(times)]
        return annotate_study(Study(features), Settings(graph=False)).features

    together, apart = best([100.0] * 5), best([100.0, 200.0, 300.0, 400.0, 500.0])
    assert (apart.name == together.name).all()
    assert (apart.probability < together.probability).all() and (apart.q_value > together.q_value).all()


@given(probabilities)
def test_competition_sums_over_all_sets_of_times(stated):
    times, odds = 60.0 * np.arange(len(stated)), stated / (1 - stated)
    sets = np.array(list(itertools.product([False, True], repeat=len(stated))))
    weights = np.where(sets, odds, 1).prod(1) * competition._AGAIN ** np.maximum(sets.sum(1) - 1, 0)
    factors = competition.competition_factors(np.ones(len(stated), np.int64), times, stated)
    np.testing.assert_allclose(stated * factors, weights @ sets / weights.sum(), atol=1e-7)


def test_other_structures_one_peak_and_unknown_times_do_not_compete():
    keys, times = np.array([1, 2, 2, 3, 3]), np.array([10, 50, 53, np.nan, np.nan])
    assert competition.competition_factors(keys, times, np.full(5, 0.9)).tolist() == [1] * 5


@given(probabilities)
def test_a_q_value_is_the_expected_share_of_wrong_hits_at_twice_their_odds(stated):
    found = q_values(np.append(stated, np.nan))
    assert np.isnan(found[-1])
    right = stated / (2 - stated)
    np.testing.assert_allclose(found[:-1], [1 - right[stated >= own].mean() for own in stated], atol=1.1e-4)


@pytest.mark.parametrize("share", [0.15, 0.5, 0.9])
def test_a_study_shows_how_complete_its_database_is(share):
    rng = np.random.default_rng(0)
    listed = rng.random(3000) < share
    log_odds = rng.normal(np.where(listed, 2, -2), 2)
    verdicts = Verdicts(np.c_[log_odds, np.zeros(3000), np.full(3000, -20)], np.zeros(3000))
    assert estimate_outcomes(verdicts, DOUBTFUL._replace(offset=0))[:, 0].mean() == pytest.approx(share, abs=0.03)


def test_closeness_needs_the_formula_and_the_skeleton():
    """RDKit's similarities to cocaine are 0.63, 0.44 and 0.30 for the isomers, and 0.78 for the homologue."""
    smiles = [COCAINE, "COC(=O)C1CC2N(C)C1CCC2OC(=O)c1ccccc1", CLOSE_ISOMER, SCOPOLAMINE, "C" + COCAINE]
    molecules = Molecules.from_table(prepare_structures(smiles))
    same, close, borderline, far, homologue = closeness(molecules, np.zeros(5, int), molecules, np.arange(5))
    assert same == 1 and close > 0.8 and 0.1 < borderline < 0.5 and far < 0.01 and homologue == 0
