"""Metrics of counts, metrics of scores and missing_rate in one call."""

import numpy as np
import polars as pl
import pytest
from engines import assert_same
from sklearn import metrics as sk

CLASSES = ["a", "b", "c"]


@pytest.fixture
def binary():
    random = np.random.default_rng(3)
    truth = random.integers(0, 2, 300)
    return pl.DataFrame(
        {
            "model": pl.Series(["x", "X", None] * 100),
            "y_true": truth,
            "y_pred": truth ^ (random.random(300) < 0.2),
            "score": (0.3 * truth + 0.7 * random.random(300)).round(2),
        }
    )


@pytest.fixture
def classes():
    random = np.random.default_rng(4)
    chances = random.dirichlet([1, 1, 1], 200)
    truth = [random.choice(CLASSES, p=row) for row in chances]
    labels = {"y_true": truth, "y_pred": [CLASSES[at] for at in chances.argmax(axis=1)]}
    return pl.DataFrame(labels | dict(zip(CLASSES, chances.T, strict=True)))


@pytest.mark.parametrize("door", ["polars_engine", "duckdb_engine", "odd_duckdb_engine"])
def test_a_leaderboard_is_one_call(request, door, binary):
    asked = ["roc_auc", "f1", "tp", "log_loss"]
    result = request.getfixturevalue(door).metrics(binary, by="model", metrics=asked)
    assert result.columns[-4:] == ["tn", "roc_auc", "f1", "log_loss"]
    assert result["model"].to_list() == ["X", "x", None]
    for row in result.iter_rows(named=True):
        own = binary.filter(pl.col("model").eq_missing(row["model"]))
        assert row["f1"] == pytest.approx(sk.f1_score(own["y_true"], own["y_pred"]))
        assert row["roc_auc"] == pytest.approx(sk.roc_auc_score(own["y_true"], own["score"]))
        assert row["log_loss"] == pytest.approx(sk.log_loss(own["y_true"], own["score"]))


@pytest.mark.parametrize("named", [{}, {"y_pred": "y_pred"}, {"threshold": 0.7}], ids=str)
def test_the_counts_come_from_where_the_call_says(engine, binary, named):
    rows = binary.rename({"score": "p"})
    asked = ["f1", "partial_auc"]
    result = engine.metrics(rows, score="p", metrics=asked, max_fpr=0.3, **named)
    guess = rows["y_pred"] if "y_pred" in named else rows["p"] >= named.get("threshold", 0.5)
    partial = sk.roc_auc_score(rows["y_true"], rows["p"], max_fpr=0.3)
    assert result.row(0)[-2:] == pytest.approx((sk.f1_score(rows["y_true"], guess), partial))


def test_intervals_and_slices_are_those_of_each_function(engine, binary):
    options = {"slices": "model", "confidence": 0.9}
    counts = engine.metrics(binary, metrics="recall", **options)
    scores = engine.score_metrics(binary, metrics="roc_auc", **options).select("^roc_auc.*$")
    both = engine.metrics(binary, metrics=["recall", "roc_auc"], **options)
    assert_same(both, counts.hstack(scores))


def test_several_classes(engine, classes):
    asked = ["f1_macro", "roc_auc_macro", "log_loss"]
    result = engine.overall_metrics(classes, y_pred="y_pred", score=CLASSES, metrics=asked)
    truth, chances = classes["y_true"], classes.select(CLASSES).to_numpy()
    assert result.row(0)[2:] == pytest.approx(
        (
            sk.f1_score(truth, classes["y_pred"], average="macro"),
            sk.roc_auc_score(truth, chances, multi_class="ovr"),
            sk.log_loss(truth, chances),
        )
    )


def test_positive_is_for_the_scores_in_overall_metrics(engine, binary):
    result = engine.overall_metrics(binary, positive=0, metrics=["kappa", "roc_auc"])
    kappa = sk.cohen_kappa_score(binary["y_true"], binary["y_pred"])
    auc = sk.roc_auc_score(binary["y_true"] == 0, binary["score"])
    assert result.row(0)[2:] == pytest.approx((kappa, auc))


@pytest.mark.parametrize("name", ["metrics", "overall_metrics"])
def test_missing_rate(engine, name):
    rows = {"g": [1, 1, 1, 1, 2], "y_true": [1, None, 0, 0, None], "y_pred": [1, 1, 0, 1, 1]}
    result = engine.call(name, rows, by="g", metrics=["missing_rate", "accuracy"])
    assert result.columns[-2:] == ["missing_rate", "accuracy"]
    assert result["missing_rate"].to_list() == [0.25, 1]
    empty = engine.call(name, pl.DataFrame(rows).clear(), metrics="missing_rate", confidence=0.9)
    assert empty.select("^missing_rate.*$").row(0) == (None, None, None)


def test_missing_rate_needs_the_numbers_of_rows(engine, classes):
    with engine.raises("needs the columns n and n_missing"):
        engine.class_metrics(classes, metrics="missing_rate")


def test_a_key_may_not_be_named_like_a_metric(engine, binary):
    for name in ("f1", "roc_auc"):
        with engine.raises("would appear twice"):
            engine.metrics(binary.with_columns(pl.lit(1).alias(name)), by=name, metrics=name)


def test_many_metrics_equal_each_few(duckdb_engine, polars_engine, classes):
    """SQL computes a long list in batches, which it puts together by their keys."""
    rows = classes.with_columns(part=pl.Series([1, None] * 100))
    asked = [
        f"{name}_{average}"
        for name in ("f1", "recall", "fpr", "npv", "jaccard")
        for average in ("macro", "micro", "samples")
    ]
    options = {"by": "part", "metrics": asked, "confidence": 0.9}
    assert_same(
        duckdb_engine.overall_metrics(rows, **options),
        polars_engine.overall_metrics(rows, **options),
    )


def test_binary_metrics_refuse_labels_that_name_no_scores(engine):
    with engine.raises("To name the positive label, give positive"):
        engine.metrics({"y_true": [0, 1], "y_pred": [1, 1]}, labels=[0])


@pytest.mark.parametrize("options", [{}, {"score": "score", "missing_pred": "wrong"}], ids=str)
def test_the_sizes_show_a_missing_score(engine, options):
    rows = pl.DataFrame({"y_true": [1, 1, 0, 0], "score": [0.9, None, 0.95, 0.3]})
    asked = ["recall", "roc_auc", "missing_rate"]
    result = engine.metrics(rows.with_columns(y_pred="y_true"), metrics=asked, **options)
    recall = 0.5 if options else 1
    assert result.select("n", "n_missing", *asked).row(0) == (3, 1, recall, 0.5, 0.25)
    assert result["n"].dtype == result["n_missing"].dtype == pl.Int64
