"""``moleranker db``: fetch and prepare structure databases."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Fetch and prepare structure databases.", no_args_is_help=True)

_KEYS_UP_TO = 1_000_000
Workers = Annotated[int | None, typer.Option(min=1, help="Processes to use.", show_default="all cores")]


class PublicDatabase(StrEnum):
    pubchemlite = "pubchemlite"
    coconut = "coconut"


@app.command()
def get(
    name: Annotated[PublicDatabase, typer.Argument(help="The database to download.")],
    out: Annotated[Path | None, typer.Option(help="Folder for the file.", show_default="the cache")] = None,
    url: Annotated[str | None, typer.Option(help="A mirror of the Zenodo record or of COCONUT's downloads.")] = None,
    workers: Workers = None,
) -> None:
    """Download, verify and prepare the newest release of a public database (about 200 MB)."""
    from matchms_moleranker.candidates.download import SOURCES, download_database

    path = download_database(name, url, out)
    typer.echo(f"{path.name}: {SOURCES[name].credit}.")
    prepare(path, workers)


@app.command()
def prepare(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, xlsx, Parquet, SDF or a list of SMILES or InChI.")],
    workers: Workers = None,
    keys: Annotated[
        bool | None,
        typer.Option(
            help="Also compute the InChIKeys, which runs otherwise do for their hits.",
            show_default="for up to a million structures",
        ),
    ] = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler whose workers do the work.")] = None,
) -> None:
    """Prepare a structure file ahead of its first use, and say which rows were refused."""
    from joblib import cpu_count

    from matchms_moleranker.candidates.database import open_database
    from matchms_moleranker.chemistry.inchikeys import inchikeys

    database = open_database(file, workers or cpu_count(), True, scheduler)
    typer.echo(database.summary)
    if len(database) <= _KEYS_UP_TO if keys is None else keys:
        for part in database.parts():
            records = part.select(["smiles", "inchikey"]).to_pandas()
            inchikeys(records.smiles[records.inchikey == ""].tolist(), workers or cpu_count(), progress=True)
    path = str(file.resolve())
    typer.echo(f'Use it with: --db "{path}"' if " " in path else f"Use it with: --db {path}")
