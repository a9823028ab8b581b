"""The confusion matrix as users see it: filled out to given labels, and as shares."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cmsql.errors import CmsqlError, unknown
from cmsql.formula.term import column, exact_quotient
from cmsql.guards import unless
from cmsql.messages.labels import GRID_TOO_LARGE, LISTS_ARE_NOT_BINARY
from cmsql.options import Label, Options
from cmsql.polars_engine.counts.cells import (
    Cells,
    count_cells,
    for_each_group,
    is_complete,
    label_type,
    listed_labels,
    read_predictions,
)
from cmsql.polars_engine.read.class_scores import has_class_scores
from cmsql.polars_engine.read.labels import is_list
from cmsql.polars_engine.read.stored import MADE_WITH, made_with
from cmsql.polars_engine.render import over, render
from cmsql.signatures import listed
from cmsql.sources import Source

MAX_GRID_CELLS = 100_000_000
SHARE_OF = {"true": ["y_true"], "pred": ["y_pred"], "all": []}


def matrix_table(source: Source, options: Options) -> pl.LazyFrame:
    """The result of `matrix`."""
    rows, names = read_predictions(source, options)
    is_binary = options.positive is not None or "y_pred" not in names
    cells = count_cells(rows, names, binary=is_binary)
    keys, measures, order = rows.segments.keys, rows.measures, ["y_true", "y_pred"]
    if is_binary:
        merged = cells.binary(options.positive).frame.group_by(*keys, *order)
        cells = replace(cells, frame=merged.agg(pl.col(measures).sum()))
    frame, columns, notes = cells.frame, [*order, *measures], {}
    # Where `labels` name the classes of scores, a binary matrix has none of them.
    if options.labels is not None and not (is_binary and has_class_scores(options)):
        frame = _fill_grid(cells, listed(options.labels), measures)
        order = ["y_true_at", "y_pred_at", *order]
        notes["labels"] = pl.when("is_partial").then(pl.lit("some"))
    if rows.weighted:
        # A weight of 0 would drop these missing rows when the matrix is read again.
        is_known = (pl.col("weight") > 0) | (pl.col("n") == 0)
        frame = frame.with_columns(pl.when(is_known).then(pl.col("weight", "weight_sq")))
    if options.normalize is not None:
        frame = frame.with_columns(share=share(options.normalize, cells.sizes[""], keys))
        columns.append("share")
    if options.labels is not None or options.date or options.positive is not None:
        frame = frame.with_columns(made_with(options, **notes).alias(MADE_WITH))
        columns.append(MADE_WITH)
    return rows.segments.finish(frame, columns, order)


def _fill_grid(cells: Cells, labels: Sequence[Label], measures: Sequence[str]) -> pl.LazyFrame:
    """Every pair of `labels` in every group, and the missing rows; with each label's place.

    `is_partial` says that the group has cells of other labels, which are left out.
    """
    keys, dtype = cells.segments.keys, label_type(cells)
    if is_list(cells.frame.collect_schema()["y_true"]):
        raise CmsqlError(LISTS_ARE_NOT_BINARY, name=cells.names["y_true"])
    placed = listed_labels(labels, dtype)
    sizes = {"size": len(labels), "limit": MAX_GRID_CELLS}
    if len(labels) ** 2 > MAX_GRID_CELLS:
        raise CmsqlError(GRID_TOO_LARGE, **sizes)
    counted = cells.frame.with_columns(pl.col("y_true", "y_pred").cast(dtype)).cache()
    true, predicted = (placed.select(pl.col("label").alias(side)) for side in ("y_true", "y_pred"))
    fits = unless(
        pl.len().cast(pl.Int64) * len(labels) ** 2 > MAX_GRID_CELLS, GRID_TOO_LARGE, **sizes
    )
    groups = counted.select(keys).unique().filter(fits) if keys else counted
    empty = for_each_group(groups, keys, true.join(predicted, how="cross"))
    grid = pl.concat([counted, empty], how="diagonal")
    grid = grid.group_by(*keys, "y_true", "y_pred").agg(pl.col(measures).sum())
    for side in ("y_true", "y_pred"):
        places = placed.select(pl.col("label").alias(side), pl.col("position").alias(f"{side}_at"))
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
