"""Score metrics of binary tasks, from one pass over the rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from cmsql import unstable
from cmsql.catalogue.forecasts import OVERSHOOT, Forecast
from cmsql.formula import NULL, Term, coalesce, column, constant
from cmsql.formula.layers import reads_rows_twice
from cmsql.formula.term import substitute
from cmsql.guards import unless
from cmsql.inference.logistic import logit_bin
from cmsql.messages.scores import NOT_PROBABILITIES
from cmsql.polars_engine.read.bins import edges_reached
from cmsql.polars_engine.read.clusters import CLUSTER
from cmsql.polars_engine.read.rows import float_type
from cmsql.polars_engine.render import evaluate, render, summarize
from cmsql.polars_engine.scores.clusters import score_widenings
from cmsql.polars_engine.scores.group_numbers import numbered, with_numbers
from cmsql.polars_engine.scores.held import if_few
from cmsql.polars_engine.scores.logistic_fits import logistic_fits
from cmsql.polars_engine.scores.ranks import bins_into, new_ordering, rank_rows, read_into
from cmsql.polars_engine.scores.scored import Scored
from cmsql.polars_engine.scores.stored_bins import refuse_cut_bins, refuse_other_bins
from cmsql.request.cluster_steps import ClusterSteps
from cmsql.request.score_outputs import LOGIT_SUM, Request
from cmsql.request.settings import Settings
from cmsql.request.stored_bins import STORED_MEANS, bin_start
from cmsql.spark.merge_plan import Binning


@dataclass(frozen=True)
class Method:
    """How a call computes its metrics."""

    settings: Settings
    bins: int | None
    band_edges: Sequence[float]
    """The edges of the calibration bins."""
    requests: Sequence[Request]

    @property
    def band_starts(self) -> list[float]:
        return [-OVERSHOOT, *self.band_edges[1:-1]]

    @property
    def binning(self) -> Binning | None:
        """What Spark must keep of the scores. It sums each measure for both outcomes."""
        if self.bins is None:
            return None
        measures = [each.measures(self.settings) for each in self.requests]
        terms = dict.fromkeys(term for each in measures for term in each.values())
        sums = [_if_actual(term, outcome) for term in terms for outcome in (True, False)]
        start = _bin_start(self.bins)
        # These steps and the bins' all rise with the score, so their sum changes when one does.
        for logit_sum in {each[LOGIT_SUM] for each in measures if LOGIT_SUM in each}:
            step = coalesce(logit_bin(logit_sum, constant(self.bins)), 0)
            start += _if_actual(step, True) + _if_actual(step, False)
        return Binning(self.band_starts, start, list(dict.fromkeys(sums)))


@dataclass(frozen=True)
class _Sums:
    """The table that a call's formulas read, apart from the ranks."""

    scored: Scored
    requests: Sequence[Request]
    method: Method

    @cached_property
    def measures(self) -> dict[str, Term]:
        settings = self.method.settings
        return {name: term for r in self.requests for name, term in r.measures(settings).items()}

    @cached_property
    def outputs(self) -> dict[str, Term]:
        settings = self.method.settings
        return {name: term for r in self.requests for name, term in r.columns(settings).items()}

    @property
    def bands(self) -> list[str]:
        return ["band"] * any(request.metric.by_band for request in self.requests)

    @property
    def details(self) -> list[str]:
        """What tells cells apart, beside their keys and `y_true`."""
        return ["missing", *self.bands, *["logit_bin"] * (LOGIT_SUM in self.measures)]

    def cells(self, rows: pl.LazyFrame, *by: str) -> pl.LazyFrame:
        """The sums by row keys, `y_true`, `details` and `by`."""
        frame = with_measures(self.scored.with_frame(rows), self.measures, self.method.bins)
        if self.bands:
            dtype, starts = self.scored.rows.dtypes["score"], self.method.band_starts
            of_examples = any(request.metric.reads == "classes" for request in self.requests)
            banded = pl.col("highest" if of_examples else "exact").cast(float_type(dtype))
            frame = frame.with_columns(band=edges_reached(banded, dtype, starts))
        if LOGIT_SUM in self.measures:
            own_bin = logit_bin(column(LOGIT_SUM), constant(self.method.bins))
            frame = frame.with_columns(logit_bin=render(own_bin, pl.col))
        return self.scored.cells(frame, [*self.details, *by], list(self.measures))

    def by_band(self, cells: pl.LazyFrame, widenings: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
        """The sums over each band's complete rows, and `n_missing`. Fits and clusters add rows."""
        scored, (weight, weight_sq) = self.scored, self.scored.rows.weights
        actual = pl.when(~pl.col("missing")).then("y_true")
        complete = {"size": weight, "size_sq": weight_sq} | {n: pl.col(n) for n in self.measures}
        sums = {name: pl.when(actual.is_not_null()).then(value) for name, value in complete.items()}
        sums["n_missing"] = pl.when(actual.is_null()).then("n")
        sums["support"] = pl.when(actual).then(weight)
        cells = scored.binary(cells).with_columns(key_0=0, **sums)
        cells = cells.cache() if LOGIT_SUM in self.measures else cells
        table = scored.rows.sum([*scored.tasks, "key_0", *self.bands], cells, list(sums))
        table = table.with_columns(pl.col("n") - pl.col("n_missing"))
        for request in self.requests:
            if request.is_named and request.unfit in self.measures:
                is_fit = unless(pl.col(request.unfit) > 0, NOT_PROBABILITIES, name=request.name)
                table = table.filter(is_fit)
        if LOGIT_SUM in self.measures:
            table = pl.concat([table, _fits(scored, cells)], how="diagonal")
        if not widenings:
            return table
        key_types = table.select(scored.keys).collect_schema()  # Text may have become codes.
        return pl.concat([table, *(each.cast(key_types) for each in widenings)], how="diagonal")

    def widenings(self) -> list[pl.LazyFrame]:
        """With `cluster`, a table of each result's `n_clusters` and what its intervals read."""
        if not self.method.settings.clustered:
            return []
        scored, (weight, weight_sq) = self.scored, self.scored.rows.weights
        steps = ClusterSteps.together(r.clusters(self.method.settings) for r in self.requests)
        parts = with_measures(scored, self.measures, self.method.bins)
        parts = parts.with_columns(y_true=pl.when(~pl.col("missing")).then(scored.actual))
        # Exact scores seldom tie within a cluster, so summing them first would save nothing.
        if self.method.bins or scored.rows.segments.overlap:
            by = [*scored.tasks, CLUSTER, "y_true", *["score"] * bool(steps.slopes)]
            parts = scored.rows.sum(by, parts, list(self.measures))
        parts = parts.drop_nulls("y_true").with_columns(size=weight, size_sq=weight_sq)
        return [score_widenings(parts, scored.keys, steps)]

    @property
    def sizes(self) -> list[str]:
        return ["n_missing", *["n_clusters"] * self.method.settings.clustered, "support"]

    def summary(self, table: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        groups = summarize(table, self.outputs, keys, pl.col("n", *self.sizes).sum())
        return groups.select(*keys, "n", *self.sizes, *self.outputs)


def _fits(scored: Scored, cells: pl.LazyFrame) -> pl.LazyFrame:
    bins = scored.rows.sum([*scored.tasks, "y_true", "logit_bin"], cells, ["size", LOGIT_SUM])
    complete = bins.drop_nulls("logit_bin").filter(pl.col("size") > 0)
    logit = pl.col(LOGIT_SUM) / pl.col("size")
    rows = complete.select(*scored.keys, actual="y_true", weight="size", logit=logit)
    return logistic_fits(rows, scored.keys)


def measure(scored: Scored, requests: Sequence[Request], method: Method) -> pl.LazyFrame:
    """One row per segment and task, with `n`, `n_missing`, `support` and the metrics."""
    needs_ranks = any(request.metric.reads == "ranks" for request in requests)
    if needs_ranks:
        scored = replace(scored, rows=refuse_other_bins(scored.rows, method.bins))
    if any(request.metric.by_band for request in requests):
        edges = method.band_edges[1:-1]
        scored = replace(scored, rows=refuse_cut_bins(scored.rows, edges, "calibration_bins"))
    sums = _Sums(scored, requests, method)
    if not needs_ranks:
        table = sums.by_band(sums.cells(scored.rows.frame), sums.widenings())
        return sums.summary(table, scored.keys)
    return _with_ranks(sums)


def _with_ranks(sums: _Sums) -> pl.LazyFrame:
    scored, rows, is_binned = sums.scored, sums.scored.rows, sums.method.bins is not None
    # Where each row is one example of one period, the ordering has counted the complete ones.
    is_plain = not (
        is_binned or sums.measures or rows.weighted or rows.counted or rows.segments.rolling
    )
    schema = scored.key_types | dict.fromkeys(["n", *sums.sizes], pl.Int64())
    schema |= dict.fromkeys(["support", *sums.outputs], pl.Float64())
    scored.binary(rows.frame)  # Labels of the wrong type fail now, not in the query.

    def batches(_wanted: object) -> Iterator[pl.DataFrame]:
        # First, since they may be refused, and so that their rows are gone before others are read.
        widenings = [each.collect().lazy() for each in sums.widenings()]
        with new_ordering() as ordering:
            squares = sums.method.settings.level is not None
            if is_binned:
                cells = sums.cells(rows.frame, "score").collect().lazy()
                bands = sums.by_band(cells, widenings).collect().lazy()
                bins_into(ordering, scored, cells, numbered(bands, scored.keys), squares=squares)
            else:
                to_cells = None if is_plain else sums.cells
                cells = read_into(ordering, scored, to_cells, squares=squares)
                bands = sums.by_band(cells, widenings)
            table = with_numbers(bands, ordering.groups).collect().lazy()
            ranks = rank_rows(ordering, rows.weighted, sums.outputs, sizes=is_plain)
            ranks = if_few(ranks) if reads_rows_twice(sums.outputs) else ranks
            both = pl.concat([table, ranks], how="diagonal")
            if scored.keys:
                # A rolling window that ends in a period without rows has ranks, but no sums.
                groups = sums.summary(both, ["group"]).filter(pl.col("n") + pl.col("n_missing") > 0)
                found = groups.collect()
                found = found.hstack(ordering.groups.select(scored.keys)[found["group"]])
            else:
                found = sums.summary(both, []).collect()
            yield found.select(list(schema)).cast(pl.Schema(schema))

    return unstable.streamed(batches, schema)


def with_measures(scored: Scored, measures: Mapping[str, Term], bins: int | None) -> pl.LazyFrame:
    """Add `measures` and `missing`. With `bins`, `score` becomes its bin and `exact` keeps it."""
    rows, score, (weight, weight_sq) = scored.rows, pl.col("score"), scored.rows.weights
    frame = rows.frame.with_columns(missing=scored.missing, exact=score)
    if measures:
        frame = frame.with_columns(
            actual=scored.actual, forecast=score, weight=weight, weight_sq=weight_sq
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
            absent = {} if rows.counted else dict.fromkeys(map(column, STORED_MEANS), NULL)
            frame = evaluate(frame, {name: substitute(t, absent) for name, t in measures.items()})
    if bins is None:
        return frame
    return frame.with_columns(score=render(_bin_start(bins), lambda _: score.cast(pl.Float64)))


def _bin_start(bins: int) -> Term:
    return bin_start(Forecast().score, bins, 2.0 ** (53 - bins.bit_length()) + 1)


def _if_actual(measure: Term, outcome: bool) -> Term:
    return substitute(measure, {Forecast().actual: constant(float(outcome))})
