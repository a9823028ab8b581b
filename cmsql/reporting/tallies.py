"""The one count of the rows, from which most of a report is then evaluated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.options import options_of
from cmsql.plot.points import as_text
from cmsql.polars_engine.counts.cells import is_complete, missing_is_wrong
from cmsql.polars_engine.counts.count_tables import class_metrics, matrix, metrics, overall_metrics
from cmsql.polars_engine.read.labels import is_list
from cmsql.polars_engine.read.rows import named
from cmsql.polars_engine.read.stored import MADE_WITH
from cmsql.polars_engine.read.vectors import flagged_labels
from cmsql.reporting.columns import are_flags
from cmsql.reporting.plan import Calls, Plan, facts
from cmsql.request.tasks import Task, is_of_scores, task_of
from cmsql.signatures import listed, options_for

DEFAULT_METRICS: dict[Task, list[str]] = {
    "binary": ["f1", "precision", "recall", "accuracy", "mcc"],
    "multiclass": ["accuracy", "f1_macro", "precision_macro", "recall_macro", "mcc"],
    "multilabel": ["f1_micro", "f1_macro", "precision_micro", "recall_micro", "hamming_loss"],
}
CLASS_METRICS = ["f1", "precision", "recall"]
# The longest span of days for which each period still gives a readable trend.
PERIODS = {"1d": 62, "1w": 440, "1mo": 2200, "1q": 7000}
SIDES = ["y_true", "y_pred"]
TELL_THE_TASK = ("positive", "label", "labels", "missing_pred")
NEED_EXAMPLES = "rows in long form need the column of example ids."
# Keys of our own. They have a space in front, which `key_name` gives to no column.
SLICE, SEGMENT = " slice", " segment"


@dataclass(frozen=True)
class Counted:
    """A stored matrix by the groups, every sliced column, the period, the cluster and the long
    form's label."""

    plan: Plan
    cells: pl.DataFrame
    task: Task

    @classmethod
    def of(cls, plan: Plan) -> "Counted":
        options = plan.options
        by = [
            *plan.by,
            *plan.sliced,
            *listed(options.get("label")),
            *listed(options.get("cluster")),
        ]
        # Unless they are needed to read the predictions, `labels` would only drop and pad cells.
        has_lists = is_list(plan.rows.collect_schema()[options.get("y_true", "y_true")])
        reads_labels = "score" in plan.prediction and "label" not in options
        counts = (_with_sets(plan) if has_lists else plan.of_labels)(
            matrix,
            by=list(dict.fromkeys(by)),
            **plan.named("date", "every", "timezone"),
            labels=options.get("labels") if reads_labels else None,
        )
        cells = counts.drop(MADE_WITH, strict=False).filter(pl.col("n") > 0).collect()
        if cells.filter(is_complete()).is_empty():
            raise CmsqlError("There is nothing to report: no row has a label and a prediction.")
        told = options_for("report", plan.prediction | plan.named(*TELL_THE_TASK))
        task = task_of(told, plan.asked, lists=has_lists, flags=all(map(are_flags, cells[SIDES])))
        if task == "binary":
            if "labels" in options and not (reads_labels or options.get("per_class")):
                raise CmsqlError("A binary task has no use for `labels`. Leave them out.")
            cells = cells.with_columns(_as_boolean(pl.col(SIDES)))
            if missing_is_wrong(told):
                cells = cells.with_columns(pl.col("y_pred").fill_null(~pl.col("y_true")))
        return cls(plan, cells, task)

    @cached_property
    def of_examples(self) -> "Counted | None":
        """The counts that tests take: the long form becomes lists of labels, if it has ids."""
        if "label" not in self.plan.options:
            return self
        if "example" not in self.plan.options or "count" in self.plan.options:
            return None
        return Counted.of(_as_lists(self.plan))

    @property
    def names(self) -> list[str]:
        """The metrics that come from counts."""
        return [n for n in self.plan.asked if not is_of_scores(n)] or DEFAULT_METRICS[self.task]

    @property
    def watched(self) -> str | None:
        """The metric in which weak slices and drops are looked for."""
        return next((n for n in self.names if facts(n).better and facts(n).has_interval), None)

    def on(self, cells: pl.DataFrame | pl.LazyFrame) -> Calls:
        """Calls on these counts, or on some like them."""
        plan, used = self.plan, options_of("matrix").keys() - {"labels"}
        options = {k: v for k, v in plan.of_labels.options.items() if k not in used}
        options |= {"by": plan.groups, "count": "n"}
        if "weight" in plan.options:
            options["weight"] = "weight"
        if self.task == "binary":
            options |= {"positive": True, "labels": None}
        return Calls(cells.lazy(), options)

    @property
    def calls(self) -> Calls:
        return self.on(self.cells)

    @property
    def on_rows(self) -> Calls:
        """Calls on the rows, for what the counts cannot tell, with the task settled."""
        calls = self.plan.of_labels
        positive = {"positive": 1} if self.task == "binary" else {}
        return Calls(calls.source, {**positive, **calls.options})

    @cached_property
    def periods(self) -> dict[str, Any]:
        """The options for a trend, with a period that suits the span unless one was given."""
        given = self.plan.named("every", "timezone", "rolling")
        period = pl.col("period")
        days = self.cells.select((period.max() - period.min()).dt.total_days()).item() or 0
        every = next((name for name, longest in PERIODS.items() if days <= longest), "1y")
        counts_periods = self.plan.named("rolling", "lag")
        return {"date": "period", "every": "1d" if counts_periods else every, **given}

    @property
    def function(self) -> Any:
        return metrics if self.task == "binary" else overall_metrics

    def evaluate(self, **segments: Any) -> pl.LazyFrame:
        """The metrics of each group, or of its `segments`."""
        plan = self.plan
        if not ("label" in plan.options and "example" in plan.given):
            return self.calls(self.function, metrics=self.names, **segments)
        # Counts by label no longer show which labels belong to one example.
        segments |= plan.named("example", *["date"] * ("date" in segments))
        return plan.of_labels(overall_metrics, metrics=self.names, **segments)

    def classes(self) -> pl.LazyFrame:
        return self.calls(class_metrics, metrics=CLASS_METRICS)

    def confusion(self) -> pl.LazyFrame:
        return self.calls(matrix, normalize="true")


