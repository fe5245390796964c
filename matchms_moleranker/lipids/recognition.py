"""Tell which structures are lipids, and of which class and chains, for many structures at once.

A structure is cut into its backbone and its tails. The backbone holds the heteroatoms that link parts, and the carbons
beside them. A tail is a run of carbons, perhaps with oxygens, that hangs on one of those carbons, its anchor.
"""

from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra

from matchms_moleranker.chemistry.elements import C, N, O
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.chemistry.topology import BEGIN, DEGREE, ELEMENT, END, HYDROGENS, PI, RING
from matchms_moleranker.lipids.chains import USUAL_DOUBLE_BONDS, Link, decode, encode
from matchms_moleranker.lipids.classes import CLASSES, MOST_CHAINS
from matchms_moleranker.numerics.segments import first_rows

NO_CLASS = -1
USUAL_ISOMER, OTHER_ISOMER = 0.7, 0.15
"""The chance of the usual places of a chain's double bonds, or of a lysolipid's chain; and that of any other places."""
OXYGEN_PLACES = 0.5
"""The chance that a chain's further oxygens are where a record has them."""
_SHORTEST_TAIL = 7  # in carbons; only esters count with fewer
_LONGEST_TAIL = 45
_FEWEST_STRAIGHT = 5  # as in FA 8:0;O2
_FEWEST_CHAIN_BONDS = 2
_MOLECULES_PER_BATCH = 4000  # bounds the memory
_HASH_ROUNDS = 4
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Recognised(NamedTuple):
    """One row for each structure that has from one to ``MOST_CHAINS`` chains."""

    rows: np.ndarray
    backbones: np.ndarray
    """A hash of the structure without its tails."""
    classes: np.ndarray
    """``NO_CLASS`` if the backbone is that of none."""
    codes: np.ndarray
    """As ``Combinations.codes``."""
    isomer_shares: np.ndarray
    """The chance that a lipid with these chains has them, their double bonds and their oxygens in these places."""
    branched: np.ndarray


