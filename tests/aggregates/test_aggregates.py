"""Single metrics as polars expressions and as aggregate macros."""

import polars as pl
import pytest
from samples import from_counts, predictions

import cmsql

ROWS = from_counts(4, 3, 1, 5).with_columns(w=0.5)


def test_counts(engine):
    assert engine.single("counts", ROWS, "y_true", "y_pred") == [
        {"tp": 4, "fp": 3, "fn": 1, "tn": 5}
    ]
    (plain,), (weighted,) = (
        engine.single("fp", ROWS, "y_true", "y_pred", weight=weight) for weight in (None, "w")
    )
    assert (plain, type(plain), weighted) == (3, int, 1.5)


def test_options(engine):
    columns = (ROWS, "y_true", "y_pred")
    assert engine.single("sensitivity", *columns, positive=0) == [0.625]
    assert engine.single("fbeta", *columns, beta=2) == pytest.approx([20 / 27])
    assert engine.single("precision", ROWS.clear(), *columns[1:]) == [None]
    assert engine.single("precision", ROWS.clear(), *columns[1:], zero_division=1) == [1]


def test_missing_rows_are_left_out(engine):
    rows = predictions(0, missing=0.2).with_columns(pl.col("y_true").fill_null(float("nan")))
    expected = cmsql.metrics(rows, by="region", weight="w").collect()["mcc"].to_list()
    values = engine.single("mcc", rows, "y_true", "y_pred", by="region", weight="w")
    assert values == pytest.approx(expected)


def test_from_counts_does_not_overflow(engine):
    counts = pl.DataFrame({"tp": [90_000], "fp": [10_000], "fn": [10_000], "tn": [90_000]})
    assert engine.from_counts("mcc", counts.cast(pl.Int32)) == [0.8]


def test_bad_labels(engine):
    with engine.raises("different kinds"):
        engine.single("f1", {"a": ["1"], "b": [1]}, "a", "b", positive=1)
    with engine.raises("fractional label"):
        engine.single("f1", {"a": [1], "b": [0.5]}, "a", "b", positive=1)


def test_expressions_work_in_select_and_over():
    rows = predictions(1)
    f1 = cmsql.f1("y_true", pl.col("score") >= 0.5)
    expected = cmsql.metrics(rows, by="model", threshold=0.5).collect()
    windowed = rows.select("model", f1.over("model")).unique().sort("model")
    assert windowed["f1"].to_list() == pytest.approx(expected["f1"].to_list())
    assert rows.select(f1).item() == cmsql.metrics(rows, threshold=0.5).collect()["f1"].item()


def test_from_counts_reads_other_columns():
    table = pl.DataFrame({"hits": [4], "misses": [1]})
    assert table.select(cmsql.recall.from_counts(tp="hits", fn=pl.col("misses"))).item() == 0.8


def test_quoted_names_in_sql_are_refused(duckdb_engine):
    with duckdb_engine.raises("not their quoted names"):
        duckdb_engine.single("f1", ROWS, "'y_true'", "'y_pred'", positive="cat")


def test_list_metrics_is_the_same_in_both_engines(duckdb_engine):
    listed = cmsql.list_metrics().collect()
    assert listed.equals(duckdb_engine.query("FROM cm_list_metrics()"))
    for name in listed.filter(kind="binary")["name"]:
        assert getattr(cmsql, name).__doc__
