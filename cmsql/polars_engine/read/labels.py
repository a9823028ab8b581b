"""What counts as a label, and which one is positive."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any

import polars as pl

from cmsql.errors import CmsqlError, OptionName
from cmsql.guards import unless
from cmsql.options import Label

# Not [CLS], and not an interval such as [0, 1,000].
WRITTEN_LIST = r"""^\[(|['"].*['"]|\pL[^\]]*, \pL[^\]]*|\d+(, | )\d+(, | )[\d, ]+)\]$"""

_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


def is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def plain_type(dtype: pl.DataType) -> pl.DataType:
    """The type that labels are compared in: String for any kind of text."""
    return pl.String() if is_text(dtype) else dtype


def is_list(dtype: pl.DataType) -> bool:
    return dtype in (pl.List, pl.Array)


def clean_label(label: pl.Expr, dtype: pl.DataType, name: str) -> pl.Expr:
    """Make NaN null, and refuse fractions: those are scores."""
    if dtype.is_float():
        label = label.fill_nan(None)
    elif not dtype.is_decimal():
        return label
    is_whole = unless(
        label != label.floor(),
        "Column {name!r} ({dtype}) has the fractional label {label}. If it holds scores, pass it "
        "as `score`, with a threshold.",
        name=name,
        dtype=dtype,
        label=label,
    )
    return pl.when(is_whole).then(label)


def check_same_kind(dtypes: Mapping[str, pl.DataType]) -> None:
    """Refuse label columns, given by name, that can never be equal."""
    kinds = {_kind(dtype) for dtype in dtypes.values() if dtype != pl.Null}
    if len({kind for kind in kinds if kind != "list of nothing"}) > 1:
        columns = " and ".join(f"{name!r} is {dtype}" for name, dtype in dtypes.items())
        raise CmsqlError(
            "Labels of different kinds: {columns}. Cast one to the other's type.", columns=columns
        )


def _kind(dtype: Any) -> str:
    if is_list(dtype):
        return f"list of {_kind(dtype.inner)}"
    if dtype.is_numeric() or dtype == pl.Boolean:
        return "numbers"
    return "text" if is_text(dtype) else "nothing" if dtype == pl.Null else str(dtype.base_type())


def as_label(value: Label, dtype: pl.DataType, option: str) -> Any:
    """Convert a label from an option to the type of the data's, as the command line must."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if is_text(dtype) or dtype == pl.Null:
        return text
    if dtype == pl.Boolean:
        converted = _BOOLEANS.get(text.lower().removesuffix(".0"))
    elif dtype in (pl.Date, pl.Datetime):
        converted = pl.Series([text]).str.strptime(dtype, strict=False).item()  # type: ignore[arg-type]
    else:
        number = {"true": "1", "false": "0"}.get(text, text.removesuffix(".0"))
        converted = pl.Series([number]).cast(dtype, strict=False).item()
    if converted is None:
        raise CmsqlError(
            "{option} has the label {value!r}, but the labels are {dtype}.",
            option=OptionName(option),
            value=value,
            dtype=dtype,
        )
    return converted


def as_labels(values: Sequence[Label], dtype: pl.DataType) -> pl.Series:
    """The `labels` option in the type of the data's labels."""
    converted = [as_label(value, dtype, "labels") for value in values]
    if not converted or len(set(converted)) < len(converted):
        raise CmsqlError(
            "`labels` is {values}. Give at least one label, and each only once.",
            values=list(values),
        )
    return pl.Series(converted, dtype=dtype)


def is_positive(label: pl.Expr, dtype: pl.DataType, name: str, positive: Label | None) -> pl.Expr:
    """True for the positive label, false for any other, null for none."""
    if is_list(dtype):
        raise CmsqlError("Column {name!r} holds lists of labels. Use `class_metrics()`.", name=name)
    if dtype == pl.Null:
        return label.cast(pl.Boolean)
    if positive is not None:
        # An Enum refuses to be compared with text that it does not list.
        comparable = label.cast(pl.String) if dtype == pl.Enum else label
        return comparable == pl.lit(as_label(positive, dtype, "positive"))
    if dtype == pl.Boolean:
        return label
    is_binary = unless(
        (label != 0) & (label != 1) if dtype.is_numeric() else label.is_not_null(),
        "Column {name!r} has the label '{label}', not 0, 1 or a boolean. Name the positive label "
        "with `positive`, or use `class_metrics()` for more than two classes.",
        name=name,
        label=label,
    )
    return pl.when(is_binary).then(label == 1 if dtype.is_numeric() else pl.lit(None, pl.Boolean))


def in_order(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """`value` as it is compared and sorted: an Enum as text, which is how SQL sees it."""
    return value.cast(pl.String) if dtype == pl.Enum else value


def is_chosen(value: pl.Expr, dtype: pl.DataType, choice: Label, option: str) -> pl.Expr:
    """Whether `value` is the `choice` that an option names. Never null."""
    return in_order(value, dtype).eq_missing(pl.lit(as_label(choice, dtype, option)))


def refuse_absent(
    frame: pl.LazyFrame, value: pl.Expr, found: pl.Expr, option: str, choice: Label
) -> pl.LazyFrame:
    """Raise if `frame` has rows, but none on which the `choice` is `found`."""
    example = value.cast(pl.String).min().fill_null("null")
    message = f"{option} is {str(choice)!r}, which never occurs. The values include '"
    return frame.filter(
        unless(
            ~found.any() & (pl.len() > 0), "{message}{example}'.", message=message, example=example
        )
    )


def to_binary(
    counts: pl.LazyFrame, names: Mapping[str, str], positive: Label | None
) -> pl.LazyFrame:
    """Replace label columns by booleans. `names` gives each one's name in the source.

    A misspelt `positive` would make every row a true negative, so it must occur somewhere.
    """
    schema = counts.collect_schema()
    binary = {
        column: is_positive(pl.col(column), schema[column], name, positive)
        for column, name in names.items()
    }
    if positive is not None:
        texts = [_comparable_text(column, schema[column]) for column in names]
        first = pl.min_horizontal(text.min() for text in texts)
        last = pl.max_horizontal(text.max() for text in texts)
        found = reduce(or_, (flag.any() for flag in binary.values()))
        occurs = unless(
            ~found & (first != last),
            "`positive` is {positive!r}, which never occurs. The labels include '{first}' and "
            "'{last}'.",
            positive=str(positive),
            first=first,
            last=last,
        )
        counts = counts.filter(occurs)
    return counts.with_columns(**binary)


def _comparable_text(column: str, dtype: pl.DataType) -> pl.Expr:
    is_number = dtype == pl.Boolean or dtype.is_float() or dtype.is_decimal()
    label = pl.col(column).cast(pl.Int64, strict=False) if is_number else pl.col(column)
    return label.cast(pl.String)


def refuse_look_alikes(cells: pl.LazyFrame, y_true: str, y_pred: str) -> pl.LazyFrame:
    """Raise if text labels never match, but would without regard to case and outer spaces."""
    true, predicted = pl.col("y_true"), pl.col("y_pred")
    alike = true.str.strip_chars().str.to_lowercase() == (
        predicted.str.strip_chars().str.to_lowercase()
    )
    pair = pl.when(alike).then(pl.format("'{}' and '{}'", true, predicted)).max()
    return cells.filter(
        unless(
            ~(true == predicted).any() & alike.any(),
            "Columns {y_true!r} and {y_pred!r} never match, but have labels such as {pair} that "
            "differ only in case or outer spaces. Spell them the same way.",
            y_true=y_true,
            y_pred=y_pred,
            pair=pair,
        )
    )


def refuse_flags(cells: pl.LazyFrame, names: Mapping[str, str], item: pl.DataType) -> pl.LazyFrame:
    """Raise if lists of numbers look like indicator vectors, with a 0 or a 1 for each class."""
    message = (
        "The labels are lists of 0s and 1s, one for each class. "
        "List the labels that apply, or use the long form with label."
    )
    if item == pl.Boolean:
        raise CmsqlError(message)
    long, pairs = [], []
    for items in (pl.col(ours).cast(pl.List(pl.Float64)) for ours in names):
        are_flags = items.list.eval(pl.element().is_in([0.0, 1.0])).list.all()
        long.append(are_flags & (items.list.len() > 2) & (items.list.min() == 0))
        pairs.append(are_flags & (items.list.len() == 2))
    # One pair may be the labels 0 and 1, but not every pair.
    only_pairs = pl.all_horizontal(pairs).mean() == 1
    return cells.filter(unless(pl.any_horizontal(long) | only_pairs, message))


def is_no_written_list(column: str) -> pl.Expr:
    """True, or an error if a label is a list of labels, as a CSV file would hold it."""
    label = pl.col(column).cast(pl.String)
    return unless(
        label.str.contains(WRITTEN_LIST),
        "The label '{label}' is a list written as text. Keep lists in Parquet or JSON Lines. If "
        "it is one class, name the classes with `labels`.",
        label=label,
    )
