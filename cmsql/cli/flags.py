"""The flag for each Python argument. A command takes those of its function, in this order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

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
    alias: str | None = None


SECTIONS = {
    "Rules": {
        "rules": Flag("RULE,...", "A rule, in quotes.", read=values.names, alias="rule"),
        "rule_file": Flag("FILE.toml", "Rules and options. Flags add rules and override options."),
        "expect": Flag(
            "COLUMN=VALUE,...",
            "Values that must occur in each group. Repeat it to expect every combination.",
            read=values.list_pairs,
        ),
        "per_class": Flag(None, "A rule on a binary metric must hold for every class."),
    },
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
        "max_fpr": Flag("RATE", "Where the partial ROC AUC ends. Default: 0.1.", float),
        "top_k": Flag("K", "How many guesses top-k accuracy allows. Default: 2.", int),
        "calibration_bins": Flag("N", "The bins for calibration error. Default: 10.", int),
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
            "N", "Round scores into this many bins: less exact, but in constant memory.", int
        ),
    },
    "Comparison": {
        "model": Flag("COLUMN", "Which model made each prediction. Default: model."),
        "baseline": Flag("VALUE", "The model to compare the others with."),
        "across": Flag("COLUMN", "The column whose groups are compared."),
        "reference": Flag("VALUE", "Measure gaps from this group. Default: between the extremes."),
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
SCORES = Flag(
    "COLUMN,...", "The scores, or a column for each of --labels. Default: score.", read=values.some
)


def dashed(name: str) -> str:
    return name.replace("_", "-")


@cache
def option(name: str, flag: Flag, *, required: bool = False) -> click.Option:
    """The option for an argument. Its value is None unless it is given: Python has the defaults."""

    def read(_context: object, _option: object, given: Any) -> object:
        if flag.read:
            return flag.read(given) if given else None
        return given if flag.metavar else given or None

    return click.Option(
        [name, *(f"--{dashed(each)}" for each in (flag.alias, name) if each)],
        metavar=flag.metavar,
        help=flag.help,
        type=flag.type if flag.metavar else None,
        # False would make the value optional, and a value such as -1 would be taken for a flag.
        is_flag=flag.metavar is None or None,
        multiple=flag.read is not None,
        required=required,
        callback=read,
    )
