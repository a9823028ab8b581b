"""The parts that charts share: axes, colours and tooltips, as Vega-Lite."""

from collections.abc import Sequence
from itertools import count
from typing import Any

Spec = dict[str, Any]

# Marks the layer that only answers the pointer.
HOVER = "hover"
# Charts that are combined must not share the name of a selection.
_SELECTIONS = count()
RATE = ".3f"
COUNT = ",.1~f"


def number(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **more}


def rate(field: str, title: str) -> Spec:
    return number(field, title, scale={"domain": [0, 1]}, axis={"tickCount": 5})


def colored(keys: Sequence[str]) -> Spec:
    # A channel's own title would be pasted into an expression. The legend's stays text.
    legend = {"title": ", ".join(keys), "titleLimit": 0, "labelLimit": 0}
    color = {"field": "group_short", "type": "nominal", "sort": None, "legend": legend}
    return {"color": color} if keys else {}


def rounded(field: str, format: str = RATE) -> str:
    """An expression for a number as a tooltip shows it."""
    return f"(isValid(datum.{field}) ? format(datum.{field}, '{format}') : 'undefined')"


def with_interval(field: str, low: str = "low", high: str = "high", format: str = RATE) -> str:
    """As `rounded`, and then its interval if it has one."""
    ends = f"' (' + {rounded(low, format)} + ' to ' + {rounded(high, format)} + ')'"
    return f"{rounded(field, format)} + (isValid(datum.{low}) ? {ends} : '')"


def tooltip(keys: Sequence[str], lines: dict[str, str]) -> tuple[list[Spec], Spec]:
    """The transforms and the channel for a tooltip. `lines` are our titles with expressions."""
    shown = ({"Group": "datum.group"} if keys else {}) | lines
    entries = ", ".join(f"'{title}': {text}" for title, text in shown.items())
    # Vega-Lite's own list of fields shows text as undefined for a nearest point, whose datum is a
    # mark that holds the row.
    channel = {"value": {"expr": "(datum.datum || datum).tip"}}
    return [{"calculate": f"{{{entries}}}", "as": "tip"}], {"tooltip": channel}


def nearest(keys: Sequence[str], x: Spec, y: Spec, lines: dict[str, str], *only: str) -> Spec:
    """A layer that marks the point nearest to the pointer or a touch, and shows its tooltip.

    A line's own tooltip would show its first point wherever the pointer is. `only` are
    expressions that a point must meet.
    """
    transforms, tip = tooltip(keys, lines)
    select = {"type": "point", "nearest": True, "on": "pointermove, pointerdown"}
    name = f"{HOVER}_{next(_SELECTIONS)}"
    is_nearest = {"param": name, "empty": False, "value": 1}
    layer = {
        "transform": [*({"filter": condition} for condition in only), *transforms],
        "params": [{"name": name, "select": select | {"clear": "pointerleave"}}],
        "mark": {"type": "circle", "size": 70, "aria": False},
        "encoding": {
            **{"x": x, "y": y, **colored(keys), **tip},
            "opacity": {"condition": is_nearest, "value": 0},
        },
    }
    # Unless it is nested, Altair moves the selection to the whole chart, where it fails.
    return {"description": HOVER, "layer": [layer]}


def without_hover(spec: Any) -> Any:
    """`spec` without the layers of `nearest`, which would be most of a picture's size."""
    if isinstance(spec, list):
        return [without_hover(part) for part in spec if not _is_hover(part)]
    if not isinstance(spec, dict):
        return spec
    return {k: v if k in ("data", "datasets") else without_hover(v) for k, v in spec.items()}


def _is_hover(part: object) -> bool:
    return isinstance(part, dict) and part.get("description") == HOVER
