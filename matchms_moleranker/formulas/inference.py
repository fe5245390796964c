"""The stage that ranks the formulas of a whole study, and the rating of any further formula beside them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from matchms_moleranker.chemistry.adducts import Adduct
from matchms_moleranker.chemistry.elements import formula_keys
from matchms_moleranker.formulas import habits
from matchms_moleranker.formulas.hypotheses import Hypotheses
from matchms_moleranker.formulas.inquiry import Inquiry, likeliest
from matchms_moleranker.formulas.precursors import IMPOSSIBLE
from matchms_moleranker.formulas.record import RankedFormulas, feature_keys
from matchms_moleranker.formulas.relatives import votes_of_ions, votes_of_spectra
from matchms_moleranker.formulas.stated import fitting_formulas
from matchms_moleranker.graph.edges import Edges
from matchms_moleranker.graph.ion_identity import adduct_pairs
from matchms_moleranker.settings import Settings, as_names
from matchms_moleranker.study import Study

_KEPT, _LEAST_KEPT = 10, 1e-3
_GIVEN = 200.0  # log odds for a formula that the user gives, against "none of these"


def infer_formulas(
    study: Study,
    settings: Settings,
    given: Mapping[int, np.ndarray] | None = None,
    edges: Callable[[], Mapping[str, Edges]] = dict,
) -> RankedFormulas:
    """Rank the formulas and adducts of every feature of a checked study, with no database.

    ``given`` has the user's formulas for some features. Where any of them fits the precursor, no other is tried.
    ``edges`` gives the graph by relation, and is called as late as possible, so that it can be built meanwhile.
    """
    inquiry, size = Inquiry(study.features, settings), len(study.features)
    (found, rest), precursors, is_given = inquiry.search(), inquiry.precursors, np.zeros(size, bool)
    if given:
        own = inquiry.score(*fitting_formulas(given, inquiry.windows, precursors))[0]
        is_given[own.feature], rest[own.feature] = True, np.nan
        found = Hypotheses.join([found.take(~is_given[found.feature]), own._replace(odds=own.odds + _GIVEN)])
        found = found.take(np.argsort(found.feature, kind="stable"))

    expected, none = habits.learn_habits(precursors, np.array([f.polarity for f in study.features]), found, rest)
    contest = _Contest(found, found.odds + habits.precursor_odds(found, expected), none)
    if precursors.patterns.any():
        scales = np.full(size, habits.learn_isotope_scale(precursors, found, contest.beliefs))
        contest = contest.deciding(habits.isotope_odds(precursors, found, scales))
        expected = replace(expected, isotope_scale=scales)
    if settings.graph and "ion_identity" not in as_names(settings.without):
        pairs = adduct_pairs(study, precursors.adducts)
        contest = contest.adding(votes_of_ions(pairs, precursors.adducts, found, contest.beliefs))
    if (spectral := edges().get("spectral")) is not None:
        contest = contest.adding(*votes_of_spectra(spectral, precursors, expected.spread, found, contest.beliefs))

    beliefs, totals = habits.posterior(contest.scores, found.feature, contest.none)
    expected = replace(expected, log_total=np.where(np.isfinite(rest) | is_given, totals, np.nan), given=is_given)
    kept = likeliest(beliefs, found.feature, _KEPT, _LEAST_KEPT) | is_given[found.feature]
    return RankedFormulas(precursors.adducts, *found.take(kept)[:4], expectations=expected).ranked_by(beliefs[kept])


class _Contest(NamedTuple):
    found: Hypotheses
    scores: np.ndarray
    none: np.ndarray
    """Each feature's score for none of its hypotheses."""

    @property
    def beliefs(self) -> np.ndarray:
        return habits.posterior(self.scores, self.found.feature, self.none)[0]

    def adding(self, odds: np.ndarray, for_none: np.ndarray | float = 0.0) -> _Contest:
        return _Contest(self.found, self.scores + odds, self.none + for_none)

    def deciding(self, odds: np.ndarray) -> _Contest:
        """With evidence that compares the hypotheses, and leaves "none of these" as likely as it was."""
        owners, beliefs, size = self.found.feature, self.beliefs, len(self.none)
        before, after = (np.bincount(owners, own, size) + 1e-300 for own in (beliefs, beliefs * np.exp(odds)))
        return self.adding(odds, np.log(after / before))


class Rating(NamedTuple):
    log_probabilities: np.ndarray
    """Among all formulas of the feature; NaN if those were not searched."""
    peak_odds: np.ndarray
    log_priors: np.ndarray


def rate_formulas(study: Study, settings: Settings, ranked: RankedFormulas, others: RankedFormulas) -> Rating:
    """Set ``others`` beside the study's ``ranked`` formulas. They may have any elements and any error."""
    inquiry, expected, feature = Inquiry(study.features, settings), ranked.expectations, others.feature
    found, priors = inquiry.score(feature, others.formulas, _renumbered(others, inquiry.windows.adducts))
    isotopes = habits.isotope_odds(inquiry.precursors, found, expected.isotope_scale)
    found = found._replace(adduct=_renumbered(others, ranked.adducts))
    odds = found.odds + habits.precursor_odds(found, expected) + isotopes - expected.log_total[feature]
    # An unranked formula has no share of the total yet, and none at all beside the user's.
    log_probabilities = np.where(expected.given[feature], IMPOSSIBLE, log_expit(odds))
    keys, others_keys = (feature_keys(own.feature, formula_keys(own.formulas) + own.adduct) for own in (ranked, found))
    _, row, place = np.intersect1d(keys, others_keys, return_indices=True)
    log_probabilities[place] = np.log(ranked.probability[row] + 1e-300)
    return Rating(log_probabilities, found.odds - priors, priors)


def _renumbered(formulas: RankedFormulas, adducts: list[Adduct]) -> np.ndarray:
    """Each row's place in another list of adducts."""
    used, place = np.unique(formulas.adduct, return_inverse=True)
    return np.array([adducts.index(formulas.adducts[number]) for number in used], np.int64)[place]
