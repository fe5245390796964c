import json

import numpy as np
import pytest
from matchms import SpectraCollection, SpectraProcessor, Spectrum, calculate_scores

from matchms_moleranker.plugin.ccs import CcsMatch, add_predicted_ccs


def spectrum(**metadata):
    return Spectrum(np.array([100.0]), np.array([1.0]), {"precursor_mz": 200.0, **metadata})


@pytest.fixture
def library():
    structures = "Cn1c(=O)c2c(ncn2C)n(C)c1=O", "CCCCCCCCCCCCCCCC(=O)NCCO", "C1CC"
    return [*(spectrum(smiles=smiles, adduct="[M+H]+") for smiles in structures), spectrum()]


def test_spectra_and_collections_get_the_same_plain_values(library):
    collection = SpectraCollection(library)
    singles, whole = [add_predicted_ccs(item) for item in library], add_predicted_ccs(collection)
    statuses = ["predicted", "predicted", "unreadable structure", "no structure"]
    assert [item.get("ccs_status") for item in singles] == whole.metadata["ccs_status"].tolist() == statuses
    for key in "predicted_ccs", "ccs_low", "ccs_high", "ccs_confidence":
        assert [item.get(key) for item in singles] == pytest.approx([item.get(key) for item in whole], abs=0.011)
    assert json.loads(json.dumps(singles[0].metadata))["predicted_ccs"] > 100
    assert library[0].get("ccs_status") is None and "ccs_status" not in collection.metadata
    assert add_predicted_ccs(None) is None


def test_a_stale_prediction_is_removed(library):
    changed = add_predicted_ccs(library[0]).set("smiles", "C1CC")
    assert add_predicted_ccs(changed).get("predicted_ccs") is None


def test_the_filter_runs_in_a_processor(library):
    processor = SpectraProcessor([(add_predicted_ccs, {"method": "TW"})])
    expected = add_predicted_ccs(library[1], method="TW").get("predicted_ccs")
    assert processor.process_spectrum(library[1]).get("predicted_ccs") == expected


def test_the_match_is_one_at_the_prediction_and_a_tenth_at_the_intervals_edge(library):
    predicted = add_predicted_ccs(library[0])
    queries = [spectrum(ccs=str(predicted.get(key))) for key in ("predicted_ccs", "ccs_high", "ccs_low")]
    scores = calculate_scores(library, queries, CcsMatch()).to_array()
    np.testing.assert_allclose(scores[0], [1, 0.1, 0.1], atol=0.005)
    assert (scores[1] < 0.001).all() and (scores[2:] == 0).all()


def test_matrix_agrees_with_pair_and_is_symmetric(library):
    spectra = [*library, spectrum(ccs=140.0), spectrum(collisional_cross_section="141.7")]
    similarity = CcsMatch(missing=0.5)
    scores = similarity.matrix(SpectraCollection(spectra)).to_array()
    np.testing.assert_allclose(scores, scores.T)
    np.testing.assert_allclose(scores[4], [similarity.pair(spectra[4], other) for other in spectra], atol=0.005)
    assert scores[3, 4] == 0.5 and scores[4, 5] == pytest.approx(0.5, abs=0.02)
