"""What a precursor says before any fragment is looked at: which adducts it may be, and how exact its m/z is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matchms_moleranker.candidates.search import Windows, stated_adducts
from matchms_moleranker.chemistry.adducts import Adduct, log_frequencies, parse_adduct
from matchms_moleranker.chemistry.elements import MASSES
from matchms_moleranker.encoding.subformulas import UNSATURATION
from matchms_moleranker.formulas.isotopes import observed_ratios
from matchms_moleranker.numerics import student_t
from matchms_moleranker.study import Feature

USUAL_TRUST = 0.8
"""The share of stated adducts that are right, before a study has shown its own."""
RADICAL = -3.0
"""The log odds of a neutral molecule under ``[M]+``, which is tried only where the file states that or ``[M+H]+``."""
LONE_LOSSES = 0.5
"""Of the ions that lost a part in the source, the share that no other ion vouches for. It is chosen, not fitted."""
IMPOSSIBLE = -1e3
"""Log odds."""
_PROTONATED, _BARE = parse_adduct("[M+H]+"), parse_adduct("[M]+")
_STATED_CATION = 5.0  # log odds for a stated [M]+, which outweigh the rarity of cations
_USUAL_SPREAD = 2.5  # ppm, at a tolerance of 10
_LIGHT_MZ = 80.0  # below this, errors are constant in dalton rather than in ppm


class AdductOptions(NamedTuple):
    """Features that state and may be the same adducts share a row of the tables, which have a column per adduct."""

    adducts: list[Adduct]
    rows: np.ndarray
    """Each feature's."""
    stated: np.ndarray
    weights: np.ndarray
    """0 for an adduct that is not searched; above 1 for a stated ``[M]+``, against the ``[M+H]+`` that it allows."""

    @classmethod
    def of(cls, features: Sequence[Feature], windows: Windows) -> AdductOptions:
        kinds: dict[tuple[str, int, int, bool], int] = {}
        rows = np.array(
            [kinds.setdefault((f.adduct, f.polarity, f.charge, not f.fault), len(kinds)) for f in features], int
        )
        stated, weights = np.zeros((2, len(kinds), len(windows.adducts)))
        weights[rows[windows.feature], windows.adduct] = 1
        for row, first in enumerate(np.unique(rows, return_index=True)[1]):
            if features[first].adduct and weights[row].any():
                columns = list(map(windows.adducts.index, stated_adducts(features[first])))
                stated[row, columns] = 1
                if parse_adduct(features[first].adduct) == _BARE:
                    weights[row, windows.adducts.index(_BARE)] = np.exp(_STATED_CATION)
        return cls(windows.adducts, rows, stated > 0, weights)

    @property
    def counted_as(self) -> np.ndarray:
        """Each adduct's column of the shares. ``[M]+`` has that of ``[M+H]+``, since the prior makes cations rare."""
        alias = {_BARE: _PROTONATED} if _PROTONATED in self.adducts else {}
        return np.array([self.adducts.index(alias.get(adduct, adduct)) for adduct in self.adducts], int)

    def usual_shares(self, trust: float = USUAL_TRUST) -> np.ndarray:
        """The stated adduct gets the share ``trust``, and all share the rest by their usual frequencies."""
        fold = np.eye(len(self.adducts))[self.counted_as]
        stated, usual = self.stated @ fold > 0, (self.weights @ fold > 0) * np.exp(log_frequencies(self.adducts))
        usual /= np.maximum(usual.sum(1, keepdims=True), 1e-30)
        return np.where(stated.any(1, keepdims=True), trust * stated + (1 - trust) * usual, usual)

    def with_usual_losses(self, shares: np.ndarray) -> np.ndarray:
        """No spectrum shows what was lost in the source, so a study cannot tell how often that happens.

        Where no adduct is stated, the (de)protonated molecule and its losses divide their share in a fixed way.
        """
        losing = np.array([adduct.loses_atoms for adduct in self.adducts], bool)
        plain = np.array([a.multiplier == abs(a.charge) == 1 and not a.carrier.any() for a in self.adducts], bool)
        family = plain * np.array([adduct.polarity for adduct in self.adducts])
        alike = (np.outer(family, family) > 0) | np.eye(len(family), dtype=bool)
        usual = self.usual_shares() * np.where(losing, LONE_LOSSES, 1)
        divided = shares @ alike * usual / np.maximum(usual @ alike, 1e-30)
        return np.where(self.stated.any(1, keepdims=True), shares, divided)

    def log_odds(self, shares: np.ndarray) -> np.ndarray:
        """(features, adducts)."""
        odds = shares[:, self.counted_as] * self.weights
        return np.log(odds, out=np.full(odds.shape, IMPOSSIBLE), where=odds > 0)[self.rows]


class Precursors(NamedTuple):
    """Of some features."""

    options: AdductOptions
    mz: np.ndarray
    rounding: np.ndarray
    """In ppm."""
    patterns: np.ndarray
    """The heights of M+1 and M+2."""
    usual_spread: float

    @classmethod
    def of(cls, features: Sequence[Feature], windows: Windows, tolerance: float) -> Precursors:
        mz, rounding = (
            np.array([(np.nan if f.fault else f.precursor_mz, f.rounding) for f in features], float).reshape(-1, 2).T
        )
        patterns = np.array([observed_ratios(feature) for feature in features]).reshape(-1, 2)
        usual_spread = _USUAL_SPREAD * max(tolerance / 10, 1)
        return cls(AdductOptions.of(features, windows), mz, 1e6 * rounding / mz, patterns, usual_spread)

    def take(self, features: np.ndarray) -> Precursors:
        options = self.options._replace(rows=self.options.rows[features])
        mz, rounding, patterns = self.mz[features], self.rounding[features], self.patterns[features]
        return Precursors(options, mz, rounding, patterns, self.usual_spread)

    @property
    def adducts(self) -> list[Adduct]:
        return self.options.adducts

    @property
    def adduct_odds(self) -> np.ndarray:
        """(features, adducts), before the study has shown its habits."""
        return self.options.log_odds(self.options.usual_shares())

    @property
    def widening(self) -> np.ndarray:
        return np.hypot(1, _LIGHT_MZ / self.mz)

    def spreads(self, at_high_mz: np.ndarray | None = None) -> np.ndarray:
        """The scale of each precursor's error, in ppm."""
        return np.hypot((self.usual_spread if at_high_mz is None else at_high_mz) * self.widening, self.rounding)

    def errors(self, features: np.ndarray, formulas: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """In ppm. ``formulas`` are those of M, and ``chosen`` indexes the adducts."""
        terms = np.array([(a.multiplier, a.shift, abs(a.charge)) for a in self.adducts], float).reshape(-1, 3)
        multipliers, shifts, charges = terms[chosen].T
        return 1e6 * (self.mz[features] * charges / (multipliers * (formulas @ MASSES) + shifts) - 1)


def mass_fit(deviations: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """The log density of errors in ppm."""
    return np.log(student_t.density(deviations / spreads) / spreads)


def radical_odds(formulas: np.ndarray, adducts: list[Adduct], chosen: np.ndarray) -> np.ndarray:
    bare = np.array([not any(adduct.change) for adduct in adducts], bool)[chosen]
    bare[bare] = formulas[bare] @ UNSATURATION % 2 == 0
    return RADICAL * bare
