"""A report as one HTML page."""

import gzip
import json
from base64 import b64encode
from functools import cache
from typing import Any

import cmsql
from cmsql.extras import report_library
from cmsql.plot.channels import Spec
from cmsql.plot.images import PALETTE, as_json, chart_library
from cmsql.reporting.sections import Contents


def as_html(contents: Contents) -> str:
    has_charts = any(section.figures for section in contents.sections)
    html: str = _template().render(
        **vars(contents),
        library=chart_library() if has_charts else "",
        palette=PALETTE,
        version=cmsql.__version__,
    )
    return html


def _packed(spec: Spec) -> str:
    """A chart's points are most of a page. So they are rounded and compressed."""
    text = json.dumps(json.loads(as_json(spec), parse_float=_short), separators=(",", ":"))
    return b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _short(text: str) -> float:
    """A rate or a threshold with the six digits that a tooltip shows at most."""
    value = float(text)
    return float(f"{value:.6g}") if abs(value) < 1 else value


@cache
def _template() -> Any:
    jinja2 = report_library("jinja2")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cmsql", "reporting/templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["packed"] = _packed
    return environment.get_template("page.html")
