"""What a whole study shows of its precursors' errors, its adducts and its isotope patterns."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from matchms_moleranker.check.offsets import REFERENCE_MZ
from matchms_moleranker.formulas.hypotheses import Hypotheses
from matchms_moleranker.formulas.isotopes import HeightErrors, ion_patterns, pattern_fit
from matchms_moleranker.formulas.precursors import IMPOSSIBLE, USUAL_TRUST, AdductOptions, Precursors, mass_fit
from matchms_moleranker.formulas.record import Expectations
from matchms_moleranker.formulas.scoring import BACKGROUND, STRAY_SHARE
from matchms_moleranker.numerics.student_t import DEGREES

_ROUNDS = 8
_PRIOR_FEATURES = 4  # the usual values count as much as this many features
_LEAST_SPREAD = 0.6  # ppm
_ADDUCT_PRIOR_FEATURES = 20
_ADDUCT_CAUTION = 0.25  # the usual shares also count as this share of the features: spectra tell some adducts poorly
_STRAY_PRIOR_FEATURES, _STRAY_RANGE = 30, (0.01, 0.15)
_ROWS_PER_BATCH = 50_000
_ISOTOPE_SCALES = np.array([1.0, 1.5, 2.2, 3.3, 5.0, 8.0, 15.0])


def posterior(scores: np.ndarray, owners: np.ndarray, none: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's probability, and each owner's log total. ``none`` is each owner's score for none of its rows."""
    highest = none.copy()
    np.maximum.at(highest, owners, scores)
    sums = np.bincount(owners, np.exp(scores - highest[owners]), len(none)) + np.exp(none - highest)
    totals = np.log(sums) + highest
    return np.exp(scores - totals[owners]), totals


def usual_expectations(precursors: Precursors) -> Expectations:
    zeros = np.zeros(len(precursors.mz))
    return Expectations(zeros, precursors.spreads(), precursors.adduct_odds, zeros + 1, zeros + np.nan, zeros > 0)


def precursor_odds(found: Hypotheses, expected: Expectations) -> np.ndarray:
    """The log odds of each hypothesis's adduct and mass error."""
    fit = mass_fit(found.error - expected.drift[found.feature], expected.spread[found.feature])
    return fit + expected.adduct_odds[found.feature, found.adduct]


def learn_habits(
    precursors: Precursors, polarities: np.ndarray, found: Hypotheses, rest: np.ndarray
) -> tuple[Expectations, np.ndarray]:
    """By expectation maximisation (Saerens et al., Neural Comput. 2002). Each polarity has its own calibration.

    ``rest`` is each feature's score for the formulas that were cut, or NaN if none were searched. The second result is
    its score for none of ``found``, which adds the ions that no searched formula gives.
    """
    expected, options = usual_expectations(precursors), precursors.options
    exact = precursors.rounding < precursors.usual_spread
    searched, background = np.isfinite(rest), BACKGROUND
    rest = np.nan_to_num(rest, nan=IMPOSSIBLE)
    for _ in range(_ROUNDS):
        none = np.logaddexp(rest, background)
        beliefs, totals = posterior(found.odds + precursor_odds(found, expected), found.feature, none)
        strays = np.exp(background - totals[searched]).sum() + _STRAY_PRIOR_FEATURES * STRAY_SHARE
        share = np.clip(strays / (searched.sum() + _STRAY_PRIOR_FEATURES), *_STRAY_RANGE)
        background = BACKGROUND + logit(share) - logit(STRAY_SHARE)
        drift, widths = np.zeros((2, len(polarities)))
        for polarity in np.unique(polarities):
            own = polarities == polarity
            errors = _fit_errors(precursors, found, beliefs * (own & exact)[found.feature], expected)
            drift[own], widths[own] = errors[0][own], errors[1]
        adduct_odds = options.log_odds(_fit_shares(options, found, beliefs))
        expected = replace(expected, drift=drift, spread=precursors.spreads(widths), adduct_odds=adduct_odds)
    return expected, np.logaddexp(rest, background)


