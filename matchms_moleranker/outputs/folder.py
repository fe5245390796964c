"""The output folder: what goes into it, and what may be replaced."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.files import atomic_write, checksum
from matchms_moleranker.outputs import tables
from matchms_moleranker.outputs.graphml import write_graphml
from matchms_moleranker.outputs.mgf import MGF_NAME, write_mgf
from matchms_moleranker.outputs.mztab import write_mztab
from matchms_moleranker.outputs.provenance import RUN_NAME, recorded_outputs, write_run
from matchms_moleranker.outputs.report import write_report
from matchms_moleranker.results import Annotation

WRITERS = {
    "features.tsv": tables.write_features,
    "candidates.tsv": tables.write_candidates,
    "edges.tsv": tables.write_edges,
    "report.html": write_report,
    "network.graphml": write_graphml,
    "gnps_edges.csv": tables.write_gnps_edges,
    "mzmine_database.csv": tables.write_mzmine_database,
    "annotations.mztab": write_mztab,
    MGF_NAME: write_mgf,
}


def write_outputs(annotation: Annotation, folder: Path) -> None:
    """Write every file of a run into ``folder``. An earlier run's files stay until all the new ones are complete."""
    with _refusing(folder), ExitStack() as stack:
        scratches = {name: stack.enter_context(atomic_write(folder / name)) for name in (RUN_NAME, *WRITERS)}
        for name, write in WRITERS.items():
            write(annotation, scratches[name])
        write_run(annotation, scratches.pop(RUN_NAME), scratches)


def check_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Refuse a folder that cannot be written, or where a run would replace anything but an earlier run's own files.

    Nothing is created or changed.
    """
    with _refusing(folder):
        nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise MoleRankerError(f"{nearest} is not a folder; choose another output folder.")
        tempfile.TemporaryFile(dir=nearest).close()
        recorded = recorded_outputs(folder)
        for path in (folder / name for name in (*WRITERS, RUN_NAME)):
            if not path.exists():
                continue
            if any(source.exists() and path.samefile(source) for source in inputs):
                raise MoleRankerError(f"The results would replace the input {path}; choose another output folder.")
            if path.name not in recorded or not path.is_file() or checksum(path) != recorded[path.name]:
                cause = "was changed after the last run" if path.name in recorded else "is not from an earlier run"
                raise MoleRankerError(f"{path} {cause} and would be lost; move it or choose another output folder.")
            path.open("r+b").close()  # fails if it is read-only, or on Windows open in a spreadsheet


@contextmanager
def _refusing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = Path(error.filename2 or error.filename or "").name
        place = folder / name if name in WRITERS else folder
        raise MoleRankerError(f"Cannot write to {place}: {error.strerror or error}.") from error
