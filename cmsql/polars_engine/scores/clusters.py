"""From sums by cluster and score to `n_clusters`, and the widening of each interval."""

from collections.abc import Sequence

import polars as pl

from cmsql.polars_engine.read.clusters import CLUSTER
from cmsql.polars_engine.render import inputs_of, summarize
from cmsql.polars_engine.scores.held import if_few
from cmsql.request.cluster_steps import ClusterSteps


def score_widenings(parts: pl.LazyFrame, keys: Sequence[str], steps: ClusterSteps) -> pl.LazyFrame:
    """A row for each group. The `parts` are complete rows or their sums, with the keys, `cluster`,
    `score`, a boolean `y_true`, `size`, `size_sq` and the metrics' measures."""
    if steps.slopes:
        from cmsql.polars_engine.scores.levels import at_own_level  # imports NumPy

        actual, size = pl.col("y_true"), pl.col("size")
        parts = at_own_level(if_few(parts).with_columns(actual=actual), keys, steps.slopes)
        parts = parts.with_columns(positives=size * actual, negatives=size * ~actual)
    of_group = [pl.col(name).max() for name in steps.slopes if name in inputs_of(steps.widenings)]
    sums = summarize(parts, steps.sums, [*keys, CLUSTER], *of_group)
    widened = summarize(sums, steps.widenings, keys, pl.len().cast(pl.Int64).alias("n_clusters"))
    return widened.select(*keys, "n_clusters", *steps.widenings)
