"""What evidence gets to see, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from matchms_moleranker.candidates.library import SpectralLibrary
from matchms_moleranker.candidates.search import Candidates
from matchms_moleranker.graph.edges import Edges
from matchms_moleranker.segments import softmax
from matchms_moleranker.settings import Settings
from matchms_moleranker.spectra import Spectra
from matchms_moleranker.study import Study


class Stage(IntEnum):
    """When evidence is gathered. Each stage sees the scores of those before it."""

    SCREEN = 0
    """For every candidate; it must be quick."""
    STUDY = 1
    """For every candidate, with a first guess at each feature to learn the study's habits from."""
    SHORTLIST = 2
    """For the best candidates."""
    GRAPH = 3
    """For the same candidates, with the neighbours' hits at hand."""


@dataclass
class Case:
    study: Study
    settings: Settings
    candidates: Candidates
    scores: np.ndarray
    """Each candidate's log odds from the stages so far."""
    library: SpectralLibrary | None = None
    contenders: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    """From ``Stage.SHORTLIST``: which candidates still have a chance; the others only fill up the list of hits."""
    edges: dict[str, Edges] = field(default_factory=dict)
    """By relation; empty until ``Stage.GRAPH``."""
    presence: np.ndarray = field(default_factory=lambda: np.empty(0))
    """From ``Stage.SHORTLIST``: each feature's probability that one of its candidates is right."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the user."""
    memo: dict[str, Any] = field(default_factory=dict)
    """Costly results that several kinds of evidence share."""

    @cached_property
    def spectra(self) -> Spectra:
        return Spectra.of(self.study.features)

    @property
    def beliefs(self) -> np.ndarray:
        """Each candidate's probability so far, if one of its feature's candidates is right."""
        return softmax(self.scores, self.candidates.feature)

    @property
    def probabilities(self) -> np.ndarray:
        """``beliefs``, with room for "none of these"."""
        return self.beliefs * self.presence[self.candidates.feature]


@dataclass(frozen=True)
class Evidence:
    """One kind of evidence, which becomes one column of ``candidates.tsv``.

    ``measure`` returns one log odds per row of ``case.candidates``, which is added to the score, or ``None`` if it has
    nothing to say in this run. The built-in kinds may instead return a matrix of descriptors for the fusion model.
    """

    stage: Stage
    measure: Callable[[Case], np.ndarray | None]
