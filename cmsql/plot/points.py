"""A result's rows as the points of a chart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile

import polars as pl

from cmsql.errors import CmsqlError, unknown
from cmsql.polars_engine.counts.cells import is_complete
from cmsql.polars_engine.counts.grid import share
from cmsql.polars_engine.read.periods import EVERY
from cmsql.polars_engine.read.rows import named
from cmsql.polars_engine.read.segments import OVERALL

# The first column after the keys, in the result of each table function.
FIRST_OUTPUTS = ("y_true", "n", "support", "top", "threshold", "bin_low")
MAX_GROUPS = 60
# A curve keeps one point for each square of a grid this fine, which is finer than it is drawn.
# The more curves a chart has, the coarser its grid.
CURVE_GRID, COARSEST_GRID = 400, 100
MISSING = "(missing)"
LABEL_LENGTH = 28
ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


def keys_of(result: pl.DataFrame, maker: str, *needed: str) -> list[str]:
    """The keys of a result of the function `maker`, which must have the `needed` columns."""
    for name in needed:
        if name not in result.columns:
            raise CmsqlError(
                "This chart needs a result of {maker} with the column {name!r}, but the columns "
                "are {columns}.",
                maker=maker,
                name=name,
                columns=", ".join(result.columns),
            )
    ends = [at for at, name in enumerate(result.columns) if name in (*FIRST_OUTPUTS, *needed)]
    return result.columns[: min(ends)]


def as_text(name: str) -> pl.Expr:
    return named(name).cast(pl.String).fill_null(MISSING)


def titled(keys: Sequence[str]) -> pl.Expr:
    """The values of `keys` as one text. Keys that a row's slice rolls up are left out."""
    if not keys:
        return pl.lit("all")
    if "slice" not in keys[:-1]:
        return pl.concat_str(map(as_text, keys), separator=", ")
    at, title = keys.index("slice"), pl.col("slice")
    parts = [*map(as_text, keys[:at]), pl.when(title == OVERALL).then(title)]
    for key in keys[at + 1 :]:
        is_sliced = pl.format(", {},", title).str.contains(f", {key},", literal=True)
        parts.append(pl.when(is_sliced | named(key).is_not_null()).then(as_text(key)))
    return pl.concat_str(parts, separator=", ", ignore_nulls=True)


def grouped(
    result: pl.DataFrame, keys: Sequence[str], /, *columns: str | pl.Expr, **more: pl.Expr | str
) -> pl.DataFrame:
    """Select columns, and `keys` as the text `group`, which a legend shows as `group_short`."""
    points = result.select(*columns, **more, group=titled(keys))
    if (count := points["group"].n_unique()) > MAX_GROUPS:
        raise CmsqlError(
            "The result has {count} groups, and a chart can show {limit}. Group by fewer columns, "
            "or filter it first.",
            count=count,
            limit=MAX_GROUPS,
        )
    return with_short(points, "group")


def with_short(points: pl.DataFrame, *names: str, length: int = LABEL_LENGTH) -> pl.DataFrame:
    """Add each of the text columns `names` again as `NAME_short`, cut as `shortened` cuts."""
    cut = shortened(pl.concat(points[name] for name in names).unique(), length)
    return points.with_columns(pl.col(names).replace(cut).name.suffix("_short"))


