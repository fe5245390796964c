"""The report's data: columns that ``data.js`` unpacks into typed arrays."""

import base64
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from matchms_moleranker.claims import BLANK_FOLD, PROBABLE, relatives
from matchms_moleranker.graph.spectral import TOLERANCE
from matchms_moleranker.outputs.cells import as_text, batches, concatenate, joined, one_line
from matchms_moleranker.outputs.hits import by_feature, evidence_columns, feature_rows, is_generated, marked_names
from matchms_moleranker.outputs.provenance import run_record
from matchms_moleranker.results import EXPLAINED_RANKS, LINK_COLUMNS, Annotation
from matchms_moleranker.spectra import MAX_PEAKS, Spectra
from matchms_moleranker.study import Abundances, Feature

Columns = Iterator[tuple[str, np.ndarray | pa.Array]]

_MAX_PEAKS = 300
_WORTH_INFLATING = 0.7  # of its size; a column that shrinks less would only make the page slow to open
_STEPS_PER_DECADE = 48  # an abundance is one byte: 255 is the feature's highest, and 0 is absent


def describe(annotation: Annotation) -> dict[str, Any]:
    """All that is no column."""
    table = annotation.study.abundances
    return {
        "run": run_record(annotation),
        "notes": list(dict.fromkeys([*annotation.study.notes, *annotation.run.get("notes", ())])),
        "evidenceNames": evidence_columns(annotation),
        "resultNames": list(annotation.feature_results),
        "evidenceHelp": annotation.evidence,
        "resultHelp": annotation.feature_results,
        "samples": table.samples if table else [],
        "roles": table.roles if table else [],
        "groups": table.groups if table else [],
        "explainedRanks": EXPLAINED_RANKS,
        "probable": PROBABLE,
        "blankFold": BLANK_FOLD,
        "matchTolerance": TOLERANCE,
        "scoredPeaks": MAX_PEAKS,
        "maxPeaks": _MAX_PEAKS,
        "stepsPerDecade": _STEPS_PER_DECADE,
    }


def packed_columns(annotation: Annotation) -> list[tuple[str, str, str, str]]:
    """Each one's name, kind, packing and base64 text. No name comes from the user."""
    makers = _features, _hits, _fragments, _edges, _peaks, _families, _references
    parts = [make(annotation) for make in makers]
    if annotation.study.abundances is not None:
        parts.append(_abundances(annotation.study.abundances))
    return [(name, *_encode(column)) for part in parts for name, column in part]


def _encode(column: np.ndarray | pa.Array) -> tuple[str, str, str]:
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "iu":
            column = column.astype(np.min_scalar_type(column.max(initial=0)), copy=False)
        kind, raw = column.dtype.name, column.tobytes()
    else:
        kind, raw = "text", joined(concatenate(one_line(column), "\n"), "")
    # Numbers seldom repeat, so the search for earlier matches is skipped, which makes packing much faster.
    packer = zlib.compressobj(1, strategy=zlib.Z_DEFAULT_STRATEGY if kind == "text" else zlib.Z_RLE)
    deflated = packer.compress(raw) + packer.flush()
    packing, chosen = ("deflate", deflated) if len(deflated) < _WORTH_INFLATING * len(raw) else ("none", raw)
    return kind, packing, base64.b64encode(chosen).decode()


def _numbers(column: pd.Series, dtype: type = np.float32) -> np.ndarray:
    return column.to_numpy(dtype, na_value=np.nan)


def _coded(name: str, texts: pa.Array) -> Columns:
    """Texts that repeat: an index per row under ``name``, and the distinct texts under its plural."""
    coded = texts.dictionary_encode()
    yield name, coded.indices.to_numpy()
    yield f"{name}s", coded.dictionary


def _features(annotation: Annotation) -> Columns:
    features = annotation.features
    for name, column in (("id", "feature_id"), ("status", "status"), ("detail", "detail")):
        yield name, as_text(features[column])
    yield "mz", _numbers(features["precursor_mz"], np.float64)
    yield "rt", _numbers(features["retention_time"]) / 60
    yield "ccs", np.array([feature.ccs for feature in annotation.study.features], np.float32)
    yield "searched", _numbers(features["candidates"])
    for number, name in enumerate(annotation.feature_results):
        yield f"result{number}", as_text(features[name])


def _hits(annotation: Annotation) -> Columns:
    hits, counts = by_feature(annotation, annotation.candidates)
    hits = hits.assign(name=marked_names(hits))
    yield "hitCount", counts
    yield "generated", is_generated(hits).astype(np.uint8)
    yield "rank", hits["rank"].to_numpy(int)
    for name, column in (("probability", "probability"), ("score", "score"), ("ppm", "mass_error_ppm")):
        yield name, _numbers(hits[column])
    for number, name in enumerate(evidence_columns(annotation)):
        yield f"evidence{number}", _numbers(hits[name]).astype(np.float16).astype(np.float32)  # packs to half the size
    for name in ("smiles", "name", "formula", "inchikey", "adduct"):
        yield from _coded("structure" if name == "smiles" else name, as_text(hits[name]))
    for name, texts in hits.reindex(columns=LINK_COLUMNS).items():
        yield from _coded(str(name), as_text(texts))


