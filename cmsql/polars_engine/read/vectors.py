"""Columns with an item for each class: lists of scores, Spark ML vectors and indicator vectors."""

from collections.abc import Sequence

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.guards import unless
from cmsql.messages import shapes as say
from cmsql.options import Label, Options
from cmsql.polars_engine.read.labels import as_labels, is_list, item_type
from cmsql.signatures import listed

SPARK_VECTOR = ["type", "size", "indices", "values"]
ITEM = pl.element()
_FLAGS = {"0": 0, "false": 0, "1": 1, "true": 1}


def as_flags(labels: Sequence[Label] | None) -> list[int | None]:
    """Each label as 0 or 1, or as None if it is neither those nor a boolean."""
    return [_FLAGS.get(str(label).lower().removesuffix(".0")) for label in listed(labels)]


def score_type(dtype: pl.DataType) -> pl.DataType | None:
    """The type of the scores in a column that has one for each class. None for other columns."""
    if isinstance(dtype, pl.Struct) and [field.name for field in dtype.fields] == SPARK_VECTOR:
        return pl.Float64()
    if is_list(dtype) and (item := item_type(dtype)).is_numeric():
        return item if item.is_float() else pl.Float64()
    return None


def score_list(value: pl.Expr, dtype: pl.DataType, name: str) -> pl.Expr:
    """A list of floats, which is null if one of them is missing."""
    if (item := score_type(dtype)) is None:
        raise CmsqlError(say.NOT_A_SCORE_LIST, name=name, dtype=dtype)
    floats = pl.Float64 if item == pl.Float64 else pl.Float32
    scores = (value if is_list(dtype) else _spark_values(value)).cast(pl.List(floats))
    return pl.when(scores.list.eval(ITEM.is_not_nan().fill_null(False)).list.all()).then(scores)


def _spark_values(vector: pl.Expr) -> pl.Expr:
    """A sparse vector has a size, and lists only the places of the values that are not 0."""
    size, indices, values = (vector.struct[field] for field in SPARK_VECTOR[1:])
    indices = indices.cast(pl.List(pl.Int64))
    others = pl.int_ranges(0, size).list.set_difference(indices)
    order = pl.concat_list(indices, others).list.eval(ITEM.arg_sort())
    dense = pl.concat_list(values, others * 0.0).list.gather(order)
    return pl.when(size.is_null()).then(values).otherwise(dense)


def positive_place(options: Options) -> int | None:
    """Which of two scores, for the labels 0 and 1, is that of the positive label."""
    (positive,) = as_flags([1 if options.positive is None else options.positive])
    classes = as_flags(options.labels) or [0, 1]
    return classes.index(positive) if positive in classes else None


def positive_score(scores: pl.Expr, name: str, options: Options, *, decides: bool) -> pl.Expr:
    """From lists of two scores, for the labels 0 and 1, that of the positive label.

    If the highest class `decides`, it is 1 where that is the positive one, and else 0.
    """
    place, size = positive_place(options), scores.list.len()
    is_unnamed = (size != 2) | (size.is_not_null() & (place is None))
    is_pair = unless(is_unnamed, say.SCORE_LIST_NEEDS_LABELS, name=name, size=size)
    own = scores.list.get(place or 0, null_on_oob=True)
    return pl.when(is_pair).then(
        (scores.list.arg_max() == (place or 0)).cast(pl.Float64) if decides else own
    )


def flagged_labels(
    items: pl.Expr, dtype: pl.DataType, name: str, labels: Sequence[Label] | None
) -> pl.Expr:
    """Indicator vectors, with a 0 or a 1 for each of `labels`, as lists of the labels that apply.

    If the labels are whole numbers, any other list of numbers is a set of them already.
    """
    item = item_type(dtype)
    if labels is None or not is_list(dtype) or not (item.is_numeric() or item == pl.Boolean):
        return items
    texts = as_labels(labels, pl.String())
    numbers = texts.str.strip_suffix(".0").cast(pl.Int64, strict=False)
    classes = texts if numbers.has_nulls() else numbers
    flags = items.cast(pl.List(pl.Float64))
    is_flag = ((ITEM == 0) | (ITEM == 1)).fill_null(False)
    is_vector = (flags.list.len() == len(classes)) & flags.list.eval(is_flag).list.all()
    places = pl.when(is_vector).then(flags).list.eval((ITEM == 1).arg_true())
    found = places.list.eval(ITEM.replace_strict(pl.int_range(len(classes), eager=True), classes))
    if classes is texts or item == pl.Boolean:
        fits = unless(~is_vector, say.NOT_AN_INDICATOR_VECTOR, name=name, classes=len(classes))
        return pl.when(fits).then(found)
    # Under the labels 0 and 1 alone, a list could be either.
    return (
        items if None not in as_flags(labels) else pl.when(is_vector).then(found).otherwise(items)
    )
