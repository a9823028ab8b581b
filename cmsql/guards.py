"""Checks on data that stay lazy and native: they raise while the query runs."""

import re

import polars as pl

_MESSAGE = re.compile(r'"cmsql: (.*?)"(?:, "cmsql: |, … |\]\n|\]$)', re.DOTALL)


def unless(bad: pl.Expr, *message: str | pl.Expr) -> pl.Expr:
    """An expression that is true, or raises `message` where `bad` holds.

    An expression cannot raise by itself, so the message is the value of a cast that fails. Use
    the result in a filter or a condition: a column that nothing reads is never computed.
    """
    parts = [
        pl.lit(part) if isinstance(part, str) else pl.when(bad).then(part).cast(pl.String)
        for part in ("cmsql: ", *message)
    ]
    if all(isinstance(part, str) for part in message):
        text: pl.Expr = pl.when(bad).then(pl.lit("".join(map(str, ("cmsql: ", *message)))))
    else:
        text = pl.concat_str(parts)
    return text.cast(pl.Int8).is_null()


def cause_of(error: Exception) -> str | None:
    """The message of the guard that raised `error`, without what polars wrote around it."""
    found = _MESSAGE.search(str(error))
    return found[1] if found else None
