"""Tables of other libraries as lazy frames, without importing a library that is not in use."""

import sys
from typing import Any

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.sources.roles import Roles

TWO_COLUMNS = "The table has two columns named {name!r}. Drop or rename one."
NOT_ON_SPARK = (
    "This needs single rows, and Spark sends only counts to the driver. A Spark DataFrame works "
    "with count-based metrics, in `curve()` and `best_threshold()` with `thresholds`, and in "
    "`score_metrics()` with `bins` and one score column, all without `example`. For the rest, "
    "write the rows to Parquet and pass the path."
)


def is_spark(table: object) -> bool:
    return _is_a(table, "pyspark.sql", "DataFrame")


def scan_table(table: Any, roles: Roles) -> pl.LazyFrame:
    if is_spark(table):
        raise CmsqlError(NOT_ON_SPARK)
    if _is_a(table, "pandas", "DataFrame"):
        return _from_pandas(table, roles)
    if isinstance(stream := shared(table), pl.LazyFrame):
        return stream
    is_dataset = _is_a(table, "pyarrow.dataset", "Dataset")
    if not (is_dataset or hasattr(table, "__arrow_c_stream__")):
        raise CmsqlError(
            "Cannot read a source of type {kind}. Pass a path, a glob or a list of them, a polars, "
            "pandas or Arrow table, an Arrow dataset or a DuckDB relation.",
            kind=type(table).__name__,
        )
    from cmsql.sources import arrow  # imports pyarrow

    if _is_a(table, "pyarrow", "RecordBatchReader"):
        return arrow.from_reader(table)
    return arrow.from_dataset(table) if is_dataset else arrow.from_table(table)


def shared(source: Any) -> Any:
    """`source` in a form that several branches of one query can read.

    A relation's connection serves one scan at a time, so all share that scan.
    """
    if _is_a(source, "duckdb", "DuckDBPyRelation"):
        return source.pl(lazy=True).cache()
    return source


def _is_a(table: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(table, getattr(sys.modules[module], name))


def _from_pandas(table: Any, roles: Roles) -> pl.LazyFrame:
    """Convert each column and named index level. Mixed objects matter only if they are read."""
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    columns: dict[str, pl.Series] = {}
    for label, values in [
        *((name, table.index.get_level_values(name)) for name in levels),
        *table.items(),
    ]:
        name = str(label)
        if name in columns and name in roles.names:
            raise CmsqlError(TWO_COLUMNS, name=name)
        try:
            columns[name] = _from_pandas_column(name, values)
        except (TypeError, ValueError, NotImplementedError) as error:
            if name in roles.names:
                raise CmsqlError(
                    "Column {name!r} must hold values of one type: {why}", name=name, why=error
                ) from error
    return pl.LazyFrame(columns)


def _from_pandas_column(name: str, values: Any) -> pl.Series:
    if _is_a(values.dtype, "pandas", "PeriodDtype"):
        return pl.Series(name, values.array.start_time.to_numpy())  # polars gives a serial number.
    if _is_a(values.dtype, "pandas", "DatetimeTZDtype") and _is_a(
        values.dtype.tz, "datetime", "timezone"
    ):
        values = sys.modules["pandas"].Series(
            values.array.tz_convert("UTC")
        )  # polars lacks +05:30.
    column = pl.Series(name, values, nan_to_null=True)
    # Objects that are all missing have no type, though polars calls them text.
    is_untyped = values.dtype == object and column.null_count() == len(column)
    return pl.Series(name, [None] * len(column)) if is_untyped else column
