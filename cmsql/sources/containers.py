"""The formats that one library call reads: lake tables, workbooks, databases and Arrow files."""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import polars as pl

from cmsql.errors import CmsqlError, unknown
from cmsql.sources.filters import quoted
from cmsql.sources.paths import File
from cmsql.sources.stores import is_url, without_query

_EXTRAS = {"delta": "deltalake", "iceberg": "pyiceberg", "excel": "fastexcel"}
_NAMES = {
    "delta": "a Delta table",
    "iceberg": "an Iceberg table",
    "excel": "a workbook",
    "duckdb": "a DuckDB database",
    "arrow": "an Arrow file",
}


def scan_container(file: File, storage_options: Mapping[str, Any] | None) -> pl.LazyFrame:
    about = {"file": without_query(file.path), "format": _NAMES[file.format]}
    try:
        import_module(_EXTRAS.get(file.format, "polars"))
    except ModuleNotFoundError as error:
        raise CmsqlError(
            "{file!r} is {format}. Install its extra from the cmsql checkout: "
            'pip install ".[{extra}]"',
            extra=file.format,
            **about,
        ) from error
    try:
        frame = _scanned(file, None if storage_options is None else dict(storage_options))
        frame.collect_schema()
    except CmsqlError:
        raise
    except Exception as error:  # Each library has errors of its own.
        raise CmsqlError("Cannot read {file!r} as {format}: {why}", why=error, **about) from error
    return frame


def _scanned(file: File, options: dict[str, Any] | None) -> pl.LazyFrame:
    path = file.path if is_url(file.path) else os.path.abspath(file.path)  # noqa: PTH100
    if file.format == "delta":
        return pl.scan_delta(path, storage_options=options)
    if file.format == "iceberg":
        return pl.scan_iceberg(path, storage_options=options)
    if file.format == "excel":
        sheet = _chosen(file, "sheet", import_module("fastexcel").read_excel(path).sheet_names)
        return pl.read_excel(path, sheet_name=sheet, infer_schema_length=None).lazy()
    if file.format == "duckdb":
        return _from_database(file)
    if is_url(path):
        return pl.scan_ipc(path, storage_options=options, hive_partitioning=False)
    from cmsql.sources.arrow import from_file  # imports pyarrow

    return from_file(path, "arrow")


def _from_database(file: File) -> pl.LazyFrame:
    import duckdb

    from cmsql.sources.arrow import from_query

    database = duckdb.connect(file.path, read_only=True)
    listed = database.sql("SELECT table_schema, table_name FROM information_schema.tables")
    tables = {".".join(path).removeprefix("main."): path for path in listed.fetchall()}
    table = ".".join(map(quoted, tables[_chosen(file, "table", sorted(tables))]))
    return from_query(database, table)


def _chosen(file: File, kind: str, names: Sequence[str]) -> str:
    """The table or sheet that the source names, or else the only one."""
    if file.table is None and len(names) != 1:
        raise CmsqlError(
            "Say which {kind} to read, as in {example!r}. Available: {names}.",
            kind=kind,
            example=f"{file.path}:{names[0] if names else 'name'}",
            names=", ".join(names) or "none",
        )
    if file.table is not None and file.table not in names:
        raise unknown(kind, file.table, names)
    return file.table or names[0]
