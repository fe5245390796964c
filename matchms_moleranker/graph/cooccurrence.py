"""Edges between features whose abundances rise and fall together."""

import numpy as np
from scipy.special import stdtrit

from matchms_moleranker.graph.edges import MAX_NEIGHBOURS, Edges, mutual_best
from matchms_moleranker.segments import ranks
from matchms_moleranker.settings import Settings
from matchms_moleranker.study import Abundances, Study

MIN_SAMPLES = 6
MIN_DETECTIONS = 4
MIN_CORRELATION = 0.8
CHANCE_EDGES = 0.05
"""The number of edges that unrelated features may be expected to form in a whole study."""
_BLOCK_CELLS = 2_000_000


def profiles(abundances: Abundances) -> np.ndarray:
    """Unit vectors whose products are Spearman correlations over the true samples, without blanks and pools.

    Missing values count as not detected: they tie for the lowest rank. Features that were seldom detected, and all
    features of a study with too few samples, get a vector of zeros.
    """
    values = _detected(abundances)
    result = np.zeros(values.shape, np.float32)
    if values.shape[1] >= MIN_SAMPLES:
        for row in np.flatnonzero(np.count_nonzero(values, axis=1) >= MIN_DETECTIONS):
            ordered = np.sort(values[row])
            doubled = np.searchsorted(ordered, values[row]) + np.searchsorted(ordered, values[row], "right")
            centred = doubled - len(ordered)
            result[row] = centred / max(np.sqrt(centred @ centred), 1)
    return result


def _detected(abundances: Abundances) -> np.ndarray:
    return np.fmax(abundances.values[:, np.array(abundances.roles) == "sample"], 0)


def cooccurrence_edges(study: Study, settings: Settings) -> Edges:
    """Strong positive correlations that chance does not explain, given how many pairs were tried."""
    if study.abundances is None:
        return Edges.join()
    vectors = profiles(study.abundances)
    rows = np.flatnonzero(vectors.any(1) & [not feature.fault for feature in study.features])
    if len(rows) < 2:
        return Edges.join()
    vectors, samples = vectors[rows], vectors.shape[1]
    level = CHANCE_EDGES / (len(rows) * (len(rows) - 1) / 2)
    t = -stdtrit(samples - 2, min(level, 0.001))
    threshold = max(MIN_CORRELATION, t / np.sqrt(samples - 2 + t * t))
    # The t-test overrates features seen in few samples: there are only so many ways to place their detections.
    detections = np.count_nonzero(_detected(study.abundances)[rows], axis=1)
    arrangements = np.log(np.arange(samples, 0, -1)).cumsum()[detections - 1]
    informative = arrangements >= -np.log(level)
    rows, vectors = rows[informative], vectors[informative]
    step = max(_BLOCK_CELLS // max(len(rows), 1), 1)

    def block(start: int) -> Edges:
        correlations = vectors[start : start + step] @ vectors.T
        source, target = np.nonzero(correlations >= threshold)
        edges = Edges(rows[start + source], rows[target], np.minimum(correlations[source, target], 1))
        return edges.take(ranks(edges.weight, source) <= 2 * MAX_NEIGHBOURS)

    blocks = list(settings.map(block, range(0, len(rows), step), "Correlating abundances"))
    return mutual_best(Edges.join(blocks), [feature.id for feature in study.features])
