"""Library spectra as a study would have recorded them, with the formulas that compete for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from matchms_moleranker.candidates.search import Windows
from matchms_moleranker.chemistry.adducts import DEFAULT_ADDUCTS, Adduct, log_frequencies, parse_adduct
from matchms_moleranker.chemistry.elements import C, H, N, O, formula_keys
from matchms_moleranker.formulas.hypotheses import Shortlist, shortlist_formulas
from matchms_moleranker.formulas.peaks import Peaks
from matchms_moleranker.formulas.precursors import Precursors, mass_fit
from matchms_moleranker.formulas.prior import PriorTables
from matchms_moleranker.formulas.scoring import BACKGROUND, STRAY_SHARE
from matchms_moleranker.settings import Settings
from matchms_moleranker.study import Feature
from matchms_moleranker.training.library import Library
from matchms_moleranker.training.ranker.towers import degrade

_NEGATIVE_SHARE = 0.33
_FEW_IONS = 300  # with this many real ions of an adduct, half its examples are stand-ins
_STATED, _STATED_WRONGLY, _UNCHARGED = 0.4, 0.1, 0.1
_DEGRADED, _SPARSE, _CHIMERIC = 0.55, 0.2, 0.25
_SAME_ION, _LIGHTEST_PEAK = 0.01, 40  # dalton
_ANIONS = "[M+HCOO]-", "[M+CH3COO]-", "[M+Cl]-"


class Example(NamedTuple):
    feature: Feature
    formula: np.ndarray
    adduct: Adduct
    spread: float
    """Of the noise on its precursor, in ppm."""


@dataclass(frozen=True)
class Examples:
    """Adducts come as often as in a study, and the members of a homologous series less often than other molecules."""

    library: Library

    @cached_property
    def formulas(self) -> np.ndarray:
        return self.library.molecules.formulas[self.library.rows]

    @cached_property
    def _options(self) -> tuple[np.ndarray, list[Adduct], np.ndarray]:
        """Pairs of a group of the library and the adduct that it is shown as, with their chances."""
        library, adducts = self.library, list(map(parse_adduct, DEFAULT_ADDUCTS))
        series = self.formulas.copy()
        series[:, H], series[:, C] = series[:, H] - 2 * series[:, C], 0
        names = np.array([adduct.name for adduct in library.adducts])
        labs = np.array([sources[0] for sources in library.sources] or [""] * len(names))
        weights = pd.Series(names).groupby([formula_keys(series), names, labs]).transform("size").to_numpy() ** -0.5
        shares = np.exp(log_frequencies(adducts))
        shares[DEFAULT_ADDUCTS.index("[M]+")] = max(np.mean(names == "[M]+"), 1e-3)
        losing = np.array([adduct.loses_atoms for adduct in adducts])
        shares[losing] /= 4  # they teach the network nothing of their own, and libraries have few
        positive = np.array([adduct.polarity > 0 for adduct in adducts])
        shares *= np.where(
            positive, (1 - _NEGATIVE_SHARE) / shares[positive].sum(), _NEGATIVE_SHARE / shares[~positive].sum()
        )
        groups, shown, chances = [], [], []
        for adduct, share in zip(adducts, shares, strict=True):
            real, standing_in = weights * (names == adduct.name), weights * self._stand_ins(adduct, names)
            own = real * np.count_nonzero(real) / max(real.sum(), 1) + standing_in * _FEW_IONS / max(
                standing_in.sum(), 1e-9
            )
            groups += np.flatnonzero(own).tolist()
            shown += [adduct] * np.count_nonzero(own)
            chances += (share * own[own > 0] / max(own.sum(), 1)).tolist()
        return np.array(groups), shown, np.array(chances) / sum(chances)

    def _stand_ins(self, adduct: Adduct, names: np.ndarray) -> np.ndarray:
        """How well each group's spectra pass for those of the adduct, which falls apart to the same ions."""
        nitrogens, oxygens, masses = self.formulas[:, N], self.formulas[:, O], self.library.masses
        source = names == ("[M+Na]+" if adduct.name == "[2M+Na]+" else "[M+H]+" if adduct.polarity > 0 else "[M-H]-")
        if adduct.multiplier > 1 or abs(adduct.charge) > 1:
            return source * ((masses < 500) if adduct.multiplier > 1 else (masses > 500))
        if adduct.name not in ("[M+NH4]+", *_ANIONS):
            return np.zeros(len(names))
        # Molecules that are no base or acid need such an adduct, and one anion serves as well as another.
        weights = source * np.clip(oxygens - 1, 0, 8) / (1 + 2 * nitrogens) ** 1.5
        others = np.isin(names, _ANIONS) & (names != adduct.name) & (adduct.polarity < 0)
        return weights / max(weights.sum(), 1) + others / max(others.sum(), 1)

    def draw(self, count: int, rng: np.random.Generator) -> list[Example]:
        groups, adducts, chances = self._options
        return [self._example(groups[row], adducts[row], rng) for row in rng.choice(len(groups), count, p=chances)]

    def _example(self, group: int, adduct: Adduct, rng: np.random.Generator) -> Example:
        library = self.library
        feature = library.draw(group, rng, merge=0.3, stand_in=0)
        if adduct != library.adducts[group]:
            feature = _as_adduct(feature, adduct, library.masses[group], rng)
        if rng.random() < _CHIMERIC:
            feature = _with_strangers(feature, library.draw(int(rng.integers(len(library.rows))), rng, 0, 0), rng)
        if rng.random() < _DEGRADED:
            feature = degrade(feature, rng)
        mz, heights = feature.peaks.T
        if rng.random() < _SPARSE:
            strongest = np.argsort(-heights)[: rng.integers(8)]
            mz, heights = mz[strongest], heights[strongest]
        # Some libraries give calculated values, which no spectrum of a study has.
        noise = 1e-6 * (mz + 100) * (rng.normal(0, 1) + 10 ** rng.uniform(-0.7, 0.3) * rng.standard_t(4, len(mz)))
        spread, precursor = 10 ** rng.uniform(-0.1, 0.45), feature.precursor_mz
        if rng.random() < STRAY_SHARE:
            shift = 1e-6 * precursor * rng.uniform(15, 100) * rng.choice([-1, 1])
            precursor, noise = precursor + shift, noise + shift * (mz > rng.uniform(0, precursor))
        stated = adduct.name if rng.random() < _STATED else ""
        if stated and rng.random() < _STATED_WRONGLY:
            stated = "[M+H]+" if adduct.polarity > 0 else "[M-H]-"
        measured = replace(
            feature,
            precursor_mz=precursor * (1 + 1e-6 * spread * rng.normal()),
            peaks=np.c_[mz + noise, heights][np.argsort(mz + noise)],
            adduct=stated,
            charge=abs(adduct.charge) * (rng.random() > _UNCHARGED or abs(adduct.charge) > 1),
        )
        return Example(measured, self.formulas[group], adduct, spread)


