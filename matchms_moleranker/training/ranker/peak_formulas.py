"""The network that predicts the formulas of peaks from a fingerprint, and its training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from matchms_moleranker.chemistry.elements import format_formulas
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.encoding.subformulas import annotate_peaks
from matchms_moleranker.fragmentation.peak_formulas import (
    ION_FEATURES,
    Matches,
    Vocabulary,
    describe_ions,
    match_formulas,
)
from matchms_moleranker.numerics.segments import expand_ranges, rows_between
from matchms_moleranker.spectra import MAX_PEAKS, Ions, Spectra
from matchms_moleranker.training.layers import clipped_exp, mlp
from matchms_moleranker.training.library import Library
from matchms_moleranker.training.optimiser import device_of, tensors
from matchms_moleranker.training.ranker.common_fragments import count_fragments
from matchms_moleranker.training.ranker.fragmenter import NOISE, peak_weights
from matchms_moleranker.training.ranker.moleranker_network import StructureTower
from matchms_moleranker.training.ranker.towers import embed_bits, padded_bits

AXES = {
    "structures": ["candidates"],
    "ions": ["ions"],
    "allowed": ["ions"],
    "owners": ["candidates"],
    "cells": ["matches"],
}
_MOST_FRAGMENTS, _MOST_LOSSES = 2048, 512
_LOGIT_RANGE = -30, 20
_LEAST_TOTAL = 0.01  # for an ion that holds no formula of the vocabulary


class FormulaPredictor(nn.Module):
    """``fragments`` and ``losses`` are the vocabulary, as formulas with spaces between them."""

    def __init__(self, fragments: str, losses: str, width: int = 128, head: int = 96) -> None:
        super().__init__()
        self.settings, self.size = {"fragments": fragments, "losses": losses}, {"width": width, "head": head}
        self.vocabulary = Vocabulary.of(fragments.split(), losses.split())
        self.ion = nn.Linear(ION_FEATURES, width)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), mlp(width, 2 * width, width, 0.05))
        self.head = mlp(width, head, len(self.vocabulary.keys))

    def forward(self, structures: Tensor, ions: Tensor, allowed: Tensor, owners: Tensor, cells: Tensor) -> Tensor:
        """The probability of each cell, which is candidate * formulas + formula. ``structures`` are unit vectors."""
        states = structures * structures.shape[1] ** 0.5 / 3 + self.ion(ions).index_select(0, owners)
        first, *_, last = self.head
        hidden = torch.relu(first(torch.relu(states + self.block(states))))
        candidates = torch.div(cells, allowed.shape[1], rounding_mode="trunc")
        formulas = cells - candidates * allowed.shape[1]

        # The few ions of a batch hold about a quarter of the vocabulary, and only that is computed.
        wanted = allowed.amax(0).scatter(0, formulas, 1.0) > 0
        held, columns = wanted.nonzero()[:, 0], wanted.long().cumsum(0) - 1
        weights, biases = last.parameters()
        logits = nn.functional.linear(hidden, weights.index_select(0, held), biases.gather(0, held))
        odds = clipped_exp(logits, *_LOGIT_RANGE) * allowed.index_select(1, held).index_select(0, owners)
        totals = odds.sum(1) + _LEAST_TOTAL
        matched = odds.flatten().gather(0, candidates * odds.shape[1] + columns.gather(0, formulas))
        return matched / totals.gather(0, candidates)


class PeakFormulas(nn.Module):
    """Both files of the model. A simulated spectrum adds a vector of its own, which takes up the simulator's habits."""

    def __init__(self, predictor: FormulaPredictor) -> None:
        super().__init__()
        width = predictor.ion.out_features
        self.peak_formulas, self.peak_tower = predictor, StructureTower(width)
        self.simulated = nn.Parameter(torch.zeros(width))


def common_formulas(library: Library) -> tuple[str, str]:
    """The vocabulary: the commonest fragments, and the commonest losses."""
    table = count_fragments(library)
    formulas, shares = table.formulas.numpy().astype(np.int16), table.log_frequencies.exp().sum(-1).numpy()
    shares[~formulas.any(1)] = 0
    fragments, losses = (
        " ".join(format_formulas(formulas[np.argsort(-own)[: min(most, np.count_nonzero(own))]]))
        for own, most in zip(shares.T, (_MOST_FRAGMENTS, _MOST_LOSSES), strict=True)
    )
    return fragments, losses


@dataclass(frozen=True)
class Examples:
    """Spectra with their matches in the vocabulary, which are found once for all epochs."""

    molecules: Molecules
    rows: np.ndarray
    spectra: Spectra
    ions: Ions
    matches: Matches
    simulated: bool

    @classmethod
    def draw(
        cls, library: Library, groups: np.ndarray, vocabulary: Vocabulary, rng: np.random.Generator, simulated: bool
    ) -> Examples:
        spectra, ions = library.measurements(groups, [library.draw(group, rng) for group in groups])
        matches = match_formulas(vocabulary, spectra, ions, annotate_peaks(spectra, ions))
        return cls(library.molecules, library.rows[groups], spectra, ions, matches, simulated)


class Part(NamedTuple):
    """The share of a batch that comes from one set of examples."""

    arrays: list[np.ndarray]
    simulated: bool


def build(vocabulary: Vocabulary, selections: Sequence[tuple[Examples, np.ndarray]]) -> list[Part]:
    parts = []
    for examples, chosen in selections:
        if len(chosen):
            features, allowed = describe_ions(vocabulary.counts, examples.spectra, examples.ions.take(chosen))
            owner, match = expand_ranges(*rows_between(examples.matches.ions, chosen, chosen))
            _, peaks, formulas, fits = (column[match] for column in examples.matches)
            bits = padded_bits(examples.molecules, examples.rows[chosen]).numpy()
            inputs = [features, allowed, np.arange(len(chosen)), owner * allowed.shape[1] + formulas]
            weights = peak_weights(examples.spectra, chosen)
            parts.append(Part([bits, *inputs, fits, owner * MAX_PEAKS + peaks, weights], examples.simulated))
    return parts


def loss(network: PeakFormulas, parts: list[Part]) -> Tensor:
    """As the fragmenter's: the weighted negative log likelihood of the peaks, per spectrum."""
    terms = []
    for part in parts:
        bits, *inputs, fits, slots, weights = tensors(part.arrays, device_of(network))
        structures = embed_bits(network.peak_tower, bits) + network.simulated * part.simulated
        peaks = (
            torch.zeros_like(weights).flatten().index_add(0, slots, network.peak_formulas(structures, *inputs) * fits)
        )
        terms.append(-(weights * (peaks.view_as(weights) + NOISE).log()).sum(1))
    return torch.cat(terms).mean()
