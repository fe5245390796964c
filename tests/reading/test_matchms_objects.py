import numpy as np
import pytest
from matchms import SpectraCollection, Spectrum

from matchms_moleranker.reading import feature_from_spectrum, features_from_spectra, read_spectra, read_study


def spectrum(**metadata):
    return Spectrum(np.array([110.07, 138.06]), np.array([20.0, 100.0]), metadata)


@pytest.fixture
def spectra():
    return [
        spectrum(feature_id="007", precursor_mz=195.0877, charge=1, retention_time=90.0, ccs="140.5"),
        spectrum(feature_id="b", precursor_mz=193.07, charge=-1, adduct="[M-H]-"),
        spectrum(feature_id="c", charge=1),
    ]


def check(features):
    assert [(f.id, f.polarity, f.adduct, f.fault) for f in features] == [
        ("007", 1, "", ""),
        ("b", -1, "[M-H]-", ""),
        ("c", 1, "", "no_precursor"),
    ]
    assert (features[0].precursor_mz, features[0].retention_time, features[0].ccs) == (195.0877, 90, 140.5)
    np.testing.assert_allclose(features[1].peaks, [[110.07, 20], [138.06, 100]])


def test_lists_and_collections_agree(spectra):
    check(features_from_spectra(iter(spectra)))
    check(features_from_spectra(SpectraCollection(spectra)))
    check([feature_from_spectrum(one, "unused") for one in spectra])


@pytest.mark.parametrize("kind", ["json", "parquet"])
def test_files_that_matchms_writes(spectra, tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    getattr(SpectraCollection(spectra), f"to_{kind}")(str(path))
    check(read_spectra(path))


def test_every_spectrum_stays_apart():
    spectra = [spectrum(feature_id=1, precursor_mz=195.0, ms_level=level) for level in "12"] + [None]
    assert [(f.id, f.fault) for f in features_from_spectra(spectra)] == [("1", "no_ms2"), ("1", ""), ("3", "no_ms2")]
    assert features_from_spectra([]) == []


def test_spectra_without_metadata():
    assert feature_from_spectrum(spectrum(), "x", polarity=-1).id == "x"
    assert [f.id for f in features_from_spectra(SpectraCollection([spectrum(), spectrum()]))] == ["1", "2"]


def test_joining_leaves_the_given_features_unchanged(spectra, write):
    features = features_from_spectra(spectra)
    study = read_study(features, write("t.csv", "id,RT (s),A\nb,12,5\nd,13,6\n"))
    assert (study.features[1].retention_time, len(study.features)) == (12, 4)
    assert np.isnan(features[1].retention_time)
    assert len(features) == 3
