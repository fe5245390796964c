from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_spectra import ion_mz, known_features

from matchms_moleranker.api import annotate_study
from matchms_moleranker.chemistry.adducts import DEFAULT_ADDUCTS, parse_adduct
from matchms_moleranker.compounds.adducts import AdductOdds
from matchms_moleranker.compounds.elution import MAX_SECONDS, MIN_CORRELATION, Elution, fit_width
from matchms_moleranker.compounds.grouping import group_ions
from matchms_moleranker.compounds.links import Linker
from matchms_moleranker.compounds.own_hits import OwnHits
from matchms_moleranker.compounds.record import precursor_tolerances
from matchms_moleranker.evidence.priors import log_frequencies
from matchms_moleranker.graph.edges import Edges, precedence
from matchms_moleranker.graph.ion_identity import Precursors
from matchms_moleranker.outputs import write_outputs
from matchms_moleranker.settings import Settings
from matchms_moleranker.spectra import Spectra
from matchms_moleranker.study import Abundances, Feature, Study

TRYPTOPHAN = "NC(Cc1c[nH]c2ccccc12)C(=O)O"
STRUCTURES = {
    "tryptophan": TRYPTOPHAN,
    "indoleacrylic acid": "OC(=O)C=Cc1c[nH]c2ccccc12",
    "indolecarbaldehyde": "O=Cc1c[nH]c2ccccc12",
    "of the sodium adduct's mass": "OC(=O)CCc1c2ccccc2ncc1C#N",
    "caffeine": "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
}


def ion(name, formula, fragments="", seconds=100.0):
    mz = np.sort([ion_mz(fragment, 1) for fragment in fragments.split()])
    feature = Feature(name, ion_mz(formula, 1), np.c_[mz, np.full(len(mz), 100.0)], polarity=1, charge=1)
    return replace(feature, retention_time=seconds, fault="" if fragments else "no_ms2")


def tryptophan_study(unrelated=()):
    """Five ions of tryptophan, and caffeine at the same time. Those named ``unrelated`` have areas of their own."""
    known = {feature.id: replace(feature, retention_time=100.0) for feature in known_features(jitter=0)}
    features = [
        known["tryptophan"],
        ion("less ammonia", "C11H10NO2", "C9H8NO C8H8N C10H10N", 100.1),
        ion("sodiated", "C11H12N2O2Na", seconds=99.9),
        ion("fragment", "C9H8NO", "C8H8N C7H7", 100.2),
        replace(ion("heavy", "C11H13N2O2"), precursor_mz=ion_mz("C11H13N2O2", 1) + 1.003355),
        known["caffeine"],
    ]
    rng = np.random.default_rng(0)
    areas = rng.lognormal(10, 1, 12) * np.array([[1], [0.5], [0.2], [0.1], [0.12], [1]])
    for row, feature in enumerate(features):
        if feature.id in ("caffeine", *unrelated):
            areas[row] = areas[row].max() * 1.1 - areas[row]
    return Study(features, Abundances(areas.astype(np.float32), [f"s{i}" for i in range(12)], ["sample"] * 12))


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    path = tmp_path_factory.mktemp("db") / "db.csv"
    pd.DataFrame({"name": list(STRUCTURES), "smiles": list(STRUCTURES.values())}).to_csv(path, index=False)
    return Settings(db=path, workers=1)


@pytest.fixture(scope="module")
def annotation(settings):
    return annotate_study(tryptophan_study(), settings)


def test_every_ion_shows_its_compounds_answer_with_its_own_adduct(annotation):
    features = annotation.features
    assert features.compound_id.tolist() == features.name.tolist() == ["tryptophan"] * 5 + ["caffeine"]
    assert features.adduct[:5].tolist() == ["[M+H]+", "[M+H-NH3]+", "[M+Na]+", "[M+H-C2H5NO]+", "[M+H]+"]
    assert features.ion[2:5].tolist() == ["[M+Na]+", "in-source fragment \N{MINUS SIGN}C2H5NO", "[M+H]+ isotope +1"]
    assert np.ptp(features.probability[:5]) < 0.01 and set(features.status) == {"ranked"}
    best = annotation.candidates.query("rank == 1")
    assert best.feature_id.tolist() == features.feature_id.tolist() and best.mass_error_ppm.abs().max() < 3
    np.testing.assert_allclose(best[list(annotation.evidence)].sum(axis=1), best.score, atol=0.01)


