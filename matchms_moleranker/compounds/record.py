"""A study's features, grouped into compounds."""

from dataclasses import dataclass

import numpy as np

from matchms_moleranker.compounds.adducts import AdductOdds
from matchms_moleranker.graph.edges import Edges
from matchms_moleranker.numerics.segments import expand_ranges, rows_between
from matchms_moleranker.settings import Settings
from matchms_moleranker.study import Study

_LIGHTEST_MZ = 250  # below this, errors no longer shrink with the m/z


def precursor_tolerances(study: Study, settings: Settings) -> np.ndarray:
    """In dalton: how far each precursor may lie from where another feature says that it should."""
    mz, rounding = np.reshape([(feature.precursor_mz, feature.rounding) for feature in study.features], (-1, 2)).T
    return 1e-6 * settings.tolerance * np.fmax(mz, _LIGHTEST_MZ) + 2 * rounding


@dataclass(frozen=True)
class Compounds:
    """Each array has one row per feature. A compound goes by its representative feature, which holds its candidates."""

    representative: np.ndarray
    monoisotopic: np.ndarray
    """The feature of which this is an isotope peak, or itself."""
    isotope_shift: np.ndarray
    """In dalton, from that feature's ion."""
    whole: np.ndarray
    """The adduct's feature of which this is an in-source fragment, at whatever remove, or else ``monoisotopic``."""
    adduct: np.ndarray
    """Into ``odds``, for features that were grouped as adducts, else -1. A candidate may read them otherwise."""
    certainty: np.ndarray
    """The probability of the link that put the feature into its compound; 1 for a representative."""
    trust: np.ndarray
    """What stays of the compound's probabilities for this ion. Were its link false, its own hits might still agree."""
    mz: np.ndarray
    """Of the precursors, without the study's offset."""
    tolerances: np.ndarray
    """Of those, in dalton."""
    odds: AdductOdds

    @property
    def represents(self) -> np.ndarray:
        return self.representative == np.arange(len(self.representative))

    @property
    def is_isotope(self) -> np.ndarray:
        return self.isotope_shift > 0

    @property
    def is_fragment(self) -> np.ndarray:
        """Also true of a fragment's isotope peaks."""
        return self.whole != self.monoisotopic

    def further_ions(self, representatives: np.ndarray, chosen: np.ndarray | bool = True) -> tuple[np.ndarray, ...]:
        """For each other ion of these compounds that is ``chosen``: the place of its compound, and its feature."""
        ions = np.flatnonzero(~self.represents & chosen)
        ions = ions[np.argsort(self.representative[ions], kind="stable")]
        place, ion = expand_ranges(*rows_between(self.representative[ions], representatives, representatives))
        return place, ions[ion]

    def edges(self) -> Edges:
        """From each further ion to the feature that its label refers to."""
        ions = np.flatnonzero(~self.represents)
        target = np.select([self.is_isotope, self.is_fragment], [self.monoisotopic, self.whole], self.representative)
        return Edges(ions, target[ions], self.certainty[ions].astype(np.float32))

    def between(self, edges: Edges) -> Edges:
        """The strongest of the ``edges`` between each two compounds, as an edge of their representatives."""
        ends = self.representative[edges.source], self.representative[edges.target]
        moved = Edges(np.minimum(*ends), np.maximum(*ends), edges.weight)
        moved = moved.take(np.argsort(-moved.weight, kind="stable"))
        moved = moved.take(np.unique((moved.source << 32) + moved.target, return_index=True)[1])
        return moved.take(moved.source != moved.target)
