"""Paths and foreign tables as lazy frames."""

import os
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import polars as pl

from cmsql.errors import unknown
from cmsql.options import Options
from cmsql.sources import dates
from cmsql.sources.combine import combined
from cmsql.sources.filters import filtered
from cmsql.sources.in_memory import scan_table, shared
from cmsql.sources.parquet import scan_parquet
from cmsql.sources.paths import files_by_format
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
    where, date_format = options.where, options.date_format
    storage_options = options.storage_options
    if isinstance(source, pl.LazyFrame | pl.DataFrame):
        frame = source.lazy()
    elif (paths := _paths(source)) is None:
        frame = scan_table(source, roles)
    else:
        files = files_by_format(paths)
        parquet = files.pop("parquet", None)
        frames = [scan_parquet(parquet, roles.names, where, storage_options)] if parquet else []
        if files:
            from cmsql.sources.text_files import scan_text  # imports DuckDB

            # DuckDB typed these columns, so it also reads a condition on them.
            condition = where if isinstance(where, str) and not parquet else None
            where = where if condition is None else None
            frames.append(
                scan_text(
                    [file for alike in files.values() for file in alike],
                    roles,
                    options,
                    where=condition,
                )
            )
        frame = combined(frames, roles.names)

    schema = frame.collect_schema()
    for name in roles.names:
        if name not in schema:
            raise unknown("column", name, schema)
    if date_format is not None:
        undated = {name for name in roles.dates if not schema[name].is_temporal()}
        frame = frame.with_columns(dates.parsed(name, date_format) for name in undated)
    return filtered(frame, where)


def _paths(source: Any) -> list[str] | None:
    """Return `source` as a list of paths, or None if it is a table."""
    paths = source if isinstance(source, list | tuple) else [source]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return [os.fspath(path) for path in paths]
    return None
