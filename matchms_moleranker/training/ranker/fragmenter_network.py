"""The fragmenter: a distribution over the fragments and shifts of a molecule, given how it was measured."""

import torch
from torch import Tensor, nn

from matchms_moleranker.fragmentation.batch import ATOM_FEATURES, BOND_FEATURES, FORMULA_TOKENS
from matchms_moleranker.fragmentation.matching import SHIFTS
from matchms_moleranker.spectra import CONDITIONS
from matchms_moleranker.training.layers import below_zeros, clipped_exp, mlp, sum_rows

_DROPOUT = 7.3e-4  # per unit of width
_LOGIT_RANGE = -40, 60
AXES = {
    "conditions": ["candidates"],
    "atoms": ["candidates", "atoms"],
    "links": ["candidates", None, "atoms", "atoms"],
    "subtrees": ["candidates", "atoms", "atoms"],
    "bond_atoms": ["bonds"],
    "bonds": ["bonds"],
    "sides": ["sides"],
    "fragments": ["fragments"],
    "owners": ["fragments"],
    "cells": ["matches"],
}


def _pool(states: Tensor, real: Tensor) -> Tensor:
    return torch.cat([(states * real).sum(1) / real.sum(1), (states + 1e4 * (real - 1)).amax(1)], -1)


class _Convolution(nn.Module):
    """Messages along chain bonds, along ring bonds and from two bonds away, and one from the whole molecule."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.local, self.whole = nn.Linear(4 * width, 3 * width // 2), nn.Linear(2 * width, 3 * width // 2)
        self.out = nn.Linear(3 * width // 2, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, states: Tensor, links: list[Tensor], real: Tensor) -> Tensor:
        normed = self.norm(states)
        # On plain rows, ONNX Runtime fuses a linear layer's product with its bias.
        messages = self.local(torch.cat([normed, *(link @ normed for link in links)], -1).flatten(0, 1))
        whole = self.whole(self.dropout(_pool(normed, real)))
        hidden = torch.relu(messages.unflatten(0, states.shape[:2]) + whole[:, None])
        return states + self.dropout(self.out(hidden.flatten(0, 1))).view_as(states)


class Fragmenter(nn.Module):
    """Embeds atoms, then directed bonds, then sides, then fragments; ``FragmentInputs`` describes the arguments.

    The sum over a side's atoms is a signed sum of subtrees, one per cut bond. So no step costs more than a few rows per
    fragment, whatever the molecule's size.
    """

    def __init__(self, width: int = 96, layers: int = 5, head: int = 64, thrift: int = 1) -> None:
        super().__init__()
        self.size, dropout = {"width": width, "layers": layers, "head": head, "thrift": thrift}, _DROPOUT * width
        self.atom, self.condition = nn.Linear(ATOM_FEATURES, width), nn.Linear(CONDITIONS, width)
        self.convolutions = nn.ModuleList(_Convolution(width, dropout) for _ in range(layers))
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(dropout)
        self.content = mlp(width + ATOM_FEATURES, width, width)
        self.bond = mlp(2 * width + BOND_FEATURES - 1, 3 * width // 2, width, dropout)
        self.molecule = mlp(3 * width + CONDITIONS, width, width + head, dropout)
        self.side = nn.Linear(width, width)
        self.loss = nn.Linear(2 * width, head)
        self.tokens = nn.Parameter(0.02 * torch.randn(FORMULA_TOKENS, head))
        self.head = mlp(head, head, SHIFTS)

    def forward(
        self, conditions: Tensor, atoms: Tensor, links: Tensor, subtrees: Tensor, bond_atoms: Tensor, bonds: Tensor,
        sides: Tensor, fragments: Tensor, owners: Tensor, cells: Tensor,
    ) -> Tensor:  # fmt: skip
        """The probability of each matched cell."""
        inputs = conditions, atoms, links, subtrees, bond_atoms, bonds, sides, fragments, owners, cells
        return self.normalised(*inputs)[0]

    def normalised(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """As ``forward``, and each candidate's sum of odds."""
        *structure, owners, cells = inputs
        odds = self.odds(*structure)
        totals = torch.zeros_like(inputs[0][:, 0]).scatter_add(0, owners, odds.sum(1))
        return odds.flatten().gather(0, cells) / totals.gather(0, owners.gather(0, cells // SHIFTS)), totals

    def odds(
        self, conditions: Tensor, atoms: Tensor, links: Tensor, subtrees: Tensor, bond_atoms: Tensor, bonds: Tensor,
        sides: Tensor, fragments: Tensor,
    ) -> Tensor:  # fmt: skip
        """(fragments, shifts), not yet normalised."""
        real, (chain, ring) = atoms[..., :1], links.unbind(1)
        bonded = chain + ring
        reach = [chain, ring, 0.3 * bonded @ bonded]
        states = self.atom(atoms) + self.condition(conditions)[:, None]
        states = states.float()
        for convolution in self.convolutions:
            states = convolution(states, reach, real)
        states = self.dropout(self.norm(states))

        # Differences of subtree sums need full precision.
        with torch.autocast("cuda" if atoms.is_cuda else "cpu", enabled=False):
            below = subtrees @ (0.25 * self.content(torch.cat([states, atoms], -1).flatten(0, 1))).view_as(states)
        total = below[:, 0]
        flat = states.flatten(0, 1)
        ends = [sum_rows(flat, bond_atoms[:, :1]), sum_rows(flat, bond_atoms[:, 1:2]), bonds[:, 1:]]
        directed = self.bond(torch.cat(ends, -1)) + bonds[:, :1] * sum_rows(below.flatten(0, 1), bond_atoms[:, 2:])
        molecule = self.molecule(torch.cat([_pool(states, real), total, conditions], -1)).float()
        for_sides, for_fragments = molecule.split([self.side.in_features, self.tokens.shape[1]], -1)

        side = sum_rows(torch.cat([below_zeros(for_sides), for_sides + total, directed]), sides)
        lost = self.loss(torch.cat([side, torch.relu(self.side(torch.relu(side)))], -1)).float()
        tokens: Tensor = self.tokens
        if self.training:
            tokens = tokens * (torch.rand_like(tokens[:, :1]) > 0.3) / 0.7
        table = torch.cat([below_zeros(tokens), for_fragments, lost])
        return clipped_exp(self.head(torch.relu(sum_rows(table, fragments))), *_LOGIT_RANGE)
