"""The stored form of a database: a folder of Parquet files by rising mass, an index of the masses, and a manifest."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from matchms_moleranker.chemistry.elements import ELEMENTS
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.numerics.segments import expand_ranges, first_rows, rows_between
from matchms_moleranker.runtime.files import atomic_write

FORMAT_VERSION = 3
GROUP_ROWS = 512
"""What a search reads at least, for a window that holds any structure."""
_FEW_GROUPS = 32
_MANIFEST, _MASSES = "manifest.json", "masses.f8"
_RAGGED = {"atoms": pa.uint8(), "bonds": pa.uint8(), "bits": pa.uint16()}


@dataclass(frozen=True)
class Database:
    """One record per structure, by rising mass, with the columns of ``prepare_records``."""

    folder: Path
    summary: str
    """How many rows of the file were kept, and why the others were not."""
    starts: tuple[int, ...]
    """The first row of each Parquet file, and the number of rows."""
    group_rows: int

    @classmethod
    def find(cls, folder: Path) -> Database | None:
        """Nothing, unless all of its files are there in full."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            manifest = json.loads((folder / _MANIFEST).read_bytes())
            if all((folder / name).stat().st_size == size for name, size in manifest["bytes"].items()):
                return cls(folder, manifest["summary"], tuple(manifest["starts"]), manifest["group_rows"])
        return None

    def __len__(self) -> int:
        return self.starts[-1]

    @property
    def identity(self) -> str:
        return self.folder.name

    @cached_property
    def masses(self) -> np.ndarray:
        return np.memmap(self.folder / _MASSES, "<f8", "r").view(np.ndarray)

    @property
    def records(self) -> pa.Table:
        """All of them, in memory."""
        return pa.concat_tables(self.parts())

    def parts(self) -> Iterator[pa.Table]:
        for number in range(len(self.starts) - 1):
            yield read_part(part_path(self.folder, number))

    def between(self, lowest: np.ndarray, highest: np.ndarray) -> pa.Table:
        """The records in any of the windows of mass."""
        rows = _rows_in_any(self.masses, lowest, highest)
        part = np.searchsorted(self.starts, rows, "right") - 1
        group, within = np.divmod(rows - np.take(self.starts, part), self.group_rows)
        firsts = first_rows(rows - within)
        if not len(rows):
            return _as_lists(_cached_group(self, 0, 0).slice(0, 0))
        read = _cached_group if len(firsts) <= _FEW_GROUPS else _read_group
        groups = map(partial(read, self), part[firsts].tolist(), group[firsts].tolist(), strict=True)
        return _as_lists(pa.concat_tables(map(pa.Table.take, groups, np.split(within, firsts[1:]), strict=True)))


@dataclass(frozen=True)
class IndexedRecords:
    """Distinct records by rising mass that are in memory, and are searched as a ``Database`` is."""

    records: pa.Table

    @cached_property
    def masses(self) -> np.ndarray:
        return self.records["mass"].to_numpy()

    def between(self, lowest: np.ndarray, highest: np.ndarray) -> pa.Table:
        return self.records.take(_rows_in_any(self.masses, lowest, highest))


def _rows_in_any(masses: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    starts, stops = rows_between(masses, lowest, highest)
    order = starts.argsort()
    starts, stops = starts[order], np.maximum.accumulate(stops[order])
    starts[1:] = np.maximum(starts[1:], stops[:-1])
    return expand_ranges(starts, stops)[1]


def part_path(folder: Path, number: int) -> Path:
    return folder / f"part-{number:05}.parquet"


def as_stored(records: pa.Table) -> pa.Table:
    """Lists of numbers are stored as their bytes, which are read and reordered many times as fast."""
    for name in *_RAGGED, "elements":
        lists = records[name].combine_chunks()
        values = lists.flatten().to_numpy()
        offsets = values.itemsize * np.r_[0, lists.value_lengths().to_numpy().cumsum(dtype=np.int64)]
        binary = pa.Array.from_buffers(pa.large_binary(), len(lists), [None, *map(pa.py_buffer, (offsets, values))])
        records = records.set_column(records.schema.get_field_index(name), name, binary)
    return records


def write_part(path: Path, stored: pa.Table) -> None:
    with atomic_write(path) as scratch:
        pq.write_table(
            stored, scratch, GROUP_ROWS, compression="zstd", use_dictionary=False, write_statistics=["mass"],
            write_page_checksum=True,
        )  # fmt: skip


def _as_lists(stored: pa.Table) -> pa.Table:
    stored = stored.combine_chunks().replace_schema_metadata()
    for name, kind in (_RAGGED | {"elements": pa.int16()}).items():
        binary = stored[name].chunk(0)
        _, offsets, content = binary.buffers()
        offsets = np.frombuffer(offsets, np.int64, len(binary) + 1) // kind.byte_width
        values = pa.Array.from_buffers(kind, offsets[-1], [None, content])
        if name in _RAGGED:
            lists = pa.LargeListArray.from_arrays(offsets, values)
        else:
            lists = pa.FixedSizeListArray.from_arrays(values, len(ELEMENTS))
        stored = stored.set_column(stored.schema.get_field_index(name), name, lists)
    return stored


def read_part(path: Path) -> pa.Table:
    with _opened(path) as file:
        return _as_lists(file.read())


def _read_group(database: Database, part: int, group: int) -> pa.Table:
    with _opened(part_path(database.folder, part), _footer(database, part)) as file:
        return file.read_row_group(group, use_threads=False)


_cached_group = lru_cache(256)(_read_group)
"""For callers that search spectrum by spectrum. It holds the embedded database, and would only burden a whole study."""


@lru_cache(32)
def _footer(database: Database, part: int) -> pq.FileMetaData:
    with _opened(part_path(database.folder, part)) as file:
        return file.metadata


@contextmanager
def _opened(path: Path, footer: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, metadata=footer, page_checksum_verification=True, pre_buffer=False) as file:
            yield file
    except (OSError, pa.ArrowInvalid) as error:
        if getattr(error, "errno", None) and not isinstance(error, FileNotFoundError):  # the system's fault
            raise
        with suppress(OSError):
            path.unlink()
        raise MoleRankerError(f"{path} was damaged or removed; run the command again to have it rebuilt.") from error


def write_index(folder: Path, parts: int, summary: str) -> Database:
    """Complete a database whose Parquet files are written."""
    paths, starts = [part_path(folder, number) for number in range(parts)], [0]
    with atomic_write(folder / _MASSES) as scratch, scratch.open("wb") as index:
        for path in paths:
            with _opened(path) as file:
                masses = file.read(["mass"])["mass"].to_numpy()
            index.write(masses.astype("<f8").tobytes())
            starts.append(starts[-1] + len(masses))
    sizes = {path.name: path.stat().st_size for path in (*paths, folder / _MASSES)}
    manifest = {"format_version": FORMAT_VERSION, "summary": summary, "group_rows": GROUP_ROWS, "starts": starts}
    with atomic_write(folder / _MANIFEST) as scratch:
        scratch.write_text(json.dumps(manifest | {"bytes": sizes}))
    return Database(folder, summary, tuple(starts), GROUP_ROWS)
