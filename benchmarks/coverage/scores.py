"""Scores: the negatives' are standard normal, and the positives' lie higher."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl
from scipy.special import ndtri, softmax

import cmsql
from benchmarks.coverage.clusters import COUNTS, SIZES, sizes
from benchmarks.coverage.tally import SAMPLES, covered, table

POPULATION = 1_000_000
# How much more the positives' scores spread than the negatives'.
SPREADS = (1, 2)


def drawn(random: np.random.Generator, actual: np.ndarray, auc: float, spread: float) -> np.ndarray:
    shift = ndtri(auc) * np.hypot(1, spread)
    return random.normal(actual * shift, np.where(actual, spread, 1))


def truth(rows: pl.DataFrame, names: list[str], **options: object) -> dict[str, float]:
    values = cmsql.score_metrics(rows, metrics=names, **options).select(names)
    return values.collect().row(0, named=True)


def found(rows: pl.DataFrame, names: list[str], **options: object) -> pl.DataFrame:
    return cmsql.score_metrics(
        rows, by="sample", metrics=names, confidence=0.95, **options
    ).collect()


def small(positives: int, negatives: int, method: str = "wilson") -> Iterator[pl.DataFrame]:
    random, size = np.random.default_rng(positives), positives + negatives
    sample, place = np.divmod(np.arange(SAMPLES * size), size)
    for auc, spread in product((0.6, 0.8, 0.9, 0.95, 0.99), SPREADS):
        score = drawn(random, place < positives, auc, spread)
        rows = pl.DataFrame({"sample": sample, "y_true": place < positives, "score": score})
        yield covered(found(rows, ["roc_auc"], interval_method=method), {"roc_auc": auc})


def of_order(size: int, prevalence: float, audit: int = 1) -> Iterator[pl.DataFrame]:
    """In an audit, one in so many of the rows is labelled, but all of the highest 2%."""
    random, names = np.random.default_rng(size), ["roc_auc", "average_precision", "partial_auc"]
    samples = min(SAMPLES, 10_000_000 // size)

    def rows(count: int, auc: float, spread: float) -> pl.DataFrame:
        actual = random.random(count) < prevalence
        return pl.DataFrame({"y_true": actual, "score": drawn(random, actual, auc, spread)})

    for auc, spread in product((0.7, 0.85, 0.97), SPREADS):
        population = rows(POPULATION, auc, spread)
        weight = (
            pl.when(pl.col("score") < population["score"].quantile(0.98)).then(audit).otherwise(1)
        )
        every = rows(samples * size, auc, spread).with_columns(
            sample=pl.row_index() % samples, w=weight
        )
        labelled = every.filter(pl.col("w") * random.random(len(every)) < 1)
        yield covered(found(labelled, names, weight="w"), truth(population, names))


def of_classes(size: int, classes: int) -> Iterator[pl.DataFrame]:
    random, columns = np.random.default_rng(size), [f"p{at}" for at in range(classes)]
    names = ["roc_auc_macro", "roc_auc_micro", "roc_auc_hand_till", "average_precision_macro"]

    def rows(count: int, lead: float) -> pl.DataFrame:
        actual = random.integers(0, classes, count)
        scores = softmax(random.normal(lead * np.eye(classes)[actual]), axis=1)
        return pl.DataFrame(scores, columns).with_columns(y_true=actual)

    for lead in (1, 3):
        samples = rows(SAMPLES * size, lead).with_columns(sample=pl.row_index() % SAMPLES)
        expected = truth(rows(POPULATION // 5, lead), names, score=columns)
        yield covered(found(samples, names, score=columns), expected)


def by_user(count: int, sigma: float) -> Iterator[pl.DataFrame]:
    """The classes lie further apart for some users than for others."""
    random, names = np.random.default_rng(count), ["roc_auc", "average_precision", "brier"]

    def rows(user: np.ndarray, lead: float) -> pl.DataFrame:
        actual = random.random(len(user)) < 0.3
        own = random.normal(lead, 0.7, user[-1] + 1)[user]
        score = 1 / (1 + np.exp(-random.normal((actual - 0.5) * own)))
        return pl.DataFrame(
            {"sample": user // count, "user": user, "y_true": actual, "score": score}
        )

    for lead in (1, 2.5):
        user = np.repeat(np.arange(SAMPLES * count), sizes(random, count, sigma, SAMPLES).ravel())
        expected = truth(rows(np.arange(POPULATION), lead), names)
        yield covered(found(rows(user, lead), names, cluster="user"), expected)


def report() -> Iterator[str]:
    return table(
        [
            *(
                (f"{a} positives, {b} negatives", small(a, b))
                for a, b in ((10, 10), (5, 15), (10, 190), (50, 50))
            ),
            ("10 positives, 10 negatives, `delong`", small(10, 10, "delong")),
            *((f"n = 300, {share:.0%} positives", of_order(300, share)) for share in (0.1, 0.5)),
            ("Audit of 1 in 50, 50 positives", of_order(5000, 0.01, audit=50)),
            *((f"n = 200, {classes} classes", of_classes(200, classes)) for classes in (3, 6)),
            *(
                (f"{count} {name} users", by_user(count, sigma))
                for count, (name, sigma) in product(COUNTS, SIZES.items())
            ),
        ]
    )
