"""Compare the fragments that the rules expect of each lipid of the right mass with the peaks of a spectrum."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from matchms_moleranker.candidates.search import possible_adducts, stated_adducts
from matchms_moleranker.check import fragments as common
from matchms_moleranker.chemistry.adducts import parse_adduct
from matchms_moleranker.inference.models import Model, model_of
from matchms_moleranker.lipids.catalogue import HEAD, NO_CHAIN, REPEAT, Combinations, Fragments, catalogue
from matchms_moleranker.lipids.rules import DEMETHYLATED
from matchms_moleranker.numerics import student_t
from matchms_moleranker.numerics.segments import expand_ranges, rows_between
from matchms_moleranker.runtime.kernels import kernel
from matchms_moleranker.settings import USUAL_PPM, Settings
from matchms_moleranker.spectra import MAX_PEAKS, Spectra, agreement, peak_spread, peak_tolerance
from matchms_moleranker.study import Feature

_GROUPS = [f"{part}_{tier}" for part in ("head", "chain") for tier in ("main", "usual", "minor")]
DESCRIPTORS = (
    *(f"found_{group}" for group in _GROUPS),
    *(f"missing_{group}" for group in _GROUPS),
    *("explained", "found_again", "unseen_chains"),
    *("stable", "further_chains", "log_peaks", "negative", "stranger", "constant"),
)
_FOUND, _MISSING, _EXPLAINED, _AGAIN, _UNSEEN = map(
    DESCRIPTORS.index, ("found_head_main", "missing_head_main", "explained", "found_again", "unseen_chains")
)
_TIERS = 3
_SEEN = 1.5  # what fragments must add to "found" before they count as a sign at all
_INTACT_ENOUGH = 0.2  # of the whole intensity

_STATED_LOG_ODDS = 1.0
_SPREADS_PER_TOLERANCE = 4
_BINS_PER_DALTON, _HEAVIEST_COMMON = 400, 600
_INDEXED_MZ = 1000


class Hypotheses(NamedTuple):
    """Pairs of a feature and a row of ``Catalogue.ions`` that fits its precursor, sorted by feature."""

    features: np.ndarray
    ions: np.ndarray
    log_priors: np.ndarray
    """From the form and the precursor's error."""


class Matches(NamedTuple):
    """For each hypothesis a row for its stranger, and then one for each combination of chains.

    The stranger has the same head group, but any mass and unknown chains: an isotope peak, an in-source fragment or a
    lipid without rules. It counts for "no such lipid", so that a head group alone cannot make a species certain.
    """

    hypotheses: np.ndarray
    combinations: np.ndarray
    """-1 for a stranger."""
    log_priors: np.ndarray
    """The hypothesis's, with the share of these chains."""
    descriptors: np.ndarray
    has_sign: np.ndarray
    """A mass alone makes no lipid: a fragment must be found, or a stable precursor must survive."""
    chains_seen: np.ndarray
    """Whether fragments show the chains, but for one that follows from the others."""


def find_hypotheses(features: Sequence[Feature], settings: Settings) -> Hypotheses:
    forms, ions = catalogue().forms, catalogue().ions
    usable = np.flatnonzero([not feature.fault and len(feature.peaks) > 0 for feature in features])
    features = [features[row] for row in usable.tolist()]
    mz, rounding = np.array([(feature.precursor_mz, feature.rounding) for feature in features]).reshape(-1, 2).T
    reach = 1e-6 * settings.tolerance * mz + rounding
    owner, ion = expand_ranges(*rows_between(ions.mz, mz - reach, mz + reach))
    adduct_odds = _adduct_log_odds(features, settings)[owner, forms.adducts[ions.forms[ion]]]
    spread = np.hypot(1e-6 * settings.tolerance * mz / _SPREADS_PER_TOLERANCE, rounding)[owner]
    usual_spread = 1e-6 * USUAL_PPM * mz[owner] / _SPREADS_PER_TOLERANCE
    mass_fit = student_t.log_fit((mz[owner] - ions.mz[ion]) / spread) - np.log(np.maximum(spread / usual_spread, 1))
    log_priors = forms.log_odds[ions.forms[ion]] + adduct_odds + mass_fit
    possible = np.isfinite(log_priors)
    return Hypotheses(usable[owner[possible]], ion[possible], log_priors[possible])


