"""Numbers in table cells, with a decimal point or comma and with or without grouped thousands."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchms_moleranker.errors import MoleRankerError

_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
"""1,234 and 1.234 are a thousand times larger in one convention than in the other."""


def _form(point: str, group: str) -> str:
    return rf"^[+-]?(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{point}]\d*)?([eE][+-]?\d+)?$"


def parse_numbers(cells: Sequence[str] | pa.Array, path: Path) -> np.ndarray:
    """Floats, NaN where a cell holds no number. The cells that can be read in only one way decide for the others."""
    text = pa.array(cells, pa.large_string())
    plain = pc.match_substring_regex(text, _PLAIN)
    if pc.any(pc.match_substring_regex(text.filter(pc.invert(plain)), r"\pN")).as_py():
        text = _with_points(pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[ '\u2019]", ""), path)
        plain = pc.match_substring_regex(text, _PLAIN)
    return pc.if_else(plain, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)


def _with_points(text: pa.Array, path: Path) -> pa.Array:
    as_point, as_comma, either = (
        pc.match_substring_regex(text, form).to_numpy(zero_copy_only=False)
        for form in (_form(".", ","), _form(",", "."), _EITHER)
    )
    points, commas = (as_point & ~as_comma & ~either).sum(), (as_comma & ~as_point & ~either).sum()
    doubtful = text.filter(pc.and_(pa.array(either), pc.match_substring(text, ",")))
    if len(doubtful) and bool(points) == bool(commas):
        raise MoleRankerError(
            f"{path} does not show whether the comma in {doubtful[0].as_py()} marks decimals or thousands; "
            "save it with decimal points and without grouped thousands."
        )
    use_comma = pa.array(as_comma & (~as_point | (commas > points)))
    with_comma = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    return pc.if_else(use_comma, with_comma, pc.if_else(pa.array(as_point), pc.replace_substring(text, ",", ""), text))
