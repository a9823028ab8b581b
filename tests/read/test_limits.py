"""What could explode is refused."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal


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


def test_rolling_refuses_to_repeat_cells_that_do_not_recur(engine):
    rows = ids(200_000).with_columns(day=(pl.col("y_true") % 1000).cast(pl.Date))
    with engine.raises("rolling would repeat the counts in over 50000000 more rows.*every"):
        engine.matrix(rows, date="day", rolling=365)
    # Each cell is in two windows, but for the 200 of the last day.
    assert engine.matrix(rows, date="day", rolling=2)["n"].sum() == 400_000 - 200


def test_rolling_over_far_apart_periods_lists_only_those_that_occur(engine):
    days = pl.Series([-700_000, 0, 9_999, 10_000, 2_900_000]).cast(pl.Date)
    rows = pl.DataFrame({"day": days}).with_columns(y_true=1, y_pred=1)
    assert engine.metrics(rows, date="day", rolling=10_000)["n"].to_list() == [1, 1, 2, 2, 1]


@pytest.mark.parametrize("name", ["class_metrics", "overall_metrics"])
def test_too_many_classes_times_intervals(engine, name):
    rows = pl.select(user=pl.int_range(1000), y_true=0, y_pred=0)
    options = {"by": "user", "labels": list(range(1000)), "metrics": "all", "confidence": 0.95}
    with engine.raises("for every class of every group make over 50000000 intervals.*metrics"):
        engine.call(name, rows, **options)


def test_rolling_refuses_to_repeat_the_bins_of_one_group(engine):
    rows = pl.select(row=pl.int_range(400_000)).select(
        y_true=pl.col("row") % 3 == 0,
        score=pl.col("row") / 400_000,
        day=(pl.col("row") * 251 % 1000).cast(pl.Date),
    )
    with engine.raises("rolling would repeat the counts in over 50000000 more rows"):
        engine.score_metrics(rows, metrics=["roc_auc"], bins=100_000, date="day", rolling=365)


@pytest.mark.parametrize(
    ("name", "options", "held"),
    [
        ("compare", {"metrics": "roc_auc", "baseline": "a", "example": "id"}, 400),
        ("compare", {"metrics": "log_loss", "baseline": "a"}, 400),
        ("score_metrics", {"metrics": "roc_auc", "cluster": "id", "confidence": 0.95}, 400),
        ("score_metrics", {"metrics": "average_precision", "confidence": 0.95}, 201),
    ],
)
def test_python_refuses_more_scores_than_it_can_hold(
    polars_engine, monkeypatch, name, options, held
):
    row, limit = pl.int_range(400), "cmsql.polars_engine.scores.held.MAX_ROWS"
    rows = pl.select(id=row // 2, y_true=row // 2 % 2, score=(row + 1) / 402).with_columns(
        model=pl.Series(["a", "b"] * 200)
    )
    whole = polars_engine.call(name, rows, **options)
    monkeypatch.setattr(limit, held)
    assert_frame_equal(polars_engine.call(name, rows, **options), whole)
    monkeypatch.setattr(limit, held - 1)
    with polars_engine.raises(f"holds every score in memory.*over {held - 1}.*where.*SQL"):
        polars_engine.call(name, rows, **options)
    assert polars_engine.score_metrics(rows, metrics="roc_auc", confidence=0.95)["n"].item() == 400
