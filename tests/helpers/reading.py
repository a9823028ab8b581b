"""A source as each engine opens it, before anything is counted."""

import duckdb
import polars as pl
from engines import DuckDB

from cmsql.errors import CmsqlError
from cmsql.options import Options
from cmsql.sources import Roles, scan

ERRORS = (CmsqlError, duckdb.Error, pl.exceptions.PolarsError)


class Reader:
    """`read(source, keys=..., labels=..., where=...)` gives all rows as a polars frame."""

    def __init__(self, engine):
        self.connection = (
            DuckDB("TimeZone = 'Pacific/Auckland'").connection if engine == "duckdb" else None
        )

    def __call__(self, source, *, where=None, encoding=None, date_format=None, **columns):
        roles = Roles(**{role: tuple(names) for role, names in columns.items()})
        reading = {"where": where, "encoding": encoding, "date_format": date_format}
        if self.connection is None:
            return scan(source, roles, Options(**reading)).collect()
        paths = [str(path) for path in source] if isinstance(source, list) else str(source)
        lists = {
            role: list(getattr(roles, role)) for role in ("keys", "labels", "numbers", "dates")
        }
        rows = self.connection.execute("SELECT _cm_source_sql(?, ?, ?)", [paths, lists, reading])
        return self.connection.sql(rows.fetchall()[0][0]).pl()
