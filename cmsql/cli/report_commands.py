"""The commands that look for trouble: `worst-slices` and `report`."""

from pathlib import Path

import click
import polars as pl

import cmsql
from cmsql.cli.commands import Call, command
from cmsql.cli.failures import Failure
from cmsql.cli.output import OUTPUT, Output, file_option, readable_table, say
from cmsql.cli.terminal import printable, progress


@command(cmsql.worst_slices, *OUTPUT)
def worst_slices(call: Call, format: str | None, output: Path | None) -> None:
    """Where a metric is worst, among the values and pairs of values of some columns.

    A slice is significant if it is worse than the rest of its group by more than luck explains,
    given how many were tried. Formats other than the table add each slice's condition for --where.
    """

    def readable(slices: pl.DataFrame) -> str:
        return readable_table(call)(slices.drop("condition", "p_value", "n_tried"))

    Output.of(format, output).show(call.collect(), readable)


PAGE = file_option(
    "-o", "--output", help="The page to write, or a summary in FILE.md. Default: report.html."
)


@command(cmsql.report, PAGE)
def report(call: Call, output: Path | None) -> None:
    """One HTML page that opens offline: metrics, differences, weak slices, trends and curves.

    What you leave out is inferred: the task, the columns model, score and example, a date, and
    the columns to slice by. If a --rule fails, the page is written and the exit status is 1.
    """
    path = output or Path("report.html")
    if path.suffix.lower() not in (".html", ".htm", ".md"):
        raise Failure(f"End {str(path)!r} in .html for a page, or in .md for a summary.")
    with progress("Starting") as step:
        page = cmsql.report(call.source, output=path, progress=step, **call.options)
    for line in (*page.findings, f"Wrote {path}."):
        say(printable(line))
    if not page.passed:
        raise click.exceptions.Exit(1)
