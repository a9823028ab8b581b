"""The flag for each Python argument. A command takes those of its function, in this order."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args, get_type_hints

import click

from cmsql.cli import values


@dataclass(frozen=True)
class Flag:
    metavar: str | None
    """None for a switch."""
    help: str
    type: Any = str
    read: Callable[[Sequence[str]], object] | None = None
    """For a flag that may be repeated: turns all its texts into the argument."""


SECTIONS = {
    "Columns": {
        "y_true": Flag("COLUMN", "The true labels. Default: y_true."),
        "y_pred": Flag("COLUMN", "The predicted labels. Default: y_pred."),
        "score": Flag("COLUMN", "The scores, higher for the positive label. Default: score."),
        "threshold": Flag(
            "NUMBER", "Predict positive from this score up. Default with --score: 0.5.", float
        ),
        "positive": Flag("LABEL", "The positive label, unless labels are 0/1 or booleans."),
        "labels": Flag("LABEL,...", "The classes, in order. Default: all.", read=values.names),
        "label": Flag("COLUMN", "The class, where there is a row for each example and class."),
        "example": Flag("COLUMN", "The id of each example."),
        "weight": Flag("COLUMN", "Sample weights."),
        "count": Flag(
            "COLUMN",
            "How many examples a row stands for: n for a stored matrix, or 1 for plain rows.",
        ),
    },
    "Groups": {
        "by": Flag("COLUMN,...", "Evaluate each group of these columns.", read=values.names),
        "slices": Flag(
            "SLICE,...",
            "Within each group: 'region,device' is the total and each column alone; "
            "'overall,region+device' is just these two, the total and the columns crossed.",
            read=values.slices,
        ),
        "date": Flag("COLUMN", "Dates or timestamps, to evaluate each period."),
        "every": Flag("PERIOD", "The period: 1h, 1d, 1w, 1mo, 1q or 1y. Default: 1d."),
        "timezone": Flag("ZONE", "Where days begin, such as Europe/Paris. Default: UTC."),
        "rolling": Flag("N", "Pool each period with the N - 1 before it.", int),
    },
    "Metrics": {
        "metrics": Flag(
            "NAME,...", "The metrics, or all. cmsql list-metrics has the names.", read=values.names
        ),
        "normalize": Flag("true|pred|all", "Give shares of each true label, prediction or matrix."),
        "confidence": Flag("LEVEL", "Add intervals at this level, such as 0.95.", float),
        "interval_method": Flag("METHOD", "For proportions: wilson (default) or clopper_pearson."),
        "zero_division": Flag("0|1", "Use this for undefined values. Default: null.", int),
        "skip_undefined": Flag(None, "Leave classes with an undefined value out of averages."),
        "beta": Flag("NUMBER", "How much more recall weighs than precision in fbeta.", float),
        "params": Flag("NAME=NUMBER,...", "Parameters of metrics.", read=values.number_pairs),
    },
    "Thresholds": {
        "thresholds": Flag(
            "NUMBER,...",
            "Such as 0.3,0.5 or the range 0:1:0.05. Default: every distinct score.",
            read=values.numbers,
        ),
        "maximize": Flag("METRIC", "The metric to make highest."),
        "minimize": Flag("METRIC", "The metric to make lowest."),
        "at_least": Flag(
            "METRIC=NUMBER,...", "Floors, such as precision=0.9.", read=values.number_pairs
        ),
        "at_most": Flag(
            "METRIC=NUMBER,...", "Ceilings, such as fpr=0.01.", read=values.number_pairs
        ),
        "bins": Flag(
            "N", "How many equal bins to divide the scores 0 to 1 into. Default: 10.", int
        ),
    },
    "Comparison": {
        "model": Flag("COLUMN", "Which model made each prediction. Default: model."),
        "baseline": Flag("VALUE", "The model to compare the others with."),
    },
    "Reading": {
        "where": Flag(
            "SQL", "Keep the rows that meet a condition: \"region = 'eu'\".", read=values.condition
        ),
        "encoding": Flag("NAME", "The encoding of CSV files, such as latin-1. Default: utf-8."),
        "date_format": Flag("FORMAT", "How --date is written, such as %d/%m/%Y. Default: ISO."),
        "storage_options": Flag(
            "NAME=VALUE",
            "A setting for remote storage. Repeat it for more.",
            read=values.text_pairs,
        ),
    },
}
FLAGS = {name: flag for section in SECTIONS.values() for name, flag in section.items()}


def dashed(name: str) -> str:
    return name.replace("_", "-")


def arguments_of(function: Callable[..., object]) -> dict[str, bool]:
    """The keywords that `function` takes, its `**options` too, and whether each is required."""
    arguments: dict[str, bool] = {}
    for name, parameter in list(inspect.signature(function).parameters.items())[1:]:
        if parameter.kind is parameter.VAR_KEYWORD:
            (options,) = get_args(get_type_hints(function)[name])
            arguments |= dict.fromkeys(options.__annotations__, False)
        else:
            arguments[name] = parameter.default is parameter.empty
    return arguments


@cache
def option(name: str, flag: Flag, *, required: bool = False) -> click.Option:
    """The option for an argument. Its value is None unless it is given: Python has the defaults."""

    def read(_context: object, _option: object, given: Any) -> object:
        if flag.read:
            return flag.read(given) if given else None
        return given if flag.metavar else given or None

    return click.Option(
        [f"--{dashed(name)}"],
        metavar=flag.metavar,
        help=flag.help,
        type=flag.type if flag.metavar else None,
        is_flag=flag.metavar is None,
        multiple=flag.read is not None,
        required=required,
        callback=read,
    )
