"""A source's rows under our own column names, checked and ready to be summed."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.formula import Term
from cmsql.guards import in_batches, unless
from cmsql.messages.labels import BAD_WEIGHT, NOT_NUMBERS
from cmsql.messages.segments import NOT_A_COLUMN_NAME
from cmsql.messages.stored import BAD_COUNT, STORED_WITHOUT_COUNT
from cmsql.options import Options
from cmsql.polars_engine.read.labels import clean_label
from cmsql.polars_engine.read.measures import WithMeasures
from cmsql.polars_engine.read.models import PREFIX, Models
from cmsql.polars_engine.read.periods import period
from cmsql.polars_engine.read.segments import PERIOD, Segments, slice_sets
from cmsql.polars_engine.read.stored import (
    MADE_WITH,
    checked_as_stored,
    is_of_one_slice,
    slice_mark,
    stored_columns,
)
from cmsql.polars_engine.read.vectors import (
    are_model_scores,
    fitting,
    flagged_labels,
    names_classes,
    positive_place,
    positive_score,
    score_list,
    score_type,
    top_class,
)
from cmsql.signatures import listed
from cmsql.sources import Roles, Source, scan, shared
from cmsql.sources.in_memory import NOT_ON_SPARK, is_spark
from cmsql.sources.roles import TIMES
from cmsql.spark.merge_plan import Binning, Request, summed


@dataclass(frozen=True)
class Rows(WithMeasures):
    """Rows with their keys, the columns asked for, and `measures`. Rows that weigh 0 are gone."""

    frame: pl.LazyFrame
    segments: Segments
    dtypes: Mapping[str, pl.DataType]
    weighted: bool
    has_slices: bool
    """Whether the source is stored counts with a `slice` column, which `slice_marks` watches."""
    counted: bool = False
    """Whether a row may stand for several examples."""
    sums: Mapping[Term, pl.Expr] = field(default_factory=dict)
    """If Spark has merged the rows, its sums of the terms of a `Binning`."""
    noted: bool = False
    """Whether the source is stored counts that say how they were made."""
    options: Options = field(default_factory=Options)
    """Those that the rows were read with."""
    binned: bool = False
    """Whether the source is stored score counts."""

    def sum(
        self, dimensions: Sequence[str], frame: pl.LazyFrame | None = None, also: Sequence[str] = ()
    ) -> pl.LazyFrame:
        """Sum the measures by segment and `dimensions`, over these rows or a `frame` of them.

        `also` names further columns to sum.
        """
        frame, measures = self.frame if frame is None else frame, [*self.measures, *also]
        if not self.has_slices:
            return self.segments.sum(frame, dimensions, measures)
        summed = self.segments.sum(frame, dimensions, [*measures, "slice_marks"])
        return summed.filter(is_of_one_slice()).drop("slice_marks")


def read_rows(
    source: Source,
    options: Options,
    *,
    labels: Mapping[str, str],
    numbers: Mapping[str, str] | None = None,
    lists: Mapping[str, str] | None = None,
    ids: Mapping[str, str] | None = None,
    stored: Sequence[str] = (),
    notes: Sequence[str] = (),
    binning: Binning | None = None,
    binary: bool = False,
    decides: bool = False,
) -> Rows:
    """Read the given columns, each a mapping from our name to the source's. NaN becomes null.

    `lists` hold a score for each class. Such a column among the `numbers` gives the score of the
    positive label, or if the highest class `decides`, 1 or 0.
    With `models`, each row comes once for each, with its column as `y_pred`, `score` or `scores`.

    The `stored` columns are numbers that only stored counts have, and null for any other source.
    So are the `notes`: what stored counts say of an option, as `made_bins` for "bins".
    A call that gives a `binning` can take its score from Spark. A task with one score is `binary`.
    """
    models = Models.of(options, {**labels, **(numbers or {}), **(lists or {})})
    labels, numbers, lists = (models.stand_in(each or {}) for each in (labels, numbers, lists))
    ids = {ours: name for ours, name in (ids or {}).items() if ours != models.column}
    by = listed(options.by)
    weight, count, date = options.weight, options.count, options.date
    count_column = _count_column(count)
    sliced = [name for names in slice_sets(options.slices) for name in names]
    plain = [key for key in by if not isinstance(key, pl.Expr)]
    roles = Roles(
        keys=_names(*plain, *sliced, *ids.values(), *listed(options.cluster)),
        labels=_names(*labels.values()),
        numbers=_names(*numbers.values(), *lists.values(), *filter(None, (weight, count_column))),
        dates=_names(*filter(None, [date])),
        others=bool(count_column) or len(plain) < len(by),
        binary=options.positive is None and (binary or "score" in numbers),
        merged=not (ids or options.cluster or numbers or lists or weight),
    )
    ranks_models = models.ours == "score" and options.threshold is None and not decides
    source = shared(source) if ranks_models else source
    if is_merged := is_spark(source):
        source = _merged(source, options, roles, numbers | lists, ids, binning, decides)
    frame = scan(source, roles, replace(options, where=None) if is_merged else options)
    schema = frame.collect_schema()
    looks_stored = {"y_true", "y_pred"} <= set(roles.labels) or "mean_brier" in schema
    if count is None and "n" in schema and looks_stored:
        raise CmsqlError(STORED_WITHOUT_COUNT)
    scored = (schema[name] for name in (*numbers.values(), *models.names))
    if options.unless_lists and None in map(score_type, scored):
        raise CmsqlError(options.unless_lists)

    if count_column:
        frame = checked_as_stored(frame, source, options, named(date) if date else None)
    segments, columns = _key_columns(frame, options, models)
    columns |= {ours: _label(ours, name, schema, options) for ours, name in labels.items()}
    columns |= {ours: _score(name, schema, options, decides) for ours, name in numbers.items()}
    columns |= {ours: score_list(named(name), schema[name], name) for ours, name in lists.items()}
    columns |= {ours: named(name) for ours, name in ids.items()}
    if clusters := [named(name) for name in _names(*listed(options.cluster))]:
        columns["cluster"] = clusters[0] if len(clusters) == 1 else pl.struct(clusters)
    present = schema.names() if count_column else []
    columns |= stored_columns(present, stored, notes)
    measures = _measures(schema, weight, count_column)
    terms = binning.sums if binning and is_merged else ()
    sums = {term: pl.col(summed(place)) for place, term in enumerate(terms)}
    if is_merged:
        # The one row that stands for the others is checked, and their sums take its place.
        measures = {k: pl.when(own.is_not_null()).then(summed(k)) for k, own in measures.items()}
    columns |= measures
    has_slices = bool(count_column) and schema.get("slice") == pl.String
    if has_slices:
        columns["slice_marks"] = columns["n"] * slice_mark(schema)

    frame = frame.select(*sums.values(), **columns)
    if weight:
        frame = frame.filter(pl.col("weight").ne_missing(0))
    if count_column:
        frame = frame.filter(pl.col("n") != 0)
    read = frame.collect_schema()
    dtypes = {ours: score_type(schema[c]) or schema[c] for ours, c in (numbers | lists).items()}
    dtypes |= {ours: read[ours] for ours in (*labels, *ids, *["cluster"] * bool(clusters))}
    if ranks_models and not (is_merged or any(score_type(schema[n]) for n in models.names)):
        frame = models.refusing_labels(frame)
    if models.names:
        key = models.column or list(segments.columns)[len(segments.by) - 1]
        frame, dtypes = models.stacked(frame, dtypes, key, options.y_true)
    counted = bool(count_column) or is_merged or TIMES in schema
    noted, binned = MADE_WITH in present, "mean_brier" in present
    return Rows(
        frame, segments, dtypes, bool(weight), has_slices, counted, sums, noted, options, binned
    )


def _key_columns(
    frame: pl.LazyFrame, options: Options, models: Models
) -> tuple[Segments, dict[str, pl.Expr]]:
    """A call's segments, and the keys that rows have. That of `models` is null for now."""
    by = [pair for key in listed(options.by) for pair in _keys(frame, key)]
    by += [("model", pl.lit(None))] * models.is_key
    segments = Segments.of([name for name, _ in by], options)
    sliced = list(segments.columns.values())[len(by) :]
    values = [*(value for _, value in by), *map(named, sliced)]
    columns = dict(zip(segments.columns, values, strict=True))
    if date := options.date:
        dtype = frame.collect_schema()[date]
        columns[PERIOD] = period(named(date), dtype, date, segments.every, segments.timezone)
    return segments, columns


