"""Search the values of some columns, and their pairs, for where a metric is worst."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import cast

import polars as pl

from cmsql.catalogue import Counts
from cmsql.errors import CmsqlError
from cmsql.formula import Term
from cmsql.inference.slopes import BinarySlopes
from cmsql.options import Named, Options
from cmsql.polars_engine.counts.cells import (
    Cells,
    count_cells,
    four_counts,
    is_complete,
    label_type,
    read_predictions,
)
from cmsql.polars_engine.counts.classes import one_against_rest
from cmsql.polars_engine.read.labels import is_list
from cmsql.polars_engine.read.rows import Rows
from cmsql.polars_engine.render import evaluate, inputs_of, over, summarize
from cmsql.request.count_outputs import binary_outputs, overall_outputs
from cmsql.request.estimators import Binary, as_overall
from cmsql.request.names import find_binary, find_overall, name_of
from cmsql.request.settings import Settings
from cmsql.request.tasks import function_of, says_binary
from cmsql.signatures import listed, table_function
from cmsql.slice_search.conditions import SlicedColumn
from cmsql.slice_search.evidence import (
    binary_slopes,
    matrix_slopes,
    pulls,
)
from cmsql.slice_search.shortlist import (
    FIRST,
    IDENTITY,
    SECOND,
    drop_repeats,
    is_group,
    rank,
    with_tests,
)
from cmsql.sources import Source
from cmsql.sources.preview import opened

MAX_COLUMNS = 24
MAX_BINS = 100
LABELS = ["y_true", "y_pred"]


@table_function
def worst_slices(source: Source, options: Options) -> pl.LazyFrame:
    """The `top` slices of each group on which `metric` is worse than on the rest, worst first.

    A slice is a value of one of `columns` or, at `depth` 2, a pair of values, with at least `min_n`
    examples. A column with many numbers or dates is cut into `bins` quantile ranges.

    Gives the keys, `slice`, `n`, the metric with its interval, the group's value `overall`,
    `delta`, `p_value`, `p_adjusted` (for all `n_tried` slices of the call), `significant` and a
    `condition` to pass as `where`. Where no slice is truly worse, the chance that any is
    significant is at most 1 - `confidence`, 5% by default.

    >>> rows = pl.DataFrame({"shop": ["a", "b"] * 50, "y_true": 1, "y_pred": [1, 0, 1, 1] * 25})
    >>> found = worst_slices(rows, columns="shop").collect()
    >>> found.select("slice", "accuracy", "significant").rows()
    [('shop = b', 0.5, True)]
    """
    names = list(dict.fromkeys(listed(options.columns)))
    bins, depth, min_n = options.bins or 0, options.depth, options.min_n
    top = cast("int | None", options.top)
    _check_search(names, bins=bins, depth=depth, min_n=min_n, top=top)
    ids = {f"sliced_{place}": name for place, name in enumerate(names)}
    source, whole = opened(source, options)
    rows, labels = read_predictions(source, options, ids)
    if any(is_list(rows.dtypes[ours]) for ours in labels):
        raise CmsqlError("`worst_slices()` needs one label for each row, but these are lists.")
    settings = Settings.of(options, weighted=rows.weighted)
    target = _Target.of(options.metric, settings, says_binary(options))

    is_counted = isinstance(options.count, str)
    fractional = whole.select(pl.selectors.float()).collect_schema()
    sliced = [
        SlicedColumn(name, key, rows.dtypes[key], name in fractional, rows.frame, bins, is_counted)
        for key, name in ids.items()
    ]
    cells, sliced = _count(rows, labels, sliced)
    cells = cells.binary(options.positive) if target.is_binary else cells
    finest = cells.frame.with_columns(pl.col(LABELS).cast(label_type(cells))).cache()
    keys = rows.segments.keys
    by_slice = _roll_up(finest.filter(is_complete()), keys, list(ids), depth, rows.measures)
    cells = replace(cells, frame=by_slice.cache())

    tested = with_tests(_sum_pulls(cells, target), min_n, 1 - (options.confidence or 0))
    ranked = rank(drop_repeats(tested, keys), keys, top)
    found = _describe(_measure(ranked.cache(), cells, target), sliced, finest)
    shown = [
        *("slice", "n", *target.outputs, "overall", "delta"),
        *("p_value", "p_adjusted", "significant", "n_tried", "condition"),
    ]
    return rows.segments.finish(found, shown, ["rank"])


def _check_search(names: Sequence[str], **sizes: int | None) -> None:
    if not 1 <= len(names) <= MAX_COLUMNS:
        raise CmsqlError(
            "columns has {names_count} names. Give 1 to {limit}.",
            names_count=len(names),
            limit=MAX_COLUMNS,
        )
    limits = {"bins": (2, MAX_BINS), "depth": (1, 2), "min_n": (1, None), "top": (1, None)}
    for name, (low, high) in limits.items():
        size = 1 if name == "top" and sizes[name] is None else sizes[name]
        if not isinstance(size, int) or not low <= size <= (high or size):
            allowed = f"from {low} to {high}" if high else f"of at least {low}"
            raise CmsqlError(
                "{name} is {size!r}. Give a whole number {allowed}.",
                name=name,
                size=size,
                allowed=allowed,
            )


@dataclass(frozen=True)
class _Target:
    """The metric that is searched."""

    name: str
    is_binary: bool
    sign: int
    """1 if higher is better, else -1."""
    settings: Settings

    @classmethod
    def of(cls, asked: str | Named, settings: Settings, task_is_binary: bool) -> "_Target":
        if not isinstance(asked, str | Named):
            raise CmsqlError("`metric` is {asked!r}. Give the name of one metric.", asked=asked)
        name = name_of(asked)
        is_binary = task_is_binary or function_of(name, "multiclass") == "metrics"
        metric = find_binary(name) if is_binary else find_overall(name)[0]
        if metric.better is None or not metric.has_interval:
            raise CmsqlError(
                "Slices cannot be ranked by {name!r}. Choose a metric that has a better direction "
                "and an interval, such as accuracy, recall or f1.",
                name=name,
            )
        return cls(name, is_binary, 1 if metric.better == "higher" else -1, settings)

    @property
    def outputs(self) -> dict[str, Term]:
        return (binary_outputs if self.is_binary else overall_outputs)(self.name, self.settings)

    def slopes(self, cells: Cells) -> pl.LazyFrame:
        settings = self.settings
        if self.is_binary:
            metric = Binary.of(find_binary(self.name), settings)
            slopes = BinarySlopes.of(metric, Counts.columns(settings.squares))
            return binary_slopes(cells, slopes.by_cell)
        overall = as_overall(*find_overall(self.name), settings)
        return matrix_slopes(cells, overall.slopes(settings).of_cell())

    def evaluate(self, cells: Cells) -> pl.LazyFrame:
        keys = cells.segments.keys
        if self.is_binary:
            return evaluate(four_counts(cells, keys), self.outputs)
        table = one_against_rest(cells, None).stacked(inputs_of(self.outputs))
        return summarize(table, self.outputs, keys)


def _count(
    rows: Rows, labels: dict[str, str], sliced: list[SlicedColumn]
) -> tuple[Cells, list[SlicedColumn]]:
    """Count by all sliced columns at once. Days are few, so they are cut into ranges afterwards."""
    frame, keys = rows.frame, [each.key for each in sliced]
    for each in sliced:
        frame = frame if each.dtype == pl.Date else each.binned(frame)
    # With no type to go by, the sliced columns are not turned back into text.
    untyped = {**rows.dtypes, **dict.fromkeys(keys, pl.Null())}
    cells = count_cells(replace(rows, frame=frame, dtypes=untyped), labels, keys)
    frame = cells.frame.cache()
    sliced = [replace(c, rows=frame, counted=True) if c.dtype == pl.Date else c for c in sliced]
    for each in sliced:
        frame = each.binned(frame) if each.dtype == pl.Date else frame
    return replace(cells, frame=frame), sliced


def _roll_up(
    finest: pl.LazyFrame, keys: list[str], sliced: list[str], depth: int, measures: list[str]
) -> pl.LazyFrame:
    """The cells of each group, and of every slice of it, under their `IDENTITY`."""
    parts = []
    for size in range(depth + 1):
        for chosen in combinations(sliced, size):
            identity = []
            for key, (place, value) in zip(chosen, (FIRST, SECOND), strict=False):
                identity.append(pl.lit(sliced.index(key), pl.UInt8).alias(place))
                identity.append(pl.col(key).cast(pl.String).alias(value))
            summed = finest.group_by(*keys, *chosen, *LABELS).agg(pl.col(measures).sum())
            parts.append(summed.select(*keys, *LABELS, *measures, *identity))
    empty = pl.LazyFrame(schema=dict(zip(IDENTITY, (pl.UInt8, pl.String) * 2, strict=True)))
    return pl.concat([*parts, empty], how="diagonal")


def _sum_pulls(cells: Cells, target: _Target) -> pl.LazyFrame:
    """One row for each slice: `n` and its `Pulls`, and with the prefix `group_` its group's."""
    keys = cells.segments.keys
    slopes = target.slopes(replace(cells, frame=cells.frame.filter(is_group()).drop(IDENTITY)))
    of_cell = pulls(pl.col("slope").fill_null(0) * target.sign, list(cells.sizes.values()))
    sums = {name: pull.sum() for name, pull in of_cell.items()}
    summed = (
        cells.frame.join(slopes, on=[*keys, *LABELS], nulls_equal=True)
        .group_by(*keys, *IDENTITY)
        .agg(pl.col("n").sum(), **sums)
    )
    of_group = {
        f"group_{name}": over(pl.when(is_group()).then(name).max(), keys) for name in ("n", *sums)
    }
    return summed.with_columns(**of_group)


