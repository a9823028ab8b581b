"""Search the values of some columns, and their pairs, for where a metric is worst."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import polars as pl

from cmsql.errors import CmsqlError, OptionName
from cmsql.options import Named, Options
from cmsql.polars_engine.compare.estimates import estimates
from cmsql.polars_engine.counts.cells import (
    Cells,
    count_cells,
    read_predictions,
)
from cmsql.polars_engine.counts.count_tables import metrics, overall_metrics
from cmsql.polars_engine.read.clusters import CLUSTER, n_clusters
from cmsql.polars_engine.read.rows import Rows
from cmsql.polars_engine.render import over
from cmsql.request.comparisons import Asked
from cmsql.request.names import find_binary, find_overall, name_of
from cmsql.request.tasks import function_of, task_of
from cmsql.signatures import listed
from cmsql.slice_search.conditions import SlicedColumn, with_edges
from cmsql.slice_search.crowding import with_crowding
from cmsql.slice_search.evidence import Pulls, pulls
from cmsql.slice_search.roll_up import IDENTITY, is_group, rolled_up
from cmsql.slice_search.shortlist import drop_repeats, rank, with_tests
from cmsql.sources import Source
from cmsql.sources.preview import opened
from cmsql.table_function import inner_call, table_function

MAX_COLUMNS = 24
MAX_BINS = 100
MEASURING = ("metrics", "beta", "params", "zero_division", "confidence", "interval_method")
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
    bins, top = options.bins or 0, cast("int | None", options.top)
    _check_search(names, bins=bins, depth=options.depth, min_n=options.min_n, top=top)
    target = _Target.of(options)
    ids = {f"sliced_{place}": name for place, name in enumerate(names)}
    source, whole = opened(source, options)
    rows, labels = read_predictions(source, options, ids)

    fractional = whole.select(pl.selectors.float()).collect_schema()
    sliced = [
        SlicedColumn(name, key, rows.dtypes[key], name in fractional, bins)
        for key, name in ids.items()
    ]
    schema = rows.frame.collect_schema()
    columns: dict[str, Any] = {
        "slice": pl.String,
        **dict.fromkeys(["n", *n_clusters(rows)], pl.Int64),
        **dict.fromkeys([*target.columns, "overall", "delta", "p_value", "p_adjusted"], pl.Float64),
        **{"significant": pl.Boolean, "n_tried": pl.Int64, "condition": pl.String},
    }
    result = {key: schema[key] for key in rows.segments.keys} | {"rank": pl.UInt32} | columns

    # As one plan, the search would take polars longer to optimize than to run. So it runs in
    # stages, which wait in one step until the result is collected.
    def run(_: pl.DataFrame) -> pl.DataFrame:
        return _search(rows, labels, sliced, target, top).select(list(result)).collect()

    found = pl.LazyFrame({"start": [0]}).map_batches(run, schema=result)
    return rows.segments.finish(found, list(columns), ["rank"])


def _search(
    rows: Rows,
    labels: dict[str, str],
    sliced: list[SlicedColumn],
    target: "_Target",
    top: int | None,
) -> pl.LazyFrame:
    options, keys = target.options, rows.segments.keys
    clusters = [CLUSTER] * (options.cluster is not None)
    cells, sliced = _count(rows, labels, sliced, clusters, target)
    by_slice = rolled_up(
        cells.frame.drop_nulls(LABELS[:1] if cells.missing_is_wrong else LABELS).collect(),
        keys,
        [*clusters, *LABELS],
        [each.key for each in sliced],
        rows.measures,
        options,
    )
    finest, cells = cells.frame, replace(cells, frame=by_slice.lazy())
    pulled = _pulls(cells, target).collect().lazy()
    tested = with_tests(pulled, options.min_n, 1 - (options.confidence or 0))
    ranked = rank(drop_repeats(tested, keys), keys, top).collect().lazy()
    return _describe(_measure(ranked, cells, target), sliced, finest)


def _check_search(names: Sequence[str], **sizes: int | None) -> None:
    if not 1 <= len(names) <= MAX_COLUMNS:
        raise CmsqlError(
            "`columns` has {size} names. Give 1 to {limit}.", size=len(names), limit=MAX_COLUMNS
        )
    limits = {"bins": (2, MAX_BINS), "depth": (1, 2), "min_n": (1, None), "top": (1, None)}
    for name, (low, high) in limits.items():
        size = 1 if name == "top" and sizes[name] is None else sizes[name]
        if not isinstance(size, int) or not low <= size <= (high or size):
            raise CmsqlError(
                "{name} is {size!r}. Give a whole number {allowed}.",
                name=OptionName(name),
                size=size,
                allowed=f"from {low} to {high}" if high else f"of at least {low}",
            )


@dataclass(frozen=True)
class _Target:
    """The metric that is searched."""

    name: str
    is_binary: bool
    sign: int
    """1 if higher is better, else -1."""
    options: Options

    @classmethod
    def of(cls, options: Options) -> "_Target":
        if not isinstance(options.metric, str | Named):
            raise CmsqlError(
                "`metric` is {asked!r}. Give the name of one metric.", asked=options.metric
            )
        name = name_of(options.metric)
        task = task_of(options, [name])
        is_binary = function_of(name, task) == "metrics" or task == "binary"
        metric = find_binary(name) if is_binary else find_overall(name)[0]
        if metric.better is None or not metric.has_interval:
            raise CmsqlError(
                "Slices cannot be ranked by {name!r}. Choose a metric that has a better direction "
                "and an interval, such as accuracy, recall or f1.",
                name=name,
            )
        sign = 1 if metric.better == "higher" else -1
        return cls(name, is_binary, sign, replace(options, metrics=name))

    @property
    def columns(self) -> list[str]:
        return [self.name + end for end in ("", "_low", "_high")]

    def slopes(self, cells: Cells) -> pl.LazyFrame:
        """How far an example of each cell moves the metric toward a better value."""
        asked = Asked.of(self.options)
        found = estimates(cells, [*asked.of_booleans, *asked.of_classes], self.options)
        slope = pl.col("slope").fill_null(0) * self.sign
        return found.select(*cells.segments.keys, *LABELS, slope)

    def values(self, cells: Cells, keys: Sequence[str]) -> pl.LazyFrame:
        """The metric and its interval for each value of `keys`, from cells as stored counts."""
        options = self.options
        given = {
            "by": keys,
            "count": "n",
            "weight": "weight" if cells.weighted else None,
            "cluster": options.cluster and CLUSTER,
            "labels": None if self.is_binary else options.labels,
            "missing_pred": options.missing_pred,
            **{name: getattr(options, name) for name in MEASURING},
        }
        return inner_call(metrics if self.is_binary else overall_metrics, cells.frame, given)


def _count(
    rows: Rows,
    labels: dict[str, str],
    sliced: list[SlicedColumn],
    clusters: list[str],
    target: _Target,
) -> tuple[Cells, list[SlicedColumn]]:
    """Count by all sliced columns at once. Days are few, so they are cut into ranges afterwards."""
    keys = [*clusters, *(each.key for each in sliced)]
    days = [each for each in sliced if each.dtype == pl.Date]
    others = [each for each in sliced if each.dtype != pl.Date]
    others = with_edges(others, rows.frame, counted=isinstance(target.options.count, str))
    # With no type to go by, the sliced columns are not turned back into text.
    untyped = {**rows.dtypes, **dict.fromkeys(keys, pl.Null())}
    rows = replace(rows, frame=rows.frame.with_columns(c.coded for c in others), dtypes=untyped)
    cells = count_cells(rows, labels, keys, binary=target.is_binary)
    cells = cells.binary(target.options.positive) if target.is_binary else cells
    finest = cells.frame.collect().lazy()
    days = with_edges(days, finest, counted=True)
    in_order = sorted([*others, *days], key=lambda each: keys.index(each.key))
    return replace(cells, frame=finest.with_columns(each.coded for each in days)), in_order


def _pulls(cells: Cells, target: _Target) -> pl.LazyFrame:
    """One row for each slice: `n` and its `Pulls`, and with the prefix `group_` its group's."""
    keys, sizes = cells.segments.keys, list(cells.sizes.values())
    measures = pl.col(cells.measures)
    of_groups = cells.frame.filter(is_group()).group_by(*keys, *LABELS).agg(measures.sum())
    slopes = target.slopes(replace(cells, frame=of_groups.cache()))
    sloped = cells.frame.join(slopes, on=[*keys, *LABELS], nulls_equal=True)
    sums = [
        pl.col("n").sum(),
        *(pull.sum().alias(name) for name, pull in pulls(pl.col("slope"), sizes).items()),
    ]
    if target.options.cluster is None:
        summed = sloped.group_by(*keys, *IDENTITY).agg(sums).with_columns(crowding=1.0)
    else:
        summed = with_crowding(sloped, keys, sizes, sums, target.options)
    of_group = {
        f"group_{name}": over(pl.when(is_group()).then(name).max(), keys)
        for name in ("n", *Pulls._fields)
    }
    return summed.with_columns(**of_group)


def _measure(ranked: pl.LazyFrame, cells: Cells, target: _Target) -> pl.LazyFrame:
    """Add the metric on each ranked slice, and on its group as `overall`."""
    keys = cells.segments.keys
    identity = [*keys, *IDENTITY]
    wanted = cells.frame.join(
        ranked.select(*identity, "rank"), on=identity, how="left", nulls_equal=True
    ).filter(is_group() | pl.col("rank").is_not_null())
    values = target.values(replace(cells, frame=wanted), [*keys, "rank"])
    value = pl.col(target.name)
    overall = over(pl.when(pl.col("rank").is_null()).then(value).max(), keys)
    own = pl.selectors.by_name("rank", "n_clusters", *target.columns, require_all=False)
    values = values.select(own, overall=overall, delta=value - overall)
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