def _label(ours: str, name: str, schema: pl.Schema, options: Options) -> pl.Expr:
    if ours.startswith(PREFIX) and are_model_scores(schema[name], schema[options.y_true]):
        return top_class(_scores(name, schema, options), schema[options.y_true], options)
    label = clean_label(named(name), schema[name], name)
    return flagged_labels(label, schema[name], name, options.labels)


def _score(name: str, schema: pl.Schema, options: Options, decides: bool) -> pl.Expr:
    needs_list = len(listed(options.score)) == 1 and names_classes(options)
    if score_type(schema[name]) is None and not needs_list:
        return number(named(name), schema[name], name)
    return positive_score(_scores(name, schema, options), options, decides=decides)


def _scores(name: str, schema: pl.Schema, options: Options) -> pl.Expr:
    scores, truth = score_list(named(name), schema[name], name), options.y_true
    label = clean_label(named(truth), schema[truth], truth)
    return fitting(scores, name, label, schema[truth], options)


def _merged(
    table: Any,
    options: Options,
    roles: Roles,
    numbers: Mapping[str, str],
    ids: Collection[str],
    binning: Binning | None,
    decides: bool,
) -> pl.LazyFrame:
    """Have Spark merge the rows of `table` that this call cannot tell apart."""
    from cmsql.spark.merge import merged_rows  # imports pyspark

    if any(isinstance(key, pl.Expr) for key in listed(options.by)):
        raise CmsqlError(
            "On Spark, `by` takes names. Add the key as a column with withColumn first."
        )
    by_class = tuple(numbers.values()) if decides and binning is None and not options.models else ()
    is_binned = binning is not None and "score" in numbers
    if "example" in ids or (numbers and not (is_binned or by_class)):
        raise CmsqlError(NOT_ON_SPARK)
    request = Request(
        roles,
        numbers.get("score"),
        options.weight,
        _count_column(options.count),
        options.every,
        options.timezone,
        binning or Binning(),
        by_class,
        positive_place(options) or 0,
    )
    return merged_rows(table, request, options.where)


