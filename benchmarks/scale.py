"""The figures of docs/scale.md. Run it after one run that has compiled the kernels."""

import gzip
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from common import Usage, measure, moleranker, parser, read_tsv, show, yardstick

from matchms_moleranker.candidates.database import open_database
from matchms_moleranker.candidates.store import Database
from matchms_moleranker.engine.plan import open_search
from matchms_moleranker.reading import read_spectra
from matchms_moleranker.runtime.files import cache_folder
from matchms_moleranker.settings import MAX_PPM, Settings
from matchms_moleranker.study import Feature, Study

PUBCHEM = 120_000_000
PAPER_FEATURES, PAPER_CANDIDATES = 20_630, 2400
SUBSTITUENTS = ("", "C", "O", "N", "F", "Cl", "CC", "CO", "OC", "NC", "N#C", "CS")


def row(usage: Usage, **more: float) -> dict:
    return {"wall s": round(usage.wall), "CPU s": round(usage.cpu), "MB": round(usage.megabytes)} | more


def generated_features(shared: Path, count: int) -> list[Feature]:
    """The spectra of plasma_skin, again and again: each time with new noise, and eluting at another time."""
    real = [f for f in read_spectra(shared / "studies" / "plasma_skin" / "spectra.mgf") if not f.fault]
    rng, features = np.random.default_rng(0), []
    while len(features) < count:
        delay = rng.uniform(0, 300)
        for feature in (real[index] for index in rng.permutation(len(real))):
            noise = np.c_[rng.normal(1, 2e-6, len(feature.peaks)), rng.lognormal(0, 0.3, len(feature.peaks))]
            own = replace(feature, id=str(len(features) + 1), peaks=feature.peaks * noise)
            own.precursor_mz *= rng.normal(1, 1e-6)
            own.retention_time += delay
            own.metadata = {"source": f"{delay} {feature.retention_time // 1}"}
            features.append(own)
    return features[:count]


def write_study(folder: Path, features: list[Feature], samples: int) -> list[object]:
    """The features of one repeat that elute in the same second rise and fall together; the lowest third is missing."""
    folder.mkdir(exist_ok=True)
    with (folder / "spectra.mgf").open("w") as file:
        for f in features:
            file.write(f"BEGIN IONS\nFEATURE_ID={f.id}\nPEPMASS={f.precursor_mz:.5f}\nCHARGE={f.charge or 1}+\n")
            file.write(f"RTINSECONDS={f.retention_time:.2f}\n")
            file.writelines([*(f"{mz:.5f} {height:.1f}\n" for mz, height in f.peaks.tolist()), "END IONS\n"])
    rng = np.random.default_rng(0)
    sources = defaultdict(lambda: rng.normal(10, 1, samples))
    with (folder / "quant.csv").open("w") as file:
        file.write(
            "row ID,row m/z,row retention time," + ",".join(f"s{i}.mzML Peak area" for i in range(samples)) + "\n"
        )
        for f in features:
            logs = sources[f.metadata["source"]] + rng.normal(0, rng.uniform(0.1, 0.8), samples)
            areas = ",".join(map(str, (np.exp(logs) * (logs > 9.5)).round(1).tolist()))
            file.write(f"{f.id},{f.precursor_mz:.5f},{f.retention_time / 60:.4f},{areas}\n")
    return [folder / "spectra.mgf", "--quant", folder / "quant.csv", "--out", folder / "out"]


def annotate(folder: Path, features: list[Feature], samples: int, *options: object) -> dict:
    shutil.rmtree(folder.parent / "cache" / "runs", ignore_errors=True)  # a resumed run would look fast
    usage = moleranker("annotate", *write_study(folder, features, samples), *options)
    pairs = read_tsv(folder / "out" / "features.tsv").candidates.sum()
    return row(usage, features=len(features), candidates=pairs, edges=len(read_tsv(folder / "out" / "edges.tsv")))


def generated_database(shared: Path, scratch: Path, fraction: float) -> Path:
    """In PubChem's layout: real structures, each with one substituent after another on its first atom."""
    path = scratch / f"CID-SMILES-{fraction:g}.gz"
    if not path.exists():
        files = (shared / "data" / f"structures_{kind}.parquet" for kind in ("known", "synthetic"))
        real = pd.concat(pd.read_parquet(file, columns=["smiles"]) for file in files).smiles
        real = real[real.str.match("[Cc](?!l)")].sample(frac=min(fraction, 1), random_state=0).tolist()
        smiles = islice((head + text for head in SUBSTITUENTS for text in real), round(10_500_000 * fraction))
        with gzip.open(unfinished := scratch / "unfinished.gz", "wt", compresslevel=1) as file:
            file.writelines(f"{number}\t{text}\n" for number, text in enumerate(smiles, 1))
        unfinished.rename(path)
    return path