def _adduct_log_odds(features: Sequence[Feature], settings: Settings) -> np.ndarray:
    """(features, adducts of the catalogue): minus infinity for those that are not searched."""
    adducts, by_kind = catalogue().adducts, {}
    for kind, feature in {(f.adduct, f.polarity, f.charge): f for f in features}.items():
        possible, stated = possible_adducts(feature, settings), stated_adducts(feature)
        if parse_adduct("[M-H]-") in possible and not (stated and settings.bind_adducts):
            possible = [*possible, parse_adduct(DEMETHYLATED)]
        by_kind[kind] = [_STATED_LOG_ODDS * (own in stated) if own in possible else -np.inf for own in adducts]
    numbers = {kind: number for number, kind in enumerate(by_kind)}
    table = np.array(list(by_kind.values())).reshape(-1, len(adducts))
    return table[[numbers[f.adduct, f.polarity, f.charge] for f in features]]


def match(features: Sequence[Feature], hypotheses: Hypotheses, settings: Settings) -> Matches:
    adducts, forms, fragments, combinations, ions = catalogue()
    used, owners = np.unique(hypotheses.features, return_inverse=True)
    spectra = Spectra.of([features[row] for row in used.tolist()])
    hypothesis, combination = expand_ranges(ions.starts[hypotheses.ions] - 1, ions.stops[hypotheses.ions])
    spectrum, ion = owners[hypothesis], hypotheses.ions[hypothesis]
    form, stranger = ions.forms[ion], combination < ions.starts[ion]
    combination[stranger] = -1
    negative = np.array([adduct.polarity < 0 for adduct in adducts], np.int64)[forms.adducts[form]]

    values = np.zeros((len(hypothesis), len(DESCRIPTORS)), np.float32)
    lipids = _Lipids(spectrum, form, ions.masses[ion], combination, negative)
    _match(spectra, lipids, combinations, fragments, _chances(model_of(settings, common.MODEL)), values)

    sizes = np.diff(spectra.offsets)
    power = np.bincount(np.repeat(np.arange(len(sizes)), sizes), spectra.weights**2, len(sizes))
    intact = spectra.survival**2 > _INTACT_ENOUGH * (spectra.survival**2 + (1 - spectra.survival) ** 2 * power)
    log_peaks = np.log1p(sizes)[spectrum]
    values[:, _MISSING:_EXPLAINED] *= 1 + log_peaks[:, None]  # a rich spectrum has fewer excuses
    values[:, _EXPLAINED] /= np.maximum(power, 1e-12)[spectrum]
    further_chains = np.count_nonzero(combinations.codes[combination, 1:3], axis=1) * ~stranger  # none fitted has four
    context = forms.stable[form], further_chains, log_peaks, negative, stranger, np.ones(len(form))
    values[:, _UNSEEN + 1 :] = np.column_stack(context)

    of_species = hypotheses.log_priors[hypothesis] + combinations.log_shares[combination]
    log_priors = np.where(stranger, forms.log_odds[form], of_species)
    has_sign = (values[:, _FOUND:_MISSING].sum(1) >= _SEEN) | (forms.stable[form] & intact[spectrum])
    chains_seen = (values[:, _FOUND + _TIERS : _MISSING].sum(1) >= _SEEN) & (values[:, _UNSEEN] <= 1)
    return Matches(hypothesis, combination, log_priors, values, has_sign, chains_seen)