def _families(annotation: Annotation) -> Columns:
    """Each feature's representative, and the compound of which it is an analogue. It stands for itself otherwise."""
    features = annotation.features
    ids = features["feature_id"]
    yield "representative", feature_rows(annotation, features.get("compound_id", ids))
    known = [relative or own for own, (relative, _) in zip(ids, relatives(features), strict=True)]
    yield "analogueOf", feature_rows(annotation, pd.Series(known, dtype=str))


def _references(annotation: Annotation) -> Columns:
    nothing = Feature("")
    references = [annotation.references.get(feature.id, nothing) for feature in annotation.study.features]
    yield "referencePrecursor", np.array([reference.precursor_mz for reference in references], np.float32)
    yield from zip(("referenceCount", "referenceMz", "referenceHeight"), _strongest_peaks(references), strict=True)


def _fragments(annotation: Annotation) -> Columns:
    fragments, counts = by_feature(annotation, annotation.fragments)
    atoms = pa.table({"atoms": pa.array(fragments["atoms"], pa.large_list(pa.uint16()))})["atoms"]
    yield "fragmentCount", counts
    yield "fragmentRank", fragments["rank"].to_numpy(int)
    yield "fragmentMz", _numbers(fragments["mz"])
    yield from _coded("ion", as_text(fragments["ion"]))
    yield from _coded("change", as_text(fragments["change"]))
    yield "atomCount", pc.list_value_length(atoms).fill_null(0).to_numpy()
    yield "atoms", pc.list_flatten(atoms).to_numpy()


def _edges(annotation: Annotation) -> Columns:
    edges = annotation.edges
    for end in ("source", "target"):
        yield end, feature_rows(annotation, edges[end])
    yield "weight", _numbers(edges["weight"])
    yield from _coded("relation", as_text(edges["relation"]))


def _peaks(annotation: Annotation) -> Columns:
    counts, mz, heights = _strongest_peaks(annotation.study.features)
    yield "peakCount", counts
    yield "peakMz", mz.astype(np.float32)
    yield "peakHeight", heights
    yield "peakScored", _are_scored(annotation.study.features, mz, counts)


def _strongest_peaks(features: list[Feature]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How many each spectrum has, their m/z, and their heights, of which each spectrum's highest is 10,000."""
    spectra = [
        peaks if len(peaks) <= _MAX_PEAKS else peaks[np.sort(np.argsort(-peaks[:, 1], kind="stable")[:_MAX_PEAKS])]
        for peaks in (feature.peaks for feature in features)
    ]
    counts = np.array([len(peaks) for peaks in spectra], int)
    mz, intensities = np.concatenate([np.empty((0, 2)), *spectra]).T
    filled = counts[counts > 0]
    highest = np.maximum.reduceat(intensities, np.cumsum(filled) - filled)
    return counts, mz, np.ceil(intensities / np.repeat(highest, filled) * 10_000).astype(np.uint16)


def _are_scored(features: list[Feature], mz: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Whether the ranking looks at each peak. Feature ``i`` owns ``counts[i]`` of ``mz``."""
    scored, starts = np.zeros(len(mz), np.uint8), np.concatenate([[0], np.cumsum(counts)])
    for rows in batches(len(features), _MAX_PEAKS):
        cleaned, own = Spectra.of(features[rows]), slice(starts[rows.start], starts[rows.stop])
        kept, shown = _sort_keys(cleaned.mz, np.diff(cleaned.offsets)), _sort_keys(mz[own], counts[rows])
        scored[own] = np.append(kept, np.nan)[np.searchsorted(kept, shown)] == shown
    return scored


def _sort_keys(mz: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Complex numbers sort by their real part, here the spectrum, and then by their imaginary part."""
    return np.repeat(np.arange(len(counts)), counts) + 1j * mz


def _abundances(table: Abundances) -> Columns:
    """Means count a missing value as zero, since a feature absent from the blanks is what one looks for."""
    roles = np.array(table.roles, str)
    steps = np.zeros(table.values.shape, np.uint8)
    highest, sample_mean, blank_mean = np.zeros((3, len(steps)), np.float32)
    for rows in batches(len(steps), len(roles)):
        values = np.nan_to_num(table.values[rows], posinf=0).clip(0)
        highest[rows] = values.max(axis=1, initial=0)
        with np.errstate(all="ignore"):
            level = 255 + _STEPS_PER_DECADE * np.log10(values / highest[rows, None])
            steps[rows] = np.where(values > 0, level.round().clip(1), 0)
            for mean, role in ((sample_mean, "sample"), (blank_mean, "blank")):
                mean[rows] = values[:, roles == role].sum(axis=1) / np.count_nonzero(roles == role)
    yield from (("abundance", steps), ("highest", highest), ("sampleMean", sample_mean), ("blankMean", blank_mean))
