"""Score metrics of binary tasks, from one pass over the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from cmsql.catalogue.forecasts import OVERSHOOT, Forecast
from cmsql.formula import Term, constant
from cmsql.formula.term import substitute
from cmsql.guards import unless
from cmsql.options import Label
from cmsql.polars_engine.read.bins import edges_reached
from cmsql.polars_engine.read.labels import is_positive, to_binary
from cmsql.polars_engine.read.rows import Rows
from cmsql.polars_engine.render import evaluate, render, summarize
from cmsql.polars_engine.scores.ranks import SIDES, items, rank_rows
from cmsql.request.score_outputs import NOT_PROBABILITIES, Request, bin_start, forecast_metrics
from cmsql.request.settings import Settings
from cmsql.spark.merge_plan import Binning


@dataclass(frozen=True)
class Scored:
    """Rows with `y_true` and `score`. Each combination of `tasks` is a binary task of its own."""

    rows: Rows
    y_true: str
    """What the source calls that column."""
    positive: Label | None = None
    tasks: tuple[str, ...] = ()

    @property
    def weights(self) -> tuple[pl.Expr, pl.Expr]:
        """A row's weight and squared weight, which without weights are its count."""
        names = ("weight", "weight_sq") if self.rows.weighted else ("n", "n")
        return pl.col(names[0]).cast(pl.Float64), pl.col(names[1]).cast(pl.Float64)

    def with_frame(self, frame: pl.LazyFrame) -> "Scored":
        return replace(self, rows=replace(self.rows, frame=frame))

    def binary(self, counted: pl.LazyFrame) -> pl.LazyFrame:
        return to_binary(counted, {"y_true": self.y_true}, self.positive)


@dataclass(frozen=True)
class Method:
    """How a call computes its metrics."""

    settings: Settings
    bins: int | None
    band_edges: Sequence[float]
    """The edges of the calibration bins."""

    @property
    def band_starts(self) -> list[float]:
        return [-OVERSHOOT, *self.band_edges[1:-1]]

    @property
    def binning(self) -> Binning | None:
        """What Spark must keep of the scores. It sums each measure for both outcomes."""
        if self.bins is None:
            return None
        requests = [Request(metric.name, metric) for metric in forecast_metrics()]
        terms = [term for request in requests for term in request.measures(self.settings).values()]
        sums = [_if_actual(term, outcome) for term in terms for outcome in (True, False)]
        return Binning(self.band_starts, _bin_start(self.bins), sums)


def measure(scored: Scored, requests: Sequence[Request], method: Method) -> pl.LazyFrame:
    """One row per segment and task, with `n`, `n_missing`, `support` and the metrics."""
    rows, settings = scored.rows, method.settings
    measures = {name: term for r in requests for name, term in r.measures(settings).items()}
    outputs = {name: term for r in requests for name, term in r.columns(settings).items()}
    needs_ranks = any(request.metric.reads == "ranks" for request in requests)
    weighted = rows.weighted or rows.counted or method.bins is not None

    frame = with_measures(scored, measures, method.bins)
    details = ["y_true", "missing"]
    if any(request.metric.by_band for request in requests):
        band = edges_reached(pl.col("exact"), rows.dtypes["score"], method.band_starts)
        frame = frame.with_columns(band=band)
        details.append("band")
    runs = _runs(
        frame,
        [*rows.segments.row_keys, *scored.tasks, *details],
        [*rows.measures, *measures, *["slice_marks"] * rows.has_slices],
        items(pl.col("score"), scored.weights if weighted else None) if needs_ranks else None,
        binned=method.bins is not None,
    )
    runs = scored.binary(runs).with_columns(
        key_0=0, y_true=pl.when(~pl.col("missing")).then("y_true")
    )
    runs = runs.cache()

    keys = [*rows.segments.keys, *scored.tasks]
    table = _bands(scored, runs, list(measures), ["key_0", *details[2:]])
    for request in requests:
        if request.is_named and request.unfit in measures:
            table = table.filter(
                unless(pl.col(request.unfit) > 0, NOT_PROBABILITIES.format(request.name))
            )
    sizes = pl.col("n", "n_missing", "support").sum()
    if not needs_ranks:
        groups = summarize(table, outputs, keys, sizes)
    else:
        # Each positive gets a row, which is cheaper with its group's number than with the keys.
        number = pl.struct("key_0", *keys).rank("dense").alias("group")
        sides, table = _sides(scored, runs).select(number, *SIDES), table.with_columns(number)
        ranks = rank_rows(sides, weighted, outputs)
        both = pl.concat([table.drop(keys), ranks], how="diagonal")
        groups = summarize(both, outputs, ["group"] if keys else [], sizes)
        if keys:
            groups = groups.join(table.select("group", *keys).unique("group"), on="group")
    return groups.select(*keys, pl.col("n") - pl.col("n_missing"), "n_missing", "support", *outputs)


