"""Rows that come from users, each of whom is easier or harder for a model than the others."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl
from scipy.special import expit

import cmsql
from benchmarks.coverage.tally import SAMPLES, covered, table

BINARY = ["precision", "recall", "f1", "mcc"]
OVERALL = ["accuracy", "kappa", "f1_macro"]
COUNTS = (15, 50)
# The standard deviation of the logarithm of a user's number of rows. At 1.5 and 50 users, the
# largest has about a fifth of all rows.
SIZES = {"even": 0, "very uneven": 1.5}
# The standard deviation of the users' log-odds of a right prediction.
SKILLS = (0.5, 1.5)
POPULATION = np.random.default_rng(0).normal(size=1_000_000)
STORED = {"by": "sample", "count": "n", "cluster": "user", "confidence": 0.95}


def sizes(random: np.random.Generator, count: int, sigma: float, samples: int) -> np.ndarray:
    return np.ceil(20 * random.lognormal(-(sigma**2) / 4, sigma, (samples, count))).astype(int)


def cell_shares(classes: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each user, the shares of the cells. Errors fall evenly on the other classes."""
    count, right = classes.shape[-1], right[..., None, None]
    shares = classes[..., None] * np.where(np.eye(count), right, (1 - right) / (count - 1))
    return shares.reshape(*shares.shape[:-2], -1)


def counted(n: np.ndarray, **cells: np.ndarray) -> pl.DataFrame:
    """Counts by sample, user and cell, with the values that each cell has."""
    sample, user, cell = places = np.nonzero(n)
    values = {name: each[cell] for name, each in cells.items()}
    return pl.DataFrame({"sample": sample, "user": user, "n": n[places], **values})


def intervals(count: int, sigma: float, classes: list[float]) -> Iterator[pl.DataFrame]:
    """A user has rows of every class or, like a patient, of one."""
    random, shares = np.random.default_rng(count), np.array(classes)
    function, names = (
        (cmsql.metrics, BINARY) if len(classes) == 2 else (cmsql.overall_metrics, OVERALL)
    )
    y_true, y_pred = np.divmod(np.arange(len(classes) ** 2), len(classes))
    for skill, odds, has_one_class in product(SKILLS, (1.5, 3), (False, True)):
        mean = cell_shares(shares, expit(odds + skill * POPULATION).mean())
        cells = pl.DataFrame({"y_true": y_true, "y_pred": y_pred, "w": mean})
        truth = function(cells, weight="w", metrics=names)
        own = random.multinomial(1, shares, (SAMPLES, count)) if has_one_class else shares
        right = expit(random.normal(odds, skill, (SAMPLES, count)))
        n = random.multinomial(sizes(random, count, sigma, SAMPLES), cell_shares(own, right))
        found = function(counted(n, y_true=y_true, y_pred=y_pred), metrics=names, **STORED)
        yield covered(found.collect(), truth.select(names).collect().row(0, named=True))


def report() -> Iterator[str]:
    return table(
        (f"{count} {name} users, {len(classes)} classes", intervals(count, sigma, classes))
        for count, (name, sigma), classes in product(
            COUNTS, SIZES.items(), ([0.7, 0.3], [0.5, 0.3, 0.2])
        )
    )
