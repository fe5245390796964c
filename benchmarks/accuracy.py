"""The figures of docs/accuracy.md. All but the peaks-removed control come from ``moleranker annotate``."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import SCORED_STUDIES, moleranker, parser, read_tsv, score, show, study_arguments

from matchms_moleranker.api import annotate_study
from matchms_moleranker.chemistry.inchikeys import inchikeys
from matchms_moleranker.reading import read_study
from matchms_moleranker.settings import Settings

COLUMNS = [
    "n", "hits@1", "hits@1_ci95", "hits@5", "hits@20", "mrr", "novel_n", "novel_hits@1", "unseen_n", "unseen_hits@1",
    "unseen_mrr", "calibration_error", "confident_and_right",
]  # fmt: skip


def annotate(*arguments: object) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as out:
        moleranker("annotate", *arguments, "--out", out)
        print(read_tsv(Path(out, "edges.tsv")).relation.value_counts().to_dict(), "edges:", *arguments, flush=True)
        return read_tsv(Path(out, "candidates.tsv"))


def ablations(shared: Path, answers: pd.DataFrame, hits: pd.DataFrame) -> dict[str, dict]:
    """Each kind of evidence taken out of the scores of the listed hits."""
    kinds = [name for name in hits.columns[hits.columns.get_loc("mass_error_ppm") + 1 :] if hits[name].any()]
    bare = hits.drop(columns="probability")
    return {
        f"  less {name}": score(shared, answers, bare.assign(score=hits.score - hits[name].fillna(0))) for name in kinds
    }


def without_peaks(folder: Path) -> pd.DataFrame:
    study = read_study(folder / "spectra.mgf")
    blank = replace(study, features=[replace(feature, peaks=np.empty((0, 2))) for feature in study.features])
    return annotate_study(blank, Settings(candidates=folder / "candidates.parquet", prior=False)).candidates


def lists(shared: Path, names: list[str]) -> None:
    for name in names or ("library", "casmi2016", "casmi2022"):
        folder = shared / "benchmarks" / name
        answers, hits = read_tsv(folder / "answers.tsv"), annotate(*study_arguments(folder), "--no-prior")
        rows = {name: score(shared, answers, hits), "  peaks removed": score(shared, answers, without_peaks(folder))}
        if name == "casmi2016":
            rows["  positive mode"] = score(shared, answers[answers.adduct == "[M+H]+"], hits)
        show(rows | ablations(shared, answers, hits), COLUMNS)


def absent(shared: Path, names: list[str]) -> None:
    """How sure the top hit looks when the answer is not among the candidates: for all features, and for every other."""
    folder = shared / "benchmarks" / (names or ["library"])[0]
    answers = read_tsv(folder / "answers.tsv").set_index("feature_id").inchikey14
    listed = pd.read_parquet(folder / "candidates.parquet").astype({"feature_id": str})
    right = listed.smiles.map(inchikeys(listed.smiles.tolist())).str[:14] == listed.feature_id.map(answers)
    for label, removed in ("all", answers.index), ("every other", answers.index[::2]):
        with tempfile.TemporaryDirectory() as scratch:
            listed[~(right & listed.feature_id.isin(removed))].to_parquet(path := Path(scratch, "listed.parquet"))
            best = annotate(folder / "spectra.mgf", "--candidates", path, "--no-prior").query("rank == 1")
        sure = (best.probability[best.feature_id.isin(removed)] > 0.8).sum()
        print(f"Answer removed for {label}: {100 * sure / len(removed):.1f}% of those top hits are above 0.8\n")


def studies(shared: Path, names: list[str]) -> None:
    """The scored studies, each run whole, and their labels pooled."""
    known = "--db", shared / "data" / "structures_known.parquet"
    variants = {
        "known": known,
        "embedded": (),
        "no-graph": (*known, "--no-graph"),
        **{f"no-{name}": (*known, "--without", name) for name in ("spectral", "cooccurrence", "ion_identity")},
    }

    def pooled(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
        named = [table.assign(feature_id=f"{study}/" + table.feature_id) for study, table in tables.items()]
        return pd.concat(named, ignore_index=True)

    labels = {study: read_tsv(shared / "studies" / study / "answers.tsv") for study in SCORED_STUDIES}
    answers, runs, rows = pooled(labels), {}, {}
    for variant in names or variants:
        runs[variant] = {}
        for study in SCORED_STUDIES:
            folder = shared / "studies" / study
            same = variant == "no-cooccurrence" and "known" in runs and not any(folder.glob("quant.*"))
            runs[variant][study] = (
                runs["known"][study] if same else annotate(*study_arguments(folder), *variants[variant])
            )
        hits = pooled(runs[variant])
        rows[variant] = score(shared, answers, hits) | {
            "unseen_mrr": score(shared, answers.query("nearest_train < 1"), hits)["mrr"]
        }
        if variant == "known":
            rows |= {f"  {study}": score(shared, labels[study], runs[variant][study]) for study in SCORED_STUDIES}
            rows |= ablations(shared, answers, hits)
    show(rows, COLUMNS)


def ccs(shared: Path, names: list[str]) -> None:
    """Ranking with and without measured CCS: on a study, and on benchmark molecules that the CCS model never saw."""
    folder, rows = shared / "studies" / "arabidopsis_lipids", {}
    runs = {
        "arabidopsis_lipids": (folder, [*study_arguments(folder), "--db", shared / "data" / "structures_known.parquet"])
    }
    measured = pd.read_parquet(shared / "data" / "ccs.parquet")
    measured = measured[~measured.inchikey14.isin(measured.inchikey14[measured.split != "test"])]
    values = measured.groupby(["inchikey14", "adduct"]).ccs.median()
    with tempfile.TemporaryDirectory() as scratch:
        chosen = {folder: read_tsv(folder / "answers.tsv")}
        for name in names or ("library", "casmi2016"):  # casmi2022 has no such ion
            folder, path = shared / "benchmarks" / name, Path(scratch, f"{name}.mgf")
            chosen[folder] = read_tsv(folder / "answers.tsv").join(values, ["inchikey14", "adduct"], how="inner")
            own = chosen[folder].set_index("feature_id").ccs
            blocks = re.findall(
                r"BEGIN IONS\n(FEATURE_ID=(\S+)\n.*?END IONS\n)", (folder / "spectra.mgf").read_text(), re.DOTALL
            )
            path.write_text("".join(f"BEGIN IONS\nCCS={own[key]}\n{block}" for block, key in blocks if key in own))
            runs[name] = folder, [path, "--candidates", folder / "candidates.parquet", "--no-prior"]
        for name, (folder, arguments) in runs.items():
            rows[name] = score(shared, chosen[folder], annotate(*arguments))
            rows[f"  {name} without"] = score(shared, chosen[folder], annotate(*arguments, "--without", "ccs"))
    show(rows, ["n", "hits@1", "hits@1_ci95", "hits@5", "mrr"])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lists, absent, studies, ccs)}
    options = parser(__doc__)
    options.add_argument("part", choices=parts)
    options.add_argument("names", nargs="*", help="only these sets, or these variants of the studies")
    arguments = options.parse_args()
    parts[arguments.part](arguments.shared, arguments.names)
