"""A label column without values, beside one of another kind."""

import polars as pl
import pytest

ROWS = pl.DataFrame({"model": ["a", "b"], "text": ["x", "y"], "number": [0, 1]})
CALLS = [
    ("overall_metrics", {}),
    ("class_metrics", {}),
    ("matrix", {}),
    ("metrics", {"positive": "x"}),
    ("compare", {"baseline": "a", "metrics": "f1_macro"}),
]


@pytest.mark.parametrize(("name", "options"), CALLS)
def test_a_column_of_nan_is_of_another_kind_than_text(engine, name, options):
    with engine.raises("Labels of different kinds"):
        engine.call(name, ROWS.with_columns(y_true="text", y_pred=float("nan")), **options)


def test_a_column_of_missing_text_is_of_another_kind_than_numbers(engine):
    rows = ROWS.with_columns(y_true=pl.lit(None, pl.String), y_pred="number")
    with engine.raises("Labels of different kinds"):
        engine.overall_metrics(rows)
    with engine.raises("Labels of different kinds"):
        engine.single("f1", rows, "y_true", "y_pred")


@pytest.mark.parametrize("other", ["text", "number"])
@pytest.mark.parametrize("empty", ["y_true", "y_pred"])
def test_a_column_without_a_type_fits_any_other(engine, other, empty, tmp_path):
    rows = ROWS.with_columns(**{"y_true": other, "y_pred": other, empty: None})
    rows.write_parquet(tmp_path / "rows.parquet")
    rows.write_csv(tmp_path / "rows.csv")
    rows.write_ndjson(tmp_path / "rows.jsonl")
    for source in (rows, *tmp_path.iterdir()):
        result = engine.overall_metrics(source, metrics="accuracy")
        assert result.select("n", "n_missing").row(0) == (0, 2)


@pytest.mark.parametrize("empty", ["y_true", "y_pred"])
def test_a_single_metric_is_null_on_a_column_without_a_type(engine, empty):
    rows = ROWS.with_columns(**{"y_true": "number", "y_pred": "number", empty: None})
    assert engine.single("f1", rows, "y_true", "y_pred") == [None]
