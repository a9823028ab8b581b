"""Every table that a report shows, from as few passes over the rows as they allow."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from cmsql.catalogue.forecasts import OVERSHOOT
from cmsql.errors import CmsqlError
from cmsql.gate.measurements import Gate
from cmsql.gate.verdicts import judge
from cmsql.options import options_of
from cmsql.polars_engine.compare.comparison import compare
from cmsql.polars_engine.read.labels import as_label
from cmsql.polars_engine.read.rows import Renamed, named
from cmsql.polars_engine.scores.score_tables import score_metrics
from cmsql.polars_engine.thresholds.calibration import calibration
from cmsql.polars_engine.thresholds.curves import curve
from cmsql.reporting.plan import OPENING, Plan, facts
from cmsql.reporting.tallies import Counted
from cmsql.signatures import taken_by
from cmsql.slice_search.search import worst_slices
from cmsql.sources.public import scan

BASELINE_NAMES = ("baseline", "champion", "control", "production", "prod", "current", "old")
SLICES_PER_GROUP = 5
# Up to this many rows a curve has every score. Past it, quantiles of about as many scores.
EXACT_CURVE_ROWS = 100_000
# Even steps, and finer ones among the top scores, where a rare class has its whole curve.
CURVE_SHARES = sorted({*(i / 200 for i in range(200)), *(1 - 0.93**i for i in range(10, 150))})


@dataclass
class Results:
    counted: Counted
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Results of the table functions. A part that does not apply has none."""
    score_names: list[str] = field(default_factory=list)
    baseline: Any = None
    searched_metric: str = ""
    left_out: list[str] = field(default_factory=list)

    @property
    def plan(self) -> Plan:
        return self.counted.plan

    @property
    def passed(self) -> bool:
        return "checks" not in self.tables or self.tables["checks"]["passed"].all()

    def collect(self, queries: dict[str, pl.LazyFrame]) -> None:
        self.tables.update(zip(queries, pl.collect_all(queries.values()), strict=True))


def evaluate(plan: Plan, progress: Callable[[str], object]) -> Results:
    progress("Counting")
    results = Results(Counted.of(plan))
    steps = {
        "Evaluating the counts": _from_counts,
        "Checking the rules": _check,
        "Comparing the models": _compare,
        "Searching for weak slices": _search,
        "Ranking the scores": _from_scores,
    }
    for name, step in steps.items():
        progress(name)
        step(results)
    return results


def _from_counts(results: Results) -> None:
    counted, plan = results.counted, results.plan
    queries = {"headline": counted.evaluate()}
    if plan.slices:
        queries["segments"] = counted.evaluate(slices=plan.slices)
    if plan.date:
        queries["trend"] = counted.evaluate(**counted.periods)
    if counted.task != "binary":
        queries["classes"] = counted.classes()
    if counted.task != "multilabel":
        queries["confusion"] = counted.confusion()
    results.collect(queries)


def _check(results: Results) -> None:
    """Inferred slices and dates stay out, so that the verdict is the one that `check` gives."""
    plan = results.plan
    if plan.options["rules"] or plan.options["expect"]:
        options = plan.given(*options_of("check")) | plan.prediction
        # `expect` knows a key only by its own name.
        expected = {name for each in plan.options["expect"] for name in each}
        by = [k.column if isinstance(k, Renamed) and k.column in expected else k for k in plan.by]
        options |= {"by": by, "label": plan.label}
        if "baseline" in options:
            options["model"] = plan.model
        results.collect({"checks": judge(Gate.of(plan.source, options))})


def _compare(results: Results) -> None:
    counted, plan = results.counted, results.plan
    if plan.model is None:
        return
    models = results.tables["headline"][plan.model].drop_nulls().unique(maintain_order=True)
    if (given := plan.options.get("baseline")) is not None:
        results.baseline = as_label(given, models.dtype, "baseline")
    elif len(models) > 1:
        usual = (model for model in models if str(model).lower() in BASELINE_NAMES)
        results.baseline = next(usual, models[0])
    else:
        return
    if counted.task == "multilabel":
        results.left_out.append("Differences between models: they need one label for each row.")
        return
    options = plan.given("skip_undefined", *["labels"] * (counted.task != "binary"))
    options |= {"model": plan.model, "baseline": results.baseline}
    # compare takes predictions from any score column that it is given by name.
    can_rank = counted.task == "binary" and (plan.score == "score" or "score" in plan.prediction)
    ranked = [name for name in plan.asked if name == "roc_auc" and can_rank]
    names = [name for name in plan.asked if name in (*counted.names, *ranked)]
    options["metrics"] = names or counted.names
    if plan.example:
        on_rows = taken_by(compare, _on_rows(counted))
        paired = compare(plan.source, by=plan.by[1:], example=plan.example, **options, **on_rows)
        try:
            results.collect({"comparison": paired})
            return
        except CmsqlError as error:
            if plan.given("example"):
                raise
            results.left_out.append(f"Pairing the models by {plan.example}: {error}")
    source, reading = (plan.source, _on_rows) if ranked else (counted.cells, _on_cells)
    options["by"] = (plan.by if ranked else plan.groups)[1:]
    results.collect(
        {"comparison": compare(source, **options, **taken_by(compare, reading(counted)))}
    )


