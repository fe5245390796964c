"""Edges between features whose abundances rise and fall together."""

import numpy as np
from scipy.special import gammaln, stdtr

from matchms_moleranker.graph.edges import MAX_NEIGHBOURS, Edges, mutual_best
from matchms_moleranker.segments import ranks
from matchms_moleranker.settings import Settings
from matchms_moleranker.study import Abundances, Study

MIN_SAMPLES = 6
MIN_DETECTIONS = 4
MIN_CORRELATION = 0.8
CHANCE_EDGES = 0.05
"""The number of edges that unrelated features may be expected to form in a whole study."""
_HIGHEST_LEVEL = 0.001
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
    rows = np.flatnonzero(np.logical_and(vectors.any(1), [not feature.fault for feature in study.features]))
    if len(rows) < 2:
        return Edges.join()
    vectors, detected = vectors[rows], _detected(study.abundances)[rows] > 0
    level = min(CHANCE_EDGES / (len(rows) * (len(rows) - 1) / 2), _HIGHEST_LEVEL)
    step, last = max(_BLOCK_CELLS // len(rows), 1), max(len(rows) - 2 * MAX_NEIGHBOURS, 0)

    def block(start: int) -> Edges:
        correlations = vectors[start : start + step] @ vectors.T
        least = np.partition(correlations, last, axis=1)[:, last, None]
        source, target = np.nonzero(correlations >= np.maximum(least, MIN_CORRELATION))
        edges = Edges(start + source, target, np.minimum(correlations[source, target], 1))
        source, target, weight = edges.take(ranks(edges.weight, source) <= 2 * MAX_NEIGHBOURS)
        chance = _p_values(vectors[source], vectors[target], detected[source], detected[target])
        return Edges(rows[source], rows[target], weight).take(chance <= level)

    blocks = list(settings.map(block, range(0, len(rows), step), "Correlating abundances"))
    return mutual_best(Edges.join(blocks), [feature.id for feature in study.features])


def _p_values(first: np.ndarray, second: np.ndarray, first_seen: np.ndarray, second_seen: np.ndarray) -> np.ndarray:
    """The chance of being detected together so often, joined by Fisher's method to that of the order there.

    A t-test over all samples would take the ties of two rare features for agreement.
    """

    def log_choose(total: np.ndarray | int, chosen: np.ndarray) -> np.ndarray:
        return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)

    both = first_seen & second_seen
    samples, a, b, shared = both.shape[1], first_seen.sum(1), second_seen.sum(1), both.sum(1)
    overlap = np.exp(log_choose(a, shared) + log_choose(samples - a, b - shared) - log_choose(samples, b))
    x, y = ((v - (v * both).sum(1, keepdims=True) / np.maximum(shared, 1)[:, None]) * both for v in (first, second))
    r = np.clip((x * y).sum(1) / np.sqrt((x * x).sum(1) * (y * y).sum(1) + 1e-20), -0.999999, 0.999999)
    freedom = np.maximum(shared - 2, 1)
    order = np.maximum(stdtr(freedom, -r * np.sqrt(freedom / (1 - r * r))), np.exp(-gammaln(shared + 1)))
    product = np.maximum(overlap * order, 1e-300)
    return product * (1 - np.log(product))
