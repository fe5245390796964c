"""The files of a run: tables, the report and exports for other programs."""

from matchms_moleranker.outputs.delimited import write_delimited
from matchms_moleranker.outputs.folder import check_folder, write_outputs

__all__ = ["check_folder", "write_delimited", "write_outputs"]
