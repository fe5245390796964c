"""Pair features with the structures and adducts that fit their precursors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from matchms_moleranker.candidates.records import TEXTS, merged
from matchms_moleranker.chemistry.adducts import Adduct, parse_adduct
from matchms_moleranker.chemistry.elements import formula_keys
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.topology import CATION
from matchms_moleranker.numerics.segments import expand_ranges, first_rows, ranks, rows_between
from matchms_moleranker.settings import Settings
from matchms_moleranker.spectra import Ions
from matchms_moleranker.study import Feature

DATABASE = "database"
"""The origin of a structure from a file or a plugin's source."""
_PROTONATED, _BARE = parse_adduct("[M+H]+"), parse_adduct("[M]+")


@dataclass(frozen=True)
class Candidates:
    """Pairs of an ion and a structure, sorted by feature, then ion, then structure."""

    records: pa.Table
    """Each structure's ``records.TEXTS``, ``prominence``, ``origin`` and perhaps ``suspect``."""
    molecules: Molecules
    """The same structures, for kernels."""
    adducts: list[Adduct]
    ions: Ions
    """``ions.spectra`` indexes the study's features."""
    ion_adducts: np.ndarray
    ion_errors: np.ndarray
    """The precursor's observed less calculated m/z, in ppm."""
    ion: np.ndarray
    """Each candidate's ion."""
    row: np.ndarray
    """Each candidate's row of ``records``."""

    def __len__(self) -> int:
        return len(self.ion)

    @cached_property
    def feature(self) -> np.ndarray:
        """Each candidate's feature."""
        return self.ions.spectra[self.ion]

    @property
    def identities(self) -> pd.MultiIndex:
        """Each candidate's feature, and its structure's key."""
        return pd.MultiIndex.from_arrays([self.feature, self.molecules.keys[self.row]])

    def take(self, chosen: np.ndarray) -> Candidates:
        """Some of the candidates; ions and records keep their numbers."""
        return replace(self, ion=self.ion[chosen], row=self.row[chosen])

    def without_idle_ions(self) -> tuple[Candidates, np.ndarray]:
        """Without the ions that no candidate has; and the old numbers of those that are left."""
        ions, ion = np.unique(self.ion, return_inverse=True)
        adducts, errors = self.ion_adducts[ions], self.ion_errors[ions]
        return replace(self, ions=self.ions.take(ions), ion_adducts=adducts, ion_errors=errors, ion=ion), ions

    def compact(self) -> tuple[Candidates, np.ndarray]:
        """As ``without_idle_ions``, and without the records that no candidate has."""
        (candidates, ions), (rows, row) = self.without_idle_ions(), np.unique(self.row, return_inverse=True)
        return replace(candidates, records=self.records.take(rows), molecules=self.molecules.take(rows), row=row), ions


@dataclass(frozen=True)
class Windows:
    """One window of molecular mass for each rankable feature and each adduct that it may be."""

    adducts: list[Adduct]
    feature: np.ndarray
    adduct: np.ndarray
    stated: np.ndarray
    mz: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray

    @classmethod
    def of(cls, features: Sequence[Feature], settings: Settings) -> Windows:
        adducts: dict[Adduct, int] = {}
        options: dict[tuple[str, int, int], list[tuple[int, bool]]] = {}
        rows = []
        for index, feature in enumerate(features):
            if feature.fault:
                continue
            kind = feature.adduct, feature.polarity, feature.charge
            if kind not in options:
                options[kind] = [
                    (
                        adducts.setdefault(adduct, len(adducts)),
                        bool(feature.adduct) and adduct == parse_adduct(feature.adduct),
                    )
                    for adduct in possible_adducts(feature, settings)
                ]
            rows += [(index, *option) for option in options[kind]]
        owner, chosen, stated = np.array(rows, np.int64).reshape(-1, 3).T
        mz = np.array([feature.precursor_mz for feature in features])[owner]
        rounding = np.array([feature.rounding for feature in features])[owner]
        edges = [(mz - sign * rounding) / (1 + sign * settings.tolerance * 1e-6) for sign in (1, -1)]
        lowest, highest = np.empty(len(mz)), np.empty(len(mz))
        for adduct, index in adducts.items():
            own = chosen == index
            lowest[own], highest[own] = (adduct.mass(edge[own]) for edge in edges)
        return cls(list(adducts), owner, chosen, stated.astype(bool), mz, lowest, highest)

    def of_features(self, features: np.ndarray) -> Windows:
        """The windows of some features (sorted), which are numbered anew from 0."""
        owner, rows = expand_ranges(*rows_between(self.feature, features, features))
        columns = self.adduct, self.stated, self.mz, self.lowest, self.highest
        return Windows(self.adducts, owner, *(column[rows] for column in columns))


