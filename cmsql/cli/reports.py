"""The commands that look for trouble: `worst-slices` and `report`."""

from pathlib import Path

import polars as pl

import cmsql
from cmsql.cli import values
from cmsql.cli.commands import Call, command
from cmsql.cli.flags import Flag
from cmsql.cli.output import OUTPUT, Output, readable_table

COLUMNS = Flag("COLUMN,...", "Search the values of these, and their pairs.", read=values.names)
SEARCH_FLAGS = {
    "columns": COLUMNS,
    "metric": Flag("NAME", "A binary or overall metric. Default: accuracy."),
    "bins": Flag("N", "Cut many numbers or dates into this many ranges. Default: 5.", int),
    "depth": Flag("1|2", "1 for single values only. Default: 2.", int),
    "min_n": Flag("N", "The fewest examples that a slice may have. Default: 30.", int),
    "top": Flag("N", "How many slices to give for each group. Default: 10.", int),
    "confidence": Flag("LEVEL", "For intervals and significance. Default: 0.95.", float),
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
