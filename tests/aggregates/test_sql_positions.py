"""Every aggregate macro stands wherever one of DuckDB's own can."""

import duckdb
import pytest
from polars.testing import assert_series_equal
from samples import predictions

from cmsql.catalogue import SCORE
from cmsql.single import SINGLE_METRICS

ROWS = predictions(1).head(40)
SECOND = {True: "score", False: "y_pred"}
TOP_K = ", top_k := 2"
CALLS = [
    *(
        f"cm_{name}(y_true, {SECOND[name in SCORE.by_name]}{TOP_K * name.endswith('_at_k')})"
        for name in SINGLE_METRICS
    ),
    "cm_f1(y_true, y_pred, weight := w)",
    "cm_f1(y_true, y_pred, average := 'macro')",
    "cm_mcc(y_true, y_pred, weight := w, labels := [0, 1])",
    "cm_roc_auc(y_true, score, weight := w)",
    "cm_log_loss(y_true, score, weight := w)",
    "cm_counts(y_true, y_pred)",
]


@pytest.mark.parametrize("call", CALLS)
def test_having_aliases_qualify_and_over(duckdb_engine, call):
    grouped = duckdb_engine.query(
        f"""SELECT model, {call} AS value, value AS again FROM given GROUP BY ALL
        HAVING {call} IS NOT DISTINCT FROM value ORDER BY model""",
        ROWS,
    )
    ranked = (
        f"SELECT {call} AS v FROM given GROUP BY model QUALIFY row_number() OVER (ORDER BY v) = 1"
    )
    assert duckdb_engine.query(ranked).height == 1
    assert grouped.height == 3
    assert grouped["again"].equals(grouped["value"])
    if not duckdb.__version__.startswith("1.") and ("weight :=" not in call or "auc" in call):
        windowed = duckdb_engine.query(
            f"SELECT DISTINCT model, {call} OVER (PARTITION BY model) AS v FROM given ORDER BY 1"
        )
        assert_series_equal(windowed["v"], grouped["value"], check_names=False)
