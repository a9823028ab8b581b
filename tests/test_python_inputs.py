"""What only Python can pass: metrics as objects, numpy numbers, pandas types and streams."""

from datetime import datetime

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
