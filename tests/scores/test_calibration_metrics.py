"""Metrics of whether the probabilities are right, against statsmodels and their definitions."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss

FITTED = ["calibration_slope", "calibration_intercept"]
# The true slope, the true intercept, and the spread of the logits.
MODELS = [(1, 0, 1), (0.15, -3, 6), (3, 1, 0.4), (-1, 0, 2)]


def forecasts(rows=1500):
    random = np.random.default_rng(5)
    slope, intercept, spread = np.repeat(MODELS, rows, axis=0).T
    x = random.normal(size=len(slope)) * spread
    truth = random.random(len(x)) < expit(intercept + slope * x)
    groups, weights = np.repeat(range(len(MODELS)), rows), random.exponential(1, len(x))
    return pl.DataFrame({"g": groups, "y_true": truth, "score": expit(x), "w": weights})


def outside_answers(rows, weight):
    y, p = rows["y_true"].cast(float).to_numpy(), rows["score"].to_numpy()
    w = rows[weight].to_numpy() if weight else np.ones(len(y))
    given = {"family": sm.families.Binomial(), "var_weights": w}
    always = np.full(len(y), np.average(y, weights=w))
    brier, by_chance = (brier_score_loss(y, each, sample_weight=w) for each in (p, always))
    shifted = sm.GLM(y, np.ones(len(y)), offset=logit(p), **given).fit(method="bfgs", gtol=1e-10)
    return {
        "calibration_slope": sm.GLM(y, sm.add_constant(logit(p)), **given).fit().params[1],
        "calibration_intercept": shifted.params[0],
        "observed_expected": (w * y).sum() / (w * p).sum(),
        "scaled_brier": 1 - brier / by_chance,
    }


@pytest.mark.parametrize(("weight", "also"), [(None, []), ("w", ["roc_auc"])])
def test_calibration_metrics_match_statsmodels(engine, weight, also):
    rows = forecasts()
    expected = pl.DataFrame([outside_answers(p, weight) for p in rows.partition_by("g")])
    result = engine.score_metrics(rows, by="g", weight=weight, metrics=[*expected.columns, *also])
    for each in expected:
        tolerance = 1e-4 if each.name in FITTED else 1e-12
        assert result[each.name].to_list() == approx(each.to_list(), abs=tolerance)


def test_stored_counts_keep_them(engine):
    rows = forecasts().filter(pl.col("g") != 1)
    expected = outside_answers(rows, "w")
    counts = engine.score_counts(rows, by="g", weight="w")
    result = engine.score_metrics(counts, count="n", weight="weight", metrics=[*expected])
    for name, value in expected.items():
        assert result[name].item() == approx(value, abs=0.005 if name in FITTED else 1e-12)


def test_a_fit_that_does_not_exist_is_null(engine):
    rows = {
        "g": ["apart"] * 2 + ["certain"] * 4 + ["logits"] * 2 + ["one class"] + ["tied"] * 4,
        "y_true": [0, 1, 0, 1, 0, 1, 0, 1, 1, 0, 0, 0, 1],
        "score": [0.2, 0.8, 0, 0, 1, 1, -2, 3, 0.5, 0.5, 0.5, 0.5, 0.5],
    }
    result = engine.score_metrics(pl.DataFrame(rows, strict=False), by="g", metrics="all")
    assert result["calibration_slope"].to_list() == approx([None, 0, None, None, None], abs=1e-6)
    shifts = result["calibration_intercept"].gather([0, 2, 3, 4]).to_list()
    assert shifts == approx([0, None, None, logit(0.25)], abs=1e-6)
    with engine.raises("calibration_slope needs probabilities"):
        engine.score_metrics(pl.DataFrame(rows, strict=False), metrics=FITTED[:1])


def test_the_top_label_shows_what_the_class_average_hides(engine):
    random = np.random.default_rng(1)
    p = random.dirichlet(np.full(10, 0.05), 500)
    y = np.where(random.random(500) < 0.6, p.argmax(1), random.integers(0, 10, 500))
    band = np.minimum(p.max(1) * 10, 9).astype(int)
    expected = np.abs(np.bincount(band, (p.argmax(1) == y) - p.max(1))).sum() / 500
    names = [f"p{at}" for at in range(10)]
    rows = pl.DataFrame(p, names).with_columns(y_true=y)
    default = engine.score_metrics(rows, score=names)
    assert default["top_label_calibration_error"].item() == approx(expected)
    both = engine.score_metrics(rows, score=names, metrics=["ece", "ece_macro"])
    assert both["ece"].item() == approx(expected)
    assert both["ece_macro"].item() < expected / 2


def test_missing_rate_is_asked_for_like_a_metric(engine):
    rows = {"y_true": [0, 1, None, 1], "p0": [0.6, 0.3, 0.5, 0.1], "p1": [0.4, 0.7, 0.5, 0.9]}
    result = engine.score_metrics(rows, score="p1", metrics=["missing_rate", "auc"])
    assert result.rows() == [(3, 1, 0.25, 1)]
    classes = {"score": ["p0", "p1"], "metrics": "missing_rate"}
    assert engine.score_metrics(rows, confidence=0.9, **classes).rows() == [
        (3, 1, 0.25, None, None)
    ]
    assert engine.class_score_metrics(rows, **classes)["missing_rate"].to_list() == [0.25] * 2