def named(name: str) -> pl.Expr:
    """The column called exactly `name`, even if that looks like a pattern."""
    is_pattern = name == "*" or name.startswith("^")
    return pl.selectors.by_name(name).as_expr() if is_pattern else pl.col(name)


def number(value: pl.Expr, dtype: pl.DataType, name: str) -> pl.Expr:
    """A score or weight as floats, with null for NaN. Float32 stays as it is."""
    if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        raise CmsqlError(NOT_NUMBERS, name=name, dtype=dtype)
    floats = value.cast(float_type(dtype))
    return floats.fill_nan(None) if dtype.is_float() else floats


def float_type(dtype: pl.DataType) -> pl.DataType:
    """The type that a column of numbers is read and compared in."""
    return pl.Float32() if dtype.is_float() and dtype != pl.Float64 else pl.Float64()


def as_scores(values: Sequence[float], dtype: pl.DataType) -> pl.Series:
    """Thresholds, rounded as a score of `dtype` was, so that a Float32 or Float16 0.7 meets 0.7."""
    rounded = pl.Series(values, dtype=pl.Float64).cast(dtype if dtype.is_float() else pl.Float64)
    return rounded.cast(float_type(dtype))


def checked_weight(weight: pl.Expr, dtype: pl.DataType, name: str) -> pl.Expr:
    def checked(weights: pl.Series) -> pl.Series:
        ends = cast("list[float | None]", [weights.min(), weights.max()])  # No query a batch.
        if not all(0 <= (end or 0) < math.inf for end in ends):
            raise CmsqlError(BAD_WEIGHT, name=name)
        return weights

    # In one step, polars does not work the weights out again for each condition.
    return in_batches(number(weight, dtype, name).cast(pl.Float64), checked, pl.Float64())


def _measures(schema: pl.Schema, weight: str | None, count: str | None) -> dict[str, pl.Expr]:
    # Summing ones of 64 bits, where pl.len() would wrap at 2^32 rows.
    measures = {"n": pl.col(TIMES).fill_null(1) if TIMES in schema else pl.lit(1, pl.Int64)}
    if count:
        n = number(named(count), schema[count], count)
        is_count = unless(
            n.is_null() | (n < 0) | n.is_infinite() | (n != n.floor()), BAD_COUNT, name=count
        )
        measures["n"] = pl.when(is_count).then(named(count).cast(pl.Int64, strict=False))
    if weight:
        total = measures["weight"] = checked_weight(named(weight), schema[weight], weight)
        squares = total * total / measures["n"] if count else total * total
        if count and f"{weight}_sq" in schema:
            squares = named(f"{weight}_sq").cast(pl.Float64).fill_null(squares)
        measures["weight_sq"] = squares
    return measures


def _count_column(count: str | int | None) -> str | None:
    if count in (None, 1, "1"):
        return None
    if not isinstance(count, str):
        raise CmsqlError(
            "`count` is {count!r}. Give a column's name, or 1 for plain rows.", count=count
        )
    return count


def _keys(frame: pl.LazyFrame, key: str | pl.Expr) -> list[tuple[str, pl.Expr]]:
    """The names and values of one item of `by`. A selector may stand for several."""
    if isinstance(key, str):
        return [(key, named(key))]
    names = frame.select(key).collect_schema().names()
    if len(names) == 1:
        return [(names[0], key)]
    return [(name, pl.struct(key).struct[index]) for index, name in enumerate(names)]


def score_column(options: Options) -> str:
    """The name of the one column of scores."""
    names = listed(options.score) or ["score"]
    return _names(names[0] if len(names) == 1 else names)[0]


def _names(*names: object) -> tuple[str, ...]:
    for name in names:
        if not isinstance(name, str):
            raise CmsqlError(NOT_A_COLUMN_NAME, name=repr(name))
    return tuple(dict.fromkeys(map(str, names)))
