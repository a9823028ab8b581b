"""The page: its sections in order, filled into the template."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import cmsql
from cmsql.extras import report_library
from cmsql.plot.images import PALETTE
from cmsql.reporting.evaluation import Results
from cmsql.reporting.findings import findings
from cmsql.reporting.formatting import Table, counted, text
from cmsql.reporting.page_charts import FEW_CLASSES, MAX_CLASSES, Charts, Figure
from cmsql.reporting.page_tables import Tables, meaning

PERIOD_NAMES = {
    "1h": "hour",
    "1d": "day",
    "1w": "week",
    "1mo": "month",
    "1q": "quarter",
    "1y": "year",
}


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    intro: str = ""
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    legend: Sequence[str] = ()
    layout: str = ""


def render(results: Results, title: str | None) -> tuple[str, list[str]]:
    """The page, and the sentences that it leads with."""
    tables = Tables(results)
    leading, sections = findings(tables), list(_sections(tables))
    html = _template().render(
        title=title
        or (f"Evaluation of {results.plan.name}" if results.plan.name else "Evaluation"),
        facts=list(_facts(results)),
        findings=leading,
        sections=sections,
        left_out=[*results.left_out, *_left_out(tables)],
        glossary={name: meaning(name) for name in tables.headline_names},
        palette=PALETTE,
        version=cmsql.__version__,
    )
    return html, list(map(str, leading))


def _sections(tables: Tables) -> Iterator[Section]:
    results, charts = tables.results, Charts(tables)
    plan, found, level = results.plan, results.tables, f"{100 * results.plan.confidence:g}%"
    yield Section("headline", "Metrics", f"With {level} intervals.", [tables.headline()])
    if "checks" in found:
        yield Section("checks", "Checks", "", list(tables.checks()))
    if "comparison" in found:
        yield Section("differences", "Differences", _about_pairs(results), [tables.comparison()])
    if len(found.get("worst", ())):
        intro = (
            f"Where {results.searched_metric} is worse than elsewhere by more than luck explains. "
            f"Searched: {', '.join(plan.searched)}."
        )
        yield Section("worst", "Worst slices", intro, [tables.worst()])
    if "segments" in found:
        intro = f"Bars show the {level} interval. Click a heading to sort."
        yield Section("segments", "Segments", intro, list(tables.segments()))
    if "classes" in found:
        intro = "Each against the rest, the weakest first."
        yield Section("classes", "Classes", intro, [tables.classes()])
    if "confusion" in found:
        classes, figures = _class_count(results), list(charts.confusion())
        pairs = [tables.confused_pairs()] if classes > 2 and len(tables.confused) else []
        layout = "beside" if pairs and len(figures) == 1 else "wide" * (classes > FEW_CLASSES)
        intro = "Counts of examples, shaded by their share of the true class."
        yield Section("confusion", "Confusion", intro, pairs, figures, layout=layout)
    if _has_trend(results):
        periods = results.counted.periods
        period = PERIOD_NAMES[periods["every"]]
        pooled = (
            f", pooled over {counted(periods['rolling'], period)}" if "rolling" in periods else ""
        )
        intro = f"For each {period} of the column {plan.date}{pooled}, with {level} bands."
        yield Section("trends", "Trends", intro, (), list(charts.trends()), charts.legend(), "wide")
    if "curve" in found:
        intro = f"From the column {plan.score}, over its thresholds."
        yield Section("curves", "Curves", intro, (), list(charts.curves()), charts.legend())


def _about_pairs(results: Results) -> str:
    intro, rows = f"Each model against {text(results.baseline)}", results.tables["comparison"]
    if not rows["n_paired"].sum():
        return f"{intro}, as independent samples. Name the column of example ids for a paired test."
    unpaired = int(rows.filter(metric=rows["metric"][0])["n_unpaired"].sum())
    apart = f" Seen by only one of a pair, and left out: {unpaired:,}." if unpaired else ""
    return f"{intro}, on the examples that both predicted.{apart}"


def _facts(results: Results) -> Iterator[str]:
    """What was evaluated, in a few words each."""
    plan, cells, task = results.plan, results.counted.cells, results.counted.task
    yield counted(int(results.tables["headline"]["n"].sum()), "prediction")
    yield (
        task
        if task == "binary"
        else f"{task}, {counted(_class_count(results), 'class', 'classes')}"
    )
    if plan.model:
        yield counted(cells[plan.model].n_unique(), "model")
    if plan.date and cells["period"].count() and not plan.given("every"):
        yield " to ".join(dict.fromkeys(map(str, (cells["period"].min(), cells["period"].max()))))
    if (positive := plan.options.get("positive")) is not None:
        yield f"positive: {text(positive)}"
    if "threshold" in plan.prediction:
        yield "{score} >= {threshold}".format(**plan.prediction)
    if weight := plan.options.get("weight"):
        yield f"weighted by {weight}"
    if (where := plan.options.get("where")) is not None:
        yield f"where {where}"


def _left_out(tables: Tables) -> Iterator[str]:
    results = tables.results
    plan, headline = results.plan, results.tables["headline"]
    if missing := int(headline["n_missing"].sum()):
        yield f"{counted(missing, 'row')} with a missing label, prediction or weight."
    if "scores" in results.tables and (missing := int(results.tables["scores"]["n_missing"].sum())):
        yield f"From curves and metrics of scores: {counted(missing, 'row')} with a missing value."
    if len(headline) > len(PALETTE):
        yield f"Of {len(headline):,} groups, charts show the {len(PALETTE)} largest."
    if "confusion" in results.tables and (classes := _class_count(results)) > MAX_CLASSES:
        yield f"Of {classes:,} classes, a matrix shows the {MAX_CLASSES} most confused."
    if not _has_trend(results):
        yield f"Trends: there is {'only one period' if plan.date else 'no column of dates'}."
    elif undated := int(
        results.counted.cells.filter(results.counted.cells["period"].is_null())["n"].sum()
    ):
        yield f"From trends: {counted(undated, 'row')} without a date."
    if "curve" not in results.tables:
        if results.counted.task == "binary":
            yield "Curves: there is no column of scores."
        elif results.counted.task == "multiclass" and _class_count(results) == 2:
            yield "Binary metrics and curves: the positive label was not named."
        else:
            yield "Curves: they need a binary task."
    if plan.unused:
        yield f"Columns that were not used: {', '.join(plan.unused)}."


def _class_count(results: Results) -> int:
    return results.tables["classes"]["label"].n_unique() if "classes" in results.tables else 2


def _has_trend(results: Results) -> bool:
    return (
        "trend" in results.tables and results.tables["trend"]["period"].drop_nulls().n_unique() > 1
    )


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
    return environment.get_template("page.html")
