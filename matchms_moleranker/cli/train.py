"""``moleranker train``."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from matchms_moleranker.cli.ccs import train_ccs
from matchms_moleranker.errors import MoleRankerError

app = typer.Typer(no_args_is_help=True)


@app.callback()
def train() -> None:
    """Train models, and write them as a folder for --models."""
    if not all(map(find_spec, ("torch", "torch_geometric", "onnxscript"))):
        raise MoleRankerError("Training needs torch; install the package with its [train] extra.")


@app.command()
def ranker(
    spectra: Annotated[Path, Argument(help="A Parquet file of labelled spectra with train and val splits.")],
    structures: Annotated[list[Path], Option(help="Decoys, repeatable; the first is also the studies' database.")],
    out: Annotated[Path, Option(help="The folder to write; training resumes from the models in it.")],
    study: Annotated[list[Path] | None, Option(help="A folder with a labelled study; repeatable.")] = None,
    parts: Annotated[str, Option(help="What to train, in this order.")] = "fragmenter,encoder,graph,fusion",
    from_scratch: Annotated[bool, Option(help="Start from random weights, not from trained ones.")] = False,
    effort: Annotated[float, Option(min=0, help="Scales the length of training; 1 is as shipped.")] = 1.0,
    seed: int = 0,
    workers: Annotated[int | None, Option(min=1, help="How many cores to use.  [default: all]")] = None,
) -> None:  # fmt: skip
    """Train the models that rank candidates."""
    from matchms_moleranker.training.ranker.train import Trainer

    Trainer(spectra, structures, study or [], out, from_scratch, effort, seed, workers, typer.echo).train(parts)


app.command("ccs")(train_ccs)
