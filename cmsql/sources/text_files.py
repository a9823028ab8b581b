"""CSV and JSON Lines files, read by the same DuckDB macros as in SQL and streamed into polars."""

import atexit
import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl
from polars.io.plugins import register_io_source

from cmsql.duckdb_engine.bundle import macro_file
from cmsql.errors import CmsqlError, unknown
from cmsql.sources.filters import quoted
from cmsql.sources.paths import format_of, is_url
from cmsql.sources.roles import Roles

MACRO_FILES = (
    "quoting",
    "sources/paths",
    "sources/fields",
    "sources/text_files",
    "sources/csv",
    "sources/csv_header",
    "sources/json",
)
BATCH_ROWS = 250_000


@dataclass(frozen=True)
class _Read:
    """A call of _cm_source_sql. Each use takes a cursor of its own, so several can run at once."""

    files: tuple[str, ...]
    roles: Roles
    settings: tuple[tuple[str, Any], ...]
    where: str | None = None
    encoding: str | None = None
    date_format: str | None = None

    def query(self) -> str:
        paths = [file if is_url(file) else glob.escape(file) for file in self.files]
        roles = {role: list(names) for role, names in asdict(self.roles).items()}
        reading = {"where": self.where, "encoding": self.encoding, "date_format": self.date_format}
        with _database(self.settings).cursor() as cursor:
            cursor.execute("SELECT _cm_source_sql(?, ?, ?)", [paths, roles, reading])
            return str(cursor.fetchall()[0][0])

    def plain_cursor(self) -> duckdb.DuckDBPyConnection:
        cursor = _database(self.settings).cursor()
        if len(self.files) > 1 and _share_a_header(self.files, self.roles):
            cursor.execute("CREATE TEMP MACRO _cm_csv_files_differ() AS false")
        return cursor

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """Open a cursor on which binding the query does not read whole files for their types."""
        cursor = self.plain_cursor()
        files = tuple(file for file in self.files if format_of(file) == "csv")
        if files and not any(map(is_url, files)):
            # One asked column marks the header. As the only label it keeps the sniffer's type.
            marker = (*self.roles.labels, *self.roles.numbers)[:1]
            roles = Roles(labels=marker) if marker else self.roles
            read = replace(self, files=files, roles=roles, where=None, date_format=None)
            versions = tuple((stat.st_size, stat.st_ctime_ns) for stat in map(os.stat, files))
            types = _sniffed_types(read, versions)
            cursor.execute(f"CREATE TEMP MACRO _cm_csv_types(_paths, _dialect) AS TABLE {types}")
        return cursor

    def schema(self) -> pl.Schema:
        with self.cursor() as cursor:
            return pl.DataFrame(cursor.sql(_no_rows_like(self.query(), cursor))).schema


