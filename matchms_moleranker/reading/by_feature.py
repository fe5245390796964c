"""Tables whose rows belong to features."""

from pathlib import Path

import pandas as pd

from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.reading.tables import find_column, find_position, find_table

FEATURE_IDS = ("featureid", "rowid", "alignmentid", "feature", "scans")


def feature_id_column(table: pd.DataFrame, path: Path) -> pd.Series:
    column = find_column(table, *FEATURE_IDS)
    if column is None:
        raise MoleRankerError(f"{path} has no 'feature_id' column, which says whose each row is.")
    ids = table[column].str.strip()
    if ids.str.fullmatch(r"(\d+\.0+)?").all():  # pandas writes whole numbers so once a column has had a gap.
        return ids.str.replace(r"\.0+$", "", regex=True)
    return ids


def read_by_feature(path: Path, *names: str) -> pd.DataFrame:
    """All columns as text, with ``feature_id`` and the column that has one of ``names`` under the first of them."""
    table = find_table(path, lambda row: find_position(row, *names) is not None and sum(map(bool, row)) > 1)
    if table is None:
        raise MoleRankerError(f"{path} needs the columns 'feature_id' and {names[0]!r}.")
    return table.assign(**{"feature_id": feature_id_column(table, path), names[0]: table[find_column(table, *names)]})
