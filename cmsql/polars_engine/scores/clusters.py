"""From sums by cluster and score to `n_clusters`, and the widening of each interval."""

from collections.abc import Sequence

import polars as pl

from cmsql.polars_engine.read.clusters import CLUSTER
from cmsql.polars_engine.render import evaluate, summarize
from cmsql.request.cluster_steps import ClusterSteps


def score_widenings(parts: pl.LazyFrame, keys: Sequence[str], steps: ClusterSteps) -> pl.LazyFrame:
    """A row for each group. The `parts` are sums over complete rows by keys, `cluster`, `score` and
    a boolean `y_true`: their `size`, `size_sq` and the metrics' measures."""
    actual = pl.col("y_true")
    amounts = {
        side + suffix: pl.when(is_it).then(f"size{suffix}").otherwise(0)
        for side, is_it in (("positives", actual), ("negatives", ~actual))
        for suffix in ("", "_sq")
    }
    parts, levels = parts.with_columns(**amounts).cache(), []
    if steps.slopes:
        summed = parts.group_by(*keys, "score").agg(pl.col(*amounts).sum())
        levels = [
            evaluate(summed, steps.slopes, keys).select(*keys, "score", *steps.slopes).cache()
        ]
        parts = parts.join(levels[0], on=[*keys, "score"], nulls_equal=True)
    sums = summarize(parts, steps.sums, [*keys, CLUSTER]).with_columns(
        n_clusters=pl.lit(1, pl.Int64)
    )
    both = pl.concat([sums.select(*keys, *steps.sums, "n_clusters"), *levels], how="diagonal")
    widened = summarize(both, steps.widenings, keys, pl.col("n_clusters").sum())
    return widened.select(*keys, "n_clusters", *steps.widenings)
