"""The limit on calls that hold every score in memory."""

import polars as pl

from cmsql.guards import unless
from cmsql.messages.scores import TOO_MANY_HELD

MAX_ROWS = 50_000_000


def if_few(rows: pl.LazyFrame) -> pl.LazyFrame:
    """`rows`, or an error before any work is done on them."""
    is_few = unless(pl.len() > MAX_ROWS, TOO_MANY_HELD, limit=MAX_ROWS)
    return rows.head(MAX_ROWS + 1).filter(is_few).cache()
