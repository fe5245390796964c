"""The two classifiers' networks. Each reads its input in its own way, and both end alike."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn

from matchms_moleranker.classes.taxonomy import Taxonomies, Taxonomy
from matchms_moleranker.encoding.batch import ION_FEATURES, PEAK_FEATURES, TOKENS
from matchms_moleranker.training.layers import below_zeros, mlp, sum_rows
from matchms_moleranker.training.onnx_io import export_model
from matchms_moleranker.training.ranker import encoder_network

_TOKEN_WIDTH = 96
_DROPOUT, _TOKEN_DROPOUT = 0.1, 0.15
_TAXONOMY_WEIGHTS = {"chemont": 1.0, "npclassifier": 0.4}
_SHARPNESS_RANGE = 0.4, 1.5


class ClassNetwork(nn.Module):
    """A softmax over each taxonomy's lineages. A group's probability is the sum of its lineages'."""

    axes: ClassVar[Mapping[str, Any]]

    def __init__(self, taxonomies: Taxonomies, tokens: int, width: int) -> None:
        super().__init__()
        self.taxonomies, self.width = taxonomies, width
        self.tokens = nn.Parameter(0.03 * torch.randn(tokens, _TOKEN_WIDTH))
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width, _DROPOUT)) for _ in range(2)
        )
        self.norm = nn.Sequential(nn.LayerNorm(width), nn.Dropout(_DROPOUT))
        self.heads = nn.ModuleList(nn.Linear(width, size) for size in taxonomies.sizes)

    def read(self, *inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def embed(self, *inputs: Tensor) -> Tensor:
        state = self.read(*inputs)
        for block in self.blocks:
            state = state + block(state)
        return self.norm(state)

    def probabilities(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        embedding = self.embed(*inputs)
        return tuple(head(embedding).softmax(-1) for head in self.heads)

    def loss(self, embedding: Tensor, targets: Tensor) -> Tensor:
        parts = zip(self.taxonomies.items(), self.heads, targets.split(self.taxonomies.sizes, 1), strict=True)
        losses = [
            _TAXONOMY_WEIGHTS[name] * _cross_entropy(own, head(embedding), part) for (name, own), head, part in parts
        ]
        return torch.stack(losses).sum()

    @torch.no_grad()
    def calibrated(self, inputs: Sequence[Tensor], targets: Tensor) -> ClassNetwork:
        """A copy on the CPU, with the temperatures that suit these held-out examples (Guo et al., ICML 2017)."""
        network = copy.deepcopy(self).cpu().eval()
        embedding = network.embed(*inputs)
        parts = zip(self.taxonomies.values(), network.heads, targets.split(self.taxonomies.sizes, 1), strict=True)
        for taxonomy, head, part in parts:
            sharpness = _best_sharpness(taxonomy, head(embedding), part)
            for weights in head.parameters():
                weights.mul_(sharpness)
        return network

    def export(self, example: Sequence[Tensor], path: Path, **settings: Any) -> None:
        inputs = dict(zip(self.axes, example, strict=True))
        export_model(self, inputs, self.axes, list(self.taxonomies), path, self.taxonomies.write() | settings)

    def _sum_tokens(self, tokens: Tensor) -> Tensor:
        """Over the last axis. Token 0 is padding."""
        table = below_zeros(self.tokens[1:])
        if torch.onnx.is_in_onnx_export():  # ``sum_rows`` would fix the length of that axis
            return (1 - _TOKEN_DROPOUT) * (torch.ones_like(tokens[..., None, :]).float() @ table[tokens])[..., 0, :]
        if self.training:
            tokens = tokens * (torch.rand(tokens.shape, device=tokens.device) > _TOKEN_DROPOUT)
        sums = sum_rows(table, tokens.flatten(0, -2)).unflatten(0, tokens.shape[:-1])
        return sums if self.training else (1 - _TOKEN_DROPOUT) * sums


class StructureNetwork(ClassNetwork):
    axes: ClassVar = {"substructures": ["molecules", "tokens"]}

    def __init__(self, taxonomies: Taxonomies, substructures: int, width: int = 192) -> None:
        super().__init__(taxonomies, 1 + substructures, width)
        self.merge = nn.Sequential(nn.LayerNorm(_TOKEN_WIDTH), nn.Linear(_TOKEN_WIDTH, width))

    def read(self, *inputs: Tensor) -> Tensor:
        return self.merge(self._sum_tokens(*inputs))

    def forward(self, substructures: Tensor) -> tuple[Tensor, ...]:
        return self.probabilities(substructures)


class SpectrumNetwork(ClassNetwork):
    """Pools the peaks twice. The second time, each peak is read in the light of the ion and of all other peaks."""

    axes = encoder_network.AXES

    def __init__(self, taxonomies: Taxonomies, width: int = 256) -> None:
        super().__init__(taxonomies, TOKENS, width)
        narrow, wide = _TOKEN_WIDTH, 2 * _TOKEN_WIDTH
        self.peak, self.ion = nn.Linear(PEAK_FEATURES, narrow), nn.Linear(ION_FEATURES, narrow)
        self.reread, self.context = nn.Linear(narrow, wide), nn.Linear(3 * narrow, wide)
        self.merge = nn.Linear(ION_FEATURES + 3 * narrow + 2 * wide, width)

    def read(self, *inputs: Tensor) -> Tensor:
        ions, peaks, peak_tokens, weights, ion_tokens = inputs
        first = self.peak(peaks)
        first = torch.relu(first + self._sum_tokens(peak_tokens).to(first.dtype))
        whole = torch.relu(self.ion(ions) + 0.3 * self._sum_tokens(ion_tokens))
        context = torch.cat([whole, (weights @ first).flatten(1)], 1)
        second = torch.relu(self.reread(first) + self.context(context)[:, None])
        return self.merge(torch.cat([ions, context, (weights @ second).flatten(1)], 1))

    def forward(
        self, ions: Tensor, peaks: Tensor, peak_tokens: Tensor, weights: Tensor, ion_tokens: Tensor
    ) -> tuple[Tensor, ...]:
        return self.probabilities(ions, peaks, peak_tokens, weights, ion_tokens)


def _cross_entropy(taxonomy: Taxonomy, logits: Tensor, targets: Tensor) -> Tensor:
    """The mean cross-entropy of the levels, over the rows that have a label."""
    logs = logits.float().log_softmax(1)
    total, probabilities = -(targets * logs).sum(), logs.exp()
    for numbers in taxonomy.groups[:-1]:
        groups, zeros = torch.from_numpy(numbers).to(logs.device), logs.new_zeros(len(logs), numbers[-1] + 1)
        found, wanted = zeros.index_add(1, groups, probabilities), zeros.index_add(1, groups, targets)
        total = total - (wanted * (found + 1e-9).log()).sum()
    return total / targets.sum().clamp(min=1) / len(taxonomy.levels)


def _best_sharpness(taxonomy: Taxonomy, logits: Tensor, targets: Tensor) -> float:
    def loss(sharpness: float) -> float:
        return float(_cross_entropy(taxonomy, sharpness * logits, targets))

    return minimize_scalar(loss, bounds=_SHARPNESS_RANGE, options={"xatol": 0.005}).x
