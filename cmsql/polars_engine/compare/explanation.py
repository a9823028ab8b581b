"""Which segments a change in a metric comes from."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.inference.changes import ADDED_WEIGHT, STEPS, parts, path
from cmsql.messages import compare as say
from cmsql.messages.segments import KEY_TWICE
from cmsql.options import Options
from cmsql.polars_engine.compare.estimates import estimates, keyed
from cmsql.polars_engine.compare.pairs import MODEL, OWN, Pairs, by_task, count_pairs, ids_of
from cmsql.polars_engine.compare.spreads import facts
from cmsql.polars_engine.counts.cells import read_predictions, sum_where
from cmsql.polars_engine.read.labels import in_order
from cmsql.polars_engine.render import evaluate
from cmsql.request.comparisons import Asked, Compared, check_baseline
from cmsql.sources import Source
from cmsql.table_function import table_function

COLUMNS = ("baseline_share", "share", "baseline_value", "value", "mix", "rate", "contribution")
LABELS = ("y_true", "y_pred")
# What tells one matrix from another: the whole of a side, a segment's side, or a step of the path.
POINT = ("point", "own", "segment", "step")


@table_function
def explain_change(source: Source, options: Options) -> pl.LazyFrame:
    """Split the change in each metric among the segments of the column `across`.

    The change is each model's from the `baseline`, or with `lag` each period's from an earlier one.
    The columns are the keys, `model` unless periods are compared, `metric`, the segment, its
    `baseline_share` and `share` of the examples, its own `baseline_value` and `value`, and its
    `contribution` to the change. That is the sum of `mix`, which comes from its share, and `rate`,
    which comes from how it is predicted. The contributions add up to the whole change, and are null
    if that is.

    >>> rows = pl.DataFrame({
    ...     "model": ["old"] * 4 + ["new"] * 4,
    ...     "site": ["a", "a", "b", "b"] + ["a", "b", "b", "b"],
    ...     "y_true": [1] * 8,
    ...     "y_pred": [1, 1, 0, 0] + [1, 0, 0, 0],
    ... })
    >>> result = explain_change(rows, across="site", baseline="old", metrics="accuracy")
    >>> result.select("site", pl.col("mix").round(3)).collect().rows()
    [('a', -0.156), ('b', -0.094)]
    """
    across = options.across
    if not isinstance(across, str):
        raise CmsqlError(say.NO_ACROSS)
    check_baseline(options)
    asked = Asked.of(options).to_explain()
    # The segments are no groups here, so they have no say in which rolling windows exist.
    options = replace(options, across=None)
    rows, names = read_predictions(source, options, ids_of(options) | {"segment": across})
    tasks = by_task(count_pairs(rows, names, ["segment"]), asked, options)
    frame = pl.concat(_explained(pairs, metrics, options) for pairs, metrics in tasks)

    leading = ["metric"] if options.lag else ["model", "metric"]
    others = [*rows.segments.names.values(), *leading, *COLUMNS]
    if across.lower() in map(str.lower, others):
        raise CmsqlError(KEY_TWICE, name=across, columns=", ".join([across, *others]))
    order = [
        in_order(pl.col(MODEL), rows.dtypes.get("model", pl.Int32())),
        pl.col("place"),
        in_order(pl.col("segment"), rows.dtypes["segment"]),
    ]
    frame = frame.with_columns(model=MODEL, key_segment="segment")
    result = rows.segments.finish(frame, [*leading, "key_segment", *COLUMNS], order)
    return result.rename({"key_segment": across})


def _explained(pairs: Pairs, asked: Sequence[Compared], options: Options) -> pl.LazyFrame:
    shares, keys = _shares(pairs).cache(), [*pairs.keys, "metric"]
    cells = replace(pairs.cells, weighted=True)
    points = keyed(cells, _points(shares, pairs.keys), [*pairs.keys, *POINT])
    found = estimates(points, asked, options)
    point, value, width, slope = map(pl.col, ("point", "value", "width", "slope"))
    sides = {
        "baseline_value": pl.when(OWN).then(value).max(),
        "value": pl.when(~OWN).then(value).max(),
    }
    changes = (
        found.filter(point == "whole")
        .group_by(keys)
        .agg(delta=sides["value"] - sides["baseline_value"])
    )
    values = found.filter(point == "segment").group_by(*keys, "segment").agg(**sides)
    slopes = (
        evaluate(found.filter(point == "path"), {"width": path()["width"]})
        .group_by(*keys, *LABELS)
        .agg(slope=(width * slope).sum() / sum_where(slope.is_not_null(), width).replace(0, None))
    )
    segments = (
        shares.join(facts(asked).select("metric", "place"), how="cross")
        .join(slopes, on=[*keys, *LABELS], how="left", nulls_equal=True)
        .group_by(*keys, "place", "segment")
        .agg(
            baseline_share=pl.col("before").sum(),
            share=pl.col("after").sum(),
            baseline_moved=(pl.col("before") * slope).sum(),
            moved=(pl.col("after") * slope).sum(),
        )
        .join(changes, on=keys, nulls_equal=True)
        .join(values, on=[*keys, "segment"], nulls_equal=True)
    )
    return evaluate(segments, parts(), keys).select(*keys, "place", "segment", *COLUMNS)


def _shares(pairs: Pairs) -> pl.LazyFrame:
    """Each segment's cells, as their shares `before` and `after` of each side's examples."""
    sides, weight = {"before": OWN, "after": ~OWN}, pairs.cells.sizes[""]
    cells = pairs.frame.drop_nulls("y_true" if pairs.cells.missing_is_wrong else LABELS).group_by(
        *pairs.keys, "segment", *LABELS
    )
    summed = cells.agg(
        *(sum_where(is_on, weight).alias(side) for side, is_on in sides.items()),
        *(sum_where(is_on, pl.col("n")).alias(f"n_{side}") for side, is_on in sides.items()),
    )
    sizes = pl.col(list(sides))
    return summed.with_columns((sizes / sizes.sum().over(pairs.keys)).fill_nan(0))


def _points(shares: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    """The cells of each matrix that is evaluated."""
    whole = shares.drop("segment").group_by(*keys, *LABELS).agg(pl.all().sum()).cache()
    steps = pl.LazyFrame({"step": range(-STEPS, STEPS + 1)})
    on_path = evaluate(whole.join(steps, how="cross"), {"weight": path()["weight"]}).select(
        *keys,
        *LABELS,
        "step",
        "weight",
        n=pl.col("n_before") + pl.col("n_after"),
        point=pl.lit("path"),
    )
    ends = (
        cells.select(
            *keys,
            *LABELS,
            *kept,
            weight=side,
            n=f"n_{side}",
            own=side == "before",
            point=pl.lit(name),
        )
        for name, cells, kept in (("whole", whole, []), ("segment", shares, ["segment"]))
        for side in ("before", "after")
    )
    both = pl.concat([on_path, *ends], how="diagonal").filter(pl.col("n") > 0)
    return both.with_columns(weight_sq=pl.col("weight") * ADDED_WEIGHT)