def stated_adducts(feature: Feature) -> list[Adduct]:
    """Tools call a permanent cation [M+H]+ by default, and a zwitterion's [M+H]+ is often called [M]+."""
    stated = [parse_adduct(feature.adduct)] if feature.adduct else []
    return [_PROTONATED, _BARE] if stated in ([_PROTONATED], [_BARE]) else stated


def possible_adducts(feature: Feature, settings: Settings) -> list[Adduct]:
    """A stated adduct comes first. If it is a wrong guess, so may be the charge that it implies."""
    if (stated := stated_adducts(feature)) and settings.bind_adducts:
        return stated
    adducts = [adduct for adduct in settings.searched_adducts if adduct.polarity != -feature.polarity]
    charges = {feature.charge, 1} if stated else {feature.charge}
    return list(dict.fromkeys([*stated, *(a for a in adducts if not feature.charge or abs(a.charge) in charges)]))


def match_by_mass(windows: Windows, found: Sequence[pa.Table]) -> Candidates:
    """Every structure of ``found`` under every window that holds its mass. Each table is distinct, by rising mass."""
    records = pa.concat_tables(found)
    if sum(len(table) > 0 for table in found) > 1:
        records = merged(records)
    molecules = Molecules.from_table(records)
    window, row = expand_ranges(*rows_between(records["mass"].to_numpy(), windows.lowest, windows.highest))
    kept = _can_form(windows, molecules, window, row)
    return _assemble(windows, records, molecules, window[kept], row[kept])


def match_listed(windows: Windows, records: pa.Table, owners: np.ndarray, rows: np.ndarray) -> Candidates:
    """Record ``rows[i]`` for feature ``owners[i]``, whatever its mass, under the adduct that comes nearest."""
    molecules = Molecules.from_table(records)
    pair, window = expand_ranges(*rows_between(windows.feature, owners, owners))
    row = rows[pair]
    kept = _can_form(windows, molecules, window, row)
    pair, window, row = pair[kept], window[kept], row[kept]
    distance = abs(molecules.masses[row] - (windows.lowest[window] + windows.highest[window]) / 2)
    kept = ranks(-distance, pair) == 0
    return _assemble(windows, records, molecules, window[kept], row[kept])


def _can_form(windows: Windows, molecules: Molecules, window: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Permanent cations fly as they are; neutral molecules need the adduct, and the atoms that it takes away."""
    cations = np.diff(np.searchsorted(np.flatnonzero(molecules.atoms[:, CATION]), molecules.atom_offsets)) > 0
    stated_bare = np.zeros(windows.feature.max(initial=0) + 1, bool)
    possible, chosen = np.zeros(len(row), bool), windows.adduct[window]
    if _BARE in windows.adducts:
        stated_bare[windows.feature[windows.stated & (windows.adduct == windows.adducts.index(_BARE))]] = True
    for index, adduct in enumerate(windows.adducts):
        own = np.flatnonzero(chosen == index)
        charges, stated = molecules.charges[row[own]], windows.stated[window[own]]
        if not any(adduct.change):
            possible[own] = (charges == adduct.charge) | (stated & (charges == 0))  # a radical ion, only if stated
            continue
        possible[own] = (charges == 0) & (stated | ~stated_bare[windows.feature[window[own]]] | cations[row[own]])
        for element in np.flatnonzero(np.array(adduct.change) < 0):
            possible[own] &= adduct.multiplier * molecules.formulas[row[own], element] + adduct.change[element] >= 0
    return possible


def _assemble(
    windows: Windows, records: pa.Table, molecules: Molecules, window: np.ndarray, row: np.ndarray
) -> Candidates:
    formulas = formula_keys(molecules.formulas)
    places = np.lexsort((molecules.keys, formulas)).argsort()
    order = np.argsort(window * len(records) + places[row], kind="stable")
    window, row = window[order], row[order]
    ion = np.cumsum((np.diff(window, prepend=-1) != 0) | (np.diff(formulas[row], prepend=0) != 0)) - 1
    first = first_rows(ion)
    window, adduct = window[first], windows.adduct[window[first]]
    calculated = records["mass"].to_numpy()[row[first]]
    for index, option in enumerate(windows.adducts):
        calculated[adduct == index] = option.mz(calculated[adduct == index])
    ions = Ions.of(windows.feature[window], molecules.formulas[row[first]], windows.adducts, adduct)
    errors = 1e6 * (windows.mz[window] / calculated - 1)
    if "origin" not in records.column_names:
        records = records.append_column("origin", pa.repeat(pa.scalar(DATABASE, pa.large_string()), len(records)))
    described = records.select([*TEXTS, "prominence", "origin"])
    return Candidates(described, molecules, windows.adducts, ions, adduct, errors, ion, row)
