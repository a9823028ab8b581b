"""The one pass over the rows: how often each pair of labels occurs in each segment."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import polars as pl

from cmsql import unstable
from cmsql.errors import CmsqlError
from cmsql.messages import labels as say
from cmsql.messages.shapes import POSITIVE_HAS_NO_SCORE
from cmsql.options import Label, Options
from cmsql.polars_engine.read.class_scores import has_class_scores, highest_class, read_class_scores
from cmsql.polars_engine.read.label_checks import checked_labels
from cmsql.polars_engine.read.labels import (
    as_label,
    as_labels,
    check_same_kind,
    common_type,
    is_text,
    to_binary,
)
from cmsql.polars_engine.read.measures import WithMeasures
from cmsql.polars_engine.read.rows import Rows, as_scores, float_type, read_rows, score_column
from cmsql.polars_engine.read.segments import Segments
from cmsql.polars_engine.render import aggregate
from cmsql.polars_engine.scores.stored_bins import refuse_cut_bins
from cmsql.request.stored_bins import MEAN_GAP
from cmsql.signatures import listed
from cmsql.sources import Source
from cmsql.spark.merge_plan import Binning

DEFAULT_THRESHOLD = 0.5
MISSING_PRED = ("skip", "wrong")
LABELS = ["y_true", "y_pred"]
OUTCOMES = {"tp": (True, True), "fp": (False, True), "fn": (True, False), "tn": (False, False)}


@dataclass(frozen=True)
class Cells(WithMeasures):
    """Keys, `y_true`, `y_pred` and the `measures`. Missing rows have a null label."""

    frame: pl.LazyFrame
    segments: Segments
    weighted: bool
    names: Mapping[str, str]
    """What the source calls the label columns. A prediction made from a score is not one."""
    order: Sequence[str] | None = None
    """The classes in order, if their type declares one."""
    missing_is_wrong: bool = False
    """Whether a known truth without a prediction is a miss of its class."""

    def binary(self, positive: Label | None) -> "Cells":
        frame = to_binary(self.frame, self.names, positive)
        return replace(self, frame=as_wrong(frame) if self.missing_is_wrong else frame)


def as_wrong(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Boolean labels, with the opposite of the truth for each missing prediction."""
    return frame.with_columns(pl.col("y_pred").fill_null(~pl.col("y_true")))


def missing_is_wrong(options: Options) -> bool:
    if options.missing_pred not in MISSING_PRED:
        raise CmsqlError(say.UNKNOWN_MISSING_PRED, value=options.missing_pred)
    return options.missing_pred == "wrong"


def read_predictions(
    source: Source,
    options: Options,
    ids: Mapping[str, str] | None = None,
    *,
    binary: bool = False,
    of_classes: bool = False,
) -> tuple[Rows, dict[str, str]]:
    """Rows with `y_true` and `y_pred`, and the names of their label columns. Both are null where
    the weight is missing.

    A named `y_pred` gives the predictions.
    A call `of_classes` takes any `score` for one of each class. With a `threshold`, the rows
    also have the `score` of the positive label.
    """
    names, cut = {"y_true": options.y_true}, options.threshold
    if options.y_pred is not None or (options.score is None and cut is None):
        names["y_pred"] = options.y_pred or ", ".join(listed(options.models)) or "y_pred"
        rows = read_rows(source, options, labels=names, ids=ids, binary=binary)
        check_same_kind({name: rows.dtypes[ours] for ours, name in names.items()})
        predicted = pl.col("y_pred")
    elif of_classes or has_class_scores(options):
        rows, classes = read_class_scores(source, options, ids=ids, decides=cut is None)
        if cut is None:
            names["y_pred"], predicted = ", ".join(listed(options.score)), highest_class(classes)
            rows = replace(rows, dtypes={**rows.dtypes, "y_pred": classes.dtype})
        else:
            frame = rows.frame.with_columns(score=_of_positive(classes, options.positive))
            rows = replace(
                rows, frame=frame, dtypes={**rows.dtypes, "score": rows.dtypes["scores"]}
            )
            predicted = reaches(pl.col("score"), rows.dtypes["score"], cut)
    else:
        edge = DEFAULT_THRESHOLD if cut is None else cut
        rows = read_rows(
            source,
            options,
            labels=names,
            numbers={"score": score_column(options)},
            ids=ids,
            stored=[MEAN_GAP],
            notes=["bins"],
            binning=Binning([edge]),
            decides=cut is None,
        )
        predicted = reaches(pl.col("score"), rows.dtypes["score"], edge)
        rows = refuse_cut_bins(rows, [edge], "threshold")
    frame = rows.frame.with_columns(y_pred=predicted)
    if rows.weighted:
        frame = frame.with_columns(pl.when(pl.col("weight").is_not_null()).then(pl.col(LABELS)))
    return replace(rows, frame=frame), names


def _of_positive(classes: pl.Series, positive: Label | None) -> pl.Expr:
    place = classes.index_of(
        as_label(1 if positive is None else positive, classes.dtype, "positive")
    )
    if place is None:
        raise CmsqlError(POSITIVE_HAS_NO_SCORE, classes=", ".join(classes.cast(pl.String)))
    return pl.col(f"score_{place}")


