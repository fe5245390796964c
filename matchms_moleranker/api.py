"""Annotate a study in one call."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matchms_moleranker.candidates.database import database_paths
from matchms_moleranker.engine import result_tables as tables
from matchms_moleranker.engine.conclusions import with_conclusions
from matchms_moleranker.engine.edge_table import edge_table
from matchms_moleranker.engine.feature_results import compute_feature_results
from matchms_moleranker.engine.ion_tables import answer_ions
from matchms_moleranker.engine.library_matches import find_matches
from matchms_moleranker.engine.ranking import rank_study
from matchms_moleranker.engine.runs import describe_inputs, describe_run, open_study
from matchms_moleranker.engine.suspects import mark_features
from matchms_moleranker.outputs import write_outputs
from matchms_moleranker.results import Annotation
from matchms_moleranker.settings import PathLike, Settings
from matchms_moleranker.study import Study

if TYPE_CHECKING:
    from matchms import Spectrum


def annotate(
    spectra: PathLike | Iterable["Spectrum"],  # noqa: UP037 (unquoted, it would fail inspect.signature)
    quant: PathLike | None = None,
    samples: PathLike | None = None,
    out: PathLike | None = None,
    precursor: float | None = None,
    **options: Any,
) -> Annotation:
    """Rank candidate structures for every feature of a study.

    Parameters
    ----------
    spectra
        A spectra file, a ``SpectraCollection`` or a list of ``Spectrum`` objects.
    quant, samples
        The feature-by-sample table, and a sample sheet with groups, blanks and pools.
    out
        A folder for the tables, the report and the exports. Without it nothing is written.
    precursor
        The precursor's m/z, if ``spectra`` is a file with a bare list of peaks.
    options
        Fields of ``Settings``, such as ``db``, ``library``, ``ppm`` or ``prior``.
    """
    settings = Settings(**options)
    files = {"quant": quant, "samples": samples, "db": database_paths(settings.db), "formulas": settings.formula_file}
    files |= {name: getattr(settings, name) for name in ("candidates", "suspects", "library", "reactions")}
    study, inputs = open_study(spectra, files, out, settings, precursor)
    with ExitStack() as saving:  # a run that cannot write its results keeps its finished chunks
        annotation = annotate_study(study, settings, saving)
        annotation.run["inputs"] = describe_inputs(inputs)
        if out is not None:
            write_outputs(annotation, Path(out))
    return annotation


def annotate_study(study: Study, settings: Settings, saving: ExitStack | None = None) -> Annotation:
    """As ``annotate``, for a study that is already in memory."""
    run = describe_run(settings, [])  # first, so that a faulty model stops the run at once
    ranking = rank_study(study, settings, saving=saving)
    candidates, results = tables.candidate_table(ranking), compute_feature_results(ranking.case)
    run["notes"], run["settings"]["ppm"] = ranking.plan.notes, ranking.plan.settings.ppm
    annotation = Annotation(
        ranking.checked.measured,
        tables.feature_table(ranking, candidates).assign(**results.values),
        candidates,
        edge_table(ranking.case),
        tables.fragment_table(ranking.case, ranking.checked),
        run,
        tables.evidence_helps(ranking),
        results.helps,
    )
    checked, compounds, representatives = ranking.checked, ranking.case.compounds, ranking.case.representatives
    matches = find_matches(ranking.case)
    del ranking
    if settings.denovo:
        from matchms_moleranker.denovo.supplement import add_generated

        annotation = add_generated(annotation, checked, representatives, saving)
    return with_conclusions(mark_features(answer_ions(annotation, checked, compounds)), matches)
