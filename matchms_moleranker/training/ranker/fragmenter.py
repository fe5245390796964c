"""Train the fragmenter: by the likelihood of the observed peaks, then also against isomers."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.fragmentation.batch import build_batch
from matchms_moleranker.spectra import MAX_PEAKS, Ions, Spectra
from matchms_moleranker.training.ranker.fragmenter_network import Fragmenter
from matchms_moleranker.training.ranker.library import Library

_NOISE = 1e-4
"""The probability of a peak that no fragment explains."""


def log_likelihoods(
    network: Fragmenter, molecules: Molecules, rows: np.ndarray, spectra: Spectra, ions: Ions
) -> Tensor:
    """For each candidate, the weighted mean log probability of its spectrum's peaks."""
    batch = build_batch(molecules, rows, spectra, ions)
    matches = network(*map(torch.from_numpy, batch.inputs)) * torch.from_numpy(batch.agreements)
    peaks = torch.zeros(len(rows) * MAX_PEAKS).index_add(0, torch.from_numpy(batch.slots), matches).view(-1, MAX_PEAKS)
    weights = np.zeros((len(spectra.precursor_mz), MAX_PEAKS), np.float32)
    weights[np.arange(MAX_PEAKS) < np.diff(spectra.offsets)[:, None]] = spectra.weights
    return (torch.from_numpy(weights[ions.spectra]) * (peaks + _NOISE).log()).sum(1)


def likelihood_loss(network: Fragmenter, library: Library, groups: np.ndarray, rng: np.random.Generator) -> Tensor:
    spectra, ions = library.measurements(groups, [library.draw(group, rng) for group in groups])
    return -log_likelihoods(network, library.molecules, library.rows[groups], spectra, ions).mean()


def similar_sized_batches(library: Library, size: int, rng: np.random.Generator) -> Sequence[np.ndarray]:
    """One epoch of groups, batched by their number of atoms."""
    groups = library.epoch
    atoms = np.diff(library.molecules.atom_offsets)[library.rows[groups]] * rng.uniform(0.85, 1.15, len(groups))
    batches = np.array_split(groups[atoms.argsort()], max(len(groups) // size, 1))
    return [batches[i] for i in rng.permutation(len(batches))]
