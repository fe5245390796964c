"""The isomers that lie one edit from a structure."""

import numpy as np

from matchms_moleranker.chemistry.elements import C, N, O
from matchms_moleranker.encoding.subformulas import UNSATURATION
from matchms_moleranker.isomers.graphs import CHARGE, HYDROGEN_COUNT, KIND, Graphs, empty_graphs
from matchms_moleranker.runtime.kernels import kernel

_MOVE, _SWITCH, _INSERT, _SHIFT, _EXCHANGE = range(5)


@kernel
def _chain_neighbours(orders: np.ndarray, atom: int) -> tuple[int, int]:
    """The two neighbours of an atom that has two single bonds and no other; else -1."""
    left, right, total = -1, -1, 0
    for other in range(len(orders)):
        if orders[atom, other]:
            left, right, total = right, other, total + orders[atom, other]
    return (left, right) if total == 2 else (-1, -1)


@kernel
def _list_edits(atoms: np.ndarray, orders: np.ndarray) -> list[tuple[int, int, int, int, int]]:
    """Each edit as its kind and four atoms. None joins two heteroatoms anew, unless it parts them elsewhere."""
    size, edits = len(atoms), [(0, 0, 0, 0, 0)][:0]
    bonds = [(a, b) for a in range(size) for b in range(size) if orders[a, b]]
    carbon, free = [atoms[a, KIND] == C for a in range(size)], atoms[:, HYDROGEN_COUNT]
    for a, b in bonds:
        single = orders[a, b] == 1
        for c in range(size):
            # Move b from a to c: a substituent wanders, or a ring grows or shrinks.
            room = c not in (a, b) and not orders[b, c] and free[c] >= orders[a, b]
            if room and atoms[a, KIND] in (C, N, O) and (carbon[b] or carbon[c] or not carbon[a]):
                edits.append((_MOVE, a, b, c, 0))
        for c, d in bonds:
            apart = c not in (a, b) and d not in (a, b)
            # a-b and c-d become a-d and c-b: two groups change places, or a linker turns round.
            room = apart and a < min(b, c, d) and orders[a, b] == orders[c, d] and not (orders[a, d] or orders[c, b])
            if room and (carbon[a] or carbon[d]) and (carbon[c] or carbon[b]):
                edits.append((_SWITCH, a, b, c, d))
            # A multiple bond goes from a-b to c-d.
            if not single and a < b and c < d and orders[c, d] == 1 and (not apart or (free[c] and free[d])):
                edits.append((_SHIFT, a, b, c, d))
    for a in range(size):
        # A link of a chain, such as CH2 or O, goes into another bond.
        if _chain_neighbours(orders, a)[0] >= 0:
            for c, d in bonds:
                if c < d and a not in (c, d) and orders[c, d] == 1 and (carbon[a] or (carbon[c] and carbon[d])):
                    edits.append((_INSERT, a, 0, c, d))
        for b in range(a):
            if atoms[a, KIND] != atoms[b, KIND] and not (atoms[a, CHARGE] or atoms[b, CHARGE]):
                edits.append((_EXCHANGE, a, b, 0, 0))
    return edits


@kernel
def _bond(atoms: np.ndarray, orders: np.ndarray, first: int, second: int, change: int) -> None:
    orders[first, second] = orders[second, first] = orders[first, second] + change
    atoms[first, HYDROGEN_COUNT] -= change
    atoms[second, HYDROGEN_COUNT] -= change


@kernel
def _apply(atoms: np.ndarray, orders: np.ndarray, kind: int, a: int, b: int, c: int, d: int) -> bool:
    order = int(np.int64(orders[a, b]))
    if kind == _MOVE:
        _bond(atoms, orders, a, b, -order)
        _bond(atoms, orders, c, b, order)
    elif kind == _SWITCH:
        for first, second, change in (a, b, -order), (c, d, -order), (a, d, order), (c, b, order):
            _bond(atoms, orders, first, second, change)
    elif kind == _SHIFT:
        _bond(atoms, orders, a, b, -1)
        _bond(atoms, orders, c, d, 1)
    elif kind == _INSERT:
        left, right = _chain_neighbours(orders, a)
        if orders[left, right]:
            return False
        for first, second, change in (a, left, -1), (a, right, -1), (left, right, 1), (c, d, -1), (a, c, 1), (a, d, 1):  # type: ignore[assignment]
            _bond(atoms, orders, first, second, change)
    else:
        gain = UNSATURATION[atoms[b, KIND]] - UNSATURATION[atoms[a, KIND]]
        atoms[a, KIND], atoms[b, KIND] = atoms[b, KIND], atoms[a, KIND]
        atoms[a, HYDROGEN_COUNT] += gain
        atoms[b, HYDROGEN_COUNT] -= gain
    fewest = 0
    for hydrogens in atoms[:, HYDROGEN_COUNT]:
        fewest = min(fewest, hydrogens)
    return fewest >= 0


@kernel
def edit(seed: Graphs, limit: int) -> Graphs:
    """At most ``limit`` edits of the one graph in ``seed``, spread evenly. Some repeat, and some fall apart."""
    edits = _list_edits(seed.atoms[0], seed.orders[0])
    count, size, made = min(len(edits), limit), seed.atoms.shape[1], 0
    graphs = empty_graphs(count, size)
    for at in range(count):
        for atom in range(size):  # assigning whole arrays would take seconds to compile
            for column in range(seed.atoms.shape[2]):
                graphs.atoms[made, atom, column] = seed.atoms[0, atom, column]
            for other in range(size):
                graphs.orders[made, atom, other] = seed.orders[0, atom, other]
        made += _apply(graphs.atoms[made], graphs.orders[made], *edits[at * len(edits) // count])
    return Graphs(graphs.atoms[:made], graphs.orders[:made])
