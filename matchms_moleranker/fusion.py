"""From descriptors to log odds, and from log odds to a probability that leaves room for "none of these"."""

from collections.abc import Mapping

import numpy as np

from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.models import Model
from matchms_moleranker.segments import first_rows, ranks, softmax, spread

_ROWS_PER_BATCH = 20_000
USUAL_PRESENCE = 0.8
"""The share of features whose structure is among their candidates, before the study has its say."""
_PRIOR_FEATURES = 30
_PRESENCE_RANGE = 0.3, 0.95


def with_context(descriptors: np.ndarray, features: np.ndarray) -> np.ndarray:
    """(candidates, 2, descriptors): as measured, and less the highest among the feature's candidates."""
    descriptors = descriptors.astype(np.float32)
    return np.stack([descriptors, descriptors - spread(np.maximum, descriptors, features)], 1)


def lay_out(layout: Mapping[str, int], descriptors: Mapping[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Some rows of ``with_context`` blocks side by side, with zeros for the kinds of evidence that are absent."""
    blocks = [
        descriptors[name][rows] if name in descriptors else np.zeros((len(rows), 2, width), np.float32)
        for name, width in layout.items()
    ]
    return np.concatenate(blocks, -1)


def weigh(fusion: Model, descriptors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each kind's log odds as (candidates, 2): while fragmentation is yet to come, and beside it."""
    layout = fusion.settings["layout"]
    for name, block in descriptors.items():
        if layout.get(name) != block.shape[-1]:
            raise MoleRankerError(f"The fusion model has no weights for {block.shape[-1]} descriptors of {name!r}.")
    count = len(next(iter(descriptors.values()), ()))
    shares = {name: np.empty((count, 2), np.float32) for name in descriptors}
    for start in range(0, count, _ROWS_PER_BATCH):
        rows = np.arange(start, min(start + _ROWS_PER_BATCH, count))
        (batch,) = fusion(descriptors=lay_out(layout, descriptors, rows))
        for name, column in shares.items():
            column[rows] = batch[:, :, list(layout).index(name)]
    return shares


def describe_best(
    layout: Mapping[str, int], descriptors: Mapping[str, np.ndarray], scores: np.ndarray, features: np.ndarray
) -> np.ndarray:
    """One row per feature: its best candidate's descriptors, and how that candidate stands among the rest."""
    best, starts = np.flatnonzero(ranks(scores, features) == 0), first_rows(features)
    beliefs = softmax(scores, features)
    entropy = -np.add.reduceat(beliefs * np.log(beliefs + 1e-12), starts)
    standing = np.c_[
        beliefs[best], -np.log(1.001 - beliefs[best]) / 3, entropy, np.full(len(best), "popularity" in descriptors)
    ]
    return np.c_[lay_out(layout, descriptors, best)[:, 0], standing].astype(np.float32)


def presence(log_ratios: np.ndarray) -> np.ndarray:
    """The probability that the right structure is among a feature's candidates.

    ``log_ratios`` say how much likelier each feature's best hit looks with the answer present than without. How often
    it is present differs from study to study, so that share is estimated too (Saerens et al., Neural Comput. 2002).
    """
    ratios, share = np.exp(np.clip(log_ratios.astype(float), -20, 20)), USUAL_PRESENCE
    for _ in range(50):
        posterior = share * ratios / (share * ratios + 1 - share)
        share = (posterior.sum() + USUAL_PRESENCE * _PRIOR_FEATURES) / (len(ratios) + _PRIOR_FEATURES)
        share = np.clip(share, *_PRESENCE_RANGE)
    return posterior
