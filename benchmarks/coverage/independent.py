"""Independent examples with predicted labels.

Each setting is a table of cell probabilities, from which seeded samples are drawn. A sample on
which a metric is undefined has no interval and does not count. The last table, of every metric,
counts it as no miss instead: a good model's odds ratio is defined only in unusually bad samples.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

import cmsql

SAMPLES = 10_000
MOST_ROWS = 4_000_000
TARGETS = {30: 0.90, 200: 0.93}
RECALLS = (0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
LOPSIDED = ((0.1, 0.99), (0.3, 0.95), (0.5, 0.99), (0.8, 0.95), (0.95, 0.7), (0.99, 0.9))
TWO = ([0.5, 0.5], [0.9, 0.1])
FEW = ([1 / 3] * 3, [0.6, 0.3, 0.1], [0.2] * 5, [0.5, 0.2, 0.1, 0.1, 0.1])
OVERALL = ["mcc", "kappa", "balanced_accuracy", "f1_macro"]
PROPORTIONS = ["precision", "recall", "f1"]
BINARY = [*PROPORTIONS, *OVERALL[:3]]


class Study(NamedTuple):
    title: str
    prevalences: tuple[list[float], ...]
    function: str
    metrics: list[str]
    method: str = "wilson"
    times: int = 1
    """A sample has this many times n examples."""
    negative_weight: float = 1
    noise: float = 0
    """The standard deviation of a weight's logarithm."""


STUDIES = (
    Study("2 classes", TWO, "metrics", BINARY),
    Study("2 classes, Clopper-Pearson", TWO, "metrics", PROPORTIONS, "clopper_pearson"),
    Study("2 classes", TWO, "overall_metrics", ["f1_macro"]),
    Study("3 to 5 classes", FEW, "overall_metrics", OVERALL),
    Study("10 classes", ([0.1] * 10,), "overall_metrics", [*OVERALL, "precision_macro"]),
    Study("100 classes, 10 times n", ([0.01] * 100,), "overall_metrics", OVERALL[2:], times=10),
    Study("Negatives weigh 20", TWO, "metrics", BINARY, negative_weight=20),
    Study("Random weights", TWO, "metrics", BINARY, noise=0.5),
)


def settings(study: Study) -> Iterator[np.ndarray]:
    """Cell probabilities, a row for each true class. A class's errors fall evenly on the others."""
    for shares in study.prevalences:
        count = len(shares)
        recalls = [[recall] * count for recall in RECALLS]
        if count == 2:
            recalls += [[specificity, recall] for recall, specificity in LOPSIDED]
        for right in np.array(recalls)[:, :, None]:
            yield np.c_[shares] * np.where(np.eye(count), right, (1 - right) / (count - 1))


def evaluate(
    study: Study, cells: np.ndarray, classes: int, weights: np.ndarray, **options: object
) -> pl.DataFrame:
    """The metrics of each row of `cells`, which holds its examples' places in the matrix."""
    y_true, y_pred = np.divmod(cells.ravel(), classes)
    weights = weights.ravel() * np.where(y_true == 0, study.negative_weight, 1)
    sample = np.repeat(np.arange(len(cells)), cells.shape[1])
    rows = pl.DataFrame({"sample": sample, "y_true": y_true, "y_pred": y_pred, "w": weights})
    function, weight = getattr(cmsql, study.function), None if (weights == 1).all() else "w"
    return function(rows, by="sample", weight=weight, metrics=study.metrics, **options).collect()


def coverage(study: Study, size: int, undefined: bool | None = None) -> pl.DataFrame:
    """A row for each setting, with each metric's share of intervals that cover."""
    random, results = np.random.default_rng(size), []
    shape = min(SAMPLES, MOST_ROWS // (size * study.times)), size * study.times
    for shares in settings(study):
        truth = evaluate(study, np.arange(shares.size)[None], len(shares), shares)
        drawn = random.choice(shares.size, shape, p=shares.ravel())
        weights = random.lognormal(0, study.noise, shape)
        options = {"confidence": 0.95, "interval_method": study.method}
        found = evaluate(study, drawn, len(shares), weights, **options)
        covers = {
            name: pl.lit(truth[name][0]).is_between(f"{name}_low", f"{name}_high")
            for name in study.metrics
        }
        results.append(found.select(**covers).fill_null(pl.lit(undefined)).mean())
    return pl.concat(results)


def weakest() -> Iterator[str]:
    """Of all metrics that have an interval, those that fall short in some setting."""
    listed = cmsql.list_metrics().filter("has_interval").collect()
    kinds = {
        "binary": ("2 classes", TWO, "metrics"),
        "matrix": ("3 to 5 classes", FEW, "overall_metrics"),
    }
    yield f"\n| Samples | Metric | {' | '.join(f'n = {n}: lowest' for n in TARGETS)} |"
    yield f"|---|---|{'--:|' * len(TARGETS)}"
    for kind, samples in kinds.items():
        study = Study(*samples, listed.filter(kind=kind)["name"].to_list())
        lowest = {size: coverage(study, size, undefined=True).min() for size in TARGETS}
        for name in study.metrics:
            if any(lowest[size][name].item() < target for size, target in TARGETS.items()):
                figures = (f"{lowest[size][name].item():.1%}" for size in TARGETS)
                yield f"| {study.title} | `{name}` | {' | '.join(figures)} |"


def report() -> Iterator[str]:
    columns = [f"n = {n}: {what}" for n, what in product(TARGETS, ("mean", "lowest", "short"))]
    yield f"| Samples | Metric | {' | '.join(columns)} |\n|---|---|{'--:|' * len(columns)}"
    for study in STUDIES:
        results = {size: coverage(study, size) for size in TARGETS}
        for name in study.metrics:
            figures = [
                f"{shares.mean():.1%} | {shares.min():.1%} | "
                f"{(shares < TARGETS[size]).sum()} of {len(shares)}"
                for size, shares in ((size, found[name]) for size, found in results.items())
            ]
            yield f"| {study.title} | `{name}` | {' | '.join(figures)} |"
    yield from weakest()
