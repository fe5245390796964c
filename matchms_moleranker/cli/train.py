"""``moleranker train`` and ``moleranker export``."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from matchms_moleranker.cli.ccs import train_ccs
from matchms_moleranker.errors import MoleRankerError

Out = Annotated[Path, Option(help="The folder to write; training goes on from the models in it.")]
FromScratch = Annotated[bool, Option(help="Start from random weights, not from trained ones.")]
Effort = Annotated[float, Option(min=0, help="Scales the length of training.")]
Seed = Annotated[int, Option(min=0, help="Fixes the split and all other random draws.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where to train.")]
Workers = Annotated[int | None, Option(min=1, help="How many cores to use.  [default: all]")]

app = typer.Typer(no_args_is_help=True)


@app.callback()
def train() -> None:
    """Train models, and write them as a folder for --models."""
    if not all(map(find_spec, ("torch", "torch_geometric", "onnxscript"))):
        raise MoleRankerError("Training needs torch; install the package with its [train] extra.")


@app.command()
def ranker(
    spectra: Annotated[Path, Argument(help="An MGF, MSP or Parquet file whose spectra have a SMILES or InChI.")],
    out: Out,
    structures: Annotated[
        list[Path] | None,
        Option(help="Decoys, repeatable; the first is also the studies' database.", show_default="embedded"),
    ] = None,
    study: Annotated[list[Path] | None, Option(help="A folder with a labelled study; repeatable.")] = None,
    parts: Annotated[
        str,
        Option(
            help="Some of fragmenter,quick_fragmenter,peak_formulas,encoder,check,graph,fusion, in this order.",
            show_default="the first four; all with --from-scratch or --study",
        ),
    ] = "",
    from_scratch: FromScratch = False,
    effort: Effort = 1.0,
    seed: Seed = 0,
    device: Device = "auto",
    workers: Workers = None,
    reserve: Annotated[int, Option(min=0, help="Training molecules to hold back for fusion, by scaffold.")] = 0,
    width: Annotated[float, Option(min=0.05, help="Scales the widths of networks that start from scratch.")] = 1.0,
) -> None:
    """Fine-tune the models that rank candidates, or train them afresh, and compare them with the shipped ones."""
    from matchms_moleranker.training.ranker.train import Trainer

    trainer = Trainer(
        spectra,
        structures or [],
        out,
        from_scratch,
        effort,
        seed,
        workers,
        typer.echo,
        device,
        width,
        study or [],
        reserve,
    )
    typer.echo(f"\n{trainer.train(parts)}\n\nThe models and this report are in {out}; use them with --models.")


@app.command()
def decoder(
    structures: Annotated[list[Path], Argument(help="Structure lists; a split column, if any, holds rows out.")],
    spectra: Annotated[Path, Option(help="Labelled spectra: patterns for simulated ones, and held-out checks.")],
    out: Out,
    from_scratch: FromScratch = False,
    effort: Effort = 1.0,
    seed: Seed = 0,
    device: Device = "auto",
    workers: Workers = None,
) -> None:
    """Train the decoder on your structures, and compare it with the shipped one."""
    from matchms_moleranker.training.decoder.train import DecoderTrainer

    trainer = DecoderTrainer(spectra, structures, out, from_scratch, effort, seed, workers, typer.echo, device)
    typer.echo(f"\n{trainer.train()}\n\nThe models and this report are in {out}; use them with --models.")


@app.command()
def formulas(
    spectra: Annotated[Path, Argument(help="An MGF, MSP or Parquet file whose spectra have a SMILES or InChI.")],
    out: Out,
    structures: Annotated[
        list[Path] | None, Option(help="Structure lists for --from-scratch; repeatable.", show_default="embedded")
    ] = None,
    from_scratch: FromScratch = False,
    effort: Effort = 1.0,
    seed: Seed = 0,
    device: Device = "auto",
    workers: Workers = None,
) -> None:
    """Fine-tune the model that ranks formulas, or train it and their prior afresh, and compare with the shipped."""
    from matchms_moleranker.training.formulas.train import FormulaTrainer

    trainer = FormulaTrainer(spectra, structures or [], out, from_scratch, effort, seed, workers, typer.echo, device)
    typer.echo(f"\n{trainer.train()}\n\nThe models and this report are in {out}; use them with --models.")


@app.command()
def classes(
    labels: Annotated[Path, Argument(help="A table of SMILES with their ChemOnt and NPClassifier groups.")],
    spectra: Annotated[Path, Option(help="An MGF, MSP or Parquet file whose spectra have a SMILES or InChI.")],
    out: Annotated[Path, Option(help="The folder to write.")],
    structures: Annotated[
        list[Path] | None, Option(help="Lists to simulate spectra for; repeatable.", show_default="the labels")
    ] = None,
    effort: Effort = 1.0,
    seed: Seed = 0,
    device: Device = "auto",
    workers: Workers = None,
) -> None:
    """Train the classifiers of compound classes afresh, and compare them with the shipped ones."""
    from matchms_moleranker.training.classes.train import ClassTrainer

    lists = structures or [labels]
    trainer = ClassTrainer(spectra, lists, out, True, effort, seed, workers, typer.echo, device, labels=labels)
    typer.echo(f"\n{trainer.train()}\n\nThe models and this report are in {out}; use them with --models.")


@app.command()
def retention(
    times: Annotated[Path, Argument(help="A table with smiles and rt_min, and perhaps dataset and split.")],
    out: Annotated[Path, Option(help="The folder to write.")],
    effort: Effort = 1.0,
    seed: Seed = 0,
    device: Device = "auto",
    workers: Workers = None,
) -> None:
    """Train the model of retention order afresh, and compare it with the shipped one."""
    from matchms_moleranker.training.retention.train import train_retention

    report = train_retention(times, out, effort, seed, workers, typer.echo, device)
    typer.echo(f"\n{report}\n\nThe model and this report are in {out}; use it with --models.")


app.command("ccs")(train_ccs)


def export(
    out: Annotated[Path, Option(help="The new folder to write; use it with --models.")],
    trained: Annotated[list[Path] | None, Argument(help="Folders that `moleranker train` wrote.")] = None,
) -> None:
    """Write a complete, verified model folder: your trained models, and the shipped ones for the rest."""
    from matchms_moleranker.training.model_folder import export_models

    typer.echo("\n".join([*export_models(trained or [], out), f"Use them with: --models {out}"]))