@lru_cache(2)
def _chances(model: Model) -> np.ndarray:
    """(bins of mass, fragment or loss, positive or negative): the share of all spectra that have such a strong peak."""
    known, last = common.common_fragments(model), _BINS_PER_DALTON * _HEAVIEST_COMMON
    table = np.zeros((last + 1, 2, 2), np.float32)
    for rounded in np.floor, np.ceil:
        bins = rounded(known.masses * _BINS_PER_DALTON).astype(int)
        np.add.at(table, bins[bins < last], common.STRONG_PEAKS * known.frequencies[bins < last])
    return table


class _Lipids(NamedTuple):
    spectra: np.ndarray
    forms: np.ndarray
    masses: np.ndarray
    combinations: np.ndarray
    negative: np.ndarray


@kernel
def _match(
    spectra: Spectra,
    lipids: _Lipids,
    combinations: Combinations,
    fragments: Fragments,
    chances: np.ndarray,
    out: np.ndarray,
) -> None:
    """The descriptors up to ``unseen_chains``. A peak counts once, by its height and by how seldom chance gives it."""
    first_peaks = np.empty(_INDEXED_MZ, np.int64)  # for each whole m/z, the first peak at or above it
    taken_by = np.empty(MAX_PEAKS, np.int64)
    spectrum, first, last, highest = -1, 0, 0, 0.0
    for row in range(len(out)):
        if lipids.spectra[row] != spectrum:
            spectrum = lipids.spectra[row]
            first, last, highest = spectra.offsets[spectrum], spectra.offsets[spectrum + 1], 0.0
            peak = first
            for whole in range(_INDEXED_MZ):
                while peak < last and spectra.mz[peak] < whole:
                    peak += 1
                first_peaks[whole] = peak
            for peak in range(first, last):
                highest, taken_by[peak - first] = max(highest, spectra.weights[peak]), -1
        form, combination = lipids.forms[row], lipids.combinations[row]
        precursor, blur = spectra.precursor_mz[spectrum], spectra.blur[spectrum]

        found = 0.0
        for place in range(-1, combinations.links.shape[1] if combination >= 0 else 0):
            link = HEAD if place < 0 else combinations.links[combination, place]
            if link == REPEAT:
                out[row, _AGAIN] += found
            if link in (NO_CHAIN, REPEAT):
                continue
            chain_mass, found = 0.0 if place < 0 else combinations.masses[combination, place], 0.0
            for fragment in range(fragments.offsets[form], fragments.offsets[form + 1]):
                if fragments.links[fragment] != link:
                    continue
                is_loss, group = fragments.is_loss[fragment], fragments.tiers[fragment] + (0 if place < 0 else _TIERS)
                mz = fragments.shifts[fragment] + (lipids.masses[row] - chain_mass if is_loss else chain_mass)

                reach, best, fit = blur * peak_tolerance(mz), -1, 0.0
                peak = first_peaks[min(max(int(mz - reach), 0), _INDEXED_MZ - 1)]
                while peak < last and spectra.mz[peak] < mz + reach:
                    if spectra.mz[peak] > mz - reach and taken_by[peak - first] != row:
                        own = np.sqrt(agreement((spectra.mz[peak] - mz) / blur, mz))
                        if best < 0 or own * spectra.weights[peak] > fit * spectra.weights[best]:
                            best, fit = peak, own
                    peak += 1
                out[row, _MISSING + group] += 1 - fit
                if best < 0:
                    continue

                taken_by[best - first] = row
                slot = min(int((abs(precursor - mz) if is_loss else mz) * _BINS_PER_DALTON + 0.5), len(chances) - 1)
                by_noise = 4 * blur * peak_spread(mz) * (last - first) / precursor
                log_rarity = -np.log(min(chances[slot, int(is_loss), lipids.negative[row]] + by_noise, 1.0))
                gain = fit * log_rarity * np.sqrt(spectra.weights[best] / highest)
                out[row, _FOUND + group] += gain
                out[row, _EXPLAINED] += fit * spectra.weights[best] ** 2
                found += gain
            if place >= 0 and found < _SEEN:
                out[row, _UNSEEN] += 1
