"""The columns that a single metric is given, with their types once polars knows them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from cmsql import unstable
from cmsql.errors import CmsqlError
from cmsql.polars_engine.read.rows import named

Column = str | pl.Expr


class Typed(NamedTuple):
    values: pl.Expr
    dtype: pl.DataType
    name: str


def typed(columns: Sequence[Column], build: Callable[[list[Typed]], pl.Expr]) -> pl.Expr:
    """Call `build` while the query is planned. It sees types, and no data."""
    for column in columns:
        if not isinstance(column, str | pl.Expr):
            raise CmsqlError(
                "Expected a column's name or an expression, but got {kind}. Put the values in a "
                "frame, and use the metric in its select or agg.",
                kind=type(column).__name__,
            )
    inputs = [named(column) if isinstance(column, str) else column for column in columns]
    names = [
        column if isinstance(column, str) else column.meta.output_name(raise_if_undetermined=False)
        for column in columns
    ]
    return unstable.pipe_with_dtype(
        inputs,
        lambda pairs: build([Typed(*p, str(name)) for p, name in zip(pairs, names, strict=True)]),
    )
