"""The plugin that gives dbt-duckdb the macros: `plugins: [{module: cmsql.dbt}]`."""

from dbt.adapters.duckdb.plugins import BasePlugin
from duckdb import DuckDBPyConnection

from cmsql.duckdb_engine.installing import install


class Plugin(BasePlugin):  # type: ignore[misc]
    def configure_connection(self, conn: DuckDBPyConnection) -> None:
        # Each of dbt's threads takes a cursor, and a view outlives the run: both need them stored.
        install(conn, persistent=True)
