"""Learn which of two structures elutes first, from runs whose times are otherwise not comparable."""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from matchms_moleranker.ccs.ion_lists import texts
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.inference.models import load_model
from matchms_moleranker.reading.numbers import parse_numbers
from matchms_moleranker.reading.tables import read_table
from matchms_moleranker.retention.order import MODEL, order_inputs, retention_indices
from matchms_moleranker.settings import Device, Settings
from matchms_moleranker.training.checkpoint import Checkpoint, describe_file
from matchms_moleranker.training.onnx_io import load_weights
from matchms_moleranker.training.optimiser import device_of, tensors, torch_device
from matchms_moleranker.training.phases import Phase, Supervisor
from matchms_moleranker.training.report import Report, describe_job, verdict
from matchms_moleranker.training.retention.network import RetentionOrder
from matchms_moleranker.training.splits import assign_splits

_EPOCHS, _STEPS, _RATE, _DECAY = 12, 500, 3e-3, 0.1
_DATASETS, _DRAWN = 12, 40  # in a batch, and the rows of each
_SIZE_POWER = 0.6  # a data set is drawn by this power of its size, so that the largest does not drown the rest
_FEWEST = 10  # rows of a data set in one split
_HIGHEST_PH = 5  # above it, acids and bases change their order
_TIED = 0.02  # times that differ by a smaller share tell nothing


class Times(NamedTuple):
    """``table`` has ``smiles``, ``dataset``, ``rt_min``, ``split``, and the ``row`` of ``molecules``."""

    molecules: Molecules
    table: pd.DataFrame

    @classmethod
    def read(cls, path: Path, seed: int, threads: int) -> Times:
        """Rows of another kind of column, or of a high pH, are left out."""
        given = read_table(path, ["smiles", "rt_min"])
        table = pd.DataFrame({name: texts(given, name) for name in ("smiles", "dataset", "column_type", "split")})
        table = table.assign(**{name: parse_numbers(texts(given, name).tolist(), path) for name in ("rt_min", "ph")})
        suited = table.column_type.str.casefold().isin(["", "reversed phase"]) & ~(table.ph > _HIGHEST_PH)
        table = table[suited & (table.rt_min > 0)]
        rows, smiles = pd.factorize(table.smiles)
        molecules = Molecules.from_table(prepare_structures(smiles.tolist(), threads))
        table = table.assign(row=rows)[molecules.keys[rows] != 0]
        splits = assign_splits(molecules.keys[table.row], table.split.to_numpy(), seed)
        return cls(molecules, table.assign(split=splits))

    def datasets(self, split: str) -> list[pd.DataFrame]:
        return [own for _, own in self.table[self.table.split == split].groupby("dataset") if len(own) >= _FEWEST]

    def batches(self, split: str, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Each is (data sets, drawn, 2): a molecule's row and its time."""
        datasets = [own[["row", "rt_min"]].to_numpy(float) for own in self.datasets(split)]
        chances = np.array([len(own) for own in datasets]) ** _SIZE_POWER
        chosen = rng.choice(len(datasets), (count, _DATASETS), p=chances / chances.sum())
        return [np.array([rng.choice(datasets[number], _DRAWN) for number in batch]) for batch in chosen]

    def loss(self, network: RetentionOrder, batch: np.ndarray) -> Tensor:
        """The logistic loss of all pairs within a data set."""
        inputs = order_inputs(self.molecules, batch[..., 0].ravel().astype(np.int64))
        *given, times = tensors([*inputs.values(), batch[..., 1].astype(np.float32)], device_of(network))
        indices = network(*given).view_as(times)
        is_later = times[..., None] > (1 + _TIED) * times[:, None]
        return nn.functional.softplus(indices[:, None] - indices[..., None])[is_later].mean()


def train_retention(
    path: Path, out: Path, effort: float = 1.0, seed: int = 0, workers: int | None = None,
    say: Callable[[str], None] = print, device: Device = "auto",
) -> Report:  # fmt: skip
    """From random weights. Write the model and its report to ``out``."""
    processor, threads = torch_device(device), Settings(workers=workers).threads
    times, rng = Times.read(path, seed, threads), np.random.default_rng(seed)
    if not (times.datasets("train") and times.datasets("val")):
        raise MoleRankerError(f"{path} needs {_FEWEST} reversed-phase times of one data set in train, and in val.")
    torch.manual_seed(seed)
    torch.set_num_threads(threads)
    job = {"times": describe_file(path), "effort": effort, "seed": seed}
    checkpoint, network = Checkpoint(out, MODEL, job), RetentionOrder()
    saved, checked = checkpoint.folder / f"{MODEL}.onnx", times.batches("val", 20, rng)
    if checkpoint.done:
        load_weights(network, saved)
    phase = Phase(_EPOCHS, partial(times.batches, "train", max(round(effort * _STEPS), 1), rng), _RATE, _DECAY)
    Supervisor(checkpoint, False, say).fit(
        MODEL,
        network.to(processor),
        [phase],
        times.loss,
        lambda average: fmean(times.loss(average, batch) for batch in checked),
        lambda kept: copy.deepcopy(kept).cpu().export(saved),
    )
    report = _compare(times, checkpoint.folder, describe_job(job | {"device": processor.type}))
    report.write(out, MODEL, times.molecules.keys[times.table.row[times.table.split == "train"]])
    checkpoint.finish([MODEL])
    return report


def _compare(times: Times, folder: Path, facts: list[str]) -> Report:
    """With the shipped model, by Spearman's correlation with the times of each data set."""
    split = "test" if times.datasets("test") else "val"
    table = pd.concat(times.datasets(split))
    for name, own in ("shipped", None), ("new", folder):
        table[name] = retention_indices(load_model(MODEL, own, "cpu"), times.molecules, table.row.to_numpy())
    columns = ["rt_min", "shipped", "new"]
    by_dataset = table.groupby("dataset")[columns].corr("spearman").xs("rt_min", level=1)[columns[1:]].dropna()
    figures = 100 * by_dataset.quantile([0.5, 0.1]).set_axis(["median correlation, %", "lowest tenth, %"])
    facts = [*facts, f"Checked on {table.row.nunique():,} {split} molecules; data sets: {len(by_dataset)}."]
    gains = 100 * (by_dataset.new - by_dataset.shipped).to_numpy()
    return Report(facts, figures, table[["dataset", "smiles", *columns]], verdict(gains, "correlation"))
