"""The table functions that sum scores up."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cmsql.catalogue import SCORE
from cmsql.errors import CmsqlError
from cmsql.messages import scores as say
from cmsql.options import Options
from cmsql.polars_engine.read.bins import even_edges, whole_number
from cmsql.polars_engine.read.rows import read_rows, score_column
from cmsql.polars_engine.read.stored import MADE_WITH, made_with
from cmsql.polars_engine.scores.binary_scores import Method, measure, with_measures
from cmsql.polars_engine.scores.score_classes import ClassScores, from_long, overall, read_wide
from cmsql.polars_engine.scores.scored import Scored
from cmsql.polars_engine.scores.stored_bins import refuse_other_bins
from cmsql.request.score_outputs import (
    MAX_TOP_K,
    Request,
    forecast_metrics,
    score_requests,
    stored_mean,
)
from cmsql.request.settings import Settings, check_parameters
from cmsql.request.stored_bins import MAX_BINS, STORED_MEANS
from cmsql.request.tasks import Task, score_task
from cmsql.signatures import listed
from cmsql.sources import Source
from cmsql.table_function import table_function


@table_function
def score_metrics(source: Source, options: Options) -> pl.LazyFrame:
    """Metrics of scores, such as ROC AUC: the keys, `n`, `n_missing` and the metrics.

    Results are exact, and null where undefined. With `bins`, memory does not grow with the rows,
    and `roc_auc_min` and `roc_auc_max` bound the exact AUC. For several classes, pass a list of
    `score` columns and their `labels`, or name the class column of long-form rows as `label`;
    `example` then names the id of examples that have one true class each.

    >>> rows = pl.DataFrame({"y_true": [0, 1, 0, 1], "score": [0.2, 0.3, 0.6, 0.9]})
    >>> score_metrics(rows, metrics="roc_auc").collect().rows()
    [(4, 0, 0.75)]
    """
    method = _method(options, score_task(options))
    scores, requests = _read(source, options, method), method.requests
    if isinstance(scores, Scored):
        rows, groups = scores.rows, measure(scores, requests, method)
    else:
        rows, groups = scores.by_class.rows, overall(scores, requests, method)
    return rows.segments.finish(
        groups, ["n", "n_missing", *_n_clusters(method), *_columns(requests, method)]
    )


@table_function
def class_score_metrics(source: Source, options: Options) -> pl.LazyFrame:
    """Each class's scores against the rest: the keys, `label`, `n`, `n_missing`, `support` and
    the metrics. The arguments are as in `score_metrics`.

    >>> rows = pl.DataFrame({"y_true": ["a", "b"], "a": [0.6, 0.3], "b": [0.4, 0.4]})
    >>> class_score_metrics(rows, score=["a", "b"], metrics="roc_auc").collect().rows()
    [('a', 2, 0, 1, 1.0), ('b', 2, 0, 1, 0.5)]
    """
    method = _method(options, "binary")
    scores, requests = _read(source, options, method), method.requests
    if isinstance(scores, Scored):
        raise CmsqlError(say.NO_CLASS_SCORES)
    rows, classes = scores.by_class.rows, measure(scores.by_class, requests, method)
    if not rows.weighted:
        classes = classes.cast({"support": pl.Int64})
    order = pl.col("label")
    if scores.labels is not None:
        order = order.replace_strict(scores.labels, range(len(scores.labels)), default=None)
    columns = [
        "label",
        "n",
        "n_missing",
        *_n_clusters(method),
        "support",
        *_columns(requests, method),
    ]
    return rows.segments.finish(classes, columns, [order])


@table_function
def score_counts(source: Source, options: Options) -> pl.LazyFrame:
    """Binned scores, to store and merge: the keys, a boolean `y_true`, `score`, `n`, and the means
    that keep log loss, Brier score and calibration error exact, intervals included.

    `score` stands for a bin: from -1 to 1, it is the lower edge. A weight adds `weight` and
    `weight_sq`. Missing rows have a null `y_true`. `made_with` says how they were made.
    Evaluate the result with `count="n"` and the same `bins`.

    >>> rows = pl.DataFrame({"y_true": [0, 1, 1], "score": [0.2, 0.6, 0.9]})
    >>> score_counts(rows, bins=2).select("y_true", "score", "n").collect().rows()
    [(False, 0.0, 1), (True, 0.5, 2)]
    """
    settings = Settings.of(Options(confidence=0.95), weighted=True)  # Any level brings the moments.
    bins = whole_number("bins", options.bins, MAX_BINS)
    means = [Request(stored_mean(metric), metric) for metric in forecast_metrics()]
    method = Method(settings, bins, band_edges=(), requests=means)
    if len(listed(options.score)) != 1:
        raise CmsqlError(say.COUNTS_NEED_ONE_SCORE)
    scored = _read_rows(source, options, {}, method)
    scored = replace(scored, rows=refuse_other_bins(scored.rows, method.bins))
    rows, cell = scored.rows, ["y_true", "score"]
    measures = {name: term for r in means for name, term in r.measures(settings).items()}
    frame = with_measures(scored, measures, method.bins)
    counted = scored.binary(rows.sum([*cell, "missing"], frame, list(measures)))
    # All missing rows share a cell, without a weight: one of 0 would drop it when it is read again.
    is_complete = pl.col("y_true").is_not_null() & ~pl.col("missing")
    merged = (
        counted.with_columns(pl.when(is_complete).then(pl.col(cell)))
        .group_by(*rows.segments.keys, *cell)
        .agg(pl.col(*rows.measures, *measures).sum())
        .with_columns(
            pl.when(pl.col("score").is_not_null()).then(pl.col(*rows.measures[1:], *measures))
        )
        .with_columns(
            pl.when(pl.col(r.unfit) == 0)
            .then(pl.col(f"{r.name}_sum") / scored.rows.weights[0])
            .alias(r.name)
            for r in means
        )
        .with_columns(
            pl.when(pl.col(name.rpartition("_")[0]).is_not_null())
            .then(pl.col(name) / scored.rows.weights[1].replace(0.0, None))
            .alias(name)
            for name in STORED_MEANS[len(means) :]
        )
    )
    noted = merged.with_columns(made_with(options, bins=bins).alias(MADE_WITH))
    return rows.segments.finish(noted, [*cell, *rows.measures, *STORED_MEANS, MADE_WITH], cell)


def _read(source: Source, options: Options, method: Method) -> Scored | ClassScores:
    columns, label, example = listed(options.score), options.label, options.example
    labels = None if options.labels is None else listed(options.labels)
    if len(columns) != 1 or (label is None and score_task(options) != "binary"):
        if (options.positive, label, example) != (None, None, None):
            raise CmsqlError(say.NEEDS_ONE_SCORE)
        return read_wide(source, options, STORED_MEANS)
    if label is None and example is not None:
        raise CmsqlError(say.NEEDS_CLASS_SCORES)
    ids = {ours: name for ours, name in {"label": label, "example": example}.items() if name}
    scored = _read_rows(source, options, ids, method)
    return scored if label is None else from_long(scored, labels)


def _read_rows(source: Source, options: Options, ids: dict[str, str], method: Method) -> Scored:
    y_true = options.y_true
    rows = read_rows(
        source,
        options,
        labels={"y_true": y_true},
        numbers={"score": score_column(options)},
        ids=ids,
        stored=STORED_MEANS,
        notes=["bins"],
        binning=method.binning,
    )
    return Scored(rows, y_true, options.positive)


def _method(options: Options, task: Task) -> Method:
    bins = options.bins
    requests = score_requests(options.metrics, task, binned=bins is not None)
    parameters = {"max_fpr": options.max_fpr}
    if (top_k := options.top_k) is not None:
        parameters["top_k"] = whole_number("top_k", top_k, MAX_TOP_K)
    else:
        requests = [each for each in requests if each.is_named or not each.metric.required]
    check_parameters(parameters, SCORE.metrics)
    settings = Settings.of(options, weighted=True)
    return Method(
        replace(settings, parameters=tuple(parameters.items())),
        None if bins is None else whole_number("bins", bins, MAX_BINS),
        even_edges(whole_number("calibration_bins", options.calibration_bins, 1000)),
        requests,
    )


def _n_clusters(method: Method) -> list[str]:
    return ["n_clusters"] * method.settings.clustered


def _columns(requests: Sequence[Request], method: Method) -> list[str]:
    return [name for request in requests for name in request.columns(method.settings)]
