"""Sparse, undirected edges between features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matchms_moleranker.segments import ranks

MAX_NEIGHBOURS = 10


class Edges(NamedTuple):
    """Indices of features, each pair once."""

    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Edges"] = ()) -> "Edges":
        empty = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32)
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Edges":
        return Edges(*(column[rows] for column in self))

    def both_ways(self) -> "Edges":
        """Each edge in both directions, sorted by source."""
        doubled = Edges.join([self, Edges(self.target, self.source, self.weight)])
        return doubled.take(np.lexsort((doubled.target, doubled.source)))


def mutual_best(proposed: Edges, ids: Sequence[str], neighbours: int = MAX_NEIGHBOURS) -> Edges:
    """Keep the pairs in which each feature is among the other's best, as GNPS does. Ids break ties, not file order."""
    low, high = np.minimum(proposed.source, proposed.target), np.maximum(proposed.source, proposed.target)
    order = np.argsort(-proposed.weight, kind="stable")
    first = order[np.unique((low * len(ids) + high)[order], return_index=True)[1]]
    edges = Edges(low, high, proposed.weight).take(first[low[first] != high[first]])
    sources, targets = np.r_[edges.source, edges.target], np.r_[edges.target, edges.source]
    order = np.argsort(np.argsort(np.argsort(ids))[targets], kind="stable")
    best = np.empty(len(order), bool)
    best[order] = ranks(np.tile(edges.weight.round(5), 2)[order], sources[order]) < neighbours
    return edges.take(np.logical_and(*best.reshape(2, -1)))
