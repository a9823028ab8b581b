"""The commands that give a table, and those that show the catalogue."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import polars as pl

import cmsql
from cmsql.cli.commands import DEFINE, Call, cli, command
from cmsql.cli.drawing import CHART, add_drawable, both_curves, show_or_draw
from cmsql.cli.failures import Failure
from cmsql.cli.matrix_view import grids
from cmsql.cli.output import OUTPUT, Output, show_table
from cmsql.cli.terminal import printable
from cmsql.plot import changes, specs

TRANSPOSE = click.Option(
    ["--transpose"], is_flag=True, help="Put predictions down and true labels across."
)


@command(cmsql.matrix, TRANSPOSE, *OUTPUT, CHART)
def matrix(
    call: Call, transpose: bool, format: str | None, output: Path | None, chart: Path | None
) -> None:
    """The confusion matrix of each group.

    Prints a grid with true labels down and predictions across, or the most confused pairs when
    classes are many. Other formats have a row for each cell: save one with -o, and evaluate it
    later with --count n.
    """
    destination = Output.of(format, output)
    if transpose and destination.format != "table":
        raise Failure(f"--transpose turns the grid, but {destination.format} has a row per cell.")
    draw = partial(specs.confusion, normalize=call.options.get("normalize", "true"))
    show_or_draw(call, destination, chart, draw, partial(grids, call, transpose=transpose))


def add_table(function: Callable[..., pl.LazyFrame], help: str) -> None:
    command(function, *OUTPUT)(show_table).help = help


add_table(
    cmsql.metrics,
    """Counts and metrics of a binary task.

    Labels are 0/1 or booleans, or any with --positive. With --score or --threshold, predictions
    come from scores. An undefined value is null.
    """,
)
add_table(
    cmsql.class_metrics,
    """Counts and metrics of each class against the rest.

    For multilabel data give two list columns, or name the class column with --label.
    """,
)
add_table(
    cmsql.overall_metrics,
    """Accuracy, agreement and averages over all classes.

    Any binary metric can be averaged: f1_macro, recall_micro, precision_weighted, f1_samples.
    """,
)
add_drawable(
    cmsql.curve,
    both_curves,
    """Counts and metrics at each threshold, from the highest down.

    These are the points of ROC and precision-recall curves.
    """,
)
add_table(
    cmsql.score_metrics,
    """ROC AUC, average precision, log loss and other metrics of scores.

    For several classes give --score a column for each, with their --labels, or name the class
    column with --label.
    """,
)
add_table(cmsql.class_score_metrics, "Score metrics of each class against the rest.")
add_table(
    cmsql.score_counts,
    """Binned scores, to store and merge.

    Save them with -o, and evaluate them later with --count n.
    """,
)
add_table(
    cmsql.best_threshold,
    """The best threshold of each group, within floors and ceilings.

    For example: --maximize recall --at-least precision=0.9. With --confidence, the end of the
    interval must meet the limit. The threshold is null where none does.
    """,
)
add_drawable(
    cmsql.gains,
    specs.gains,
    """Counts and metrics among the highest scores.

    For example: --top 1000, or --shares 0.01,0.05. The default is the table of gains and lift by
    tenths. Scores that tie at a cut share the places that are left.
    """,
)
add_drawable(
    cmsql.calibration,
    specs.calibration,
    "The mean score and the share of positives in each bin of scores.",
)
add_table(
    cmsql.compare,
    """Each model against a baseline, with intervals and p-values.

    With --example, models are compared on the examples that both predicted. Without it they are
    independent samples, as in an A/B test.
    """,
)
add_table(
    cmsql.disparity,
    """Gaps and ratios of metrics between the groups of a column.

    Any metric will do. The default is demographic_parity, equal_opportunity and equalized_odds.
    """,
)
add_drawable(
    cmsql.explain_change,
    changes.contributions,
    """Which segments a change in a metric comes from.

    Splits each model's change from --baseline, or each period's with --lag, among the segments of
    --across: into mix, from their shares of the examples, and rate, from how they are predicted.
    """,
)


@cli.command(params=[*OUTPUT, DEFINE])
def list_metrics(format: str | None, output: Path | None) -> None:
    """Every metric, with its aliases, range and meaning."""
    Output.of(format, output).show(cmsql.list_metrics().collect(), _glossary)


def _glossary(catalogue: pl.DataFrame) -> str:
    page = click.HelpFormatter(max_width=100)
    for (kind,), metrics in catalogue.group_by("kind", maintain_order=True):
        with page.section(f"{str(kind).capitalize()} metrics"):
            page.write_dl([(row["name"], _entry(**row)) for row in metrics.iter_rows(named=True)])
    return page.getvalue().rstrip()


def _entry(
    help: str,
    min: float | None,
    max: float | None,
    better: str | None,
    aliases: list[str],
    parameters: list[str],
    **_: object,
) -> str:
    ends = [f"{word} {end:g}" for word, end in (("from", min), ("to", max)) if end is not None]
    facts = [
        " ".join(ends),
        better and f"{better} is better",
        aliases and f"also {', '.join(aliases)}",
        parameters and f"takes {', '.join(parameters)}",
    ]
    listed = "; ".join(str(fact) for fact in facts if fact)
    return printable(f"{help} [{listed}]" if listed else help)
