"""NaN counts as missing, though a Parquet file's statistics do not show it."""

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from engines import assert_same
from samples import predictions
from sklearn.metrics import log_loss, roc_auc_score

FLOATS = ["y_true", "y_pred", "score", "w"]
ROWS = predictions(2, missing=0.1).cast(dict.fromkeys(FLOATS, pl.Float64))


@pytest.fixture(params=["polars", "pyarrow"])
def path(request, tmp_path):
    rows, path = ROWS.with_columns(pl.col(FLOATS).fill_null(np.nan)), tmp_path / "rows.parquet"
    if request.param == "polars":
        rows.write_parquet(path)
    else:
        pq.write_table(rows.to_arrow(), path)
    return path


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("metrics", {}),
        ("metrics", {"score": "score", "weight": "w"}),
        ("overall_metrics", {}),
        ("score_metrics", {}),
        ("curve", {"thresholds": [0.3, 0.7]}),
        ("calibration", {}),
    ],
    ids=str,
)
def test_table_macros_take_nan_for_null(duckdb_engine, polars_engine, path, name, options):
    expected = polars_engine.call(name, ROWS, **options)
    assert_same(duckdb_engine.call(name, path, **options), expected)


def test_single_metrics_leave_nan_out(duckdb_engine, path):
    """The user's own scan reads the file, so nothing has told DuckDB that it may hold NaN."""
    found = duckdb_engine.query(
        "SELECT cm_roc_auc(y_true, score), cm_log_loss(y_true, 0.1 + score / 2),"
        f" cm_accuracy(y_true, y_pred, weight := w) FROM '{path}'"
    )
    scored, weighed = (
        ROWS.drop_nulls(["y_true", "score"]),
        ROWS.drop_nulls(["y_true", "y_pred", "w"]),
    )
    assert found.row(0) == pytest.approx(
        (
            roc_auc_score(scored["y_true"], scored["score"]),
            log_loss(scored["y_true"], 0.1 + scored["score"] / 2),
            np.average(weighed["y_true"] == weighed["y_pred"], weights=weighed["w"]),
        )
    )