def with_measures(scored: Scored, measures: Mapping[str, Term], bins: int | None) -> pl.LazyFrame:
    """Add `measures` and `missing`. With `bins`, `score` becomes its bin and `exact` keeps it."""
    rows, score, (weight, weight_sq) = scored.rows, pl.col("score"), scored.weights
    missing = score.is_null() | weight.is_null() if rows.weighted else score.is_null()
    frame = rows.frame.with_columns(missing=missing, exact=score)
    if measures:
        actual = is_positive(
            pl.col("y_true"), rows.dtypes["y_true"], scored.y_true, scored.positive
        )
        frame = frame.with_columns(
            actual=actual, forecast=score, weight=weight, weight_sq=weight_sq
        )
        if rows.sums:
            frame = frame.with_columns(
                pl.when("actual")
                .then(rows.sums[_if_actual(term, True)])
                .otherwise(rows.sums[_if_actual(term, False)])
                .alias(name)
                for name, term in measures.items()
            )
        else:
            frame = evaluate(frame, measures)
    if bins is None:
        return frame
    return frame.with_columns(score=render(_bin_start(bins), lambda _: score.cast(pl.Float64)))


def _bin_start(bins: int) -> Term:
    return bin_start(Forecast().score, bins, 2.0 ** (53 - bins.bit_length()) + 1)


def _if_actual(measure: Term, outcome: bool) -> Term:
    return substitute(measure, {Forecast().actual: constant(float(outcome))})


def _runs(
    frame: pl.LazyFrame,
    keys: Sequence[str],
    measures: Sequence[str],
    kept: pl.Expr | None,
    *,
    binned: bool,
) -> pl.LazyFrame:
    """Sum `measures` by `keys`, and list what is `kept` of the rows. Keys may recur."""
    sums = pl.col(measures).sum()
    if kept is None:
        return frame.group_by(keys).agg(sums)
    if binned:
        return frame.group_by(*keys, "score").agg(sums).group_by(keys).agg(sums, kept=kept)

    # To list all rows at once polars holds every key of every row. By batch it holds only scores.
    def listed(batch: pl.DataFrame) -> pl.DataFrame:
        return batch.group_by(keys).agg(sums, kept=kept)

    frame = frame.select(*keys, *measures, "score")
    schema = frame.group_by(keys).agg(sums, kept=kept).collect_schema()
    return frame.map_batches(listed, schema=schema, streamable=True)


def _bands(
    scored: Scored, runs: pl.LazyFrame, measures: Sequence[str], bands: Sequence[str]
) -> pl.LazyFrame:
    """The sums over each band's complete rows, and `n`, which counts the missing ones too."""
    actual, (weight, weight_sq) = pl.col("y_true"), scored.weights
    complete = {"size": weight, "size_sq": weight_sq} | {name: pl.col(name) for name in measures}
    sums = {name: pl.when(actual.is_not_null()).then(value) for name, value in complete.items()}
    sums["n_missing"] = pl.when(actual.is_null()).then("n")
    sums["support"] = pl.when(actual).then(weight)
    return scored.rows.sum([*scored.tasks, *bands], runs.with_columns(**sums), list(sums))


def _sides(scored: Scored, runs: pl.LazyFrame) -> pl.LazyFrame:
    """A row for each segment and task, with lists of its `positives` and its `negatives`."""
    actual = pl.col("y_true")
    split = runs.with_columns(
        positives=pl.when(actual).then("kept"), negatives=pl.when(~actual).then("kept")
    )
    joined = pl.col(SIDES).explode(keep_nulls=False)
    return scored.rows.segments.merge(split, ["key_0", *scored.tasks], joined)