def _fit_errors(
    precursors: Precursors, found: Hypotheses, beliefs: np.ndarray, expected: Expectations
) -> tuple[np.ndarray, float]:
    """One step of a robust regression on m/z: each feature's drift, and the spread at high m/z."""
    feature, size = found.feature, len(precursors.mz)
    deviations, widening = found.error - expected.drift[feature], precursors.widening[feature]
    weights = beliefs * (DEGREES + 1) / (DEGREES + (deviations / expected.spread[feature]) ** 2) / widening**2
    mz = np.nan_to_num(precursors.mz, nan=REFERENCE_MZ).clip(60, 1000)
    basis = np.c_[np.ones(size), (mz - REFERENCE_MZ) / 500, REFERENCE_MZ / mz - 1]
    squares = basis.T * np.bincount(feature, weights, size) @ basis + _PRIOR_FEATURES * np.eye(3)
    drift = basis @ np.linalg.solve(squares, np.bincount(feature, weights * found.error, size) @ basis)
    scatter = weights @ deviations**2 + _PRIOR_FEATURES * precursors.usual_spread**2
    return drift, max(np.sqrt(scatter / (beliefs.sum() + _PRIOR_FEATURES)), _LEAST_SPREAD)


def _fit_shares(options: AdductOptions, found: Hypotheses, beliefs: np.ndarray) -> np.ndarray:
    """How often each adduct is right, for each stated one. Those that are seldom stated are trusted as the others."""
    cells = options.rows[found.feature] * len(options.adducts) + options.counted_as[found.adduct]
    counts = np.bincount(cells, beliefs, options.stated.size).reshape(options.stated.shape)
    right, stating = counts[options.stated].sum(), counts.sum(1) @ options.stated.any(1)
    trust = (right + _PRIOR_FEATURES * USUAL_TRUST) / (stating + _PRIOR_FEATURES)
    totals, usual = counts.sum(1, keepdims=True), options.usual_shares(trust)
    # The eluent makes an adduct common or rare, whatever is stated.
    seen, foreseen = (own.sum(0, where=~options.stated) for own in (counts, totals * usual))
    floor = _PRIOR_FEATURES + _ADDUCT_CAUTION * foreseen
    usual = np.where(options.stated, usual, usual * (seen + floor) / (foreseen + floor))
    usual /= np.maximum(usual.sum(1, keepdims=True), 1e-30)
    firmness = _ADDUCT_PRIOR_FEATURES + _ADDUCT_CAUTION * totals
    return options.with_usual_losses((counts + firmness * usual) / (totals + firmness))


def isotope_odds(precursors: Precursors, found: Hypotheses, scales: np.ndarray) -> np.ndarray:
    """The log likelihood of each feature's pattern, whose errors have the feature's scale."""
    odds, patterned = np.zeros(len(found.feature)), np.flatnonzero(precursors.patterns.any(1)[found.feature])
    for start in range(0, len(patterned), _ROWS_PER_BATCH):
        rows = patterned[start : start + _ROWS_PER_BATCH]
        expected = ion_patterns(found.formulas[rows], precursors.adducts, found.adduct[rows])
        odds[rows] = pattern_fit(precursors.patterns[found.feature[rows]], expected, scales[found.feature[rows]])
    return odds


def learn_isotope_scale(precursors: Precursors, found: Hypotheses, beliefs: np.ndarray) -> float:
    """The likeliest, given what all else says of the formulas. Some instruments and programs distort all patterns."""
    seen, size = np.count_nonzero(precursors.patterns, axis=1), len(precursors.mz)
    listed = np.bincount(found.feature, beliefs, size)
    telling = (seen > 0) & (listed > 0.5)
    fits = -_PRIOR_FEATURES * np.log(_ISOTOPE_SCALES)
    for place, scale in enumerate(_ISOTOPE_SCALES if telling.any() else ()):
        odds = isotope_odds(precursors, found, np.full(size, scale))
        likelihoods = np.bincount(found.feature, beliefs * np.exp(odds), size)[telling]
        matches = seen[telling].sum() * np.log(HeightErrors().density_of_match(scale))
        fits[place] += np.log(likelihoods + 1e-30).sum() + matches
    return _ISOTOPE_SCALES[fits.argmax()]
