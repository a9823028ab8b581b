"""The one pass over the rows, in Spark.

Rows that a call cannot tell apart are merged into one, which has their sums and, in each column
that is read, the value of one of them. The polars engine takes it from there as it would any row,
so types, checks, periods and formulas need no second version.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from threading import Lock

import polars as pl
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from cmsql import unstable
from cmsql.errors import CmsqlError
from cmsql.sources.filters import Where
from cmsql.spark import buckets
from cmsql.spark.columns import columns_of
from cmsql.spark.merge_plan import Request, summed
from cmsql.spark.render import render


def merged_rows(table: DataFrame, request: Request, where: Where) -> pl.LazyFrame:
    """The merged rows, which Spark counts when first needed. Columns that are not read are null."""
    table = _filtered(table, where)
    # Stored counts are checked for how they were made, and for holding the same rows twice.
    read = {*request.roles.names, *("slice", "made_with") * bool(request.count)}
    rows, columns = columns_of(table, read)
    kept = {name: column for name, column in columns.items() if name in read}
    sample = pl.DataFrame(rows.select(*kept.values()).limit(0).toArrow())
    dtypes = dict(zip(kept, sample.dtypes, strict=True))
    sums = ["weight", "weight_sq", *range(len(request.binning.sums))]
    schema = dtypes | {summed("n"): pl.Int64()} | {summed(name): pl.Float64() for name in sums}
    unread = {name: pl.Null() for name in columns if name not in kept}

    @cache
    def merged() -> pl.DataFrame:
        counted = _merge(rows, columns, dtypes, request).toArrow().rename_columns(list(schema))
        frame = pl.DataFrame(counted).cast(pl.Schema(schema))
        return frame.with_columns(pl.lit(None).alias(name) for name in unread)

    def batches(_wanted: list[str]) -> Iterator[pl.DataFrame]:
        with one_at_a_time:  # Branches of a query start together.
            frame = merged()
        yield frame

    one_at_a_time = Lock()
    return unstable.streamed(batches, schema | unread)


def _filtered(table: DataFrame, where: Where) -> DataFrame:
    if isinstance(where, pl.Expr):
        raise CmsqlError("On Spark, `where` is a condition in Spark SQL, not a polars expression.")
    try:
        return table if where is None else table.filter(where)
    except AnalysisException as error:
        reason = str(error).strip().partition("\n")[0]
        raise CmsqlError("Cannot apply `where` {text!r}: {why}", text=where, why=reason) from error


def _merge(
    rows: DataFrame,
    columns: Mapping[str, Column],
    dtypes: Mapping[str, pl.DataType],
    request: Request,
) -> DataFrame:
    """A value for each column of `dtypes`, then the sums of n, weight, weight_sq and the terms."""
    roles, binning = request.roles, request.binning

    def number(name: str) -> Column:
        value = columns[name].try_cast("double")
        return F.when(~F.isnan(value), value)

    def stored(name: str) -> Column:
        return number(name) if request.count and name in columns else F.lit(None).cast("double")

    fractional = [n for n in roles.labels if dtypes[n].is_float() or dtypes[n].is_decimal()]
    whole = {*roles.keys, *(name for name in roles.labels if name not in fractional)}
    bucketed = set(roles.names) - whole
    exact = [name for name in dtypes if name not in bucketed]
    alike = [columns[name] for name in exact]
    alike += [buckets.label_bucket(columns[name]) for name in fractional]
    alike += [
        buckets.period_bucket(columns[name], dtypes[name], request.every, request.timezone)
        for name in roles.dates
    ]
    n = F.lit(1)
    if request.count:
        n = columns[request.count].try_cast("long")
        alike.append(buckets.count_bucket(number(request.count)))
    weight = squares = n.cast("double")
    if request.weight:
        weight = number(request.weight)
        squares = F.coalesce(stored(f"{request.weight}_sq"), F.try_divide(weight * weight, n))
        alike.append(buckets.weight_bucket(weight))
    inputs = {"weight": weight, "weight_sq": squares, "forecast": F.col("forecast")}

    def read(name: str) -> Column:
        return inputs[name] if name in inputs else stored(name)

    listed = [name for name in (request.score or "",) if isinstance(dtypes.get(name), pl.List)]
    if names := request.class_scores or listed:
        is_list = isinstance(dtypes[names[0]], pl.List)
        scores = columns[names[0]] if is_list else F.array(*map(number, names))
        complete = buckets.is_complete(scores)
        columns = {**columns, **{name: F.when(complete, columns[name]) for name in names}}
        alike.append(buckets.highest_bucket(F.when(complete, scores)))
    if request.score:
        item = F.get(columns[request.score], request.positive_place) if listed else None
        forecast = number(request.score) if item is None else item.cast("double")
        is_narrow = dtypes[request.score] in (pl.Float32, pl.List(pl.Float32))
        rows = buckets.with_level(rows.withColumn("forecast", forecast), is_narrow, binning.edges)
        alike += [F.col("level"), *render([] if binning.start is None else [binning.start], read)]
    # A key is its own value. Asking for the least of a text would make Spark sort the rows.
    least = {name: F.min(columns[name]) for name in dtypes if name in bucketed}
    sums = map(F.sum, (n, weight, squares, *render(binning.sums, read)))
    keys, values = _numbered("k", alike), _numbered("v", [*least.values(), *sums])
    groups = rows.groupBy(*keys.values()).agg(*values.values())
    places = dict(zip(exact, keys, strict=False)) | dict(zip(least, values, strict=False))
    return groups.select(*(places[name] for name in dtypes), *list(values)[len(least) :])


def _numbered(prefix: str, columns: Iterable[Column]) -> dict[str, Column]:
    return {f"{prefix}{at}": column.alias(f"{prefix}{at}") for at, column in enumerate(columns)}
