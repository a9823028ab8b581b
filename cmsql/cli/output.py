"""Where a result goes, and in which format."""

import io
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click
import polars as pl

from cmsql.cli import layout
from cmsql.cli.commands import Call
from cmsql.cli.failures import Failure
from cmsql.cli.formats import EXTENSIONS, WRITERS
from cmsql.cli.terminal import CONTROLS, progress
from cmsql.writing import replacing

# The columns that, after the keys, say what a row is about.
SUBJECTS = (
    *("label", "y_true", "y_pred", "score", "threshold", "bin_low", "bin_high"),
    *("model", "metric", "min_group", "max_group"),
)
_UNSAFE = re.compile(rf"(?![\t\n]){CONTROLS}")


def file_option(*names: str, help: str) -> click.Option:
    """A file to write. `command` checks that it can be, before any work."""
    kind = click.Path(writable=True, readable=False, path_type=Path)
    return click.Option(names, metavar="FILE", type=kind, help=help)


OUTPUT = (
    click.Option(
        ["--format"],
        metavar="FORMAT",
        type=click.Choice(["table", *WRITERS]),
        help="table (default, rounded), or in full: csv, tsv, json, jsonl, markdown.",
    ),
    file_option("-o", "--output", help="Write a .parquet, .csv, .tsv, .json, .jsonl or .md file."),
)


@dataclass(frozen=True)
class Output:
    """The values of the `OUTPUT` flags. Make it before the work: a mistake then costs no wait."""

    format: str
    path: Path | None

    @classmethod
    def of(cls, format: str | None = None, output: Path | None = None) -> "Output":
        if not (output := unless_stdout(output)):
            if format == "parquet" and sys.stdout.isatty():
                raise Failure("Parquet is not text. Write it with -o FILE.parquet.")
            return cls(format or "table", None)
        implied = EXTENSIONS.get(output.suffix.lower())
        if format and implied and format != implied:
            raise Failure(f"--format {format} does not fit {str(output)!r}. Leave it out.")
        if not (chosen := format or implied):
            raise Failure(
                f"Cannot tell the format of {str(output)!r}. "
                f"End it with one of {', '.join(EXTENSIONS)}, or add --format."
            )
        return cls(chosen, output)

    def show(self, frame: pl.DataFrame, readable: Callable[[pl.DataFrame], str]) -> None:
        """Print or write `frame`. `readable` lays it out for people."""
        # Through memory: polars would hide a closed pipe or a full disk in an error of its own.
        content = io.BytesIO()
        with progress("Writing"):
            if self.format == "table":
                encoding = "utf-8" if self.path else sys.stdout.encoding
                content.write(f"{readable(frame)}\n".encode(encoding, "backslashreplace"))
            else:
                WRITERS[self.format](frame, content)
            if self.path:
                with replacing(self.path) as draft:
                    draft.write_bytes(content.getvalue())
                return
        if sys.stdout.isatty() and self.format != "table":
            say(_UNSAFE.sub(lambda c: f"\\u{ord(c[0]):04x}", content.getvalue().decode()[:-1]))
        else:
            print_bytes(content.getvalue())


def unless_stdout(path: Path | None) -> Path | None:
    """Replacing the file behind /dev/stdout would lose what `>>` was to add to."""
    return None if str(path) in ("-", "/dev/stdout") else path


def readable_table(call: Call) -> Callable[[pl.DataFrame], str]:
    return lambda frame: layout.table(frame, [*call.keys, *SUBJECTS], call.slices)


def show_table(call: Call, format: str | None, output: Path | None) -> None:
    """The whole of a command that gives a table."""
    Output.of(format, output).show(call.collect(), readable_table(call))


def say(text: str) -> None:
    """Print text that is already safe, spelling out what the terminal's encoding lacks."""
    print_bytes(f"{text}\n".encode(sys.stdout.encoding, "backslashreplace"))


def print_bytes(content: bytes) -> None:
    rest = memoryview(content)
    while rest:  # With python -u, a write may take only a part.
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()
