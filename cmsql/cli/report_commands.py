"""The commands that look for trouble: `worst-slices` and `report`."""

from pathlib import Path

import click
import polars as pl

import cmsql
from cmsql.cli import values
from cmsql.cli.commands import Call, command
from cmsql.cli.failures import Failure
from cmsql.cli.flags import SCORES, Flag
from cmsql.cli.output import OUTPUT, Output, file_option, readable_table, say
from cmsql.cli.terminal import printable, progress

LEVEL = Flag("LEVEL", "For intervals and significance. Default: 0.95.", float)
SEARCH_FLAGS = {
    "columns": Flag(
        "COLUMN,...", "Search the values of these, and their pairs.", read=values.names
    ),
    "metric": Flag("NAME", "A binary or overall metric. Default: accuracy."),
    "bins": Flag("N", "Cut many numbers or dates into this many ranges. Default: 5.", int),
    "depth": Flag("1|2", "1 for single values only. Default: 2.", int),
    "min_n": Flag("N", "The fewest examples that a slice may have. Default: 30.", int),
    "top": Flag("N", "How many slices to give for each group. Default: 10.", int),
    "confidence": LEVEL,
    **dict.fromkeys(("slices", "metrics")),
}


@command(cmsql.worst_slices, *OUTPUT, flags=SEARCH_FLAGS)
def worst_slices(call: Call, format: str | None, output: Path | None) -> None:
    """Where a metric is worst, among the values and pairs of values of some columns.

    A slice is significant if it is worse than the rest of its group by more than luck explains,
    given how many were tried. Formats other than the table add each slice's condition for --where.
    """

    def readable(slices: pl.DataFrame) -> str:
        return readable_table(call)(slices.drop("condition", "p_value", "n_tried"))

    Output.of(format, output).show(call.collect(), readable)


REPORT_FLAGS = {
    "title": Flag("TEXT", "The page's heading. Default: from the name of the source."),
    "score": SCORES,
    "model": Flag("COLUMN", "The name of each row's model. Default: model, if there is one."),
    "baseline": Flag("MODEL", "The model to compare the others with. Default: the first."),
    "metrics": Flag("NAME,...", "The metrics to show. The first one leads.", read=values.names),
    "columns": Flag(
        "COLUMN,...", "Search these for worst slices. Default: as --slices.", read=values.names
    ),
    "every": Flag("PERIOD", "The period: 1h, 1d, 1w, 1mo, 1q or 1y. Default: to suit the span."),
    "confidence": LEVEL,
}
PAGE = file_option("-o", "--output", help="The page to write. Default: report.html.")


@command(cmsql.report, PAGE, flags=REPORT_FLAGS)
def report(call: Call, output: Path | None) -> None:
    """One HTML page that opens offline: metrics, differences, weak slices, trends and curves.

    What you leave out is inferred: the task, the columns model, score and example, a date, and
    the columns to slice by. If a --rule fails, the page is written and the exit status is 1.
    """
    path = output or Path("report.html")
    if path.suffix.lower() not in (".html", ".htm"):
        raise Failure(f"A report is a web page. End {str(path)!r} in .html.")
    with progress("Starting") as step:
        page = cmsql.report(call.source, output=path, progress=step, **call.options)
    for line in (*page.findings, f"Wrote {path}."):
        say(printable(line))
    if not page.passed:
        raise click.exceptions.Exit(1)
