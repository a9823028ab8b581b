"""One HTML page that says how good the models are, where they fail and whether they may ship."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Unpack

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.extras import report_library
from cmsql.guards import cause_of
from cmsql.polars_engine.counts.count_tables import Options
from cmsql.polars_engine.read.labels import Label
from cmsql.polars_engine.read.rows import check_options
from cmsql.sources import Source
from cmsql.writing import check_writable, replacing


class ReportOptions(Options, total=False):
    """The options of the functions that a report calls."""

    y_pred: str | None
    score: str | Sequence[str] | None
    threshold: float | None
    positive: Label | None
    labels: Sequence[Label] | None
    label: str | None
    skip_undefined: bool
    model: str | None
    baseline: Label | None
    example: str | None
    columns: str | Sequence[str] | None
    rules: str | Sequence[str] | None
    rule_file: str | os.PathLike[str] | None


@dataclass(frozen=True)
class Report:
    """A finished page. A notebook shows it in place."""

    html: str = field(repr=False)
    findings: Sequence[str]
    """The sentences that the page leads with."""
    passed: bool
    """False if a rule failed."""

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as draft:
            draft.write_bytes(self.html.encode())

    def _repr_html_(self) -> str:
        frame = '<iframe sandbox="allow-scripts" width="100%" height="800" srcdoc="{}"></iframe>'
        return str(report_library("markupsafe").Markup(frame).format(self.html))


def report(
    source: Source,
    *,
    output: str | os.PathLike[str] | None = None,
    title: str | None = None,
    progress: Callable[[str], object] = lambda step: None,
    **options: Unpack[ReportOptions],
) -> Report:
    """Evaluate `source` as one HTML page that opens offline, and write it to `output` if given.

    What is not given is inferred: the task from the labels, and the columns `model`, `score`,
    `example`, a date and those to slice by from the source. The first of `metrics` leads.
    `columns` are searched for the worst slices, `rules` are checked as by `check`, and `progress`
    is called with the name of each step.

    >>> rows = pl.DataFrame({"y_true": [0, 1, 1, 1], "y_pred": [0, 1, 1, 0]})
    >>> report(rows, metrics="recall").findings
    ['recall is 0.667 (0.208 to 0.939).']
    """
    # Imported here, so that those who never ask for a report never wait for it.
    from cmsql.reporting.evaluation import evaluate
    from cmsql.reporting.page import render
    from cmsql.reporting.plan import Plan

    check_options(report, options, ReportOptions)
    for library in ("jinja2", "vl_convert"):
        report_library(library)
    if output is not None:
        check_writable(output)
    progress("Looking at the columns")
    try:
        results = evaluate(Plan.of(source, options), progress)
    except pl.exceptions.PolarsError as error:
        if cause := cause_of(error):
            raise CmsqlError(cause) from error
        raise
    progress("Drawing")
    html, findings = render(results, title)
    finished = Report(html, findings, results.passed)
    if output is not None:
        finished.save(output)
    return finished
