"""The evidence for some candidates, as it adds up."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from matchms_moleranker import fusion
from matchms_moleranker.case import Case, Evidence, PerIon, Stage, Survey
from matchms_moleranker.plugin.registry import blame, registered
from matchms_moleranker.results import CANDIDATE_COLUMNS
from matchms_moleranker.settings import Settings, as_names

CONTENDER_PROBABILITY = 3e-3
"""For lists of up to 100 candidates; in longer ones the bar falls in proportion."""
MIN_PRESENCE = 0.1
"""Before fragmentation, "none of these" is too unsure a verdict to shorten a list any further."""
MIN_CONTENDERS, MAX_CONTENDERS = 2, 400
MIN_KEPT = 20


@dataclass
class Tally:
    """By kind of evidence, one row per candidate."""

    descriptors: dict[str, np.ndarray] = field(default_factory=dict)
    """As ``fusion.with_context`` gives them."""
    shares: dict[str, np.ndarray] = field(default_factory=dict)
    """As ``fusion.weigh`` gives them."""

    def __or__(self, other: "Tally") -> "Tally":
        return Tally(self.descriptors | other.descriptors, self.shares | other.shares)

    def take(self, rows: np.ndarray) -> "Tally":
        return Tally(*({name: block[rows] for name, block in own.items()} for own in (self.descriptors, self.shares)))

    def completed(self, kinds: "Tally", count: int, settings: Settings) -> "Tally":
        """With zeros for those of the ``kinds`` that had nothing to say of these candidates."""
        absent = [name for name in kinds.shares if name not in self.shares]
        shapes = {name: block.shape[1:] for name, block in kinds.descriptors.items() if name in absent}
        zeros = {name: np.zeros((count, *shape), np.float32) for name, shape in shapes.items()}
        shares = {name: np.zeros((count, 2), np.float32) for name in absent}
        return self | Tally(zeros, shares | fusion.weigh(settings.model("fusion"), zeros))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {f"descriptors/{name}": block[:, 0].copy() for name, block in self.descriptors.items()}
        for name, block in self.shares.items():
            arrays |= {f"shares/{name}": block, f"kinds/{name}": self.descriptors.get(name, block)[:0].copy()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], features: np.ndarray) -> "Tally":
        described = section(arrays, "descriptors").items()
        return cls({name: fusion.with_context(block, features) for name, block in described}, section(arrays, "shares"))

    @classmethod
    def kinds_in(cls, arrays: Mapping[str, np.ndarray]) -> "Tally":
        """A tally without rows."""
        kinds = section(arrays, "kinds")
        return cls({name: block for name, block in kinds.items() if block.ndim == 3}, kinds)

    @property
    def column(self) -> int:
        """Fusion and calibration each answer twice: without fragmentation (0), and with it (1)."""
        return int("fragmentation" in self.shares)

    def scores(self, count: int) -> np.ndarray:
        return sum((shares[:, self.column] for shares in self.shares.values()), np.zeros(count))

    def judge_best(self, features: np.ndarray, counts: np.ndarray, settings: Settings) -> np.ndarray:
        """For each feature that has candidates, the log likelihoods that ``fusion.presence`` takes."""
        model, scores = settings.model("calibration"), self.scores(len(features))
        best = fusion.describe_best(model.settings["layout"], self.descriptors, self.shares, scores, features, counts)
        return model(best=best)[0][:, self.column]


def section(arrays: Mapping[str, np.ndarray], title: str) -> dict[str, np.ndarray]:
    return {key.partition("/")[2]: block for key, block in arrays.items() if key.startswith(f"{title}/")}


def evidence_in_use(settings: Settings) -> dict[str, Evidence]:
    return {name: kind for name, kind in registered("evidence").items() if name not in as_names(settings.without)}


def gather(case: Case, stage: Stage) -> Tally:
    """What the evidence of one stage says of each candidate."""
    measures = {name: kind.measure for name, kind in evidence_in_use(case.settings).items() if kind.stage == stage}
    return _measure(measures, case, case.candidates.feature)


def gather_for_ions(survey: Survey) -> Tally:
    """``Stage.STUDY``, with a row for each ion."""
    kinds = [
        (name, kind.measure) for name, kind in evidence_in_use(survey.settings).items() if kind.stage == Stage.STUDY
    ]
    return _measure({name: own.measure for name, own in kinds if isinstance(own, PerIon)}, survey, survey.ions.feature)


def _measure(measures: Mapping[str, Callable], seen: Case | Survey, features: np.ndarray) -> Tally:
    tally = Tally()
    for name, measure in measures.items():
        with blame("evidence", name):
            if name in (*CANDIDATE_COLUMNS, "origin", "mass_error_ppm"):
                raise ValueError("its name is that of a column of the results")
            values = measure(seen)
            if values is None:
                continue
            values = np.asarray(values, np.float32)
            if len(values) != len(features) or not np.isfinite(values).all():
                raise ValueError("evidence must be one finite number per candidate")
        if values.ndim == 1:
            tally.shares[name] = np.c_[values, values]
        else:
            tally.descriptors[name] = fusion.with_context(values, features)
    tally.shares |= fusion.weigh(seen.settings.model("fusion"), tally.descriptors)
    return tally


def cut_to_shortlist(case: Case, counts: np.ndarray) -> np.ndarray:
    """Drop the hopeless candidates of a case, and mark the contenders among the rest. Return the rows that stay."""
    places = case.places
    scale = np.maximum(case.presence, MIN_PRESENCE) * np.maximum(counts / 100, 1)
    likely = case.beliefs * scale[case.candidates.feature] >= CONTENDER_PROBABILITY
    contenders = places < np.where(likely, MAX_CONTENDERS, MIN_CONTENDERS)
    kept = np.flatnonzero(contenders | (places < max(case.settings.top, MIN_KEPT)))
    case.candidates, case.scores, case.contenders = case.candidates.take(kept), case.scores[kept], contenders[kept]
    return kept
