"""Single metrics: aggregate expressions for `agg`, `select` and `over`."""

from collections.abc import Callable, Sequence
from typing import Any, overload

import polars as pl

from cmsql.catalogue import BinaryMetric, Counts
from cmsql.errors import CmsqlError
from cmsql.formula import Number, Term, coalesce
from cmsql.options import Label, Options
from cmsql.polars_engine.counts.cells import OUTCOMES
from cmsql.polars_engine.read.labels import check_same_kind, clean_label, is_positive
from cmsql.polars_engine.read.rows import checked_weight, named
from cmsql.polars_engine.render import render
from cmsql.request.settings import Settings, check_parameters

Column = str | pl.Expr
CountExpressions = dict[str, pl.Expr]


class SingleMetric:
    """A binary metric as a polars expression, over rows or from counts."""

    def __init__(self, metric: BinaryMetric, name: str | None = None) -> None:
        self.metric = metric
        self.__name__ = name or metric.name
        self.__doc__ = metric.help

    def __repr__(self) -> str:
        return f"<cmsql metric {self.__name__}>"

    @overload
    def __call__(self, counts: Counts, /, **parameters: Number) -> Term: ...

    @overload
    def __call__(
        self,
        y_true: Column = ...,
        y_pred: Column = ...,
        *,
        positive: Label | None = ...,
        weight: Column | None = ...,
        zero_division: float | None = ...,
        **parameters: float,
    ) -> pl.Expr: ...

    def __call__(  # type: ignore[misc]
        self,
        y_true: Column | Counts = "y_true",
        y_pred: Column = "y_pred",
        *,
        positive: Label | None = None,
        weight: Column | None = None,
        zero_division: float | None = None,
        **parameters: Any,
    ) -> pl.Expr | Term:
        """Aggregate rows. Rows with a null or NaN are left out; an undefined value is null.

        Given the counts of a formula of your own, it is a part of that formula.
        """
        if isinstance(y_true, Counts):
            return coalesce(self.metric(y_true, **parameters), zero_division)
        check_parameters(parameters, [self.metric])
        return _from_rows(
            lambda counts: self._of(counts, zero_division, parameters),
            y_true,
            y_pred,
            positive,
            weight,
        ).alias(self.__name__)

    def from_counts(
        self,
        tp: Column | float = "tp",
        fp: Column | float = "fp",
        fn: Column | float = "fn",
        tn: Column | float = "tn",
        *,
        zero_division: float | None = None,
        **parameters: float,
    ) -> pl.Expr:
        """Compute the metric on each row of a table of counts."""
        check_parameters(parameters, [self.metric])
        counts = _count_columns(tp, fp, fn, tn)
        return self._of(counts, zero_division, parameters).alias(self.__name__)

    def _of(
        self, counts: CountExpressions, zero_division: float | None, parameters: dict[str, float]
    ) -> pl.Expr:
        if self.metric.name in counts:
            return counts[self.metric.name]
        fill = Settings.of(Options(zero_division=zero_division), weighted=False).zero_division
        term = coalesce(self.metric(Counts.columns(), **parameters), fill)
        return render(term, lambda name: counts[name].cast(pl.Float64))


def counts(
    y_true: Column = "y_true",
    y_pred: Column = "y_pred",
    *,
    positive: Label | None = None,
    weight: Column | None = None,
) -> pl.Expr:
    """Aggregate rows to a struct of `tp`, `fp`, `fn` and `tn`: integers, or doubles if weighted.

    >>> pl.DataFrame({"y_true": [0, 1, 0, 1], "y_pred": [1, 1, 1, 0]}).select(counts()).item()
    {'tp': 1, 'fp': 2, 'fn': 1, 'tn': 0}
    """
    four = _from_rows(
        lambda four: pl.struct(count.alias(name) for name, count in four.items()),
        y_true,
        y_pred,
        positive,
        weight,
    )
    return four.alias("counts")


def typed(
    columns: Sequence[Column], build: Callable[[list[tuple[pl.Expr, pl.DataType, str]]], pl.Expr]
) -> pl.Expr:
    """Call `build` with each column's expression, type and name, once polars knows the types.

    This runs while the query is planned. What it returns is native, and Python sees no data.
    """
    for column in columns:
        if not isinstance(column, str | pl.Expr):
            raise CmsqlError(
                "Expected a column's name or an expression, but got {name}. Put the values in a "
                "frame, and use the metric in its select or agg.",
                name=type(column).__name__,
            )
    inputs = [named(column) if isinstance(column, str) else column for column in columns]
    names = [
        column if isinstance(column, str) else column.meta.output_name(raise_if_undetermined=False)
        for column in columns
    ]
    return pl.pipe_with_dtype(
        inputs,
        lambda pairs: build([(*pair, str(name)) for pair, name in zip(pairs, names, strict=True)]),
    )


def _from_rows(
    finish: Callable[[CountExpressions], pl.Expr],
    y_true: Column,
    y_pred: Column,
    positive: Label | None,
    weight: Column | None,
) -> pl.Expr:
    def build(columns: list[tuple[pl.Expr, pl.DataType, str]]) -> pl.Expr:
        check_same_kind({name: dtype for _, dtype, name in columns[:2]})
        true, predicted = (
            is_positive(clean_label(*column), *column[1:], positive) for column in columns[:2]
        )
        four = {}
        for name, (actual, guess) in OUTCOMES.items():
            is_it = (true if actual else ~true) & (predicted if guess else ~predicted)
            if weight is None:
                four[name] = is_it.cast(pl.Int64).sum()
            else:
                # A product, since a `then` branch would check only the weights that it keeps.
                four[name] = (checked_weight(*columns[2]) * is_it).sum()
        return finish(four)

    return typed([y_true, y_pred] if weight is None else [y_true, y_pred, weight], build)


def _count_columns(*given: Column | float) -> CountExpressions:
    columns = (
        named(count)
        if isinstance(count, str)
        else count
        if isinstance(count, pl.Expr)
        else pl.lit(count)
        for count in given
    )
    return dict(zip(Counts._fields, columns, strict=True))
