"""Whatever goes wrong, as one line and status 2."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import click
import polars as pl

from cmsql.cli.terminal import printable
from cmsql.errors import IN_FLAGS, CmsqlError

CLOSED_PIPE = 141  # What a shell reports for a program that SIGPIPE ended.


class Failure(click.ClickException):
    exit_code = 2

    def show(self, file: IO[Any] | None = None) -> None:
        click.echo(f"cmsql: {printable(self.message)}", err=True)


@contextmanager
def explained() -> Iterator[None]:
    """Turn any error into a `Failure`: status 1 is kept for a check that failed."""
    try:
        yield
        sys.stdout.flush()
    except (Failure, click.exceptions.Exit, click.exceptions.NoArgsIsHelpError):
        raise
    except BrokenPipeError:
        _drop_unwritten_output()
        raise click.exceptions.Exit(CLOSED_PIPE) from None
    except (Exception, pl.exceptions.PanicException) as error:
        if os.environ.get("CMSQL_TRACEBACK"):
            raise
        try:
            sys.stdout.flush()
        except OSError:
            _drop_unwritten_output()
        raise Failure(cause(error)) from error


def cause(error: BaseException) -> str:
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, CmsqlError):
        return error.message(IN_FLAGS)
    # The engines go on with query plans and advice about options that cmsql does not have.
    summary = " ".join(str(error).partition("\n\n")[0].split())
    is_engine = type(error).__module__.lstrip("_").startswith(("polars", "duckdb"))
    if is_engine or isinstance(error, OSError):
        return summary
    return f"{type(error).__name__}: {summary} (Set CMSQL_TRACEBACK=1 to see where.)"


def _drop_unwritten_output() -> None:
    """Python flushes once more as it exits, and would complain again."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
