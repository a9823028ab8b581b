"""One HTML page that says how good the models are, where they fail and whether they may ship."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from cmsql.extras import report_library
from cmsql.options import Options
from cmsql.signatures import table_function
from cmsql.sources import Source
from cmsql.writing import check_writable, replacing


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


@table_function
def report(source: Source, options: Options) -> Report:
    """Evaluate `source` as one HTML page that opens offline, and write it to `output` if given.

    What is not given is inferred: the task from the labels, and the columns `model`, `score`,
    `example`, a date and those to slice by from the source. The first of `metrics` leads.
    `columns` are searched for the worst slices, `rules` are checked as by `check`, and `progress`
    is called with the name of each step.

    >>> import polars as pl
    >>> rows = pl.DataFrame({"y_true": [0, 1, 1, 1], "y_pred": [0, 1, 1, 0]})
    >>> report(rows, metrics="recall").findings
    ['recall is 0.667 (0.208 to 0.939).']
    """
    # Imported here, so that those who never ask for a report never wait for it.
    from cmsql.reporting.evaluation import evaluate
    from cmsql.reporting.page import render
    from cmsql.reporting.plan import Plan

    output, progress = options.output, options.progress or (lambda step: None)
    for library in ("jinja2", "vl_convert"):
        report_library(library)
    if output is not None:
        check_writable(output)
    progress("Looking at the columns")
    results = evaluate(Plan.of(source, options.given), progress)
    progress("Drawing")
    html, findings = render(results, options.title)
    finished = Report(html, findings, results.passed)
    if output is not None:
        finished.save(output)
    return finished
