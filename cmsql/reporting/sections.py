"""What a report holds, in order, whatever it is then written as."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cmsql.plot.images import PALETTE
from cmsql.polars_engine.counts.cells import DEFAULT_THRESHOLD
from cmsql.reporting.findings import Finding, findings
from cmsql.reporting.formatting import Table, counted, text
from cmsql.reporting.page_charts import FEW_CLASSES, MAX_CLASSES, Charts, Figure
from cmsql.reporting.page_tables import Tables, meaning
from cmsql.reporting.results import Results
from cmsql.signatures import listed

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


@dataclass(frozen=True)
class Contents:
    title: str
    facts: list[str]
    """What was evaluated, in a few words each."""
    findings: list[Finding]
    sections: list[Section]
    left_out: list[str]
    glossary: dict[str, str]

    @classmethod
    def of(cls, results: Results, title: str | None) -> "Contents":
        tables, name = Tables(results), results.plan.name
        leading, sections = findings(tables), list(_sections(tables))
        return cls(
            title or (f"Evaluation of {name}" if name else "Evaluation"),
            *(list(_facts(results)), leading, sections),
            [*results.left_out, *_left_out(results)],
            {name: meaning(name) for name in results.names},
        )


def _sections(tables: Tables) -> Iterator[Section]:
    results, charts = tables.results, Charts(tables)
    plan, found, level = results.plan, results.tables, f"{100 * results.plan.confidence:g}%"
    yield Section("headline", "Metrics", f"With {level} intervals.", [tables.headline()])
    if "checks" in found:
        yield Section("checks", "Checks", "", list(tables.checks()))
    if compared := list(tables.comparisons()):
        yield Section("differences", "Differences", _about_pairs(results), compared)
    if len(found.get("worst", ())):
        intro = (
            f"Where {results.counted.watched} is worse than elsewhere by more than luck explains. "
            f"Searched: {', '.join(plan.searched)}."
        )
        yield Section("worst", "Worst slices", intro, [tables.worst()])
    if "segments" in found:
        intro = f"Bars show the {level} interval."
        yield Section("segments", "Segments", intro, list(tables.segments()))
    if "classes" in found:
        intro = "Each against the rest, the weakest first."
        yield Section("classes", "Classes", intro, [tables.classes()])
    if "confusion" in found:
        classes, figures = results.class_count, list(charts.confusion())
        pairs = [tables.confused_pairs()] if classes > 2 and len(tables.errors) else []
        layout = "beside" if pairs and len(figures) == 1 else "wide" * (classes > FEW_CLASSES)
        weight = plan.options.get("weight")
        scale = f"Sums of {weight}" if weight else "Counts of examples"
        intro = f"{scale}, shaded by their share of the true class."
        yield Section("confusion", "Confusion", intro, pairs, figures, layout=layout)
    if _has_trend(results):
        periods = results.counted.periods
        period = PERIOD_NAMES[periods["every"]]
        pooled = (
            f", pooled over {counted(periods['rolling'], period)}" if "rolling" in periods else ""
        )
        intro = f"For each {period} of the column {plan.date}{pooled}, with {level} bands."
        drops, figures = list(tables.drops()), list(charts.trends())
        yield Section("trends", "Trends", intro, drops, figures, charts.legend(), "wide")
    if "curve" in found:
        intro = f"Over the thresholds of {', '.join(plan.scores)}."
        if results.counted.task == "binary":
            points, figures = [tables.operating_points()], list(charts.curves())
            yield Section("curves", "Curves", intro, points, figures, charts.legend(), "wide")
        else:
            intro, figures = f"Each class against the rest. {intro}", list(charts.class_curves())
            yield Section("curves", "Curves", intro, (), figures, charts.drawn_classes())


def _about_pairs(results: Results) -> str:
    intro, rows = f"Each model against {text(results.baseline)}", results.rows("comparison")
    if not any(row["n_paired"] for row in rows):
        if "cluster" in results.plan.options:
            return f"{intro}, allowing for the clusters that they share."
        return f"{intro}, as independent samples. Name the column of example ids for a paired test."
    unpaired = sum(row["n_unpaired"] for row in rows if row["metric"] == rows[0]["metric"])
    apart = f" Seen by only one of a pair, and left out: {unpaired:,}." if unpaired else ""
    return f"{intro}, on the examples that both predicted.{apart}"


def _facts(results: Results) -> Iterator[str]:
    plan, cells, task = results.plan, results.counted.cells, results.counted.task
    options, classes = plan.options, counted(results.class_count, "class", "classes")
    yield counted(int(results.tables["headline"]["n"].sum()), "prediction")
    yield task if task == "binary" else f"{task}, {classes}"
    if plan.model:
        yield counted(cells[plan.model].n_unique(), "model")
    if plan.date and cells["period"].count() and "every" not in options:
        yield " to ".join(dict.fromkeys(map(str, (cells["period"].min(), cells["period"].max()))))
    if "positive" in options:
        yield f"positive: {text(options['positive'])}"
    if "score" in plan.prediction:
        cut = options.get("threshold", DEFAULT_THRESHOLD)
        is_cut = "threshold" in options or not plan.has_class_scores
        yield f"{listed(options['score'])[0]} >= {cut}" if is_cut else "by the highest score"
    if "weight" in options:
        yield f"weighted by {options['weight']}"
    if "cluster" in options:
        yield f"clustered by {', '.join(listed(options['cluster']))}"
    if options.get("missing_pred") == "wrong":
        yield "no prediction counts as wrong"
    if "where" in plan.given:
        yield f"where {plan.given['where']}"


def _left_out(results: Results) -> Iterator[str]:
    plan, headline, cells = results.plan, results.tables["headline"], results.counted.cells
    if missing := int(headline["n_missing"].sum()):
        yield f"{counted(missing, 'row')} with a missing label, prediction or weight."
    if "scores" in results.tables and (missing := int(results.tables["scores"]["n_missing"].sum())):
        yield f"From curves and metrics of scores: {counted(missing, 'row')} with a missing value."
    if plan.options.get("missing_pred") == "wrong" and results.counted.task == "multiclass":
        yield "From matrices and mistakes: the rows without a prediction."
    if "weight" in plan.options:
        yield "Any row that weighs 0."
    if "where" in plan.given:
        yield "The rows that do not meet the condition at the top."
    if len(headline) > len(PALETTE):
        yield f"Of {len(headline):,} groups, charts show the {len(PALETTE)} largest."
    if "confusion" in results.tables and (classes := results.class_count) > MAX_CLASSES:
        yield f"Of {classes:,} classes, a matrix shows the {MAX_CLASSES} most confused."
    if not _has_trend(results):
        yield f"Trends: there is {'only one period' if plan.date else 'no column of dates'}."
    elif undated := int(cells.filter(cells["period"].is_null())["n"].sum()):
        yield f"From trends: {counted(undated, 'row')} without a date."
    if results.counted.task == "multiclass" and results.class_count == 2:
        yield "Binary metrics: the positive label was not named."
    if "checks" not in results.tables:
        yield "A verdict: no rules were given."
    if plan.unused:
        yield f"Columns that were not used: {', '.join(plan.unused)}."


def _has_trend(results: Results) -> bool:
    return (
        "trend" in results.tables and results.tables["trend"]["period"].drop_nulls().n_unique() > 1
    )
