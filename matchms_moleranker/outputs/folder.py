"""The output folder: what goes into it, and what may be replaced."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.outputs import spreadsheets
from matchms_moleranker.outputs.gnps import write_gnps_edges
from matchms_moleranker.outputs.graphml import write_graphml
from matchms_moleranker.outputs.metaboanalyst import write_metaboanalyst
from matchms_moleranker.outputs.methods import write_methods
from matchms_moleranker.outputs.mgf import MGF_NAME, write_mgf
from matchms_moleranker.outputs.mztab import write_mztab
from matchms_moleranker.outputs.provenance import RUN_NAME, recorded_outputs, write_run
from matchms_moleranker.outputs.report import write_report
from matchms_moleranker.results import Annotation
from matchms_moleranker.runtime.files import checksum, replace_together, require_writable, staging_folder

WRITERS = {
    "features.tsv": spreadsheets.write_features,
    "compounds.tsv": spreadsheets.write_compounds,
    "candidates.tsv": spreadsheets.write_candidates,
    "edges.tsv": spreadsheets.write_edges,
    "report.html": write_report,
    "network.graphml": write_graphml,
    "gnps_edges.csv": write_gnps_edges,
    "mzmine_database.csv": spreadsheets.write_mzmine_database,
    "metaboanalyst.csv": write_metaboanalyst,
    "methods.txt": write_methods,
    "annotations.mztab": write_mztab,
    MGF_NAME: write_mgf,
}


def write_outputs(annotation: Annotation, folder: Path) -> None:
    """Write every file of a run into ``folder``. An earlier run's files stay until all the new ones are complete.

    If one of those was edited or opened during the run, they all stay, and the error names a subfolder with the new.
    """
    with _refusing(folder), staging_folder(folder) as staging:
        for name, write in WRITERS.items():
            write(annotation, staging / name)
        write_run(annotation, staging / RUN_NAME, {name: staging / name for name in WRITERS})
        try:
            check_folder(folder, [])
            with _refusing(folder):
                replace_together(staging, folder, [RUN_NAME, *WRITERS])
        except MoleRankerError as error:
            beside = staging.rename(folder / f"new_results_{staging.name[1:9]}")
            cause = str(error).rpartition("; ")[0] or str(error).rstrip(".")
            raise MoleRankerError(f"{cause}, so the results are in {beside} instead.") from error


def check_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Refuse a folder that cannot be written, or where a run would replace anything but an earlier run's own files.

    Nothing is created or changed.
    """
    with _refusing(folder):
        nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise MoleRankerError(f"{nearest} is not a folder; choose another output folder.")
        require_writable(nearest)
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
        named = (Path(name) for name in (error.filename, error.filename2) if name)
        place = next((path for path in named if path.parent == folder and path.name in WRITERS), folder)
        raise MoleRankerError(f"Cannot write to {place}: {error.strerror or error}.") from error
