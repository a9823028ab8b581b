"""Charts drawn as SVG, PNG or a page, with no browser and no network."""

import json
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from cmsql.errors import CmsqlError
from cmsql.extras import report_library
from cmsql.plot.channels import Spec, without_hover
from cmsql.writing import replacing

SUFFIXES = (".html", ".png", ".svg")
# Dark enough for thin lines. The first ones differ most.
PALETTE = (
    *("#2563c9", "#e07b1a", "#1b9e85", "#b5449a", "#6b7280"),
    *("#a88400", "#56b4e9", "#c23b3b", "#6f4bc4", "#6a9a23"),
)
THEME: Spec = {
    # The drawing library measures text in a font of Arial's widths.
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "view": {"stroke": None},
    "mark": {"color": PALETTE[0]},
    "line": {"strokeWidth": 1.8},
    "range": {"category": list(PALETTE)},
    "axis": {
        **dict.fromkeys(("domainColor", "tickColor"), "#cfd5dd"),
        **dict.fromkeys(("labelColor", "titleColor"), "#4b5665"),
        **{"gridColor": "#eceff3", "labelFontSize": 11, "titleFontSize": 12, "titlePadding": 8},
    },
    "legend": {"labelFontSize": 11, "labelColor": "#4b5665", "titleColor": "#4b5665"},
    "header": {"labelFontSize": 13, "labelFontWeight": "bold", "titleColor": "#4b5665"},
}
PAGE = """<!doctype html><meta charset="utf-8"><title>Chart</title><link rel="icon" href="data:,">
<div id="chart"></div><script>{library}</script>
<script>vegaEmbed("#chart", {spec}, {{renderer: "svg", actions: false}})</script>"""
# A character that XML forbids aborts the whole process inside the library. Those are spelt out.
_ESCAPES = re.compile(r"\\(?:\\|(u00[01]|[bfnr]|u202[89]|ufff[ef]))")
# Labels that Vega takes for parts of JavaScript. They get a space of no width.
_RESERVED = re.compile(
    r'(?<!\\)"(if|constructor|to(?:Locale)?String|valueOf|hasOwnProperty|isPrototypeOf'
    r'|propertyIsEnumerable|__\w+__)"'
)


def save(chart: Any, path: str | os.PathLike[str]) -> None:
    """Write a chart as `.svg`, `.png` or an `.html` page with tooltips that opens offline."""
    check_chart_path(path)
    suffix = Path(path).suffix.lower()
    spec = chart if isinstance(chart, dict) else chart.to_dict(validate=False)
    if suffix == ".png":
        content = report_library("vl_convert").svg_to_png(svg(spec), scale=2)
    elif suffix == ".svg":
        content = svg(spec).encode()
    else:
        content = PAGE.format(library=chart_library(), spec=as_json(spec)).encode()
    with replacing(path) as partial:
        partial.write_bytes(content)


def check_chart_path(path: str | os.PathLike[str]) -> None:
    """Refuse, before the work, a chart that could not be drawn."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise CmsqlError(
            "Cannot save a chart as {path!r}. End it in {suffixes}.",
            path=str(path),
            suffixes=", ".join(SUFFIXES),
        )
    report_library("vl_convert")


def svg(spec: Spec) -> str:
    drawn: str = report_library("vl_convert").vegalite_to_svg(as_json(without_hover(spec)))
    return drawn


@cache
def chart_library() -> str:
    """The script that defines `vegaEmbed` in a page."""
    script: str = report_library("vl_convert").javascript_bundle()
    return script


def as_json(spec: Spec) -> str:
    """`spec` with our theme, as text that is safe for Vega and inside a page's script."""
    themed = {**spec, "config": THEME | spec.get("config", {})}
    text = _ESCAPES.sub(lambda found: "\\" * bool(found[1]) + found[0], json.dumps(themed))
    return _RESERVED.sub(r'"\1\\u200b"', text).replace("<", "\\u003c")
