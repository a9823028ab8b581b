"""Single metrics of several classes: each group's rows, handed to `overall_metrics`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from cmsql.guards import in_batches
from cmsql.polars_engine.aggregates.columns import Typed
from cmsql.polars_engine.counts.count_tables import overall_metrics


def over_classes(name: str, columns: Sequence[Typed], options: Mapping[str, Any]) -> pl.Expr:
    """The overall metric `name`, from true labels, predicted labels and maybe weights."""
    # polars gathers each group's rows, and moves the codes of text much faster than text.
    lists = {
        field: (each.values.cast(pl.Categorical) if each.dtype == pl.String else each.values)
        for each, field in zip(columns, ("y_true", "y_pred", "weight"), strict=False)
    }
    groups = pl.struct(values.implode().alias(field) for field, values in lists.items())
    return in_batches(groups, partial(_of_groups, name, options), pl.Float64())


def _of_groups(name: str, options: Mapping[str, Any], groups: pl.Series) -> pl.Series:
    fields = groups.struct.fields
    numbered = groups.struct.unnest().with_row_index("group").lazy()
    # A missing row for each group keeps those without examples in the result.
    both = [numbered.explode(fields, empty_as_null=False), numbered.select("group")]
    rows = pl.concat(both, how="diagonal")
    weight = "weight" if "weight" in fields else None
    found = overall_metrics(rows, by="group", metrics=name, weight=weight, count=1, **options)
    return found.collect()[name]
