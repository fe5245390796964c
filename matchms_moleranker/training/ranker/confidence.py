"""The confidence model, and its fit: what hidden rivals add to the calibration, and when a wrong hit is close."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from matchms_moleranker.engine.calibration import OUTCOMES, calibrate
from matchms_moleranker.engine.confidence import DESCRIPTORS, describe_hits
from matchms_moleranker.engine.fusion import Scored
from matchms_moleranker.isomers.closeness import closeness
from matchms_moleranker.training.layers import mlp
from matchms_moleranker.training.optimiser import minimise
from matchms_moleranker.training.ranker.labelled_studies import LabelledStudy

_UNKNOWN_TO_ALL = 0.6
"""The share of answers that the embedded database is made to lack. Library compounds are there far more often than
the unknowns of a real sample are."""


class Confidence(nn.Module):
    def __init__(self, hidden: int = 12) -> None:
        super().__init__()
        width, answers = len(DESCRIPTORS), len(OUTCOMES) + 1
        self.centre, self.scale = nn.Parameter(torch.zeros(width), False), nn.Parameter(torch.ones(width), False)
        self.line, self.curve = nn.Linear(width, answers), mlp(width, hidden, answers)
        for weights in *self.line.parameters(), *self.curve[-1].parameters():  # unfitted, it corrects nothing
            nn.init.zeros_(weights)

    def forward(self, best: Tensor) -> tuple[Tensor, Tensor]:
        """What to add to each outcome's log likelihood, and the log odds of "close" if only isomers are listed."""
        scaled = ((best - self.centre) * self.scale).clamp(-4, 4)
        answers = self.line(scaled) + self.curve(scaled)
        return answers[:, :-1], answers[:, -1]


class ContestedHits(NamedTuple):
    """One row per labelled feature."""

    best: Tensor
    log_likelihoods: Tensor
    outcomes: Tensor
    close: Tensor
    weights: Tensor

    @classmethod
    def of(cls, labelled: LabelledStudy, scored: Scored, rng: np.random.Generator) -> ContestedHits:
        """``scored`` is a whole study, and calibrated."""
        candidates, answers = scored.case.candidates, labelled.answers
        hits = describe_hits(scored, answers != 0, answers * (rng.random(len(answers)) < _UNKNOWN_TO_ALL))
        features = candidates.feature[hits.rows]
        close = closeness(candidates.molecules, candidates.row[hits.rows], labelled.structures, features)
        outcomes, weights = labelled.outcomes(scored.case)
        columns = hits.descriptors, hits.verdicts.log_likelihoods, outcomes, close.astype(np.float32), weights
        return cls(*(torch.from_numpy(column[answers[features] != 0]) for column in columns))


def gather_contested_hits(labelled: LabelledStudy) -> list[ContestedHits]:
    """Run a study with its calibration, and let the hidden rivals of each best hit compete."""
    (chunks, whole), (rng,) = labelled.stages(), np.random.default_rng(labelled.gaps).spawn(1)
    return [ContestedHits.of(labelled, calibrate(whole), rng)] if chunks else []


def fit_confidence(parts: Sequence[ContestedHits], stiffness: float = 10.0) -> Confidence:
    """The usual ``stiffness`` of the weights did best on molecules that were left out of the fit."""
    hits, network = ContestedHits(*map(torch.cat, zip(*parts, strict=True))), Confidence()
    network.centre.data, network.scale.data = hits.best.mean(0), 1 / (hits.best.std(0, correction=0) + 0.1)
    counts = torch.ones(len(OUTCOMES)).index_add(0, hits.outcomes, hits.weights)
    of_isomers = hits.weights * (hits.outcomes == OUTCOMES.index("formula"))
    weights = [values for name, values in network.named_parameters() if name.endswith("weight")]

    def loss() -> Tensor:
        corrections, close = network(hits.best)
        logits = hits.log_likelihoods + corrections + counts.log()
        misfit = hits.weights @ nn.functional.cross_entropy(logits, hits.outcomes, reduction="none")
        misfit = misfit + of_isomers @ nn.functional.binary_cross_entropy_with_logits(
            close, hits.close, reduction="none"
        )
        return misfit + stiffness * sum(values.square().sum() for values in weights)

    minimise([values for values in network.parameters() if values.requires_grad], loss)
    return network