def _search(results: Results) -> None:
    counted, plan = results.counted, results.plan
    ranked = [name for name in counted.names if facts(name).better and facts(name).has_interval]
    if not plan.searched:
        results.left_out.append("Segments and worst slices: there is no column to slice by.")
    elif counted.task == "multilabel":
        results.left_out.append("Worst slices: the search needs one label for each row.")
    elif not ranked:
        results.left_out.append("Worst slices: none of the metrics can rank them.")
    else:
        is_counted = set(plan.searched) <= set(plan.sliced)
        results.searched_metric = ranked[0]
        found = worst_slices(
            counted.cells if is_counted else plan.source,
            columns=plan.searched,
            metric=ranked[0],
            by=plan.groups if is_counted else plan.by,
            top=SLICES_PER_GROUP,
            **(_on_cells(counted) if is_counted else _on_rows(counted)),
        )
        results.collect({"worst": found.filter("significant")})


def _from_scores(results: Results) -> None:
    plan, task = results.plan, results.counted.task
    asked = plan.asked_of_scores
    has_one_score = isinstance(plan.score, str)
    if plan.score is None and not asked:
        return
    if not asked and has_one_score and task != "binary" and not plan.label:
        results.left_out.append(
            f"The column {plan.score}: one score needs a binary task. Name the positive label."
        )
        return
    reading = {**plan.reading, "by": plan.by, "score": plan.score or "score"}
    options = {**reading, **taken_by(score_metrics, plan.measuring), **plan.given("positive")}
    usual = ["roc_auc", "average_precision"] if task == "binary" else ["roc_auc_macro"]
    results.score_names = asked or ([] if plan.asked else usual)
    classes = {} if task == "binary" else {"label": plan.label, **plan.given("labels")}
    queries = {}
    if results.score_names:
        names = results.score_names
        queries["scores"] = score_metrics(plan.source, metrics=names, **classes, **options)
    if task == "binary" and isinstance(plan.score, str):
        thresholds, are_probabilities = _survey(results, plan.score)
        reading |= plan.given("positive")
        queries["curve"] = curve(plan.source, thresholds=thresholds, metrics=[], **reading)
        if are_probabilities:
            queries["calibration"] = calibration(plan.source, confidence=plan.confidence, **reading)
        else:
            results.left_out.append("Calibration: the scores are not all between 0 and 1.")
    results.collect(queries)


def _survey(results: Results, name: str) -> tuple[list[float] | None, bool]:
    """The thresholds to draw curves at, and whether the scores are probabilities."""
    plan, score = results.plan, named(name).cast(pl.Float64).fill_nan(None)
    rows = scan(plan.source, numbers=name, **plan.given(*OPENING))
    step = 1 if plan.given("count") else int(results.counted.cells["n"].sum()) // EXACT_CURVE_ROWS
    quantiles = score.gather_every(max(step, 1)).quantile(CURVE_SHARES)
    is_probability = score.is_between(-OVERSHOOT, 1 + OVERSHOOT).all()
    found, are_probabilities = rows.select(quantiles, ok=is_probability).collect().row(0)
    thresholds = [value for value in found or () if value is not None]
    return thresholds if step and thresholds else None, are_probabilities


def _on_cells(counted: Counted) -> dict[str, Any]:
    return {**counted.options, "positive": True if counted.task == "binary" else None}


def _on_rows(counted: Counted) -> dict[str, Any]:
    plan = counted.plan
    positive = {"positive": 1, **plan.given("positive")} if counted.task == "binary" else {}
    return plan.reading | plan.prediction | plan.measuring | positive
