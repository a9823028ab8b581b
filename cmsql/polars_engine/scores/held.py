"""The limit on calls that hold every score in memory."""

import polars as pl

from cmsql.guards import unless
from cmsql.messages.scores import TOO_MANY_HELD

MAX_ROWS = 50_000_000


def if_few(rows: pl.LazyFrame) -> pl.LazyFrame:
    """`rows` with `y_true`, or an error as soon as a count of them passes the limit."""
    is_none = unless(pl.len() > 0, TOO_MANY_HELD, limit=MAX_ROWS)
    beyond = rows.select("y_true").slice(MAX_ROWS, 1).filter(is_none)
    return pl.concat([beyond, rows], how="diagonal")
