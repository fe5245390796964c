"""The shortlists of a study's chunks, joined into one case."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from matchms_moleranker.candidates.search import Candidates
from matchms_moleranker.case import Case
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.encoding.towers import FINGERPRINT_DESCRIPTORS, Encoding
from matchms_moleranker.spectra import Ions
from matchms_moleranker.tally import Tally

if TYPE_CHECKING:
    from matchms_moleranker.ranking import Ranking

ION_VECTORS = ("embeddings", "means", "formula")
"""The parts of an ``Encoding`` that outlive screening."""


@dataclass
class Shortlist:
    features: np.ndarray
    """The study's number for each feature of the chunk."""
    candidates: Candidates
    contenders: np.ndarray
    tally: Tally
    vectors: dict[str, np.ndarray]
    explanations: np.ndarray | None = None


def join_shortlists(parts: list[Shortlist], ranking: "Ranking") -> tuple[Case, Tally]:
    """In the order of the study. The parts are used up column by column, so that little is in memory twice."""
    owners = np.concatenate([part.features[part.candidates.ions.spectra] for part in parts])
    order = np.argsort(np.concatenate([part.features[part.candidates.feature] for part in parts]), kind="stable")
    ion_order, starts = np.argsort(owners, kind="stable"), _starts([len(part.candidates) for part in parts])

    kinds = Tally()
    for part in parts:
        kinds |= part.tally.take(np.arange(0))
    for part in parts:
        part.tally = part.tally.completed(kinds, len(part.candidates), ranking.settings)
    tally = Tally(
        {name: _merged([part.tally.descriptors.pop(name) for part in parts], order) for name in kinds.descriptors},
        {name: _merged([part.tally.shares.pop(name) for part in parts], order) for name in kinds.shares},
    )
    memo: dict[str, object] = {}
    if parts[0].vectors:
        vectors = {key: _merged([part.vectors.pop(key) for part in parts], ion_order) for key in ION_VECTORS}
        memo["encoding"] = Encoding(**vectors, fingerprint=np.empty((0, FINGERPRINT_DESCRIPTORS), np.float32))
    explained = [(part.explanations, start) for part, start in zip(parts, starts, strict=True)]
    if rows := [own + np.array([start, 0, 0], own.dtype) for own, start in explained if own is not None]:
        memo["explanations"] = explanations = np.concatenate(rows)
        explanations[:, 0] = order.argsort()[explanations[:, 0]]
    contenders, own = _merged([part.contenders for part in parts], order), [part.candidates for part in parts]
    parts.clear()

    ions = Ions(*(_merged(list(columns), ion_order) for columns in zip(*(part.ions for part in own), strict=True)))
    ion_starts, row_starts = _starts([len(p.ion_errors) for p in own]), _starts([p.molecules.size for p in own])
    candidates = Candidates(
        pa.concat_tables(part.records for part in own).combine_chunks(),
        Molecules.join([part.molecules for part in own]),
        own[0].adducts,
        ions._replace(spectra=owners[ion_order]),
        _merged([part.ion_adducts for part in own], ion_order),
        _merged([part.ion_errors for part in own], ion_order),
        ion_order.argsort()[_merged([part.ion + start for part, start in zip(own, ion_starts, strict=True)], order)],
        _merged([part.row + start for part, start in zip(own, row_starts, strict=True)], order),
    )
    case = Case(ranking.study, ranking.settings, candidates, tally.scores(len(candidates)), ranking.library, contenders)
    case.notes, case.memo = ranking.notes, memo
    return case, tally


def _starts(lengths: list[int]) -> np.ndarray:
    return np.cumsum([0, *lengths[:-1]])


def _merged(blocks: list[np.ndarray], order: np.ndarray) -> np.ndarray:
    joined = np.concatenate(blocks)
    blocks.clear()
    return joined[order]
