"""Structure files, prepared once into a mass-ordered Arrow file that is mapped into memory."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from matchms_moleranker.chemistry.smiles import REFUSALS, prepare_structures
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.files import atomic_write, cache_folder, checksum
from matchms_moleranker.models import FEATURISER_VERSION
from matchms_moleranker.reading import read_structures
from matchms_moleranker.segments import expand_ranges
from matchms_moleranker.settings import Settings, as_paths

EMBEDDED = Path(__file__).with_name("default_structures.parquet")
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Database:
    """One record per structure, by rising mass, with the columns of ``prepare_records``."""

    records: pa.Table
    summary: str
    """How many rows of the file were kept, and why the others were not."""

    @cached_property
    def masses(self) -> np.ndarray:
        return self.records["mass"].to_numpy()

    def between(self, lowest: np.ndarray, highest: np.ndarray) -> pa.Table:
        """The records in any of the windows of mass."""
        starts, stops = np.searchsorted(self.masses, lowest), np.searchsorted(self.masses, highest, "right")
        order = starts.argsort()
        starts, stops = starts[order], np.maximum.accumulate(stops[order])
        starts[1:] = np.maximum(starts[1:], stops[:-1])
        return self.records.take(expand_ranges(starts, stops)[1])


def prepare_records(structures: pd.DataFrame, workers: int = 1, progress: bool = False) -> pa.Table:
    """The columns of ``prepare_structures`` with ``smiles``, ``name``, ``inchikey`` and ``prominence``, row by row.

    Only ``smiles`` is needed. Prominence is the log of how few records are as popular, so it has the same scale in
    every database.
    """
    table = prepare_structures(structures.smiles.tolist(), workers, progress)
    for name in "smiles", "name", "inchikey":
        texts = structures[name].fillna("") if name in structures else [""] * len(structures)
        table = table.append_column(name, pa.array(texts, pa.large_string()))
    popularity = structures.get("popularity", pd.Series(0.0, structures.index)).fillna(0)
    share = popularity.rank(method="max", ascending=False) / len(structures)
    return table.append_column("prominence", pa.array(-np.log(share.to_numpy(np.float32))))


def representatives(records: pa.Table) -> np.ndarray:
    """The row that stands for each row's structure: the most popular record, then the one nearest the standard form."""
    keys = records["key"].to_numpy()
    columns = {name: records[name] for name in ("key", "prominence", "shifts", "smiles")}
    columns["salt"] = pc.match_substring(records["smiles"], ".")
    columns["unnamed"] = pc.equal(records["name"], "")
    order = pc.sort_indices(
        pa.table(columns),
        [("key", "ascending"), ("prominence", "descending")]
        + [(name, "ascending") for name in ("shifts", "salt", "unnamed", "smiles")],
    ).to_numpy()
    return order[np.searchsorted(keys[order], keys)].astype(np.int64)


def distinct(records: pa.Table) -> np.ndarray:
    """One usable row per structure, by rising mass."""
    rows = np.flatnonzero((representatives(records) == np.arange(len(records))) & (records["refusal"].to_numpy() == 0))
    return rows[np.lexsort((records["key"].to_numpy()[rows], records["mass"].to_numpy()[rows]))]


def describe_refusals(path: Path | str, refusals: np.ndarray, kept: int) -> str:
    """One sentence of counts; an error if nothing is left."""
    reasons = Counter(REFUSALS[code] for code in refusals[refusals > 0].tolist())
    repeats = len(refusals) - kept - reasons.total()
    parts = [f"{count:,} refused ({reason})" for reason, count in reasons.most_common()]
    parts += [f"{repeats:,} merged with another form of the same structure"] * bool(repeats)
    if not kept:
        raise MoleRankerError(f"{path} holds no usable structure: {', '.join(parts) or 'it has no rows'}.")
    return f"{Path(path).name}: {', '.join([f'{kept:,} structures kept', *parts])}."


def open_database(path: Path = EMBEDDED, workers: int = 1, progress: bool = False) -> Database:
    """The prepared form of a structure file. The cache knows files by their content, so an edit is never missed."""
    try:
        state = Path(path).stat()
        digest = _digest(Path(path).resolve(), state.st_mtime_ns, state.st_size)
    except OSError as error:
        raise MoleRankerError(f"{path} cannot be read: {error.strerror}.") from error
    cached = cache_folder() / "databases" / f"{digest[:32]}.v{FORMAT_VERSION}.{FEATURISER_VERSION}.arrow"
    with suppress(OSError, pa.ArrowInvalid):  # a missing or damaged file is built anew
        return _map(cached, cached.stat().st_mtime_ns)
    records = prepare_records(read_structures(Path(path)), workers, progress)
    rows = distinct(records)
    summary = describe_refusals(path, records["refusal"].to_numpy(), len(rows))
    records = records.take(rows).combine_chunks().replace_schema_metadata({"summary": summary})
    try:
        with atomic_write(cached) as scratch, pa.ipc.new_file(scratch, records.schema) as writer:
            writer.write_table(records)
    except OSError as error:
        raise MoleRankerError(
            f"The cache {cache_folder()} cannot be written ({error.strerror}); set MOLERANKER_CACHE to another folder."
        ) from error
    return _map(cached, cached.stat().st_mtime_ns)


@lru_cache(32)
def _digest(path: Path, modified: int, size: int) -> str:
    return checksum(path)


@lru_cache(8)
def _map(path: Path, modified: int) -> Database:
    records = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    return Database(records, records.schema.metadata[b"summary"].decode())


def search_databases(lowest: np.ndarray, highest: np.ndarray, settings: Settings, notes: list[str]) -> pa.Table:
    """The built-in candidate source: the user's databases or, without any, the embedded one."""
    databases = [open_database(path, settings.threads, settings.progress) for path in as_paths(settings.db or EMBEDDED)]
    notes += [database.summary for database in databases]
    return pa.concat_tables(database.between(lowest, highest) for database in databases)
