"""From links to compounds: isotope peaks first, then adducts that agree on one mass, then in-source fragments."""

from collections import defaultdict

import numpy as np
from scipy.special import expit

from matchms_moleranker.compounds.links import FRAGMENTS, ISOTOPE_SHIFTS, Kind, Linker, Links
from matchms_moleranker.compounds.record import Compounds

_CONFIRMED = 1.5
"""The log odds that a further adduct gains once two ions have agreed on the molecule's mass."""
_PARTNER_GAIN, _SURE = 8.0, 3.0
"""The log odds that one more ion adds to a reading, before its adduct counts; less if its link is below ``_SURE``."""
_USUAL_EXCESS, _EXCESS_WEIGHT = 2.0, 2.0
"""An ion that far outweighs its source is more often a molecule, and the source some cluster of it."""


def group_ions(linker: Linker, links: Links, order: np.ndarray) -> Compounds:
    """``order`` breaks ties between features."""
    links = links.take(links.log_odds + _CONFIRMED * (links.kind == Kind.ADDUCT) > 0)
    links = links.take(np.lexsort((order[links.source], order[links.ion], -links.strength, -links.log_odds.round(4))))
    groups = _Groups(linker)
    groups.add_isotopes(links.take(np.isin(links.kind, list(ISOTOPE_SHIFTS))))
    links = links.take(groups.is_monoisotopic[links.ion] & groups.is_monoisotopic[links.source])
    groups.add_adducts(links.take(links.kind == Kind.ADDUCT), order)
    groups.add_fragments(links.take(np.isin(links.kind, FRAGMENTS)))
    return groups.compounds(order)


