"""Hidden rivals of a best hit: isomers that its list lacks. They are never listed, and only inform its probability."""

from dataclasses import replace
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from matchms_moleranker.candidates.database import EMBEDDED, searches_embedded
from matchms_moleranker.candidates.records import prominences
from matchms_moleranker.candidates.search import Candidates
from matchms_moleranker.case import Case, Stage
from matchms_moleranker.chemistry.elements import format_formulas, formula_keys
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.engine.fusion import Scored
from matchms_moleranker.engine.gathering import gather
from matchms_moleranker.hooks.registry import registered
from matchms_moleranker.isomers.closeness import closeness
from matchms_moleranker.isomers.edits import edit
from matchms_moleranker.isomers.graphs import graph_of
from matchms_moleranker.numerics.segments import expand_ranges, ranks, rows_between
from matchms_moleranker.runtime.progress import progress_bar
from matchms_moleranker.runtime.workers import overlapping
from matchms_moleranker.settings import as_names

DESCRIPTORS = (
    "contested", "edits_lead", "edits_ahead", "log_edits", "embedded_lead", "embedded_lead_with_popularity",
    "embedded_ahead", "log_embedded", "has_embedded", "has_prior", "prominence", "is_prominent", "rivals_closeness",
)  # fmt: skip
"""A lead is the summed odds of such rivals against the hit, as a log. ``ahead`` is the share that screens better."""

_STRUCTURAL = {"fingerprint", "subformulas", "peak_formulas", "quick_fragmentation", "fragmentation"}
"""The evidence that rivals get. The rest is the same for all isomers, or needs a record."""
_EDITS, _MOST_EMBEDDED = 48, 60  # for each hit; the most popular of the embedded isomers
_FRAGMENTED = 6  # of each source
_PER_PROMINENCE = 0.7  # about what ``popularity`` gives, in log odds
_WIDEST_LEAD = 7.0
_BATCH = 200  # hits


class Source(IntEnum):
    HIT = 0
    EMBEDDED = 1
    EDIT = 2


class Field(NamedTuple):
    """Hits together with their rivals, sorted by hit. Each hit comes first."""

    molecules: Molecules
    row: np.ndarray
    hit: np.ndarray
    source: np.ndarray
    prominence: np.ndarray
    """In the embedded database; 0 for a structure that it lacks."""

    def take(self, rows: np.ndarray) -> Field:
        return Field(self.molecules, *(column[rows] for column in self[1:]))


def describe_rivals(case: Case, hits: np.ndarray, barred: np.ndarray | None = None) -> np.ndarray:
    """(hits, ``DESCRIPTORS``), for at most one candidate of each feature.

    While fitting, ``barred`` has for each feature the key of a structure that the embedded database shall lack.
    """
    unasked = [*as_names(case.settings.without), *(registered("evidence").keys() - _STRUCTURAL)]
    quiet = replace(case, settings=replace(case.settings, without=unasked, progress=False))
    formulas = case.candidates.molecules.formulas[case.candidates.row[hits]]
    by_formula = formula_keys(formulas).argsort(kind="stable")  # isomers share their rivals, which are prepared once
    batches = [np.sort(by_formula[start : start + _BATCH]) for start in range(0, len(hits), _BATCH)]
    described = np.zeros((len(hits), len(DESCRIPTORS)), np.float32)

    def describe(batch: np.ndarray) -> None:
        own = case.candidates.take(hits[batch])
        described[batch] = _contest(quiet, own, _assemble_field(case, own, barred))

    with overlapping(len(batches) > 1 and case.settings.threads > 1) as spread:
        list(progress_bar(spread(describe, batches), "Trying rival isomers", len(batches), case.settings.progress))
    return described


def _assemble_field(case: Case, hits: Candidates, barred: np.ndarray | None) -> Field:
    """Each structure once for each hit, and none that the hit's feature lists."""
    everyone, structures = np.arange(len(hits)), hits.molecules.take(hits.row)
    parts = [Field(structures, everyone, everyone, np.full(len(hits), Source.HIT), np.zeros(len(hits)))]
    if searches_embedded(case.settings):
        parts[0].prominence[:] = hits.records["prominence"].to_numpy()[hits.row]
    else:
        known = _embedded_isomers(structures)
        keys = known.molecules.keys[known.row]
        same = keys == structures.keys[known.hit]
        np.maximum.at(parts[0].prominence, known.hit[same], known.prominence[same])
        allowed = ranks(known.prominence, known.hit) < _MOST_EMBEDDED
        parts.append(known.take(allowed if barred is None else allowed & (keys != barred[hits.feature[known.hit]])))
    parts.append(_edits(structures))

    starts = np.cumsum([0, *(part.molecules.size for part in parts)])
    parts = [part._replace(row=part.row + start) for part, start in zip(parts, starts, strict=False)]
    molecules, *columns = zip(*parts, strict=True)
    field = Field(Molecules.join(molecules), *map(np.concatenate, columns))
    identities = pd.MultiIndex.from_arrays([hits.feature[field.hit], field.molecules.keys[field.row]])
    usable = (field.molecules.formulas[field.row] == structures.formulas[field.hit]).all(1)
    usable &= field.molecules.keys[field.row] != 0
    listed = case.candidates.take(np.isin(case.candidates.feature, hits.feature)).identities
    hidden = usable & ~identities.duplicated() & ~identities.isin(listed)
    field = field.take(hidden | (field.source == Source.HIT))
    return field.take(np.argsort(field.hit, kind="stable"))