def recognise(molecules: Molecules) -> Recognised:
    rows = _may_be_lipids(molecules)
    batches = np.array_split(rows, len(rows) // _MOLECULES_PER_BATCH + 1)
    return Recognised(*map(np.concatenate, zip(*(_recognise_rows(molecules, own) for own in batches), strict=True)))


def _recognise_rows(molecules: Molecules, rows: np.ndarray) -> Recognised:
    found = _take_apart(molecules.take(rows))
    known = _known_backbones()
    described = [known.get(backbone, (NO_CLASS, 1.0)) for backbone in found.backbones.tolist()]
    classes, shares = np.array(described).reshape(-1, 2).T
    return found._replace(
        rows=rows[found.rows], classes=classes.astype(np.int64), isomer_shares=found.isomer_shares * shares
    )


def _may_be_lipids(molecules: Molecules) -> np.ndarray:
    """A quick sieve, by the unbranched carbons outside rings. Beside a ring, some of them must form a chain."""
    atoms, formulas, bonds = molecules.atoms, molecules.formulas, molecules.bonds
    straight = (atoms[:, ELEMENT] == C) & (atoms[:, DEGREE] <= 2) & (atoms[:, RING] == 0)
    first_atoms = np.repeat(molecules.atom_offsets[:-1], np.diff(molecules.bond_offsets))
    in_chain = straight[first_atoms + bonds[:, BEGIN]] & straight[first_atoms + bonds[:, END]]

    def count(chosen: np.ndarray, offsets: np.ndarray = molecules.atom_offsets) -> np.ndarray:
        return np.diff(np.searchsorted(np.flatnonzero(chosen), offsets))

    has_chain = (count(atoms[:, RING]) == 0) | (count(in_chain, molecules.bond_offsets) >= _FEWEST_CHAIN_BONDS)
    return np.flatnonzero((count(straight) >= _FEWEST_STRAIGHT) & has_chain & (formulas[:, O] + formulas[:, N] > 0))


@cache
def _known_backbones() -> dict[int, tuple[int, float]]:
    """The class of each, and the chance that the chains of that class take these places."""
    drawings = []
    for number, kind in enumerate(CLASSES):
        parts = kind.parts([pool.codes[pool.log_shares.argmax()] for pool in kind.pools])
        on_glycerol = kind.pools[0].link != Link.BASE
        orders = dict.fromkeys(permutations(parts)) if on_glycerol else [parts]
        drawings += [(number, kind.backbone.format(*order)) for order in orders]
    found = _take_apart(Molecules.from_table(prepare_structures([smiles for _, smiles in drawings])))
    by_class: dict[int, dict[int, None]] = {}
    for row, backbone in zip(found.rows.tolist(), found.backbones.tolist(), strict=True):
        by_class.setdefault(drawings[row][0], {})[backbone] = None
    return {
        backbone: (number, OTHER_ISOMER if place else USUAL_ISOMER if len(backbones) > 1 else 1.0)
        for number, backbones in by_class.items()
        for place, backbone in enumerate(backbones)
    }


class _Graph:
    """All the molecules as one graph, with each bond in both directions."""

    def __init__(self, molecules: Molecules) -> None:
        self.atoms = molecules.atoms.astype(np.int64)
        self.size = len(self.atoms)
        self.molecule = np.repeat(np.arange(molecules.size), np.diff(molecules.atom_offsets))
        first_atoms = np.repeat(molecules.atom_offsets[:-1], np.diff(molecules.bond_offsets))
        begin, end = first_atoms + molecules.bonds[:, BEGIN], first_atoms + molecules.bonds[:, END]
        self.source, self.target = np.r_[begin, end], np.r_[end, begin]
        self.carbon, self.oxygen = self.atoms[:, ELEMENT] == C, self.atoms[:, ELEMENT] == O
        self.end_oxygen = self.oxygen & (self.atoms[:, DEGREE] == 1)

    def neighbours(self, chosen: np.ndarray) -> np.ndarray:
        """How many of the chosen atoms each atom is bound to."""
        return np.bincount(self.source[chosen[self.target]], minlength=self.size)

    def within(self, chosen: np.ndarray) -> coo_array:
        """The bonds between chosen atoms."""
        kept = chosen[self.source] & chosen[self.target]
        return coo_array((np.ones(kept.sum()), (self.source[kept], self.target[kept])), (self.size, self.size))


def _backbone_atoms(graph: _Graph) -> np.ndarray:
    """In a molecule without any, such as a fatty acid, the first carboxyl carbon stands for the backbone."""
    epoxide_or_peroxide = graph.oxygen & ((graph.atoms[:, RING] == 3) | (graph.neighbours(graph.oxygen) > 0))
    linking = ~(graph.carbon | graph.end_oxygen | epoxide_or_peroxide)
    backbone = linking | (graph.carbon & (graph.neighbours(linking) > 0))
    carboxyls = np.flatnonzero(graph.carbon & (graph.neighbours(graph.end_oxygen) == 2))
    carboxyls = carboxyls[~np.isin(graph.molecule[carboxyls], graph.molecule[backbone])]
    backbone[carboxyls[first_rows(graph.molecule[carboxyls])]] = True
    return backbone


def _take_apart(molecules: Molecules) -> Recognised:
    """Without classes, and so without the chance of the backbone's own isomer."""
    graph = _Graph(molecules)
    atoms, backbone = graph.atoms, _backbone_atoms(graph)
    bonds = graph.within(~backbone).tocsr()
    piece = connected_components(bonds, directed=False)[1]
    joins = np.flatnonzero(backbone[graph.source] & ~backbone[graph.target])
    anchors, roots = graph.source[joins], graph.target[joins]

    def total(values: np.ndarray) -> np.ndarray:
        """Over the piece at each join."""
        return np.bincount(piece, values)[piece[roots]].astype(np.int64)

    carbons, oxygens = total(graph.carbon), total(graph.oxygen)
    branches = total(graph.carbon & (graph.neighbours(graph.carbon) > 2))
    is_acyl = (graph.neighbours(graph.end_oxygen & (atoms[:, PI] > 0)) > 0)[anchors]
    is_ester = is_acyl & (graph.neighbours(graph.oxygen & ~graph.end_oxygen) > 0)[anchors]
    hangs_free = np.bincount(piece[roots])[piece[roots]] == 1
    is_tail = hangs_free & graph.carbon[anchors] & (total(atoms[:, RING] > 3) == 0) & (branches <= 1)
    is_tail &= (carbons >= np.where(is_ester, 1, _SHORTEST_TAIL)) & (carbons + oxygens <= _LONGEST_TAIL)

    is_base = ~is_acyl & (graph.neighbours(atoms[:, ELEMENT] == N) > 0)[anchors]
    links = np.select([is_acyl, is_base], [Link.ACYL, Link.BASE], Link.ETHER)
    rings = (total(atoms[:, DEGREE]) + 1) // 2 - carbons - oxygens
    double_bonds = (total(atoms[:, PI]) + 1) // 2 + rings  # rounded up, since a vinyl ether's begins at the anchor
    codes = encode(carbons + 1 + is_base, double_bonds, oxygens + is_base)

    steps = dijkstra(bonds, indices=roots[is_tail], unweighted=True, min_only=True, limit=_LONGEST_TAIL)
    in_tail = np.isfinite(steps)
    unsaturated = total(np.exp2(np.where(in_tail & (atoms[:, PI] > 0), steps, -np.inf)))
    tails = np.flatnonzero(is_tail)
    shares = _chain_shares(links[tails], codes[tails], unsaturated[tails], branches[tails] > 0)
    hashes = _hash_backbones(graph, ~in_tail, anchors[tails])
    return _by_molecule(graph.molecule[anchors[tails]], links[tails], codes[tails], shares, branches[tails], hashes)


def _chain_shares(links: np.ndarray, codes: np.ndarray, unsaturated: np.ndarray, branched: np.ndarray) -> np.ndarray:
    """``unsaturated`` has a bit for each such atom of the tail, by its distance from the tail's first."""
    _, double_bonds, oxygens = decode(codes)
    chains = zip(links.tolist(), (codes - oxygens).tolist(), unsaturated.tolist(), strict=True)
    usual = np.array([chain in _usual_chains() for chain in chains], bool)
    shares = np.select([branched, double_bonds == 0, usual], [OTHER_ISOMER, 1.0, USUAL_ISOMER], OTHER_ISOMER)
    plain_oxygens = np.where(links == Link.BASE, 2, 0)
    return shares * np.where(oxygens > plain_oxygens, OXYGEN_PLACES, 1)


@cache
def _usual_chains() -> set[tuple[int, int, int]]:
    chains = set()
    for link, isomers in USUAL_DOUBLE_BONDS.items():
        first = 3 if link == Link.BASE else 2
        for (carbons, double_bonds), positions in isomers.items():
            places = [place for position in positions for place in (position, position + 1) if place >= first]
            chains.add((int(link), encode(carbons, double_bonds), sum(2 ** (place - first) for place in places)))
    return chains


def _hash_backbones(graph: _Graph, kept: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Morgan's algorithm. Hydrogens count neither on anchors, where vinyl ethers differ, nor on nitrogen: they move."""
    hydrogens = (graph.atoms[:, HYDROGENS] + 1) * (graph.atoms[:, ELEMENT] != N)
    hydrogens[anchors] = 0
    labels = (1 + graph.atoms[:, ELEMENT] + 100 * graph.atoms[:, DEGREE] + 1000 * hydrogens).astype(np.uint64)
    bonds = graph.within(kept).astype(np.uint64).tocsr()
    for _ in range(_HASH_ROUNDS):
        labels = _scrambled(labels)
        labels = labels * _ODD_MULTIPLIER + bonds @ labels
    return np.add.reduceat(_scrambled(labels) * kept, first_rows(graph.molecule)).view(np.int64)


def _scrambled(values: np.ndarray) -> np.ndarray:
    values = values * _ODD_MULTIPLIER
    return values ^ (values >> np.uint64(29))


def _by_molecule(
    owners: np.ndarray,
    links: np.ndarray,
    codes: np.ndarray,
    shares: np.ndarray,
    branches: np.ndarray,
    hashes: np.ndarray,
) -> Recognised:
    """From one row per chain. Any of a lipid's distinct chains of one link may take the first place."""
    order = np.lexsort((codes, links, owners))
    order = order[np.bincount(owners)[owners[order]] <= MOST_CHAINS]
    owners, links, codes = owners[order], links[order], codes[order]
    rows, starts, owner = np.unique(owners, return_index=True, return_inverse=True)
    table = np.zeros((len(rows), MOST_CHAINS), np.int64)
    table[owner, np.arange(len(owner)) - starts[owner]] = codes
    rivals = (np.diff(owners) == 0) & (np.diff(links) == 0) & (np.diff(codes) != 0)
    arrangements = 1 + np.bincount(owner[1:], rivals, len(rows))
    isomer_shares = np.multiply.reduceat(shares[order], starts) / arrangements
    branched = np.bincount(owner, branches[order], len(rows)) > 0
    return Recognised(rows, hashes[rows], np.full(len(rows), NO_CLASS), table, isomer_shares, branched)
