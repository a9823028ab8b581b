"""gains, against a plain average over every order of the ties."""

import math
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from engines import assert_same
from samples import predictions
from statsmodels.stats.proportion import proportion_confint

import cmsql

COUNTS = ["tp", "fp", "fn", "tn"]
ROWS = predictions(1, missing=0.05)


def over_tie_orders(truth, scores, top):
    """The mean threshold and counts of the first `top` rows, over all orders that sort them."""
    found = []
    for order in permutations(range(len(scores))):
        ranked = sorted(order, key=lambda row: -scores[row])
        taken, left = truth[ranked[:top]], truth[ranked[top:]]
        found.append([min(scores[ranked[:top]]), sum(taken), sum(~taken), sum(left), sum(~left)])
    return np.mean(found, axis=0)


@pytest.mark.parametrize("seed", range(3))
def test_counts_are_the_average_over_orders_of_ties(engine, seed):
    random = np.random.default_rng(seed)
    truth, scores = random.random((4, 5)) < 0.5, random.integers(-1, 2, (4, 5)) / 2
    rows = {"group": np.repeat(range(4), 5), "y_true": truth.ravel(), "score": scores.ravel()}
    tops = [1, 2, 3, 4, 5, 9]
    found = engine.gains(rows, by="group", top=tops[::-1], metrics=[])
    expected = [
        over_tie_orders(*group, top) for group in zip(truth, scores, strict=True) for top in tops
    ]
    np.testing.assert_allclose(found["threshold", *COUNTS], expected, atol=1e-12)
    assert found["top", "share"].rows() == [(top, min(top / 5, 1)) for top in tops] * 4


def test_the_default_is_the_decile_table(door):
    truth = np.random.default_rng(0).random(200) < np.linspace(0.8, 0, 200)
    found = door.gains({"y_true": truth, "score": -np.arange(200)})
    assert found.columns == [
        "top",
        "share",
        "threshold",
        "n_missing",
        *COUNTS,
        "precision",
        "recall",
        "lift",
    ]
    tops = np.arange(20, 201, 20)
    hits = truth.cumsum()[tops - 1]
    expected = [tops, tops / 200, 1 - tops, hits, hits / truth.sum(), hits / tops / truth.mean()]
    np.testing.assert_allclose(
        found["top", "share", "threshold", "tp", "recall", "lift"].to_numpy().T, expected
    )


def test_rows_that_take_no_place_are_counted(engine):
    rows = {"y_true": [None, None, 1, 0, 1, 1], "score": [0.9, 0.8, 0.7, 0.6, 0.5, None]}
    assert engine.gains(rows, top=[2])["threshold", "n_missing"].rows() == [(0.6, 3)]
    grouped = engine.gains(rows | {"g": [None, 1, 1, 2, 2, 1]}, top=[2], slices="g")
    assert grouped["n_missing"].to_list() == [2, 0, 1, 3]


def test_a_share_is_not_carried_past_a_score_by_rounding(engine):
    rows = pl.DataFrame({"score": range(100, 0, -1)}).with_columns(y_true=1)
    found = engine.gains(rows, shares=[0.07, 0.075], metrics=[])
    assert found["top", "threshold", "tp"].rows() == [(7, 94, 7), (7.5, 93, 7.5)]


def test_a_whole_weight_or_a_count_repeats_its_row(engine):
    rows = ROWS.with_columns(times=pl.col("device").fill_null(0) * 2 + 1)
    repeated = rows.with_columns(pl.int_ranges("times").alias("copy")).explode("copy")
    given = {"by": "model", "top": [5, 77]}
    expected = engine.gains(repeated, **given)
    once = engine.gains(rows, **given)["n_missing"]  # It counts examples, not their weight.
    assert_same(engine.gains(rows, weight="times", **given), expected.with_columns(once))
    assert_same(engine.gains(rows, count="times", **given), expected)


def test_stored_score_counts_tie_within_their_bins(engine):
    stored = cmsql.score_counts(ROWS, by="model", date="day", bins=4).collect()
    binned = ROWS.with_columns(score=(pl.col("score") * 4).floor() / 4)
    found = engine.gains(stored, count="n", date="period", every="1w", top=10)
    assert_same(found, engine.gains(binned, date="day", every="1w", top=10))


def test_a_group_without_a_complete_row_keeps_its_cuts(engine):
    rows = {"model": ["a", None], "y_true": [1, None], "score": [0.5, 0.5]}
    assert engine.gains(rows, by="model", top=1, metrics="precision").rows() == [
        ("a", 1, 1, 0.5, 0, 1, 0, 0, 0, 1),
        (None, 1, None, None, 1, 0, 0, 0, 0, None),
    ]
    assert engine.gains(ROWS.clear(), shares=0.5, metrics=[]).rows() == [
        (0, 0.5, None, 0, 0, 0, 0, 0)
    ]


def test_precision_has_the_interval_of_its_places(engine):
    rows = {"y_true": [1, 0, 1, 1, 0, 1], "score": [6, 5, 4, 3, 2, 1]}
    found = engine.gains(rows, top=4, metrics="precision", confidence=0.95)
    interval = proportion_confint(3, 4, method="wilson")
    assert found["precision_low", "precision_high"].row(0) == pytest.approx(interval)


@pytest.mark.parametrize(
    "options",
    [
        {"slices": ["region"], "weight": "w", "confidence": 0.9},
        {"by": "region", "date": "day", "rolling": 3, "top": [3, 50], "metrics": "net_benefit"},
    ],
)
def test_engines_agree_whatever_the_settings(polars_engine, odd_duckdb_engine, options):
    assert_same(
        polars_engine.gains(ROWS, **options), odd_duckdb_engine.gains(ROWS, **options), 1e-9
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 5, "shares": 0.5}, "either top or shares"),
        ({"top": 0.1}, "top has 0.1. Give whole numbers"),
        ({"top": [5, math.inf]}, "Give whole numbers"),
        ({"top": []}, "empty or too long"),
        ({"shares": 10}, "shares has 10.0. Give numbers above 0"),
        ({"shares": [0, 0.5]}, "Give numbers above 0"),
    ],
)
def test_bad_input(engine, options, message):
    with engine.raises(message):
        engine.gains(ROWS, **options)