@cache
def _embedded() -> pd.DataFrame:
    """Its index is the sorted formulas. Only the few rows that are needed get prepared, and never all."""
    table = pd.read_parquet(EMBEDDED, columns=["formula", "smiles", "references"])
    table["prominence"] = table.references.map(prominences(table.references.value_counts()))
    formulas = table.pop("formula").str.rstrip("+-").sort_values(kind="stable")
    return table.loc[formulas.index].set_axis(pd.Index(formulas, object))


def _embedded_isomers(structures: Molecules) -> Field:
    table, formulas = _embedded(), np.array(format_formulas(structures.formulas), object)
    hit, found = expand_ranges(*rows_between(table.index.to_numpy(), formulas, formulas))
    used, row = np.unique(found, return_inverse=True)
    molecules = Molecules.from_table(prepare_structures(table.smiles.iloc[used].tolist()))
    return Field(molecules, row, hit, np.full(len(hit), Source.EMBEDDED), table.prominence.to_numpy()[found])


def _edits(structures: Molecules) -> Field:
    nothing = structures.take(np.empty(0, np.int64))
    seeds = (graph_of(structures, row) for row in range(structures.size))
    made = [nothing if seed is None else edit(seed, _EDITS).standardise() for seed in seeds]
    hit = np.repeat(np.arange(structures.size), [own.size for own in made])
    return Field(Molecules.join(made), np.arange(len(hit)), hit, np.full(len(hit), Source.EDIT), np.zeros(len(hit)))


def _contest(case: Case, hits: Candidates, field: Field) -> np.ndarray:
    """All are screened, and the best of each source are fragmented."""
    size, prior = len(hits), case.settings.prior
    records = pa.table({"prominence": np.zeros(field.molecules.size)})
    candidates = replace(hits, records=records, molecules=field.molecules, ion=hits.ion[field.hit], row=field.row)
    case = replace(case, candidates=candidates.compact()[0], kept={})
    screened = Scored.of(case, gather(case, Stage.SCREEN))
    popularity = _PER_PROMINENCE * field.prominence * prior
    ahead = screened.case.scores > screened.case.scores[field.source == Source.HIT][field.hit]
    chosen = np.flatnonzero(
        ranks(screened.case.scores + popularity, len(Source) * field.hit + field.source) < _FRAGMENTED
    )

    case = replace(case, candidates=case.candidates.take(chosen), contenders=np.ones(len(chosen), bool))
    fragmented = gather(case, Stage.LONGLIST)
    fragmented = fragmented if fragmented.values else gather(case, Stage.SHORTLIST)
    scores = Scored.of(case, screened.evidence.take(chosen) | fragmented).case.scores
    best = field.take(chosen)
    is_hit = best.source == Source.HIT

    def odds_against_hits(scores: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(scores - scores[is_hit][best.hit], _WIDEST_LEAD)) * ~is_hit

    def lead(odds: np.ndarray, source: Source) -> np.ndarray:
        return np.log(np.bincount(best.hit, odds * (best.source == source), size) + np.exp(-_WIDEST_LEAD))

    def count(source: Source, among: np.ndarray | bool = True) -> np.ndarray:
        return np.bincount(field.hit, (field.source == source) & among, size)

    odds, with_popularity = odds_against_hits(scores), odds_against_hits(scores + popularity[chosen])
    close = closeness(field.molecules, best.row, field.molecules, best.row[is_hit][best.hit])
    prominence = best.prominence[is_hit] * prior
    columns = {
        "contested": 1,
        "edits_lead": lead(odds, Source.EDIT),
        "edits_ahead": count(Source.EDIT, ahead) / (count(Source.EDIT) + 1),
        "log_edits": np.log1p(count(Source.EDIT)),
        "embedded_lead": lead(odds, Source.EMBEDDED) + _WIDEST_LEAD,
        "embedded_lead_with_popularity": lead(with_popularity, Source.EMBEDDED) + _WIDEST_LEAD,
        "embedded_ahead": count(Source.EMBEDDED, ahead) / (count(Source.EMBEDDED) + 1),
        "log_embedded": np.log1p(count(Source.EMBEDDED)),
        "has_embedded": not searches_embedded(case.settings),
        "has_prior": prior,
        "prominence": prominence,
        "is_prominent": prominence > 0,
        "rivals_closeness": (np.bincount(best.hit, odds * close, size) + 0.05)
        / (np.bincount(best.hit, odds, size) + 0.1),
    }
    return np.column_stack(np.broadcast_arrays(*(columns[name] for name in DESCRIPTORS)))
