"""``report.html``: one offline page. Python packs the data; the page's scripts lay out and draw what is looked at."""

import base64
import hashlib
import json
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from string import Template

from matchms_moleranker.outputs.report.payload import describe, packed_columns
from matchms_moleranker.results import Annotation

DRAWING_SCRIPTS = ("dom", "geometry", "smiles", "rings", "untangle", "layout", "structure")
_PANEL_SCRIPTS = ("candidates", "peaks", "plot", "spectrum", "evidence", "abundance", "neighbours", "detail")
_COMPOUND_SCRIPTS = ("answer", "common", "library", "family")
_LIST_SCRIPTS = ("search", "filters", "table", "export", "overview", "classes")
_SCRIPTS = (*DRAWING_SCRIPTS, "text", "data", *_COMPOUND_SCRIPTS, *_PANEL_SCRIPTS, *_LIST_SCRIPTS, "address", "main")
_COLUMN = '<template data-column="{}" data-kind="{}" data-packing="{}">{}</template>'
"""Browsers read the text of a template three times as fast as that of a script."""


def write_report(annotation: Annotation, path: Path) -> None:
    script = joined_scripts(_SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = Template(_asset("page.html")).substitute(
        style=_asset("style.css"),
        script=script,
        script_hash=f"sha256-{digest}",
        payload=json.dumps(describe(annotation)).replace("<", r"\u003c"),
        columns="\n".join(_COLUMN.format(*column) for column in packed_columns(annotation)),
    )
    path.write_bytes(page.encode())


def joined_scripts(names: Iterable[str]) -> str:
    return "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in names)])


def _asset(name: str) -> str:
    return (resources.files(__name__) / name).read_text(encoding="utf-8")
