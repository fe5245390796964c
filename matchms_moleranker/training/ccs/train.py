"""From a table of measured values to the two ONNX files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import torch

from matchms_moleranker.ccs.features import ion_batches
from matchms_moleranker.ccs.ions import ADDUCTS
from matchms_moleranker.ccs.predictor import CONFIDENCE, NETWORK, run_network
from matchms_moleranker.ccs.tables import Table, read_ions
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.models import Model, load_model, model_path
from matchms_moleranker.training.ccs.confidence import ConfidenceModel, fit_confidence
from matchms_moleranker.training.ccs.fit import FINE_TUNING, Recipe, fit_member, fit_trend
from matchms_moleranker.training.ccs.measurements import Measurements, split_measurements
from matchms_moleranker.training.ccs.network import CcsNetwork, Member
from matchms_moleranker.training.onnx_io import export_model, load_weights

_AXES = {
    "atoms": ("molecules", "size"),
    "mask": ("molecules", "size"),
    "bonds": ("molecules", "size", "size"),
    "relations": ("molecules", "relations", "size"),
    "fingerprint": ("molecules",),
    "descriptors": ("molecules",),
    **dict.fromkeys(("molecule", "adduct", "method", "doubts", "widening"), ("ions",)),
}


class Report(NamedTuple):
    rows: int
    trained: int
    validated: int
    median_error: float
    """Relative, on the validation ions."""


def train_ccs_model(
    table: Table,
    out: Path,
    *,
    resume: bool = False,
    models: Path | None = None,
    exclude: Sequence[Path] = (),
    epochs: int | None = None,
    members: int | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Report:
    """Train the network, fit the confidence model on held-out molecules, and write both to the folder ``out``.

    ``resume`` starts from the shipped models, or those in ``models``, and keeps their trend and ensemble size.
    """
    if (models and not resume) or (members and resume):
        raise MoleRankerError("--models needs --resume, and --members cannot be changed when resuming.")
    ions = read_ions(table)
    training, validation = split_measurements(ions, exclude)
    recipe = FINE_TUNING if resume else Recipe()
    recipe = replace(recipe, epochs=epochs or recipe.epochs, members=members or recipe.members)
    shape = {"members": recipe.members, "width": recipe.width, "depth": recipe.depth}
    earlier = load_model(NETWORK, models, "cpu").settings if resume else {"shape": shape, "ions": {}}
    torch.manual_seed(seed)
    network, confidence = CcsNetwork(**earlier["shape"]), ConfidenceModel()
    if resume:
        load_weights(network, model_path(NETWORK, models))
        load_weights(confidence, model_path(CONFIDENCE, models))
    else:
        fit_trend(network, training)
    for member in network.members:
        fit_member(network, cast(Member, member), training, recipe, progress)
    counts = Counter(earlier["ions"]) + Counter(ADDUCTS[code].name for code in training.ions["adduct"])
    export_network(network, out, {"shape": earlier["shape"], "ions": dict(counts.most_common())})
    median_error = calibrate(confidence, validation, out)
    return Report(len(ions.table), len(training.ions), len(validation.ions), median_error)


def export_network(network: CcsNetwork, out: Path, settings: dict) -> None:
    molecules = Molecules.from_table(prepare_structures(["CCCCCO", "CCCCCN", "CCCCOC"]))
    _, batch = next(ion_batches(molecules, np.array([0, 1, 1, 2, 2])))
    batch |= {"adduct": np.arange(5), "method": np.arange(5) % 2}
    example = {name: torch.from_numpy(value) for name, value in batch.items()}
    export_model(network, example, _AXES, ["log_ccs", "doubts"], out / f"{NETWORK}.onnx", settings)


def calibrate(confidence: ConfidenceModel, validation: Measurements, out: Path) -> float:
    """Fit and write the confidence model for the network in ``out``. Return the median relative error.

    Each ion counts once with its instrument type and once, weighted by ``hide``, without.
    """
    network, ions = Model(out / f"{NETWORK}.onnx", "cpu"), validation.ions
    owners, adduct, measured = (np.tile(ions[name], 2) for name in ("molecule", "adduct", "log_ccs"))
    method = np.r_[ions["method"], np.zeros(len(ions), np.int64)]
    log_ccs, doubts = run_network(network, validation.molecules, owners, adduct, method)
    arrays = {"doubts": doubts, "adduct": adduct, "method": method, "widening": np.ones(len(owners), np.float32)}
    inputs = {name: torch.from_numpy(value) for name, value in arrays.items()}
    errors, weights = log_ccs - measured, np.r_[np.ones(len(ions)), ions["hide"] / ions["hide"].max()]
    counts = np.array([network.settings["ions"].get(known.name, 0) for known in ADDUCTS])
    fit_confidence(confidence, inputs, torch.tensor(errors).float(), torch.tensor(weights).float(), counts)
    settings = {"network": network.manifest["sha256"]}
    export_model(confidence, inputs, _AXES, ["margin", "confidence"], out / f"{CONFIDENCE}.onnx", settings)
    return float(np.median(np.abs(np.expm1(errors[: len(ions)]))))
