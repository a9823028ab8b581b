"""The values that a column is sliced by, quantile ranges if it has many, and their wording."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import polars as pl

from cmsql import unstable
from cmsql.errors import CmsqlError
from cmsql.polars_engine.read.labels import is_text
from cmsql.sources.filters import quoted

# Up to this many numbers are taken one by one: codes, hours, days of a month.
MAX_SINGLE_NUMBERS = 32
EDGE_DIGITS = (3, 6)


@dataclass(frozen=True)
class SlicedColumn:
    """The source's column `name`, which the rows hold as `key`."""

    name: str
    key: str
    dtype: pl.DataType
    looks_fractional: bool
    """Text files give such keys as text, so that the versions 1.1 and 1.10 stay apart."""
    bins: int
    edges: pl.DataFrame = field(default_factory=pl.DataFrame)
    """If it is ordered, one row: whether it is `ranged`, its minimum `edge_0` and further edges."""

    def __post_init__(self) -> None:
        if not (self.is_ordered or is_text(self.dtype) or self.dtype in (pl.Boolean, pl.Null)):
            raise CmsqlError(
                "Column {name!r} is {dtype}. Slices need text, numbers, booleans, dates or "
                "timestamps.",
                name=self.name,
                dtype=self.dtype,
            )

    @property
    def coded(self) -> pl.Expr:
        """Each number as the lower edge of its range."""
        if not self.is_ordered:
            # Codes group twice as fast as text once the cells are many.
            own = pl.col(self.key)
            return own.cast(unstable.fresh_categorical()) if self.dtype == pl.String else own
        if not self.edges["ranged"].item():
            return pl.col(self.key) if self.dtype == pl.String else self._value.alias(self.key)
        value, edges = self._value, [pl.lit(edge).first() for edge in self.edges.drop("ranged")]
        lower = pl.when(value >= edges[-1]).then(edges[-1]).when(value >= edges[-2]).then(edges[-2])
        for edge in reversed(edges[:-2]):
            lower = lower.when(value >= edge).then(edge)
        return (lower.cast(pl.String) if self.dtype == pl.String else lower).alias(self.key)

    def wording(self, binned: pl.LazyFrame) -> pl.LazyFrame:
        """For each `value`, as text: its `slice` for people and its `condition` in SQL."""
        values = binned.select(self.key).unique().with_columns(edge=self._value)
        value, edge, low, high = map(pl.col, (self.key, "edge", "low", "high"))
        if self.is_ordered:
            values = values.join(self.edges.lazy(), how="cross").sort(edge, nulls_last=True)
        else:
            values = values.with_columns(ranged=False)
        # Only a range has neighbours, and the missing values are in none.
        is_range = pl.col("ranged") & edge.is_not_null()
        values = values.with_columns(
            low=pl.when(is_range & edge.shift(1).is_not_null()).then(edge),
            high=pl.when(is_range).then(edge.shift(-1)),
        )
        name, in_sql = pl.lit(self.name), pl.lit(quoted(self.name))
        text = self._text
        single = value.cast(pl.String) if self.dtype == pl.String else text(value)
        is_bare = self.dtype.is_numeric() or self.dtype == pl.Boolean

        def bound(end: pl.Expr) -> pl.Expr:
            return _literal(text(end)) if self.dtype.is_temporal() else text(end)

        is_single = ~pl.col("ranged")
        return values.select(
            value=value.cast(pl.String),
            slice=pl.coalesce(
                pl.when(is_single).then(pl.format("{} = {}", name, single)),
                pl.format("{} <= {} < {}", text(low), name, text(high)),
                pl.format("{} >= {}", name, text(low)),
                pl.format("{} < {}", name, text(high)),
                pl.when(value.is_null()).then(pl.format("{} is missing", name)),
                pl.format("{} is present", name),
            ),
            condition=pl.coalesce(
                pl.when(is_single).then(
                    pl.format("{} = {}", in_sql, single if is_bare else _literal(single))
                ),
                pl.format("{} >= {} AND {} < {}", in_sql, bound(low), in_sql, bound(high)),
                pl.format("{} >= {}", in_sql, bound(low)),
                pl.format("{} < {}", in_sql, bound(high)),
                pl.when(value.is_null()).then(pl.format("{} IS NULL", in_sql)),
                pl.format("{} IS NOT NULL", in_sql),
            ),
        )

    @property
    def is_ordered(self) -> bool:
        return (
            self.looks_fractional or self.dtype.is_numeric() or self.dtype in (pl.Date, pl.Datetime)
        )

    @property
    def _value(self) -> pl.Expr:
        value = pl.col(self.key)
        if self.looks_fractional:
            if self.dtype == pl.String:
                value = value.str.strip_chars().cast(pl.Float64, strict=False)
            return pl.when(value == 0).then(0).otherwise(value.fill_nan(None))  # no -0.0
        return value.cast(pl.Float64) if self.dtype.is_decimal() else value

    def edges_in(self, rows: pl.LazyFrame, *, counted: bool) -> pl.LazyFrame:
        """`counted` says that a row may stand for several examples."""
        values = rows.select("n", value=self._value).drop_nulls("value")
        dtype, value = values.collect_schema()["value"], pl.col("value")
        shares = [i / self.bins for i in range(1, self.bins)]
        if counted or dtype in (pl.Int8, pl.UInt8, pl.Int16, pl.UInt16):
            n = pl.col("n")
            values = values.group_by("value").agg(n.sum()).sort("value")
            quantiles = pl.concat_list(
                value.filter(n.cum_sum() >= share * n.sum()).min() for share in shares
            )
        else:
            quantiles = value.to_physical().quantile(shares, "equiprobable")
        summary = values.select(
            *(quantiles.alias("quantiles"), value.min().alias("edge_0")),
            ranged=value.to_physical().approx_n_unique() > MAX_SINGLE_NUMBERS,
        ).select(
            "ranged",
            "edge_0",
            *(
                pl.col("quantiles").list.get(i - 1).cast(dtype).alias(f"edge_{i}")
                for i in range(1, self.bins)
            ),
        )
        # A value that fills a whole range, as 0 often does, must not take the next ones with it.
        moved = (
            pl.when(high > low).then(high).when(value > high).then(value).min()
            for low, high in pairwise(pl.col(f"edge_{i}") for i in range(self.bins))
        )
        found = values.join(summary, how="cross").select(
            pl.col("ranged", "edge_0").first(), edges=pl.concat_list(moved)
        )
        exact = pl.col("edges")
        edges = _shortened(exact) if dtype.is_float() else exact
        return found.select(
            "ranged",
            "edge_0",
            *(
                edges.list.get(i, null_on_oob=True).cast(dtype).alias(f"edge_{i + 1}")
                for i in range(len(shares))
            ),
        )

    def _text(self, value: pl.Expr) -> pl.Expr:
        text = value.cast(pl.String)
        if self.dtype == pl.Datetime:
            return text.str.replace(r"\.0+(\D|$)", "$1")
        return text.str.strip_suffix(".0") if self.is_ordered else text


def with_edges(
    columns: Sequence[SlicedColumn], rows: pl.LazyFrame, *, counted: bool
) -> list[SlicedColumn]:
    """The same columns, each ordered one with its edges. They share one read of `rows`."""
    ordered = [each for each in columns if each.is_ordered]
    found = pl.collect_all(each.edges_in(rows, counted=counted) for each in ordered)
    edges = {each.key: frame for each, frame in zip(ordered, found, strict=True)}
    return [replace(each, edges=edges.get(each.key, each.edges)) for each in columns]


def _literal(text: pl.Expr) -> pl.Expr:
    return pl.format("'{}'", text.str.replace_all("'", "''", literal=True))


def _shortened(edges: pl.Expr) -> pl.Expr:
    """Round a list of edges for reading, to as few digits as keep them apart."""
    shortest = edges
    for digits in reversed(EDGE_DIGITS):
        rounded = edges.list.eval(pl.element().cast(pl.Float64).round_sig_figs(digits))
        keeps_apart = rounded.list.n_unique() == edges.list.n_unique()
        shortest = pl.when(keeps_apart).then(rounded).otherwise(shortest)
    return shortest
