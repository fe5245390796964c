import gzip
import multiprocessing
import os
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem

from matchms_moleranker.candidates import pieces, preparation, store
from matchms_moleranker.candidates.database import open_database
from matchms_moleranker.candidates.records import distinct, prepare_records
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.reading import read_structures
from matchms_moleranker.runtime import cache as cache_module
from matchms_moleranker.runtime.workers import processes

pytestmark = pytest.mark.usefixtures("cache", "small_pieces")


def in_memory(path):
    records = prepare_records(read_structures(path))
    return records.take(distinct(records))


def assert_records(found, expected):
    assert found.schema == expected.schema and np.all(np.diff(found["mass"]) >= 0)
    np.testing.assert_allclose(found["mass"], expected["mass"], rtol=1e-12)
    assert found.drop_columns("mass").sort_by("key").equals(expected.drop_columns("mass").sort_by("key"))


@pytest.fixture
def prepared_pieces(monkeypatch):
    """The names of the pieces that were prepared. A number in ``stop`` interrupts the one after that many."""
    names, prepare = type("Names", (list,), {"stop": None})(), preparation._sorted_run

    def counting(task):
        if len(names) == names.stop:
            raise KeyboardInterrupt
        names.append(task[0])
        return prepare(task)

    monkeypatch.setattr(preparation, "_sorted_run", counting)
    return names


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.zip", "a.parquet", "utf16.txt", "a.smi", "a.sdf", "a.xlsx"])
def test_pieces_give_what_the_whole_file_gives(structures, tmp_path, name):
    path, table = tmp_path / name, structures[:450].assign(name=structures.name + ', "é"\nmore')
    if name == "a.csv":
        path.write_bytes(("My list;;\n\n" + table.to_csv(sep=";", index=False)).replace("\n", "\r\n").encode("cp1252"))
    elif name == "a.tsv.gz":
        table.to_csv(path, sep="\t", index=False)
    elif name == "a.zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("inner.csv", table.to_csv())
    elif name == "utf16.txt":
        table.to_csv(path, sep="\t", encoding="utf-16")
    elif name == "a.smi":
        path.write_text("".join(f'{smiles} 2"-O-{text}\n' for smiles, text, _ in structures[:450].to_numpy()))
    elif name == "a.sdf":
        blocks = [Chem.MolToMolBlock(mol) for text in table.smiles[:220] if (mol := Chem.MolFromSmiles(text))]
        path.write_text("$$$$\n".join(blocks[:200]) + "$$$$\n\n")
    else:
        (table.to_parquet if name == "a.parquet" else table.to_excel)(path)
    assert (len(list(pieces.cut(path))) > 2) == (name not in ("utf16.txt", "a.xlsx"))
    assert_records(open_database(path).records, in_memory(path))


def test_the_parts_are_plain_parquet_by_rising_mass(db):
    database = open_database(db)
    files = sorted(database.folder.glob("*.parquet"))
    assert len(files) > 2 and not list(database.folder.glob("runs*"))
    assert pq.read_table(files, columns=["mass"])["mass"].to_pylist() == sorted(database.masses)
    assert_records(database.records, in_memory(db))
    assert f"{len(database)} structures kept, 2 refused (unreadable structure)" in database.summary


def test_processes_prepare_the_same(db):
    assert_records(open_database(db, workers=2).records, in_memory(db))


def test_pubchems_dump(structures, tmp_path, command):
    rows = "".join(f"{cid}\t{smiles}\n" for cid, smiles in enumerate(["CCO", *structures.smiles], 1) if smiles)
    (tmp_path / "CID-SMILES.gz").write_bytes(gzip.compress(rows.encode()))
    status, said = command("db", "prepare", tmp_path / "CID-SMILES.gz", "--no-keys", "--workers", 1)
    found = open_database(tmp_path / "CID-SMILES.gz").between(np.r_[46.04], np.r_[46.05])
    assert status == 0 and "structures kept" in said and found["name"].to_pylist() == ["CID 1"]
    (tmp_path / "CID-Mass.gz").write_bytes(gzip.compress(b"1\tC9H17NO4\t203.11575802\t203.11575802\n" * 5))
    with pytest.raises(MoleRankerError, match=r"CID-Mass\.gz has no column of structures"):
        open_database(tmp_path / "CID-Mass.gz")


