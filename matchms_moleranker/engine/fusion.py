"""From descriptors to log odds: each kind of evidence gets its share of a candidate's score."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from matchms_moleranker.case import Case
from matchms_moleranker.engine.evidence_table import EvidenceTable
from matchms_moleranker.hooks.registry import registered
from matchms_moleranker.inference.models import Model, model_of

_ROWS_PER_BATCH = 2000  # which a processor's cache holds

Layout = Mapping[str, int]
"""The kinds that a model was fitted to, in the order of its input, with how many descriptors it reads of each."""


@dataclass(frozen=True)
class Scored:
    """Candidates with all their evidence so far. ``case.scores`` is the sum of the ``shares``."""

    case: Case
    evidence: EvidenceTable
    shares: dict[str, np.ndarray]
    counts: np.ndarray
    """How many candidates each feature had at the start."""

    @classmethod
    def of(cls, case: Case, evidence: EvidenceTable, counts: np.ndarray | None = None) -> Scored:
        features = case.candidates.feature
        shares = fuse(model_of(case.settings, "fusion"), evidence, features)
        case = replace(case, scores=sum(shares.values(), np.zeros(len(features))), kept=evidence.kept)
        counts = np.bincount(features, minlength=len(case.study.features)) if counts is None else counts
        return cls(case, evidence, shares, counts)

    def adding(self, evidence: EvidenceTable) -> Scored:
        return Scored.of(self.case, self.evidence | evidence, self.counts) if evidence.values else self


def answer_column(model: Model, evidence: EvidenceTable) -> int:
    """Fusion and calibration answer once for screening (0), and once beside each costly kind of their ``cascade``."""
    cascade = model.settings.get("cascade", ["fragmentation"])
    return max((column for column, name in enumerate(cascade, 1) if name in evidence.values), default=0)


def lay_out(layout: Layout, blocks: Mapping[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    """(rows, descriptors): the kinds side by side, with zeros for those that are absent."""
    result, start = np.zeros((len(rows), sum(layout.values())), np.float32), 0
    for name, width in layout.items():
        if name in blocks:
            result[:, start : start + width] = blocks[name].take(rows, 0)[:, :width]
        start += width
    return result


def fusion_inputs(layout: Layout, evidence: EvidenceTable, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(rows, 2, descriptors): as measured, and less the highest among the feature's candidates."""
    measured, (owners, place) = lay_out(layout, evidence.values, rows), np.unique(features[rows], return_inverse=True)
    return np.stack([measured, measured - lay_out(layout, evidence.highest, owners).take(place, 0)], 1)


def fuse(model: Model, evidence: EvidenceTable, features: np.ndarray) -> dict[str, np.ndarray]:
    """Each kind's log odds. Descriptors that the model was not fitted to count by the first of them."""
    layout, column = model.settings["layout"], answer_column(model, evidence)
    shares = {name: np.empty(len(features), np.float32) for name in evidence.values}
    for name, block in evidence.values.items():
        if name not in layout:
            shares[name] = block if block.ndim == 1 else block[:, 0] * registered("evidence")[name].fitting.first_weight
    fitted = {name: place for place, name in enumerate(layout) if name in evidence.values}
    size = _ROWS_PER_BATCH * model.batch_scale
    for start in range(0, len(features) if fitted else 0, size):
        rows = np.arange(start, min(start + size, len(features)))
        (batch,) = model(descriptors=fusion_inputs(layout, evidence, features, rows))
        for name, place in fitted.items():
            shares[name][start : start + size] = batch[:, column, place]
    return shares
