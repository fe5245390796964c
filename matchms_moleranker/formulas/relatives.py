"""Related features vouch for each other's formulas, as in ZODIAC (Ludwig et al., Nat. Mach. Intell. 2020)."""

from typing import NamedTuple

import numpy as np

from matchms_moleranker.chemistry.adducts import Adduct
from matchms_moleranker.chemistry.elements import MASSES, formula_keys, parse_formula
from matchms_moleranker.formulas.hypotheses import DistinctIons, Hypotheses
from matchms_moleranker.formulas.precursors import LONE_LOSSES, Precursors
from matchms_moleranker.formulas.record import feature_keys
from matchms_moleranker.graph.edges import Edges
from matchms_moleranker.graph.ion_identity import AdductPairs
from matchms_moleranker.numerics.segments import expand_ranges, rows_between

_GAINS = (
    "H2", "H4", "O", "O2", "H2O", "CO", "CO2", "CH2O", "C2H2", "C2H2O", "C2H4O", "C4H8O2", "C3H6O", "C5H8", "CF2",
    "C2H6OSi", "C6H10O5", "C6H10O4", "C5H8O4", "C6H8O6", "SO3", "CH2", "C2H4", "C3H6", "C4H8", "C6H12", "C2H6", "C4H6",
)  # fmt: skip
"""By which molecules with similar spectra commonly differ: chain lengths, oxidation, conjugates and monomers."""
_STEPS = np.array(sorted((sign * parse_formula(text) for text in _GAINS for sign in (1, -1)), key=MASSES.dot))
_STEP_SPREADS = 4.0
_LEAST_BELIEF = 0.01  # for a hypothesis to vote
_MOST_IONS = 2  # whose votes add up
_ION_GAIN, _SPECTRUM_GAIN = 20.0, 10.0
"""The odds by which a formula gains if another ion of its molecule, or all related spectra, are sure of it."""


class _Links(NamedTuple):
    """The speaker's formulas vouch for the listener's."""

    listener: np.ndarray
    speaker: np.ndarray
    weight: np.ndarray


def votes_of_ions(pairs: AdductPairs, adducts: list[Adduct], found: Hypotheses, beliefs: np.ndarray) -> np.ndarray:
    """Co-eluting ions that give one mass have one formula. Gives log odds for each hypothesis."""
    links = _Links(*pairs.edges)
    link, row = _speeches(links, found, beliefs)
    said = np.flatnonzero(found.adduct[row] == pairs.target_adduct[link])
    link, row = link[said], row[said]
    keys = formula_keys(found.formulas)
    votes = _deliver(links, link, keys[row] + pairs.source_adduct[link], beliefs[row], found, keys + found.adduct)
    gains = _ION_GAIN / np.where([adduct.loses_atoms for adduct in adducts], LONE_LOSSES, 1)
    return np.log1p(gains[found.adduct] * np.minimum(votes, _MOST_IONS))


def votes_of_spectra(
    edges: Edges, precursors: Precursors, spreads: np.ndarray, found: Hypotheses, beliefs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Similar spectra whose precursors differ by a common step are of ions that do. They share one vote.

    It goes to the ion under every adduct: both spectra would look the same if both ions had lost water in the source.

    Gives log odds for each hypothesis, and for each feature's "none of these", for which a relative's doubt vouches.
    """
    (listener, speaker, weight), mz, size = edges.both_ways(), precursors.mz, len(precursors.mz)
    gaps = mz[listener] - mz[speaker]
    reach = 1e-6 * _STEP_SPREADS * np.hypot((spreads * mz)[listener], (spreads * mz)[speaker])
    edge, step = expand_ranges(*rows_between(_STEPS @ MASSES, gaps - reach, gaps + reach))
    shares = weight[edge] / np.maximum(np.bincount(listener[edge], weight[edge], size), 1)[listener[edge]]
    links = _Links(listener[edge], speaker[edge], shares)
    link, row = _speeches(links, found, beliefs)
    ions, ion = DistinctIons.of(found, precursors.adducts)
    keys = formula_keys(ions.formulas)[ion]
    votes = _deliver(links, link, keys[row] + formula_keys(_STEPS)[step[link]], beliefs[row], found, keys)
    doubts = 1 - np.bincount(found.feature, beliefs, size)
    none = np.bincount(links.listener, links.weight * doubts[links.speaker], size)
    return np.log1p(_SPECTRUM_GAIN * votes), np.log1p(_SPECTRUM_GAIN * none)


def _speeches(links: _Links, found: Hypotheses, beliefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a link and a likely hypothesis of its speaker."""
    likely = np.flatnonzero(beliefs >= _LEAST_BELIEF)
    link, place = expand_ranges(*rows_between(found.feature[likely], links.speaker, links.speaker))
    return link, likely[place]


def _deliver(
    links: _Links, link: np.ndarray, voted: np.ndarray, beliefs: np.ndarray, found: Hypotheses, keys: np.ndarray
) -> np.ndarray:
    """Each hypothesis's sum of votes. Each ``link`` brings a belief to those of its listener whose key is ``voted``."""
    addresses, vote = np.unique(feature_keys(links.listener[link], voted), return_inverse=True)
    sums = np.bincount(vote, links.weight[link] * beliefs, len(addresses) + 1)
    own = feature_keys(found.feature, keys)
    place = np.searchsorted(addresses, own)
    return sums[place] * (np.r_[addresses, -1][place] == own)
