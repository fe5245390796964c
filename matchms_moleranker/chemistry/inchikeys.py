"""InChIKeys of the records that reach the results. They cost more than ranking does, so each is computed once."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress

import joblib
from rdkit import Chem, rdBase

from matchms_moleranker.files import cache_folder
from matchms_moleranker.progress import progress_bar

_CHUNK = 900  # also SQLite's limit on parameters
_PARALLEL_FROM = 8000


def inchikeys(smiles: Sequence[str], workers: int = 1, progress: bool = False) -> dict[str, str]:
    """The key of each SMILES as it is written, or an empty text. The cache is skipped if it cannot be used."""
    keys: dict[str, str] = {}
    wanted = list(dict.fromkeys(smiles))
    with suppress(sqlite3.Error, OSError), closing(_connect()) as cache:
        for chunk in _chunks(wanted):
            keys.update(cache.execute(f"SELECT * FROM keys WHERE smiles IN ({','.join('?' * len(chunk))})", chunk))
    if missing := sorted(text for text in wanted if text not in keys):
        chunks = _chunks(missing)
        parallel = joblib.Parallel(workers if len(missing) >= _PARALLEL_FROM else 1, return_as="generator")
        parts = parallel(joblib.delayed(_compute)(chunk) for chunk in chunks)
        new = [
            pair
            for part in progress_bar(parts, "InChIKeys", len(chunks), progress and len(chunks) > 1)
            for pair in part
        ]
        keys.update(new)
        with suppress(sqlite3.Error, OSError), closing(_connect()) as cache, cache:
            cache.executemany("INSERT OR IGNORE INTO keys VALUES (?, ?)", new)
    return keys


def _chunks(texts: list[str]) -> list[list[str]]:
    return [texts[start : start + _CHUNK] for start in range(0, len(texts), _CHUNK)]


def _connect() -> sqlite3.Connection:
    cache_folder().mkdir(parents=True, exist_ok=True)
    cache = sqlite3.connect(cache_folder() / "inchikeys.v1.sqlite")
    cache.execute("CREATE TABLE IF NOT EXISTS keys (smiles TEXT PRIMARY KEY, inchikey TEXT) WITHOUT ROWID")
    return cache


def _compute(smiles: list[str]) -> list[tuple[str, str]]:
    with rdBase.BlockLogs():
        return [(text, Chem.MolToInchiKey(mol) if (mol := Chem.MolFromSmiles(text)) else "") for text in smiles]
