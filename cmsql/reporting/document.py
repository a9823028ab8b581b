"""One HTML page that says how good the models are, where they fail and whether they may ship."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cmsql.extras import report_library
from cmsql.options import Options
from cmsql.sources import Source
from cmsql.table_function import table_function
from cmsql.writing import check_writable, replacing

FRAME = (
    '<iframe sandbox="allow-scripts allow-downloads" width="100%" height="800" srcdoc="{}">'
    "</iframe>"
)


@dataclass(frozen=True)
class Report:
    """A finished page. A notebook shows it in place."""

    html: str = field(repr=False)
    markdown: str = field(repr=False)
    """The verdict, the findings and the main tables, to paste into a pull request."""
    findings: Sequence[str]
    """The sentences that the page leads with."""
    passed: bool
    """False if a rule failed."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, or `markdown` if the name ends in .md."""
        is_markdown = Path(path).suffix.lower() == ".md"
        with replacing(path) as draft:
            draft.write_bytes((self.markdown if is_markdown else self.html).encode())

    def _repr_html_(self) -> str:
        return str(report_library("markupsafe").Markup(FRAME).format(self.html))


@table_function
def report(source: Source, options: Options) -> Report:
    """Evaluate `source` as one HTML page that opens offline, and write it to `output` if given.

    What is not given is inferred: the task from the labels, and the columns `model`, `score`,
    `example`, a date and those to slice by from the source. The first of `metrics` leads.
    `columns` are searched for the worst slices, `rules` are checked as by `check`, and `progress`
    is called with the name of each step. An `output` that ends in .md gets a summary in Markdown.

    >>> import polars as pl
    >>> rows = pl.DataFrame({"y_true": [0, 1, 1, 1], "y_pred": [0, 1, 1, 0]})
    >>> report(rows, metrics="recall").findings
    ['recall is 0.667 (0.208 to 0.939).']
    """
    # Imported here, so that those who never ask for a report never wait for it.
    from cmsql.reporting.evaluation import evaluate
    from cmsql.reporting.markdown import as_markdown
    from cmsql.reporting.page import as_html
    from cmsql.reporting.plan import Plan
    from cmsql.reporting.sections import Contents

    output, progress = options.output, options.progress or (lambda step: None)
    for library in ("jinja2", "vl_convert"):
        report_library(library)
    if output is not None:
        check_writable(output)
    progress("Looking at the columns")
    results = evaluate(Plan.of(source, options.given), progress)
    progress("Drawing")
    contents, passed = Contents.of(results, options.title), results.passed
    findings = list(map(str, contents.findings))
    finished = Report(as_html(contents), as_markdown(contents, passed), findings, passed)
    if output is not None:
        finished.save(output)
    return finished
