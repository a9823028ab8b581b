"""Checks on data that stay lazy: they raise a `CmsqlError` while the query runs."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import polars as pl

from cmsql.errors import CmsqlError

Given = TypeVar("Given")
Result = TypeVar("Result")
_NOTHING = pl.Series([None], dtype=pl.Int16)


def unless(bad: pl.Expr, template: str, /, **values: Any) -> pl.Expr:
    """An expression that is true, or raises `CmsqlError(template, **values)` where `bad` holds.

    A value may be an expression, which is shown as text. Use the result in a filter or a condition:
    a column that nothing reads is never computed. Python gets only nulls until there is a fault.
    """
    found = {slot: value for slot, value in values.items() if isinstance(value, pl.Expr)}
    fixed = {slot: value for slot, value in values.items() if slot not in found}
    texts = {slot: pl.when(bad).then(value).cast(pl.String) for slot, value in found.items()}
    faults = pl.struct(bad.alias("is bad"), *(text.alias(slot) for slot, text in texts.items()))
    checked = faults.map_batches(partial(_refuse, template, fixed), pl.Int16, is_elementwise=True)
    # polars keeps a cast that may fail behind the filters before it, and out of file statistics.
    return checked.cast(pl.Int8).is_null()


def _refuse(template: str, fixed: dict[str, Any], faults: pl.Series) -> pl.Series:
    # This runs for every batch, so it keeps to methods that start no query.
    is_bad = faults.struct.unnest().to_series()
    if is_bad.any():
        found = faults.filter(is_bad)[0]
        del found["is bad"]
        raise _lasting(template, fixed | found)
    return _NOTHING.new_from_index(0, len(faults))


def in_batches(
    values: pl.Expr, function: Callable[[pl.Series], pl.Series], dtype: pl.DataType
) -> pl.Expr:
    """`function` of each batch of `values`. A `CmsqlError` from it reaches the user as it is."""
    return values.map_batches(partial(with_plain_errors, function), dtype, is_elementwise=True)


def with_plain_errors(function: Callable[[Given], Result], given: Given) -> Result:
    """For a `function` that polars calls: a `CmsqlError` from it keeps its own message."""
    try:
        return function(given)
    except CmsqlError as error:
        raise _lasting(error.template, error.values) from None


def _lasting(template: str, values: dict[str, Any]) -> CmsqlError:
    """polars raises a copy of an error, built from its class and a text with the whole expression
    appended. This class knows its own message."""

    def initialize(error: CmsqlError, *_text: object) -> None:
        CmsqlError.__init__(error, template, **values)

    members = {"__init__": initialize, "__module__": CmsqlError.__module__}
    error: CmsqlError = type(CmsqlError.__name__, (CmsqlError,), members)()
    return error