def test_a_doubtful_link_lowers_the_ions_probabilities_but_not_the_compounds(settings):
    tryptophan, _, _, fragment, *_ = tryptophan_study().features
    late = replace(fragment, retention_time=102.0, peaks=fragment.peaks[:0], fault="no_ms2")
    found = annotate_study(Study([tryptophan, late]), settings)
    (link,) = found.edges.query("relation == 'ion_identity'").weight
    assert 0.5 < link < 0.95 and found.compounds.probability.tolist() == [found.features.probability[0]]
    for whole, part in found.features[["probability", "close_probability", "formula_probability"]].to_numpy().T:
        assert part == pytest.approx(link * whole, abs=1e-3)


def test_edges_say_what_they_are(annotation):
    edges = annotation.edges.query("relation == 'ion_identity'")
    assert set(edges.target) == {"tryptophan"}
    assert dict(zip(edges.source, edges.label, strict=True)) == {
        "less ammonia": "\N{MINUS SIGN}NH3",
        "sodiated": "[M+Na]+ of",
        "fragment": "\N{MINUS SIGN}C2H5NO",
        "heavy": "isotope +1 of",
    }


def test_an_ions_own_peaks_are_explained(annotation):
    assert "C8H8N+" in set(annotation.fragments.query("feature_id == 'fragment'").ion)


def test_compounds_tsv_has_each_compound_once_with_its_summed_areas(annotation, tmp_path):
    write_outputs(annotation, tmp_path)
    table = pd.read_csv(tmp_path / "compounds.tsv", sep="\t")
    assert table.feature_id.tolist() == table.name.tolist() == ["tryptophan", "caffeine"]
    assert table.feature_ids[0] == "tryptophan; fragment; less ammonia; heavy; sodiated"
    assert table.ions[0].split("; ")[::2] == ["[M+H]+", "[M+H-NH3]+", "[M+Na]+"]
    assert (tmp_path / "annotations.mztab").read_text().count("isotopomer MS peak, M+1 peak]") == 1
    areas = annotation.study.abundances.values
    np.testing.assert_allclose(table.filter(like="abundance_"), [areas[:5].sum(0), areas[5]], rtol=1e-5)


def test_an_ion_that_does_not_correlate_is_a_compound_of_its_own(settings):
    features = annotate_study(tryptophan_study(["fragment"]), settings).features.set_index("feature_id")
    assert features.loc["fragment", ["compound_id", "name"]].tolist() == ["fragment", "indolecarbaldehyde"]


def test_it_works_without_a_table(settings):
    features = annotate_study(Study(tryptophan_study().features), settings).features
    assert features.compound_id.tolist() == ["tryptophan"] * 5 + ["caffeine"]


def test_each_feature_stands_alone_without_the_graph_and_with_the_users_lists(settings, tmp_path):
    study, path = tryptophan_study(), tmp_path / "listed.csv"
    lists = {"tryptophan": TRYPTOPHAN, "less ammonia": STRUCTURES["indoleacrylic acid"]}
    pd.DataFrame({"feature_id": list(lists), "smiles": list(lists.values())}).to_csv(path)
    listed = annotate_study(study, Settings(candidates=path))
    assert listed.candidates.smiles.tolist() == list(lists.values())
    for own in listed, annotate_study(study, replace(settings, graph=False)):
        assert (
            own.features.compound_id.tolist() == own.features.feature_id.tolist() == own.compounds.feature_id.tolist()
        )


def test_a_structure_must_give_all_the_adducts(tmp_path):
    (tmp_path / "db.smi").write_text(STRUCTURES["indoleacrylic acid"])
    features = annotate_study(tryptophan_study(), Settings(db=tmp_path / "db.smi", adducts="M+H")).features
    assert features.smiles.isna().all() and features.ion[2] == "[M+Na]+"
    assert features.detail[1].endswith("under the adducts of its compound")


def grouped(study, sure_protonated=()):
    """Without candidates, but for sure [M+H]+ hits of some features."""
    adducts = list(map(parse_adduct, DEFAULT_ADDUCTS))
    odds = AdductOdds.of(adducts, dict(zip(adducts, log_frequencies(adducts), strict=True)))
    spectra, everywhere = Spectra.of(study.features), np.ones((len(odds.adducts), len(study.features)), bool)
    own = OwnHits(
        np.zeros(everywhere.shape),
        everywhere,
        everywhere,
        np.zeros(len(spectra.mz)),
        np.zeros((len(study.features), 1)),
    )
    own.by_adduct[0, list(sure_protonated)] = 0.99
    elution, tolerances = Elution(Precursors.of(study), study.abundances), precursor_tolerances(study, Settings())
    linker = Linker(elution, spectra, everywhere[0], tolerances, odds, own)
    return group_ions(linker, linker.weighed(Edges.join()), precedence([feature.id for feature in study.features]))


