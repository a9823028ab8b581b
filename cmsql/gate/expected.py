"""Segments that must be there."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.gate.measurements import Gate
from cmsql.polars_engine.read.labels import as_label, is_text
from cmsql.polars_engine.read.rows import named
from cmsql.polars_engine.read.segments import OVERALL
from cmsql.signatures import listed

MAX_EXPECTED = 1_000_000
NO_PERIODS = {"date": None, "every": "1d", "timezone": "UTC"}


def expected_segments(gate: Gate, expect: Mapping[str, Any], keys: Sequence[str]) -> pl.LazyFrame:
    """A row for each combination of the values in `expect`, in each group of the other `by` keys.

    It has those of the result's `keys` that apply, `rule`, and the number of examples as `value`.
    """
    values = _checked(expect)
    is_dated = "period" in values and "date" in gate.options
    names = [name for name in values if not (is_dated and name == "period")]
    known = [gate.model, *(key for key in gate.by if isinstance(key, str))]
    by = [*gate.by_model, *(name for name in names if name not in known)]
    changes: dict[str, Any] = {} if is_dated else dict(NO_PERIODS)
    changes |= {"by": by, "slices": None, "rolling": None, "metrics": [], "confidence": None}
    table = gate.table(gate.counter(), with_baseline=gate.model in values, **changes)

    schema = table.frame.collect_schema()
    found = table.frame.cast({key: pl.String for key in table.keys if is_text(schema[key])})
    parts = [
        _typed(name, each, schema[name]).unique().to_frame().lazy() for name, each in values.items()
    ]
    if others := [key for key in table.keys if key not in values]:
        parts.append(found.select(map(named, others)).unique())
    wanted = reduce(lambda left, right: left.join(right, how="cross"), parts)
    counted = wanted.join(found, on=list(map(named, table.keys)), how="left", nulls_equal=True)

    terms = [pl.lit(f"{name} = ") + named(name).cast(pl.String) for name in values]
    columns = [named(key) for key in table.keys if key in keys]
    if gate.options.get("slices"):
        sliced = [name for name in names if name in keys[keys.index("slice") :]]
        columns.append(pl.lit(", ".join(sliced) or OVERALL).alias("slice"))
    return counted.select(
        *columns,
        rule="expect " + pl.concat_str(terms, separator=", "),
        value=pl.col("n").fill_null(0).cast(pl.Float64),
    )


def _checked(expect: Mapping[str, Any]) -> dict[str, list[Any]]:
    values = {k: listed(v) for k, v in expect.items()} if isinstance(expect, Mapping) else {}
    if not values or not all(each and None not in each for each in values.values()):
        raise CmsqlError(
            "`expect` is {expect!r}. Give `columns`, each with the values it must have.",
            expect=expect,
        )
    for name in {"rules", "by", "slices"} & values.keys():
        raise CmsqlError(
            "{name} is under expect. In a rule file, put it above [expect].", name=name
        )
    if math.prod(map(len, values.values())) > MAX_EXPECTED:
        raise CmsqlError("expect has over {limit:,} combinations. Give fewer.", limit=MAX_EXPECTED)
    return values


def _typed(name: str, values: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    if dtype in (pl.Date, pl.Datetime):
        # Hours are written on the clock of the column's own zone.
        zone, texts = getattr(dtype, "time_zone", None), pl.Series(name, map(str, values))
        try:
            return texts.str.to_datetime(time_zone=zone).cast(dtype)
        except pl.exceptions.PolarsError as error:
            raise CmsqlError(
                "expect for {name!r} is {texts}. Write dates as 2026-01-31, and times as "
                "2026-01-31 09:00.",
                name=name,
                texts=texts.to_list(),
            ) from error
    typed = [as_label(value, dtype, f"expect for {name!r}") for value in values]
    return pl.Series(name, typed, pl.String if is_text(dtype) or dtype == pl.Null else dtype)
