"""Parquet files as one lazy frame, whatever the order and types of their columns."""

import os
import re
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from io import FileIO
from typing import Any

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.sources import hive
from cmsql.sources.combine import combined
from cmsql.sources.filters import Where, filtered
from cmsql.sources.paths import is_url, visible

Columns = tuple[tuple[str, pl.DataType], ...]

_PATH = "_cm_file"
# In a footer's Thrift encoding, the end of the schema and the start of the row count.
_END_OF_SCHEMA = b"\x00\x16"
_ARROW_SCHEMA = re.compile(rb"ARROW:schema.{2,4}[A-Za-z0-9+/=]+", re.DOTALL)
# polars reads these values of a hive key differently from DuckDB.
_ODD_KEY = re.compile(r"=(NULL)?[/\\]")


def scan_parquet(
    paths: list[str],
    asked: Collection[str],
    where: Where,
    storage_options: Mapping[str, Any] | None,
) -> pl.LazyFrame:
    """Combine files by column name. `where` only spares files: the caller still applies it."""
    options = None if storage_options is None else dict(storage_options)
    files = [
        file for path in paths for file in (_listed(path, options) if is_url(path) else [path])
    ]
    keys = hive.keys_of(files)
    wanted = range(len(files)) if keys is None else _unpruned(keys, where)
    columns = _columns_of([files[index] for index in wanted], options)

    alike: dict[tuple[Columns, int | None], list[str]] = {}
    for index, own in zip(wanted, columns, strict=True):
        odd = keys is not None and _ODD_KEY.search(files[index])
        alike.setdefault((own, index if odd else None), []).append(files[index])

    frames = []
    spellings: dict[str, str] = {}
    for (own, odd_index), group in alike.items():
        frame = pl.scan_parquet(
            group,
            glob=False,
            hive_partitioning=keys is not None and odd_index is None,
            hive_schema=keys.schema if keys is not None and odd_index is None else None,
            storage_options=options,
        )
        if keys is not None and odd_index is not None:
            frame = frame.with_columns(pl.lit(key).first() for key in keys[odd_index])
        frames.append(_respelt(frame, [name for name, _ in own], spellings))
    return combined(frames, asked)


def _listed(url: str, options: dict[str, Any] | None) -> list[str]:
    """Have polars expand a URL, since keys can only be typed once all paths are known."""
    paths = pl.scan_parquet(
        url,
        schema={},
        extra_columns="ignore",
        hive_partitioning=False,
        hidden_file_prefix=("_", "."),
        include_file_paths=_PATH,
        storage_options=options,
    )
    try:
        files = visible(paths.select(_PATH).unique().collect().to_series(), under=url)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise CmsqlError(f"Cannot read {_without_query(url)!r}: {error}") from error
    if not files and "*" in url:
        raise CmsqlError(f"No files match {_without_query(url)!r}.")
    return files or [url]


def _without_query(path: str) -> str:
    """Drop a URL's query, which may hold a signature."""
    return path.partition("?")[0] if is_url(path) else path


def _unpruned(keys: pl.DataFrame, where: Where) -> list[int] | range:
    """Pick the files that a filter on keys alone keeps, so that the others are never opened."""
    everything = range(keys.height)
    # A subquery or window would give another answer on fewer files.
    if not isinstance(where, str) or re.search(r"\b(from|over)\b", where, re.IGNORECASE):
        return everything
    try:
        kept = filtered(keys.lazy().with_row_index(_PATH), where).collect()[_PATH].to_list()
    except (CmsqlError, pl.exceptions.PolarsError):
        return everything
    return kept or [0]  # one file still has to give the columns


def _respelt(frame: pl.LazyFrame, names: list[str], spellings: dict[str, str]) -> pl.LazyFrame:
    """Match columns to earlier files' whatever their case, as DuckDB does."""
    earlier = {name: spellings.get(name.lower(), name) for name in names}
    for name in names:
        spellings.setdefault(name.lower(), name)
    changed = {name: spelling for name, spelling in earlier.items() if spelling not in names}
    return frame.rename(changed) if changed else frame


def _columns_of(files: list[str], options: dict[str, Any] | None) -> list[Columns]:
    def read(file: str) -> Columns:
        frame = pl.scan_parquet(file, glob=False, hive_partitioning=False, storage_options=options)
        try:
            return tuple(frame.collect_schema().items())
        except (OSError, pl.exceptions.PolarsError) as error:
            raise CmsqlError(
                f"Cannot read {_without_query(file)!r} as Parquet: it is cut short, damaged or in "
                f"another format. Text files must end in .csv, .tsv or .jsonl. ({error})"
            ) from error

    if any(map(is_url, files)):
        with ThreadPoolExecutor(max_workers=16) as pool:
            return list(pool.map(read, files))
    # Decoding every footer would take as long as reading small files does.
    known: dict[bytes | str, Columns] = {}
    marks = [_schema_bytes(file) or file for file in files]
    for mark, file in zip(marks, files, strict=True):
        if mark not in known:
            known[mark] = read(file)
    return [known[mark] for mark in marks]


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
