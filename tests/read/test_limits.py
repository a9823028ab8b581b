"""What could explode is refused."""

import polars as pl
import pytest


def ids(rows):
    return pl.select(y_true=pl.int_range(rows), y_pred=0)


def test_a_million_classes_are_the_limit(engine):
    with engine.raises("over 1000000 classes.*ids"):
        engine.overall_metrics(ids(1_000_001))
    assert engine.class_metrics(ids(1_000_001), labels=[0])["tp", "fp"].row(0) == (1, 1_000_000)


def test_the_command_sees_ids_in_the_first_rows(cli_engine):
    with cli_engine.raises("'y_true' has 30,000 different labels.*ids"):
        cli_engine.matrix(ids(30_000))
    many_classes = ids(30_000).with_columns(y_pred="y_true")
    assert cli_engine.overall_metrics(many_classes)["accuracy"].item() == 1


def test_too_many_slices(engine):
    with engine.raises("at most 256"):
        engine.metrics(ids(1), slices=[f"column {i}" for i in range(300)])


@pytest.mark.parametrize("options", [{"by": "big"}, {"y_true": "big"}, {"count": "big"}])
def test_large_integers_beside_float32_are_kept_or_refused(
    polars_engine, duckdb_engine, tmp_path, options
):
    rows = pl.DataFrame({"big": [2**24 + 1], "y_true": 1, "y_pred": 1})
    rows.write_parquet(tmp_path / "a.parquet")
    rows.with_columns(big=pl.lit(0, pl.Float32)).write_parquet(tmp_path / "b.parquet")
    assert 2**24 + 1 in polars_engine.matrix(tmp_path, **options).row(-1)
    with duckdb_engine.raises("'big' is FLOAT in some file"):
        duckdb_engine.matrix(tmp_path, **options)
