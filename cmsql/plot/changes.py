"""The chart of `explain_change`."""

import polars as pl

from cmsql.plot.channels import Spec, number, rounded, tooltip
from cmsql.plot.points import as_text, grouped, keys_of, with_short

SIGNED = "+.4f"
OTHERS = "(all others)"


def contributions(explained: pl.DataFrame, *, top: int = 12) -> Spec:
    *keys, across = keys_of(explained, "explain_change", "baseline_share", "mix", "rate")
    size = pl.col("contribution").abs()
    points = grouped(explained, keys, "mix", "rate", "contribution", segment=as_text(across))
    panel = pl.col("group").rle_id()
    is_shown = size.fill_null(0).rank("ordinal", descending=True).over("group") <= top
    points = (
        points.group_by(
            panel.alias("panel"),
            "group",
            is_other=~is_shown,
            segment=pl.when(is_shown).then("segment").otherwise(pl.lit(OTHERS)),
        )
        .agg(pl.when(size.count() > 0).then(pl.col("mix", "rate", "contribution").sum()))
        .sort("panel", "is_other", "contribution", "segment")
    )
    lines = {name.title(): rounded(name, SIGNED) for name in ("mix", "rate", "contribution")}
    transforms, tip = tooltip([], {"Segment": "datum.segment", **lines})
    row: Spec = {"field": "segment_short", "type": "nominal", "title": None, "sort": None}
    row["axis"] = {"domain": False, "ticks": False, "labelLimit": 0, "labelPadding": 8}
    title = "Part of the change (the tick is their sum)"
    bars = {
        "transform": [{"fold": ["mix", "rate"], "as": ["part", "size"]}, *transforms],
        "mark": {"type": "bar", "height": {"band": 0.7}},
        "encoding": {
            "x": number("size", title, stack="zero", axis={"tickCount": 6}),
            "color": {"field": "part", "type": "nominal", "title": None},
            **tip,
        },
    }
    sums = {
        "mark": {"type": "tick", "color": "#1b2430", "thickness": 2, "aria": False},
        "encoding": {"x": number("contribution", title)},
    }
    return {
        "data": {"values": with_short(points, "segment").to_dicts()},
        "facet": {"field": "group", "type": "nominal", "sort": None, "title": None},
        "columns": 2,
        "resolve": {"scale": {"y": "independent"}},
        "spec": {
            "width": 300,
            "height": {"step": 22},
            "encoding": {"y": row},
            "layer": [bars, sums],
        },
    }
