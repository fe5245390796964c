"""All the candidates of a study: counted first, and then fetched for some of its features at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from matchms_moleranker.candidates.library import SpectralLibrary
from matchms_moleranker.candidates.records import (
    count_refusals,
    describe_refusals,
    distinct,
    merged,
    prepare_records,
    representatives,
)
from matchms_moleranker.candidates.search import Candidates, Windows, match_by_mass, match_listed
from matchms_moleranker.candidates.store import Database, IndexedRecords
from matchms_moleranker.candidates.suspects import Suspects
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.numerics.segments import expand_ranges, first_rows, rows_between
from matchms_moleranker.reading import read_candidates
from matchms_moleranker.settings import Settings, as_paths
from matchms_moleranker.study import Feature

MAX_CANDIDATES = 1_000_000
"""Of one feature. All of a feature's candidates are in memory together, at about 2 kB each."""
CROWDED = "too_many_candidates"
CHUNK_CANDIDATES = 125_000
_FEATURE_COST = 100  # a feature's own work, counted in candidates

type Index = Database | IndexedRecords


class _Lists(NamedTuple):
    """The user's own lists: record ``rows[i]`` is a candidate for feature ``owners[i]`` (sorted)."""

    records: pa.Table
    owners: np.ndarray
    rows: np.ndarray


class Search:
    def __init__(
        self,
        features: Sequence[Feature],
        settings: Settings,
        notes: list[str],
        ask_sources: Callable[[np.ndarray, np.ndarray], list[Index]],
        library: SpectralLibrary | None = None,
    ) -> None:
        self.windows = windows = Windows.of(features, settings)
        self._mz = np.array([feature.precursor_mz for feature in features], float)
        self._lists = _read_lists(features, settings, notes) if settings.candidates else None
        self.suspects = Suspects.read(settings)
        notes += [f"Suspects from {each.summary}" for each in self.suspects.lists]
        self._indexes: list[Index] = []
        if not self._lists:
            self._indexes += [index_records(library.records)] if library else []
            self._indexes += ask_sources(windows.lowest, windows.highest)
            if not self._indexes and not self.suspects:
                raise MoleRankerError("The option sources names no source of candidates, and there is no library.")
        sizes = np.zeros(len(features))
        if self._lists:
            sizes[windows.feature] = np.bincount(self._lists.owners, minlength=len(features))[windows.feature]
        for index in () if self._lists else (*self._indexes, *self.suspects.lists):
            starts, stops = rows_between(index.masses, windows.lowest, windows.highest)
            sizes += np.bincount(windows.feature, np.maximum(stops - starts, 0), len(features))
        self.sizes = sizes.astype(np.int64)
        """Each feature's candidates at most: some structures cannot form an adduct, or are in several sources."""
        self.crowded = self.sizes > MAX_CANDIDATES
        """The features that are past the limit, and get no candidates."""

    def chunks(self) -> list[np.ndarray]:
        """The features that have candidates, in sorted groups of similar m/z, which need the same records."""
        features = np.flatnonzero((self.sizes > 0) & ~self.crowded)
        features = features[np.argsort(self._mz[features], kind="stable")]
        costs = self.sizes[features] + _FEATURE_COST
        starts = first_rows((costs.cumsum() - costs) // CHUNK_CANDIDATES)
        return [np.sort(chunk) for chunk in np.split(features, starts)[1:]]

    def candidates(self, features: np.ndarray | None = None) -> Candidates:
        """Of all features, or of those of a chunk, which are then numbered from 0."""
        features = np.arange(len(self.sizes)) if features is None else features
        features = np.where(self.crowded[features], -1, features)
        windows = self.windows.of_features(features)
        if self._lists is None:
            found = [index.between(windows.lowest, windows.highest) for index in self._indexes]
            found = self.suspects.added_to(found, windows.lowest, windows.highest)
            return self.suspects.marked(match_by_mass(windows, found))
        owners, pairs = expand_ranges(*rows_between(self._lists.owners, features, features))
        used, rows = np.unique(self._lists.rows[pairs], return_inverse=True)
        return self.suspects.marked(match_listed(windows, self._lists.records.take(used), owners, rows))

    def contents(self) -> Iterator[str | np.ndarray | pa.Table]:
        """All that the candidates depend on, besides the features and the settings."""
        yield from self._lists or ()
        for index in *self._indexes, *self.suspects.lists:
            yield index.identity if isinstance(index, Database) else index.records


def describe_crowd(size: int) -> str:
    return f"{size:,} candidates, where {MAX_CANDIDATES:,} are the limit; state its adduct, or lower ppm"


def index_records(records: pa.Table) -> IndexedRecords:
    return IndexedRecords(merged(records).combine_chunks())


def _read_lists(features: Sequence[Feature], settings: Settings, notes: list[str]) -> _Lists:
    (path,) = as_paths(settings.candidates)
    listed = read_candidates(path)
    owner = listed.feature_id.map({feature.id: index for index, feature in enumerate(features)})
    if owner.isna().all():
        raise MoleRankerError(f"No feature_id in {path} is the id of a spectrum, such as {features[0].id!r}.")
    if owner.isna().any():
        notes.append(f"{path.name}: {owner.isna().sum():,} rows name no feature of the study.")
    structures = listed.drop(columns="feature_id")
    row = structures.groupby(list(structures), sort=False, dropna=False).ngroup().to_numpy()
    records = prepare_records(structures.drop_duplicates(), settings.threads, settings.progress).combine_chunks()
    notes.append(describe_refusals(path, count_refusals(records), len(distinct(records))))

    precedence = representatives(records) != np.arange(len(records))
    pairs = pd.DataFrame({"owner": owner, "row": row, "key": records["key"].to_numpy()[row], "later": precedence[row]})
    pairs = pairs[owner.notna() & (records["refusal"].to_numpy()[row] == 0)]
    pairs = pairs.sort_values(["owner", "later"]).drop_duplicates(["owner", "key"])
    return _Lists(records, pairs.owner.to_numpy(np.int64), pairs.row.to_numpy())
