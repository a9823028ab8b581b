"""Results as Altair charts, to show in a notebook, adapt or `save`.

Each function takes the result of a table function, lazy or collected. In a chart's data, the
result's keys are joined into one field, `group`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypeAlias

import polars as pl

from cmsql.extras import report_library
from cmsql.plot import changes, specs
from cmsql.plot.channels import Spec
from cmsql.plot.images import save

if TYPE_CHECKING:
    import altair

    Chart: TypeAlias = altair.LayerChart | altair.FacetChart

Result = pl.LazyFrame | pl.DataFrame

__all__ = [
    "calibration",
    "confusion",
    "contributions",
    "decision_curve",
    "gains",
    "precision_recall",
    "roc",
    "save",
    "segments",
    "trend",
]


def confusion(
    matrix: Result, *, normalize: Literal["true", "pred", "all"] = "true", top: int = 25
) -> Chart:
    """A heat map of `matrix` for each group, shaded by the share that `normalize` names.

    Of more than `top` classes, it shows those of the most confused pairs.
    """
    return _chart(specs.confusion(_collected(matrix), normalize=normalize, top=top))


def roc(curve: Result) -> Chart:
    """Recall against the false positive rate, a line for each group of `curve`."""
    return _chart(specs.roc(_collected(curve)))


def precision_recall(curve: Result) -> Chart:
    """Precision against recall, a line for each group of `curve`."""
    return _chart(specs.precision_recall(_collected(curve)))


def decision_curve(curve: Result) -> Chart:
    """Net benefit against the threshold, taken as a risk, a line for each group of `curve`.

    A dashed line shows the benefit of acting on everyone. That of acting on no one is 0.
    """
    return _chart(specs.decision_curve(_collected(curve)))


def gains(table: Result) -> Chart:
    """Recall against the share of examples that is taken, a line for each group of `gains`."""
    return _chart(specs.gains(_collected(table)))


def calibration(table: Result) -> Chart:
    """The share of positives against the mean score, a line for each group of `calibration`."""
    return _chart(specs.calibration(_collected(table)))


def trend(result: Result, metric: str, *, every: str | None = None) -> Chart:
    """`metric` over the `period` of a result, with a band if it has intervals.

    The line breaks at a period without a value. `every` is the length of a period: by default, the
    longest that all of them are starts of.
    """
    return _chart(specs.trend(_collected(result), metric, every=every))


def segments(result: Result, metric: str, *, color: str | None = None) -> Chart:
    """`metric` for each row of a result, with error bars if it has intervals.

    Rows that differ only in the key `color`, such as the model, share a line of the chart.
    """
    return _chart(specs.segments(_collected(result), metric, color=color))


def contributions(explained: Result, *, top: int = 12) -> Chart:
    """Each segment's `mix` and `rate`, a panel for each change that `explain_change` splits.

    Of more than `top` segments, it shows those with the largest contributions and sums the others.
    """
    return _chart(changes.contributions(_collected(explained), top=top))


def _collected(result: Result) -> pl.DataFrame:
    return result.lazy().collect()


def _chart(spec: Spec) -> Chart:
    altair = report_library("altair")
    # Checking each data point against the schema would take seconds.
    points = spec.pop("data")["values"]
    kind = altair.FacetChart if "facet" in spec else altair.LayerChart
    chart: Chart = kind.from_dict({**spec, "data": {"values": []}})
    chart.data = {"values": points}
    return chart
