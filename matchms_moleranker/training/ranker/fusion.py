"""Fit fusion and calibration to what the engine measures on scenes."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from matchms_moleranker.fusion import OUTCOMES, describe_best, lay_out
from matchms_moleranker.ranking import Ranking
from matchms_moleranker.segments import first_rows, ranks, spread
from matchms_moleranker.training.ranker.fusion_network import LAYOUT, SPECTRAL, STANDING, Calibration, Fusion
from matchms_moleranker.training.ranker.scenes import Scene

_LIST_LENGTH = 200  # cutting lists much shorter hides their tail from the fit, and leaves top hits too unsure
_PRESENCE_EVIDENCE = (*SPECTRAL, "adduct_prior", "library", "popularity")
_STIFFNESS = dict.fromkeys(SPECTRAL, 0.5) | {"neighbours": 15.0}
"""How firmly weights are held at their defaults, if not by 2. The fewer labels bear on them, the firmer."""
_FAME, _USUAL_PROMINENCE = 0.3, 2.7
"""Databases seldom lack a well-known compound, so a list that lost one counts less than a list that lost an obscure."""

Seen = TypeVar("Seen")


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
    def of(cls, scene: Scene, ranking: Ranking) -> "Lists":
        features, right = ranking.case.candidates.feature, scene.is_right(ranking)
        wanted = right | (ranks(ranking.case.scores, features) < _LIST_LENGTH)
        rows = np.flatnonzero(spread(np.logical_or, right, features) & wanted)
        offsets = np.zeros(len(rows), np.float32)
        for name in ranking.shares.keys() - LAYOUT.keys():
            offsets += ranking.shares[name][rows, 1]
        owners = np.unique(features[rows], return_inverse=True)[1]
        weights = np.full(len(rows), scene.weight, np.float32)
        columns = lay_out(LAYOUT, ranking.descriptors, rows), offsets, owners, right[rows], weights
        return cls(*map(torch.from_numpy, (*columns, scene.answers[features[rows]])))

    @classmethod
    def join(cls, parts: Sequence["Lists"]) -> "Lists":
        starts = np.cumsum([0, *(int(part.right.sum()) for part in parts)])
        parts = [part._replace(owners=part.owners + start) for part, start in zip(parts, starts, strict=False)]
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def surprise(self, shares: Tensor) -> Tensor:
        """The weighted sum of each answer's negative log probability within its list."""
        scores = shares.sum(-1) + self.offsets
        scores = scores - scatter(scores.detach(), self.owners, reduce="max")[self.owners]
        log_beliefs = scores[self.right] - scatter(scores.exp(), self.owners).log()
        # Some labels are wrong; the floor keeps them from pulling at the weights.
        return -(self.weights[self.right] * torch.logaddexp(log_beliefs, torch.tensor(-9.0))).sum()


def observe(scenes: Iterable[Scene], look: Callable[[Scene, Ranking], Seen]) -> tuple[list[Seen], list[Seen]]:
    """Run each scene, and look at it after screening and at the end."""
    screened, finished = [], []
    for scene in scenes:
        ranking = scene.screen()
        screened.append(look(scene, ranking))
        finished.append(look(scene, scene.finish(ranking)))
    return screened, finished


def fit_fusion(screened: Lists, finished: Lists, curve_stiffness: float = 3.0) -> Fusion:
    network = Fusion()
    holds = torch.tensor([_STIFFNESS.get(name, 2.0) for name, width in LAYOUT.items() for _ in range(width)])
    curves = [weights for name, weights in network.curves.named_parameters() if name.endswith("weight")]

    def loss() -> Tensor:
        penalty = holds @ network.weights.square() + curve_stiffness * sum(w.square().sum() for w in curves)
        return finished.surprise(network(finished.descriptors)[:, 1]) + penalty

    _minimise([network.weights, *network.curves.parameters()], loss)
    with torch.no_grad():
        shares = network(screened.descriptors)[:, 1]
    _minimise(
        [network.screening],
        lambda: screened.surprise(shares * network.screening.exp()) + 5 * network.screening.square().sum(),
    )
    return network


class BestHits(NamedTuple):
    """One row per labelled feature."""

    best: Tensor
    stages: Tensor
    """The column of the calibration model that judges the row."""
    outcomes: Tensor
    weights: Tensor

    @classmethod
    def of(cls, scene: Scene, ranking: Ranking) -> "BestHits":
        features = ranking.case.candidates.feature
        starts = first_rows(features)
        best = describe_best(LAYOUT, ranking.descriptors, ranking.shares, ranking.case.scores, features, ranking.counts)
        outcomes = np.minimum.reduceat(
            np.select([scene.is_right(ranking), scene.is_isomer(ranking)], [0, 1], 2), starts
        )
        weights = np.full(len(best), scene.weight, np.float32)
        if scene.settings.prior:
            fame = scene.prominence()[features[starts]] - _USUAL_PROMINENCE
            weights *= np.where(outcomes > 0, np.exp(-_FAME * fame), 1)
        columns = best, np.full(len(best), ranking.column), outcomes, weights
        return cls(*(torch.from_numpy(column[scene.answers[features[starts]] != 0]) for column in columns))


def fit_calibration(parts: Sequence[BestHits], stiffness: float = 2.0) -> Calibration:
    hits, network = BestHits(*map(torch.cat, zip(*parts, strict=True))), Calibration()
    used = [name in _PRESENCE_EVIDENCE for name, width in LAYOUT.items() for _ in range(width)] + [True] * STANDING
    network.centre.data, network.scale.data = hits.best.mean(0), torch.tensor(used) / (hits.best.std(0) + 0.1)
    counts = torch.ones(2, len(OUTCOMES)).index_put((hits.stages, hits.outcomes), hits.weights, accumulate=True)
    weights = [values for name, values in network.named_parameters() if name.endswith("weight")]

    def loss() -> Tensor:
        logits = (network(hits.best) + counts.log())[torch.arange(len(hits.best)), hits.stages]
        misfit = hits.weights @ nn.functional.cross_entropy(logits, hits.outcomes, reduction="none")
        return misfit + stiffness * sum(values.square().sum() for values in weights)

    _minimise([values for values in network.parameters() if values.requires_grad], loss)
    return network


def _minimise(parameters: list[nn.Parameter], loss: Callable[[], Tensor]) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=150, history_size=30, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        value = loss() / 100
        value.backward()
        return value

    optimiser.step(step)
