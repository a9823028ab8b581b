"""The `where` option."""

import polars as pl

from cmsql.errors import CmsqlError

Where = str | pl.Expr | None


def quoted(name: str) -> str:
    """A column's name as SQL."""
    return '"' + name.replace('"', '""') + '"'


def filtered(frame: pl.LazyFrame, where: Where) -> pl.LazyFrame:
    """Keep the rows that meet `where`, an expression or a condition in SQL."""
    if where is None:
        return frame
    try:
        # Unlike sql_expr, a query sees the types, so that day >= '2024-01-31' compares dates.
        kept = (
            frame.sql(f"SELECT * FROM self WHERE ({where}\n)")
            if isinstance(where, str)
            else frame.filter(where)
        )
        kept.collect_schema()
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise CmsqlError(
            "Cannot apply `where` {where!r}: {reason}", where=str(where), reason=reason
        ) from error
    return kept
