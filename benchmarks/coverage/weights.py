"""Samples with weights: audits of what a model did not flag, and amounts."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl

import cmsql
from benchmarks.coverage.tally import SAMPLES, covered, table

METRICS = ["precision", "recall", "f1", "mcc", "kappa", "balanced_accuracy"]
OUTCOMES = pl.DataFrame({"y_true": [1, 0, 1, 0], "y_pred": [1, 1, 0, 0]})
RECALLS = (0.3, 0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99)


def expected_cells(positives: float, recall: float, precision: float, rows: float) -> np.ndarray:
    tp = positives * recall
    fp = tp / precision - tp
    return np.array([tp, fp, positives - tp, rows - positives - fp])


def judged(cells: np.ndarray, samples: pl.DataFrame, **options: str) -> pl.DataFrame:
    truth = cmsql.metrics(OUTCOMES.with_columns(w=cells), weight="w", metrics=METRICS)
    found = cmsql.metrics(
        samples, by="sample", weight="w", metrics=METRICS, confidence=0.95, **options
    )
    return covered(found.collect(), truth.select(METRICS).collect().row(0, named=True))


def thinned(positives: int, weights: tuple[int, ...]) -> Iterator[pl.DataFrame]:
    """Of tp, fp, fn and tn, one in so many is labelled and weighs that much."""
    random = np.random.default_rng(positives)
    every = pl.DataFrame({"sample": range(SAMPLES)}).join(
        OUTCOMES, how="cross", maintain_order="left_right"
    )
    for recall, precision in product(RECALLS, (0.4, 0.9)):
        cells = expected_cells(positives, recall, precision, 200 * positives)
        n = random.poisson(cells / weights, (SAMPLES, 4))
        yield judged(cells, every.with_columns(n=n.ravel(), w=(n * weights).ravel()), count="n")


def amounts(positives: int, sigma: float) -> Iterator[pl.DataFrame]:
    """Log-normal weights, whose median is three times as high for positives."""
    random, scale = np.random.default_rng(positives), np.array([3, 1, 3, 1])
    for recall in RECALLS[1::2]:
        cells = expected_cells(positives, recall, 0.7, 4 * positives)
        drawn = random.choice(4, SAMPLES * 4 * positives, p=cells / cells.sum())
        samples = OUTCOMES[drawn].with_columns(
            sample=np.arange(len(drawn)) % SAMPLES,
            w=scale[drawn] * random.lognormal(0, sigma, len(drawn)),
        )
        yield judged(cells * scale, samples)


def report() -> Iterator[str]:
    audits = [
        (
            f"Audit of 1 in {weight}, {positives} positives",
            thinned(positives, (1, 1, weight, weight)),
        )
        for weight, positives in ((50, 50), (50, 500), (10, 50))
    ]
    others = [
        ("1 in 20 negatives kept, 50 positives", thinned(50, (1, 20, 1, 20))),
        *(
            (f"Amounts, sigma {s}, {n} positives", amounts(n, s))
            for s, n in ((1, 50), (1.5, 50), (1.5, 200))
        ),
    ]
    return table(audits + others)
