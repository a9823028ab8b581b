"""How often 95% intervals contain the true value: `python -m benchmarks.coverage`.

Each setting is a table of cell probabilities, from which seeded samples are drawn. A sample on
which a metric is undefined has no interval and does not count.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

import cmsql

SAMPLES = 10_000
TARGETS = {30: 0.90, 200: 0.93}
RECALLS = (0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
LOPSIDED = ((0.1, 0.99), (0.3, 0.95), (0.5, 0.99), (0.8, 0.95), (0.95, 0.7), (0.99, 0.9))
PREVALENCES = {
    "2": ([0.5, 0.5], [0.9, 0.1]),
    "3 to 5": ([1 / 3] * 3, [0.6, 0.3, 0.1], [0.2] * 5, [0.5, 0.2, 0.1, 0.1, 0.1]),
    "10": ([0.1] * 10,),
}
OVERALL = ["mcc", "kappa", "balanced_accuracy", "f1_macro"]
PROPORTIONS = ["precision", "recall", "f1"]


class Study(NamedTuple):
    classes: str
    function: str
    metrics: list[str]
    method: str = "wilson"


STUDIES = (
    Study("2", "metrics", [*PROPORTIONS, *OVERALL[:3]]),
    Study("2", "metrics", PROPORTIONS, "clopper_pearson"),
    Study("2", "overall_metrics", ["f1_macro"]),
    Study("3 to 5", "overall_metrics", OVERALL),
    Study("10", "overall_metrics", OVERALL),
)


def settings(classes: str) -> Iterator[np.ndarray]:
    """Cell probabilities, a row for each true class. A class's errors fall evenly on the others."""
    for shares in PREVALENCES[classes]:
        count = len(shares)
        recalls = [[recall] * count for recall in RECALLS]
        if count == 2:
            recalls += [[specificity, recall] for recall, specificity in LOPSIDED]
        for right in np.array(recalls)[:, :, None]:
            yield np.c_[shares] * np.where(np.eye(count), right, (1 - right) / (count - 1))


def evaluate(study: Study, counts: np.ndarray, **options: object) -> pl.DataFrame:
    """The metrics of each of a stack of matrices."""
    cells = np.nonzero(counts)
    stored = pl.DataFrame([*cells, counts[cells]], ["sample", "y_true", "y_pred", "n"])
    function = getattr(cmsql, study.function)
    return function(stored, by="sample", count="n", metrics=study.metrics, **options).collect()


def coverage(study: Study, size: int, samples: int = SAMPLES) -> pl.DataFrame:
    """A row for each setting, with each metric's share of intervals that cover."""
    random, results = np.random.default_rng(size), []
    for shares in settings(study.classes):
        truth = evaluate(study, np.round(shares[None] * 1e12).astype(int)).row(0, named=True)
        drawn = random.multinomial(size, shares.ravel(), samples).reshape(-1, *shares.shape)
        found = evaluate(study, drawn, confidence=0.95, interval_method=study.method)
        results.append(
            found.select(
                pl.lit(truth[name]).is_between(f"{name}_low", f"{name}_high").mean().alias(name)
                for name in study.metrics
            )
        )
    return pl.concat(results)


def main() -> None:
    columns = [f"n = {n}: {what}" for n, what in product(TARGETS, ("mean", "lowest", "short"))]
    print(f"| Metric | Classes | {' | '.join(columns)} |\n|---|---|{'--:|' * len(columns)}")
    for study in STUDIES:
        results = {size: coverage(study, size) for size in TARGETS}
        for name in study.metrics:
            figures = [
                f"{shares.mean():.1%} | {shares.min():.1%} | "
                f"{(shares < TARGETS[size]).sum()} of {len(shares)}"
                for size, shares in ((size, found[name]) for size, found in results.items())
            ]
            title = f"`{name}`" + ("" if study.method == "wilson" else ", Clopper-Pearson")
            print(f"| {title} | {study.classes} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
