"""The CCS network: a size trend, and graph networks that predict how an ion departs from it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import DenseGraphConv

from matchms_moleranker.ccs.features import ATOM_FEATURES, DESCRIPTORS, LOG_VOLUME, RELATIONS, TREND_COLUMNS
from matchms_moleranker.ccs.ions import ADDUCTS, METHODS
from matchms_moleranker.chemistry.elements import ELEMENTS
from matchms_moleranker.chemistry.fingerprints import FINGERPRINT_BITS

UNIT = 0.03
"""The departure from the trend, in log CCS, that a member's output of 1 stands for."""
_MESSAGE, _FINGERPRINT, _HEAD = 16, 32, 192
_DROPOUT, _FINGERPRINT_DROPOUT = 0.1, 0.5


def _adduct_table() -> Tensor:
    """Each adduct's identity and composition, so that rare adducts borrow from their relatives."""
    columns = [ELEMENTS.index(symbol) for symbol in ("C", "H", "N", "O", "Na", "K", "Cl")]
    composition = [
        [adduct.multiplier - 1, adduct.polarity < 0, abs(adduct.charge) - 1, *np.sign(adduct.change)[columns]]
        for adduct in ADDUCTS
    ]
    return torch.tensor(np.c_[np.eye(len(ADDUCTS)), composition], dtype=torch.float32)


class Trend(nn.Module):
    """Log CCS of a sphere with the ion's volume, widened by its charge and corrected for composition and shape.

    The exponent is geometry's 2/3 and is not fitted: that carries the trend to dimers and beyond the training masses.
    """

    multipliers: Tensor
    charges: Tensor
    centre: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("multipliers", torch.tensor([float(adduct.multiplier) for adduct in ADDUCTS]), False)
        self.register_buffer("charges", torch.tensor([float(abs(adduct.charge)) for adduct in ADDUCTS]), False)
        self.register_buffer("centre", torch.zeros(len(TREND_COLUMNS)))
        self.sphere = nn.Parameter(torch.tensor([1.1, 0.9]))
        self.composition = nn.Parameter(torch.zeros(len(TREND_COLUMNS)))
        self.adducts = nn.Parameter(torch.zeros(len(ADDUCTS), 2))

    def forward(self, descriptors: Tensor, adduct: Tensor) -> Tensor:
        area = (self.multipliers[adduct] * descriptors[:, LOG_VOLUME].exp() / 300) ** (2 / 3)
        own = self.adducts[adduct]
        sphere = 50 * self.sphere[0] * self.charges[adduct] + 130 * self.sphere[1] * area + 200 * own[:, 0]
        return sphere.log() + own[:, 1] + (descriptors[:, TREND_COLUMNS] - self.centre) @ self.composition


class Block(nn.Module):
    """One round of messages along bonds, and narrower ones between atoms further apart."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.bonded = DenseGraphConv(width, width)
        self.send = nn.Linear(width, _MESSAGE, bias=False)
        self.receive = nn.Linear(_MESSAGE * RELATIONS, width, bias=False)
        self.update = nn.Linear(width, width, bias=False)

    def forward(self, state: Tensor, bonds: Tensor, relations: Tensor) -> Tensor:
        normal = self.norm(state)
        distant = (relations @ self.send(normal)).reshape(state.shape[0], -1, _MESSAGE * RELATIONS)
        return state + self.update(functional.relu(self.bonded(normal, bonds) + self.receive(distant)))


class Member(nn.Module):
    """Mol2CCS's two branches. The graph is read once per molecule; only the head runs once per ion."""

    adduct_table: Tensor

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.register_buffer("adduct_table", _adduct_table(), False)
        self.atoms = nn.Linear(ATOM_FEATURES, width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))
        self.pooled = nn.LayerNorm(2 * width)
        self.fingerprint = nn.Linear(FINGERPRINT_BITS, _FINGERPRINT, bias=False)
        self.molecule = nn.Linear(2 * width + _FINGERPRINT + DESCRIPTORS, _HEAD)
        self.adduct = nn.Linear(self.adduct_table.shape[1], _HEAD, bias=False)
        self.method = nn.Embedding(len(METHODS), _HEAD, padding_idx=0)
        self.hidden = nn.Linear(_HEAD, _HEAD)
        self.output = nn.Linear(_HEAD, 2)
        for weight in self.method.weight, self.output.weight:
            nn.init.zeros_(weight)
        nn.init.normal_(self.adduct.weight, std=0.3)

    def forward(
        self, atoms: Tensor, mask: Tensor, bonds: Tensor, relations: Tensor, fingerprint: Tensor, descriptors: Tensor,
        molecule: Tensor, adduct: Tensor, method: Tensor, study: Tensor | None = None,
    ) -> Tensor:  # fmt: skip
        """Per ion, the departure from the trend and the log of its expected error, both in ``UNIT``."""
        state = self.atoms(atoms)
        for block in self.blocks:
            state = block(state, bonds, relations)
        mean = (mask.transpose(1, 2) @ state).squeeze(1) / mask.sum(1)
        peak = (functional.relu(state) * mask).amax(1)
        substructures = functional.dropout1d(self.fingerprint(fingerprint), _FINGERPRINT_DROPOUT, self.training)
        joined = torch.cat([self.pooled(torch.cat([mean, peak], 1)), substructures, descriptors], 1)
        ion = self.molecule(functional.dropout(joined, _DROPOUT, self.training))[molecule].float()
        ion = ion + self.adduct(self.adduct_table[adduct]) + self.method(method)
        ion = functional.silu(ion if study is None else ion + study)
        return self.output(ion + functional.silu(self.hidden(ion))).float()


