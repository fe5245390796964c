from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_spectra import NEGATIVE, POSITIVE, ion_mz, known_features

from matchms_moleranker.chemistry.elements import ELEMENTS, H, format_formulas, parse_formula
from matchms_moleranker.formulas.inference import infer_formulas, rate_formulas
from matchms_moleranker.formulas.isotopes import expected_ratios
from matchms_moleranker.graph.edges import Edges
from matchms_moleranker.settings import Settings
from matchms_moleranker.study import Feature, Study

NO_PEAKS = np.empty((0, 2))


def infer(features, edges=None, **options):
    return infer_formulas(Study(features), Settings(**options), edges=lambda: edges or {})


def probability(found, feature, formula):
    return found.probability[(found.feature == feature) & (found.formulas == parse_formula(formula)).all(1)].sum()


def with_pattern(feature, ratios):
    return replace(feature, ms1_peaks=np.c_[feature.precursor_mz + np.array([0, 1.003, 2.002]), [1, *ratios]])


@pytest.mark.parametrize(("polarity", "known"), [(1, POSITIVE), (-1, NEGATIVE)])
def test_common_compounds_get_their_formulas(polarity, known):
    found = infer(known_features(polarity))
    expected = np.array([parse_formula(formulas.split()[0]) for formulas in known.values()])
    expected[:, H] -= polarity
    assert format_formulas(found.formulas[found.best]) == format_formulas(expected)
    assert found.probability[found.best].mean() > 0.8


def test_the_peaks_decide_and_not_the_mass_alone():
    atrazine = next(feature for feature in known_features() if feature.id == "atrazine")
    seen, blank = (probability(infer([own]), 0, "C8H14ClN5") for own in (atrazine, replace(atrazine, peaks=NO_PEAKS)))
    assert seen > 0.9 > 0.5 > blank


@settings(max_examples=15)
@given(
    st.lists(
        st.builds(
            Feature,
            st.just(""),
            st.floats(1, 2500),
            st.lists(st.floats(1, 900), max_size=6, unique=True).map(lambda mz: np.c_[sorted(mz), np.ones(len(mz))]),
            polarity=st.sampled_from([1, -1, 0]),
            charge=st.sampled_from([0, 1, 2, 7]),
            adduct=st.sampled_from(["", "[M]+", "[M+Li]+", "[M-H]-", "[3M+2Na]2+"]),
            fault=st.sampled_from(["", "", "no_ms2"]),
            rounding=st.sampled_from([0, 0.005, 0.5]),
        ),
        max_size=4,
    )
)
def test_any_study_gives_a_sound_record(features):
    found = infer(features)
    assert np.array_equal(np.lexsort((-found.probability, found.feature)), np.arange(len(found)))
    assert (found.probability >= 0).all() and (np.bincount(found.feature, found.probability) <= 1 + 1e-9).all()
    assert (np.bincount(found.feature) <= 10).all() and (found.formulas >= 0).all()
    for row, error in zip(found.feature, found.error, strict=True):
        assert not features[row].fault and features[row].rounding < 0.5
        assert abs(error) < 10.1 + 1.01e6 * features[row].rounding / features[row].precursor_mz


def test_order_batches_and_threads_change_nothing(monkeypatch):
    features = known_features() + known_features(-1)
    whole = infer(features, workers=1)
    monkeypatch.setattr("matchms_moleranker.formulas.inquiry._FEATURES_PER_BATCH", 5)
    other = infer(features[::-1], workers=3)
    other = replace(other, feature=len(features) - 1 - other.feature).ranked_by(other.probability)
    np.testing.assert_array_equal(other.formulas, whole.formulas)
    np.testing.assert_allclose(other.probability, whole.probability, atol=1e-4)


def test_a_study_shows_the_spread_of_its_precursors():
    rng, exact = np.random.default_rng(0), known_features() * 3
    noisy = [replace(f, precursor_mz=f.precursor_mz * rng.normal(1, 4e-6)) for f in exact]
    narrow, wide = (np.median(infer(own).expectations.spread) for own in (exact, noisy))
    assert narrow < 1.5 and wide > 2.5


def test_a_stated_adduct_counts_as_far_as_the_study_bears_it_out():
    ambiguous = Feature("", ion_mz("C16H34NO2", 1), polarity=1, charge=1, adduct="[M+NH4]+")
    alone, beside_right, beside_wrong = (
        probability(infer([ambiguous, *(replace(f, adduct=stated) for f in others)]), 0, "C16H30O2")
        for stated, others in (("", []), ("[M+H]+", known_features()), ("[M+Na]+", known_features()))
    )
    assert beside_right > alone > beside_wrong
    assert alone > 2 * probability(infer([replace(ambiguous, adduct="")]), 0, "C16H30O2")


def test_an_isotope_pattern_tells_chlorine_unless_the_studys_patterns_are_distorted():
    unknown = with_pattern(Feature("", 216.1010, polarity=1), [0.10, 0.32])
    true = expected_ratios(np.array([parse_formula(formulas.split()[0]) for formulas in POSITIVE.values()]))
    distorted = true + np.random.default_rng(0).uniform(0, 0.5, true.shape)
    studies = ([unknown, *map(with_pattern, known_features(), own, strict=True)] for own in (true, distorted))
    clean, poor = map(infer, studies)
    assert clean.formulas[0, ELEMENTS.index("Cl")] == 1
    assert infer([unknown], without="isotopes").formulas[0, ELEMENTS.index("Cl")] == 0
    assert clean.expectations.isotope_scale[0] == 1 and poor.expectations.isotope_scale[0] > 3


def test_a_coeluting_ion_reveals_a_loss_of_water():
    features = [
        Feature(ion, ion_mz(ion, 1), polarity=1, charge=1, retention_time=300.0) for ion in ("C15H25O2", "C15H26O3Na")
    ]
    together, apart = (probability(infer(features, graph=graph), 0, "C15H26O3") for graph in (True, False))
    assert together > 0.4 > 2 * apart


def test_a_similar_spectrum_vouches_for_its_homologue():
    atrazine = next(feature for feature in known_features() if feature.id == "atrazine")
    features = [atrazine, Feature("propazine", ion_mz("C9H17ClN5", 1), polarity=1, charge=1)]
    edges = {"spectral": Edges(np.array([0]), np.array([1]), np.array([0.9]))}
    linked, alone = (probability(infer(features, own), 1, "C9H16ClN5") for own in (edges, None))
    assert linked / (1 - linked) > 4 * alone / (1 - alone)


def test_neither_a_study_nor_its_homologues_rule_out_a_loss_of_water():
    acids = [Feature(str(n), ion_mz(f"C{n}H{2 * n - 3}O3", 1), polarity=1, charge=1) for n in (16, 17, 18)]
    edges = {"spectral": Edges(np.array([0, 1]), np.array([1, 2]), np.array([0.9, 0.9]))}
    alone, in_study = infer(acids[2:]), infer([*acids, *known_features() * 10], edges)
    odds = [
        probability(own, at, "C18H34O4") / probability(own, at, "C18H32O3") for own, at in ((alone, 0), (in_study, 2))
    ]
    assert odds[1] == pytest.approx(odds[0], rel=0.01) and odds[0] > 0.02


def test_a_further_formula_is_rated_as_the_search_would_have():
    features = known_features()
    features[3] = with_pattern(features[3], [0.13, 0.01])
    found = infer(features)
    others = found.take(found.probability < 0.02)
    rating = rate_formulas(Study(features), Settings(), found.take(found.best), others)
    assert len(others) > 5
    np.testing.assert_allclose(np.exp(rating.log_probabilities), others.probability, rtol=0.03)
