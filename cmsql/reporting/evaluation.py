"""Every table that a report shows, from as few passes over the rows as they allow."""

from collections.abc import Callable

import polars as pl

from cmsql.gate.measurements import Gate
from cmsql.gate.verdicts import check, judge
from cmsql.polars_engine.read.rows import named
from cmsql.reporting.changes import find_drops
from cmsql.reporting.differences import compare_models
from cmsql.reporting.plan import Calls, Plan
from cmsql.reporting.rankings import rank_scores
from cmsql.reporting.results import Results
from cmsql.reporting.tallies import NEED_EXAMPLES, Counted
from cmsql.signatures import taken_by
from cmsql.slice_search.search import worst_slices
from cmsql.sources.filters import expression_of

SLICES_PER_GROUP = 5
# Past this many, weak slices are listed without the baseline's value.
MAX_CONDITIONS = 20


def evaluate(plan: Plan, progress: Callable[[str], object]) -> Results:
    progress("Counting")
    results = Results(Counted.of(plan))
    steps = {
        "Evaluating the counts": _from_counts,
        "Checking the rules": _check,
        "Ranking the scores": rank_scores,
        "Comparing the models": compare_models,
        "Searching for weak slices": _search,
        "Looking for drops": find_drops,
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
    results.collect(**queries)


def _check(results: Results) -> None:
    """Inferred slices, dates and pairs stay out, so that the verdict is the one `check` gives."""
    plan = results.plan
    if not (plan.options["rules"] or plan.options["expect"]):
        return
    options = taken_by(check, plan.options)
    for name in {"date", "example"} - plan.given.keys():
        options.pop(name, None)
    # `expect` knows a key only by its own name.
    expected = {name for each in plan.options["expect"] for name in each}
    options["by"] = [key[:-1] if key[:-1] in expected else key for key in plan.by]
    if "baseline" not in options or "models" in options:
        options.pop("model", None)
    results.collect(checks=judge(Gate.of(plan.rows, options)))


def _search(results: Results) -> None:
    plan = results.plan
    if not plan.searched:
        results.left_out.append("Segments and worst slices: there is no column to slice by.")
    elif (counted := results.counted.of_examples) is None:
        results.left_out.append(f"Worst slices: {NEED_EXAMPLES}")
    elif counted.watched is None:
        results.left_out.append("Worst slices: none of the metrics can rank them.")
    else:
        is_counted = set(plan.searched) <= set(plan.sliced)
        calls = counted.calls if is_counted else counted.on_rows
        search = {"columns": plan.searched, "metric": counted.watched, "top": SLICES_PER_GROUP}
        results.collect(worst=calls(worst_slices, **search).filter("significant"))
        if results.baseline is not None and len(results.tables["worst"]):
            results.collect(worst=_with_baseline(results, calls))


def _with_baseline(results: Results, calls: Calls) -> pl.LazyFrame:
    """The weak slices with the `baseline_value` in each, all from one pass."""
    counted, worst, schema = results.counted, results.tables["worst"], calls.source.collect_schema()
    distinct = worst["condition"].unique(maintain_order=True)[:MAX_CONDITIONS]
    conditions = {f" in {at}": condition for at, condition in enumerate(distinct)}
    flags = {name: expression_of(text, schema, "where") for name, text in conditions.items()}
    flagged = Calls(calls.source.with_columns(**flags), calls.options)
    found = flagged(counted.function, slices=list(flags), metrics=counted.watched)
    model, *within = map(named, results.plan.groups)
    values = found.filter(model == results.baseline, pl.any_horizontal(*flags)).select(
        *within, condition=pl.col("slice").replace(conditions), baseline_value=counted.watched
    )
    on = [*within, pl.col("condition")]
    return worst.lazy().join(values, on=on, how="left", nulls_equal=True, maintain_order="left")
