import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matchms_moleranker.outputs import write_delimited


def written(frame, folder, separator="\t"):
    write_delimited(frame, folder / "table", separator)
    return pd.read_csv(folder / "table", sep=separator, dtype=str, keep_default_na=False)


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@cmd", " =1+1", "\t=1", '=HYPERLINK("a","b")'])
def test_formulas_stay_text(text, tmp_path):
    table = written(pd.DataFrame({text: [text]}), tmp_path)
    assert table.columns[0] == table.iloc[0, 0] == "'" + text


@pytest.mark.parametrize(
    "text",
    ["-1.5", "-1,5", "+3", "-2e-3", "-", "007", "FT0001", "5.2_301.1m/z", "C=C[O-]", "[M-H]-", "(+)-β-pinene", ""],
)
def test_ordinary_text_is_unchanged(text, tmp_path):
    assert written(pd.DataFrame({"a": [text]}), tmp_path)["a"].tolist() == [text]


def test_numbers_keep_their_digits_and_gaps(tmp_path):
    frame = pd.DataFrame({"x": [-1 / 3, np.nan, 1e-300], "n": [-1, 2, 3], "mixed": ["a", None, 2.5]})
    write_delimited(frame, tmp_path / "table")
    back = pd.read_csv(tmp_path / "table", sep="\t")
    pd.testing.assert_frame_equal(back[["x", "n"]], frame[["x", "n"]], rtol=1e-15, atol=0)
    assert back["mixed"].fillna("").tolist() == ["a", "", "2.5"]


def test_empty_frames_and_repeated_names_keep_their_header(tmp_path):
    write_delimited(pd.DataFrame(columns=["a", "b", "a"]), tmp_path / "table")
    assert (tmp_path / "table").read_bytes() == b"a\tb\ta\n"


TEXTS = st.text(st.sampled_from("ab=+-@1 \t\r\n,;\"'é"), max_size=6)


@given(rows=st.lists(st.tuples(TEXTS, TEXTS), max_size=8), separator=st.sampled_from("\t,;"))
def test_any_text_reads_back_and_is_no_formula(rows, separator, tmp_path_factory):
    path = tmp_path_factory.mktemp("any") / "table"
    write_delimited(pd.DataFrame(rows, columns=["a", "b"]), path, separator)
    with path.open(newline="", encoding="utf-8") as file:
        back = list(csv.reader(file, delimiter=separator))[1:]
    for row, cells in zip(rows, back, strict=True):
        for text, cell in zip(row, cells, strict=True):
            assert cell in (text, "'" + text)
            assert not cell.lstrip().startswith(("=", "@"))
