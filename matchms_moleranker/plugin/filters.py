"""matchms filters that attach candidates, co-occurrence edges and ranked hits to spectra.

Each writes one JSON text, since lists and dictionaries do not survive MGF and MSP. ``attached`` reads it back.
"""

import json
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from matchms import SpectraCollection, Spectrum

from matchms_moleranker.candidates.search import Candidates
from matchms_moleranker.candidates.sources import CROWDED, describe_crowd
from matchms_moleranker.check.study import CheckedStudy, check_study
from matchms_moleranker.engine import result_tables as tables
from matchms_moleranker.engine.conclusions import conclude
from matchms_moleranker.engine.feature_results import compute_feature_results
from matchms_moleranker.engine.ion_tables import doubted_columns, ion_columns, share_hits, share_statuses
from matchms_moleranker.engine.library_matches import find_matches
from matchms_moleranker.engine.plan import open_search
from matchms_moleranker.engine.ranking import rank_study
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.numerics.segments import ranks
from matchms_moleranker.plugin import candidate_sets
from matchms_moleranker.plugin.abundances import table_graph
from matchms_moleranker.plugin.corrections import apply_corrections, find_corrections
from matchms_moleranker.reading import features_from_spectra, read_study
from matchms_moleranker.settings import Device, PathLike, Paths, Settings, as_path
from matchms_moleranker.study import Study

Polarity = Literal["positive", "negative"] | None

FORMAT_VERSION = 1


def add_candidates[Spectra: (Spectrum, SpectraCollection, None)](
    spectra: Spectra,
    db: Paths = (),
    ppm: float | None = None,
    adducts: str | Sequence[str] = "default",
    polarity: Polarity = None,
    sources: str | Sequence[str] = "database",
    limit: int | None = 20,
    clone: bool = True,
    suspects: Paths = (),
) -> Spectra:
    """Add ``moleranker_candidates``: how many structures fit the precursor, and the ``limit`` best known of them.

    It also describes the whole set, which ``add_ranked_hits`` then ranks.
    Whole sets (``limit=None``) can take gigabytes as metadata; ``list_candidates`` gives them as one table.
    """
    if spectra is None:
        return None
    if limit is not None and limit < 0:
        raise MoleRankerError(f"The option limit must be at least 0, not {limit}.")
    settings = Settings(db=db, ppm=ppm, adducts=adducts, polarity=polarity, sources=sources, suspects=suspects)
    study = study_of(spectra, settings)
    checked = check_study(study, settings)
    search = open_search(checked.study, checked.settings, [])
    values: list[dict[str, Any]] = [
        {"count": size, "candidates": [], "status": CROWDED} if crowded else {"count": 0, "candidates": []}
        for size, crowded in zip(search.sizes.tolist(), search.crowded, strict=True)
    ]
    for chunk in search.chunks():
        candidates = search.candidates(chunk)
        counts = np.bincount(candidates.feature, minlength=len(chunk)).tolist()
        places = ranks(candidates.records["prominence"].to_numpy()[candidates.row], candidates.feature)
        order = np.lexsort((places, candidates.feature))
        shown = candidates.take(order if limit is None else order[places[order] < limit])
        rows = by_feature(_structure_columns(shown, chunk[shown.feature], checked), shown.feature, omit="inchikey")
        for index, feature in enumerate(chunk.tolist()):
            values[feature] = {"count": counts[index], "candidates": rows[index]}
    description = candidate_sets.remember(settings)
    for value, correction in zip(values, find_corrections(study, settings, checked), strict=True):
        value |= {"search": description, "corrected": correction}
    return attach(spectra, "candidates", values, clone)


def list_candidates(spectra: Spectrum | Iterable[Spectrum], **options: Any) -> pd.DataFrame:
    """Every candidate of every spectrum, unranked, as a table that ``candidates`` accepts once it is saved."""
    settings = Settings(**options)
    study = study_of(spectra, settings)
    checked = check_study(study, settings)
    search = open_search(checked.study, checked.settings, [])
    for feature in np.flatnonzero(search.crowded):
        warnings.warn(
            f"{study.features[feature].id} is left out: {describe_crowd(search.sizes[feature])}.", stacklevel=2
        )
    candidates = search.candidates()
    ids = tables.feature_ids(study, candidates.feature)
    return pa.table({"feature_id": ids, **_structure_columns(candidates, candidates.feature, checked)}).to_pandas()


