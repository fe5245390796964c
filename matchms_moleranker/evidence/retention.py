"""Whether a candidate would elute when its feature does, judged by the run's own probable hits."""

import numpy as np
import pandas as pd

from matchms_moleranker.case import Case, Evidence, Stage
from matchms_moleranker.inference.models import model_of
from matchms_moleranker.numerics import student_t
from matchms_moleranker.numerics.segments import ranks
from matchms_moleranker.retention.gradient import Gradient
from matchms_moleranker.retention.order import MODEL, retention_indices

_PROBABLE, _FEWEST_HITS = 0.5, 30
_LEAST_CORRELATION = 0.6
WRONG_SCATTER = 1.4
"""How much wider wrong hits scatter than right ones, as measured on the fitting studies."""
OUTLIERS = 0.14
"""The share of right hits that elute out of order, as background and carry-over do."""


def retention(case: Case) -> np.ndarray | None:
    """The log ratio of the deviation's density among right hits to that among wrong ones."""
    candidates = case.candidates
    times = np.array([feature.retention_time for feature in case.study.features], float)[candidates.feature]
    confidence = case.confidence[candidates.feature]
    hits = np.flatnonzero((case.places == 0) & (confidence >= _PROBABLE) & (times > 0))
    structures = np.unique(candidates.molecules.keys[candidates.row[hits]], return_inverse=True)[1]
    hits = hits[ranks(confidence[hits], structures) == 0]
    if len(hits) < _FEWEST_HITS:
        return None
    indices = retention_indices(model_of(case.settings, MODEL), candidates.molecules, candidates.row)
    correlation = pd.DataFrame({"time": times[hits], "index": indices[hits]}).corr("spearman").fillna(0).iloc[0, 1]
    verdict = f"{len(hits):,} probable hits have a rank correlation of {correlation:.2f} with a reversed phase's order"
    if correlation < _LEAST_CORRELATION:
        case.notes.append(f"Retention times are not used as evidence: {verdict}.")
        return None
    case.notes.append(f"Retention times count as evidence: {verdict}.")
    deviations = Gradient.fit(times[hits], indices[hits]).deviations(times, indices)
    ratios = WRONG_SCATTER * student_t.density(deviations) / student_t.density(deviations / WRONG_SCATTER)
    return np.where(np.isfinite(ratios) & (times > 0), np.log(OUTLIERS + (1 - OUTLIERS) * ratios), 0)


RETENTION = Evidence(Stage.GRAPH, retention, "Would it elute at this time, given the run's probable hits?")
