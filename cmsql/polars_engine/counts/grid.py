"""The confusion matrix as users see it: filled out to given labels, and as shares."""

from collections.abc import Sequence

import polars as pl

from cmsql.errors import CmsqlError, unknown
from cmsql.formula.term import column, exact_quotient
from cmsql.guards import unless
from cmsql.messages.labels import GRID_TOO_LARGE
from cmsql.options import Label
from cmsql.polars_engine.counts.cells import (
    Cells,
    for_each_group,
    is_complete,
    label_type,
    listed_labels,
)
from cmsql.polars_engine.render import over, render

MAX_GRID_CELLS = 100_000_000
SHARE_OF = {"true": ["y_true"], "pred": ["y_pred"], "all": []}


def fill_grid(cells: Cells, labels: Sequence[Label], measures: Sequence[str]) -> pl.LazyFrame:
    """Every pair of `labels` in every group, and the missing rows; with each label's place.

    `is_partial` says that the group has cells of other labels, which are left out.
    """
    keys, dtype = cells.segments.keys, label_type(cells)
    listed = listed_labels(labels, dtype)
    sizes = {"size": len(labels), "limit": MAX_GRID_CELLS}
    if len(labels) ** 2 > MAX_GRID_CELLS:
        raise CmsqlError(GRID_TOO_LARGE, **sizes)
    counted = cells.frame.with_columns(pl.col("y_true", "y_pred").cast(dtype)).cache()
    true, predicted = (listed.select(pl.col("label").alias(side)) for side in ("y_true", "y_pred"))
    fits = unless(
        pl.len().cast(pl.Int64) * len(labels) ** 2 > MAX_GRID_CELLS, GRID_TOO_LARGE, **sizes
    )
    groups = counted.select(keys).unique().filter(fits) if keys else counted
    empty = for_each_group(groups, keys, true.join(predicted, how="cross"))
    grid = pl.concat([counted, empty], how="diagonal")
    grid = grid.group_by(*keys, "y_true", "y_pred").agg(pl.col(measures).sum())
    for side in ("y_true", "y_pred"):
        places = listed.select(pl.col("label").alias(side), pl.col("position").alias(f"{side}_at"))
        grid = grid.join(places, on=side, how="left")
    is_listed = pl.col("y_true_at").is_not_null() & pl.col("y_pred_at").is_not_null()
    is_kept = is_listed | ~is_complete()
    return grid.with_columns(is_partial=over((~is_kept).any(), keys)).filter(is_kept)


def share(normalize: str, size: pl.Expr, keys: Sequence[str]) -> pl.Expr:
    """Each cell's share of its row, column or matrix. Missing rows are part of none."""
    if normalize not in SHARE_OF:
        raise unknown("normalize value", normalize, SHARE_OF)
    counted = pl.when(is_complete()).then(size.cast(pl.Float64))
    inputs = {"part": counted, "whole": over(counted.sum(), [*keys, *SHARE_OF[normalize]])}
    return render(exact_quotient(column("part"), column("whole")), inputs.__getitem__)
