"""Fit fusion and calibration to what the engine measures on labelled studies."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from matchms_moleranker.case import Stage
from matchms_moleranker.engine.calibration import OUTCOMES, STANDING, describe_best
from matchms_moleranker.engine.fusion import Scored, fusion_inputs
from matchms_moleranker.numerics.segments import first_rows, spread
from matchms_moleranker.training.optimiser import minimise
from matchms_moleranker.training.ranker.fusion_network import Calibration, Fusion, cascade, current_layout, fitted_kinds
from matchms_moleranker.training.ranker.labelled_studies import LabelledStudy, map_studies

_LIST_LENGTH = 120  # cutting lists much shorter hides their tail from the fit, and leaves top hits too unsure
_FACTOR_STIFFNESS = 5.0


def cascade_step(scored: Scored) -> int:
    return max((step for step, name in enumerate(cascade(), 1) if name in scored.evidence.values), default=0)


class Lists(NamedTuple):
    """Candidate lists that hold their answer, one row per candidate."""

    descriptors: Tensor
    offsets: Tensor
    """The sum of the evidence that needs no fitting."""
    owners: Tensor
    right: Tensor
    weights: Tensor
    molecules: Tensor
    """The key of the list's answer."""

    @classmethod
    def of(cls, labelled: LabelledStudy, scored: Scored) -> Lists:
        features, right = scored.case.candidates.feature, labelled.is_right(scored.case)
        case = scored.case  # what only fills up a shortlist has no evidence of its own
        wanted = right | (case.contenders if len(case.contenders) and labelled.thorough else case.places < _LIST_LENGTH)
        rows = np.flatnonzero(spread(np.logical_or, right, features) & wanted)
        offsets = np.zeros(len(rows), np.float32)
        for name in scored.shares.keys() - current_layout().keys():
            offsets += scored.shares[name][rows]
        owners = np.unique(features[rows], return_inverse=True)[1]
        weights = np.full(len(rows), labelled.weight, np.float32)
        columns = (
            fusion_inputs(current_layout(), scored.evidence, features, rows),
            offsets,
            owners,
            right[rows],
            weights,
        )
        return cls(*map(torch.from_numpy, (*columns, labelled.answers[labelled.features(scored.case)[rows]])))

    @classmethod
    def join(cls, parts: Sequence[Lists]) -> Lists:
        starts = np.cumsum([0, *(int(part.right.sum()) for part in parts)])
        parts = [part._replace(owners=part.owners + start) for part, start in zip(parts, starts, strict=False)]
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def negative_log_likelihood(self, shares: Tensor) -> Tensor:
        """The weighted sum of each answer's negative log probability within its list."""
        scores = shares.sum(-1) + self.offsets
        scores = scores - scatter(scores.detach(), self.owners, reduce="max")[self.owners]
        log_beliefs = scores[self.right] - scatter(scores.exp(), self.owners).log()
        # Some labels are wrong; the floor keeps them from pulling at the weights.
        return -(self.weights[self.right] * torch.logaddexp(log_beliefs, torch.tensor(-9.0))).sum()


def gather_lists(studies: Sequence[LabelledStudy]) -> tuple[Lists, Lists]:
    """Run each study, and take its lists after screening and at the end."""

    def lists(labelled: LabelledStudy) -> tuple[list[Lists], list[Lists]]:
        chunks, whole = labelled.stages()
        return [Lists.of(labelled, chunk) for chunk in chunks], [Lists.of(labelled, whole)] if chunks else []

    screened, finished = zip(*map_studies(lists, studies, "Gathering evidence"), strict=True)
    return Lists.join(list(chain(*screened))), Lists.join(list(chain(*finished)))


def fit_fusion(screened: Lists, finished: Lists, curve_stiffness: float = 3.0) -> Fusion:
    """First the weights of the last step, then the factors of the earlier ones."""
    network = Fusion()
    holds = torch.tensor([kind.fitting.stiffness for kind in fitted_kinds().values() for _ in kind.descriptors])
    parts = [*network.curves.named_parameters(), *network.gate.named_parameters()]

    def loss() -> Tensor:
        bends = sum(values.square().sum() for name, values in parts if name.endswith("weight"))
        penalty = holds @ network.weights.square() + curve_stiffness * bends
        return finished.negative_log_likelihood(network.final_shares(finished.descriptors)) + penalty

    minimise([network.weights, *(values for _, values in parts)], loss)
    with torch.no_grad():
        first = network.final_shares(screened.descriptors)
        early = torch.tensor([kind.stage <= Stage.LONGLIST for kind in fitted_kinds().values()])
        second = network.final_shares(finished.descriptors) * early

    def early_loss() -> Tensor:
        factors = network.screening.exp()
        misfit = screened.negative_log_likelihood(first * factors[0]) + finished.negative_log_likelihood(
            second * factors[1]
        )
        return misfit + _FACTOR_STIFFNESS * network.screening.square().sum()

    minimise([network.screening], early_loss)
    return network


class BestHits(NamedTuple):
    """One row per labelled feature."""

    best: Tensor
    stages: Tensor
    """The column of the calibration model that judges the row."""
    outcomes: Tensor
    weights: Tensor

    @classmethod
    def of(cls, labelled: LabelledStudy, scored: Scored) -> BestHits:
        features = scored.case.candidates.feature
        best = describe_best(current_layout(), scored.evidence, scored.case.scores, features, scored.counts)
        rows, (outcomes, weights) = labelled.features(scored.case)[first_rows(features)], labelled.outcomes(scored.case)
        columns = best, np.full(len(best), cascade_step(scored)), outcomes, weights
        return cls(*(torch.from_numpy(column[labelled.answers[rows] != 0]) for column in columns))

    @classmethod
    def without_fragmentation(cls, labelled: LabelledStudy, scored: Scored) -> BestHits:
        """As a run sees them that leaves out the last step of the cascade."""
        values = {name: block for name, block in scored.evidence.values.items() if name != cascade()[-1]}
        return cls.of(labelled, Scored.of(scored.case, replace(scored.evidence, values=values), scored.counts))


def gather_best_hits(labelled: LabelledStudy) -> list[BestHits]:
    """Run a study, and take its best hits after each step of the cascade."""
    chunks, whole = labelled.stages()
    if not chunks:
        return []
    return [*(BestHits.of(labelled, own) for own in (*chunks, whole)), BestHits.without_fragmentation(labelled, whole)]


def fit_calibration(parts: Sequence[BestHits], stiffness: float = 15.0) -> Calibration:
    """The usual ``stiffness`` of the weights did best on studies that were left out of the fit."""
    hits, network = BestHits(*map(torch.cat, zip(*parts, strict=True))), Calibration()
    used = [kind.fitting.tells_presence for kind in fitted_kinds().values() for _ in kind.descriptors]
    used += [True] * len(STANDING)
    network.centre.data, network.scale.data = hits.best.mean(0), torch.tensor(used) / (hits.best.std(0) + 0.1)
    counts = torch.ones(1 + len(cascade()), len(OUTCOMES)).index_put(
        (hits.stages, hits.outcomes), hits.weights, accumulate=True
    )
    weights = [values for name, values in network.named_parameters() if name.endswith("weight")]

    def loss() -> Tensor:
        logits = (network(hits.best) + counts.log())[torch.arange(len(hits.best)), hits.stages]
        misfit = hits.weights @ nn.functional.cross_entropy(logits, hits.outcomes, reduction="none")
        return misfit + stiffness * sum(values.square().sum() for values in weights)

    minimise([values for values in network.parameters() if values.requires_grad], loss)
    return network
