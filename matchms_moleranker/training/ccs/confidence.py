"""The confidence model: from the network's signs of doubt to the spread of its error."""

import numpy as np
import torch
from torch import Tensor, nn

from matchms_moleranker.ccs.ions import ADDUCTS, METHODS
from matchms_moleranker.ccs.predictor import DOUBTS
from matchms_moleranker.ccs.spread import COVERAGE, TOLERANCE, density, probability_within
from matchms_moleranker.training.ccs.fit import minimise

_FIRST_WEIGHTS = {
    "noise": 0.5,
    "disagreement": 0.15,
    "departure": 0.03,
    "distance": 0.1,
    "rarity": 0.1,
    "oversize": 0.5,
}
_PRIOR = 0.01  # variance of the offsets of adducts and methods about their starting values


class ConfidenceModel(nn.Module):
    """The log of the margin is linear in the doubts. Their weights are positive, so more doubt always widens it."""

    scarcity: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("scarcity", torch.ones(len(ADDUCTS)))
        self.log_weights = nn.Parameter(torch.tensor([*(_FIRST_WEIGHTS[name] for name in DOUBTS), 2.0]).log())
        self.level = nn.Parameter(torch.tensor([-3.0]))
        self.adducts = nn.Parameter(torch.zeros(len(ADDUCTS)))
        self.methods = nn.Parameter(torch.zeros(len(METHODS)))

    def forward(self, doubts: Tensor, adduct: Tensor, method: Tensor, widening: Tensor) -> tuple[Tensor, Tensor]:
        """The half-width of the 90% interval in log CCS, and the probability of an error under 5%."""
        signs = torch.cat([doubts, self.scarcity[adduct].unsqueeze(1)], 1)
        log_margin = self.level + signs @ self.log_weights.exp() + self.adducts[adduct] + self.methods[method]
        margin = log_margin.clamp(max=0.0).exp() * widening
        return margin, probability_within(TOLERANCE, margin)


def fit_confidence(
    model: ConfidenceModel, inputs: dict[str, Tensor], errors: Tensor, weights: Tensor, counts: np.ndarray
) -> None:
    """Fit to the ``errors`` of held-out ions by penalised likelihood, then scale so that the interval covers 90%.

    ``counts`` are the training ions of each adduct. The model's present values are the prior.
    """
    model.scarcity = torch.tensor(counts + 1.0, dtype=torch.float32).rsqrt()
    shrunk = model.log_weights, model.adducts, model.methods
    starts = [parameter.detach().clone() for parameter in shrunk]

    def loss() -> Tensor:
        moves = [(parameter - start).square().sum() for parameter, start in zip(shrunk, starts, strict=True)]
        penalty = (moves[0] + (moves[1] + moves[2]) / _PRIOR) / 2
        return (penalty - density(errors, model(**inputs)[0]).log() @ weights) / weights.sum()

    minimise(model, loss)
    with torch.no_grad():
        ratios = (errors.abs() / model(**inputs)[0]).numpy()
        factor = np.quantile(ratios, COVERAGE, weights=weights.numpy(), method="inverted_cdf")
        model.level.add_(np.log(factor) * len(ratios) / (len(ratios) + 100))  # a quantile of few values is noisy
