"""The figures of docs/formulas.md."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import SCORED_STUDIES, annotated, parser, read_tsv, show, yardstick
from scipy.optimize import minimize, minimize_scalar

from matchms_moleranker.api import annotate_study
from matchms_moleranker.check.study import check_study
from matchms_moleranker.chemistry.elements import format_formulas
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.engine.plan import plan_run, with_formulas
from matchms_moleranker.engine.ranking import build_edges
from matchms_moleranker.evidence.formulas import rival_formulas
from matchms_moleranker.formulas.inference import infer_formulas
from matchms_moleranker.formulas.isotopes import HeightErrors, ion_patterns, observed_ratios, pattern_fit
from matchms_moleranker.numerics.segments import softmax
from matchms_moleranker.reading import read_study
from matchms_moleranker.settings import Settings
from matchms_moleranker.study import Study

NOVEL, CONFIDENT = 0.4, 0.8


def judge(folder: Path, features: pd.DataFrame) -> pd.DataFrame:
    """One row per answer. A feature without a formula is a miss."""
    answers = read_tsv(folder / "answers.tsv")
    answers["answer"] = format_formulas(Molecules.from_table(prepare_structures(answers.smiles.tolist())).formulas)
    table = answers[["feature_id", "answer", "nearest_train"]].merge(features, how="left", on="feature_id")
    return table.assign(
        right=(table.predicted_formula == table.answer).fillna(False).astype(bool),
        hit_right=table.formula == table.answer,
        sure=table.formula_probability.fillna(0),
    )


def figures(table: pd.DataFrame) -> dict[str, float]:
    """The calibration error is that of the benchmarks' ``score.py``."""
    gaps = (table.sure - table.right).groupby((table.sure * 5).astype(int).clip(0, 4)).sum()
    novel, confident = table.nearest_train < NOVEL, table.sure > CONFIDENT
    return {
        "n": len(table),
        "first": round(100 * table.right.mean(), 1),
        "novel_n": novel.sum(),
        "novel_first": round(100 * table.right[novel].mean(), 1),
        "mean_probability": round(100 * table.sure.mean(), 1),
        "calibration_error": round(gaps.abs().sum() / len(table), 3),
        "confident": round(100 * confident.mean(), 1),
        "of_those_right": round(100 * table.right[confident].mean(), 1),
        "best_hit": round(100 * table.hit_right.mean(), 1),
    }


def annotate(folder: Path, *options: object) -> pd.DataFrame:
    quant = [part for path in folder.glob("quant.*") for part in ("--quant", path)]
    return annotated(next(folder.glob("spectra.*")), *quant, *options)["features"]


def open_study(folder: Path) -> Study:
    return read_study(next(folder.glob("spectra.*")), next(folder.glob("quant.*"), None))


def without_peaks(folder: Path, settings: Settings) -> pd.DataFrame:
    study = open_study(folder)
    blank = [replace(feature, peaks=np.empty((0, 2))) for feature in study.features]
    return annotate_study(replace(study, features=blank), settings).features


def ethanol(scratch: Path) -> Path:
    (scratch / "ethanol.smi").write_text("smiles\nCCO\n")
    return scratch / "ethanol.smi"


def lists(shared: Path, names: list[str], scratch: Path) -> None:
    """With a database that holds only ethanol, and lastly with the embedded one."""
    for name in names or ("library", "casmi2022"):
        folder, db, rows = shared / "benchmarks" / name, ethanol(scratch), {}
        for told, options in ("given", []), ("unknown", ["--no-stated-adducts"]):
            rows[f"{name}, adduct {told}"] = judge(folder, annotate(folder, "--db", db, *options))
            blank = without_peaks(folder, Settings(db=db, stated_adducts=not options))
            rows[f"  peaks removed, {told}"] = judge(folder, blank)
        rows["  embedded database, unknown"] = judge(folder, annotate(folder, "--no-stated-adducts"))
        show({label: figures(table) for label, table in rows.items()})