def reaches(score: pl.Expr, dtype: pl.DataType, threshold: float) -> pl.Expr:
    """Whether `score >= threshold` in the score's float type, so that a Float32 0.7 meets 0.7."""
    if not isinstance(threshold, Real) or math.isnan(threshold):
        raise CmsqlError(say.BAD_THRESHOLD, threshold=repr(threshold))
    return score >= pl.lit(as_scores([float(threshold)], dtype).item(), float_type(dtype))


def count_cells(
    rows: Rows, names: Mapping[str, str], extra: Sequence[str] = (), *, binary: bool = False
) -> Cells:
    """Count by segment, by the `extra` columns and by both labels.

    The labels of a `binary` task need no comparing with each other, unless `positive` names one.
    """
    frame = rows.frame
    strings = [ours for ours in names if rows.dtypes[ours] == pl.String]
    if strings and rows.segments.keys:
        # Groups times pairs of labels are many cells, which codes count twice as fast as text.
        frame = frame.with_columns(pl.col(strings).cast(unstable.fresh_categorical()))
    is_one_table = not (rows.segments.keys or extra or rows.weighted or rows.counted)
    if binary and is_one_table and not any(is_text(rows.dtypes[ours]) for ours in names):
        labelled = frame.select(LABELS)
        schema = {**labelled.collect_schema(), "n": pl.Int64()}
        frame = labelled.map_batches(
            _count_batch, schema=schema, streamable=True, projection_pushdown=False
        )
    frame = rows.sum([*extra, "y_true", "y_pred"], frame)
    texts = [ours for ours in (*names, *extra) if is_text(rows.dtypes[ours])]
    if texts:
        frame = frame.with_columns(pl.col(texts).cast(pl.String))
    options = rows.options
    if "y_pred" in names and not (binary and options.positive is None):
        frame = checked_labels(frame, names, None if options.label else options.labels)
    return Cells(
        frame, rows.segments, rows.weighted, names, declared_order(rows), missing_is_wrong(options)
    )


def _count_batch(batch: pl.DataFrame) -> pl.DataFrame:
    """A batch's cells. Counting bits is several times faster than grouping, where it will do."""
    are_flags = all(
        (label.dtype == pl.Boolean or label.dtype.is_numeric())
        and not label.has_nulls()
        and {label.min(), label.max()} <= {0, 1}
        for label in batch
    )
    if not are_flags:
        return batch.group_by(LABELS).agg(n=pl.len().cast(pl.Int64))
    true, predicted = (label.cast(pl.Boolean) for label in batch)
    tp = int((true & predicted).sum())
    fn, fp = int(true.sum()) - tp, int(predicted.sum()) - tp
    counts = [tp, fp, fn, len(batch) - tp - fp - fn]
    cells = [(*cell, n) for cell, n in zip(OUTCOMES.values(), counts, strict=True) if n]
    return pl.DataFrame(cells, dict.fromkeys([*LABELS, "n"], pl.Int64), orient="row").cast(
        batch.schema
    )


def declared_order(rows: Rows) -> list[str] | None:
    """The categories of the first label column that is an Enum."""
    dtypes = (rows.dtypes.get(ours) for ours in ("y_true", "y_pred"))
    return next((each.categories.to_list() for each in dtypes if isinstance(each, pl.Enum)), None)


def is_complete() -> pl.Expr:
    return pl.col("y_true").is_not_null() & pl.col("y_pred").is_not_null()


def sum_where(condition: pl.Expr, value: pl.Expr) -> pl.Expr:
    return pl.when(condition).then(value).sum()


def row_counts(complete: pl.Expr) -> list[pl.Expr]:
    """`n` and `n_missing`."""
    n = pl.col("n")
    return [sum_where(complete, n).alias("n"), sum_where(~complete, n).alias("n_missing")]


def four_counts(cells: Cells, keys: Sequence[str]) -> pl.LazyFrame:
    """From cells with boolean labels: `n`, `n_missing`, `tp`, `fp`, `fn`, `tn` by `keys`."""
    true, predicted = pl.col("y_true"), pl.col("y_pred")
    counts = [
        sum_where((true == actual) & (predicted == guess), size).alias(name + suffix)
        for name, (actual, guess) in OUTCOMES.items()
        for suffix, size in cells.sizes.items()
    ]
    return aggregate(cells.frame, keys, [*row_counts(is_complete()), *counts])


def label_type(cells: Cells) -> pl.DataType:
    """The type that holds the labels of both columns, or the items of both if they are lists."""
    schema = cells.frame.collect_schema()
    return common_type(schema["y_true"], schema["y_pred"])


def listed_labels(labels: Sequence[Label], dtype: pl.DataType) -> pl.LazyFrame:
    """The `labels` option as `label` and its `position`, from 1."""
    listed = as_labels(labels, dtype)
    return pl.LazyFrame({"label": listed, "position": range(1, len(listed) + 1)})


def for_each_group(frame: pl.LazyFrame, keys: Sequence[str], rows: pl.LazyFrame) -> pl.LazyFrame:
    """Repeat `rows` for each group of `frame`."""
    return frame.select(keys).unique().join(rows, how="cross") if keys else rows
