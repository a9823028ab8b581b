"""What only Python can pass: metrics as objects, numpy numbers, pandas types and streams."""

from datetime import datetime
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from engines import assert_same

import cmsql

ROWS = pl.DataFrame(
    {
        "model": ["a"] * 4 + ["b"] * 4,
        "y_true": [1, 1, 0, 1] * 2,
        "y_pred": [1, 0, 0, 0, 1, 1, 1, 1],
        "score": [0.9, 0.8, 0.5, 0.2] * 2,
    }
)
STREAMS = {
    "relation": lambda: duckdb.connect().from_arrow(ROWS.to_arrow()),
    "reader": lambda: ROWS.to_arrow().to_reader(),
}
OF_LABELS_AND_SCORES = {
    "check": {"rules": ["recall >= 0.5", "roc_auc >= 0.5", "f1_drop <= 0.1"], "baseline": "a"},
    "compare": {"metrics": ["recall", "roc_auc"], "baseline": "a"},
    "disparity": {"metrics": ["recall", "roc_auc"], "across": "model"},
}


@pytest.mark.parametrize("kind", STREAMS)
@pytest.mark.parametrize("name", OF_LABELS_AND_SCORES)
def test_a_stream_serves_all_the_tables_of_a_call(name, kind):
    function, options = getattr(cmsql, name), OF_LABELS_AND_SCORES[name]
    assert_same(function(STREAMS[kind](), **options).collect(), function(ROWS, **options).collect())


def test_a_metric_stands_for_its_name():
    best = cmsql.best_threshold(ROWS, maximize=cmsql.recall, at_least={cmsql.precision: 0.9})
    assert best.select("threshold", "recall").collect().row(0) == (0.8, 2 / 3)
    worst = cmsql.worst_slices(ROWS, columns="model", metric=cmsql.recall, min_n=1)
    assert worst.select("slice", "recall").collect().rows() == [("model = a", 1 / 3)]
    found = cmsql.report(ROWS.drop("model", "score"), metrics=cmsql.recall).findings
    assert found[0].startswith("recall is 0.667")


def test_a_threshold_from_numpy():
    rows = ROWS.cast({"score": pl.Float32})
    threshold = rows["score"].to_numpy()[1]
    assert isinstance(threshold, np.float32)
    assert cmsql.metrics(rows, threshold=threshold).select("tp", "fp").collect().row(0) == (4, 0)


@pytest.mark.parametrize("column", ["y_true", "y_pred", "w"])
def test_a_pandas_column_of_none_is_missing_values(column):
    table = pd.DataFrame({"y_true": [1, 0], "y_pred": [1, 0], "w": [1, 2]} | {column: [None, None]})
    assert cmsql.metrics(table, weight="w").select("n", "n_missing").collect().row(0) == (0, 2)


@pytest.mark.parametrize("as_index", [False, True])
def test_pandas_periods_are_their_first_instants(as_index):
    months = pd.PeriodIndex(["2024-02", None], freq="M")
    table = pd.DataFrame({"month": months, "y_true": 1, "y_pred": 1})
    result = cmsql.metrics(table.set_index("month") if as_index else table, by="month").collect()
    assert result["month"].to_list() == [datetime(2024, 2, 1), None]


@pytest.mark.parametrize("metric", [cmsql.f1, cmsql.counts, cmsql.roc_auc, cmsql.brier])
def test_arrays_passed_as_to_scikit_learn_are_refused(metric):
    with pytest.raises(cmsql.CmsqlError, match=r"got ndarray\. Put the values in a frame"):
        metric(np.array([0, 1]), np.array([0, 1]))


LISTS = [
    ("matrix", {"labels": [1, 0], "by": ["model", "score"]}),
    ("class_metrics", {"labels": [1, 0], "metrics": ["f1", "npv"], "slices": ["model", "score"]}),
    ("overall_metrics", {"labels": [1, 0], "metrics": ["f1_macro", "mcc"], "by": ["model"]}),
    ("curve", {"thresholds": [1, 0], "metrics": ["f1", "npv"]}),
    ("best_threshold", {"thresholds": [0.2, 0.8]}),
    ("class_score_metrics", {"score": ["score", "y_pred"], "labels": [1, 0]}),
    ("score_metrics", {"metrics": ["auc", "brier"], "slices": ["model", "y_pred"]}),
    ("compare", {"labels": [1, 0], "metrics": ["f1_macro", "mcc"], "by": ["score"]}),
    ("disparity", {"labels": [1, 0], "metrics": ["f1_macro", "mcc"], "by": ["score", "y_true"]}),
    ("worst_slices", {"columns": ["model", "score"], "by": ["y_true"]}),
    ("check", {"rules": ["f1_macro > 0", "n > 1"], "labels": [1, 0], "slices": ["model", "score"]}),
]
REQUIRED = {
    "best_threshold": {"maximize": "f1"},
    "compare": {"baseline": "a"},
    "disparity": {"across": "model"},
    "check": {"expect": {"model": np.array(["a", "c"])}},
    "worst_slices": {"min_n": 1},
}


@pytest.mark.parametrize("kind", [np.array, pd.Index, pd.Series, pl.Series, tuple])
@pytest.mark.parametrize(("name", "lists"), LISTS)
def test_an_array_serves_as_a_list(name, lists, kind):
    function = partial(getattr(cmsql, name), ROWS, **REQUIRED.get(name, {}))
    arrays = {option: kind(values) for option, values in lists.items()}
    assert_same(function(**arrays).collect(), function(**lists).collect())


def test_ranges_and_arrays_of_any_label_type():
    assert cmsql.curve(ROWS, thresholds=range(2)).collect()["threshold"].to_list() == [1, 0]
    assert cmsql.class_metrics(ROWS, labels=range(3)).collect()["label"].to_list() == [0, 1, 2]
    for dtype in (pl.Boolean, pl.Float32, pl.String):
        rows = ROWS.cast({"y_true": dtype, "y_pred": dtype})
        classes = cmsql.class_metrics(rows, labels=np.unique(rows["y_true"].to_numpy()))
        assert_same(classes.collect(), cmsql.class_metrics(rows).collect())


def test_a_report_takes_arrays():
    lists = {"by": ["model"], "labels": [1, 0], "metrics": ["mcc", "kappa"], "slices": ["g", "h"]}
    arrays = {option: np.array(values) for option, values in lists.items()}
    rows = ROWS.drop("score").with_columns(g=1, h=2)
    assert cmsql.report(rows, **arrays).findings == cmsql.report(rows, **lists).findings
