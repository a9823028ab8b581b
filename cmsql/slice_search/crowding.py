"""How much less a slice's examples tell when they come in clusters.

A slice may hold too few clusters to show how alike their examples are. So the whole group
gives that likeness, and the slice only the size of its clusters (Rao and Scott, 1992).
"""

from collections.abc import Sequence

import polars as pl

from cmsql.formula import clip, coalesce, column, total
from cmsql.formula.term import ZERO
from cmsql.inference.clusters import ClusterSums
from cmsql.options import Options
from cmsql.polars_engine.read.clusters import CLUSTER
from cmsql.polars_engine.render import over, summarize
from cmsql.request.settings import Settings
from cmsql.slice_search.roll_up import IDENTITY, is_group


def with_crowding(
    cells: pl.LazyFrame,
    keys: Sequence[str],
    sizes: Sequence[pl.Expr],
    sums: Sequence[pl.Expr],
    options: Options,
) -> pl.LazyFrame:
    """From cells by slice and cluster with their `slope`, to each slice's `sums` and `crowding`."""
    slope = pl.col("slope")
    clusters = cells.group_by(*keys, *IDENTITY, CLUSTER).agg(
        *sums,
        slope=(slope * sizes[0]).sum(),
        stake=((slope != 0) * sizes[0]).sum(),
        own=((slope != 0) * sizes[-1]).sum(),
    )
    level, between = Settings.of(options, weighted=False).level, ClusterSums.of_rows().between()
    assert level is not None
    effect = between.widening(total(column("gain_sq") + column("loss_sq")), ZERO, level)
    # With one cluster, or with none of two examples, nothing shows that they differ.
    likeness = coalesce(clip((effect - 1) / (between.size - 1), 0, 1), 1)
    summed = [pl.col(each.meta.output_name()).sum() for each in sums]
    formulas = {"likeness": likeness, "size": between.size}
    slices = summarize(clusters, formulas, [*keys, *IDENTITY], *summed)
    of_group = over(pl.when(is_group()).then("likeness").max(), keys)
    crowding = 1 + of_group * (pl.col("size").fill_null(1) - 1)
    return slices.select(*keys, *IDENTITY, *(s.meta.output_name() for s in sums), crowding=crowding)
