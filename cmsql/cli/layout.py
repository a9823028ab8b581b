"""Results for people: values as safe text, in aligned columns."""

import re
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from cmsql import unstable
from cmsql.cli.terminal import printable
from cmsql.polars_engine.read.segments import OVERALL

GAP = "  "
NULL, ALL = "null", "(all)"
# A terminal gets the two ends of a longer table. A pipe gets every row.
SCREEN_ROWS, END_ROWS = 200, 20
COUNTS = ("top", "tp", "fp", "fn", "tn")  # Floats, since weights and ties can split them.


class Column(NamedTuple):
    cells: pl.Series
    """The heading, a rule and the values, all equally wide."""
    width: int


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Turn what does not fit in a cell into text."""
    return frame.with_columns(
        unstable.LISTS.cast(pl.List(pl.String)).list.join(", "),
        unstable.STRUCTS.struct.json_encode().replace("null", None),
        cs.binary().bin.encode("hex"),
        cs.duration().dt.to_string("iso"),
    )


def exact(values: pl.Series) -> list[str]:
    """Every digit. Text that could be taken for a null, or for other text, is in quotes."""
    texts = values.cast(pl.String).to_list()
    if isinstance(values.dtype, pl.Datetime):
        texts = [text and re.sub(r"\.0+\b", "", text) for text in texts]
    elif not values.dtype.is_numeric():
        safe = {text: _safe(text) for text in set(texts) - {None}}
        texts = list(map(safe.get, texts))
    return [NULL if text is None else text for text in texts]


def _safe(text: str) -> str:
    is_plain = text not in ("", NULL, ALL) and text == text.strip()
    return printable(text if is_plain else f'"{text}"')


def rounded(values: pl.Series) -> list[str]:
    """Floats to a few decimals. One that would then look like 0 keeps two digits."""
    if not values.dtype.is_float():
        return exact(values)
    if values.name in COUNTS and (values % 1 == 0).all() and (values.abs() < 1e15).all():
        return exact(values.cast(pl.Int64))
    return [
        NULL if x is None else f"{x:.4f}" if not x or 1e-4 <= abs(x) < 1e15 else f"{x:.1e}"
        for x in values.to_list()
    ]


def aligned(heading: str, texts: Sequence[str], *, right: bool) -> Column:
    cells = [heading, "", *texts]
    widths = list(map(len, cells))
    if not all(map(str.isascii, cells)):
        from wcwidth import wcswidth

        widths = list(map(wcswidth, cells))
    width, pad = max(widths), str.rjust if right else str.ljust
    cells = [pad(cell, width + len(cell) - own) for cell, own in zip(cells, widths, strict=True)]
    cells[1] = "-" * width
    return Column(pl.Series(cells), width)


def screen_width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def blocks(fixed: Sequence[Column], others: Sequence[Column]) -> Iterator[list[str]]:
    """The lines of a table. Columns past the screen's edge go on below, after `fixed` again."""
    room = screen_width() - sum(column.width + len(GAP) for column in fixed)
    parts: list[list[Column]] = [[]]
    for column in others:
        used = sum(each.width + len(GAP) for each in parts[-1])
        if parts[-1] and used + column.width > room > screen_width() // 4:
            parts.append([])
        parts[-1].append(column)
    for part in parts:
        lines = pl.concat_str([pl.lit(column.cells) for column in (*fixed, *part)], separator=GAP)
        yield pl.select(lines.str.strip_chars_end(" ")).to_series().to_list()


def key_texts(frame: pl.DataFrame, name: str, slices: Sequence[Sequence[str]]) -> list[str]:
    """A key's values, telling one that a slice sums over from one that is missing."""
    texts = exact(frame[name])
    summed = [", ".join(names) or OVERALL for names in slices if name not in names]
    if len(summed) == len(slices) or "slice" not in frame:
        return texts
    titles = frame["slice"].to_list()
    return [ALL if title in summed else text for title, text in zip(titles, texts, strict=True)]


def table(
    frame: pl.DataFrame,
    keys: Collection[str] = (),
    slices: Sequence[Sequence[str]] = (),
) -> str:
    """Every column of `frame`. `keys` say what a row is about, and are never rounded."""
    rows = frame.height
    is_cut = rows > SCREEN_ROWS and sys.stdout.isatty()
    frame = flattened(pl.concat([frame.head(END_ROWS), frame.tail(END_ROWS)]) if is_cut else frame)
    columns = [
        aligned(
            printable(name),
            key_texts(frame, name, slices) if name in keys else rounded(frame[name]),
            right=dtype.is_numeric(),
        )
        for name, dtype in frame.schema.items()
    ]
    leading = next((i for i, name in enumerate(frame.columns) if name not in keys), len(columns))
    parts = list(blocks(columns[:leading], columns[leading:]))
    if is_cut:
        for lines in parts:
            lines.insert(-END_ROWS, "...")
        parts.append([f"{2 * END_ROWS} of {rows:,} rows. For all, add | less -S or -o FILE."])
    elif not rows:
        parts.append(["No rows."])
    return "\n\n".join(map("\n".join, parts))
