"""Each score metric's `Estimate`, on every row of some samples."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import polars as pl

from cmsql.catalogue.forecasts import Forecast
from cmsql.formula import NULL
from cmsql.guards import unless
from cmsql.inference.differences import Estimate
from cmsql.messages.scores import NOT_PROBABILITIES
from cmsql.polars_engine.compare.estimates import Formulas, by_metric, flat
from cmsql.polars_engine.read.labels import is_list
from cmsql.polars_engine.render import render
from cmsql.polars_engine.scores.held import if_few
from cmsql.request.comparisons import score_estimate, score_request
from cmsql.request.score_outputs import Request
from cmsql.request.settings import Settings

ACTUAL, SCORE = pl.col("actual"), pl.col("score")


def with_score_range(rows: pl.LazyFrame) -> tuple[pl.LazyFrame, list[str]]:
    """Add the `lowest` and `highest` score there is, and any number of `classes`, and name them."""
    scores, added = pl.when(pl.col("y_true").is_not_null()).then("y_pred").otherwise(None), {}
    if is_list(rows.collect_schema()["y_pred"]):
        scores, added = scores.explode(), {"classes": scores.list.len().max()}
    added["lowest"] = scores.min().clip(upper_bound=0).fill_null(0)
    added["highest"] = scores.max().clip(1).fill_null(1)
    return rows.with_columns(**added), list(added)


def score_estimates(
    rows: pl.LazyFrame,
    keys: Sequence[str],
    guesses: Collection[str],
    names: Sequence[str],
    settings: Settings,
) -> pl.LazyFrame:
    """Each row once for each `metric`, with the estimate of each column of `guesses` in its group.

    The rows have `y_true`, `size`, `size_sq` and the columns of `with_score_range`. The parts get
    names such as `y_pred slope`. A missing score counts as the worst there is.
    """
    kept = rows.collect_schema().names()
    if "classes" not in kept:
        requests = [score_request(name, "binary") for name in names]
        rows = rows.with_columns(actual="y_true")
        return _of_binary(rows, keys, {g: pl.col(g) for g in guesses}, requests, settings)

    # Each class is a binary task.
    requests, place = [score_request(name, "multiclass") for name in names], pl.col("key_class")
    each = (
        rows.with_row_index("example")
        .with_columns(key_class=pl.int_ranges("classes"))
        .explode("key_class", keep_nulls=False)
        .with_columns(actual=pl.col("y_true") == place)
    )
    scores = {guess: pl.col(guess).list.get(place) for guess in guesses}
    settings = replace(settings, zero_division=NULL)
    found = _of_binary(each, [*keys, "key_class"], scores, requests, settings)
    parts = (part for guess in guesses for part in _over_classes(guess))
    return found.group_by("example", "metric").agg(pl.col(kept).first(), *parts)


def _of_binary(
    rows: pl.LazyFrame,
    keys: Sequence[str],
    scores: dict[str, pl.Expr],
    requests: Sequence[Request],
    settings: Settings,
) -> pl.LazyFrame:
    from cmsql.polars_engine.scores.levels import at_own_level  # imports NumPy

    kept, worst = rows.collect_schema().names(), pl.when(ACTUAL).then("lowest").otherwise("highest")
    terms = {}
    for request in requests:
        estimate, of_negative = score_estimate(request.metric, settings)
        terms[request.name] = {**estimate._asdict(), "of_negative": of_negative}

    def named(*guesses: str) -> Formulas:
        return {
            name: {f"{guess} {part}": term for guess in guesses for part, term in parts.items()}
            for name, parts in terms.items()
        }

    is_unfit = render(Forecast().probability, lambda _: SCORE).is_null()
    rows = if_few(rows)  # Classes, slices and windows have multiplied them.
    for guess, score in scores.items():
        rows = rows.with_columns(score=score.fill_null(worst))
        for loss in (each for each in requests if each.metric.reads != "ranks"):
            rows = rows.filter(unless(is_unfit, NOT_PROBABILITIES, name=loss.name))
        rows = at_own_level(rows, keys, flat(named(guess)))
    return by_metric(rows, named(*scores), kept).with_columns(
        pl.when(ACTUAL).then(f"{guess} slope").otherwise(f"{guess} of_negative") for guess in scores
    )


def _over_classes(guess: str) -> Iterator[pl.Expr]:
    """A macro average is the mean of the classes that have a value, any other metric their sum."""
    value, centre, slope, added, fallback = (pl.col(f"{guess} {p}") for p in Estimate._fields)
    defined = value.count()
    share = pl.when(pl.col("metric").first().str.ends_with("_macro")).then(1 / defined).otherwise(1)

    def summed(part: pl.Expr) -> pl.Expr:
        return pl.when(defined > 0).then(pl.when(value.is_not_null()).then(part).sum() * share)

    yield from (summed(value), summed(slope), summed(added), summed(fallback) * share)
    yield pl.when(centre.count() == defined).then(summed(centre))
