"""The commands that hand out the DuckDB macros."""

from pathlib import Path

import click

import cmsql
from cmsql.cli.commands import DEFINE, cli
from cmsql.cli.failures import Failure
from cmsql.cli.output import file_option, print_bytes, say, unless_stdout
from cmsql.cli.terminal import printable
from cmsql.writing import replacing

SCRIPT = file_option("-o", "--output", help="Write them to this file.")
PERSISTENT = click.Option(
    ["--persistent"], is_flag=True, help="As a script that stores them in the database."
)


@cli.command(params=[SCRIPT, PERSISTENT, DEFINE])
def sql(output: Path | None, persistent: bool) -> None:
    """The DuckDB macros, to load with .read or -init."""
    script = cmsql.sql(persistent=persistent).encode()
    if path := unless_stdout(output):
        with replacing(path) as draft:
            draft.write_bytes(script)
    else:
        print_bytes(script)


@cli.command(params=[DEFINE])
@click.argument("database", metavar="FILE.duckdb", type=click.Path(dir_okay=False, path_type=Path))
def install(database: Path) -> None:
    """Store the macros in a DuckDB database, for every later connection.

    A file that does not exist is created. Installing again upgrades them.
    """
    import duckdb

    if database.suffix.lower() in (".parquet", ".csv", ".tsv", ".json", ".jsonl"):
        raise Failure(f"{str(database)!r} is not a DuckDB database. Name one, such as my.duckdb.")
    # DuckDB 1.5 would give a new file a format that cannot hold the macros.
    settings = {} if database.exists() else {"storage_compatibility_version": "latest"}
    with duckdb.connect(database, config={**settings}) as connection:
        cmsql.install(connection, persistent=True)
    say(printable(f"Stored the macros in {database}."))
