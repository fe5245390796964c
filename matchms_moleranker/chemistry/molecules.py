"""Standardised molecules as flat arrays, the one form in which every model sees a structure."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from matchms_moleranker.chemistry.elements import ELEMENTS, MASSES
from matchms_moleranker.chemistry.topology import ATOM_COLUMNS, BOND_COLUMNS


class Molecules(NamedTuple):
    """Molecule ``i`` owns the rows from ``offsets[i]`` to ``offsets[i + 1]`` of ``atoms``, ``bonds`` and ``bits``."""

    atom_offsets: np.ndarray
    atoms: np.ndarray
    """uint8; ``topology`` names the columns."""
    bond_offsets: np.ndarray
    bonds: np.ndarray
    """uint8; atoms are numbered within their molecule."""
    bit_offsets: np.ndarray
    bits: np.ndarray
    """uint16 on-bits of the Morgan fingerprint."""
    formulas: np.ndarray
    """int16 (molecules, elements) of M: the neutral molecule or zwitterion, else the permanent cation."""
    charges: np.ndarray
    """The charge of M."""
    keys: np.ndarray
    """The identity: equal for salts, stereoisomers and tautomers of one structure."""

    @property
    def size(self) -> int:
        return len(self.keys)

    @property
    def masses(self) -> np.ndarray:
        """Monoisotopic masses of ``formulas``, with no regard to electrons."""
        return self.formulas @ MASSES

    def graph(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """One molecule's atoms and bonds."""
        atoms, bonds = (slice(*offsets[row : row + 2]) for offsets in (self.atom_offsets, self.bond_offsets))
        return self.atoms[atoms], self.bonds[bonds]

    def on_bits(self, row: int) -> np.ndarray:
        return self.bits[slice(*self.bit_offsets[row : row + 2])]

    def padded_bits(self, rows: np.ndarray, padding: int) -> np.ndarray:
        """The on-bits of each of ``rows`` along a new last axis, as int64."""
        starts, stops = self.bit_offsets[rows][..., None], self.bit_offsets[rows + 1][..., None]
        places = starts + np.arange((stops - starts).max())
        return np.where(places < stops, self.bits.take(places, mode="clip").astype(np.int64), padding)

    @classmethod
    def from_table(cls, table: pa.Table) -> Molecules:
        """From the columns that ``to_table`` wrote. Copies, since numba would compile again for read-only arrays."""

        def ragged(name: str) -> tuple[np.ndarray, np.ndarray]:
            column = table[name].chunk(0) if table[name].num_chunks == 1 else table[name].combine_chunks()
            offsets = column.offsets.to_numpy().astype(np.int64) if len(column) else np.zeros(1, np.int64)
            return offsets - offsets[0], column.flatten().to_numpy().copy()

        (atom_offsets, atoms), (bond_offsets, bonds) = ragged("atoms"), ragged("bonds")
        return cls(
            atom_offsets // ATOM_COLUMNS,
            atoms.reshape(-1, ATOM_COLUMNS),
            bond_offsets // BOND_COLUMNS,
            bonds.reshape(-1, BOND_COLUMNS),
            *ragged("bits"),
            table["elements"].combine_chunks().flatten().to_numpy().copy().reshape(-1, len(ELEMENTS)),
            table["charge"].to_numpy().copy(),
            table["key"].to_numpy().copy(),
        )

    def to_table(self) -> pa.Table:
        return pa.table(
            {
                "atoms": pa.LargeListArray.from_arrays(self.atom_offsets * ATOM_COLUMNS, self.atoms.ravel()),
                "bonds": pa.LargeListArray.from_arrays(self.bond_offsets * BOND_COLUMNS, self.bonds.ravel()),
                "bits": pa.LargeListArray.from_arrays(self.bit_offsets, self.bits),
                "elements": pa.FixedSizeListArray.from_arrays(self.formulas.ravel(), len(ELEMENTS)),
                "charge": self.charges,
                "key": self.keys,
            }
        )

    @classmethod
    def join(cls, parts: Sequence[Molecules]) -> Molecules:
        columns = {}
        for name, blocks in zip(cls._fields, zip(*parts, strict=True), strict=True):
            if name.endswith("_offsets"):
                columns[name] = np.r_[0, np.concatenate(list(map(np.diff, blocks))).cumsum()]
            else:
                columns[name] = np.concatenate(blocks)
        return cls(**columns)

    def take(self, rows: np.ndarray) -> Molecules:
        return Molecules.from_table(self.to_table().take(rows))