def scan_text(
    files: list[str],
    roles: Roles,
    *,
    where: str | None,
    encoding: str | None,
    date_format: str | None,
    storage_options: Mapping[str, Any] | None,
) -> pl.LazyFrame:
    settings = tuple((storage_options or {}).items())
    read = _Read(tuple(files), roles, settings, where, encoding, date_format)
    with _explained(files):
        try:
            schema = read.schema()
        except duckdb.BinderException:
            _require_columns(read)
            raise

    def batches(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        selection = ", ".join(map(quoted, columns or schema))
        limit = "" if n_rows is None else f"LIMIT {n_rows}"
        with _explained(files), read.cursor() as cursor:
            relation = cursor.sql(f"SELECT {selection} FROM ({read.query()}) {limit}")
            for batch in relation.to_arrow_reader(BATCH_ROWS):
                rows = pl.DataFrame(batch)
                yield rows if predicate is None else rows.filter(predicate)

    # A file that changes type between two collects must fail, not be cast.
    frame = register_io_source(batches, schema=schema, validate_schema=True, is_pure=True)
    # DuckDB ignores case, so one column may have been asked for in two spellings.
    found = {name.lower(): name for name in schema}
    return frame.with_columns(
        pl.selectors.by_name(found[name.lower()]).alias(name)
        for name in dict.fromkeys(roles.names)
        if name not in schema
    )


@lru_cache(maxsize=32)
def _sniffed_types(read: _Read, _versions: object) -> str:
    with read.plain_cursor() as cursor:
        return _no_rows_like(read.query(), cursor)


def _share_a_header(files: tuple[str, ...], roles: Roles) -> bool:
    """Tell whether all files start with the same line, and that line is a header, not a title."""
    if any(map(is_url, files)):
        return False
    lines = set()
    for file in files:
        with Path(file).open("rb") as stream:
            lines.add(stream.readline(1 << 20))
    names = [name.encode() for name in (*roles.labels, *roles.numbers)[:1]]
    return len(lines) == 1 and not set(names).isdisjoint(re.split(rb'[,;\t"\r\n]', lines.pop()))


def _no_rows_like(query: str, cursor: duckdb.DuckDBPyConnection) -> str:
    """Write a query with the columns of `query` that reads nothing."""
    columns = cursor.execute(f"DESCRIBE {query}").fetchall()
    nulls = ", ".join(f"NULL::{kind} AS {quoted(name)}" for name, kind, *_ in columns)
    return f"SELECT {nulls} LIMIT 0"


@cache
def _database(settings: tuple[tuple[str, Any], ...]) -> duckdb.DuckDBPyConnection:
    # Up to its memory limit, DuckDB keeps all that it read of a file while it looked for types.
    limits = {
        "memory_limit": f"{320 + 64 * (os.cpu_count() or 1)}MiB",
        "temp_directory": _spill_folder().name,
    }
    database = duckdb.connect(config={**limits, **dict(settings)})
    for name in MACRO_FILES:
        # Cursors do not see temporary macros.
        database.execute(macro_file(name).replace(" TEMP MACRO ", " MACRO "))
    return database


@cache
def _spill_folder() -> TemporaryDirectory[str]:
    folder = TemporaryDirectory(prefix="cmsql-")
    atexit.register(folder.cleanup)
    return folder


def _require_columns(read: _Read) -> None:
    """Raise for an asked column that the files lack."""
    # Any asked column that exists shows where the header is.
    for marker in (*((name,) for name in read.roles.names), ()):
        with suppress(duckdb.BinderException):
            present = replace(read, roles=Roles(labels=marker), where=None).schema().names()
            if present == ["column0"]:
                raise CmsqlError(f"{read.files[0]!r} is empty: it has no header and no rows.")
            for name in read.roles.names:
                if name.lower() not in map(str.lower, present):
                    raise unknown("column", name, present)
            return


@contextmanager
def _explained(files: list[str]) -> Iterator[None]:
    """Reword DuckDB's errors, whose advice is about options that cmsql does not have."""
    try:
        yield
    except (duckdb.Error, OSError) as error:
        raise CmsqlError(_explanation(str(error), files)) from error


def _explanation(message: str, files: list[str]) -> str:
    if own := re.search(r"cmsql: (.*)", message):
        return own[1]
    named = re.search(r'file "(.+)"|file = (.+)', message)
    others = " or a file read with it" if len(files) > 1 else ""
    subject = repr(named[1] or named[2]) if named else f"{files[0].partition('?')[0]!r}{others}"
    if wrong := re.search(r"is not (\S+) encoded", message, re.IGNORECASE):
        return (
            f"{subject} is not {wrong[1].upper()} text. Pass its encoding, 'latin-1' or 'utf-16', "
            "or save it as UTF-8."
        )
    if "Error when sniffing" in message:
        return (
            f"{subject} is not a regular table. Look for rows with more cells than the header, a "
            'quote that is not closed or not doubled (""), and mixed line ends (LF and CRLF).'
        )
    reason = re.split(r"\n\s*(?:Possible|LINE \d)", message)[0]
    return f"Cannot read {subject}: {' '.join(reason.split())}"
