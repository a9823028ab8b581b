"""Charts as Vega-Lite specifications. Plain data, so that a report needs no Altair to draw them.

Fields have fixed names: the user's own names and labels only ever appear as text.
"""

from collections.abc import Sequence

import polars as pl

from cmsql.catalogue import BINARY, Counts
from cmsql.catalogue.decisions import net_benefit
from cmsql.errors import CmsqlError, unknown
from cmsql.formula import Term, column, constant
from cmsql.plot.channels import (
    COUNT,
    Spec,
    colored,
    nearest,
    number,
    rate,
    rounded,
    tooltip,
    with_interval,
)
from cmsql.plot.points import (
    estimate,
    grouped,
    heat_map,
    in_runs,
    keys_of,
    period_length,
    shortened,
    thinned,
    titled,
    with_short,
)
from cmsql.polars_engine.read.rows import named
from cmsql.polars_engine.render import evaluate

SIDE = 280
MAX_SEGMENTS = 300
# Cells of a heat map narrower than this have no room for their counts.
MIN_LABELLED_CELL = 26
# A trend of more periods than this has dots only where there is no line.
MAX_DOTS = 45
CLASS_LENGTH = 18
GUIDE = "#b8bfc9"
DASHED: Spec = {"type": "line", "strokeDash": [4, 4], "strokeWidth": 1, "aria": False}
THRESHOLD = {"Threshold": rounded("threshold", ".6~g")}
SIZES = {"n": "Examples", "n_missing": "Missing"}
HAS_THRESHOLD = "isValid(datum.threshold)"
DIAGONAL: Spec = {
    "data": {"values": [{"x": 0, "y": 0}, {"x": 1, "y": 1}]},
    "mark": {**DASHED, "color": GUIDE, "clip": True},
    "encoding": {axis: {"field": axis, "type": "quantitative"} for axis in "xy"},
}


