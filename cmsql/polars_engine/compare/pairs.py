"""Each challenger's predictions beside the baseline's, counted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import xor

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.guards import unless
from cmsql.messages import compare as say
from cmsql.options import Label, Options
from cmsql.polars_engine.counts.cells import (
    DEFAULT_THRESHOLD,
    Cells,
    declared_order,
    label_type,
    missing_is_wrong,
    reaches,
)
from cmsql.polars_engine.counts.classes import refusing_unordered
from cmsql.polars_engine.read.class_scores import read_class_scores, scores_each_class
from cmsql.polars_engine.read.label_checks import checked_labels
from cmsql.polars_engine.read.labels import (
    is_chosen,
    is_list,
    is_positive,
    is_text,
    refuse_absent,
    to_binary,
)
from cmsql.polars_engine.read.periods import PERIOD
from cmsql.polars_engine.read.rows import Rows, read_rows, score_column
from cmsql.polars_engine.read.windows import rolled
from cmsql.polars_engine.scores.held import if_few
from cmsql.request.comparisons import Asked, Compared, is_paired
from cmsql.sources import Source

MODEL = "key_model"
OUTCOME = ["y_true", "y_base", "y_pred"]
EXAMPLE, OWN = pl.col("example"), pl.col("own")
BINARY_TEXTS = ["0", "1", "0.0", "1.0", "true", "false"]


@dataclass(frozen=True)
class Pairs:
    """The keys, the challenger, the `dimensions`, `y_true`, `y_pred` and the measures.

    The baseline's rows come once for each challenger, with `own` true. A challenger's rows also
    have the baseline's prediction `y_base`, and `matched`: whether the baseline knows the example's
    truth, or null if it has no row for it.
    """

    cells: Cells
    is_paired: bool
    dimensions: Sequence[str]

    @property
    def frame(self) -> pl.LazyFrame:
        return self.cells.frame

    @property
    def keys(self) -> list[str]:
        return [*self.cells.segments.keys, MODEL]

    @property
    def has_lists(self) -> bool:
        return any(map(is_list, self.frame.select(OUTCOME).collect_schema().dtypes()))

    @property
    def is_compared(self) -> pl.Expr:
        """Whether a row is part of the values that are compared."""
        known, skips = pl.col("y_true").is_not_null(), not self.cells.missing_is_wrong
        if self.is_paired:
            known &= pl.col("y_base").is_not_null() if skips else pl.col("matched").fill_null(False)
        return known & pl.col("y_pred").is_not_null() if skips else known

    def with_frame(self, frame: pl.LazyFrame) -> "Pairs":
        return replace(self, cells=replace(self.cells, frame=frame))


def ids_of(options: Options) -> dict[str, str]:
    """The columns that say whose prediction a row is, and of what."""
    named = {"model": None if options.lag else options.model, "example": options.example}
    named["label"] = options.label
    return {ours: name for ours, name in named.items() if name is not None}


def count_pairs(rows: Rows, names: Mapping[str, str], dimensions: Sequence[str] = ()) -> Pairs:
    """From rows with the ids of `ids_of`, `y_true` and `y_pred`."""
    options, dimensions = rows.options, [*dimensions, *{"cluster"} & set(rows.dtypes)]
    if rows.weighted:
        is_weighed = pl.col("weight").is_not_null()
        rows = replace(rows, frame=rows.frame.with_columns(pl.when(is_weighed).then("y_true")))
    against = _against_earlier if options.lag else _against_baseline
    frame = against(rows, [*dimensions, "y_true", "y_pred"])
    if "matched" not in frame.collect_schema():
        frame = frame.with_columns(
            y_base=pl.when(False).then("y_pred"), matched=pl.lit(None, pl.Boolean)
        )
    texts = [
        name for name, dtype in frame.select(OUTCOME).collect_schema().items() if is_text(dtype)
    ]
    frame = frame.with_columns(pl.col(texts).cast(pl.String)).cache()
    cells = Cells(
        frame, rows.segments, rows.weighted, names, declared_order(rows), missing_is_wrong(options)
    )
    return Pairs(cells, is_paired(options), dimensions)


def score_pairs(source: Source, options: Options) -> tuple[Rows, Pairs]:
    """Pairs whose predictions are scores and whose `y_true` is a boolean. With a score for each
    class, they are lists, and `y_true` is the place of the true class."""
    options, ids = replace(options, y_pred=None, threshold=None), ids_of(options)
    if scores_each_class(options):
        options = replace(options, score=options.score or "score")
        rows, classes = read_class_scores(source, options, ids=ids)
        place = pl.col("y_true").replace_strict(classes, range(len(classes)), return_dtype=pl.Int64)
        frame = if_few(rows.frame).with_columns(place, y_pred="scores")
        return rows, count_pairs(replace(rows, frame=frame), {})
    names = {"y_true": options.y_true}
    rows = read_rows(
        source, options, labels=names, numbers={"score": score_column(options)}, ids=ids
    )
    if rows.binned:
        raise CmsqlError(say.STORED_SCORES)
    frame = if_few(rows.frame).with_columns(y_pred="score")
    pairs = count_pairs(replace(rows, frame=frame), names)
    return rows, _with_booleans(pairs, options.positive)


def by_task(
    pairs: Pairs, asked: Asked, options: Options
) -> Iterator[tuple[Pairs, Sequence[Compared]]]:
    """The pairs as booleans or as classes, with the metrics that read them so."""
    of_booleans, of_classes, names = asked.of_booleans, asked.of_classes, pairs.cells.names
    if "y_pred" in names and (of_classes or options.positive is not None):
        labels = options.labels if of_classes else None
        pairs = pairs.with_frame(checked_labels(pairs.frame, names, labels).cache())
    booleans = classes = pairs
    dtype = label_type(pairs.cells)
    if pairs.has_lists and of_classes:
        of_booleans, dtype = [], pl.List(dtype)
    if of_booleans and of_classes:
        texts = pl.col("y_true", "y_pred").unique().cast(pl.String).str.to_lowercase()
        is_binary = pl.all_horizontal(texts.is_in(BINARY_TEXTS).all())
        booleans = pairs.with_frame(pairs.frame.filter(is_binary))
        classes = pairs.with_frame(pairs.frame.filter(~is_binary))
    if of_booleans:
        yield _with_booleans(booleans, options.positive), of_booleans
    if of_classes:
        asked_for = [each.metric for each in of_classes]
        ordered = refusing_unordered(asked_for, classes.cells, options.labels)
        typed = ordered.frame.with_columns(pl.col(OUTCOME).cast(dtype))
        yield pairs.with_frame(typed.cache()), of_classes


def _with_booleans(pairs: Pairs, positive: Label | None) -> Pairs:
    """With booleans for labels."""
    names = pairs.cells.names
    frame = to_binary(pairs.frame, names, positive)
    if "y_pred" in names:
        dtype = frame.collect_schema()["y_base"]
        frame = frame.with_columns(
            y_base=is_positive(pl.col("y_base"), dtype, names["y_pred"], positive)
        )
    return pairs.with_frame(frame.cache())


def _against_earlier(rows: Rows, dimensions: Sequence[str]) -> pl.LazyFrame:
    """Each period's sums, and as their baseline the sums of `lag` periods before."""
    segments, period = rows.segments, pl.col(PERIOD)
    unrolled = replace(rows, segments=replace(segments, rolling=None))
    summed = unrolled.sum(dimensions).drop_nulls(PERIOD).cache()
    later = period.dt.offset_by(f"{rows.options.lag}{segments.every[1:]}")
    both = pl.concat([summed.with_columns(own=False), summed.with_columns(later, own=True)])
    if segments.rolling:
        keys = [key for key in segments.keys if key != PERIOD]
        series = [*keys, *dimensions, "own"]
        listed_by = [] if rows.options.all_windows else keys
        both = rolled(both, series, listed_by, rows.measures, segments.every, segments.rolling)
    ends = summed.select(first=later.min(), last=period.max())
    within = both.join(ends, how="cross").filter(period.is_between("first", "last"))
    return within.drop("first", "last").with_columns(pl.lit(0).alias(MODEL))


