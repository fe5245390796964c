"""``moleranker run`` and ``moleranker plugins``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def run(
    workflow: Annotated[Path, Argument(help="A YAML file of filters and similarities.")],
    spectra: Annotated[Path | None, Argument(help="The spectra, in place of the workflow's spectra_1.")] = None,
    out: Annotated[Path | None, Option(help="The folder for the results, in place of the workflow's.")] = None,
    overwrite: Annotated[bool, Option(help="Replace the results of an earlier run.")] = False,
) -> None:
    """Run a matchms workflow whose steps may come from plugins."""
    from matchms_moleranker.plugin.workflow import run_workflow

    for path in run_workflow(workflow, spectra, out, overwrite):
        typer.echo(f"Wrote {path}")


def plugins() -> None:
    """List what the installed plugins provide."""
    from matchms_moleranker.plugin.registry import KINDS, providers

    for kind in KINDS:
        typer.echo(kind.replace("_", " ").capitalize())
        for name, (plugin, _) in providers(kind).items():
            typer.echo(f"  {name:<28}{plugin}")
