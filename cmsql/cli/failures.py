"""Whatever goes wrong, as one line and status 2."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import click
import polars as pl

from cmsql.cli.flags import FLAGS, dashed
from cmsql.cli.terminal import printable
from cmsql.errors import CmsqlError
from cmsql.guards import cause_of

CLOSED_PIPE = 141  # What a shell reports for a program that SIGPIPE ended.
_NAMES = re.compile(
    r"""(?<!\w)(?:'[^']*'|"[^"]*")"""  # The user's own text, which stays as it is.
    r"|(?<![\w-])(?P<flag>\w+)=(?P<value>'[^']*'|[\w.]*\w)"
    r"|\b(?P<verb>(?:with|as|to|needs?|[Aa]dd|[Gg]ive|[Pp]ass) )(?P<advised>\w+)(?=[.,:]|$)"
    r"|^(?P<subject>\w+)(?= is )"
    r"|\b(?P<command>(?:class|overall|(?:class_)?score|list)_metrics|best_threshold|worst_slices)\b"
)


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
        return in_flags(str(error))
    if isinstance(error, Exception) and (guarded := cause_of(error)):
        return in_flags(guarded)
    # The engines go on with query plans and advice about options that cmsql does not have.
    summary = " ".join(str(error).partition("\n\n")[0].split())
    is_engine = type(error).__module__.lstrip("_").startswith(("polars", "duckdb"))
    if is_engine or isinstance(error, OSError):
        return summary
    return f"{type(error).__name__}: {summary} (Set CMSQL_TRACEBACK=1 to see where.)"


def in_flags(message: str) -> str:
    """Reword the library's advice for the command line.

    >>> in_flags("Pass count='n', or use class_metrics for 'count=1'.")
    "Pass --count 'n', or use class-metrics for 'count=1'."
    >>> in_flags("zero_division is 2. Name it with positive, not with others.")
    '--zero-division is 2. Name it with --positive, not with others.'
    """

    def reword(found: re.Match[str]) -> str:
        if found["flag"] in FLAGS:
            return f"--{dashed(found['flag'])} {found['value']}"
        if (name := found["advised"] or found["subject"]) in FLAGS:
            return f"{found['verb'] or ''}--{dashed(name)}"
        return dashed(found["command"] or "") or found[0]

    return _NAMES.sub(reword, message)


def _drop_unwritten_output() -> None:
    """Python flushes once more as it exits, and would complain again."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
