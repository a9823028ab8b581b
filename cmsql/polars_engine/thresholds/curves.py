"""Curves over thresholds, and the best point on one."""

import polars as pl

from cmsql.catalogue import DEFAULT_BINARY, Counts
from cmsql.options import Options
from cmsql.polars_engine.read.bins import threshold_edges
from cmsql.polars_engine.render import evaluate, over
from cmsql.polars_engine.thresholds.sweep import at_each_score, at_edges, count_levels, read_scores
from cmsql.request.count_outputs import binary_outputs
from cmsql.request.curve_outputs import Goal, curve_settings
from cmsql.signatures import table_function
from cmsql.sources import Source

# Values that are equal on paper can differ in their last digits. This close, they are a tie.
TIE = 1e-13


@table_function
def curve(source: Source, options: Options) -> pl.LazyFrame:
    """Counts and metrics at each threshold: the keys, `threshold`, the four counts, the metrics.

    Each row is what `metrics` gives at its threshold, and the highest comes first. The default is
    every distinct score of a group. With `thresholds`, memory does not grow with the rows.
    `net_benefit` takes each threshold as its `risk_threshold`, unless `params` gives one.

    >>> rows = pl.DataFrame({"y_true": [1, 0, 1], "score": [0.9, 0.4, 0.4]})
    >>> curve(rows, metrics="recall").collect().rows()
    [(0.9, 1, 0, 1, 1, 0.5), (0.4, 2, 1, 0, 0, 1.0)]
    """
    edges = None if options.thresholds is None else threshold_edges(options.thresholds)
    scored = read_scores(source, options, edges)
    outputs = binary_outputs(options.metrics, curve_settings(options))
    columns, segments = ["threshold", *Counts._fields, *outputs], scored.rows.segments
    if edges is None:
        return segments.finish(
            evaluate(at_each_score(scored), outputs), columns, ["threshold"], descending=True
        )
    points = evaluate(at_edges(count_levels(scored, edges), edges), outputs)
    return segments.finish(points, columns, ["threshold"], descending=True)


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
    goal, settings = Goal.of(options), curve_settings(options)
    edges = None if options.thresholds is None else threshold_edges(options.thresholds)
    scored = read_scores(source, options, edges)
    if edges is None:
        points, groups = at_each_score(scored), scored.rows.sum(["y_true"])
    else:
        points = groups = at_edges(count_levels(scored, edges), edges).cache()
    outputs = binary_outputs(options.metrics, settings, [*DEFAULT_BINARY, *goal.names])
    keys = scored.keys
    best = evaluate(_best(evaluate(points, {"merit": goal.merit(settings)}), keys), outputs)
    if keys:
        best = groups.select(keys).unique().join(best, on=keys, how="left", nulls_equal=True)
    else:
        best = best.select(pl.all().first())
    return scored.rows.segments.finish(best, ["threshold", *Counts._fields, *outputs])


def _best(points: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """The highest threshold of each group among those that tie for the most `merit`."""
    merit, threshold = pl.col("merit"), pl.col("threshold")
    tied = over(merit.max(), keys) - merit <= TIE * merit.abs().clip(1)
    return points.filter(tied).filter(threshold == over(threshold.max(), keys))
