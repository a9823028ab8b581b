"""Rolling windows over sums by period, at a cost that does not grow with the window.

Time is cut into blocks as long as the window. A window is then the start of one block and the end
of the block before, and each of those is a running sum. Nothing is subtracted, so a heavy weight
leaves no rounding behind in later windows.
"""

from collections.abc import Sequence

import polars as pl

from cmsql.polars_engine.read.periods import PERIOD, period_number

STEP, BLOCK, IS_END = pl.col("_step"), pl.col("_block"), pl.col(PERIOD).is_not_null()


def rolled(
    sums: pl.LazyFrame,
    series: Sequence[str],
    listed_by: Sequence[str],
    measures: Sequence[str],
    every: str,
    length: int,
) -> pl.LazyFrame:
    """Sum the `measures` of each `series` over windows of `length` periods. One of them is `n`.

    A window ends in each period in which the group of `listed_by` has rows. Rows without a period
    stay as they are.
    """
    sums = sums.cache()
    dated = sums.filter(IS_END).with_columns(_step=period_number(pl.col(PERIOD), every))
    ends = dated.select(*listed_by, PERIOD, STEP).unique().with_columns(_block=STEP // length)
    entering = dated.select(*series, STEP, *measures)
    leaving = dated.select(*series, STEP + length, pl.col(measures).name.suffix("_earlier"))
    events = pl.concat([entering, leaving], how="diagonal").with_columns(_block=STEP // length)
    wanted = events.select(*series, BLOCK).unique()
    wanted = wanted.join(ends, on=[*listed_by, "_block"], nulls_equal=True)

    def in_window(name: str) -> pl.Expr:
        entered = pl.col(name).fill_null(0).cum_sum()
        not_yet_left = pl.col(f"{name}_earlier").fill_null(0).cum_sum(reverse=True)
        return (entered + not_yet_left).over(*series, BLOCK)

    windows = (
        pl.concat([events, wanted], how="diagonal")
        .sort(STEP * 2 + IS_END)
        .with_columns(map(in_window, measures))
        .filter(IS_END, pl.col("n") > 0)
    )
    columns = [*series, PERIOD, *measures]
    return pl.concat([windows.select(columns), sums.filter(~IS_END).select(columns)])
