"""How likely the observed peaks are among each candidate's fragments."""

import numpy as np

from matchms_moleranker.case import Case
from matchms_moleranker.chemistry.topology import kernel
from matchms_moleranker.fragmentation.prediction import predict_peaks
from matchms_moleranker.segments import spread
from matchms_moleranker.spectra import Spectra

DESCRIPTORS = 12
_LEAST_EXPLAINING = 2e-5  # a fragment less likely than this is a match by chance


def fragmentation(case: Case) -> np.ndarray:
    """Only contenders are fragmented. The others, which fill up the list of hits, count as the worst of those.

    The memo keeps a row for each explained peak: the candidate, the peak and the cell of ``PeakPrediction``.
    """
    candidates, chosen = case.candidates, np.flatnonzero(case.contenders)
    ions = candidates.ions.take(candidates.ion[chosen])
    prediction = predict_peaks(candidates.molecules, candidates.row[chosen], case.spectra, ions, case.settings)
    row, peak = np.nonzero(prediction.probabilities >= _LEAST_EXPLAINING)
    case.memo["explanations"] = np.c_[chosen[row], peak, prediction.cells[row, peak]].astype(np.int32)
    descriptors = np.full((len(candidates), DESCRIPTORS), np.inf, np.float32)
    descriptors[chosen] = describe_fit(prediction.probabilities, case.spectra, ions.spectra)
    return np.where(case.contenders[:, None], descriptors, spread(np.minimum, descriptors, candidates.feature))


@kernel
def describe_fit(probabilities: np.ndarray, spectra: Spectra, owners: np.ndarray) -> np.ndarray:
    """Log likelihoods under several levels of noise and weightings of the peaks, and two overlaps."""
    out = np.zeros((len(owners), DESCRIPTORS), np.float32)
    for at, spectrum in enumerate(owners):
        first, size = spectra.offsets[spectrum], spectra.offsets[spectrum + 1] - spectra.offsets[spectrum]
        squares = 0.0
        for peak in range(size):
            squares += spectra.weights[first + peak] ** 2
        effective = 1 / squares if size else 1.0
        scale = effective**0.75 / 3  # peaks are not quite independent
        for peak in range(size):
            weight, probability = spectra.weights[first + peak], probabilities[at, peak]
            gain = np.log1p(probability / 7e-4)
            out[at, 0] += 2 * scale * weight * gain
            out[at, 1] += weight * gain
            out[at, 2] += scale * weight * np.log1p(probability / 1e-2)
            out[at, 3] += scale * weight * np.log1p(probability / 2e-5)
            out[at, 4] += gain / (3 * size**0.25)
            out[at, 5] += weight * np.log1p(probability / 2e-5)
            out[at, 6] += weight**2 * effective * gain
            out[at, 7] += 2 * scale * weight * gain * spectra.mz[first + peak] / spectra.precursor_mz[spectrum]
            out[at, 8] += 3 * np.sqrt(effective * weight * probability)
            out[at, 9] += 5 * min(weight, probability)
        out[at, 10], out[at, 11] = np.log1p(size) / 2, np.log(effective) / 2
    return out
