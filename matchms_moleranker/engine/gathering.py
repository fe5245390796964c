"""Ask the kinds of evidence of one stage, and check their answers."""

from collections.abc import Mapping
from dataclasses import replace
from threading import RLock

import numpy as np

from matchms_moleranker.case import Case, Evidence, Per, PerIon, Stage, StudyIons
from matchms_moleranker.engine.evidence_table import EvidenceTable
from matchms_moleranker.hooks.registry import blame, registered
from matchms_moleranker.inference.models import model_of
from matchms_moleranker.numerics.segments import first_rows
from matchms_moleranker.results import HIT_COLUMNS
from matchms_moleranker.settings import Settings, as_names

_TURNS: dict[str, RLock] = {}
"""Chunks overlap in time, but a kind of evidence measures only one at once, so that it need not be thread-safe."""


def evidence_in_use(settings: Settings) -> dict[str, Evidence]:
    fitted, without = model_of(settings, "fusion").settings["layout"], as_names(settings.without)
    kinds = {name: kind for name, kind in registered("evidence").items() if name not in without}
    return {name: kind for name, kind in kinds.items() if name in fitted or not kind.fitting.optional}


def needs_all_candidates(kind: Evidence) -> bool:
    return kind.stage == Stage.STUDY and not isinstance(kind.measure, PerIon)


def gather(case: Case, stage: Stage) -> EvidenceTable:
    """What the evidence of one stage says of each candidate. That which is ``PerIon`` is ``gather_for_ions``'s."""
    case, table = replace(case, memo={}, kept=dict(case.kept)), EvidenceTable()
    for name, kind in evidence_in_use(case.settings).items():
        if len(case.candidates) and kind.stage == stage and (stage != Stage.STUDY or needs_all_candidates(kind)):
            with _TURNS.setdefault(name, RLock()), blame("evidence", name):
                values = kind.measure(case)
                if values is not None:
                    table |= _checked(name, kind, values, case.candidates.feature, len(case.study.features))
                    table |= _kept(case, kind.keeps)
    return table


def gather_for_ions(seen: StudyIons) -> EvidenceTable:
    """``Stage.STUDY``, with a row for each ion in place of each candidate."""
    table = EvidenceTable()
    for name, kind in evidence_in_use(seen.settings).items():
        if kind.stage == Stage.STUDY and isinstance(kind.measure, PerIon):
            with blame("evidence", name):
                if (values := kind.measure.measure(seen)) is not None:
                    table |= _checked(name, kind, values, seen.ions.feature, len(seen.study.features))
    return table


def _checked(name: str, kind: Evidence, values: np.ndarray, owners: np.ndarray, features: int) -> EvidenceTable:
    if name in HIT_COLUMNS:
        raise ValueError("its name is that of a column of the results")
    values, width = np.asarray(values, np.float32), len(kind.descriptors)
    if values.shape != ((len(owners), width) if width else (len(owners),)) or not np.isfinite(values).all():
        wanted = f"{width} finite numbers" if width else "one finite number"
        raise ValueError(f"evidence must be {wanted} per candidate, one for each of its descriptors if it names any")
    if not width:
        return EvidenceTable({name: values})
    starts, highest = first_rows(owners), np.zeros((features, width), np.float32)
    highest[owners[starts]] = np.maximum.reduceat(values, starts)
    return EvidenceTable({name: values}, {name: highest})


def _kept(case: Case, keeps: Mapping[str, Per]) -> EvidenceTable:
    table = EvidenceTable()
    places = {
        Per.CANDIDATE: (table.per_candidate, len(case.candidates)),
        Per.ION: (table.per_ion, len(case.candidates.ion_errors)),
    }
    for name, per in keeps.items():
        place, count = places[per]
        if len(case.kept.get(name, ())) != count:
            raise ValueError(f"it must keep {name!r} with one row per {per.name.lower()}")
        place[name] = case.kept[name]
    return table