class _Groups:
    """Features that are merged step by step. The arrays are those of ``Compounds``."""

    def __init__(self, linker: Linker) -> None:
        self.linker, size = linker, len(linker.usable)
        self.members = [[feature] for feature in range(size)]
        """For each feature, the list that its whole group shares."""
        self.monoisotopic, self.whole = np.arange(size), np.arange(size)
        self.isotope_shift, self.adduct, self.log_odds = np.zeros(size), np.full(size, -1), np.full(size, np.inf)

    @property
    def is_monoisotopic(self) -> np.ndarray:
        return self.isotope_shift == 0

    def merge(self, ion: int, source: int, log_odds: float) -> bool:
        """Put the ion's group into the source's, if all their features go together."""
        own, other = self.members[ion], self.members[source]
        if log_odds <= 0 or own is other or not self.linker.elution.go_together(own, other):
            return False
        other += own
        for feature in own:
            self.members[feature] = other
        self.log_odds[own] = np.minimum(self.log_odds[own], log_odds)
        return True

    def add_isotopes(self, links: Links) -> None:
        """By rising m/z, so that a source has its own place before its isotope peaks come."""
        links = links.take(np.argsort(self.linker.elution.precursors.mz[links.ion], kind="stable"))
        for ion, source, kind, log_odds in zip(links.ion, links.source, links.kind, links.log_odds, strict=True):
            if not self.isotope_shift[ion] and self.merge(ion, source, log_odds):
                self.monoisotopic[ion] = self.monoisotopic[source]
                self.isotope_shift[ion] = self.isotope_shift[source] + ISOTOPE_SHIFTS[kind]

    def add_adducts(self, links: Links, order: np.ndarray) -> None:
        """A reading is a feature as one adduct. Those with the most and likeliest partners gather theirs first."""
        partners: dict[tuple[int, int], list[tuple[int, int, float]]] = defaultdict(list)
        columns = (column.tolist() for column in (links.ion, links.source, links.adducts, links.log_odds))
        for ion, source, (ion_adduct, source_adduct), log_odds in zip(*columns, strict=True):
            partners[ion, ion_adduct].append((source, source_adduct, log_odds))
            partners[source, source_adduct].append((ion, ion_adduct, log_odds))
        log_beliefs, totals = self.linker.log_beliefs.T, self.linker.elution.areas.sum(1)

        def merit(reading: tuple[int, int]) -> tuple[float, int]:
            """The most abundant ion's adduct counts twice. Without a table, the reading's own does."""
            best = {adduct: (feature, log_odds) for feature, adduct, log_odds in reversed(partners[reading])}
            ions = [reading, *((feature, adduct) for adduct, (feature, _) in best.items())]
            links = sum(_PARTNER_GAIN + min(log_odds - _SURE, 0) for _, log_odds in best.values())
            adducts = sum(log_beliefs[ion] for ion in [*ions, max(ions, key=lambda ion: totals[ion[0]])])
            return -round(links + adducts, 4), order[reading[0]]

        for first in sorted(partners, key=merit):
            readings = [first] if self.adduct[first[0]] < 0 else []
            for reading in readings:  # which grows
                for feature, adduct, log_odds in partners[reading]:
                    free = self.adduct[feature] < 0 and all(adduct != taken for _, taken in readings)
                    if free and self.merge(feature, first[0], log_odds + _CONFIRMED * (len(readings) > 1)):
                        self.adduct[feature], self.adduct[first[0]] = adduct, first[1]
                        self.log_odds[first[0]] = log_odds if len(readings) == 1 else self.log_odds[first[0]]
                        readings.append((feature, adduct))

    def add_fragments(self, links: Links) -> None:
        """A group becomes fragments by way of its heaviest ion, unless it shows itself to be a whole molecule."""
        mz, attached = self.linker.elution.precursors.mz, np.append(self.linker.odds.attached, False)
        totals = self.linker.elution.areas.sum(1)
        for ion, source, log_odds in zip(links.ion, links.source, links.log_odds, strict=True):
            own = [feature for feature in self.members[ion] if not self.isotope_shift[feature]]
            if self.whole[ion] != ion or mz[own].max() > mz[ion] or attached[self.adduct[own]].any():
                continue
            if self.adduct[source] >= 0 and self.linker.odds.adducts[self.adduct[source]].multiplier > 1:
                continue  # it may be a cluster of two different molecules
            log_odds += min(self.linker.own.as_fragment(feature, self.members[source]) for feature in own)
            if highest := totals[[f for f in self.members[source] if self.whole[f] == f]].max():
                log_odds -= _EXCESS_WEIGHT * np.log(max(totals[own].max() / highest / _USUAL_EXCESS, 1))
            if self.merge(ion, source, log_odds):
                self.whole[own], self.adduct[own] = self.whole[source], -1

    def compounds(self, order: np.ndarray) -> Compounds:
        """The representative is a whole ion with a spectrum: the more peaks and the commoner its adduct, the better."""
        linker, everyone = self.linker, np.arange(len(order))
        peaks, whole = np.diff(linker.spectra.offsets), self.whole[self.monoisotopic]
        merit = np.append(linker.odds.log_frequencies, 0)[self.adduct] + np.log1p(peaks)
        searched = np.append(linker.own.searched, np.ones((1, len(order)), bool), 0)[self.adduct, everyone]
        place = np.lexsort((order, -merit, peaks == 0, ~searched, whole != everyone)).argsort()
        representative = np.array([min(members, key=place.__getitem__) for members in self.members], np.int64)
        # Losses are counted from the representative where they can be, so that they read as its adduct's do.
        mz, plain = linker.elution.precursors.mz, ~np.append(linker.odds.attached, False)[self.adduct]
        recounted = (
            (whole != self.monoisotopic) & plain[whole] & plain[representative] & (mz[representative] > mz[whole])
        )
        whole = np.where(recounted, representative, whole)
        certainty = np.where(representative == everyone, 1, expit(self.log_odds))
        agreeing = np.where(self.adduct >= 0, linker.own.by_adduct[self.adduct, everyone], 0)
        trust = certainty + (1 - certainty) * np.minimum(agreeing, 1)
        columns = representative, self.monoisotopic, self.isotope_shift, whole, self.adduct, certainty, trust
        return Compounds(*columns, linker.elution.precursors.mz, linker.tolerances, linker.odds)
