"""The paper's own setting, for docs/experiments.md: fit a ranker to a study's known features."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import parser, show
from study_data import Task, load_task
from study_trainer import LAYERS, Configuration, fit, relation

STUDIES = ("ocean_particles", "arabidopsis_lipids", "plasma_skin")
"""Those with an abundance table and at least 50 labels."""
SEEDS = range(5)
FIGURES = ["hits@1", "hits@10", "mrr"]
CONFIGURATIONS = {
    **{name: Configuration(name) for name in (*LAYERS, "trees")},
    "without spectral": Configuration(spectral=2),
    "without cooccurrence": Configuration(cooccurrence=2),
    "without the graph": Configuration(spectral=2, cooccurrence=2),
    **{name: Configuration(loss=name) for name in ("BCE", "InfoNCE")},
    "peaks removed": Configuration(peaks=False),
    "random order": Configuration("random"),
    "shipped": Configuration("shipped"),
    "shipped, peaks removed": Configuration("blank"),
    "shipped, fitted on top": Configuration(on_top_of="shipped"),
    "shipped with popularity": Configuration("popular"),
    "shipped with popularity, fitted on top": Configuration(on_top_of="popular"),
    **{f"spectral {value}": Configuration(spectral=value) for value in (0.1, 0.3, 0.9)},
    **{f"cooccurrence {value}": Configuration(cooccurrence=value) for value in (0.5, 0.8, 0.9)},
    **{f"hidden {value}": Configuration(hidden=value) for value in (16, 256, 512)},
}


def run(task: Task, study: str, name: str, folder: Path) -> pd.DataFrame:
    """One row per seed and test feature. Finished configurations are read back, so that a run resumes."""
    path = folder / f"{study}, {name}.parquet"
    if not path.exists():
        parts, start = [], time.process_time()
        for seed in SEEDS:
            train, val, test = task.split(seed)
            figures = pd.DataFrame(task.judge(fit(task, CONFIGURATIONS[name], train, val, seed)), columns=FIGURES)
            parts.append(figures.assign(seed=seed, compound=task.compounds, unseen=task.unseen).iloc[test])
        pd.concat(parts).to_parquet(path)
        print(f"{study}, {name}: {time.process_time() - start:.0f} s", flush=True)
    return pd.read_parquet(path).assign(study=study)


def gain(results: pd.DataFrame, reference: pd.DataFrame) -> str:
    """The mean difference in reciprocal rank, with a 95% bootstrap interval over compounds."""
    sums = (results.mrr - reference.mrr).groupby(results.compound).agg(["sum", "size"]).to_numpy()
    draws = sums[np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))].sum(1)
    low, high = np.percentile(draws[:, 0] / draws[:, 1], [2.5, 97.5])
    return f"{sums[:, 0].sum() / sums[:, 1].sum():+.3f} ({low:+.3f} to {high:+.3f})"


def summarise(results: pd.DataFrame, reference: pd.DataFrame) -> dict[str, str]:
    by_seed = results.groupby(["study", "seed"], sort=False)["hits@1"].mean() * 100
    return {
        **{study: f"{own.mean():.1f} ± {own.std():.1f}" for study, own in by_seed.groupby("study", sort=False)},
        **{name: f"{100 * results[name].mean():.1f}" for name in FIGURES[:2]},
        "unseen hits@1": f"{100 * results['hits@1'][results.unseen].mean():.1f}",
        "mrr": f"{results.mrr.mean():.3f}",
        "mrr gain": gain(results, reference),
    }


def describe(task: Task) -> dict[str, float]:
    default = Configuration()
    return {
        "labels": len(task.compounds),
        "compounds": len(set(task.compounds)),
        "unseen": task.unseen.sum(),
        "answer listed": len(set(task.node[task.right])),
        "median candidates": np.median(np.bincount(task.node)),
        "spectral edges": len(relation(task.cosines, default.spectral)[1]) // 2,
        "cooccurrence edges": len(relation(task.correlations, default.cooccurrence)[1]) // 2,
    }


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("folder", type=Path, help="keeps the inputs and results")
    options.add_argument("--studies", nargs="+", default=STUDIES)
    options.add_argument("--only", nargs="+", default=list(CONFIGURATIONS), choices=CONFIGURATIONS)
    arguments = options.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    tasks = {study: load_task(arguments.shared, study, arguments.folder) for study in arguments.studies}
    show({study: describe(task) for study, task in tasks.items()})
    pooled = {
        name: pd.concat([run(task, study, name, arguments.folder) for study, task in tasks.items()], ignore_index=True)
        for name in dict.fromkeys(["MoleRanker", *arguments.only])
    }
    print("Hits@1 by study, then all pooled. Gains are over MoleRanker or, if fitted on top, over the shipped model.")
    references = {name: name.removesuffix(", fitted on top") for name in pooled if name.endswith("on top")}
    show({name: summarise(own, pooled.get(references.get(name), pooled["MoleRanker"])) for name, own in pooled.items()})
