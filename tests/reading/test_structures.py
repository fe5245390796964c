import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem

from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.reading import find_column, read_candidates, read_structures, read_table

KEY = "LFQSCWFLJHTTHZ-UHFFFAOYSA-N"
ETHANOL, ETHYLAMINE = "InChI=1S/C2H6O/c1-2-3/h3H,2H2,1H3", "InChI=1S/C2H7N/c1-2-3/h2-3H2,1H3"


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.csv", "\ufeffsep=;\r\nMy list;;\r\n;;\r\nName;SMILES;\r\n=1+1; CCO ;\r\né, b;CCN;\r\n;;\r\n", "utf-8"),
        ("a.csv", 'Compound name,Canonical SMILES\r\n=1+1,CCO\r\n"é, b",CCN\r\n', "cp1252"),
        ("a.txt", "name\tsmiles\r\n=1+1\tCCO\r\né, b\tCCN\r\n", "utf-16"),
        ("a.tsv", f"name\tsmiles\tInChI\n=1+1\tN/A\t{ETHANOL}\né, b\t{ETHYLAMINE}\t\n", "utf-8"),
        ("a.smi", "# mine\nCCO =1+1\nCCN é, b\n", "utf-8"),
        ("a.smi", "SMILES Name\nCCO =1+1\nCCN é, b\n", "utf-8"),
        ("a.csv", '=1+1,CCO\n"é, b",CCN\n', "utf-8"),
        ("a.txt", f"{ETHANOL} =1+1\n{ETHYLAMINE} é, b\n", "utf-8"),
    ],
)
def test_lists_as_people_save_them(write, name, text, encoding):
    table = read_structures(write(name, text, encoding))
    assert table.to_dict("list") == {
        "smiles": ["CCO", "CCN"],
        "name": ["=1+1", "é, b"],
        "inchikey": ["", ""],
        "popularity": [0, 0],
    }


@pytest.mark.parametrize(
    "text", [f"{ETHANOL}\n{ETHYLAMINE}\n", f"InChI\n{ETHANOL}\n{ETHYLAMINE}\n", "smiles,\nCCO,\nCCN,\n"]
)
def test_one_column(write, text):
    assert read_structures(write("a.csv.gz", gzip.compress(text.encode()))).smiles.tolist() == ["CCO", "CCN"]


def test_keys_popularity_and_unreadable_rows(write):
    text = f'SMILES,InChI,InChIKey,PubMed_Count,Patent_Count\nCCO,,{KEY},"1,200",5\n,InChI=1S/oops,{KEY[:14]},,NA\n'
    table = read_structures(write("a.csv", text))
    assert table.to_numpy().tolist() == [["CCO", "", KEY, 1205], ["", "", "", 0]]


def test_sdf(write):
    block = Chem.MolToMolBlock(Chem.AddHs(Chem.MolFromSmiles("CCO")))
    records = [
        f"{block}> <NAME>\nspirit\n\n> <references>\n3\n\n",
        "broken\n\n\n  9  9 V2000\nM  END\n",
        f"title{block}",
    ]
    table = read_structures(write("a.sdf", "$$$$\n".join(records).lstrip("\n").replace("\n", "\r\n")))
    assert table.to_numpy().tolist() == [["CCO", "spirit", "", 3], ["", "broken", "", 0], ["CCO", "title", "", 0]]


def test_workbook_with_a_cover_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["my list"]}).to_excel(book, sheet_name="cover", index=False)
        pd.DataFrame({"Feature ID": [7, 12], "SMILES": ["CCO", "CCN"]}).to_excel(
            book, startrow=2, startcol=1, index=False
        )
    assert read_candidates(tmp_path / "a.xlsx").iloc[:, :2].to_numpy().tolist() == [["7", "CCO"], ["12", "CCN"]]


def test_parquet_cells_are_text(tmp_path):
    path = tmp_path / "a.parquet"
    pd.DataFrame({"feature_id": [7.0, None], "smiles": ["CCO", None], "references": [3, 4]}, index=[5, 9]).to_parquet(
        path
    )
    assert read_candidates(path).to_numpy().tolist() == [["7", "CCO", "", "", 3], ["", "", "", "", 4]]
    assert read_table(path, ["SMILES"]).to_numpy().tolist() == [["7", "CCO", "3"], ["", "", "4"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no column of structures"),
        ("name,mass\nethanol,46\n", "no column of structures"),
        ("name,smiles\n", "header but no rows"),
        ("name,smiles\nethanol,\n", "no readable structure"),
        ("name,smiles\n2,4-D,CCO\nb,CCN\n", "Line 2 .* more cells"),
        ('name,smiles\n"a,CCO\nb,CCN\n', "Line 2 .* quotation mark"),
    ],
)
def test_refused_lists(write, text, cause):
    with pytest.raises(MoleRankerError, match=cause):
        read_structures(write("a.csv", text))


def test_candidates_need_feature_ids(write):
    assert read_candidates(write("a.csv", "feature_id,smiles\n007,CCO\n")).feature_id.tolist() == ["007"]
    with pytest.raises(MoleRankerError, match="feature_id"):
        read_candidates(write("a.csv", "smiles\nCCO\n"))


def test_read_table_keeps_every_column(write):
    path = write("a.csv", "Ions\nSMILES;Adduct;x;x;\nCCO;[M+H]+;007;NA;\n")
    table = read_table(path, ["smiles", "adduct"])
    assert table.to_dict("records") == [{"SMILES": "CCO", "Adduct": "[M+H]+", "x": "007", "x.1": "NA"}]
    assert (find_column(table, "ion", "adduct"), find_column(table, "ccs")) == ("Adduct", None)
    with pytest.raises(MoleRankerError, match="has no 'ccs' column"):
        read_table(path, ["smiles", "ccs"])


@given(st.lists(st.text('aβЖ ,;\t|"\n=', max_size=8).map(str.strip), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_text_survives_a_round_trip(tmp_path_factory, notes, delimiter):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    pd.DataFrame({"note": notes, "smiles": "CCO"}).to_csv(path, sep=delimiter, index=False)
    assert read_table(path, ["smiles"]).note.tolist() == notes
