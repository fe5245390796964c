"""The spectrum encoder. As in MIST (Goldman et al., Nat. Mach. Intell. 2023), it reads formulas, not m/z."""

import torch
from torch import Tensor, nn

from matchms_moleranker.chemistry.fingerprints import FINGERPRINT_BITS
from matchms_moleranker.encoding.batch import ION_FEATURES, PEAK_FEATURES, TOKENS
from matchms_moleranker.training.layers import below_zeros, mlp, sum_rows

EMBEDDING = 256
AXES = {
    "ions": ["ions"],
    "peaks": ["ions", "peaks"],
    "peak_tokens": ["ions", "peaks"],
    "weights": ["ions", None, "peaks"],
    "ion_tokens": ["ions"],
}


class Encoder(nn.Module):
    def __init__(self, width: int = 256, hidden: int = 512, dropout: float = 0.15) -> None:
        super().__init__()
        self.size = {"width": width, "hidden": hidden}
        self.tokens = nn.Parameter(0.05 * torch.randn(TOKENS, width))
        self.peak = nn.Linear(PEAK_FEATURES, width)
        self.ion = nn.Linear(ION_FEATURES, width)
        self.merge = nn.Sequential(nn.Dropout(dropout), nn.Linear(3 * width, hidden))
        self.block = nn.Sequential(nn.LayerNorm(hidden), mlp(hidden, hidden, hidden, dropout))
        self.embedding = nn.Sequential(nn.LayerNorm(hidden), nn.Linear(hidden, EMBEDDING))
        self.fingerprint = nn.Linear(EMBEDDING, FINGERPRINT_BITS)
        self.plausibility = nn.Linear(EMBEDDING, 1)
        nn.init.constant_(self.fingerprint.bias, -4.5)

    def embed(self, ions: Tensor, peaks: Tensor, peak_tokens: Tensor, weights: Tensor, ion_tokens: Tensor) -> Tensor:
        if self.training:
            peak_tokens, ion_tokens = (
                t * (torch.rand(t.shape, device=t.device) > 0.2) for t in (peak_tokens, ion_tokens)
            )
        scale = 1.0 if self.training else 0.8
        table = below_zeros(scale * self.tokens[1:])
        states = self.peak(peaks) + sum_rows(table, peak_tokens.flatten(0, 1)).unflatten(0, peaks.shape[:2])
        whole = torch.relu(self.ion(ions) + 0.3 * sum_rows(table, ion_tokens))
        hidden = self.merge(torch.cat([(weights @ torch.relu(states)).flatten(1), whole], -1))
        return self.embedding(hidden + self.block(hidden))

    def forward(
        self, ions: Tensor, peaks: Tensor, peak_tokens: Tensor, weights: Tensor, ion_tokens: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each ion's embedding, the probability of each fingerprint bit, and the log odds of its formula and adduct."""
        embedding = self.embed(ions, peaks, peak_tokens, weights, ion_tokens)
        return embedding, torch.sigmoid(self.fingerprint(embedding)), self.plausibility(embedding)[:, 0]
