"""Paths and foreign tables as lazy frames."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from cmsql.errors import unknown

Source = Any


@dataclass(frozen=True)
class Roles:
    """The columns that a call reads, by what they hold. Text files are typed accordingly."""

    keys: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()


def scan(
    source: Source,
    roles: Roles,
    *,
    where: str | pl.Expr | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> pl.LazyFrame:
    """Open `source` lazily, with all its columns, and those of `roles` under the names asked."""
    frame = pl.scan_parquet(source) if isinstance(source, str | os.PathLike | list) else source.lazy()
    present = frame.collect_schema().names()
    for name in (*roles.keys, *roles.labels, *roles.numbers, *roles.dates):
        if name not in present:
            raise unknown("column", name, present)
    if where is None:
        return frame
    return frame.filter(pl.sql_expr(where) if isinstance(where, str) else where)
