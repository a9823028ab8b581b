"""The one count of the rows, from which most of a report is then evaluated."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from cmsql.catalogue import BINARY
from cmsql.errors import CmsqlError
from cmsql.polars_engine.counts.cells import is_complete
from cmsql.polars_engine.counts.count_tables import class_metrics, matrix, metrics, overall_metrics
from cmsql.polars_engine.read.labels import is_list
from cmsql.reporting.plan import Plan, are_flags

Task = Literal["binary", "multiclass", "multilabel"]

DEFAULT_METRICS: dict[Task, list[str]] = {
    "binary": ["f1", "precision", "recall", "accuracy", "mcc"],
    "multiclass": ["accuracy", "f1_macro", "precision_macro", "recall_macro", "mcc"],
    "multilabel": ["f1_micro", "f1_macro", "precision_micro", "recall_micro", "hamming_loss"],
}
CLASS_METRICS = ["f1", "precision", "recall"]
# The longest span of days for which each period still gives a readable trend.
PERIODS = {"1d": 62, "1w": 440, "1mo": 2200, "1q": 7000}


@dataclass(frozen=True)
class Counted:
    """A stored matrix by the groups, every sliced column, the period and the long form's label."""

    plan: Plan
    cells: pl.DataFrame
    task: Task

    @classmethod
    def of(cls, plan: Plan) -> "Counted":
        by = [*plan.by, *plan.sliced, *filter(None, [plan.label])]
        options = plan.reading | plan.prediction | plan.given("positive", "every", "timezone")
        cells = matrix(plan.source, by=by, date=plan.date, **options).collect()
        if cells.filter(is_complete()).is_empty():
            raise CmsqlError("There is nothing to report: no row has a label and a prediction.")
        task = _task(plan, cells)
        if task == "binary":
            cells = cells.with_columns(pl.col("y_true", "y_pred") != 0)
        return cls(plan, cells, task)

    @property
    def names(self) -> list[str]:
        """The metrics that come from counts. The first one leads."""
        return self.plan.asked_of_counts or DEFAULT_METRICS[self.task]

    @property
    def options(self) -> dict[str, Any]:
        """What every call on the cells takes."""
        weight = "weight" if self.plan.options.get("weight") else None
        return {"count": "n", "weight": weight, **self.plan.measuring}

    @property
    def periods(self) -> dict[str, Any]:
        """The options for a trend, with a period that suits the span unless one was given."""
        given = self.plan.given("every", "timezone", "rolling")
        period = pl.col("period")
        days = self.cells.select((period.max() - period.min()).dt.total_days()).item() or 0
        every = next((name for name, longest in PERIODS.items() if days <= longest), "1y")
        return {"date": "period", "every": "1d" if "rolling" in given else every, **given}

    def evaluate(self, **segments: Any) -> pl.LazyFrame:
        """The metrics of each group, or of its `segments`."""
        plan = self.plan
        options = {"by": plan.groups, "metrics": self.names, **self.options, **segments}
        if self.task == "binary":
            return metrics(self.cells, **options)
        options |= self._classes | plan.given("skip_undefined")
        if not (plan.label and plan.given("example")):
            return overall_metrics(self.cells, **options)
        # Counts by label no longer show which labels belong to one example.
        options["by"] = plan.by
        options |= {"count": None, "weight": None, "date": options.get("date") and plan.date}
        options |= plan.reading | plan.prediction | plan.given("positive", "example")
        return overall_metrics(plan.source, **options)

    def classes(self) -> pl.LazyFrame:
        options = {"by": self.plan.groups, "metrics": CLASS_METRICS, **self.options}
        return class_metrics(self.cells, **self._classes, **options)

    def confusion(self) -> pl.LazyFrame:
        stored = {name: self.options[name] for name in ("count", "weight")}
        labels = self.plan.options.get("labels") if self.task == "multiclass" else None
        return matrix(self.cells, by=self.plan.groups, labels=labels, normalize="true", **stored)

    @property
    def _classes(self) -> dict[str, Any]:
        return {"label": self.plan.label, **self.plan.given("labels")}


def _task(plan: Plan, cells: pl.DataFrame) -> Task:
    if plan.label or is_list(cells.schema["y_true"]):
        return "multilabel"
    if plan.given("positive") or "threshold" in plan.prediction:
        return "binary"
    asked = plan.asked_of_counts
    wants_classes = plan.given("labels") or any(name not in BINARY.by_name for name in asked)
    is_binary = are_flags(cells["y_true"]) and are_flags(cells["y_pred"])
    return "binary" if is_binary and not wants_classes else "multiclass"
