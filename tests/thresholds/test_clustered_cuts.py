"""With `cluster`, each row is what `metrics` gives for its cut."""

import numpy as np
import polars as pl
import pytest
from engines import assert_same
from samples import predictions

import cmsql

ROWS = predictions(1, missing=0.05)
ROWS = ROWS.with_columns(user=(pl.col("score") * 7).floor() + pl.int_range(len(ROWS)) % 3 * 10)
GIVEN = {"by": "model", "cluster": "user", "confidence": 0.9}
METRICS = ["recall", "f1", "net_benefit"]


def at_threshold(rows, threshold, **options):
    given = {"threshold": threshold, "params": {"risk_threshold": threshold}, "metrics": METRICS}
    return cmsql.metrics(rows, **given, **options).drop("n", "n_missing").collect()


@pytest.mark.parametrize("more", [{}, {"weight": "w", "date": "day", "every": "1w", "rolling": 2}])
def test_curve(engine, more):
    found = engine.curve(ROWS, thresholds=[0.3, 0.6], metrics=METRICS, **GIVEN, **more)
    for threshold in (0.3, 0.6):
        expected = at_threshold(ROWS, threshold, **GIVEN, **more)
        assert_same(found.filter(threshold=threshold).drop("threshold"), expected, 1e-9)


def test_a_floor_must_hold_for_the_wider_interval(engine):
    given = {"thresholds": [step / 20 for step in range(20)], "confidence": 0.9}
    goal = {"maximize": "precision", "at_least": {"recall": 0.5}, "metrics": "precision"}
    found = engine.best_threshold(ROWS, cluster="user", **given, **goal)
    points = cmsql.curve(ROWS, cluster="user", **given).filter(pl.col("recall_low") >= 0.5)
    assert_same(found, points.top_k(1, by="precision").select(found.columns).collect(), 1e-9)
    assert found["threshold"][0] < engine.best_threshold(ROWS, **given, **goal)["threshold"][0]


@pytest.mark.parametrize("weight", [None, "w"])
def test_gains(engine, weight):
    rows = ROWS.drop_nulls(["y_true", "score", "w"])
    taken = rows.filter(pl.col("score") >= 0.5)
    share = taken["w"].sum() / rows["w"].sum() if weight else len(taken) / len(rows)
    given = {"cluster": "user", "confidence": 0.9, "weight": weight}
    found = engine.gains(rows, shares=[0.33, share], metrics=METRICS, **given)
    whole = found.filter(share=share)
    expected = at_threshold(rows, whole["threshold"].item(), **given)
    np.testing.assert_allclose(whole[expected.columns], expected, rtol=1e-9)
    plain = engine.gains(rows, shares=[0.33, share], metrics=METRICS, weight=weight)
    assert_same(found[plain.columns], plain, 1e-9)


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_calibration(engine, strategy):
    found = engine.calibration(ROWS, bins=2, strategy=strategy, **GIVEN)
    plain = engine.calibration(ROWS, bins=2, strategy=strategy, by="model")
    assert_same(found[plain.columns], plain, 1e-9)
    for row in found.filter(pl.col("bin_low") > 0).iter_rows(named=True):
        own = ROWS.filter(pl.col("score") >= row["bin_low"], model=row["model"])
        single = cmsql.metrics(own, threshold=0, metrics="precision", **GIVEN).collect()
        ours = [row[name] for name in ("n_clusters", "positive_rate_low", "positive_rate_high")]
        assert ours == pytest.approx(single["n_clusters", "precision_low", "precision_high"].row(0))


def test_every_score_is_refused(engine):
    with engine.raises("cluster needs thresholds"):
        engine.curve(ROWS, cluster="user")
