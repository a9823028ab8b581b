"""The cases in which the manual says that scikit-learn gives another answer."""

import math

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk


def test_log_loss_is_clipped_alike_for_both_float_types(engine):
    rows = pl.DataFrame({"y_true": [1, 0], "score": np.float32([0, 0])})
    assert sk.log_loss(rows["y_true"], rows["score"].to_numpy()) == approx(15.94 / 2, abs=0.01)
    assert engine.score_metrics(rows)["log_loss"].item() == approx(-math.log(2**-52) / 2)


def test_brier_of_two_columns_is_summed_over_both(engine):
    rows = pl.DataFrame({"y_true": [0, 1], "p0": [0.8, 0.4], "p1": [0.2, 0.6]})
    ours = engine.score_metrics(rows, score=["p0", "p1"], metrics="brier_score_loss").row(0)[-1]
    arrays = rows["y_true"], rows["p0", "p1"].to_numpy()
    assert ours == approx(2 * sk.brier_score_loss(*arrays))
    assert ours == approx(sk.brier_score_loss(*arrays, scale_by_half=False))


def test_classes_that_tie_share_the_top_places(engine):
    names = ["p0", "p1", "p2", "p3"]
    rows = pl.DataFrame({"y_true": range(4)}).with_columns(**dict.fromkeys(names, 0.25))
    theirs = [sk.top_k_accuracy_score([y], [[0.25] * 4], labels=range(4)) for y in range(4)]
    assert theirs == [0, 0, 1, 1]
    ours = engine.score_metrics(
        rows.with_row_index(), by="index", score=names, metrics="top_k_accuracy_score"
    )
    assert ours["top_k_accuracy_score"].to_list() == [0.5] * 4


def test_an_absent_class_is_left_out_of_macro_average_precision(engine):
    rows = pl.DataFrame({"y_true": [0, 1], "p0": [0.7, 0.1], "p1": [0.2, 0.6], "p2": [0.1, 0.3]})
    with pytest.warns(UserWarning, match="No positive class"):
        theirs = sk.average_precision_score(np.eye(2, 3), rows.drop("y_true").to_numpy())
    assert theirs == approx(2 / 3)
    result = engine.score_metrics(rows, score=["p0", "p1", "p2"])
    assert result["average_precision_macro"].item() == 1


def test_balanced_accuracy_of_one_true_class(engine):
    rows = {"y_true": [1, 1, 1, 1], "y_pred": [1, 1, 1, 0]}
    with pytest.warns(UserWarning, match="y_pred contains classes not in y_true"):
        assert sk.balanced_accuracy_score(*rows.values()) == 0.75
    assert engine.metrics(rows, metrics="balanced_accuracy")["balanced_accuracy"].item() is None
    assert engine.overall_metrics(rows, metrics="balanced_accuracy").row(0) == (4, 0, 0.75)