class CcsNetwork(nn.Module):
    """The trend, an ensemble of members, and what is known of the training data's extent."""

    lowest: Tensor
    highest: Tensor
    centre: Tensor
    scale: Tensor
    whitening: Tensor
    surprise: Tensor
    """Each fingerprint bit's negative log frequency. Released model files store it under this name."""

    def __init__(self, members: int, width: int, depth: int) -> None:
        super().__init__()
        self.trend = Trend()
        self.members = nn.ModuleList(Member(width, depth) for _ in range(members))
        for name in "lowest", "highest", "centre", "scale":
            self.register_buffer(name, torch.zeros(DESCRIPTORS))
        self.register_buffer("whitening", torch.zeros(DESCRIPTORS, DESCRIPTORS))
        self.register_buffer("surprise", torch.zeros(FINGERPRINT_BITS))

    def note_extent(self, descriptors: Tensor, bit_frequencies: Tensor) -> None:
        """Note where the training molecules lie."""
        self.lowest, self.highest = descriptors.quantile(0.001, 0), descriptors.quantile(0.999, 0)
        self.centre, self.scale = descriptors.mean(0), descriptors.std(0, correction=0) + 0.05
        standard = ((descriptors - self.centre) / self.scale).double()
        covariance = standard.T @ standard / len(standard) + 0.003 * torch.eye(DESCRIPTORS)
        self.whitening = torch.linalg.cholesky(covariance).inverse().T.float().contiguous()
        self.surprise = -bit_frequencies.log()

    def bounded(self, descriptors: Tensor) -> Tensor:
        """Descriptors held within the training range: beyond it, only the trend extrapolates."""
        return (descriptors.clamp(self.lowest, self.highest) - self.centre) / self.scale

    def forward(
        self, atoms: Tensor, mask: Tensor, bonds: Tensor, relations: Tensor, fingerprint: Tensor, descriptors: Tensor,
        molecule: Tensor, adduct: Tensor, method: Tensor,
    ) -> tuple[Tensor, Tensor]:  # fmt: skip
        """Per ion, log CCS and the signs of doubt that the confidence model weighs."""
        inputs = atoms, mask, bonds, relations, fingerprint, self.bounded(descriptors), molecule, adduct, method
        departures, noise = torch.stack([member(*inputs) for member in self.members]).unbind(2)
        departure = departures.mean(0)
        spread = ((departures - departure).square().mean(0) + 0.01).log() / 2
        distance = ((((descriptors - self.centre) / self.scale) @ self.whitening).square().sum(1) + 1).log() / 2
        rarity = fingerprint @ self.surprise / fingerprint.sum(1)
        excess = functional.relu(descriptors - self.highest) + functional.relu(self.lowest - descriptors)
        own = torch.stack([distance, rarity, excess[:, LOG_VOLUME]], 1)[molecule]
        doubts = torch.cat([torch.stack([noise.mean(0), spread, departure.abs()], 1), own], 1)
        return self.trend(descriptors[molecule], adduct) + UNIT * departure, doubts
