"""Results for people: values as safe text, in aligned columns."""

import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from cmsql.cli.terminal import CONTROLS, printable
from cmsql.frames.segments import OVERALL

DECIMALS = 4
GAP = "  "
NULL, ALL = "null", "(all)"
# A terminal gets the two ends of a longer table. A pipe gets every row.
SCREEN_ROWS, END_ROWS = 200, 20


class Column(NamedTuple):
    cells: pl.Series
    """The heading, a rule and the values, all equally wide."""
    width: int


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Turn what does not fit in a cell into text."""
    return frame.with_columns(
        (cs.list() | cs.array()).cast(pl.List(pl.String)).list.join(", "),
        cs.struct().struct.json_encode(),
        cs.binary().bin.encode("hex"),
        cs.duration().dt.to_string("iso"),
    )


def escaped(texts: pl.Series) -> pl.Series:
    unsafe = texts.filter(texts.str.contains(CONTROLS)).unique()
    return texts.replace({text: printable(text) for text in unsafe}) if len(unsafe) else texts


def as_text(values: pl.Series) -> pl.Series:
    """Exact values. Text that could be taken for a null, or for other text, is in quotes."""
    if isinstance(values.dtype, pl.Datetime):
        return values.dt.to_string().str.replace(r"\.0+\b", "").fill_null(NULL)
    texts = values.cast(pl.String)
    if not values.dtype.is_numeric():
        texts = escaped(texts).str.replace(r"^(null|\(all\)|\s.*|.*\s|)$", '"${1}"')
    return texts.fill_null(NULL)


def rounded(values: pl.Series) -> pl.Series:
    """Floats to a few decimals. One that would then look like 0 keeps two digits."""
    if not values.dtype.is_float():
        return as_text(values)
    value = pl.first().cast(pl.Float64)
    fixed = value.round(DECIMALS).cast(pl.Decimal(38, DECIMALS), strict=False).cast(pl.String)
    is_plain = (value == 0) | value.abs().is_between(10**-DECIMALS, 1e15)
    texts = values.to_frame().select(pl.when(is_plain).then(fixed)).to_series()
    if len(odd := (texts.is_null() & values.is_not_null()).arg_true()):
        texts = texts.scatter(odd, [f"{number:.1e}" for number in values.gather(odd)])
    return texts.fill_null(NULL)


def aligned(heading: str, texts: pl.Series, *, right: bool) -> Column:
    cells = pl.Series([heading]).append(texts)
    widths = cells.str.len_chars().cast(pl.Int64)
    if len(foreign := cells.filter(cells.str.len_bytes() != widths).unique()):
        from wcwidth import wcswidth

        known = {text: wcswidth(text) for text in foreign}
        widths = cells.replace_strict(known, default=widths, return_dtype=pl.Int64)
    width = widths.sort().item(-1)
    spaces = pl.repeat("", len(cells), eager=True).str.pad_start(pl.lit(width - widths))
    cells = spaces + cells if right else cells + spaces
    return Column(pl.concat([cells[:1], pl.Series(["-" * width]), cells[1:]]), width)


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


def key_texts(frame: pl.DataFrame, name: str, slices: Sequence[Sequence[str]]) -> pl.Series:
    """A key's values, telling one that a slice sums over from one that is missing."""
    texts = as_text(frame[name])
    summed = [", ".join(names) or OVERALL for names in slices if name not in names]
    if len(summed) == len(slices) or "slice" not in frame:
        return texts
    return texts.set(frame["slice"].is_in(summed).fill_null(False), ALL)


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
