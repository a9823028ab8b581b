"""Each model against the baseline, in all and in each segment, and what may be said of that."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.polars_engine.compare.comparison import compare
from cmsql.polars_engine.read.labels import as_label
from cmsql.reporting.plan import facts
from cmsql.reporting.results import Results
from cmsql.reporting.tallies import NEED_EXAMPLES, SEGMENT, SLICE, Counted, by_segment
from cmsql.request.comparisons import Asked
from cmsql.request.tasks import Task, is_of_scores
from cmsql.signatures import options_for

BASELINE_NAMES = ("baseline", "champion", "control", "production", "prod", "current", "old")


def compare_models(results: Results) -> None:
    plan = results.plan
    if plan.model is None:
        return
    models = results.tables["headline"][plan.model].drop_nulls().unique(maintain_order=True)
    if "baseline" not in plan.options and len(models) < 2:
        return
    if (counted := results.counted.of_examples) is None:
        results.left_out.append(f"Differences: {NEED_EXAMPLES}")
        return
    usual = (model for model in models if str(model).lower() in BASELINE_NAMES)
    first = next(iter(plan.options.get("models", models)))
    baseline = plan.options.get("baseline", next(usual, first))
    results.baseline = as_label(baseline, models.dtype, "baseline")
    sides = {"model": plan.model, "baseline": results.baseline, "by": plan.groups[1:]}

    # Neither stored score counts nor lists made from the long form hold single scores.
    has_scores = "score" in counted.plan.options and "bins" not in plan.options
    names = [name for name in plan.asked or counted.names if is_testable(name, counted.task)]
    names = [name for name in names if has_scores or not is_of_scores(name)]
    if others := ", ".join(name for name in results.names if name not in names):
        why = "they have no test" if plan.asked else "name them as metrics to compare them"
        results.left_out.append(f"Differences in {others}: {why}.")
    if names:
        _compare_wholes(results, counted, {**sides, "metrics": names})
    if plan.slices and counted.watched and is_testable(counted.watched, counted.task):
        calls = counted.on(by_segment(counted.cells, plan.slices))
        by = [*plan.groups[1:], SLICE, SEGMENT]
        found = calls(compare, **sides | {"by": by}, metrics=counted.watched)
        results.collect(by_segment=_with_model(found, plan.model))


def _compare_wholes(results: Results, counted: Counted, options: dict[str, Any]) -> None:
    """Paired if the rows allow it, and from the counts if nothing else needs the rows."""
    plan = counted.plan
    reads_scores = any(map(is_of_scores, options["metrics"]))
    calls = counted.on_rows if reads_scores or "models" in plan.options else counted.calls
    options |= plan.named("score") if reads_scores else {}
    if "models" in plan.options and "score" in plan.options and plan.has_class_scores:
        options["score"] = None  # Their type says that they are scores.
    if example := plan.options.get("example"):
        try:
            paired = counted.on_rows(compare, example=example, **options)
            results.collect(comparison=_with_model(paired, options["model"]))
            return
        except CmsqlError as error:
            if "example" in plan.given:
                raise
            results.left_out.append(f"Pairing the models by {example}: {error}")
    results.collect(comparison=_with_model(calls(compare, **options), options["model"]))


def _with_model(compared: pl.LazyFrame, name: str) -> pl.LazyFrame:
    return compared.rename({"model": name})


def is_testable(name: str, task: Task) -> bool:
    try:
        Asked.of(options_for("compare", {"metrics": name}), task)
    except CmsqlError:
        return False
    return True


def verdict(row: Mapping[str, Any], confidence: float) -> str:
    """A row of `compare` in a word.

    It is `borderline` if the test and the interval disagree, as they may since only the test allows
    for the other rows. It `depends` if counting unanswered examples as wrong would change it.
    """
    if row["p_adjusted"] is None:
        return "untested"
    side, is_clear = _side(row), row["p_adjusted"] <= 1 - confidence
    if row["unanswered"] or row["baseline_unanswered"]:
        if row["delta_if_wrong"] is None:
            share = (row["unanswered"] + row["baseline_unanswered"]) / _examples(row)
            if share > abs(row["delta"]):
                return "depends"
        elif _side(row, row["delta_if_wrong"] - row["delta"]) != side:
            return "depends"
    if row["delta_low"] is not None and is_clear != bool(side):
        return "borderline"
    if not is_clear:
        return "unclear"
    direction, better = "higher" if row["delta"] > 0 else "lower", facts(row["metric"]).better
    return direction if better is None else "better" if direction == better else "worse"


def _side(row: Mapping[str, Any], shift: float = 0) -> int:
    """1 if the interval lies above 0, and -1 if below."""
    low, high = (
        row["delta"] if row[end] is None else row[end] for end in ("delta_low", "delta_high")
    )
    return int(low + shift > 0) - int(high + shift < 0)


def _examples(row: Mapping[str, Any]) -> int:
    return int(row["n_paired"] or row["n_unpaired"])