def confusion(
    matrix: pl.DataFrame, *, normalize: str = "true", top: int = 25, side: int = 300
) -> Spec:
    keys = keys_of(matrix, "matrix", "y_true", "y_pred", "n")
    # The numbers and the shades are on one scale.
    size, unit = ("weight", "Weight") if "weight" in matrix.columns[len(keys) :] else ("n", "Count")
    cells, classes, total = heat_map(matrix, keys, size, normalize, top)
    cells = with_short(cells, "y_true", "y_pred", length=CLASS_LENGTH)
    step = max(18, min(84, side // max(len(classes), 1)))
    is_level = max(map(len, classes), default=0) * 6.5 < step
    some = f" ({len(classes)} most confused of {total:,})" if total > len(classes) else ""
    sums = "" if size == "n" else " (sums of weights)"
    axis = {"domain": False, "ticks": False, "labelLimit": 0, "labelPadding": 6}
    short = shortened(classes, CLASS_LENGTH)
    band = {"type": "nominal", "scale": {"domain": [short[name] for name in classes]}}
    shade = number(
        "share",
        {"true": "Share of row", "pred": "Share of column", "all": "Share"}[normalize],
        scale={"domain": [0, 1], "range": ["#f3f6fb", "#1c4f9c"], "type": "sqrt"},
        legend=None if step >= MIN_LABELLED_CELL else {"format": "%", "gradientLength": 120},
    )
    lines = {
        "True": "datum.y_true",
        "Predicted": "datum.y_pred",
        unit: rounded("n", COUNT if size == "n" else ",.6~r"),
    }
    transforms, tip = tooltip([], lines | {shade["title"]: rounded("share", ".1%")})
    square = {"type": "rect", "stroke": "white", "strokeWidth": 1.5}
    layers: list[Spec] = [
        {"transform": transforms, "mark": square, "encoding": {"color": shade, **tip}}
    ]
    if step >= MIN_LABELLED_CELL:
        largest = max(cells["n"], default=0)
        whole = ",.0f" if size == "n" or largest >= 1000 else ".3~r"
        fits = len(f"{largest:,.0f}") * 6.5 < step
        ink = {"condition": {"test": "datum.share > 0.35", "value": "white"}, "value": "#1b2430"}
        layers.append(
            {
                "transform": [{"filter": "datum.n > 0"}],
                "mark": {"type": "text", "fontSize": 13 if step > 70 else 11, "aria": False},
                "encoding": {"text": number("n", format=whole if fits else ".2~s"), "color": ink},
            }
        )
    x_axis = {**axis, "orient": "top", "labelAngle": 0 if is_level else -45}
    chart = {
        "width": {"step": step},
        "height": {"step": step},
        "encoding": {
            "x": {"field": "y_pred_short", "title": f"Predicted{sums}", **band, "axis": x_axis},
            "y": {"field": "y_true_short", "title": f"True{some}", **band, "axis": axis},
        },
        "layer": layers,
    }
    if not keys:
        return {"data": _data(cells), **chart}
    panel = {"field": "group", "type": "nominal", "sort": None, "title": ", ".join(keys)}
    return {"data": _data(cells), "facet": panel, "columns": 3, "spec": chart}


def roc(curve: pl.DataFrame) -> Spec:
    keys, points = _rates(curve, x="fpr", y="recall")
    groups = points.select("group", "group_short").unique(maintain_order=True)
    start, end = (groups.with_columns(x=corner, y=corner) for corner in (0.0, 1.0))
    points = pl.concat([start, points, end], how="diagonal")
    layers = _curve(keys, rate("x", "False positive rate"), rate("y", "Recall"))
    return _square(thinned(points), [DIAGONAL, *layers])


def precision_recall(curve: pl.DataFrame) -> Spec:
    keys, points = _rates(curve, x="recall", y="precision")
    first = points.unique("group", keep="first", maintain_order=True)
    points = pl.concat([first.select("group", "group_short", "y", x=0.0), points], how="diagonal")
    # Precision is not linear between two thresholds. Steps enclose the average precision.
    layers = _curve(keys, rate("x", "Recall"), rate("y", "Precision"), interpolate="step-before")
    return _square(thinned(points), layers)


def decision_curve(curve: pl.DataFrame) -> Spec:
    counts, risk = Counts.columns(), column("threshold")
    everyone = Counts(counts.positives, counts.negatives, constant(0), constant(0))
    sides = {"y": counts, "everyone": everyone}
    formulas = {name: net_benefit(side, risk_threshold=risk) for name, side in sides.items()}
    keys, points = _evaluated(curve, "curve", {"x": risk, **formulas}, {})
    points = points.filter(pl.col("x").is_between(0, 1, closed="left"))
    if points.is_empty():
        raise CmsqlError("A decision curve needs thresholds that are probabilities, from 0 to 1.")
    # Net benefit falls without limit as the risk nears 1. Only the part near and above 0 matters.
    top = 1.1 * points.select(pl.max_horizontal("y", "everyone", 0.001).max()).item()
    x = number("x", "Risk threshold (dashed: acting on everyone)", axis={"tickCount": 5})
    y = number("y", "Net benefit", scale={"domain": [-top / 5, top]}, axis={"tickCount": 5})
    lines = {"Net benefit": rounded("y"), "Acting on everyone": rounded("everyone")}
    position = {"x": x, "y": y, **colored(keys)}
    layers: list[Spec] = [
        {"mark": {**DASHED, "clip": True}, "encoding": position | {"y": y | {"field": "everyone"}}},
        {
            "data": {"values": [{"y": 0}]},
            "mark": {"type": "rule", "color": GUIDE, "aria": False},
            "encoding": {"y": y},
        },
        {"mark": {"type": "line", "clip": True, "aria": False}, "encoding": position},
        nearest(keys, x, y, THRESHOLD | lines, f"datum.y >= {-top / 5}"),
    ]
    return _square(thinned(points), layers)


def gains(table: pl.DataFrame) -> Spec:
    keys_of(table, "gains", "top", "share")
    keys, points = _rates(table, "gains", "top", x="selection_rate", y="recall", hits="precision")
    groups = points.select("group", "group_short").unique(maintain_order=True)
    points = pl.concat([groups.with_columns(x=0.0, y=0.0), points], how="diagonal")
    span = {"domain": [0, points["x"].max() or 1]}
    x = number("x", "Share of examples, from the top", scale=span, axis={"tickCount": 5})
    y = rate("y", "Recall")
    lines = {
        "Top": f"{rounded('top', COUNT)} + ' (' + {rounded('x', '.2~%')} + ')'",
        **THRESHOLD,
        "Recall": _with_own_interval("y"),
        "Precision": _with_own_interval("hits"),
        "Lift": "format(datum.y / datum.x, '.2f')",
    }
    line = {"type": "line", "point": len(points) <= MAX_DOTS * len(groups), "aria": False}
    layers = [
        {"mark": line, "encoding": {"x": x, "y": y, **colored(keys)}},
        nearest(keys, x, y, lines, HAS_THRESHOLD),
    ]
    return _square(points, [DIAGONAL, *layers])


def calibration(table: pl.DataFrame) -> Spec:
    keys = keys_of(table, "calibration", "mean_score", "positive_rate", "n")
    points = grouped(table, keys, "n", x="mean_score", **estimate(table, "positive_rate"))
    x, y = rate("x", "Mean score"), rate("value", "Share of positives")
    shared = {"x": x, **colored(keys)}
    line = {"type": "line", "point": {"size": 30}, "aria": False}
    bars = {"y": rate("low", y["title"]), "y2": {"field": "high"}}
    lines = {x["title"]: rounded("x"), y["title"]: with_interval("value")}
    return _square(
        points,
        [
            DIAGONAL,
            {"mark": {"type": "rule", "opacity": 0.5, "aria": False}, "encoding": shared | bars},
            {"mark": line, "encoding": {**shared, "y": y}},
            nearest(keys, x, y, lines | {"Examples": rounded("n", COUNT)}),
        ],
    )


def trend(result: pl.DataFrame, metric: str, *, every: str | None = None) -> Spec:
    keys = [key for key in keys_of(result, "metrics", "period", metric) if key != "period"]
    keys += ["label"] if "label" in result and "label" not in keys else []
    sizes = {name: title for name, title in SIZES.items() if name in result}
    points = grouped(result, keys, "period", *sizes, **estimate(result, metric))
    points = in_runs(points, period_length(points["period"], every))
    is_dated, period = points.schema["period"] == pl.Date, pl.col("period")
    # Clock times are drawn as if in UTC, so that the reader's own zone cannot shift them.
    clock = period.cast(pl.Datetime("ms")) if is_dated else period.dt.replace_time_zone(None)
    points = points.with_columns(clock.dt.epoch("ms"))

    x: Spec = {"field": "period", "type": "temporal", "title": None, "scale": {"type": "utc"}}
    x["axis"] = {"tickCount": 6, "grid": False}
    y = number("value", metric, scale={"zero": False}, axis={"tickCount": 5})
    shared = {"x": x, "detail": {"field": "run", "type": "nominal"}, **colored(keys)}
    band = shared | {"y": {**y, "field": "low"}, "y2": {"field": "high"}}
    alone = [{"filter": "datum.is_alone"}]
    lines = {
        "Period": f"utcFormat(datum.period, '%Y-%m-%d{'' if is_dated else ' %H:%M'}')",
        "Value": with_interval("value"),
        **{title: rounded(name, COUNT) for name, title in sizes.items()},
    }
    return {
        "data": _data(points),
        "width": 420,
        "height": 190,
        "layer": [
            {"mark": {"type": "area", "opacity": 0.16, "aria": False}, "encoding": band},
            {
                "transform": alone,
                "mark": {"type": "rule", "opacity": 0.3, "strokeWidth": 3, "aria": False},
                "encoding": band,
            },
            {"mark": {"type": "line", "aria": False}, "encoding": shared | {"y": y}},
            {
                "transform": alone if points["period"].n_unique() > MAX_DOTS else [],
                "mark": {"type": "circle", "size": 20, "opacity": 1, "aria": False},
                "encoding": shared | {"y": y},
            },
            nearest(keys, x, y, lines),
        ],
    }


def segments(result: pl.DataFrame, metric: str, *, color: str | None = None) -> Spec:
    keys = keys_of(result, "metrics", metric)
    if color is not None and color not in keys:
        raise unknown("key", color, keys)
    apart, others = [key for key in keys if key == color], [key for key in keys if key != color]
    points = grouped(result, apart, segment=titled(others), **estimate(result, metric))
    if len(points) > MAX_SEGMENTS:
        raise CmsqlError(
            "The result has {points_count} rows, and a chart can show {limit}. Filter it first, "
            "or use report for a table.",
            points_count=len(points),
            limit=MAX_SEGMENTS,
        )
    points, groups = with_short(points, "segment"), points["group"].n_unique()
    lines = {"Segment": "datum.segment", "Value": with_interval("value")}
    transforms, tip = tooltip(apart, lines)
    value = number("value", metric, scale={"zero": False}, axis={"tickCount": 6})
    row: Spec = {"field": "segment_short", "type": "nominal", "title": None, "sort": None}
    row["axis"] = {"domain": False, "ticks": False, "labelLimit": 0, "labelPadding": 8}
    offset = {"yOffset": {"field": "group", "type": "nominal", "sort": None}} if apart else {}
    bars = {"x": {**value, "field": "low"}, "x2": {"field": "high"}}
    dots = {"type": "circle", "size": 50, "opacity": 1}
    return {
        "data": _data(points),
        "width": 340,
        "height": points["segment"].n_unique() * (14 + 8 * groups),
        "encoding": {"y": row, **offset, **colored(apart)},
        "layer": [
            {"mark": {"type": "rule", "strokeWidth": 1.5, "aria": False}, "encoding": bars},
            {"transform": transforms, "mark": dots, "encoding": {"x": value, **tip}},
        ],
    }


def _rates(
    curve: pl.DataFrame, maker: str = "curve", *kept: str, **fields: str
) -> tuple[list[str], pl.DataFrame]:
    """The keys, and points with a field for each named metric. `FIELD_low` and `FIELD_high` are its
    interval, if the result has one."""
    metrics = {field: BINARY.by_name[name] for field, name in fields.items()}
    columns = {name: named(name) for name in kept}
    for field, metric in metrics.items():
        for name in (name for name in metric.names if f"{name}_low" in curve):
            columns |= {f"{field}_{end}": named(f"{name}_{end}") for end in ("low", "high")}
    formulas = {field: metric(Counts.columns()) for field, metric in metrics.items()}
    return _evaluated(curve, maker, formulas, columns)


def _evaluated(
    curve: pl.DataFrame, maker: str, formulas: dict[str, Term], columns: dict[str, pl.Expr]
) -> tuple[list[str], pl.DataFrame]:
    keys = keys_of(curve, maker, "threshold", *Counts._fields)
    counts = grouped(curve, keys, "threshold", *Counts._fields, **columns)
    points = evaluate(counts.lazy(), formulas).drop_nulls(["x", "y"])
    return keys, points.select("group", "group_short", "threshold", *formulas, *columns).collect()


def _curve(keys: Sequence[str], x: Spec, y: Spec, interpolate: str = "linear") -> list[Spec]:
    line = {"type": "line", "interpolate": interpolate, "aria": False}
    lines = {axis["title"]: _with_own_interval(axis["field"]) for axis in (y, x)}
    return [
        {"mark": line, "encoding": {"x": x, "y": y, "order": number("step"), **colored(keys)}},
        nearest(keys, x, y, THRESHOLD | lines, HAS_THRESHOLD),
    ]


def _with_own_interval(field: str) -> str:
    return with_interval(field, f"{field}_low", f"{field}_high")


def _square(points: pl.DataFrame, layers: list[Spec]) -> Spec:
    return {"data": _data(points), "width": SIDE, "height": SIDE, "layer": layers}


def _data(points: pl.DataFrame) -> Spec:
    # JSON has no infinity, which a threshold can be.
    floats = pl.col(pl.Float64)
    return {"values": points.with_columns(pl.when(floats.is_finite()).then(floats)).to_dicts()}
