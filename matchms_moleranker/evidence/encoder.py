"""Evidence from the spectrum encoder: for a candidate's formula, and for its fingerprint."""

import numpy as np

from matchms_moleranker.case import Case
from matchms_moleranker.encoding.towers import Encoding, encode


def encoding(case: Case) -> Encoding:
    if "encoding" not in case.memo:
        case.memo["encoding"] = encode(case.spectra, case.candidates, case.settings)
    return case.memo["encoding"]


def formula(case: Case) -> np.ndarray:
    return encoding(case).formula[case.candidates.ion]


def fingerprint(case: Case) -> np.ndarray:
    return encoding(case).fingerprint
