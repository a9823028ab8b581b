"""The four counts at each threshold: scores are counted once, then summed from the top down."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cmsql.catalogue.forecasts import expected_calibration_error
from cmsql.formula import NULL, coalesce, column
from cmsql.formula.term import substitute
from cmsql.guards import unless
from cmsql.options import Options
from cmsql.polars_engine.counts.cells import Cells, for_each_group
from cmsql.polars_engine.read.bins import edges_reached
from cmsql.polars_engine.read.rows import Rows, read_rows, score_column
from cmsql.polars_engine.render import over, render
from cmsql.request.score_outputs import stored_mean
from cmsql.sources import Source
from cmsql.spark.merge_plan import Binning

MAX_POINTS = 50_000_000
# In stored score counts a score is only its bin's edge. The mean gap to the label gives the rest.
GAP = stored_mean(expected_calibration_error)
SCORE_SUM = column("weight") * coalesce(column("y_true") - column(GAP), column("forecast"))


def count_levels(
    source: Source,
    options: Options,
    edges: Sequence[float] | None,
    *,
    sum_scores: bool = False,
) -> Cells:
    """Count by segment, boolean `y_true` and `level`: the score, or how many `edges` it reaches.

    Missing rows have a null in one of the two. `sum_scores` adds `score_sum`, which is weighted.
    """
    names = {"y_true": options.y_true}
    binning = None if edges is None else Binning(edges, sums=[SCORE_SUM] * sum_scores)
    numbers = {"score": score_column(options)}
    rows = read_rows(source, options, labels=names, numbers=numbers, stored=[GAP], binning=binning)
    level = pl.col("score")
    if edges is not None:
        level = edges_reached(level, rows.dtypes["score"], edges)
    if rows.weighted:
        level = pl.when(pl.col("weight").is_not_null()).then(level)
    sums = {"score_sum": rows.sums.get(SCORE_SUM, _score_sum(rows))} if sum_scores else {}
    counted = rows.sum(["level", "y_true"], rows.frame.with_columns(level=level, **sums), [*sums])
    cells = Cells(counted, rows.segments, rows.weighted, names).binary(options.positive)
    return replace(cells, frame=cells.frame.cache())


def _score_sum(rows: Rows) -> pl.Expr:
    may_be_stored = rows.counted and rows.dtypes["y_true"] == pl.Boolean
    inputs = {"forecast": "score", "weight": "weight" if rows.weighted else "n"}
    term = SCORE_SUM if may_be_stored else substitute(SCORE_SUM, {column(GAP): NULL})
    return render(term, lambda name: pl.col(inputs.get(name, name)).cast(pl.Float64))


def sweep(levels: Cells, edges: Sequence[float] | None) -> pl.LazyFrame:
    """The keys, `threshold` and the four counts, at each of `edges` or at every distinct score."""
    keys, level = levels.segments.keys, pl.col("level")
    frame = levels.frame.drop_nulls(["level", "y_true"])
    if edges is not None:
        frame = pl.concat([frame, _empty_levels(levels, len(edges))], how="diagonal")

    counts = {}
    for suffix, size in levels.sizes.items():
        for above, below, actual in (("tp", "fn", True), ("fp", "tn", False)):
            own = pl.when(pl.col("y_true") == actual).then(size).otherwise(0)
            counts[above + suffix] = over(own.cum_sum(), keys)
            # Weights are summed from the bottom too: a difference of large sums loses small ones.
            counts[below + suffix] = (
                over(own.cum_sum(reverse=True).shift(-1, fill_value=0), keys)
                if levels.weighted
                else over(own.sum(), keys) - counts[above]
            )
    points = (
        frame.sort("level", descending=True)
        .with_columns(**counts)
        .filter(level.ne_missing(over(level.shift(-1), keys)))
    )
    if edges is None:
        # 0.0 and -0.0 are one threshold.
        threshold = pl.when(level == 0).then(0).otherwise(level).cast(pl.Float64)
        return points.select(*keys, *counts, threshold=threshold)
    thresholds = pl.LazyFrame({"threshold": edges}).with_row_index("level", offset=1)
    return points.join(thresholds, on="level").select(*keys, *counts, "threshold")


def _empty_levels(levels: Cells, edge_count: int) -> pl.LazyFrame:
    """A row for each edge in each group, so that a threshold that no score is near is kept."""
    keys = levels.segments.keys
    fits = unless(
        pl.len().cast(pl.Int64) * edge_count > MAX_POINTS,
        "{edge_count} thresholds for every group make over {limit} rows. Give fewer thresholds, "
        "or fewer groups in one call.",
        edge_count=edge_count,
        limit=MAX_POINTS,
    )
    groups = levels.frame.select(keys).unique().filter(fits) if keys else levels.frame
    places = pl.LazyFrame({"level": pl.int_range(1, edge_count + 1, dtype=pl.UInt32, eager=True)})
    return for_each_group(groups, keys, places)