def _structure_columns(candidates: Candidates, features: np.ndarray, checked: CheckedStudy) -> dict[str, Any]:
    """With the mass errors of the file's precursors. ``features`` are the candidates' places in the study."""
    errors = checked.measured_errors(features, candidates.ion_errors[candidates.ion])
    return tables.structure_columns(candidates) | {"mass_error_ppm": errors.round(2)}


def add_cooccurrence_edges[Spectra: (Spectrum, SpectraCollection, None)](
    spectra: Spectra, quant: PathLike | None = None, samples: PathLike | None = None, clone: bool = True
) -> Spectra:
    """Add ``moleranker_edges``: the features of the table ``quant`` that co-occur with each spectrum's feature."""
    if spectra is None:
        return None
    graph = table_graph(quant, samples)
    rows = graph.rows(as_many(spectra))
    return attach(spectra, "edges", [{"edges": graph.neighbours.get(row, [])} for row in rows.tolist()], clone)


def add_ranked_hits[Spectra: (Spectrum, SpectraCollection, None)](
    spectra: Spectra,
    quant: PathLike | None = None,
    samples: PathLike | None = None,
    db: Paths = (),
    candidates: PathLike | None = None,
    library: Paths = (),
    ppm: float | None = None,
    adducts: str | Sequence[str] | None = None,
    stated_adducts: bool = True,
    polarity: Polarity = None,
    top: int = 10,
    prior: bool = True,
    graph: bool = True,
    without: str | Sequence[str] = (),
    sources: str | Sequence[str] | None = None,
    workers: int | None = None,
    device: Device = "auto",
    models: PathLike | None = None,
    clone: bool = True,
    scheduler: str | None = None,
    bind_adducts: bool = False,
    formulas: PathLike | None = None,
    reactions: Paths = (),
    suspects: Paths = (),
) -> Spectra:
    """Add ``moleranker_hits``: the status and the best hits, as ``annotate`` ranks them with the same options.

    After ``add_candidates``, the whole set that it defined is ranked, and an option that contradicts it is an error.
    Otherwise an option that is None has the default of ``annotate``.
    A collection is ranked as one study, with its graph; a single spectrum stands alone.
    """
    options = {name: value for name, value in locals().items() if name not in ("spectra", "quant", "samples", "clone")}
    if spectra is None:
        return None
    earlier = _attached_candidates(spectra)
    settings = _ranking_settings(spectra, options, earlier)
    study = study_of(spectra, settings, quant, samples)
    ranking = rank_study(*apply_corrections(study, settings, [value.get("corrected", {}) for value in earlier]))
    ranking = replace(ranking, checked=replace(ranking.checked, measured=study))  # mass errors stay the file's
    (hits, owners), statuses, compounds = tables.hit_columns(ranking), tables.statuses(ranking), ranking.case.compounds
    if compounds is not None:
        shared = share_hits(pa.table(hits).to_pandas().set_axis(owners), ranking.checked, compounds)
        hits, owners = dict(shared.astype(object).where(shared.notna(), None)), shared.index.to_numpy()
        statuses = share_statuses(statuses, compounds)
    rows = by_feature(hits, owners)
    values: list[dict[str, Any]] = [{"status": statuses[i][0], "hits": rows[i]} for i in range(len(as_many(spectra)))]
    best = {name: [rows[i][0].get(name) if rows[i] else None for i in range(len(statuses))] for name in hits}
    adducts_of_hits = pd.Series(best["adduct"], dtype=object)
    columns = ion_columns(study, compounds, adducts_of_hits) | compute_feature_results(ranking.case).values
    columns |= doubted_columns(columns, compounds) if compounds else {}
    features = best | {"feature_id": [feature.id for feature in study.features]} | columns
    columns |= conclude(features, ranking.case.representatives, study, find_matches(ranking.case)).columns
    for name, column in columns.items():
        for value, cell in zip(values, column.tolist(), strict=False):
            value[name] = None if pd.isna(cell) else cell
    return attach(spectra, "hits", values, clone)


