"""Counts and values below were read off the files with grep, cut and awk."""

import numpy as np
import pytest

from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.reading import read_candidates, read_spectra, read_structures, read_study
from matchms_moleranker.reading.feature_tables import read_feature_table


@pytest.mark.parametrize(
    ("folder", "features", "samples", "blanks", "name", "first_value"),
    [
        ("arabidopsis_lipids", 842, 29, 5, "2", 8204.813),
        ("cyanobacteria", 758, 31, 7, "2", 3295370),
        ("dissolved_organic_matter", 2594, 13, 1, "6619", 322781.97),
        ("mixtures", 2022, 97, 14, "1", 3021114.195),
        ("msdial_negative", 368, 69, 0, "0", 240),
        ("ocean_particles", 313, 58, 0, "1", 32197507.68),
        ("plasma_skin", 6182, 88, 4, "9002", 260.57776),
    ],
)
def test_studies(shared, folder, features, samples, blanks, name, first_value):
    files = (next((shared / "studies" / folder).glob(f"{kind}.*"), None) for kind in ("spectra", "quant", "samples"))
    study = read_study(*files)
    assert study.abundances.values.shape == (features, samples)
    assert study.abundances.roles.count("blank") == blanks
    assert study.abundances.values[[f.id for f in study.features].index(name), 0] == pytest.approx(first_value)


def test_polarities_of_studies(shared):
    assert {f.polarity for f in read_spectra(shared / "studies/arabidopsis_lipids/spectra.mgf")} == {-1}
    assert [f.polarity for f in read_spectra(shared / "studies/ocean_particles/spectra.mgf")].count(-1) == 29


@pytest.mark.parametrize(
    ("spectra", "table", "with_spectra", "shape", "name", "column", "value"),
    [
        ("agilent/*.mgf", "*.csv", 85, (85, 6), "9", 4, 11623.26),
        ("metaboscape/*.mgf", "Meta*.csv", 240, (240, 12), "14", 7, 9963.55),
        ("mzmine3_full/*.mgf", "*.csv", 141, (143, 11), "13", 0, 8000),
        ("mzmine3_gnps/*.mgf", "*.csv", 282, (301, 7), "4", 6, 122.8378),
        ("mzmine4_full/*.mgf", "*.csv", 80, (108, 4), "1", 1, 178.9),
        ("openms/*.mgf", "*.txt", 199, (199, 2), "e_7133478306590972602", 1, 4.78708e7),
        ("progenesis/*.msp", "*.txt", 625, (675, 3), "3.61_830.4933n", 2, 757.2305),
        ("xcms/*.mgf", "xcms_ms2_features.txt", 20, (20, 10), "FT0370", 9, 2277.3984),
    ],
)
def test_pairs(shared, spectra, table, with_spectra, shape, name, column, value):
    (path,) = (shared / "formats").glob(spectra)
    study = read_study(path, next(path.parent.glob(table)))
    assert len(read_spectra(path)) == with_spectra
    assert study.abundances.values.shape == shape
    assert study.abundances.values[[f.id for f in study.features].index(name), column] == pytest.approx(value)


@pytest.mark.parametrize(
    ("pattern", "shape", "mz", "first_value"),
    [
        ("metaboscape/SRM*", (4756, 3), 1403.71321, 10003.35),
        ("msdial5/*wide*", (21, 6), 78.95879, 4183),
        ("msdial5/*short*", (31, 6), 71.0108, 2559),
        ("msdial_mat/*.txt", (230, 5), 73.06504, 558),
        ("mzmine2/*", (3443, 22), 108.5179, 1389687.317),
        ("mzmine4_gnps/*", (831, 24), 428.6992, 9.508548),
        ("mzmine_full_ccs/*", (61, 1), 218.2118, 1262),
        ("mztab_m/manual*", (136, 12), 428.03564, 1e8),
        ("mztab_m/msdial*", (319, 7), 112.98509, 532),
        ("progenesis_style/*", (1306, 18), 256.08831, 0),
        ("xcms/PA14*", (836, 24), 73.5316, 4334.087875),
        ("xcms/XCMS3*", (1050, 22), 84.96008, 47386.262),
    ],
)
def test_tables_without_spectra(shared, pattern, shape, mz, first_value):
    table = read_feature_table(next((shared / "formats").glob(pattern)))
    assert table.values.shape == shape
    assert (table.mz[0], table.values[0, 0]) == pytest.approx((mz, first_value))


@pytest.mark.parametrize(
    ("pattern", "count", "precursor"),
    [
        ("libraries/MSBNK*", 1, 188.0818),
        ("libraries/massbank_five*", 5, 428.31),
        ("libraries/massbank_nist*", 2, 399.2512),
        ("libraries/pesticides.mgf", 76, 183.057),
        ("libraries/riken*", 5, 428.31),
        ("msdial_mat", 3, 105.0334),
        ("msdial_mat/*.txt", 230, 73.06504),
        ("mzmine2_sirius_mgf/*", 7, 110.0203),
        ("mzml/*", 10, 207.15924),
        ("sirius_ms/*", 1, 124.08638),
    ],
)
def test_spectra_without_tables(shared, pattern, count, precursor):
    features = read_spectra(next((shared / "formats").glob(pattern)))
    assert (len(features), features[0].precursor_mz) == (count, pytest.approx(precursor))
    assert all(not f.fault and f.polarity and (np.diff(f.peaks[:, 0]) >= 0).all() for f in features)


@pytest.mark.parametrize(("pattern", "cause"), [("MoNA*", "GC-MS"), ("comments*", "GC-MS"), ("multi*", "precursor")])
def test_refusals(shared, pattern, cause):
    with pytest.raises(MoleRankerError, match=cause):
        read_spectra(next((shared / "formats/libraries").glob(pattern)))


def test_agilent_corrupt_line(shared):
    (faulty,) = (f for f in read_spectra(shared / "formats/agilent/agilent_test.mgf") if f.fault)
    assert "line 3886" in faulty.detail


def test_structures(shared):
    assert len(read_structures(shared / "data/default_structures.parquet")) == 121_020
    assert read_candidates(shared / "benchmarks/library/candidates.parquet").feature_id.nunique() == 815
