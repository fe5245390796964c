"""The network that scores an ion by its explained peaks, and the fragments and losses that it knows by name."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from matchms_moleranker.chemistry.adducts import parse_adduct
from matchms_moleranker.chemistry.elements import formula_keys, parse_formula
from matchms_moleranker.formulas.descriptors import HEIGHT, ION_WIDTH, PEAK_WIDTH, PRESENT, ROLES
from matchms_moleranker.formulas.hypotheses import Hypotheses, Shortlist
from matchms_moleranker.formulas.peaks import Peaks
from matchms_moleranker.formulas.scoring import MODEL, TOLD_APART, adduct_columns
from matchms_moleranker.numerics.segments import batches_by_size
from matchms_moleranker.study import Feature
from matchms_moleranker.training.formulas.examples import Contest
from matchms_moleranker.training.layers import sum_rows
from matchms_moleranker.training.library import Library
from matchms_moleranker.training.onnx_io import export_model
from matchms_moleranker.training.optimiser import device_of, tensors

VOCABULARY, _SLOTS = 24_000, 131_071
_LEAST_FORMULAS = 3  # of molecules that must show a token
_SPECTRA_PER_ION = 4
_FORGOTTEN = 0.1  # the share of even the commonest tokens that a training step goes without
_EMBEDDING, _PEAK, _POOLED, _ION = 32, 128, 64, 192


class FormulaRanker(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.slots: Tensor
        self.keys: Tensor
        self.frequencies: Tensor
        self.register_buffer("slots", torch.zeros(_SLOTS, dtype=torch.int32))
        self.register_buffer("keys", torch.zeros(VOCABULARY, dtype=torch.int32))
        self.register_buffer("frequencies", torch.zeros(VOCABULARY, len(ROLES)))
        self.known_tokens = nn.Parameter(torch.zeros(VOCABULARY, _EMBEDDING))
        self.of_frequencies = nn.Linear(len(ROLES), _EMBEDDING, bias=False)
        self.of_peaks = nn.Sequential(
            nn.Linear(PEAK_WIDTH + _EMBEDDING, _PEAK), nn.ReLU(True), nn.Linear(_PEAK, _POOLED), nn.ReLU(True)
        )
        self.of_ions = nn.Sequential(
            nn.Linear(ION_WIDTH + 3 * _POOLED, _ION), nn.ReLU(True), nn.Linear(_ION, _ION // 2), nn.ReLU(True)
        )
        self.for_adducts = nn.Linear(_ION // 2, len(TOLD_APART), bias=False)
        self.for_all = nn.Linear(_ION // 2 + 3 * _POOLED, 1)

    def forward(self, ions: Tensor, peaks: Tensor, tokens: Tensor) -> Tensor:
        """(ions, adducts): the log odds of the peaks."""
        rows = self.slots.index_select(0, tokens.flatten() % _SLOTS).long()
        rows = rows * (self.keys.index_select(0, rows) == tokens.flatten())
        if self.training:  # as if the molecule had not helped to choose the vocabulary
            counts = _LEAST_FORMULAS * (2 * self.frequencies.sum(1) - 1).exp()
            rows = rows * (torch.rand_like(counts) > _FORGOTTEN + _LEAST_FORMULAS / counts)[rows]
        named = sum_rows(self.known_tokens + self.of_frequencies(self.frequencies), rows.view(-1, len(ROLES)))
        present, heights = peaks[:, :, PRESENT : PRESENT + 1], peaks[:, :, HEIGHT : HEIGHT + 1]
        states = self.of_peaks(torch.cat([peaks, named.view(peaks.shape[0], -1, _EMBEDDING)], 2))
        sums = torch.cat([present / 8, heights / 3], 2).transpose(1, 2) @ states
        pooled = torch.cat([sums.flatten(1), (states * present.to(states.dtype)).amax(1)], 1)
        hidden = self.of_ions(torch.cat([ions, pooled], 1))
        with torch.autocast("cuda" if ions.is_cuda else "cpu", enabled=False):  # bfloat16 is too coarse for scores
            own = nn.functional.pad(self.for_adducts(hidden.float()), (1, 0))
            return own + 2 * self.for_all(torch.cat([hidden, pooled], 1).float())

    def learn_vocabulary(self, library: Library) -> None:
        """The tokens that the spectra of several formulas show. Of two that share a slot, the commoner stays."""
        counted = _count_tokens(library)
        counted = counted[(counted.formulas >= _LEAST_FORMULAS) & (counted.token > 0)]
        counted = counted[~(counted.token % _SLOTS).duplicated()][: VOCABULARY - 1]
        rows, tokens = torch.arange(1, len(counted) + 1), torch.tensor(counted.token.to_numpy())
        self.slots[tokens.long() % _SLOTS], self.keys[rows] = rows.int(), tokens.int()
        frequencies = (1 + np.log(counted.formulas.to_numpy(np.float32) / _LEAST_FORMULAS)) / 2
        self.frequencies[rows, torch.tensor(counted.role.to_numpy())] = torch.tensor(frequencies)


def _count_tokens(library: Library) -> pd.DataFrame:
    """``token``, ``role`` and how many ``formulas`` show it, the commonest first."""
    pairs = [(group, peaks) for group, spectra in enumerate(library.peaks) for peaks in spectra[:_SPECTRA_PER_ION]]
    parts = []
    for rows in batches_by_size(np.ones(len(pairs), int), 1000):
        groups, numbers = np.array([pairs[row][0] for row in rows]), np.arange(len(rows))
        formulas = library.molecules.formulas[library.rows[groups]]
        true = Hypotheses(numbers, formulas, numbers, np.zeros(len(rows)), np.zeros(len(rows)))
        peaks = Peaks.of([library.feature(*pairs[row]) for row in rows])
        shortlist = Shortlist.of(true, [library.adducts[group] for group in groups], peaks)
        batch = shortlist.batch(numbers)
        ion, peak, role = np.nonzero(batch.tokens)
        seen = {"token": batch.tokens[ion, peak, role], "role": role, "formula": formula_keys(formulas)[ion]}
        parts.append(pd.DataFrame(seen).drop_duplicates())
    counts = pd.concat(parts).drop_duplicates().groupby(["token", "role"]).size()
    return counts.sort_values(ascending=False, kind="stable").rename("formulas").reset_index()


def negative_log_likelihood(network: FormulaRanker, contest: Contest) -> Tensor:
    """For each example, minus the log probability of its answer, or of "none of these" if that is not listed."""
    shortlist, device = contest.shortlist, device_of(network)
    found, size = shortlist.hypotheses, len(contest.none)
    odds = network(*tensors(shortlist.batch(np.arange(len(shortlist.ions.feature))), device))
    ion, column, owners = tensors([shortlist.ion, adduct_columns(contest.adducts)[found.adduct], found.feature], device)
    others, right = tensors([(contest.scores - contest.none[found.feature]).astype(np.float32), contest.right], device)
    scores, zeros = odds[ion, column] + others, torch.zeros(size, device=device)
    highest = zeros.scatter_reduce(0, owners, scores.detach(), "amax")
    totals = (-highest).exp().index_add(0, owners, (scores - highest[owners]).exp()).log() + highest
    return totals - zeros.index_add(0, owners, scores * right)


def export_ranker(network: FormulaRanker, folder: Path) -> None:
    """The test vectors are two ions that may be caffeine's, with three of its peaks."""
    caffeine = Feature("", 195.0877, np.array([[110.0713, 20], [138.0662, 100], [195.0877, 60]]))
    formulas, zeros = np.array([parse_formula("C8H10N4O2"), parse_formula("C7H14O6")]), np.zeros(2, np.int64)
    rivals = Hypotheses(zeros, formulas, zeros, zeros, zeros)
    example = Shortlist.of(rivals, [parse_adduct("[M+H]+")], Peaks.of([caffeine])).batch(np.arange(2))
    inputs = dict(zip(example._fields, tensors(example, device_of(network)), strict=True))
    axes = {"ions": ["ions"], "peaks": ["ions", "peaks"], "tokens": ["ions", "peaks"]}
    export_model(network, inputs, axes, ["log_odds"], folder / f"{MODEL}.onnx")
