"""Keys in paths, such as day=2024-01-31/, with the values and types that DuckDB gives them."""

import re
from urllib.parse import unquote

import polars as pl

FILENAME = "_cm_file"
"""Among the keys, the file's own path."""

_KEY = re.compile(r"(?:^|(?<=[/\\]))([^/\\=?]+)=([^/\\=?]*)(?=[/\\])")
_DEFAULT_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_DATE = r"\d{4}-\d\d?-\d\d?"
# A key takes one of these types only if all its values are written so: 007 keeps 7 text as well.
_TYPED_SPELLINGS: list[tuple[re.Pattern[str], pl.Int64 | pl.Date | pl.Datetime]] = [
    (re.compile(r"0|-?[1-9]\d*"), pl.Int64()),
    (re.compile(_DATE), pl.Date()),
    (re.compile(_DATE + r"[ T]\d\d:\d\d:\d\d"), pl.Datetime("us")),
]


def keys_of(paths: list[str]) -> pl.DataFrame:
    """The keys of each file, one row a file. There are none unless all have the same keys."""
    rows = [dict(_KEY.findall(path)) for path in paths]
    if any(row.keys() != rows[0].keys() for row in rows):
        return pl.DataFrame()
    return pl.DataFrame([_typed(name, [row[name] for row in rows]) for name in rows[0]])


def names_in(path: str) -> set[str]:
    return {name for name, _ in _KEY.findall(path)}


def _typed(name: str, written: list[str]) -> pl.Series:
    # Some writers spell a missing number or date NULL. Among text it is text.
    present = set(written) - {_DEFAULT_PARTITION, "NULL"}
    for spelling, dtype in _TYPED_SPELLINGS:
        if present and all(spelling.fullmatch(value) for value in present):
            text = pl.Series(name, [value if value in present else None for value in written])
            typed = (
                text.cast(dtype, strict=False)
                if isinstance(dtype, pl.Int64)
                else text.str.replace("T", " ").str.strptime(dtype, strict=False)
            )
            if typed.null_count() == text.null_count():
                return typed
    values = [None if value == _DEFAULT_PARTITION else unquote(value) for value in written]
    return pl.Series(name, values, pl.String)


def with_keys(frame: pl.LazyFrame, keys: pl.DataFrame) -> pl.LazyFrame:
    """Give every row the values in the one row of `keys`."""
    return frame.with_columns(pl.lit(key).first() for key in keys)