def by_segment(cells: pl.DataFrame, slices: Sequence[Sequence[str]]) -> pl.LazyFrame:
    """The cells once for each set of columns: `SLICE` names those, and `SEGMENT` their values."""

    def keys(names: Sequence[str]) -> dict[str, pl.Expr]:
        values = (pl.lit(f"{name} = ") + as_text(name) for name in names)
        return {SLICE: pl.lit(" and ".join(names)), SEGMENT: pl.concat_str(values, separator=", ")}

    return pl.concat(cells.lazy().with_columns(**keys(names)) for names in slices)


def _with_sets(plan: Plan) -> Calls:
    """Calls on the rows with any indicator vectors as lists of labels, which `matrix` can count."""
    options, schema = plan.options, plan.rows.collect_schema()
    names = [options.get("y_true", "y_true"), *listed(options.get("models", options.get("y_pred")))]
    sets = {n: flagged_labels(named(n), schema[n], n, options.get("labels")) for n in names}
    return Calls(plan.rows.with_columns(**sets), plan.of_labels.options)


def _as_lists(plan: Plan) -> Plan:
    """A plan for rows in long form, with a row for each example instead."""
    options, label = plan.options, plan.options["label"]
    by = [*plan.by, *plan.sliced, *plan.searched, *listed(options.get("cluster"))]
    by = [*dict.fromkeys([*by, options["example"]]), label]
    flags = plan.of_labels(matrix, by=by, labels=None, **plan.named("date", "every", "timezone"))
    lists = {
        side: pl.when(~pl.col(side).has_nulls()).then(
            named(label).filter(_as_boolean(pl.col(side))).sort().implode()
        )
        for side in SIDES
    }
    weights = [pl.col("weight").mean()] * ("weight" in options)
    keys = flags.collect_schema().names()
    keys = [key for key in keys[: keys.index("y_true")] if key != label]
    rows = flags.group_by(map(named, keys)).agg(*weights, **lists).collect().lazy()
    spent = ("label", "y_true", "score", "threshold", "positive", "models")
    own = {"weight": "weight", "date": "period"}
    kept = {name: own.get(name, value) for name, value in options.items() if name not in spent}
    return replace(plan, rows=rows, options=kept | {"y_pred": "y_pred"})


def _as_boolean(flags: pl.Expr) -> pl.Expr:
    return flags.cast(pl.String).str.to_lowercase().is_in(["1", "1.0", "true"])
