"""Run a YAML workflow in matchms's form, with the names of matchms and of all plugins."""

import operator
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import matchms.similarity
import numpy as np
import yaml
from matchms import Scores, SpectraCollection, SpectraProcessor, Spectrum
from matchms.filtering.filter_order import FILTER_FUNCTION_NAMES
from matchms.similarity.base_similarity import BaseSimilarityWithSparse

from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.files import replace_together, staging_folder
from matchms_moleranker.plugin.registry import naming, registered
from matchms_moleranker.reading import read_spectra
from matchms_moleranker.reading.text import read_text

_KEYS = ("spectra_1", "spectra_2", "out", "format", "spectra_1_filters", "spectra_2_filters", "score_computations")
_FORMATS = ("mgf", "msp", "json", "parquet")
_PATH_PARAMETERS = ("quant", "samples", "db", "candidates", "library", "models", "reference", "weights")
_COMPARISONS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
_MASK = "mask"

Step = tuple[Callable[..., Any], dict[str, Any]]


def run_workflow(
    path: Path, spectra: Path | None = None, out: Path | None = None, overwrite: bool = False
) -> list[Path]:
    """Filter the spectra, score them, and return the files written. Paths in the workflow count from its folder."""
    workflow, folder = _read(path), path.parent
    inputs = {key: folder / str(workflow[key]) for key in ("spectra_1", "spectra_2") if workflow.get(key)}
    inputs |= {"spectra_1": spectra} if spectra else {}
    if "spectra_1" not in inputs:
        raise MoleRankerError(f"{path} names no spectra; add 'spectra_1: FILE' to it, or give the file after it.")
    out = out or folder / str(workflow.get("out") or f"{path.stem}_results")
    suffix = workflow.get("format", "mgf")
    if suffix not in _FORMATS:
        raise MoleRankerError(f"The format in {path} must be one of {', '.join(_FORMATS)}, not {suffix!r}.")
    if workflow.get("spectra_2_filters") == "processing_spectra_1":
        workflow["spectra_2_filters"] = workflow.get("spectra_1_filters")

    # matchms registers some filters, such as clean_adduct, under another name than they are imported by.
    filters = {name: getattr(matchms.filtering, name) for name in matchms.filtering.__all__} | FILTER_FUNCTION_NAMES
    similarities = {name: getattr(matchms.similarity, name) for name in matchms.similarity.__all__} | {_MASK: _mask}
    steps = {key: _steps(workflow.get(f"{key}_filters"), filters | registered("filters"), folder) for key in inputs}
    scoring = _steps(workflow.get("score_computations"), similarities | registered("similarities"), folder)

    targets = {key: out / f"{key}.{suffix}" for key in inputs} | ({"scores": out / "scores.npz"} if scoring else {})
    for target in targets.values():
        if target.exists() and (not overwrite or any(map(target.samefile, filter(Path.exists, inputs.values())))):
            raise MoleRankerError(f"{target} exists; choose another --out, or use --overwrite if it is no input.")
    collections = {key: _filter(_load(inputs[key]), steps[key], inputs[key]) for key in inputs}
    with staging_folder(out) as staging:
        for key, collection in collections.items():
            getattr(collection, f"to_{suffix}")(str(staging / targets[key].name))
        if scoring:
            scores = _score(collections["spectra_1"], collections.get("spectra_2"), scoring)
            scores.save(staging / targets["scores"].name, compressed=False)
        replace_together(staging, out, [target.name for target in targets.values()])
    return list(targets.values())


def _read(path: Path) -> dict[str, Any]:
    try:
        workflow = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise MoleRankerError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from error
    if not isinstance(workflow, dict) or workflow.keys() - set(_KEYS):
        raise MoleRankerError(f"{path} must be a mapping whose keys are among {', '.join(_KEYS)}.")
    return workflow


def _steps(entries: Any, known: Mapping[str, Callable[..., Any]], folder: Path) -> list[Step]:
    """A step is ``name``, ``[name, {parameters}]`` or ``name: {parameters}``."""
    steps, by_name = [], {name.lower(): step for name, step in known.items()}
    for entry in entries if isinstance(entries, list) else [entries] * bool(entries):
        match list(*entry.items()) if isinstance(entry, dict) and len(entry) == 1 else entry:
            case str(name) | [str(name)] | [str(name), None]:
                parameters: dict[str, Any] = {}
            case [str(name), dict(parameters)]:
                parameters = {
                    key: _locate(value, folder) if key in _PATH_PARAMETERS and value else value
                    for key, value in parameters.items()
                }
            case _:
                raise MoleRankerError(f"{entry!r} is no step; write a name, or a name and a mapping of parameters.")
        if name.lower() not in by_name:
            raise MoleRankerError(f"{name!r} is no step of matchms or of a plugin; 'moleranker plugins' lists ours.")
        steps.append((by_name[name.lower()], parameters))
    return steps


def _locate(paths: Any, folder: Path) -> Path | list[Path]:
    return [folder / str(path) for path in paths] if isinstance(paths, list) else folder / str(paths)


def _load(path: Path) -> SpectraCollection:
    spectra = []
    for feature in read_spectra(path, library=True):
        stated = {
            "feature_id": feature.id,
            "precursor_mz": feature.precursor_mz,
            "retention_time": feature.retention_time,
        }
        stated |= {"adduct": feature.adduct, "charge": feature.polarity * feature.charge, "fault": feature.detail}
        stated["ionmode"] = {1: "positive", -1: "negative", 0: ""}[feature.polarity]
        metadata: dict[str, Any] = {
            key: value for key, value in feature.metadata.items() if key not in ("pepmass", "charge")
        }
        metadata |= {key: value for key, value in stated.items() if value and value == value}
        spectra.append(Spectrum(*np.array(feature.peaks.T), metadata, metadata_harmonization=False))
    return SpectraCollection(spectra)


def _filter(collection: SpectraCollection, steps: list[Step], source: Path) -> SpectraCollection:
    """One processor per step: a shared one would reorder the steps and drop those that are named twice."""
    for step in steps:
        with naming(f"The step {step[0].__name__!r} failed"):
            collection = SpectraProcessor([step]).process_collection(collection)
        if collection is None or not len(collection):
            raise MoleRankerError(f"The step {step[0].__name__!r} left no spectrum of {source}.")
    return collection


def _score(first: SpectraCollection, second: SpectraCollection | None, steps: list[Step]) -> Scores:
    """The scores of the last similarity. After a mask, only the pairs that passed it are kept."""
    scores: Any = None
    mask = None
    for step, parameters in steps:
        with naming(f"The step {step.__name__.lstrip('_')!r} failed"):
            if step is _mask:
                mask = _mask(scores, **parameters)
                scores = scores.filter(mask)
                continue
            similarity = step(**parameters)
            if mask is not None and isinstance(similarity, BaseSimilarityWithSparse):
                scores = similarity.sparse_matrix(first, first if second is None else second, *np.nonzero(mask))
            else:
                scores = similarity.matrix(first, second)
                scores = scores if mask is None else scores.filter(mask)
    return scores


def _mask(scores: Scores | None, operation: str, value: float, field: str | None = None) -> np.ndarray:
    if scores is None or operation not in _COMPARISONS:
        raise MoleRankerError(f"A mask follows a similarity, and its operation is one of {' '.join(_COMPARISONS)}.")
    return _COMPARISONS[operation](scores.to_array(field or scores.score_fields[0]), value)
