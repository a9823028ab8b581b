"""Results for other programs, at full precision."""

import json
import re
from collections.abc import Callable
from io import BytesIO
from itertools import chain

import polars as pl
import polars.selectors as cs

from cmsql import unstable
from cmsql.cli.layout import exact, flattened
from cmsql.cli.terminal import printable

# A spreadsheet runs a cell that starts with one of these signs, unless it is a number or has
# nothing to run. An apostrophe stops that. Reading a CSV file takes one away again, so a cell that
# has its own gets one more.
FORMULA = r"^'*[ \t\r\n\f]*[=+@-]"
HARMLESS = r"^ *([=+@-]+|[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?%?)$"
# An underscore inside a word is not markup.
MARKUP = r"[\\`*\[\]<>|&~$@]|\b_+|_+\b|://"


def write_csv(frame: pl.DataFrame, file: BytesIO, separator: str = ",") -> None:
    texts = cs.string(include_categorical=True) | unstable.ENUMS
    # In brackets, lists of labels are not mistaken for single labels when they are read again.
    labels = cs.by_name("y_true", "y_pred", require_all=False) & unstable.LISTS
    items = labels.cast(pl.List(pl.String)).list.eval(
        "'" + pl.element().str.replace_all(r"['\\]", r"\$0") + "'"
    )
    frame = frame.with_columns(("[" + items.list.join(", ") + "]").name.keep())
    cells = flattened(frame).with_columns(_not_a_formula(texts.cast(pl.String)).name.keep())
    header = pl.select(_not_a_formula(pl.lit(pl.Series(frame.columns))))
    cells.columns = header.to_series().to_list()
    cells.write_csv(file, separator=separator)


def _not_a_formula(text: pl.Expr) -> pl.Expr:
    is_safe = ~text.str.contains(FORMULA) | text.str.contains(HARMLESS)
    return pl.when(is_safe).then(text).otherwise("'" + text)


def write_json(frame: pl.DataFrame, file: BytesIO, *, lines: bool = False) -> None:
    """JSON has no infinity, and null would say "undefined": it is written as text."""
    frame = frame.with_columns(cs.binary().bin.encode("hex"))
    infinite = [
        column for column in frame if column.dtype.is_float() and column.is_infinite().any()
    ]
    if not infinite:
        (frame.write_ndjson if lines else frame.write_json)(file)
    else:
        rows = json.loads(frame.write_json())
        for column in infinite:
            for index in column.is_infinite().arg_true():
                rows[index][column.name] = "Infinity" if column[index] > 0 else "-Infinity"
        parts = (f"{json.dumps(row)}\n" for row in rows) if lines else [json.dumps(rows)]
        file.writelines(part.encode() for part in parts)
    if not lines:
        file.write(b"\n")


def write_markdown(frame: pl.DataFrame, file: BytesIO) -> None:
    header = [_not_markup(printable(name)) for name in frame.columns]
    rule = ["---:" if dtype.is_numeric() else "---" for dtype in frame.dtypes]
    columns = [
        exact(column) if column.dtype.is_numeric() else map(_not_markup, exact(column))
        for column in flattened(frame)
    ]
    rows = chain([header, rule], zip(*columns, strict=True))
    file.writelines(f"| {' | '.join(row)} |\n".encode() for row in rows)


def _not_markup(text: str) -> str:
    return re.sub(MARKUP, lambda found: "".join(f"\\{mark}" for mark in found[0]), text)


WRITERS: dict[str, Callable[[pl.DataFrame, BytesIO], object]] = {
    "csv": write_csv,
    "tsv": lambda frame, file: write_csv(frame, file, "\t"),
    "json": write_json,
    "jsonl": lambda frame, file: write_json(frame, file, lines=True),
    "markdown": write_markdown,
    "parquet": pl.DataFrame.write_parquet,
}
EXTENSIONS = {f".{name}": name for name in WRITERS} | {".md": "markdown", ".ndjson": "jsonl"}
