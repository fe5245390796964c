"""Annotate a study in one call."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matchms_moleranker import tables
from matchms_moleranker.cache import known_checksum
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.outputs import check_folder, write_outputs
from matchms_moleranker.ranking import Ranking
from matchms_moleranker.reading import features_from_spectra, read_study
from matchms_moleranker.results import Annotation
from matchms_moleranker.settings import PathLike, Settings, as_path, as_paths
from matchms_moleranker.study import Study

if TYPE_CHECKING:
    from matchms import Spectrum


def annotate(
    spectra: "PathLike | Iterable[Spectrum]",
    quant: PathLike | None = None,
    samples: PathLike | None = None,
    out: PathLike | None = None,
    **options: Any,
) -> Annotation:
    """Rank candidate structures for every feature of a study.

    Parameters
    ----------
    spectra
        A spectra file, a ``SpectraCollection`` or a list of ``Spectrum`` objects.
    quant, samples
        The feature-by-sample table, and a sample sheet that names blanks and pools.
    out
        A folder for the tables, the report and the exports. Without it nothing is written.
    options
        Fields of ``Settings``, such as ``db``, ``library``, ``ppm`` or ``prior``.
    """
    settings = Settings(**options)
    from_file = isinstance(spectra, str | os.PathLike)
    named = {"spectra": spectra if from_file else None, "quant": quant, "samples": samples}
    named |= {"db": settings.db, "candidates": settings.candidates, "library": settings.library}
    inputs = {role: as_paths(paths) for role, paths in named.items() if paths}  # type: ignore[arg-type]
    paths = [path for group in inputs.values() for path in group]
    for path in paths:
        if not path.exists():
            raise MoleRankerError(f"{path} does not exist.")
    if out is not None:
        check_folder(Path(out), paths)
    source = inputs["spectra"][0] if from_file else features_from_spectra(spectra, settings.sign)  # type: ignore[arg-type]
    study = read_study(source, as_path(quant), as_path(samples), settings.sign)
    if repeated := [name for name, count in Counter(feature.id for feature in study.features).items() if count > 1]:
        raise MoleRankerError(f"Several spectra have the id {repeated[0]!r}; give each its own, or pass their file.")
    with ExitStack() as saving:  # a run that cannot write its results keeps its finished chunks
        annotation = annotate_study(study, settings, saving)
        annotation.run["inputs"] = {
            role: [{"file": path.name, "sha256": known_checksum(path) if path.is_file() else None} for path in group]
            for role, group in inputs.items()
        }
        if out is not None:
            write_outputs(annotation, Path(out))
    return annotation


def annotate_study(study: Study, settings: Settings, saving: ExitStack | None = None) -> Annotation:
    """As ``annotate``, for a study that is already in memory."""
    models = settings.model_checksums()
    ranking = Ranking(study, settings).run(saving)
    candidates = tables.candidate_table(ranking)
    files = "db", "candidates", "library", "models"
    run = {
        "inputs": {},
        "settings": asdict(settings)
        | {name: [path.name for path in as_paths(getattr(settings, name))] for name in files},
        "models": models,
        "device": settings.model("fragmenter").device,
        "notes": ranking.case.notes,
    }
    features, edges = tables.feature_table(ranking, candidates), tables.edge_table(ranking.case)
    annotation = Annotation(study, features, candidates, edges, tables.fragment_table(ranking.case), run)
    del ranking
    if settings.denovo:
        from matchms_moleranker.denovo.supplement import add_generated

        return add_generated(annotation, settings)
    return annotation
