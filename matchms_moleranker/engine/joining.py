"""Join shortlists into one case, in the order of the study: those of its chunks, and those that later stages add.

The parts are used up column by column, so that little is in memory twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from matchms_moleranker.candidates.search import Candidates
from matchms_moleranker.case import Case, Rows
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.engine.evidence_table import EvidenceTable, join_rows, take_rows
from matchms_moleranker.engine.fusion import Scored
from matchms_moleranker.engine.plan import Plan
from matchms_moleranker.engine.shortlisting import Shortlist
from matchms_moleranker.runtime.memory import release_freed_memory
from matchms_moleranker.spectra import Ions


@dataclass(frozen=True)
class Extended:
    """A study's lists beside new candidates for them. A stage returns this, and leaves the joining to its caller.

    By then nothing else holds the old lists, so they can be used up.
    """

    parts: list[Shortlist]
    """The old lists, then the new."""
    staying: np.ndarray | None
    """The rows of the old lists that remain, if not all do."""
    counts: np.ndarray
    """As ``Scored.counts``."""
    lasting: dict[str, Any]
    """The fields of the old case that do not depend on its candidates."""


def joined(plan: Plan, lists: Scored | Extended) -> Scored:
    if isinstance(lists, Scored):
        return lists
    if lists.staying is not None:
        _tidy_up(plan)
        _thin(lists.parts[0], lists.staying)
    lists.parts[:] = [part for part in lists.parts if len(part.candidates)]
    scored = join_shortlists(plan, lists.parts)
    return replace(scored, case=replace(scored.case, **lists.lasting), counts=lists.counts)


def join_shortlists(plan: Plan, parts: list[Shortlist]) -> Scored:
    """``parts`` is emptied."""
    counts = np.zeros(len(plan.study.features), np.int64)
    if not parts:
        case = Case(plan.study, plan.settings, plan.search.candidates(np.arange(0)), np.zeros(0), notes=plan.notes)
        return Scored(replace(case, formulas=plan.formulas), EvidenceTable(), {}, counts)
    _tidy_up(plan)
    for part in parts:
        counts[part.features] += part.counts
    owners = np.concatenate([part.features[part.candidates.ions.spectra] for part in parts])
    order = np.argsort(np.concatenate([part.features[part.candidates.feature] for part in parts]), kind="stable")
    ion_order = np.argsort(owners, kind="stable")

    tables, sizes = [part.evidence for part in parts], [len(part.candidates) for part in parts]
    ion_sizes = [len(part.candidates.ion_errors) for part in parts]
    evidence = EvidenceTable(
        _join_each([table.values for table in tables], sizes, order),
        _join_highest(parts, len(counts)),
        _join_each([table.per_candidate for table in tables], sizes, order),
        _join_each([table.per_ion for table in tables], ion_sizes, ion_order),
    )

    _tidy_up(plan)
    contenders, own = _in_order([part.contenders for part in parts], order), [part.candidates for part in parts]
    parts.clear()
    candidates = _join_candidates(own, order, ion_order)
    _tidy_up(plan)
    candidates = replace(candidates, ions=candidates.ions._replace(spectra=owners[ion_order]))
    case = Case(plan.study, plan.settings, candidates, np.zeros(0), plan.library, contenders, notes=plan.notes)
    return Scored.of(replace(case, formulas=plan.formulas), evidence, counts)


def _thin(part: Shortlist, rows: np.ndarray) -> None:
    """Keep only these rows, replacing one column at a time."""
    (part.candidates, ions), part.contenders = part.candidates.take(rows).without_idle_ions(), part.contenders[rows]
    evidence = part.evidence
    for table, chosen in (evidence.values, rows), (evidence.per_candidate, rows), (evidence.per_ion, ions):
        for name in table:
            table[name] = take_rows(table[name], chosen)


def _tidy_up(plan: Plan) -> None:
    if len(plan.chunks) > 1:  # a small run would only pay to get the memory again
        release_freed_memory()


def _join_highest(parts: Sequence[Shortlist], features: int) -> dict[str, np.ndarray]:
    """A feature can be in several parts, once the run has proposed candidates of its own."""
    highest: dict[str, np.ndarray] = {}
    for part in parts:
        own = np.flatnonzero(part.counts)
        for name, block in part.evidence.highest.items():
            best = highest.setdefault(name, np.full((features, block.shape[1]), np.nan, np.float32))
            best[part.features[own]] = np.fmax(best[part.features[own]], block[own])
    return {name: np.nan_to_num(block) for name, block in highest.items()}


def _join_each(tables: Sequence[dict[str, Rows]], sizes: Sequence[int], order: np.ndarray) -> dict[str, Rows]:
    names = dict.fromkeys(name for table in tables for name in table)
    return {name: join_rows([table.pop(name, None) for table in tables], sizes, order) for name in names}


def _join_candidates(parts: list[Candidates], order: np.ndarray, ion_order: np.ndarray) -> Candidates:
    """``parts`` is emptied."""
    ion_starts, row_starts = _starts([len(p.ion_errors) for p in parts]), _starts([p.molecules.size for p in parts])
    ion = _in_order([part.ion + start for part, start in zip(parts, ion_starts, strict=True)], order)
    row = _in_order([part.row + start for part, start in zip(parts, row_starts, strict=True)], order)
    ions = Ions(*(_in_order(columns, ion_order) for columns in zip(*(part.ions for part in parts), strict=True)))
    adducts, chosen = parts[0].adducts, _in_order([part.ion_adducts for part in parts], ion_order)
    errors = _in_order([part.ion_errors for part in parts], ion_order)
    records = pa.concat_tables(part.records for part in parts).combine_chunks()
    molecules = [part.molecules for part in parts]
    parts.clear()
    return Candidates(records, Molecules.join(molecules), adducts, ions, chosen, errors, ion_order.argsort()[ion], row)


def _starts(lengths: list[int]) -> np.ndarray:
    return np.cumsum([0, *lengths[:-1]])


def _in_order(blocks: Sequence[np.ndarray], order: np.ndarray) -> np.ndarray:
    return np.concatenate(blocks)[order]