def test_a_sure_hit_is_not_given_up_for_a_doubtful_link():
    study = Study([ion("unknown", "C20H30NO5", "C9H8NO C5H5"), ion("known", "C9H8NO", "C8H8N", 101.0)])
    assert grouped(study).representative.tolist() == [0, 0]
    assert grouped(study, sure_protonated=[1]).representative.tolist() == [0, 1]


def test_an_ion_with_a_sodium_adduct_is_no_fragment():
    study = Study([ion("large", "C20H30NO5", "C9H8NO"), ion("small", "C9H8NO", "C8H8N"), ion("Na", "C9H7NONa")])
    assert grouped(study).representative.tolist() == [0, 1, 1]


def test_a_faint_cluster_does_not_swallow_its_molecule():
    features = [ion("cluster", "C20H30NO5", "C9H8NO"), ion("molecule", "C9H8NO", "C8H8N")]
    for ratio, expected in (1, [0, 0]), (300, [0, 1]):
        areas = np.outer([1, ratio], np.arange(1, 9) ** 2).astype(np.float32)
        study = Study(features, Abundances(areas, list("abcdefgh"), ["sample"] * 8))
        assert grouped(study).representative.tolist() == expected


@pytest.mark.parametrize(
    ("miss", "ratio", "is_isotope"),
    [(0.0003, None, True), (0.002, None, False), (0.002, 0.36, True), (0.0028, 0.96, False), (0.0003, 2.5, False)],
)
def test_a_13c_peak_off_its_place_needs_the_right_height(miss, ratio, is_isotope):
    """Beside bilirubin's radical cation, its [M+H]+ and that ion's 13C peak merge into one feature."""
    radical = ion("radical", "C33H36N4O6", "C17H19N2O3 C16H18N2O3")
    heavier = replace(radical, id="heavier", precursor_mz=radical.precursor_mz + 1.003355 + miss)
    areas = np.outer([1, ratio or 1], np.arange(1, 9) ** 2).astype(np.float32)
    table = Abundances(areas, list("abcdefgh"), ["sample"] * 8) if ratio else None
    assert grouped(Study([radical, heavier], table)).is_isotope.tolist() == [False, is_isotope]


@pytest.mark.parametrize("width", [0.2, 1.5])
def test_the_study_tells_how_far_apart_its_ions_elute(width):
    rng = np.random.default_rng(0)
    gaps = np.r_[width * rng.standard_cauchy(1000), rng.uniform(-MAX_SECONDS, MAX_SECONDS, 1000)]
    gaps = gaps[abs(gaps) < MAX_SECONDS]
    assert fit_width(gaps, np.full(len(gaps), np.log(2 * MAX_SECONDS))) == pytest.approx(width, rel=0.3)


@given(st.integers(0, 1000))
def test_a_compounds_ions_all_go_together_whatever_their_order(seed):
    rng, features = np.random.default_rng(seed), []
    for number in range(30):
        adduct = parse_adduct(DEFAULT_ADDUCTS[rng.integers(7)])
        mz = adduct.mz(200 + 18.0106 * rng.integers(3)) + 1.00335 * (rng.random() < 0.2) + rng.normal(0, 3e-4)
        features.append(Feature(str(number), mz, polarity=1, retention_time=rng.uniform(50, 62)))
    areas = (rng.lognormal(0, 1, 10) * rng.lognormal(0, 0.6, (30, 10))).astype(np.float32)
    table, order = Abundances(areas, list("abcdefghij"), ["sample"] * 10), rng.permutation(30)
    compounds = grouped(Study(features, table))
    first, second = np.nonzero(compounds.representative[:, None] == compounds.representative)
    times = np.array([feature.retention_time for feature in features])
    assert abs(times[first] - times[second]).max() <= MAX_SECONDS
    assert np.corrcoef(areas)[first, second].min() >= MIN_CORRELATION - 1e-5
    assert compounds.represents[compounds.representative].all() and not compounds.represents.all()
    shuffled = grouped(Study([features[row] for row in order], replace(table, values=areas[order])))
    assert order[shuffled.representative].tolist() == compounds.representative[order].tolist()
