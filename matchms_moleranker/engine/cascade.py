"""Which candidates are worth the next, costlier look."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from matchms_moleranker.engine.fusion import Scored

MIN_KEPT = 20
"""Candidates that stay listed even if they are no contenders."""
_PRESENCE_POWER = 5
"""It saves work on the many features of a study that will get no probable hit. Of the validation answers that came
first in the end, nine in ten were on lists with a presence above 0.7 after screening."""
_USUAL_LIST = 100  # in longer lists, the bar for contenders falls in proportion


class Bar(NamedTuple):
    """A contender's belief, times a power of the chance that the answer is listed, must reach ``probability``."""

    probability: float
    least_presence: float
    """Before fragmentation, "none of these" is too unsure a verdict to shorten a list any further."""
    fewest: int
    most: int
    spared: int = 0
    """How many fewer than the ``fewest`` a list gets whose presence is below ``least_presence``."""


class Cascade(NamedTuple):
    longlist: Bar = Bar(4e-4, 0.35, 2, 600)
    shortlist: Bar = Bar(4e-3, 0.45, 2, 400, 1)


def narrow(scored: Scored, bar: Bar) -> tuple[Scored, np.ndarray]:
    """Drop the hopeless candidates, and mark the contenders among the rest. Also return the rows that stay."""
    case, features = scored.case, scored.case.candidates.feature
    hope = np.maximum(case.presence, bar.least_presence) ** _PRESENCE_POWER
    scale = hope * np.maximum(scored.counts / _USUAL_LIST, 1)
    fewest = bar.fewest - bar.spared * (case.presence < bar.least_presence)
    promising = case.beliefs * scale[features] >= bar.probability
    contenders = case.places < np.where(promising, bar.most, fewest[features])
    rows = np.flatnonzero(contenders | (case.places < max(case.settings.top, MIN_KEPT)))
    candidates, ions = case.candidates.take(rows).compact()
    evidence = scored.evidence.take(rows, ions=ions)
    case = replace(
        case, candidates=candidates, scores=case.scores[rows], contenders=contenders[rows], kept=evidence.kept
    )
    return Scored(case, evidence, {name: share[rows] for name, share in scored.shares.items()}, scored.counts), rows
