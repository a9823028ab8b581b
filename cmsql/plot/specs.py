"""Charts as Vega-Lite specifications. Plain data, so that a report needs no Altair to draw them.

Fields have fixed names: the user's own names and labels only ever appear as text.
"""

from collections.abc import Sequence
from typing import Any

import polars as pl

from cmsql.catalogue import BINARY, Counts
from cmsql.errors import CmsqlError, unknown
from cmsql.plot.points import estimate, grouped, heat_map, keys_of, thinned, titled
from cmsql.polars_engine.read.rows import named
from cmsql.polars_engine.render import evaluate

Spec = dict[str, Any]

SIDE = 280
MAX_SEGMENTS = 300
# Cells of a heat map narrower than this have no room for their counts.
MIN_LABELLED_CELL = 26
GUIDE = "#b8bfc9"
DIAGONAL: Spec = {
    "data": {"values": [{"x": 0, "y": 0}, {"x": 1, "y": 1}]},
    "mark": {"type": "line", "color": GUIDE, "strokeDash": [4, 4], "strokeWidth": 1, "aria": False},
    "encoding": {axis: {"field": axis, "type": "quantitative"} for axis in "xy"},
}


def confusion(
    matrix: pl.DataFrame, *, normalize: str = "true", top: int = 25, side: int = 300
) -> Spec:
    keys = keys_of(matrix, "matrix", "y_true", "y_pred", "n")
    cells, classes, total = heat_map(matrix, keys, normalize, top)
    step = max(18, min(84, side // max(len(classes), 1)))
    is_level = max(map(len, classes), default=0) * 6.5 < step
    some = f" ({len(classes)} most confused of {total:,})" if total > len(classes) else ""
    axis = {"domain": False, "ticks": False, **_cut_labels(18), "labelPadding": 6}
    band = {"type": "nominal", "scale": {"domain": classes}}
    shade = _number(
        "share",
        {"true": "Share of row", "pred": "Share of column", "all": "Share"}[normalize],
        scale={"domain": [0, 1], "range": ["#f3f6fb", "#1c4f9c"], "type": "sqrt"},
        legend=None if step >= MIN_LABELLED_CELL else {"format": "%", "gradientLength": 120},
    )
    layers: list[Spec] = [
        {
            "mark": {"type": "rect", "stroke": "white", "strokeWidth": 1.5},
            "encoding": {
                "color": shade,
                "tooltip": [_number("n", "Count", format=","), _tip(shade, ".1%")],
            },
        }
    ]
    if step >= MIN_LABELLED_CELL:
        fits = len(f"{cells['n'].max() or 0:,}") * 6.5 < step  # type: ignore[str-bytes-safe]
        ink = {"condition": {"test": "datum.share > 0.35", "value": "white"}, "value": "#1b2430"}
        layers.append(
            {
                "transform": [{"filter": "datum.n > 0"}],
                "mark": {"type": "text", "fontSize": 13 if step > 70 else 11, "aria": False},
                "encoding": {"text": _number("n", format="," if fits else ".2~s"), "color": ink},
            }
        )
    x_axis = {**axis, "orient": "top", "labelAngle": 0 if is_level else -45}
    chart = {
        "width": {"step": step},
        "height": {"step": step},
        "encoding": {
            "x": {"field": "y_pred", "title": "Predicted", **band, "axis": x_axis},
            "y": {"field": "y_true", "title": f"True{some}", **band, "axis": axis},
        },
        "layer": layers,
    }
    if not keys:
        return {"data": _data(cells), **chart}
    panel = {"field": "group", "type": "nominal", "sort": None, "title": ", ".join(keys)}
    return {"data": _data(cells), "facet": panel, "columns": 3, "spec": chart}


def roc(curve: pl.DataFrame) -> Spec:
    keys, points = _rates(curve, x="fpr", y="recall")
    groups = points.select("group").unique(maintain_order=True)
    start, end = (groups.with_columns(x=corner, y=corner) for corner in (0.0, 1.0))
    points = pl.concat([start, points, end], how="diagonal")
    line = _curve(keys, "False positive rate", "Recall", "linear")
    return _square(thinned(points), [DIAGONAL, line])


def precision_recall(curve: pl.DataFrame) -> Spec:
    keys, points = _rates(curve, x="recall", y="precision")
    start = points.unique("group", keep="first", maintain_order=True).with_columns(x=0.0)
    points = pl.concat([start, points])
    # Precision is not linear between two thresholds. Steps enclose the average precision.
    return _square(thinned(points), [_curve(keys, "Recall", "Precision", "step-before")])


def calibration(table: pl.DataFrame) -> Spec:
    keys = keys_of(table, "calibration", "mean_score", "positive_rate")
    points = grouped(table, keys, x="mean_score", **estimate(table, "positive_rate"))
    shared = {"x": _rate("x", "Mean score"), **_colored(keys)}
    rate = _rate("value", "Share of positives")
    line = {"type": "line", "point": {"size": 30}}
    bars = {"y": _rate("low", rate["title"]), "y2": {"field": "high"}}
    return _square(
        points,
        [
            DIAGONAL,
            {"mark": {"type": "rule", "opacity": 0.5, "aria": False}, "encoding": shared | bars},
            {"mark": line, "encoding": {**shared, "y": rate, "tooltip": _tips(rate)}},
        ],
    )


def trend(result: pl.DataFrame, metric: str) -> Spec:
    keys = [key for key in keys_of(result, "metrics", "period", metric) if key != "period"]
    keys += ["label"] if "label" in result and "label" not in keys else []
    # Clock times are drawn as if in UTC, so that the reader's own zone cannot shift them.
    clock = pl.col("period").cast(pl.Datetime("ms")) if result.schema["period"] == pl.Date else None
    clock = pl.col("period").dt.replace_time_zone(None) if clock is None else clock
    dated = result.drop_nulls("period")
    points = grouped(dated, keys, clock.dt.epoch("ms"), **estimate(result, metric))
    time = {"field": "period", "type": "temporal", "title": None, "scale": {"type": "utc"}}
    value = _number("value", metric, scale={"zero": False}, axis={"tickCount": 5})
    band = {"y": {**value, "field": "low"}, "y2": {"field": "high"}}
    line = {"type": "line", "point": {"size": 20} if dated["period"].n_unique() <= 45 else False}
    return {
        "data": _data(points),
        "width": 420,
        "height": 190,
        "encoding": {"x": {**time, "axis": {"tickCount": 6, "grid": False}}, **_colored(keys)},
        "layer": [
            {"mark": {"type": "area", "opacity": 0.16, "aria": False}, "encoding": band},
            {"mark": line, "encoding": {"y": value, "tooltip": _tips(value)}},
        ],
    }


def segments(result: pl.DataFrame, metric: str, *, color: str | None = None) -> Spec:
    keys = keys_of(result, "metrics", metric)
    if color is not None and color not in keys:
        raise unknown("key", color, keys)
    colored, others = [key for key in keys if key == color], [key for key in keys if key != color]
    points = grouped(result, colored, segment=titled(others), **estimate(result, metric))
    if len(points) > MAX_SEGMENTS:
        raise CmsqlError(
            "The result has {points_count} rows, and a chart can show {limit}. Filter it first, "
            "or use report for a table.",
            points_count=len(points),
            limit=MAX_SEGMENTS,
        )
    groups = points["group"].n_unique()
    value = _number("value", metric, scale={"zero": False}, axis={"tickCount": 6})
    row: Spec = {"field": "segment", "type": "nominal", "title": None, "sort": None}
    row["axis"] = {"domain": False, "ticks": False, **_cut_labels(28), "labelPadding": 8}
    offset = {"yOffset": {"field": "group", "type": "nominal", "sort": None}} if colored else {}
    bars = {"x": {**value, "field": "low"}, "x2": {"field": "high"}}
    dots = {"type": "circle", "size": 50, "opacity": 1}
    return {
        "data": _data(points),
        "width": 340,
        "height": points["segment"].n_unique() * (14 + 8 * groups),
        "encoding": {"y": row, **offset, **_colored(colored)},
        "layer": [
            {"mark": {"type": "rule", "strokeWidth": 1.5, "aria": False}, "encoding": bars},
            {"mark": dots, "encoding": {"x": value, "tooltip": _tips(value)}},
        ],
    }


def _rates(curve: pl.DataFrame, **axes: str) -> tuple[list[str], pl.DataFrame]:
    keys = keys_of(curve, "curve", "threshold", *Counts._fields)
    formulas = {axis: BINARY.by_name[name](Counts.columns()) for axis, name in axes.items()}
    counts = grouped(curve, keys, *map(named, Counts._fields))
    return keys, evaluate(counts.lazy(), formulas).select("group", *axes).drop_nulls().collect()


def _curve(keys: Sequence[str], x: str, y: str, interpolate: str) -> Spec:
    encoding = {"x": _rate("x", x), "y": _rate("y", y), "order": _number("step"), **_colored(keys)}
    return {"mark": {"type": "line", "interpolate": interpolate}, "encoding": encoding}


def _square(points: pl.DataFrame, layers: list[Spec]) -> Spec:
    return {"data": _data(points), "width": SIDE, "height": SIDE, "layer": layers}


def _data(points: pl.DataFrame) -> Spec:
    return {"values": points.to_dicts()}


def _number(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **more}


def _rate(field: str, title: str) -> Spec:
    return _number(field, title, scale={"domain": [0, 1]}, axis={"tickCount": 5})


def _tip(channel: Spec, format: str) -> Spec:
    return _number(channel["field"], channel["title"], format=format)


def _tips(value: Spec) -> list[Spec]:
    return [_tip(value, ".3f"), *(_number(end, end, format=".3f") for end in ("low", "high"))]


def _colored(keys: Sequence[str]) -> Spec:
    # A channel's own title would be pasted into an expression. The legend's stays text.
    legend = {"title": ", ".join(keys), "titleLimit": 0, **_cut_labels(28)}
    color = {"field": "group", "type": "nominal", "sort": None, "legend": legend}
    return {"color": color} if keys else {}


def _cut_labels(length: int) -> Spec:
    """Shorten long labels. Vega's own limit can split an emoji, and then fails."""
    pattern = f"regexp('^(.{{{length}}}).{{2,}}$', 'u')"
    return {
        "labelLimit": 0,
        "labelExpr": f"replace(datum.label, {pattern}, '$1\N{HORIZONTAL ELLIPSIS}')",
    }
