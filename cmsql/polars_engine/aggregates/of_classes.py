"""Single metrics of several classes: each group's cells, handed to `overall_metrics`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from cmsql.guards import in_batches
from cmsql.polars_engine.aggregates.columns import Typed
from cmsql.polars_engine.counts.count_tables import overall_metrics


def over_classes(name: str, columns: Sequence[Typed], options: Mapping[str, Any]) -> pl.Expr:
    """The overall metric `name`, from true labels, predicted labels and maybe weights."""
    fields = ("y_true", "y_pred", "weight")
    rows = pl.struct(each.values.alias(field) for each, field in zip(columns, fields, strict=False))
    is_weighted = len(columns) == len(fields)
    # An aggregate can count cells, but it cannot sum their weights.
    cells = rows if is_weighted else rows.alias("cell").value_counts(name="n")
    evaluate = partial(_of_groups, name, is_weighted, options)
    return in_batches(cells.implode(), evaluate, pl.Float64())


def _of_groups(
    name: str, is_weighted: bool, options: Mapping[str, Any], groups: pl.Series
) -> pl.Series:
    numbered = groups.to_frame("cells").with_row_index("group").lazy()
    cells = numbered.explode("cells", empty_as_null=False).unnest("cells")
    # A missing row for each group keeps those without examples in the result.
    both = [cells if is_weighted else cells.unnest("cell"), numbered.select("group", n=1)]
    source = pl.concat(both, how="diagonal_relaxed")
    sizes = {"weight": "weight", "count": 1} if is_weighted else {"count": "n"}
    return overall_metrics(source, by="group", metrics=name, **sizes, **options).collect()[name]
