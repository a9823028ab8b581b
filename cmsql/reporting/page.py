"""A report as one HTML page."""

import gzip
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
    """A chart's points are most of a page. Compressed, they take a fifth of the room."""
    return b64encode(gzip.compress(as_json(spec).encode(), compresslevel=6, mtime=0)).decode()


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
