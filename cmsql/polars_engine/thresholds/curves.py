"""Curves over thresholds, and the best point on one."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import polars as pl

from cmsql.catalogue import DEFAULT_BINARY, Counts
from cmsql.errors import CmsqlError, OptionName
from cmsql.formula import Term, constant, when
from cmsql.options import Named, Options
from cmsql.polars_engine.read.bins import threshold_edges
from cmsql.polars_engine.render import evaluate, over
from cmsql.polars_engine.thresholds.sweep import count_levels, sweep
from cmsql.request.count_outputs import binary_outputs
from cmsql.request.estimators import Binary, binary_interval
from cmsql.request.names import find_binary, name_of
from cmsql.request.settings import Settings
from cmsql.signatures import table_function
from cmsql.sources import Source

# Values that are equal on paper can differ in their last digits. This close, they are a tie.
TIE = 1e-13


@table_function
def curve(source: Source, options: Options) -> pl.LazyFrame:
    """Counts and metrics at each threshold: the keys, `threshold`, the four counts, the metrics.

    Each row is what `metrics` gives at its threshold, and the highest comes first. The default is
    every distinct score of a group. With `thresholds`, memory does not grow with the rows.

    >>> rows = pl.DataFrame({"y_true": [1, 0, 1], "score": [0.9, 0.4, 0.4]})
    >>> curve(rows, metrics="recall").collect().rows()
    [(0.9, 1, 0, 1, 1, 0.5), (0.4, 2, 1, 0, 0, 1.0)]
    """
    edges = None if options.thresholds is None else threshold_edges(options.thresholds)
    levels = count_levels(source, options, edges)
    outputs = binary_outputs(options.metrics, Settings.of(options, weighted=levels.weighted))
    points = evaluate(sweep(levels, edges), outputs)
    columns = ["threshold", *Counts._fields, *outputs]
    return levels.segments.finish(points, columns, ["threshold"], descending=True)


@table_function
def best_threshold(source: Source, options: Options) -> pl.LazyFrame:
    """Each group's best row of `curve` among those that meet the floors and ceilings.

    With `confidence`, the lower end of a metric's interval must meet its floor, and the upper end
    its ceiling. Ties go to the highest threshold. Where none is feasible, all but the keys is null.

    >>> rows = pl.DataFrame({"y_true": [1, 1, 0, 1], "score": [0.9, 0.8, 0.5, 0.2]})
    >>> best = best_threshold(rows, maximize="recall", at_least={"precision": 0.9}, metrics=[])
    >>> best.collect().rows()
    [(0.8, 2, 0, 1, 1)]
    """
    maximize, minimize = options.maximize, options.minimize
    goal = maximize if minimize is None else minimize
    if not isinstance(goal, str | Named) or None not in (maximize, minimize):
        raise CmsqlError("Name one metric as either maximize or minimize, such as `maximize='f1'`.")
    objective = name_of(goal)
    floors, ceilings = _limits("at_least", options.at_least), _limits("at_most", options.at_most)
    edges = None if options.thresholds is None else threshold_edges(options.thresholds)
    levels = count_levels(source, options, edges)
    settings, keys = Settings.of(options, weighted=levels.weighted), levels.segments.keys

    feasible = constant(True)
    for name, floor in floors.items():
        feasible &= _ends(name, settings)[0] >= floor
    for name, ceiling in ceilings.items():
        feasible &= _ends(name, settings)[1] <= ceiling
    value = Binary.of(find_binary(objective), settings).value(settings)
    merit = when(feasible, value if minimize is None else -value)
    best = _best(evaluate(sweep(levels, edges), {"merit": merit}), keys)

    default = [*DEFAULT_BINARY, objective, *floors, *ceilings]
    outputs = binary_outputs(options.metrics, settings, default)
    best = evaluate(best, outputs)
    if keys:
        groups = levels.frame.select(keys).unique()
        best = groups.join(best, on=keys, how="left", nulls_equal=True)
    else:
        best = best.select(pl.all().first())
    return levels.segments.finish(best, ["threshold", *Counts._fields, *outputs])


def _limits(option: str, given: Mapping[Any, float] | None) -> Mapping[str, float]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(
        isinstance(limit, Real) and math.isfinite(limit) for limit in given.values()
    ):
        raise CmsqlError(
            "{option} is {given!r}. Give metrics with finite numbers: {{'precision': 0.9}}.",
            option=OptionName(option),
            given=given,
        )
    return {name_of(metric): limit for metric, limit in given.items()}


def _ends(name: str, settings: Settings) -> tuple[Term, Term]:
    """What must meet a floor and a ceiling: the interval's ends if there is one, or the value."""
    metric = find_binary(name)
    if settings.level and metric.has_interval:
        return binary_interval(metric, settings)
    value = Binary.of(metric, settings).value(settings)
    return value, value


def _best(points: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """The highest threshold of each group among those that tie for the most `merit`."""
    merit, threshold = pl.col("merit"), pl.col("threshold")
    tied = over(merit.max(), keys) - merit <= TIE * merit.abs().clip(1)
    return points.filter(tied).filter(threshold == over(threshold.max(), keys))
