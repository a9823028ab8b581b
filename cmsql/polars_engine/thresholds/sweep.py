"""The four counts at each threshold: scores are counted once, then summed from the top down."""

from collections.abc import Mapping, Sequence

import polars as pl

from cmsql.catalogue import Counts
from cmsql.errors import OptionName
from cmsql.formula import Term
from cmsql.guards import unless
from cmsql.messages import thresholds as say
from cmsql.polars_engine.counts.cells import for_each_group
from cmsql.polars_engine.counts.clusters import over_clusters
from cmsql.polars_engine.read.bins import edges_reached
from cmsql.polars_engine.read.clusters import CLUSTER, n_clusters
from cmsql.polars_engine.render import over
from cmsql.polars_engine.scores.kept import Every, Kept, Positives
from cmsql.polars_engine.scores.ranks import standings
from cmsql.polars_engine.scores.scored import Scored
from cmsql.request.settings import Settings

MAX_POINTS = 50_000_000
# Amounts this close are equal on paper, as 7 is to 0.07 of 100.
CLOSE = 1e-12
# Each class, with its count at or above a threshold and its count below.
SIDES = {"positives": ("tp", "fn"), "negatives": ("fp", "tn")}


def at_each_score(scored: Scored, kept: Kept) -> pl.LazyFrame:
    """The `standings` in their order, with each score as `threshold` and the four counts there.

    A group without a complete row has one row of nulls.
    """
    if scored.rows.weighted and isinstance(kept, Positives):
        kept = Every()  # The weight below a score is summed over the rows.
    counts = {}
    for own, above, below in count_names(scored):
        counts[above] = pl.col(f"{own}_reached")
        counts[below] = (
            _sum_below(pl.col(own), ["group"])
            if scored.rows.weighted
            else pl.col(f"{own}_size") - counts[above]
        )
    return standings(scored, kept).with_columns(threshold="score", **counts)


def count_levels(
    scored: Scored, edges: Sequence[float] | None, sums: Sequence[str] = ()
) -> pl.LazyFrame:
    """Count by keys, cluster, boolean `y_true` and `level`: the score, or how many `edges` it
    reaches. Missing rows have a null in one of the two. `sums` are further columns to sum."""
    rows, level = scored.rows, pl.col("score")
    if edges is not None:
        level = edges_reached(level, rows.dtypes["score"], edges)
    if rows.weighted:
        level = pl.when(pl.col("weight").is_not_null()).then(level)
    dimensions = [*scored.tasks, *clusters(scored), "level", "y_true"]
    return scored.binary(rows.sum(dimensions, rows.frame.with_columns(level=level), sums)).cache()


def amounts(scored: Scored) -> dict[str, pl.Expr]:
    """From such counts: a row's `positives` and `negatives`, and with weights their squares."""
    return {
        side + suffix: pl.when(pl.col("y_true") == actual).then(size).otherwise(0)
        for suffix, size in scored.rows.sizes.items()
        for side, actual in zip(SIDES, (True, False), strict=True)
    }


def count_names(scored: Scored) -> list[tuple[str, str, str]]:
    """The name of each of the `amounts`, with those of its counts above and below a threshold."""
    return [
        (side + suffix, above + suffix, below + suffix)
        for suffix in scored.rows.sizes
        for side, (above, below) in SIDES.items()
    ]


def at_edges(scored: Scored, edges: Sequence[float]) -> pl.LazyFrame:
    """The keys, cluster, `threshold` and the four counts at each of `edges`, in every group."""
    levels, keys, counts = count_levels(scored, edges), [*scored.keys, *clusters(scored)], {}
    for own, above, below in count_names(scored):
        counts[above] = over(pl.col(own).fill_null(0).cum_sum(), keys)
        counts[below] = _sum_below(pl.col(own).fill_null(0), keys)
    # Level 0 holds the scores below every edge.
    places = pl.LazyFrame({"threshold": [None, *edges]}).with_row_index("level")
    sums = {name: amount.sum() for name, amount in amounts(scored).items()}
    summed = levels.group_by(*keys, "level").agg(**sums)
    groups = levels.select(keys).unique().filter(few_points(pl.len(), edges, "thresholds"))
    return (
        for_each_group(groups, keys, places)
        .join(summed, on=[*keys, "level"], how="left", nulls_equal=True)
        .sort("level", descending=True)
        .select(*keys, "threshold", **counts)
        .drop_nulls("threshold")
    )


def clusters(scored: Scored) -> list[str]:
    """The column of clusters, if the rows have one."""
    return [CLUSTER] if n_clusters(scored.rows) else []


def pooled(
    points: pl.LazyFrame,
    scored: Scored,
    cut: Sequence[str],
    formulas: Mapping[str, Term],
    settings: Settings,
) -> pl.LazyFrame:
    """Sum the four counts over any clusters, by the keys and the columns that tell the `cut`.

    Adds `n_clusters`, and what the intervals among `formulas` need to allow for clusters.
    """
    if not clusters(scored):
        return points
    keys, counts = [*scored.keys, *cut], [n for _, *names in count_names(scored) for n in names]
    by_cluster = points.select(*keys, CLUSTER, *counts, n=pl.sum_horizontal(Counts._fields))
    return over_clusters(by_cluster, keys, formulas, settings).drop("n")


def few_points(groups: pl.Expr, cuts: Sequence[float], option: str) -> pl.Expr:
    """True, or an error if the `cuts` of `option` for that many `groups` are too many rows."""
    is_many = groups.cast(pl.Int64) * len(cuts) > MAX_POINTS
    values = {"size": len(cuts), "option": OptionName(option), "limit": MAX_POINTS}
    return unless(is_many, say.TOO_MANY_POINTS, **values)


def _sum_below(own: pl.Expr, keys: Sequence[str]) -> pl.Expr:
    """Summed from the bottom, since a difference of large sums of weights loses the small ones."""
    return over(own.cum_sum(reverse=True).shift(-1, fill_value=0), keys)
