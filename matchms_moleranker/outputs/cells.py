"""Whole columns as text. Arrow formats and joins them, many times faster than a loop over rows."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_BATCH_CELLS = 200_000  # bounds the memory that text takes
_NUMBER = r"^\s*[+-]*(\d+[.,]?\d*|[.,]\d+)?([eE][+-]?\d+)?\s*$|^[+-]inf$"


def as_text(column: pd.Series | np.ndarray) -> pa.Array:
    """The shortest text that reads back as each value; empty where the value is missing."""
    values = pd.Series(column)
    if not (pd.api.types.is_float_dtype(values) or pd.api.types.is_integer_dtype(values)):
        values = values.astype("string[pyarrow]")
    return pa.table({"values": values})["values"].combine_chunks().cast(pa.string()).fill_null("")


def concatenate(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*parts, separator)


def one_line(texts: pa.Array) -> pa.Array:
    """Put a space for tabs, line breaks and the other characters that XML and line-based formats cannot hold."""
    return pc.replace_substring_regex(texts, r"[\x00-\x1f\x7f\x85\x{2028}\x{2029}\x{fffe}\x{ffff}]+", " ")


def spreadsheet_safe(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before whatever a spreadsheet would compute. Signed numbers and lone signs stay."""
    risky = pc.match_substring_regex(texts, r'^[\s"]*[=+@-]')
    if not risky.true_count:
        return texts
    return pc.if_else(pc.and_not(risky, pc.match_substring_regex(texts, _NUMBER)), concatenate("'", texts), texts)


def batches(rows: int, columns: int) -> Iterator[slice]:
    step = max(1, _BATCH_CELLS // max(columns, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def join_groups(texts: pa.Array, counts: np.ndarray, separator: str) -> pa.Array:
    """Join the first ``counts[0]`` texts, the next ``counts[1]``, and so on."""
    offsets = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), separator)


def joined(texts: pa.Array, separator: str) -> pa.Buffer:
    """All texts as one run of UTF-8."""
    return join_groups(texts, np.array([len(texts)]), separator)[0].as_buffer()


def write_lines(file: BinaryIO, lines: pa.Array) -> None:
    if len(lines):
        file.write(joined(lines, "\n"))
        file.write(b"\n")


def rounded(values: pd.Series | np.ndarray, decimals: int) -> np.ndarray:
    return np.asarray(values, float).round(decimals) + 0.0  # adding zero turns -0 into 0


def optional(prefix: str, texts: pa.Array, suffix: str) -> pa.Array:
    """Wrap each text; empty ones stay empty."""
    return pc.if_else(pc.equal(texts, ""), "", concatenate(prefix, texts, suffix))
