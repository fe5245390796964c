"""Which atoms of a candidate make up the fragment behind each peak."""

from typing import NamedTuple

import numpy as np

from matchms_moleranker.chemistry.elements import H, format_formulas
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.topology import ELEMENT, HYDROGENS, SOURCE
from matchms_moleranker.fragmentation.enumeration import contains, enumerate_fragments
from matchms_moleranker.fragmentation.matching import FIRST_CARRIER_SHIFT, SHIFT_FORMULAS, SHIFTS
from matchms_moleranker.runtime.kernels import kernel

_USUAL_NEUTRALS = {"-O": "-H2O", "-O2": "-2H2O", "-C": "-CH3", "-CN": "-HCN", "-O2S": "-SO2", "+O": "+H2O",
                   "+H3N": "+NH3", "+CH2O2": "+HCOOH", "+C2H4O2": "+CH3COOH"}  # fmt: skip
"""Shifts and carriers as chemists write them."""


class Explanations(NamedTuple):
    """One row per explained peak."""

    candidates: np.ndarray
    peaks: np.ndarray
    formulas: np.ndarray
    atom_offsets: np.ndarray
    atoms: np.ndarray
    """As numbered in the record's SMILES."""
    shifts: np.ndarray
    """Rows of ``SHIFT_FORMULAS``."""


@kernel
def explain(molecules: Molecules, rows: np.ndarray, carriers: np.ndarray, cells: np.ndarray) -> Explanations:
    """``cells`` are those of ``PeakPrediction``; ``carriers`` are formulas."""
    count = room = 0
    for candidate, row in enumerate(rows):
        for cell in cells[candidate]:
            count += cell >= 0
            room += (cell >= 0) * (molecules.atom_offsets[row + 1] - molecules.atom_offsets[row])
    candidates, peaks, offsets = np.empty(count, np.int64), np.empty(count, np.int64), np.zeros(count + 1, np.int64)
    formulas, sources = np.zeros((count, carriers.shape[1]), np.int16), np.empty(room, np.uint8)
    shifts, at = np.empty(count, np.int64), 0
    for candidate, row in enumerate(rows):
        atoms = molecules.atoms[molecules.atom_offsets[row] : molecules.atom_offsets[row + 1]]
        bonds = molecules.bonds[molecules.bond_offsets[row] : molecules.bond_offsets[row + 1]]
        fragments = enumerate_fragments(atoms, bonds, np.int64(1))  # for a literal, numba would compile it again
        for peak, cell in enumerate(cells[candidate]):
            if cell < 0:
                continue
            fragment, shift, end = cell // SHIFTS, cell % SHIFTS, offsets[at]
            for element in range(carriers.shape[1]):
                formulas[at, element] = (
                    SHIFT_FORMULAS[shift, element] + (shift >= FIRST_CARRIER_SHIFT) * carriers[candidate, element]
                )
            for atom in range(len(atoms)):
                lost = 0
                for side in fragments.losses[fragment]:
                    lost += side >= 0 and contains(fragments.members, side, atom) > 0
                if not lost:
                    formulas[at, atoms[atom, ELEMENT]] += 1
                    formulas[at, H] += atoms[atom, HYDROGENS]
                    sources[end] = atoms[atom, SOURCE]
                    end += 1
            candidates[at], peaks[at], shifts[at], offsets[at + 1] = candidate, peak, shift, end
            at += 1
    return Explanations(candidates, peaks, formulas, offsets, sources[: offsets[count]], shifts)


def further_changes(found: Explanations, carriers: np.ndarray) -> np.ndarray:
    """What each ion has lost (``-CO``) or gained (``+H2O``, ``+Na``) besides its fragment's atoms; empty if nothing.

    Hydrogens move freely between fragments, so a change is named after the usual neutral with its heavy atoms.
    """
    heavy = SHIFT_FORMULAS.copy()
    heavy[:, H] = 0
    of_shifts = _signed_names(np.abs(heavy), np.where(heavy.sum(axis=1) < 0, "-", "+"))
    of_carriers = _signed_names(carriers, np.full(len(carriers), "+"))
    return np.where(found.shifts >= FIRST_CARRIER_SHIFT, of_carriers[found.candidates], of_shifts[found.shifts])


def _signed_names(formulas: np.ndarray, signs: np.ndarray) -> np.ndarray:
    names = (
        formula and sign + formula for sign, formula in zip(signs.tolist(), format_formulas(formulas), strict=True)
    )
    return np.array([_USUAL_NEUTRALS.get(name, name) for name in names], object)
