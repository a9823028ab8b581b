"""Calendar periods from a date, timestamp or ISO text column."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from cmsql.errors import CmsqlError, unknown
from cmsql.guards import unless
from cmsql.messages import segments as say

PERIOD = "key_period"
EVERY = ("1h", "1d", "1w", "1mo", "1q", "1y")
MAX_ROLLING = 10_000
ISO_DATE_LENGTH = 10


def check_periods(every: str, timezone: str, rolling: int | None) -> None:
    if every not in EVERY:
        raise unknown("period length", every, EVERY)
    if rolling is not None and not (isinstance(rolling, int) and 1 <= rolling <= MAX_ROLLING):
        raise CmsqlError(say.BAD_ROLLING, rolling=repr(rolling), limit=MAX_ROLLING)
    try:
        if timezone != "UTC":
            ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise CmsqlError(
            "Unknown timezone {timezone!r}. Give a name such as 'Europe/Paris'.", timezone=timezone
        ) from None


def period(moment: pl.Expr, dtype: pl.DataType, name: str, every: str, timezone: str) -> pl.Expr:
    """The start of each moment's period: a date, or for hours an instant.

    A timestamp without a zone counts as UTC. A date belongs to no zone and is never shifted.
    """
    if dtype == pl.Date:
        if every == "1h":
            raise CmsqlError(say.HOURS_OF_DATES, name=name)
        return moment if every == "1d" else moment.dt.truncate(every)

    utc = _utc(moment, dtype, name)
    clock = _clock(utc, timezone)
    if every == "1h":
        # Going back from the instant keeps apart the two hours that share a clock time in autumn.
        return _zoned(utc - (clock - clock.dt.truncate("1h")), timezone)
    if not dtype.is_temporal():
        is_date = moment.cast(pl.String).str.strip_chars().str.len_bytes() <= ISO_DATE_LENGTH
        clock = pl.when(is_date).then(utc).otherwise(clock)
    return clock.dt.date().dt.truncate(every)


def period_number(start: pl.Expr, every: str) -> pl.Expr:
    """A whole number that goes up by one from each period's `start` to the next."""
    if every == "1h":
        return start.dt.epoch("s") // 3600
    if every in ("1d", "1w"):
        return start.dt.epoch("d").cast(pl.Int64) // (7 if every == "1w" else 1)
    months = start.dt.year().cast(pl.Int64) * 12 + start.dt.month() - 1
    return months // {"1mo": 1, "1q": 3, "1y": 12}[every]


def splits_an_hour(moment: pl.Expr, dtype: pl.DataType, name: str, timezone: str) -> pl.Expr:
    """Whether a moment is not a full hour by the clock of `timezone`."""
    if dtype == pl.Date:
        return pl.lit(False)
    return _clock(_utc(moment, dtype, name), timezone).dt.minute() != 0


def _utc(moment: pl.Expr, dtype: pl.DataType, name: str) -> pl.Expr:
    """Any timestamp or ISO text as a timestamp in UTC, without a zone."""
    if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return _parse(moment.cast(pl.String).str.strip_chars().replace("", None), name)
    if not isinstance(dtype, pl.Datetime):
        raise CmsqlError(say.NOT_DATES, name=name, dtype=dtype)
    utc = moment.dt.convert_time_zone("UTC") if dtype.time_zone else moment
    return utc.dt.replace_time_zone(None).dt.cast_time_unit("us")


def _clock(utc: pl.Expr, timezone: str) -> pl.Expr:
    return utc if timezone == "UTC" else _zoned(utc, timezone).dt.replace_time_zone(None)


def _zoned(utc: pl.Expr, timezone: str) -> pl.Expr:
    return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(timezone)


def _parse(text: pl.Expr, name: str) -> pl.Expr:
    """ISO 8601 text as UTC, after filling in the parts that may be left out."""
    full = (
        text.str.replace(r"^(\d{4}-\d\d-\d\d)$", "${1}T00:00")
        .str.replace(r"^(.{10})[T ](\d\d:\d\d)([Z+-].*)?$", "${1}T${2}:00${3}")
        .str.replace(r"^(.{10})[T ]([\d:.]+)(?:Z| UTC)?$", "${1}T${2}+00")
        .str.replace(" ", "T", literal=True)
    )
    utc = full.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", strict=False)
    readable = unless(text.is_not_null() & utc.is_null(), say.NOT_AN_ISO_DATE, name=name, text=text)
    return pl.when(readable).then(utc.dt.replace_time_zone(None))
