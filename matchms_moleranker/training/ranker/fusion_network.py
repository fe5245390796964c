"""Fusion and calibration: small networks, since they are fitted on few molecules."""

import torch
from torch import Tensor, nn

from matchms_moleranker.encoding.towers import FINGERPRINT_DESCRIPTORS, FORMULA_DESCRIPTORS
from matchms_moleranker.evidence import fragmentation
from matchms_moleranker.fusion import OUTCOMES
from matchms_moleranker.training.ranker.layers import mlp

LAYOUT = {
    "fragmentation": fragmentation.DESCRIPTORS,
    "fingerprint": FINGERPRINT_DESCRIPTORS,
    "subformulas": FORMULA_DESCRIPTORS,
    "isotopes": 1,
    "adduct_prior": 1,
    "ion_identity": 2,
    "library": 4,
    "neighbours": 7,
    "popularity": 3,
}
"""How many descriptors each kind of evidence has. The first of each is a rough log odds by itself."""
SPECTRAL = ("fragmentation", "fingerprint", "subformulas")
UNPROVEN = ("neighbours",)
"""Evidence that repeats much of what the spectrum says, so that its default weight is 0."""
STANDING = 6  # the last columns of describe_best


class Fusion(nn.Module):
    """A sum of one term per kind of evidence, so that each has a share of the score that users can read."""

    def __init__(self, hidden: int = 16) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(sum(LAYOUT.values())))
        self.curves = nn.ModuleDict({name: mlp(2 * LAYOUT[name], hidden, 1) for name in SPECTRAL})
        self.screening = nn.Parameter(torch.zeros(len(LAYOUT)))
        for curve in self.curves.values():
            nn.init.zeros_(curve[-1].weight)  # type: ignore[index]

    def forward(self, descriptors: Tensor) -> Tensor:
        """(candidates, 2, kinds): the shares before and beside fragmentation; see ``with_context`` for the input."""
        widths, shares = list(LAYOUT.values()), []
        for name, block, weights in zip(LAYOUT, descriptors.split(widths, -1), self.weights.split(widths), strict=True):
            own = block[:, int(name in SPECTRAL)]  # spectral evidence counts from the best candidate's down
            share = own[:, 0] * (name not in UNPROVEN) + (own * weights).sum(-1)
            if name in SPECTRAL:
                share = share + self.curves[name](block.flatten(1))[:, 0]
            shares.append(share)
        final = torch.stack(shares, -1)
        return torch.stack([final * self.screening.exp(), final], 1)


class Calibration(nn.Module):
    """The log likelihood of a feature's best hit under each of the ``OUTCOMES``, up to a constant."""

    def __init__(self, hidden: int = 16) -> None:
        super().__init__()
        width = sum(LAYOUT.values()) + STANDING
        self.centre, self.scale = nn.Parameter(torch.zeros(width), False), nn.Parameter(torch.ones(width), False)
        self.line, self.curve = nn.Linear(width, 2 * len(OUTCOMES)), mlp(width, hidden, 2 * len(OUTCOMES))

    def forward(self, best: Tensor) -> Tensor:
        """(features, 2, outcomes): for hits that were found without fragmentation, and with it."""
        scaled = ((best - self.centre) * self.scale).clamp(-4, 4)
        return (self.line(scaled) + self.curve(scaled)).unflatten(1, (2, len(OUTCOMES)))
