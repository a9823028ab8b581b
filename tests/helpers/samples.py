"""Seeded prediction tables."""

from datetime import date, timedelta

import numpy as np
import polars as pl

# With gaps, so that a window by the calendar differs from one by rows.
DAYS = [0, 1, 2, 5, 6, 9, 10, 11, 20, 45]


def predictions(seed, rows=300, classes=2, missing=0.0):
    """Labels from 0, about 70% right, with keys, a score, weights and maybe missing values."""
    random = np.random.default_rng(seed)
    truth = random.integers(0, classes, rows)
    frame = pl.DataFrame(
        {
            "model": random.choice(["a", "b", "B"], rows),
            "region": random.choice(["north", "south", "east"], rows),
            "device": random.integers(0, 2, rows),
            "day": [date(2026, 2, 20) + timedelta(int(d)) for d in random.choice(DAYS, rows)],
            "y_true": truth,
            "y_pred": np.where(random.random(rows) < 0.6, truth, random.integers(0, classes, rows)),
            "score": random.random(rows).round(2),
            "w": random.exponential(1, rows),
        }
    )
    return frame.with_columns(
        pl.when(pl.Series(random.random(rows) >= missing)).then(name)
        for name in ("region", "day", "y_true", "y_pred", "score", "w")
    )


def from_counts(tp, fp, fn, tn):
    """Rows that have the given counts."""
    truth = [1] * tp + [0] * fp + [1] * fn + [0] * tn
    return pl.DataFrame({"y_true": truth, "y_pred": [1] * (tp + fp) + [0] * (fn + tn)})


def label_sets(seed, examples=60, classes=4):
    """One multilabel task as indicator arrays with weights, as list columns and in long form."""
    random = np.random.default_rng(seed)
    truth = random.random((examples, classes)) < 0.35
    guess = truth ^ (random.random((examples, classes)) < 0.25)
    weights, names = random.exponential(1, examples), np.array(list("abcdefgh")[:classes])
    lists = pl.DataFrame(
        {
            "y_true": [names[row].tolist() for row in truth],
            "y_pred": [names[row].tolist() for row in guess],
            "w": weights,
        }
    )
    long = pl.DataFrame(
        {
            "id": np.repeat(np.arange(examples), classes),
            "tag": np.tile(names, examples),
            "y_true": truth.ravel().astype(int),
            "y_pred": guess.ravel(),
            "w": np.repeat(weights, classes),
        }
    )
    return (truth, guess, weights), lists, long