def _against_baseline(rows: Rows, dimensions: Sequence[str]) -> pl.LazyFrame:
    baseline = rows.options.baseline
    assert baseline is not None
    own = is_chosen(pl.col("model"), rows.dtypes["model"], baseline, "baseline")
    if is_paired(rows.options):
        beside = _by_example if "example" in rows.dtypes else _by_row
        summed = _summed(rows, ["model", *dimensions, "y_base", "matched"], beside(rows, own))
    else:
        summed = _summed(rows, ["model", *dimensions], rows.frame)
    summed = refuse_absent(summed, pl.col("model"), own, "baseline", baseline)
    summed = summed.with_columns(own=own).rename({"model": MODEL}).cache()
    others = summed.filter(~OWN)
    copies = summed.filter(OWN).drop(MODEL).join(others.select(MODEL).unique(), how="cross")
    return pl.concat([others, copies], how="diagonal")


def _summed(rows: Rows, dimensions: Sequence[str], frame: pl.LazyFrame) -> pl.LazyFrame:
    """As `Rows.sum`, but scores that seldom tie stay as they are: their sums would be as many."""
    are_scores = "score" in rows.dtypes and frame.collect_schema()["y_pred"].is_float()
    if rows.segments.overlap or rows.has_slices or not are_scores:
        return rows.sum(dimensions, frame)
    ties = rows.frame.select(tied=pl.col("y_pred").approx_n_unique() < pl.len() // 100)
    marked = frame.join(ties, how="cross", build_side="force_right").cache()
    apart = marked.filter(~pl.col("tied")).select(*rows.segments.keys, *dimensions, *rows.measures)
    return pl.concat([rows.sum(dimensions, marked.filter("tied")), apart])


def _by_row(rows: Rows, own: pl.Expr) -> pl.LazyFrame:
    """From the rows of `models`, which have the baseline's column as `base`."""
    schema, base, cut = rows.frame.collect_schema(), pl.col("base"), rows.options.threshold
    if "scores" in schema and not is_list(schema["y_pred"]):
        raise CmsqlError(say.MODELS_OF_CLASS_SCORES)
    if "score" in schema and schema["y_pred"] == pl.Boolean:
        base = reaches(base, schema["base"], DEFAULT_THRESHOLD if cut is None else cut)
    matched = pl.when(~own).then(pl.col("y_true").is_not_null())
    y_base = pl.when(matched).then(base.cast(schema["y_pred"]))
    return rows.frame.with_columns(y_base=y_base, matched=matched)


def _by_example(rows: Rows, own: pl.Expr) -> pl.LazyFrame:
    on = [*rows.segments.row_keys, "example"]
    used = {"weight": rows.weighted, "n": rows.counted, "cluster": "cluster" in rows.dtypes}
    same = ["y_true", *(name for name in used if used[name])]
    # Waiting for the check keeps repeated ids from multiplying the rows of the join.
    checked = rows.frame.filter(own).join(_repeats(rows), on="example", how="anti")
    matched = pl.col("y_true").is_not_null()
    base = checked.select(
        *on,
        pl.col(same).name.prefix("base_"),
        y_base=pl.when(matched).then("y_pred"),
        matched=matched,
    )
    both = [(pl.col(name), pl.col(f"base_{name}")) for name in same]
    if is_list(rows.dtypes["y_true"]):
        both[0] = both[0][0].list.sort(), both[0][1].list.sort()
    differs = pl.any_horizontal(mine != theirs for mine, theirs in both)
    joined = (
        rows.frame.filter(~own)
        .join(base, on=on, how="left", nulls_equal=True, build_side="force_right")
        .filter(unless(differs, say.EXAMPLE_DIFFERS, example=EXAMPLE))
    )
    if is_list(rows.dtypes["y_true"]):
        joined = joined.with_columns(
            y_true=pl.when(pl.col("y_true").is_not_null()).then(
                pl.coalesce("base_y_true", "y_true")
            )
        )
    return pl.concat([joined, rows.frame.filter(own)], how="diagonal")


def _repeats(rows: Rows) -> pl.LazyFrame:
    """No rows, or an error. Sorting hashes finds the suspects far faster than grouping does."""
    keys, mark = [*rows.segments.row_keys, "model", "example"], pl.col("mark")
    has_id = unless(EXAMPLE.is_null(), say.NULL_EXAMPLE)
    hashes = (pl.col(key).hash(seed) for seed, key in enumerate(keys))
    marked = rows.frame.filter(has_id).select(*keys, mark=reduce(xor, hashes))
    suspects = marked.select(mark).sort(mark).filter(mark == mark.shift())
    # Without suspects this join ends at once, where a semi join reads all rows again.
    suspected = marked.join(suspects.unique(), on="mark", build_side="force_right")
    repeated = suspected.group_by(keys).len().filter(pl.col("len") > 1)
    is_once = unless(EXAMPLE.is_not_null(), say.REPEATED_EXAMPLE, example=EXAMPLE)
    return repeated.select(EXAMPLE).head(1).filter(is_once)
