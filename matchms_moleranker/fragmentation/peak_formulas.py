"""Predict a spectrum from a fingerprint, as a distribution over common formulas of fragments and of losses.

It follows GrAFF-MS (Murphy et al., ICML 2023). No fragment is enumerated, so it is quick enough for every candidate,
and it knows ions that only rearrangements give.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from matchms_moleranker.chemistry.elements import ELEMENTS, H, formula_keys, parse_formula
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.encoding.batch import COUNTED
from matchms_moleranker.encoding.subformulas import Subformulas
from matchms_moleranker.encoding.towers import bit_vectors, structure_vectors
from matchms_moleranker.fragmentation.descriptors import MAIN_COLUMNS, describe_fit
from matchms_moleranker.inference.models import Model, model_of
from matchms_moleranker.numerics.segments import batches_by_size, expand_ranges, rows_between
from matchms_moleranker.runtime.kernels import kernel
from matchms_moleranker.runtime.workers import thread_map
from matchms_moleranker.settings import Settings
from matchms_moleranker.spectra import CONDITIONS, MAX_PEAKS, Ions, Spectra, conditions

MODEL, TOWER = "peak_formulas", "peak_tower"
ION_FEATURES = CONDITIONS + COUNTED
_CANDIDATES_PER_BATCH = 256
_GAINED_HYDROGENS = 2  # as in ``annotate_peaks``


class Vocabulary(NamedTuple):
    """The formulas that can be predicted: first fragments, then losses."""

    counts: np.ndarray
    """(elements, formulas)."""
    keys: np.ndarray
    """Sorted. Those of losses are negative."""
    places: np.ndarray
    """Each key's formula."""

    @classmethod
    def of(cls, fragments: list[str], losses: list[str]) -> Vocabulary:
        formulas = np.array([parse_formula(text) for text in (*fragments, *losses)]).reshape(-1, len(ELEMENTS))
        keys = formula_keys(formulas) * np.repeat([1, -1], [len(fragments), len(losses)])
        return cls(np.ascontiguousarray(formulas.T), np.sort(keys), keys.argsort())

    def find(self, keys: np.ndarray) -> np.ndarray:
        """-1 for a formula that is not here."""
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.places[at], -1)


@lru_cache(2)
def vocabulary_of(model: Model) -> Vocabulary:
    return Vocabulary.of(model.settings["fragments"].split(), model.settings["losses"].split())


class Matches(NamedTuple):
    """Peak ``peaks[i]`` of ion ``ions[i]`` (sorted) is formula ``formulas[i]`` of the vocabulary."""

    ions: np.ndarray
    peaks: np.ndarray
    """Numbered within the spectrum."""
    formulas: np.ndarray
    fits: np.ndarray


def match_formulas(vocabulary: Vocabulary, spectra: Spectra, ions: Ions, annotated: Subformulas) -> Matches:
    """A peak can match twice: as a fragment, and by its loss."""
    owners = np.repeat(np.arange(len(ions.spectra)), np.diff(annotated.offsets))
    keys = formula_keys(annotated.formulas)
    found = vocabulary.find(np.c_[keys, np.minimum(keys - formula_keys(ions.formulas)[owners], 0)])
    row, role = np.nonzero(found >= 0)
    peaks = annotated.peaks[row] - spectra.offsets[ions.spectra[owners[row]]]
    return Matches(owners[row], peaks, found[row, role], annotated.fits[row].astype(np.float32))


@kernel
def describe_ions(counts: np.ndarray, spectra: Spectra, ions: Ions) -> tuple[np.ndarray, np.ndarray]:
    """(ions, ``ION_FEATURES``), and (ions, formulas) with 1 for each formula of ``counts`` that the ion holds."""
    features = np.zeros((len(ions.spectra), ION_FEATURES), np.float32)
    allowed, excess = np.empty((len(features), counts.shape[1]), np.float32), np.empty(counts.shape[1], np.int16)
    for ion in range(len(features)):
        conditions(spectra, ions, ion, features[ion])
        excess[:] = 0
        for element in range(len(counts)):
            limit, own = np.int16(ions.formulas[ion, element] + _GAINED_HYDROGENS * (element == H)), counts[element]
            for formula in range(len(own)):
                excess[formula] |= own[formula] > limit
        for formula in range(len(excess)):
            allowed[ion, formula] = 1 - excess[formula]
        for element in range(COUNTED):
            features[ion, CONDITIONS + element] = np.log1p(ions.formulas[ion, element])
    return features, allowed


def predict_formula_peaks(
    molecules: Molecules, rows: np.ndarray, owners: np.ndarray, spectra: Spectra, ions: Ions, annotated: Subformulas,
    settings: Settings,
) -> np.ndarray:  # fmt: skip
    """(candidates, ``MAIN_DESCRIPTORS``) for molecules ``rows`` as the ions ``owners``, with ``annotated`` peaks."""
    model, table = model_of(settings, MODEL), bit_vectors(model_of(settings, TOWER))
    vocabulary = vocabulary_of(model)
    matches = match_formulas(vocabulary, spectra, ions, annotated)
    starts, stops = rows_between(matches.ions, owners, owners)
    chosen, result = np.flatnonzero(stops > starts), np.zeros((len(rows), len(MAIN_COLUMNS)), np.float32)

    def work(batch: np.ndarray) -> None:
        own = chosen[batch]
        used, places = np.unique(owners[own], return_inverse=True)
        features, allowed = describe_ions(vocabulary.counts, spectra, ions.take(used))
        vectors, _ = structure_vectors(table, molecules, rows[own], places, len(used))
        candidate, match = expand_ranges(starts[own], stops[own])
        cells = candidate * allowed.shape[1] + matches.formulas[match]
        (matched,) = model(structures=vectors, ions=features, allowed=allowed, owners=places, cells=cells)
        sums = np.bincount(
            candidate * MAX_PEAKS + matches.peaks[match], matched * matches.fits[match], len(own) * MAX_PEAKS
        )
        peaks = sums.astype(np.float32).reshape(len(own), MAX_PEAKS)
        result[own] = describe_fit(peaks, spectra, ions.spectra[owners[own]])[:, MAIN_COLUMNS]

    # Ions with the same elements allow the same part of the vocabulary, and the network computes no other.
    chosen = chosen[np.argsort(np.lexsort(ions.formulas.T).argsort()[owners[chosen]], kind="stable")]
    batches = batches_by_size(np.ones(len(chosen), int), _CANDIDATES_PER_BATCH * model.batch_scale)
    list(thread_map(settings, work, batches, "Predicting peaks"))
    return result
