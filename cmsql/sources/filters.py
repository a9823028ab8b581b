"""The `where` option."""

from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from cmsql import unstable
from cmsql.errors import CmsqlError

if TYPE_CHECKING:
    from cmsql.sources.evaluation import Sql

Where = str | pl.Expr | None
Condition: TypeAlias = "Sql | pl.Expr | None"


def quoted(name: str) -> str:
    """A column's name as SQL."""
    return '"' + name.replace('"', '""') + '"'


def condition_of(where: Where) -> Condition:
    if not isinstance(where, str):
        return where
    from cmsql.sources.evaluation import Sql  # imports DuckDB

    return Sql(where, "where")


def expression_of(given: str | pl.Expr, schema: pl.Schema, option: str) -> pl.Expr:
    if not isinstance(given, str):
        return given
    from cmsql.sources.evaluation import Sql

    return Sql(given, option).expression(schema)


def names_in(condition: Condition) -> set[str]:
    """The names that may be columns, in lower case."""
    if isinstance(condition, pl.Expr):
        return {name.lower() for name in condition.meta.root_names()}
    return set() if condition is None else condition.names


def filtered(frame: pl.LazyFrame, condition: Condition) -> pl.LazyFrame:
    if condition is None:
        return frame
    if not isinstance(condition, pl.Expr):
        from cmsql.sources.conditions import kept_by

        return kept_by(condition, frame)
    try:
        kept = frame.filter(condition)
        kept.collect_schema()
    except pl.exceptions.PolarsError as error:
        raise CmsqlError(
            "Cannot apply `where` {text!r}: {why}",
            text=str(condition),
            why=str(error).partition("\n")[0],
        ) from error
    return kept


def pruned(keys: pl.DataFrame, condition: Condition) -> tuple[list[int], Condition]:
    """The rows of `keys` that `condition` does not rule out, and what is left of it."""
    everything = list(range(keys.height))
    if condition is None:
        return everything, None
    if isinstance(condition, pl.Expr):
        names = set(condition.meta.root_names())
        if not (names and names <= set(keys.columns) and unstable.is_row_wise(condition)):
            return everything, condition
        filtered(keys.lazy(), condition)  # for its error
        holds, rest = keys.select(condition), None
    else:
        from cmsql.sources.conditions import HOLDS, split

        decided, rest = split(condition, keys.columns)
        if decided is None:
            return everything, condition
        holds = decided.on(keys, HOLDS)
    return holds.to_series().arg_true().to_list(), rest
