"""`--chart`: a command's result as a picture."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from cmsql.cli.commands import Call, command
from cmsql.cli.output import OUTPUT, Output, file_option, readable_table
from cmsql.cli.terminal import progress
from cmsql.plot import images, specs
from cmsql.plot.channels import Spec

CHART = file_option("--chart", help="Draw it as a .png, .svg or .html file instead of printing.")


def show_or_draw(
    call: Call,
    destination: Output,
    chart: Path | None,
    draw: Callable[[pl.DataFrame], Spec],
    readable: Callable[[pl.DataFrame], str] | None = None,
) -> None:
    """Draw the result if there is a `chart`, and show it if there is none or it is asked for."""
    if chart:
        images.check_chart_path(chart)
    result = call.collect()
    if chart:
        with progress("Drawing"):
            images.save(draw(result), chart)
    if not chart or destination != Output.of():
        destination.show(result, readable or readable_table(call))


def add_drawable(
    function: Callable[..., pl.LazyFrame],
    draw: Callable[[pl.DataFrame], Spec],
    help: str,
) -> None:
    """Add a command that gives a table or a chart."""

    def run(call: Call, format: str | None, output: Path | None, chart: Path | None) -> None:
        show_or_draw(call, Output.of(format, output), chart, draw)

    command(function, *OUTPUT, CHART)(run).help = help


def both_curves(curve: pl.DataFrame) -> Spec:
    """ROC and precision-recall, and beside them the decision curve if net benefit was asked for."""
    charts = [specs.roc, specs.precision_recall, *[specs.decision_curve] * ("net_benefit" in curve)]
    return {"hconcat": [draw(curve) for draw in charts], "spacing": 32}
