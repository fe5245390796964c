"""The formulas that a user states."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from matchms_moleranker.chemistry.elements import parse_formula
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.reading.by_feature import read_by_feature
from matchms_moleranker.reading.text import MISSING
from matchms_moleranker.settings import PathLike
from matchms_moleranker.study import Study

Formulas = PathLike | Mapping[str, str | Sequence[str]]
_ORGANIC = re.compile("cl|br|si|se|as|[chnopsfib]")


def read_formula(text: str) -> np.ndarray:
    """Also with spaces, subscripts, a cation's sign or in one letter case; ``ValueError`` if it is no formula."""
    bare = "".join(unicodedata.normalize("NFKC", text).split()).removesuffix("+").strip("[]")
    try:
        return parse_formula(bare)
    except ValueError:
        try:
            return parse_formula(_ORGANIC.sub(lambda symbol: symbol[0].title(), bare.lower()))
        except ValueError:
            raise ValueError(f"{text!r} is not a formula of supported elements") from None


def formulas_by_feature(formulas: Formulas | None, study: Study) -> dict[str, list[str]]:
    """From a table with ``feature_id`` and ``formula``, or a mapping. Rows for other features go into the notes."""
    if formulas is None:
        return {}
    if isinstance(formulas, Mapping):
        pairs = [(str(key), text) for key, own in formulas.items() for text in ([own] if isinstance(own, str) else own)]
    else:
        table = read_by_feature(Path(formulas), "formula", "molecularformula")
        pairs = list(zip(table.feature_id, table.formula, strict=True))
    ids, found = {feature.id for feature in study.features}, dict[str, list[str]]()
    if pairs and ids and not any(name in ids for name, _ in pairs):
        raise MoleRankerError(f"No feature_id of the formulas is the id of a spectrum, such as {min(ids)!r}.")
    for name, text in dict.fromkeys(pairs):
        if name in ids and text.strip() and text.strip().lower() not in MISSING:
            found.setdefault(name, []).append(text.strip())
    if strays := sum(name not in ids for name, _ in pairs):
        study.notes.append(f"{strays:,} formulas name no feature of the study.")
    if rest := len(ids - found.keys()):
        study.notes.append(f"{rest:,} features have no given formula, so theirs were inferred.")
    return found
