"""Tables of other libraries as lazy frames, without importing a library that is not in use."""

import sys
from collections.abc import Iterator
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from cmsql.errors import CmsqlError
from cmsql.sources.roles import Roles

NOT_ON_SPARK = (
    "This needs single rows, and Spark sends only counts to the driver. A Spark DataFrame works in "
    "matrix, metrics, class_metrics, overall_metrics and calibration, in disparity and check with "
    "count-based metrics, in curve and best_threshold with thresholds, and in score_metrics with "
    "bins, all without example and with one score column. For the rest, write the rows to Parquet "
    "and pass the path."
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
    if _is_a(table, "pyarrow.dataset", "Dataset"):
        return pl.scan_pyarrow_dataset(table)
    if hasattr(table, "__arrow_c_stream__"):
        return pl.DataFrame(table).lazy()
    raise CmsqlError(
        f"Cannot read a source of type {type(table).__name__}. Pass a path, a glob or a list of "
        "them, a polars, pandas or Arrow table, an Arrow dataset or a DuckDB relation."
    )


def shared(source: Any) -> Any:
    """`source` in a form that several branches of one query can read.

    A relation's connection and an Arrow reader serve one scan at a time, so all share that scan.
    """
    if _is_a(source, "duckdb", "DuckDBPyRelation"):
        return source.pl(lazy=True).cache()
    if _is_a(source, "pyarrow", "RecordBatchReader"):
        return _from_reader(source).cache()
    return source


def _is_a(table: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(table, getattr(sys.modules[module], name))


def _from_reader(reader: Any) -> pl.LazyFrame:
    """Stream an Arrow reader, which would look empty to a second collect."""
    unread = [reader]

    def batches(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        if not unread:
            raise CmsqlError("An Arrow reader can be read only once. Pass a table or a dataset.")
        for batch in unread.pop():
            rows = pl.DataFrame(batch if columns is None else batch.select(columns))[:n_rows]
            yield rows if predicate is None else rows.filter(predicate)
            if n_rows is not None and (n_rows := n_rows - len(batch)) <= 0:
                return

    schema = pl.DataFrame(reader.schema.empty_table()).schema
    return register_io_source(batches, schema=schema, is_pure=True)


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
            raise CmsqlError(f"The table has two columns named {name!r}. Drop or rename one.")
        try:
            columns[name] = _from_pandas_column(name, values)
        except (TypeError, ValueError, NotImplementedError) as error:
            if name in roles.names:
                raise CmsqlError(
                    f"Column {name!r} must hold values of one type: {error}"
                ) from error
    return pl.LazyFrame(columns)


def _from_pandas_column(name: str, values: Any) -> pl.Series:
    if _is_a(values.dtype, "pandas", "PeriodDtype"):
        return pl.Series(name, values.array.start_time.to_numpy())  # polars gives a serial number.
    column = pl.Series(name, values, nan_to_null=True)
    # Objects that are all missing have no type, though polars calls them text.
    is_untyped = values.dtype == object and column.null_count() == len(column)
    return pl.Series(name, [None] * len(column)) if is_untyped else column