def study(shared: Path, scratch: Path, fraction: float) -> None:
    """Ten times the features, against the known structures with their InChIKeys prepared."""
    known, rows = shared / "data" / "structures_known.parquet", {}
    moleranker("db", "prepare", known)
    for label, count in ("usual", round(6000 * fraction)), ("tenfold", round(60_000 * fraction)):
        rows[label] = annotate(scratch / label, generated_features(shared, count), 500, "--db", known)
        show({label: rows[label]})
    for clock in "wall s", "CPU s":
        print(f"{clock}: {rows['tenfold'][clock] / rows['usual'][clock]:.1f} times")


def database(shared: Path, scratch: Path, fraction: float) -> None:
    """Preparation, and searches of the same number of hits in it and in the embedded database."""
    path = generated_database(shared, scratch, fraction)
    if (scratch / "cache" / "databases").exists() and any(
        path.name in manifest.read_text() for manifest in scratch.glob("cache/databases/*/manifest.json")
    ):
        sys.exit(f"{path} is prepared already; choose another scratch folder to time that.")
    usage, prepared = moleranker("db", "prepare", path, "--no-keys"), open_database(path)
    gigabytes = sum(file.stat().st_size for file in prepared.folder.iterdir()) / 1e9
    print(prepared.summary)
    show({"prepare": row(usage, GB=round(gigabytes, 2))})
    scale = PUBCHEM / len(prepared)
    print(f"All of PubChem, in proportion: {usage.cpu * scale / 3600:.1f} CPU hours and {gigabytes * scale:.0f} GB")
    rows = {}
    for source in open_database(), prepared:
        for windows in 10, 100, 1000:
            report = scratch / "search.txt"
            usage = measure([sys.executable, __file__, "search", source.folder.name, str(windows), str(report)])
            hits, seconds = map(float, report.read_text().split())
            rows[f"{len(source):,} structures, {windows} windows"] = {
                "hits": round(hits), "CPU ms": round(1e3 * seconds), "MB": round(usage.megabytes)
            }  # fmt: skip
    show(rows)


def search(name: str, windows: str, report: str) -> None:
    """In a new process: open a prepared database, and fetch windows that hold about 100 structures each."""
    start = time.process_time()
    source = Database.find(cache_folder() / "databases" / name)
    first = np.random.default_rng(0).integers(len(source) - 100, size=int(windows))
    hits = len(source.between(source.masses[first], source.masses[first + 100]))
    Path(report).write_text(f"{hits} {time.process_time() - start}")


def paper(shared: Path, scratch: Path, fraction: float) -> None:
    """The generated database, with the tolerance that gives the paper's number of candidates."""
    path = generated_database(shared, scratch, fraction)
    moleranker("db", "prepare", path, "--no-keys")
    features, ppm = generated_features(shared, round(PAPER_FEATURES * fraction)), 10.0
    features = [replace(feature, polarity=1, charge=feature.charge or 1) for feature in features]
    for _ in range(5):
        search = open_search(Study(features), Settings(db=path, ppm=ppm), [])
        usable = len(search.candidates(np.arange(30))) / search.sizes[:30].sum()
        ppm = min(ppm * PAPER_CANDIDATES / (usable * search.sizes.mean()), MAX_PPM)
    result = annotate(scratch / "paper", features, 100, "--db", path, "--ppm", f"{ppm:.2f}")
    show({"the paper's size": result | {"ppm": round(ppm, 2)}})


if __name__ == "__main__":
    if sys.argv[1:2] == ["search"]:
        sys.exit(search(*sys.argv[2:]))
    parts = {part.__name__: part for part in (study, database, paper)}
    options = parser(__doc__)
    options.add_argument("parts", choices=parts, nargs="+")
    options.add_argument("--fraction", type=float, default=1.0, help="of the full size, for a quick try")
    options.add_argument("--scratch", type=Path, help="keeps the generated files and the cache; needs about 25 GB")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.scratch or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        os.environ["MOLERANKER_CACHE"] = str(folder / "cache")
        for name in arguments.parts:
            print(f"{name}: a yardstick is {1e6 * yardstick(arguments.shared):.0f} µs")
            parts[name](arguments.shared, folder, arguments.fraction)
