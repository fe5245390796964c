"""Fitting the size trend and the members of the CCS network."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from matchms_moleranker.ccs.features import DESCRIPTORS, TREND_COLUMNS, ion_batches
from matchms_moleranker.chemistry.fingerprints import FINGERPRINT_BITS
from matchms_moleranker.training.ccs.measurements import Measurements
from matchms_moleranker.training.ccs.network import UNIT, CcsNetwork, Member
from matchms_moleranker.training.optimiser import Muon, device_of, has_bfloat16, mixed_precision

_ION_PADDING = 32  # few distinct shapes, because oneDNN compiles a kernel for each
_RESHUFFLE = 10  # epochs that reuse the same collated batches


@dataclass(frozen=True)
class Recipe:
    """The network's size and how long it trains. The defaults made the shipped model."""

    members: int = 3
    width: int = 96
    depth: int = 4
    epochs: int = 55
    batch_atoms: int = 3600
    learning_rate: float = 3e-3
    weight_decay: float = 0.25
    fingerprint_decay: float = 1.0


FINE_TUNING = Recipe(epochs=10, batch_atoms=1000, learning_rate=3e-4, weight_decay=0.0, fingerprint_decay=0.0)


def minimise(model: torch.nn.Module, loss: Callable[[], Tensor]) -> None:
    """Fit a model of few parameters to all its data at once."""
    optimiser = torch.optim.LBFGS(model.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        return value

    optimiser.step(step)


def fit_trend(network: CcsNetwork, data: Measurements) -> None:
    """Note where the training molecules lie, and fit the size trend by robust ridge regression."""
    descriptors = torch.zeros(len(data.ions), DESCRIPTORS)
    for ions, batch in ion_batches(data.molecules, data.ions["molecule"].to_numpy()):
        descriptors[ions] = torch.from_numpy(batch["descriptors"][batch["molecule"]])
    counts = np.bincount(data.molecules.bits, minlength=FINGERPRINT_BITS)
    network.note_extent(descriptors, torch.tensor((counts + 1) / (data.molecules.size + 1), dtype=torch.float32))
    trend, adduct, target, weight = network.trend, *(_column(data, name) for name in ("adduct", "log_ccs", "weight"))
    trend.centre = descriptors[:, TREND_COLUMNS].mean(0)

    def loss() -> Tensor:
        error = functional.huber_loss(trend(descriptors, adduct) / UNIT, target / UNIT, reduction="none", delta=0.7)
        ridge = 10 * trend.composition.square().sum() + 30 * trend.adducts.square().sum()
        return (error @ weight + ridge) / weight.sum()

    minimise(trend, loss)


def fit_member(
    network: CcsNetwork, member: Member, data: Measurements, recipe: Recipe, first_epoch: int = 0
) -> Iterator[int]:
    """Train one member, on its device, on what the trend leaves over. Yields the count of epochs after each.

    Each study gets a nuisance vector that absorbs its calibration. It is hidden half of the time and is not exported,
    so that predictions are for no study in particular.
    """
    device = device_of(member)
    studies = torch.nn.Embedding(int(data.ions["study"].max()) + 2, member.hidden.in_features, padding_idx=0).to(device)
    torch.nn.init.zeros_(studies.weight)
    optimisers = _optimisers(member, studies, recipe)
    random = np.random.default_rng(int(torch.randint(2**31, ())))
    batches: list[dict[str, Tensor]] = []
    member.train()
    for epoch in range(first_epoch, recipe.epochs):
        if epoch % _RESHUFFLE == 0 or not batches:
            batches.clear()
            batches += _collate(network, data, recipe.batch_atoms, random, has_bfloat16(device))
        for step, index in enumerate(random.permutation(len(batches))):
            done = (epoch + (step + 0.5) / len(batches)) / recipe.epochs
            _loss(member, studies, {name: value.to(device) for name, value in batches[index].items()}).backward()
            torch.nn.utils.clip_grad_norm_(member.parameters(), 1.0, foreach=True)
            for optimiser in optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = recipe.learning_rate * min(done / 0.03, 1 - done)
                optimiser.step()
                optimiser.zero_grad()
        yield epoch + 1
    member.eval()


def _optimisers(member: Member, studies: torch.nn.Embedding, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices, which it trains in far fewer epochs, and AdamW for the rest."""
    hidden = [*member.blocks.parameters(), member.molecule.weight, member.hidden.weight]
    matrices = [weight for weight in hidden if weight.ndim == 2]
    taken = {id(weight) for weight in (*matrices, member.fingerprint.weight)}
    groups = [
        {"params": [weight for weight in member.parameters() if id(weight) not in taken], "weight_decay": 0.01},
        {"params": [member.fingerprint.weight], "weight_decay": recipe.fingerprint_decay, "eps": 1e-4},
        {"params": [studies.weight], "weight_decay": recipe.weight_decay},
    ]
    return [
        Muon(matrices, 0.0, recipe.weight_decay),
        torch.optim.AdamW(groups, fused=True),
    ]


def _column(data: Measurements, name: str) -> Tensor:
    return torch.tensor(data.ions[name].to_numpy())


def _collate(
    network: CcsNetwork, data: Measurements, atoms: int, random: np.random.Generator, half: bool
) -> Iterator[dict]:
    columns = {name: _column(data, name) for name in ("adduct", "method", "study", "log_ccs", "weight", "hide")}
    order = random.permutation(data.molecules.size)
    batches = list(ion_batches(data.molecules, data.ions["molecule"].to_numpy(), atoms, order))
    for ions, inputs in batches:
        padded = torch.arange(len(ions) + -len(ions) % _ION_PADDING)
        batch = {name: torch.from_numpy(inputs.pop(name)) for name in list(inputs)}
        batch |= {name: column[ions[padded % len(ions)]] for name, column in columns.items()}
        batch["molecule"] = batch["molecule"][padded % len(ions)]
        batch["weight"] *= (padded < len(ions)) * len(batches) / columns["weight"].sum()
        trend = network.trend(batch["descriptors"][batch["molecule"]], batch["adduct"]).detach()
        batch["target"] = (batch["log_ccs"] - trend) / UNIT
        batch["descriptors"] = network.bounded(batch["descriptors"])
        yield {name: value.bfloat16() if half and value.ndim > 1 else value for name, value in batch.items()}


def _loss(member: Member, studies: torch.nn.Embedding, batch: dict[str, Tensor]) -> Tensor:
    """Huber's loss for the departure, and Laplace's likelihood for the expected error."""
    chance = torch.rand_like(batch["target"])
    method = batch["method"] * (chance >= batch["hide"])
    study = studies((batch["study"] + 1) * (chance >= 0.5))
    names = "atoms", "mask", "bonds", "relations", "fingerprint", "descriptors", "molecule", "adduct"
    with mixed_precision(chance.device):
        departure, noise = member(*(batch[name] for name in names), method, study).unbind(1)
    error = functional.smooth_l1_loss(departure, batch["target"], reduction="none", beta=0.15)
    likelihood = (departure.detach() - batch["target"]).abs() * (-noise).exp() + noise
    return (error + 0.1 * likelihood) @ batch["weight"]
