"""The evidence for some candidates as it was measured, and the ways in which it is cut, joined and stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields

import numpy as np
import pyarrow as pa

from matchms_moleranker.case import Rows
from matchms_moleranker.runtime.checkpoints import Arrays, section


@dataclass(frozen=True)
class EvidenceTable:
    """Each field goes by the name of a kind of evidence, or of what one keeps."""

    values: dict[str, np.ndarray] = field(default_factory=dict)
    """Log odds as (candidates,), or descriptors as (candidates, descriptors)."""
    highest: dict[str, np.ndarray] = field(default_factory=dict)
    """(features, descriptors): the highest among each feature's candidates, when they were measured."""
    per_candidate: dict[str, Rows] = field(default_factory=dict)
    per_ion: dict[str, Rows] = field(default_factory=dict)

    def __or__(self, other: EvidenceTable) -> EvidenceTable:
        return EvidenceTable(*(getattr(self, part) | getattr(other, part) for part in _PARTS))

    @property
    def kept(self) -> dict[str, Rows]:
        return self.per_candidate | self.per_ion

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of one candidate's values."""
        return {name: block.shape[1:] for name, block in self.values.items()}

    def take(
        self, candidates: np.ndarray, features: np.ndarray | None = None, ions: np.ndarray | None = None
    ) -> EvidenceTable:
        """Features and ions keep their numbers, unless they are chosen too."""
        chosen = candidates, features, candidates, ions
        return EvidenceTable(
            *(_take_each(getattr(self, part), rows) for part, rows in zip(_PARTS, chosen, strict=True))
        )

    def only(self, like: EvidenceTable) -> EvidenceTable:
        """What the other table has too."""
        return EvidenceTable(*({name: getattr(self, part)[name] for name in getattr(like, part)} for part in _PARTS))

    def completed(self, shapes: Mapping[str, tuple[int, ...]], candidates: int, features: int) -> EvidenceTable:
        """With zeros for the kinds that have spoken elsewhere in the study, but not of these candidates."""
        absent = {name: shape for name, shape in shapes.items() if name not in self.values}
        values = {name: np.zeros((candidates, *shape), np.float32) for name, shape in absent.items()}
        highest = {name: np.zeros((features, *shape), np.float32) for name, shape in absent.items() if shape}
        return self | EvidenceTable(values, highest)

    def to_arrays(self) -> Arrays:
        return {f"{part}/{name}": rows for part in _PARTS for name, rows in getattr(self, part).items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> EvidenceTable:
        return cls(*(section(arrays, part) for part in _PARTS))


_PARTS = [part.name for part in fields(EvidenceTable)]


def _take_each(blocks: dict[str, Rows], rows: np.ndarray | None) -> dict[str, Rows]:
    return dict(blocks) if rows is None else {name: take_rows(block, rows) for name, block in blocks.items()}


def take_rows(block: Rows, rows: np.ndarray) -> Rows:
    return block[rows] if isinstance(block, np.ndarray) else block.take(rows)


def join_rows(blocks: Sequence[Rows | None], lengths: Sequence[int], order: np.ndarray) -> Rows:
    """The blocks' rows, one after another, then in ``order``. None gives zeros or, in an Arrow array, nulls."""
    like = next(block for block in blocks if block is not None)
    if not isinstance(like, np.ndarray):
        filled = [pa.nulls(n, like.type) if own is None else own for own, n in zip(blocks, lengths, strict=True)]
        return pa.concat_arrays(filled).take(order)
    # Each block goes straight to its places, which spares a second copy of them all.
    kind = np.result_type(*{block.dtype for block in blocks if block is not None})
    joined, places = np.zeros((len(order), *like.shape[1:]), kind), np.empty_like(order)
    places[order] = np.arange(len(order))
    for block, rows in zip(blocks, np.split(places, np.cumsum(lengths[:-1], dtype=int)), strict=True):
        if block is not None:
            joined[rows] = block
    return joined
