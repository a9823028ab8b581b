"""Results for other programs, at full precision."""

import json
from collections.abc import Callable
from io import BytesIO

import polars as pl
import polars.selectors as cs

from cmsql.cli.layout import as_text, escaped, flattened

# A spreadsheet runs a cell that starts with one of these signs, unless it is a number or has
# nothing to run. An apostrophe stops that. Reading a CSV file takes one away again, so a cell that
# has its own gets one more.
FORMULA = r"^'*[ \t\r\n\f]*[=+@-]"
HARMLESS = r"^ *([=+@-]+|[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?%?)$"
# An underscore inside a word is not markup.
MARKUP = r"[\\`*\[\]<>|&~$@]|\b_+|_+\b|://"


def write_csv(frame: pl.DataFrame, file: BytesIO, separator: str = ",") -> None:
    texts = cs.string(include_categorical=True) | cs.enum()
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
    def plain(text: pl.Series) -> pl.Series:
        marked = text.str.replace_all(MARKUP, r"\${0}")
        # A run of underscores is one match, and each of them needs its backslash.
        return marked.str.replace_all("__", r"_\_", literal=True).str.replace_all("__", r"_\_")

    header = plain(escaped(pl.Series(frame.columns)))
    rule = ["---:" if dtype.is_numeric() else "---" for dtype in frame.dtypes]
    cells = pl.DataFrame([plain(as_text(column)) for column in flattened(frame)])
    rows = cells.select(pl.concat_str(pl.all(), separator=" | ")).to_series()
    lines = [" | ".join(header), " | ".join(rule), *rows]
    file.writelines(f"| {line} |\n".encode() for line in lines)


WRITERS: dict[str, Callable[[pl.DataFrame, BytesIO], object]] = {
    "csv": write_csv,
    "tsv": lambda frame, file: write_csv(frame, file, "\t"),
    "json": write_json,
    "jsonl": lambda frame, file: write_json(frame, file, lines=True),
    "markdown": write_markdown,
    "parquet": pl.DataFrame.write_parquet,
}
EXTENSIONS = {f".{name}": name for name in WRITERS} | {".md": "markdown", ".ndjson": "jsonl"}
