"""Examples worked by hand, through every door."""

import polars as pl
import pytest
from samples import from_counts

FIVE = ["recall", "specificity", "precision", "npv", "accuracy"]
CLASSIFIERS = {
    "always cat": ((5, 8, 0, 0), [1, 0, 5 / 13, None, 5 / 13]),
    "eager": ((5, 5, 0, 3), [1, 3 / 8, 0.5, 1, 8 / 13]),
    "never cat": ((0, 0, 5, 8), [0, 1, None, 8 / 13, 8 / 13]),
    "ordinary": ((4, 3, 1, 5), [0.8, 0.625, 4 / 7, 5 / 6, 9 / 13]),
    "perfect": ((5, 0, 0, 8), [1, 1, 1, 1, 1]),
}
THREE_CLASSES = {"y_true": [2, 0, 2, 2, 0, 1], "y_pred": [0, 0, 2, 2, 0, 2]}


def test_thirteen_pictures(door):
    pictures = pl.concat(
        from_counts(*counts).with_columns(model=pl.lit(name))
        for name, (counts, _) in CLASSIFIERS.items()
    ).with_columns(pl.col("y_true", "y_pred").replace_strict({1: "cat", 0: "dog"}))
    result = door.metrics(pictures, by="model", positive="cat", metrics=FIVE)
    assert result.rows() == [
        pytest.approx((name, 13, 0, *counts, *values))
        for name, (counts, values) in CLASSIFIERS.items()
    ]


def test_four_predictions(door):
    result = door.metrics({"y_true": [0, 1, 0, 1], "y_pred": [1, 1, 1, 0]})
    assert result.select("tn", "fp", "fn", "tp").row(0) == (0, 2, 1, 1)


def test_three_class_matrix(door):
    result = door.matrix(THREE_CLASSES, labels=[0, 1, 2])
    assert result["n"].to_numpy().reshape(3, 3).tolist() == [[2, 0, 0], [0, 0, 1], [1, 0, 2]]


def test_three_classes_against_the_rest(door):
    rates = ["tpr", "tnr", "ppv", "npv", "fpr", "fnr", "fdr"]
    result = door.class_metrics(THREE_CLASSES, metrics=rates)
    assert result.columns == ["label", "support", "tp", "fp", "fn", "tn", *rates]
    assert result.rows() == [
        pytest.approx((0, 2, 2, 1, 0, 3, 1, 3 / 4, 2 / 3, 1, 1 / 4, 0, 1 / 3)),
        pytest.approx((1, 1, 0, 0, 1, 5, 0, 1, None, 5 / 6, 0, 1, None)),
        pytest.approx((2, 3, 2, 1, 1, 2, 2 / 3, 2 / 3, 2 / 3, 2 / 3, 1 / 3, 1 / 3, 1 / 3)),
    ]
