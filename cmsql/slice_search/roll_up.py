"""From counts by all sliced columns at once, to counts by each column and each pair of them."""

from collections.abc import Sequence
from itertools import combinations

import polars as pl

# What tells slices apart: the place and value of one or two columns. The group itself has nulls.
FIRST, SECOND = ["column_1", "value_1"], ["column_2", "value_2"]
IDENTITY = [*FIRST, *SECOND]
# Three row numbers below this fit in one integer, which groups far faster than three columns.
ROWS = 2**20


def is_group() -> pl.Expr:
    return pl.col("column_1").is_null()


def rolled_up(
    finest: pl.DataFrame,
    kept: Sequence[str],
    sliced: Sequence[str],
    depth: int,
    measures: Sequence[str],
) -> pl.DataFrame:
    """The `measures` by the `kept` columns, for each group and each slice under its `IDENTITY`."""
    batches = list(finest.iter_slices(ROWS)) or [finest]
    parts = pl.concat(_of_batch(batch, kept, sliced, depth, measures) for batch in batches)
    return parts.group_by(*kept, *IDENTITY).agg(pl.col(measures).sum())


def _of_batch(
    batch: pl.DataFrame,
    kept: Sequence[str],
    sliced: Sequence[str],
    depth: int,
    measures: Sequence[str],
) -> pl.DataFrame:
    # Each value is coded as the number of the first row that has it.
    row = pl.col("row").min()
    codes = batch.with_columns(row=pl.int_range(pl.len(), dtype=pl.Int64)).select(
        *measures, *(row.over(key).alias(key) for key in sliced), cell=row.over(kept)
    )
    sums = []
    for size in range(depth + 1):
        for places in combinations(range(len(sliced)), size):
            packed = sum(pl.col(sliced[at]) * ROWS ** (1 + i) for i, at in enumerate(places))
            summed = (
                codes.lazy().group_by(packed=pl.col("cell") + packed).agg(pl.col(measures).sum())
            )
            first, second, *_ = (pl.lit(at, pl.UInt8) for at in (*places, None, None))
            sums.append(summed.with_columns(column_1=first, column_2=second))
    found = pl.concat(each.collect() for each in sums)
    packed_rows = found["packed"]
    texts = pl.concat(batch[key].cast(pl.String).alias("text") for key in sliced)

    def values(side: int) -> pl.Series:
        start = found[f"column_{side}"].cast(pl.Int64) * batch.height
        return texts.gather(start + packed_rows // ROWS**side % ROWS)

    cells = batch.select(pl.col(kept).gather(packed_rows % ROWS))
    return found.drop("packed").with_columns(*cells, value_1=values(1), value_2=values(2))