def _attached_candidates(spectra: Any) -> list[dict[str, Any]]:
    """Empty for a spectrum that has none."""
    key = "moleranker_candidates"
    if isinstance(spectra, SpectraCollection):
        texts = spectra.metadata.get(key, ())
    else:
        texts = [None if spectrum is None else spectrum.get(key) for spectrum in as_many(spectra)]
    return [_decode(text, "candidates") if isinstance(text, str) and text else {} for text in texts]


def _ranking_settings(spectra: Any, options: Mapping[str, Any], earlier: list[dict[str, Any]]) -> Settings:
    """The user's options, completed by those of the candidates that the spectra carry."""
    given = {name: value for name, value in options.items() if value is not None}
    given = {name: value for name, value in given.items() if value or name not in candidate_sets.FILES}
    if any("search" in value for value in earlier):
        return Settings(**candidate_sets.adopt([value.get("search") for value in earlier], given))
    settings = Settings(**given)
    if listed := [candidate for value in earlier for candidate in value.get("candidates", ())]:
        candidate_sets.require_listed(listed, open_search(study_of(spectra, settings), settings, []))
    return settings


def attached(
    spectrum: Spectrum, kind: Literal["candidates", "edges", "hits", "formula", "class", "generated", "lipid"]
) -> dict[str, Any]:
    """What the filter of that kind attached, also after the spectrum was saved and loaded."""
    text = spectrum.get(f"moleranker_{kind}")
    if text is None:
        raise MoleRankerError(f"The spectrum has no moleranker_{kind}; run the filter that adds them first.")
    return _decode(text, kind)


def _decode(text: str, kind: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
        is_newer = value.pop("version") > FORMAT_VERSION
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise MoleRankerError(f"The spectrum's moleranker_{kind} are damaged; run the filter again.") from error
    if is_newer:
        raise MoleRankerError(f"The spectrum's moleranker_{kind} stem from a newer release; upgrade to read them.")
    return value


def as_many(spectra: Any) -> Any:
    return [spectra] if isinstance(spectra, Spectrum) else spectra


def study_of(spectra: Any, settings: Settings, quant: PathLike | None = None, samples: PathLike | None = None) -> Study:
    if isinstance(spectra, Spectrum):
        quant = samples = None  # a table says nothing about a spectrum without its neighbours
    return read_study(
        features_from_spectra(as_many(spectra), settings.sign), as_path(quant), as_path(samples), settings.sign
    )


def by_feature(
    columns: Mapping[str, Any] | pd.DataFrame, features: np.ndarray, omit: str = "feature_id"
) -> dict[int, list[dict[str, Any]]]:
    rows, names = defaultdict(list), [name for name in columns if name != omit]
    cells = (np.asarray(columns[name]).tolist() for name in names)
    for feature, *values in zip(features.tolist(), *cells, strict=True):
        rows[feature].append(dict(zip(names, values, strict=True)))
    return rows


def attach(spectra: Any, kind: str, values: list[dict[str, Any]], clone: bool) -> Any:
    texts = [json.dumps({"version": FORMAT_VERSION, **value}, separators=(",", ":")) for value in values]
    return set_metadata(spectra, pd.DataFrame({f"moleranker_{kind}": texts}), clone)


def set_metadata(spectra: Any, rows: pd.DataFrame, clone: bool) -> Any:
    """Give each spectrum its row. A missing value removes the key."""
    if isinstance(spectra, SpectraCollection):
        collection = spectra.copy() if clone else spectra
        collection.add_metadata(rows, overwrite=True)
        return collection
    changed = [spectrum.clone() if clone else spectrum for spectrum in as_many(spectra)]
    for spectrum, row in zip(changed, rows.to_dict("records"), strict=True):
        kept = {key: value for key, value in spectrum.metadata.items() if key not in row}
        spectrum.metadata = kept | {key: value for key, value in row.items() if not pd.isna(value)}
    return changed[0] if isinstance(spectra, Spectrum) else changed
