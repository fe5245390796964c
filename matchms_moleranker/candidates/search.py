"""Pair features with the structures and adducts that fit their precursors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from matchms_moleranker.candidates.database import describe_refusals, distinct, prepare_records, representatives
from matchms_moleranker.chemistry.adducts import Adduct, parse_adduct
from matchms_moleranker.chemistry.elements import formula_keys
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.topology import CATION
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.reading import read_candidates
from matchms_moleranker.segments import expand_ranges, first_rows, ranks
from matchms_moleranker.settings import Settings, as_paths
from matchms_moleranker.spectra import Ions
from matchms_moleranker.study import Feature

_PROTONATED, _BARE = parse_adduct("[M+H]+"), parse_adduct("[M]+")


@dataclass(frozen=True)
class Candidates:
    """Pairs of an ion and a structure, sorted by feature, then ion, then structure."""

    records: pa.Table
    """Each structure's ``smiles``, ``name``, ``inchikey`` and ``prominence``."""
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

    def take(self, chosen: np.ndarray) -> "Candidates":
        """Some of the candidates; ions and records keep their numbers."""
        return replace(self, ion=self.ion[chosen], row=self.row[chosen])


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
    def of(cls, features: Sequence[Feature], settings: Settings) -> "Windows":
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
                    for adduct in _possible_adducts(feature, settings)
                ]
            rows += [(index, *option) for option in options[kind]]
        owner, chosen, stated = np.array(rows, np.int64).reshape(-1, 3).T
        mz = np.array([feature.precursor_mz for feature in features])[owner]
        lowest, highest = np.empty(len(mz)), np.empty(len(mz))
        for adduct, index in adducts.items():
            own = chosen == index
            lowest[own], highest[own] = (adduct.mass(mz[own] / (1 + sign * settings.ppm * 1e-6)) for sign in (1, -1))
        return cls(list(adducts), owner, chosen, stated.astype(bool), mz, lowest, highest)


def _possible_adducts(feature: Feature, settings: Settings) -> list[Adduct]:
    if feature.adduct:
        stated = parse_adduct(feature.adduct)
        # Tools call a permanent cation [M+H]+ by default, and a zwitterion's [M+H]+ is often called [M]+.
        return [_PROTONATED, _BARE] if stated in (_PROTONATED, _BARE) else [stated]
    adducts = [adduct for adduct in settings.searched_adducts if adduct.polarity != -feature.polarity]
    return [adduct for adduct in adducts if feature.charge in (0, abs(adduct.charge))]


def match_by_mass(windows: Windows, found: Sequence[pa.Table]) -> Candidates:
    """Every structure of ``found`` under every window that holds its mass."""
    records = pa.concat_tables(found)
    rows = distinct(records)
    if not np.array_equal(rows, np.arange(len(records))):
        records = records.take(rows)
    molecules, masses = Molecules.from_table(records), records["mass"].to_numpy()
    window, row = expand_ranges(
        np.searchsorted(masses, windows.lowest), np.searchsorted(masses, windows.highest, "right")
    )
    kept = _can_form(windows, molecules, window, row)
    return _assemble(windows, records, molecules, window[kept], row[kept])


def match_listed(windows: Windows, features: Sequence[Feature], settings: Settings, notes: list[str]) -> Candidates:
    """The user's own lists. A structure stays a candidate whatever its mass, under the adduct that comes nearest."""
    (path,) = as_paths(settings.candidates)
    listed = read_candidates(path)
    owner = listed.feature_id.map({feature.id: index for index, feature in enumerate(features)})
    if owner.isna().all():
        raise MoleRankerError(f"No feature_id in {path} is the id of a spectrum, such as {features[0].id!r}.")
    if owner.isna().any():
        notes.append(f"{path.name}: {owner.isna().sum():,} rows name no feature of the study.")
    structures = listed.drop(columns="feature_id")
    row = structures.groupby(list(structures), sort=False, dropna=False).ngroup().to_numpy()
    records = prepare_records(structures.drop_duplicates(), settings.threads, settings.progress)
    molecules, refusals = Molecules.from_table(records), records["refusal"].to_numpy()
    notes.append(describe_refusals(path, refusals, len(distinct(records))))

    precedence = representatives(records) != np.arange(len(records))
    pairs = pd.DataFrame({"owner": owner, "row": row, "key": molecules.keys[row], "later": precedence[row]})
    pairs = pairs[owner.notna() & (refusals[row] == 0)].sort_values("later").drop_duplicates(["owner", "key"])
    pair, window = expand_ranges(*(np.searchsorted(windows.feature, pairs.owner, side) for side in ("left", "right")))
    row = pairs.row.to_numpy()[pair]
    kept = _can_form(windows, molecules, window, row)
    pair, window, row = pair[kept], window[kept], row[kept]
    distance = abs(molecules.masses[row] - (windows.lowest[window] + windows.highest[window]) / 2)
    kept = ranks(-distance, pair) == 0
    return _assemble(windows, records, molecules, window[kept], row[kept])


def _can_form(windows: Windows, molecules: Molecules, window: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Permanent cations fly as they are; neutral molecules need the adduct, and the atoms that it takes away."""
    cations = np.diff(np.r_[0, molecules.atoms[:, CATION].cumsum(dtype=np.int64)][molecules.atom_offsets]) > 0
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
    formula = np.unique(formula_keys(molecules.formulas), return_inverse=True)[1][row]
    order = np.lexsort((molecules.keys[row], formula, window))
    window, row = window[order], row[order]
    ion = np.unique(window * len(records) + formula[order], return_inverse=True)[1]
    first = first_rows(ion)
    window, adduct = window[first], windows.adduct[window[first]]
    calculated = molecules.masses[row[first]]
    for index, option in enumerate(windows.adducts):
        calculated[adduct == index] = option.mz(calculated[adduct == index])
    ions = Ions.of(windows.feature[window], molecules.formulas[row[first]], windows.adducts, adduct)
    errors = 1e6 * (windows.mz[window] / calculated - 1)
    described = records.select(["smiles", "name", "inchikey", "prominence"])
    return Candidates(described, molecules, windows.adducts, ions, adduct, errors, ion, row)
