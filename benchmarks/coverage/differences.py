"""How often `compare` tells apart two equally good models, on rows that come from users."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl
from scipy.special import expit

import cmsql
from benchmarks.coverage.clusters import COUNTS, SIZES, sizes
from benchmarks.coverage.tally import SAMPLES

METRICS = ["accuracy", "f1"]
# The standard deviation, in log-odds, of how much better a model suits a user.
TASTES = (0, 0.5, 1)
Y_TRUE, OLD_RIGHT, NEW_RIGHT = np.array(list(product((0, 1), repeat=3))).T


def predictions(count: int, sigma: float, taste: float) -> pl.DataFrame:
    """A row for each model and set of examples that are alike. They share an `id`."""
    random, shape = np.random.default_rng(count), (SAMPLES, count, 1)
    ease = random.normal(1.2, 0.7, shape)
    old, new = (expit(random.normal(ease, taste)) for _ in range(2))
    shares = np.where(OLD_RIGHT, old, 1 - old) * np.where(NEW_RIGHT, new, 1 - new) / 2
    n = random.multinomial(sizes(random, count, sigma, SAMPLES), shares)
    sample, user, cell = places = np.nonzero(n)
    rows = pl.DataFrame({"sample": sample, "user": user, "y_true": Y_TRUE[cell], "n": n[places]})
    return pl.concat(
        rows.with_row_index("id").with_columns(
            model=pl.lit(name), y_pred=1 - (Y_TRUE ^ right)[cell]
        )
        for name, right in (("old", OLD_RIGHT), ("new", NEW_RIGHT))
    )


def false_alarms(rows: pl.DataFrame, **options: str) -> str:
    tests = cmsql.compare(rows, by="sample", count="n", baseline="old", metrics=METRICS, **options)
    shares = tests.group_by("metric").agg((pl.col("p_value") < 0.05).mean()).sort("metric")
    return ", ".join(f"{share:.1%}" for share in shares.collect()["p_value"])


def report() -> Iterator[str]:
    yield "| Users | Taste | Paired | Different users | Paired, without `cluster` |"
    yield "|---|--:|--:|--:|--:|"
    for count, (name, sigma), taste in product(COUNTS, SIZES.items(), TASTES):
        rows = predictions(count, sigma, taste)
        apart = predictions(2 * count, sigma, taste).filter(
            (pl.col("user") < count) == (pl.col("model") == "old")
        )
        figures = (
            false_alarms(rows, example="id", cluster="user"),
            false_alarms(apart, cluster="user"),
            false_alarms(rows, example="id"),
        )
        yield f"| {count} {name} | {taste} | {' | '.join(figures)} |"
