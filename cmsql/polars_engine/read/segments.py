"""Groups, slices and rolling windows: sums by segment from one scan, and the keys of a result."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.messages import segments as say
from cmsql.options import Options
from cmsql.polars_engine.read.periods import PERIOD as PERIOD
from cmsql.polars_engine.read.periods import check_periods
from cmsql.polars_engine.read.windows import rolled
from cmsql.signatures import listed

SLICE = "key_slice"
OVERALL = "overall"
MAX_SLICES = 256
# Counting once by all slice columns and rolling up is fastest, but that table can near the number
# of rows as columns are added. Past this many, each widest slice is counted by itself.
ROLL_UP_COLUMNS = 3


@dataclass(frozen=True)
class Segments:
    """How a call divides its rows.

    Inside a query the keys are called `key_1`, `key_2` and so on, so that no name of the user's
    can meet one of ours. `finish` gives them their names back.
    """

    by: tuple[str, ...]
    slices: tuple[tuple[str, ...], ...]
    date: str | None
    every: str
    timezone: str
    rolling: int | None
    compared: int = 0
    """How many of the keys, from the first, are of groups that have the same windows."""

    @classmethod
    def of(cls, by: Sequence[str], options: Options) -> "Segments":
        date, rolling = options.date, options.rolling
        every, timezone = options.every, options.timezone
        check_periods(every, timezone, rolling)
        compared = sys.maxsize if options.all_windows else int(bool(by and options.across))
        return cls(tuple(by), slice_sets(options.slices), date, every, timezone, rolling, compared)

    @cached_property
    def columns(self) -> dict[str, str]:
        """The source's key columns, by their inner names."""
        sliced = dict.fromkeys(name for names in self.slices for name in names)
        return {f"key_{i}": name for i, name in enumerate((*self.by, *sliced), start=1)}

    @cached_property
    def names(self) -> dict[str, str]:
        """The result's key columns in order, by their inner names."""
        names = list(self.columns.items())
        if self.slices:
            names.insert(len(self.by), (SLICE, "slice"))
        return dict([*names, (PERIOD, "period")] if self.date else names)

    @property
    def keys(self) -> list[str]:
        return list(self.names)

    @property
    def row_keys(self) -> list[str]:
        """The keys that rows have before they are sliced."""
        return [key for key in self.names if key != SLICE]

    @property
    def overlap(self) -> bool:
        """Whether a row may count in several segments."""
        return bool(self.slices) or (self.rolling or 1) > 1

    def sum(
        self, rows: pl.LazyFrame, dimensions: Sequence[str], measures: Sequence[str]
    ) -> pl.LazyFrame:
        """Sum `measures` for each segment and each combination of `dimensions` that occurs."""
        sums = pl.col(measures).sum()
        if self.slices:
            summed = self._sliced(rows, dimensions, sums)
        else:
            summed = rows.group_by(*self.keys, *dimensions).agg(sums)
        if (length := self.rolling or 1) == 1:
            return summed
        keys = [key for key in self.keys if key != PERIOD]
        series, listed_by = [*keys, *dimensions], keys[self.compared :]
        return rolled(summed, series, listed_by, measures, self.every, length)

    def _sliced(self, rows: pl.LazyFrame, dimensions: Sequence[str], sums: pl.Expr) -> pl.LazyFrame:
        sliced = {name: key for key, name in list(self.columns.items())[len(self.by) :]}
        fixed = [*(key for key in self.row_keys if key not in sliced.values()), *dimensions]

        def summed(frame: pl.LazyFrame, names: Sequence[str]) -> pl.LazyFrame:
            return frame.group_by(*fixed, *(sliced[name] for name in names)).agg(sums)

        sets = [set(names) for names in self.slices]
        if len(sliced) <= max(ROLL_UP_COLUMNS, *map(len, sets)):
            grains = [tuple(sliced)]
        else:
            grains = [names for names in self.slices if not any(set(names) < s for s in sets)]
        counted = {grain: summed(rows, grain).cache() for grain in grains}
        parts = []
        for names in self.slices:
            grain = next(grain for grain in grains if set(names) <= set(grain))
            part = counted[grain] if set(names) == set(grain) else summed(counted[grain], names)
            parts.append(part.with_columns(pl.lit(", ".join(names) or OVERALL).alias(SLICE)))
        return pl.concat(parts, how="diagonal")

    def finish(
        self,
        frame: pl.LazyFrame,
        columns: Sequence[str],
        order: Sequence[str | pl.Expr] = (),
        *,
        descending: bool = False,
    ) -> pl.LazyFrame:
        """Select the keys, under their names, and `columns`. Sort by the keys, then by `order`."""
        if self.keys or order:
            schema = frame.collect_schema() if self.columns else {}
            # An Enum would sort in its declared order, which SQL does not see.
            keys = [pl.col(k).cast(pl.String) if schema.get(k) == pl.Enum else k for k in self.keys]
            directions = [False] * len(keys) + [descending] * len(order)
            frame = frame.sort(*keys, *order, descending=directions, nulls_last=True)
        return self.named(frame, columns)

    def named(self, frame: pl.LazyFrame, columns: Sequence[str]) -> pl.LazyFrame:
        """Select the keys, under their names, and `columns`."""
        self._check_names(columns)
        return frame.select(
            *(pl.col(key).alias(name) for key, name in self.names.items()), *columns
        )

    def _check_names(self, columns: Sequence[str]) -> None:
        keys = list(self.names.values())
        times = Counter(name.lower() for name in (*keys, *columns))
        for name in keys:
            if times[name.lower()] > 1:
                raise CmsqlError(say.KEY_TWICE, name=name, columns=", ".join((*keys, *columns)))


def slice_sets(
    slices: str | Sequence[str] | Sequence[Sequence[str]] | None,
) -> tuple[tuple[str, ...], ...]:
    """The distinct column sets of `slices`. A flat list means the total and each name alone."""
    given = listed(slices)
    if given and all(isinstance(item, str) for item in given):
        given = [[], *given]
    sets: dict[frozenset[str], tuple[str, ...]] = {}
    for item in given:
        names = (item,) if isinstance(item, str) else tuple(dict.fromkeys(item))
        sets.setdefault(frozenset(names), names)
    if len(sets) > MAX_SLICES:
        raise CmsqlError(say.TOO_MANY_SLICES, size=len(sets), limit=MAX_SLICES)
    titles = [", ".join(names) or OVERALL for names in sets.values()]
    if len(set(titles)) < len(titles):
        raise CmsqlError(say.SAME_SLICE_TITLE, title=max(titles, key=titles.count))
    return tuple(sets.values())