def studies(shared: Path, names: list[str], scratch: Path) -> None:
    """The labelled features, and the share of all features with a confident formula or structure."""
    tables: dict[str, dict[str, pd.DataFrame]] = {}
    shares = {}
    for name in names or (*SCORED_STUDIES, "rosaceae_leaves"):
        folder, db = shared / "studies" / name, ethanol(scratch)
        features = annotate(folder)
        runs = {"": features, ", ethanol": annotate(folder, "--db", db)}
        runs[", ethanol, peaks removed"] = without_peaks(folder, Settings(db=db))
        tables[name] = {variant: judge(folder, own) for variant, own in runs.items()}
        is_fragment = tables[name][""].ion.str.contains("in-source", na=False)
        tables[name][", without in-source fragments"] = tables[name][""][~is_fragment]
        confident = 100 * (features[["formula_probability", "probability"]] > CONFIDENT).mean()
        shares[name] = {"features": len(features), **confident.round(1)}
    pooled = {"the three studies": SCORED_STUDIES} if not names else {"all": names}
    for label, members in (pooled | {name: [name] for name in tables}).items():
        variants = tables[members[0]]
        show({label + own: figures(pd.concat([tables[name][own] for name in members])) for own in variants})
    show(shares)


def speed(shared: Path, names: list[str], scratch: Path) -> None:
    """CPU time of the stage and of its evidence, on one thread, the second time that they run."""
    for name in names or ["plasma_skin"]:
        checked = check_study(open_study(shared / "studies" / name), Settings(workers=1))
        plan, edges = plan_run(checked.study, checked.settings), build_edges(checked.study, checked.settings)
        for _ in range(2):
            start = time.process_time()
            plan = with_formulas(plan, edges.copy)
            seconds = {"stage": time.process_time() - start, "evidence": 0.0}
            for case in map(plan.case, range(len(plan.chunks))):
                start = time.process_time()
                rival_formulas(case)
                seconds["evidence"] += time.process_time() - start
        unit = yardstick(shared) * sum(not feature.fault for feature in plan.study.features)
        show({f"{name}, yardsticks a spectrum": {part: round(own / unit, 1) for part, own in seconds.items()}})


def isotopes(shared: Path, names: list[str], scratch: Path) -> None:
    """Fit the errors on features whose formula is sure without their pattern, and the weight on the labelled ones."""
    folder = shared / "studies" / (names or ["yeast"])[0]
    checked = check_study(open_study(folder), Settings(without="isotopes"))
    found = infer_formulas(checked.study, checked.settings, edges=lambda: build_edges(checked.study, checked.settings))
    observed = np.array([observed_ratios(feature) for feature in checked.study.features])[found.feature]
    expected = ion_patterns(found.formulas, found.adducts, found.adduct)
    seen = (observed > 0) & (found.probability > 0.85)[:, None]

    def negative_log_likelihood(values: np.ndarray) -> float:
        errors = HeightErrors(*values)
        return -np.log(errors.density(observed[seen], expected[seen]) / (observed[seen] + errors.floor)).mean()

    fitted = minimize(negative_log_likelihood, HeightErrors(), method="Nelder-Mead").x
    show({f"errors, from {seen.any(1).sum()} features": HeightErrors(*fitted.round(3))._asdict()})

    ids = np.array([feature.id for feature in checked.study.features])[found.feature]
    answers = read_tsv(folder / "answers.tsv").set_index("feature_id").formula.str.rstrip("+")
    right = answers.reindex(ids).to_numpy() == np.array(format_formulas(found.formulas))
    odds, fits = np.log(found.probability), pattern_fit(observed, expected)

    def loss(weight: float) -> float:
        return -np.log(softmax(odds + weight * fits, found.feature)[right]).sum()

    weight = minimize_scalar(loss, bounds=(0, 5)).x
    losses = {f"loss at {own:.2f}": round(loss(own), 2) for own in (0, 0.5, 1, 2, weight)}
    show({f"weight, from {right.sum()} labels": {"weight": round(weight, 2), **losses}})


if __name__ == "__main__":
    choices = {part.__name__: part for part in (lists, studies, speed, isotopes)}
    options = parser(__doc__)
    options.add_argument("part", choices=choices)
    options.add_argument("names", nargs="*", help="benchmarks or studies, in place of the published ones")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        choices[arguments.part](arguments.shared, arguments.names, Path(temporary))