def _measure(ranked: pl.LazyFrame, cells: Cells, target: _Target) -> pl.LazyFrame:
    """Add the metric on each ranked slice, and on its group as `overall`."""
    keys = cells.segments.keys
    identity = [*keys, *IDENTITY]
    wanted = cells.frame.join(
        ranked.select(*identity, "rank"), on=identity, how="left", nulls_equal=True
    ).filter(is_group() | pl.col("rank").is_not_null())
    # One more key keeps the slices of a group apart.
    segments = replace(cells.segments, by=(*cells.segments.by, "rank"))
    slice_key = next(key for key in segments.keys if key not in keys)
    wanted = wanted.rename({"rank": slice_key}).drop(IDENTITY)
    values = target.evaluate(replace(cells, frame=wanted, segments=segments))
    value = pl.col(target.name)
    overall = over(pl.when(pl.col(slice_key).is_null()).then(value).max(), keys)
    values = values.select(*target.outputs, overall=overall, delta=value - overall, rank=slice_key)
    is_no_better = (pl.col("delta") * target.sign < 0).fill_null(True)
    return ranked.join(values, on="rank").filter(is_no_better)


def _describe(
    found: pl.LazyFrame, sliced: list[SlicedColumn], finest: pl.LazyFrame
) -> pl.LazyFrame:
    """Add each slice's `slice` and `condition`."""
    wording = pl.concat(
        each.wording(finest).with_columns(column=pl.lit(place, pl.UInt8))
        for place, each in enumerate(sliced)
    ).cache()
    for side in ("1", "2"):
        words = wording.select(pl.all().name.suffix(f"_{side}"))
        on = [f"column_{side}", f"value_{side}"]
        found = found.join(words, on=on, how="left", nulls_equal=True)
    return found.with_columns(
        slice=pl.concat_str("slice_1", "slice_2", separator=", ", ignore_nulls=True),
        condition=pl.concat_str("condition_1", "condition_2", separator=" AND ", ignore_nulls=True),
    )
