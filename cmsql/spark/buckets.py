"""Values that are equal for rows which the polars engine would treat alike, errors included.

None depends on the session's time zone or on ANSI mode.
"""

import math
from collections.abc import Sequence

import polars as pl
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

HOUR, DAY = 3600, 86_400
UNITS = {"1w": "week", "1mo": "month", "1q": "quarter", "1y": "year"}


def label_bucket(label: Column) -> Column:
    """The label. Fractions are scores passed by mistake, and one is enough to raise the error."""
    number = label.cast("double")
    is_fraction = F.rint(number) != number
    return F.struct(is_fraction, F.when(~is_fraction, label))


def is_complete(scores: Column) -> Column:
    return F.forall(scores, lambda score: score.isNotNull() & ~F.isnan(score))


def highest_bucket(scores: Column) -> Column:
    """The first place of the highest score in a list. The least of each score keeps that place."""
    return F.struct(F.size(scores), F.array_position(scores, F.array_max(scores)))


def weight_bucket(weight: Column) -> Column:
    return F.struct(F.signum(weight), weight == math.inf)


def count_bucket(count: Column) -> Column:
    return F.struct(F.signum(count), count % 1 == 0)


def period_bucket(moment: Column, dtype: pl.DataType, every: str, timezone: str) -> Column:
    if dtype == pl.String:
        # Only polars parses text. Whatever an ISO time's zone, its seconds change no period.
        return F.regexp_replace(moment, r"^(\d{4}-\d\d-\d\d[T ]\d\d:\d\d):[0-5]\d(\.\d+)?", "$1:00")
    if isinstance(dtype, pl.Datetime):
        utc = F.unix_seconds(moment) if dtype.time_zone else _clock_seconds(moment)
        clock = F.unix_seconds(F.from_utc_timestamp(F.timestamp_seconds(utc), timezone))
        if every == "1h":
            return utc - F.pmod(clock, F.lit(HOUR))
        moment = F.date_from_unix_date(F.floor(clock / DAY).cast("int"))
    elif dtype != pl.Date:
        return moment
    return F.trunc(moment, UNITS[every]) if every in UNITS else moment


def _clock_seconds(moment: Column) -> Column:
    """Seconds since 1970 of a timestamp without a zone, to which a cast would add the session's."""
    days = F.unix_date(moment.cast("date")).cast("long")
    return days * DAY + F.hour(moment) * HOUR + F.minute(moment) * 60 + F.second(moment)


def with_level(rows: DataFrame, is_narrow: bool, edges: Sequence[float]) -> DataFrame:
    """Add `level`: how many of the ascending `edges` the `forecast` reaches, by binary search."""
    typed = pl.Series(edges, dtype=pl.Float32 if is_narrow else pl.Float64)
    # As one text, since a literal list takes a call to Java for each item.
    listed = F.split(F.lit(" ".join(map(repr, typed.to_list()))), " ").cast("array<double>")
    level, score = F.col("level"), F.col("forecast")
    rows = rows.withColumn("level", F.when(score.isNotNull(), 0))
    for bit in reversed(range(len(edges).bit_length())):
        further = level + 2**bit
        reaches = score >= F.get(listed, further - 1)
        rows = rows.withColumn("level", F.when(reaches, further).otherwise(level))
    return rows
