"""Columns with an item for each class: lists of scores, Spark ML vectors and indicator vectors."""

from collections.abc import Sequence

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.guards import unless
from cmsql.messages import shapes as say
from cmsql.messages.labels import LISTS_ARE_NOT_BINARY
from cmsql.messages.scores import CLASS_WITHOUT_SCORE
from cmsql.options import Label, Options
from cmsql.polars_engine.read.labels import as_labels, is_list, is_positive, item_type, plain_type
from cmsql.signatures import listed

SPARK_VECTOR = ["type", "size", "indices", "values"]
ITEM = pl.element()
_FLAGS = {"0": 0, "false": 0, "1": 1, "true": 1}


def as_flags(labels: Sequence[Label] | None) -> list[int | None]:
    """Each label as 0 or 1, or as None if it is neither those nor a boolean."""
    return [_FLAGS.get(str(label).lower().removesuffix(".0")) for label in listed(labels)]


def names_classes(options: Options) -> bool:
    """Whether `labels` are those of a call's scores, and not those of a binary task."""
    return options.label is None and None in as_flags(options.labels)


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
    """Which of a list's scores is that of the positive label."""
    positive, classes = 1 if options.positive is None else options.positive, _classes(options)
    if str(positive) in (texts := [str(label) for label in classes]):
        return texts.index(str(positive))
    wanted, *keys = (str(label).removesuffix(".0") for label in (positive, *classes))
    (flag,), flags = as_flags([positive]), as_flags(classes)
    if flag is not None and flag in flags:
        return flags.index(flag)
    return keys.index(wanted) if wanted in keys else None


def _classes(options: Options) -> list[Label]:
    """In long form, `labels` names the rows' classes and not the scores'."""
    return [0, 1] if options.label is not None else listed(options.labels) or [0, 1]


def fitting(
    scores: pl.Expr, name: str, truth: pl.Expr, dtype: pl.DataType, options: Options
) -> pl.Expr:
    """The lists `scores`, or an error unless they fit `labels` and the `truth`, of type `dtype`."""
    size, dtype = scores.list.len(), plain_type(dtype)
    if options.labels is None or options.label is not None:
        fits = unless(size != 2, say.SCORE_LIST_NEEDS_LABELS, name=name, size=size)
        is_one = is_positive(truth, dtype, options.y_true, None, say.SCORE_LIST_OF_OTHER_LABELS)
        return pl.when(fits & (is_one.is_null() == truth.is_null())).then(scores)
    if is_list(dtype):
        raise CmsqlError(LISTS_ARE_NOT_BINARY, name=options.y_true)
    classes = as_labels(options.labels, pl.String() if dtype == pl.Null else dtype)
    values = {"name": name, "size": size, "classes": len(classes)}
    fits = unless(size != len(classes), say.SCORE_LIST_LENGTH, **values)
    is_stray = ~truth.cast(classes.dtype).is_in(classes.implode())
    is_known = unless(is_stray, CLASS_WITHOUT_SCORE, name=options.y_true, label=truth)
    return pl.when(fits & is_known).then(scores)


def positive_score(scores: pl.Expr, options: Options, *, decides: bool) -> pl.Expr:
    """From lists with a score for each class, that of the positive label.

    If the highest class `decides`, it is 1 where that is the positive one, and else 0.
    """
    place, classes = positive_place(options), ", ".join(map(str, _classes(options)))
    if place is None:
        unnamed = options.labels is None
        template = say.POSITIVE_NEEDS_LABELS if unnamed else say.POSITIVE_HAS_NO_SCORE
        raise CmsqlError(template, positive=str(options.positive), classes=classes)
    if decides:
        return (scores.list.arg_max() == place).cast(pl.Float64)
    return scores.list.get(place, null_on_oob=True)


def are_model_scores(dtype: pl.DataType, truth: pl.DataType) -> bool:
    """Whether a column of `models` has a score for each class. Beside lists, it has labels."""
    has_floats = not is_list(dtype) or item_type(dtype).is_float()
    return score_type(dtype) is not None and has_floats and not is_list(truth)


def top_class(scores: pl.Expr, dtype: pl.DataType, options: Options) -> pl.Expr:
    """The class with the highest of those `scores`, in the type `dtype` of the true labels."""
    classes = as_labels(_classes(options), pl.String() if dtype == pl.Null else plain_type(dtype))
    return scores.list.arg_max().replace_strict(range(len(classes)), classes, default=None)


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
