"""Parquet files as lazy frames, one for each set of columns."""

import os
import re
from base64 import b64decode
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from io import FileIO
from typing import Any, NamedTuple

import polars as pl

from cmsql import unstable
from cmsql.errors import CmsqlError
from cmsql.sources import hive
from cmsql.sources.combine import Part
from cmsql.sources.stores import is_url, without_query

# In a footer's Thrift encoding, the end of the schema and the start of the row count.
_END_OF_SCHEMA = b"\x00\x16"
_ARROW_SCHEMA = re.compile(rb"ARROW:schema.{2,4}[A-Za-z0-9+/=]+", re.DOTALL)
# polars reads these values of a hive key differently from DuckDB.
_ODD_KEY = re.compile(r"=(NULL)?[/\\]")
# A time zone such as +05:30, which makes polars panic, as a text in Arrow's encoding.
_ODD_ZONE = re.compile(rb"\x06\0\0\0[+-]\d\d:(?!00)\d\d\0")


class _Layout(NamedTuple):
    columns: tuple[tuple[str, pl.DataType], ...] = ()
    has_int96: bool = False
    needs_arrow: bool = False


def scan_parquet(
    paths: list[str], keys: pl.DataFrame, storage_options: Mapping[str, Any] | None
) -> list[Part]:
    """Scan files with the columns of `keys`, which has a row for each. Its FILENAME is the path."""
    options = None if storage_options is None else dict(storage_options)
    in_paths = keys.drop(hive.FILENAME, strict=False)
    # polars takes all keys in a path or none, and then needs one scan for many files.
    by_polars = hive.names_in(paths[0]) == set(in_paths.columns) or not in_paths.width
    written = [str(row) for row in in_paths.iter_rows()] if not by_polars else None
    alike: dict[tuple[_Layout, str | None], list[int]] = {}
    for index, (path, layout) in enumerate(zip(paths, _layouts(paths, options), strict=True)):
        is_odd = layout.needs_arrow or (in_paths.width and _ODD_KEY.search(path))
        apart = path if is_odd else written and written[index]
        alike.setdefault((layout, apart or None), []).append(index)

    parts = []
    for (layout, apart), indexes in alike.items():
        group = [paths[index] for index in indexes]
        if layout.needs_arrow:
            from cmsql.sources.arrow import from_file  # imports pyarrow

            frame = hive.with_keys(from_file(group[0], "parquet"), keys.slice(indexes[0], 1))
        else:
            frame = unstable.scan_parquet_as(
                group,
                dict(layout.columns) if layout.has_int96 else None,
                pl.Schema() if apart else in_paths.schema,
                include_file_paths=hive.FILENAME if hive.FILENAME in keys else None,
                storage_options=options,
            )
            frame = hive.with_keys(frame, in_paths.slice(indexes[0], 1)) if apart else frame
        parts.append((group[0], frame))
    return parts


def _layouts(paths: list[str], options: dict[str, Any] | None) -> list[_Layout]:
    if any(map(is_url, paths)):
        with ThreadPoolExecutor(max_workers=16) as pool:
            return list(pool.map(lambda path: _layout(path, options), paths))
    # Decoding every footer would take as long as reading small files does.
    known: dict[bytes | str, _Layout] = {}
    marks = [_schema_bytes(path) or path for path in paths]
    for mark, path in zip(marks, paths, strict=True):
        if mark not in known:
            known[mark] = _layout(path, options)
    return [known[mark] for mark in marks]


def _layout(path: str, options: dict[str, Any] | None) -> _Layout:
    try:
        arrow_schema = pl.read_parquet_metadata(path, options).get("ARROW:schema")
        if arrow_schema and _ODD_ZONE.search(b64decode(arrow_schema)):
            if is_url(path):
                raise CmsqlError(
                    "File {file!r} has a time zone such as +05:30, which polars cannot read. "
                    "Download it, or pass an Arrow dataset.",
                    file=without_query(path),
                )
            return _Layout(needs_arrow=True)
        scan = unstable.scan_parquet_as([path], None, pl.Schema(), storage_options=options)
        columns = scan.collect_schema()
    except (OSError, pl.exceptions.PolarsError) as error:
        raise CmsqlError(
            "Cannot read {file!r} as Parquet: it is cut short, damaged or in another format. "
            "Text files must end in .csv, .tsv or .jsonl. ({why})",
            file=without_query(path),
            why=error,
        ) from error
    if not is_url(path) and any(
        isinstance(dtype, pl.Decimal) and dtype.precision > 38 for dtype in columns.values()
    ):
        return _Layout(needs_arrow=True)
    # As nanoseconds, the years 1 and 9999 of Spark's old timestamps would not fit.
    nanoseconds = [name for name, dtype in columns.items() if dtype == pl.Datetime("ns")]
    int96 = _int96(path, nanoseconds) if nanoseconds and not arrow_schema else []
    columns.update(dict.fromkeys(int96, pl.Datetime("us")))
    return _Layout(tuple(columns.items()), has_int96=bool(int96))


def _int96(path: str, candidates: list[str]) -> list[str]:
    if is_url(path):
        return candidates
    from pyarrow.parquet import read_metadata

    stored = {column.path: column.physical_type for column in read_metadata(path).schema}
    return [name for name in candidates if stored[name] == "INT96"]


def _schema_bytes(file: str) -> bytes | None:
    """Return the parts of the footer that say what the columns are, if there is a footer."""
    try:
        with FileIO(file) as stream:
            stream.seek(-8, os.SEEK_END)
            size, magic = int.from_bytes(stream.read(4), "little"), stream.read(4)
            if magic != b"PAR1":
                return None
            stream.seek(-8 - size, os.SEEK_END)
            footer = stream.read(size)
    except OSError:
        return None
    return b"".join([footer.partition(_END_OF_SCHEMA)[0], *_ARROW_SCHEMA.findall(footer)])
