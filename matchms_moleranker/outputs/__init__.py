"""The files of a run: tables, the report and exports for other programs."""

from pathlib import Path

from matchms_moleranker.outputs.delimited import write_delimited
from matchms_moleranker.results import Annotation

__all__ = ["write_delimited", "write_outputs"]


def write_outputs(annotation: Annotation, folder: Path) -> None:
    """Write every file of a run into ``folder``, each atomically."""
    write_delimited(annotation.features, folder / "features.tsv")
    write_delimited(annotation.candidates, folder / "candidates.tsv")
    write_delimited(annotation.edges, folder / "edges.tsv")
