"""Rows with a score and the truth, as binary tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from cmsql.options import Label
from cmsql.polars_engine.read.labels import is_positive, to_binary
from cmsql.polars_engine.read.rows import Rows
from cmsql.polars_engine.read.segments import SLICE


@dataclass(frozen=True)
class Scored:
    """Rows with `y_true` and `score`. Each combination of `tasks` is a binary task of its own."""

    rows: Rows
    y_true: str
    """What the source calls that column."""
    positive: Label | None = None
    tasks: tuple[str, ...] = ()

    @property
    def keys(self) -> list[str]:
        """The keys of a result."""
        return [*self.rows.segments.keys, *self.tasks]

    @property
    def row_keys(self) -> list[str]:
        return [key for key in self.keys if key != SLICE or key in self.tasks]

    @property
    def key_types(self) -> dict[str, pl.DataType]:
        schema = {**self.rows.frame.collect_schema(), SLICE: pl.String()}
        return {key: schema[key] for key in self.keys}

    @property
    def actual(self) -> pl.Expr:
        """Whether a row is a positive. `binary` checks the labels, once they are counted."""
        dtype = self.rows.dtypes["y_true"]
        positive = 1 if self.positive is None and dtype.is_numeric() else self.positive
        return is_positive(pl.col("y_true"), dtype, self.y_true, positive)

    @property
    def missing(self) -> pl.Expr:
        """Whether a row lacks its score or its weight."""
        return pl.any_horizontal(pl.col("score", *["weight"] * self.rows.weighted).is_null())

    def with_frame(self, frame: pl.LazyFrame) -> Self:
        return replace(self, rows=replace(self.rows, frame=frame))

    def cells(self, frame: pl.LazyFrame, by: Sequence[str], sums: Sequence[str]) -> pl.LazyFrame:
        """Sum the measures and `sums` of such rows, by their keys, `y_true` and `by`."""
        summed = pl.col(*self.rows.measures, *sums, *["slice_marks"] * self.rows.has_slices).sum()
        return frame.group_by(*self.row_keys, "y_true", *by).agg(summed)

    def binary(self, counted: pl.LazyFrame) -> pl.LazyFrame:
        return to_binary(counted, {"y_true": self.y_true}, self.positive)