def shortened(labels: Iterable[str], length: int) -> dict[str, str]:
    """Cut long labels so that they stay distinct: each keeps the part that tells it from the most
    alike. Vega's own limit cuts them to the same text, and fails if it splits an emoji.

    >>> list(shortened(["a long name, north", "a long name, south", "short"], 12).values())
    ['a long…north', 'a long…south', 'short']
    """
    ordered, half = sorted(labels), length // 2
    cut: dict[str, str] = {}
    times: Counter[str] = Counter()
    for at, label in enumerate(ordered):
        neighbours = {*ordered[max(at - 1, 0) : at + 2]} - {label}
        shared = max((_shared_length(label, other) for other in neighbours), default=0)
        if len(label) <= length + 1:
            text = label
        elif shared < length:
            text = label[:length] + ELLIPSIS
        else:
            word = label.rfind(" ", shared - half // 2, shared) + 1
            start = word or min(shared - half // 2, len(label) - half)
            text = label[:half] + ELLIPSIS + label[start : start + half]
            text += ELLIPSIS * (start + half < len(label))
        times[text] += 1
        cut[label] = text if times[text] == 1 else f"{text} ({times[text]})"
    return cut


def _shared_length(one: str, other: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def estimate(result: pl.DataFrame, metric: str) -> dict[str, pl.Expr]:
    """`metric` as `value`, and the ends of its interval, null without one, as `low` and `high`."""
    ends = {end: f"{metric}_{end}" for end in ("low", "high")}
    return {
        "value": named(metric),
        **{end: named(name) if name in result else pl.lit(None) for end, name in ends.items()},
    }


def period_length(periods: pl.Series, every: str | None) -> str:
    """`every`, or else the longest period that all of `periods` are starts of."""
    if every is not None:
        if every not in EVERY:
            raise unknown("period length", every, EVERY)
        return every
    if periods.dtype != pl.Date:
        return "1h"
    return next(each for each in reversed(EVERY) if periods.dt.truncate(each).equals(periods))


def in_runs(points: pl.DataFrame, every: str) -> pl.DataFrame:
    """Number each stretch of a group's periods that all have a `value` as `run`, and mark the
    points that are alone in theirs as `is_alone`."""
    period = pl.col("period")
    follows = period.shift().dt.offset_by(every) >= period
    opens = ~follows.over("group", order_by="period").fill_null(False)
    return (
        points.drop_nulls(["period", "value"])
        .with_columns(run=opens)
        .with_columns(pl.col("run").cum_sum().over("group", order_by="period"))
        .with_columns(is_alone=pl.len().over("group", "run") == 1)
    )


def thinned(points: pl.DataFrame) -> pl.DataFrame:
    """The points of curves in `x` and `y` that can be told apart, numbered as `step`."""
    axes = pl.col("x", "y")
    grid = (2 * CURVE_GRID / pl.col("group").n_unique()).clip(COARSEST_GRID, CURVE_GRID)
    square = pl.struct("group", (axes / axes.max() * grid).floor())
    is_end = pl.col("group").is_last_distinct()
    return (
        points.drop_nulls(["x", "y"])
        .filter(square.is_first_distinct() | is_end)
        .with_row_index("step")
    )


def heat_map(
    matrix: pl.DataFrame, keys: Sequence[str], size: str, normalize: str, top: int
) -> tuple[pl.DataFrame, list[str], int]:
    """The filled grid of at most `top` classes, those classes in order, and how many there are.

    A cell's `n` is its `size`.
    """
    if matrix.schema["y_true"].is_nested():
        raise CmsqlError("Lists of labels have no confusion matrix to draw. Use `class_metrics()`.")
    complete = matrix.filter(is_complete()).with_columns(share=share(normalize, pl.col(size), keys))
    sides = [complete.select(label=side) for side in ("y_true", "y_pred")]
    labels = pl.concat(sides, how="vertical_relaxed")["label"].unique(maintain_order=True)
    # A full grid may have been put in order with `labels`. Any other is sorted, but has gaps.
    if len(complete) != complete.select(titled(keys)).n_unique() * len(labels) ** 2:
        labels = labels.sort()
    as_label = pl.col("y_true", "y_pred").cast(labels.dtype).cast(pl.String)
    cells = grouped(complete, keys, as_label, "share", n=size)
    classes = labels.cast(pl.String)
    if len(classes) > top:
        is_right = pl.col("y_true") == pl.col("y_pred")
        by_confusion = cells.sort(is_right, -pl.col("n"), maintain_order=True)
        involved = by_confusion.select(pl.concat_list("y_true", "y_pred")).to_series()
        classes = involved.explode(empty_as_null=False).unique(maintain_order=True).head(top)
    grid = cells.select("group", "group_short").unique(maintain_order=True)
    for side in ("y_true", "y_pred"):
        grid = grid.join(classes.to_frame(side), how="cross", maintain_order="left_right")
    filled = grid.join(cells, on=grid.columns, how="left", maintain_order="left")
    return filled.with_columns(pl.col("n", "share").fill_null(0)), classes.to_list(), len(labels)
