"""calibration, against scikit-learn and plain averages."""

import numpy as np
import polars as pl
import pytest
from engines import assert_same, shared
from samples import predictions
from sklearn.calibration import calibration_curve
from statsmodels.stats.proportion import proportion_confint

import cmsql


@pytest.mark.parametrize(("dtype", "bins"), [(pl.Float32, 10), (pl.Float64, 7), (pl.Float64, 1)])
def test_is_scikit_learns_between_the_edges(engine, dtype, bins):
    rows = predictions(bins).with_columns((pl.col("score") * 0.7 + 0.0013).cast(dtype))
    found = engine.calibration(rows, by="model", bins=bins)
    for (model,), group in rows.group_by("model"):
        expected = calibration_curve(group["y_true"], group["score"].cast(pl.Float64), n_bins=bins)
        ours = found.filter(model=model)
        np.testing.assert_allclose(ours["positive_rate", "mean_score"], np.transpose(expected))
        assert ours["n"].sum() == len(group)


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_a_bin_holds_its_lower_edge_and_the_last_holds_one(engine, dtype):
    edges = [step / 100 for step in range(101)]
    rows = pl.DataFrame({"score": edges}).cast(dtype).with_columns(y_true=0)
    found = engine.calibration(rows, bins=100)["bin_low", "bin_high", "n"]
    assert found.rows() == list(zip(edges[:-1], edges[1:], [1] * 99 + [2], strict=True))


def test_weighted_means_leave_out_missing_rows(engine):
    rows = predictions(2, missing=0.1)
    known = rows.drop_nulls(["y_true", "score", "w"])
    halves = known.filter(pl.col("score") < 0.5), known.filter(pl.col("score") >= 0.5)
    expected = [
        [len(half), *np.average(half["score", "y_true"], axis=0, weights=half["w"])]
        for half in halves
    ]
    found = engine.calibration(rows, bins=2, weight="w")
    np.testing.assert_allclose(found["n", "mean_score", "positive_rate"], expected)


def test_counts_and_intervals(engine):
    rows = {"y_true": ["yes", "no"], "score": [0.32, 0.38], "times": [5, 15]}
    (row,) = engine.calibration(rows, positive="yes", count="times", confidence=0.95).rows()
    interval = proportion_confint(5, 20, method="wilson")
    assert row == pytest.approx((0.3, 0.4, 20, 0.365, 0.25, *interval))


@pytest.mark.parametrize("weighted", [False, True])
def test_stored_score_counts_keep_the_mean_score(engine, weighted):
    rows = predictions(3, missing=0.1)
    given, again = ({"weight": "w"}, {"weight": "weight"}) if weighted else ({}, {})
    stored = cmsql.score_counts(rows, by="model", bins=20, **given).collect()
    assert_same(engine.calibration(stored, count="n", **again), engine.calibration(rows, **given))


@pytest.mark.parametrize("bins", [1, 4, 10])
def test_quantile_bins_are_scikit_learns(engine, bins):
    random = np.random.default_rng(bins)
    scores = random.beta(1, 9, 400)
    rows = pl.DataFrame({"y_true": random.random(400) < scores, "score": scores})
    rows = rows.with_columns(model=pl.int_range(400) % 2)
    found = engine.calibration(rows, by="model", bins=bins, strategy="quantile")
    for (model,), group in rows.group_by("model"):
        expected = calibration_curve(*group["y_true", "score"], n_bins=bins, strategy="quantile")
        ours, starts = found.filter(model=model), group["score"].sort()[:: 200 // bins].to_list()
        np.testing.assert_allclose(ours["positive_rate", "mean_score"], np.transpose(expected))
        assert ours["bin_low"].to_list() == [0, *starts[1:]]
        assert ours["bin_high"].to_list() == [*starts[1:], 1]


def test_quantile_bins_go_by_weight_and_keep_ties_together(engine):
    rows = {"y_true": [0, 0, 1, 1, 1], "score": [0.1, 0.2, 0.2, 0.6, 0.9], "w": [1, 3, 3, 1, 2]}
    found = engine.calibration(rows, bins=5, weight="w", strategy="quantile")
    expected = [(0, 0.6, 3, 1.3 / 7, 3 / 7), (0.6, 0.9, 1, 0.6, 1), (0.9, 1, 1, 0.9, 1)]
    np.testing.assert_allclose(found, expected)


def test_quantile_bins_of_stored_score_counts_keep_the_mean_score(engine):
    rows = pl.DataFrame({"y_true": [0, 1, 0, 1], "score": [0.12, 0.18, 0.23, 0.71]})
    stored = cmsql.score_counts(rows, bins=10).collect()
    found = engine.calibration(stored, count="n", bins=2, strategy="quantile")
    np.testing.assert_allclose(found, [(0, 0.2, 2, 0.15, 0.5), (0.2, 1, 2, 0.47, 0.5)])


def test_an_unknown_strategy(engine):
    with engine.raises("Did you mean 'quantile'"):
        engine.calibration({"y_true": [1], "score": [0.5]}, strategy="quantiles")


def test_rounding_overshoot_is_accepted(engine):
    found = engine.calibration(shared("imdb_scores.parquet"), score="p_1")
    assert (len(found), found["n"].sum()) == (10, 25_000)


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("score", [-0.01, 1.01, float("inf")])
def test_scores_must_be_probabilities(engine, score, strategy):
    with engine.raises("needs probabilities"):
        engine.calibration({"y_true": [0, 1], "score": [0.5, score]}, strategy=strategy)


@pytest.mark.parametrize("bins", [0, 2.5, 100_001, "many"])
def test_bad_bins(engine, bins):
    with engine.raises("Give a whole number, 1 to 100000"):
        engine.calibration({"y_true": [1], "score": [0.5]}, bins=bins)