def _as_adduct(feature: Feature, adduct: Adduct, mass: float, rng: np.random.Generator) -> Feature:
    mz, peaks, source = adduct.mz(mass), feature.peaks.copy(), parse_adduct(feature.adduct)
    intact = abs(peaks[:, 0] - feature.precursor_mz) < _SAME_ION
    if source.name in _ANIONS:
        peaks[intact | (abs(peaks[:, 0] - source.shift) < _SAME_ION), 0] += mz - feature.precursor_mz
    elif abs(adduct.charge) > 1:
        peaks[intact, 0] = mz
    else:
        peaks[intact, 1] *= 10 ** rng.uniform(-1.5, 0)
        for position, chance in (feature.precursor_mz, 0.3 * ~intact.any()), (mz, 0.4), (adduct.shift, 0.1):
            if rng.random() < chance and position > _LIGHTEST_PEAK:
                peaks = np.r_[peaks, [[position, 10 ** rng.uniform(-2, 0)]]]
    return replace(feature, precursor_mz=mz, peaks=peaks)


def _with_strangers(feature: Feature, other: Feature, rng: np.random.Generator) -> Feature:
    """As if another compound had been isolated too."""
    strangers = other.peaks[other.peaks[:, 0] < feature.precursor_mz - 1] * [1, 10 ** rng.uniform(-2.5, 0)]
    return replace(feature, peaks=np.r_[feature.peaks, strangers]) if other.polarity == feature.polarity else feature


class Contest(NamedTuple):
    """The hypotheses of some examples."""

    shortlist: Shortlist
    adducts: list[Adduct]
    scores: np.ndarray
    """Without the network's part."""
    right: np.ndarray
    none: np.ndarray
    """Each example's score for "none of these"."""

    @classmethod
    def of(cls, examples: Sequence[Example], tables: PriorTables) -> Contest:
        features, settings = [example.feature for example in examples], Settings()
        windows = Windows.of(features, settings)
        precursors = Precursors.of(features, windows, settings.tolerance)
        shortlist, rest = shortlist_formulas(tables, precursors, windows, Peaks.of(features))
        found, spreads = shortlist.hypotheses, precursors.spreads(np.array([example.spread for example in examples]))
        scores = found.odds + precursors.adduct_odds[found.feature, found.adduct]
        scores += mass_fit(found.error, spreads[found.feature])
        formulas = formula_keys(np.array([example.formula for example in examples]))
        adducts = np.array([[adduct == example.adduct for adduct in windows.adducts] for example in examples], bool)
        right = (formula_keys(found.formulas) == formulas[found.feature]) & adducts[found.feature, found.adduct]
        return cls(shortlist, windows.adducts, scores, right, np.log(rest + np.exp(BACKGROUND)))
