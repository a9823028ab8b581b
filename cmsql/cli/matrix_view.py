"""A confusion matrix for people: a grid with totals for each group."""

import polars as pl
import polars.selectors as cs

from cmsql.cli import layout
from cmsql.cli.commands import Call
from cmsql.cli.output import readable_table
from cmsql.cli.terminal import printable
from cmsql.polars_engine.counts.cells import is_complete
from cmsql.polars_engine.counts.grid import share

MAX_GRIDS = 100
MAX_CLASSES, MAX_LISTED_CLASSES = 25, 200
CONFUSIONS = 15
SIDES = {"y_true": "true", "y_pred": "predicted"}


def grids(call: Call, cells: pl.DataFrame, *, transpose: bool) -> str:
    """The result of `matrix`. What makes no grids, or too many to read, stays a table."""
    keys, is_listed = call.keys, "labels" in call.options
    has_lists = cells["y_true"].dtype.is_nested()
    if cells.is_empty() or has_lists or (keys and cells.n_unique(cs.by_name(keys)) > MAX_GRIDS):
        return readable_table(call)(cells)
    parts = []
    for group in cells.partition_by(cs.by_name(keys)) if keys else [cells]:
        counted = group.drop(cs.by_name(keys)).filter(is_complete())
        sides = [counted.select(label=side) for side in SIDES]
        labels = pl.concat(sides, how="vertical_relaxed")["label"].unique(maintain_order=True)
        counted = counted.with_columns(pl.col(*SIDES).cast(labels.dtype))
        lines = [title] if (title := _title(call, group)) else []
        if len(labels) > (MAX_LISTED_CLASSES if is_listed else MAX_CLASSES):
            lines.append(_confusions(counted, len(labels)))
        elif len(labels):
            ordered = labels if is_listed else labels.sort()
            lines.append(_grid(counted, ordered, call.options.get("normalize"), transpose))
        if missing := group.filter(~is_complete())["n"].sum():
            lines.append(f"Left out for a missing value: {missing:,}.")
        parts.append("\n".join(lines))
    return "\n\n".join(parts)


def _title(call: Call, group: pl.DataFrame) -> str:
    first = layout.flattened(group.head(1))
    names = [key for key in call.keys if not (call.slices and key == "slice")]
    return ", ".join(
        f"{printable(name)} = {layout.key_texts(first, name, call.slices)[0]}" for name in names
    )


def _size(cells: pl.DataFrame) -> str:
    return "weight" if "weight" in cells else "n"


def _grid(cells: pl.DataFrame, labels: pl.Series, normalize: str | None, transpose: bool) -> str:
    """Totals are always sizes: shares of different rows do not add up to anything."""
    down, across = reversed(SIDES) if transpose else SIDES
    size = _size(cells)
    shown = "share" if normalize else size
    pairs = labels.to_frame(across).join(
        labels.to_frame(down), how="cross", maintain_order="left_right"
    )
    full = pairs.join(cells, on=[across, down], how="left", maintain_order="left")
    full = full.with_columns(pl.col(size).fill_null(0))
    if normalize:
        full = full.with_columns(share=share(normalize, pl.col(size), []))

    def totals(side: str) -> pl.Series:
        return full.group_by(side, maintain_order=True).agg(pl.col(size).sum())[size]

    names, count = layout.exact(labels), len(labels)
    values, bottom = layout.rounded(full[shown]), layout.rounded(totals(across))
    total = size if normalize else "total"
    stub = layout.aligned(f"{SIDES[down]} \\ {SIDES[across]}", [*names, total], right=False)
    columns = [
        layout.aligned(name, [*values[i * count : (i + 1) * count], bottom[i]], right=True)
        for i, name in enumerate(names)
    ]
    ends = totals(down).append(full.select(pl.col(size).sum())[size])
    columns.append(layout.aligned(total, layout.rounded(ends), right=True))
    return "\n\n".join(map("\n".join, layout.blocks([stub], columns)))


def _confusions(cells: pl.DataFrame, classes: int) -> str:
    size = _size(cells)
    wrong = cells.filter(pl.col("y_true") != pl.col("y_pred"), pl.col("n") > 0)
    summary = (
        f"{classes:,} classes; {wrong['n'].sum():,} of {cells['n'].sum():,} examples are wrong."
    )
    advice = "Choose classes for a grid with --labels, or get every cell with --format csv."
    if wrong.is_empty():
        return f"{summary}\n{advice}"
    worst = wrong.sort(size, descending=True, maintain_order=True).head(CONFUSIONS)
    pairs = layout.table(worst.drop("weight_sq", strict=False), SIDES)
    return f"{summary} The most confused pairs:\n{pairs}\n{advice}"
