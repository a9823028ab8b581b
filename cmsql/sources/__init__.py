"""Paths and foreign tables as lazy frames."""

import os
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import polars as pl

from cmsql.errors import unknown
from cmsql.options import Options
from cmsql.sources import dates
from cmsql.sources.files import scan_files
from cmsql.sources.filters import condition_of, filtered
from cmsql.sources.in_memory import scan_table, shared
from cmsql.sources.paths import files_of
from cmsql.sources.roles import Roles

__all__ = ["Roles", "Source", "scan", "shared"]


class ArrowStream(Protocol):
    """pandas and Arrow tables, DuckDB relations and whatever else speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowDataset(Protocol):
    def scanner(self) -> object: ...


class SparkFrame(Protocol):
    def toArrow(self) -> object: ...


Path: TypeAlias = str | os.PathLike[str]
Table: TypeAlias = pl.LazyFrame | pl.DataFrame | ArrowStream | ArrowDataset | SparkFrame
Source: TypeAlias = Path | Sequence[Path] | Table
NO_OPTIONS = Options()


def scan(source: Source, roles: Roles, options: Options = NO_OPTIONS) -> pl.LazyFrame:
    """Open `source` lazily, with all its columns, and those of `roles` under the names asked."""
    condition = condition_of(options.where)
    undated = roles.dates if options.date_format is not None else ()
    if isinstance(source, pl.LazyFrame | pl.DataFrame):
        frame = source.lazy()
    elif (paths := _paths(source)) is None:
        frame = scan_table(source, roles)
    else:
        files = files_of(paths, options.storage_options)
        later = {name.lower() for name in undated}
        frame, condition = scan_files(files, roles, options, condition, later)

    schema = frame.collect_schema()
    for name in roles.names:
        if name not in schema:
            raise unknown("column", name, schema)
    frame = frame.with_columns(
        dates.parsed(name, options.date_format or "")
        for name in undated
        if not schema[name].is_temporal()
    )
    return filtered(frame, condition)


def _paths(source: Any) -> list[str] | None:
    """Return `source` as a list of paths, or None if it is a table."""
    paths = source if isinstance(source, list | tuple) else [source]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return [os.fspath(path) for path in paths]
    return None
