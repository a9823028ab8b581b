"""What the scores add to a report: their metrics, curves, gains and calibration."""

from typing import Any

import polars as pl

from cmsql.catalogue.forecasts import OVERSHOOT
from cmsql.polars_engine.read.class_scores import classes_of
from cmsql.polars_engine.read.labels import as_label, as_labels, plain_type
from cmsql.polars_engine.read.rows import named, number
from cmsql.polars_engine.read.vectors import score_list, score_type
from cmsql.polars_engine.scores.score_tables import score_metrics
from cmsql.polars_engine.thresholds.calibration import calibration
from cmsql.polars_engine.thresholds.curves import curve
from cmsql.polars_engine.thresholds.gains import gains
from cmsql.reporting.plan import Calls, Plan
from cmsql.reporting.results import Results
from cmsql.request.tasks import is_of_scores
from cmsql.signatures import listed

# Up to this many rows a curve has every score. Past it, quantiles of about as many scores.
EXACT_CURVE_ROWS = 100_000
# Even steps, and finer ones among the top scores, where a rare class has its whole curve.
CURVE_SHARES = sorted({*(i / 200 for i in range(200)), *(1 - 0.93**i for i in range(10, 150))})
CURVE_METRICS = ["precision", "recall", "fpr", "f1", "selection_rate"]
GAINS_SHARES = [0.01, 0.02, *(i / 20 for i in range(1, 21))]
# With more classes than this, there are no curves.
MAX_CURVE_CLASSES = 100
TOP_LABEL = "top_label_calibration_error"


def rank_scores(results: Results) -> None:
    plan, task = results.plan, results.counted.task
    if "score" not in plan.options:
        results.left_out.append("Curves and calibration: there is no column of scores.")
        return
    asked, names = list(filter(is_of_scores, plan.asked)), plan.scores
    of_classes, is_long = plan.has_class_scores, "label" in plan.options
    if not (asked or task == "binary" or of_classes or is_long):
        results.left_out.append(
            f"The column {names[0]}: one score needs a binary task. Name the positive label."
        )
        return
    calls = _of_positive(plan) if task == "binary" and of_classes else plan.of_scores
    thresholds, are_probabilities = _survey(results, names)
    usual = ["roc_auc", "average_precision"] if task == "binary" else ["roc_auc_macro"]
    usual += [TOP_LABEL] * (task == "multiclass" and are_probabilities)
    results.score_names = asked or ([] if plan.asked else usual)
    queries = {}
    if results.score_names:
        bins = plan.named("bins")
        queries["scores"] = calls(score_metrics, metrics=results.score_names, **bins)
    if is_long or not (task == "binary" or of_classes):
        results.left_out.append("Curves: they need a binary task, or a score for each class.")
    elif task != "binary" and results.tables["classes"]["label"].n_unique() > MAX_CURVE_CLASSES:
        results.left_out.append(f"Curves: there are more than {MAX_CURVE_CLASSES} classes.")
    else:
        queries |= _curves(results, calls, thresholds, are_probabilities)
    results.collect(**queries)


def _of_positive(plan: Plan) -> Calls:
    """Calls on the positive label's own score, where each class has one."""
    options, schema = plan.options, plan.rows.collect_schema()
    columns, labels = listed(options["score"]), options.get("labels")
    dtype = plain_type(schema[options.get("y_true", "y_true")])
    is_wide = len(columns) > 1
    classes = classes_of(columns, labels, dtype) if is_wide else as_labels(labels or [0, 1], dtype)
    place = classes.index_of(as_label(options.get("positive", 1), dtype, "positive")) or 0
    if is_wide:
        return Calls(plan.rows, {**plan.of_scores.options, "score": columns[place], "labels": None})
    own = {n: score_list(named(n), schema[n], n).list.get(place) for n in plan.scores}
    return Calls(plan.rows.with_columns(**own), {**plan.of_scores.options, "labels": None})


def _curves(
    results: Results, calls: Calls, thresholds: list[float] | None, are_probabilities: bool
) -> dict[str, pl.LazyFrame]:
    plan = results.plan
    # Intervals that allow for clusters would need each cluster's counts at each threshold.
    plain: dict[str, Any] = dict.fromkeys(["cluster", "confidence"] * ("cluster" in plan.options))
    if plain:
        results.left_out.append("Intervals on curves and gains: the rows come in clusters.")
    queries = {"curve": calls(curve, thresholds=thresholds, metrics=CURVE_METRICS, **plain)}
    if results.counted.task == "binary":
        queries["gains"] = calls(gains, shares=GAINS_SHARES, **plain)
    if are_probabilities:
        queries["calibration"] = calls(calibration, bins=plan.options.get("calibration_bins"))
    else:
        results.left_out.append("Calibration: the scores are not all between 0 and 1.")
    return queries


def _survey(results: Results, names: list[str]) -> tuple[list[float] | None, bool]:
    """The thresholds to draw curves at, and whether the scores are probabilities."""
    plan, schema = results.plan, results.plan.rows.collect_schema()

    def numbers(name: str) -> pl.LazyFrame:
        value, dtype = named(name), schema[name]
        if score_type(dtype) is None:
            return plan.rows.select(score=number(value, dtype, name).cast(pl.Float64))
        items = score_list(value, dtype, name).explode(empty_as_null=False)
        return plan.rows.select(score=items.cast(pl.Float64))

    score, size = pl.col("score"), int(results.counted.cells["n"].sum())
    if results.counted.task != "binary":
        size *= results.tables["classes"]["label"].n_unique()
    step = 0 if "count" in plan.options else size // EXACT_CURVE_ROWS
    quantiles = score.gather_every(max(step, 1)).quantile(CURVE_SHARES)
    is_probability = score.is_between(-OVERSHOOT, 1 + OVERSHOOT).all()
    scores = pl.concat(map(numbers, names))
    found, are_probabilities = scores.select(quantiles, ok=is_probability).collect().row(0)
    thresholds = [value for value in found or () if value is not None]
    return thresholds if step and thresholds else None, are_probabilities