def test_windows_find_what_a_scan_finds_and_read_little_else(db):
    database = open_database(db)
    records = database.records

    @given(st.lists(st.tuples(st.floats(90, 220), st.floats(0, 8)), max_size=6))
    def check(windows):
        lowest, widths = np.reshape(windows, (-1, 2)).T
        inside = (database.masses[:, None] >= lowest) & (database.masses[:, None] <= lowest + widths)
        assert database.between(lowest, lowest + widths).equals(records.filter(inside.any(1)))

    check()
    store._cached_group.cache_clear()
    assert len(database.between(database.masses[[400]], database.masses[[400]]))
    assert store._cached_group.cache_info().misses <= 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,smiles\n" + "a,CCO\n" * 400 + "2,4-D,CCO\n", r"^Line 402 of .*mine\.csv has more cells"),
        ("name,smiles\n" + "a,\n" * 400, "no usable structure: 400 refused"),
        ("name,smiles\n", "header but no rows"),
        ("", "no column of structures"),
    ],
)
def test_a_fault_is_named_with_its_place_in_the_whole_file(tmp_path, text, cause):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(MoleRankerError, match=cause):
        open_database(tmp_path / "mine.csv")


def test_a_cut_off_download_is_refused(db, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(db.read_bytes())[:-900])
    with pytest.raises(MoleRankerError, match=r"a\.csv\.gz cannot be read"):
        open_database(tmp_path / "a.csv.gz")


def test_an_interrupted_preparation_resumes(db, cache, prepared_pieces):
    prepared_pieces.stop = 5
    with pytest.raises(KeyboardInterrupt):
        open_database(db)
    os.truncate(next(cache.rglob(prepared_pieces[1])), 1000)
    prepared_pieces.stop = None
    assert_records(open_database(db).records, in_memory(db))
    assert [name[:6] for name in prepared_pieces[5:]] == ["000001", "000005", "000006", "000007", "000008"]


@pytest.mark.parametrize("name", ["part-00001.parquet", "masses.f8", "manifest.json"])
@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 40)])
def test_a_truncated_cache_is_rebuilt(db, name, harm):
    database = open_database(db)
    records = database.records
    harm(database.folder / name)
    assert open_database(db).records.equals(records) and open_database(db).summary == database.summary


def test_a_rebuild_keeps_no_part_that_was_cut_elsewhere(db, monkeypatch):
    (open_database(db).folder / "manifest.json").unlink()
    monkeypatch.setattr(preparation, "PART_ROWS", 512)
    assert_records(open_database(db).records, in_memory(db))


def test_changed_bytes_are_never_results(db):
    path = open_database(db).folder / "part-00000.parquet"
    content = bytearray(path.read_bytes())
    content[200] ^= 1
    path.write_bytes(content)
    with pytest.raises(MoleRankerError, match="damaged"):
        open_database(db).between(np.r_[0], np.r_[1000])
    assert_records(open_database(db).between(np.r_[0], np.r_[1000]), in_memory(db))


def test_two_runs_prepare_one_file_once(db, prepared_pieces):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(open_database, [db, db])
    assert first.records.equals(second.records) and len(prepared_pieces) == len(set(prepared_pieces)) == 9


def test_a_full_disk_gets_one_sentence_and_loses_nothing(db, prepared_pieces):
    resource, expected = pytest.importorskip("resource"), in_memory(db)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))  # room for a run, but not for a part
    try:
        with pytest.raises(MoleRankerError, match=r"cannot be written \(File too large\).*MOLERANKER_CACHE"):
            open_database(db)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_records(open_database(db).records, expected)
    assert len(prepared_pieces) == 9


def test_a_remembered_checksum_misses_no_edit(tmp_path, monkeypatch, cache):
    monkeypatch.setattr(cache_module, "REMEMBERED_BYTES", 0)
    monkeypatch.setattr(cache_module, "_SETTLED_SECONDS", 0.05)
    path = tmp_path / "a.csv"
    for smiles in "CCO", "CCN":
        pd.DataFrame({"smiles": [smiles]}).to_csv(path)
        os.utime(path, (0, 0))
        time.sleep(0.1)
        assert open_database(path).records["smiles"].to_pylist() == [smiles]
    cache_module._remembered.cache_clear()
    monkeypatch.setattr(cache_module, "checksum", None)
    assert open_database(path).records["smiles"].to_pylist() == ["CCN"]


def test_what_an_earlier_release_prepared_is_replaced(db):
    current = open_database(db).folder
    digest = current.name.partition(".")[0]
    earlier = current.rename(current.with_name(f"{digest}.v2.1"))
    unused, busy, later = (
        current.with_name(f"{digit * 32}.v{v}") for digit, v in (("0", "2.1"), ("1", "2.1"), ("2", "99.1"))
    )
    for folder in unused, busy, later:
        folder.mkdir()
    with FileLock(f"{busy}.lock"):
        assert_records(open_database(db).records, in_memory(db))
    assert not earlier.exists() and {path for path in current.parent.iterdir() if path.is_dir()} == {
        current,
        busy,
        later,
    }


def test_a_worker_of_the_users_own_pool_starts_no_processes(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    with processes(2) as spread:
        assert list(spread(lambda _: os.getpid(), range(2))) == [os.getpid()] * 2
