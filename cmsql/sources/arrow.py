"""Arrow data as lazy frames. polars cannot hold every Arrow type, so some are converted."""

import re
from collections.abc import Callable, Iterator
from mmap import ACCESS_READ, mmap
from tempfile import TemporaryFile
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import polars as pl
import pyarrow as pa
import pyarrow.dataset

from cmsql import unstable
from cmsql.sources.filters import quoted

BATCH_ROWS = 250_000


def readable(schema: pa.Schema) -> pa.Schema:
    """With UTC for zones such as +05:30, and doubles for decimals of 256 bits, as in DuckDB."""
    return pa.schema(map(_readable, schema))


def from_table(table: Any) -> pl.LazyFrame:
    """Load anything that speaks Arrow."""
    whole = pa.RecordBatchReader.from_stream(table).read_all()
    return pl.DataFrame(whole.cast(readable(whole.schema))).lazy()


def from_dataset(dataset: Any) -> pl.LazyFrame:
    schema = readable(dataset.schema)
    if schema.equals(dataset.schema):
        return unstable.scan_pyarrow_dataset(dataset)
    return _streamed(schema, lambda columns: dataset.to_batches(columns=columns))


def from_reader(reader: Any) -> pl.LazyFrame:
    """An Arrow reader gives its rows once, so the first scan saves them for those that follow."""
    if reader not in _READERS:
        _READERS[reader] = _Saved()
    saved = _READERS[reader]
    return _streamed(readable(reader.schema), lambda _: saved.batches(reader))


class _Saved:
    """Batches in a temporary file that has no name, and so is never left behind."""

    def __init__(self) -> None:
        self._lock, self._buffer = Lock(), None

    def batches(self, reader: Any) -> Any:
        with self._lock:
            if self._buffer is None:
                # If this fails, the reader is half spent, and later scans fail on an empty buffer.
                self._buffer = pa.py_buffer(b"")
                with TemporaryFile() as file:
                    with pa.ipc.new_stream(file, reader.schema) as writer:
                        for batch in reader:
                            writer.write(batch)
                    file.flush()
                    self._buffer = pa.py_buffer(mmap(file.fileno(), 0, access=ACCESS_READ))
        return pa.ipc.open_stream(self._buffer)


_READERS: WeakKeyDictionary[Any, _Saved] = WeakKeyDictionary()


def from_file(path: str, format: str) -> pl.LazyFrame:
    """Stream a local file: Parquet, or Arrow in its form for files or for streams."""
    try:
        return from_dataset(pyarrow.dataset.dataset(path, format=format))
    except pa.ArrowInvalid:
        if format != "arrow":
            raise
    return _streamed(readable(pa.ipc.open_stream(path).schema), lambda _: pa.ipc.open_stream(path))


def from_query(database: Any, table: str) -> pl.LazyFrame:
    """Stream a DuckDB table. Each scan takes a cursor of its own, so several can run at once."""

    def batches(columns: list[str]) -> Iterator[Any]:
        with database.cursor() as cursor:
            rows = cursor.sql(f"SELECT {', '.join(map(quoted, columns))} FROM {table}")
            yield from rows.to_arrow_reader(BATCH_ROWS)

    return _streamed(database.sql(f"FROM {table} LIMIT 0").to_arrow_table().schema, batches)


def _streamed(schema: pa.Schema, batches_of: Callable[[list[str]], Any]) -> pl.LazyFrame:
    def frames(columns: list[str]) -> Iterator[pl.DataFrame]:
        wanted = pa.schema(map(schema.field, columns or schema.names))
        for batch in batches_of(wanted.names):
            yield pl.DataFrame(batch.select(wanted.names).cast(wanted))

    return unstable.streamed(frames, pl.DataFrame(schema.empty_table()).schema, is_pure=True)


def _readable(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_timestamp(kind) and re.match(r"[+-]\d\d:?(?!00)\d\d", kind.tz or ""):
        return field.with_type(pa.timestamp(kind.unit, "UTC"))
    if pa.types.is_decimal256(kind):
        return field.with_type(pa.float64())
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_readable, kind)))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        item = _readable(kind.value_field)
        return field if item == kind.value_field else field.with_type(pa.large_list(item))
    return field
