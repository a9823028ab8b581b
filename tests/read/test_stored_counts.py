"""A stored matrix stands for its rows."""

import polars as pl
import pytest
from engines import assert_same
from samples import label_sets, predictions

ROWS = predictions(0, missing=0.08)


def store_by_day(engine, rows, folder, **options):
    for (day,), part in rows.group_by("day"):
        counts = engine.matrix(part, by=["model", "region"], date="day", **options)
        counts.write_parquet(folder / f"{day}.parquet")
    return str(folder / "*.parquet")


@pytest.mark.parametrize("weight", [None, "w"])
def test_merged_parts_equal_the_whole(engine, polars_engine, tmp_path, weight):
    stored = store_by_day(polars_engine, ROWS, tmp_path, weight=weight)
    for name, options in [
        ("matrix", {"by": "model"}),
        ("metrics", {"slices": ["region"], "rolling": 7, "confidence": 0.95}),
        ("class_metrics", {"by": "region", "every": "1mo"}),
        ("overall_metrics", {"by": "model", "confidence": 0.9}),
    ]:
        merged = engine.call(
            name, stored, count="n", weight=weight and "weight", date="period", **options
        )
        assert_same(merged, engine.call(name, ROWS, weight=weight, date="day", **options), 1e-9)


def test_a_days_file_is_replaced_when_late_labels_arrive(engine, tmp_path):
    rows = predictions(1).filter(pl.col("day") <= pl.col("day").min() + pl.duration(days=1))
    is_late = pl.col("day") == pl.col("day").max()
    stored = store_by_day(engine, rows.with_columns(pl.when(~is_late).then("y_true")), tmp_path)
    assert engine.metrics(stored, count="n")["n_missing"].item() == len(rows.filter(is_late))
    store_by_day(engine, rows.filter(is_late), tmp_path)
    assert_same(engine.metrics(stored, count="n"), engine.metrics(rows))


def test_filled_cells_add_no_class(engine):
    stored = engine.matrix(ROWS, labels=[0, 1, 2], weight="w")
    expected = engine.overall_metrics(ROWS, weight="w")
    assert_same(engine.overall_metrics(stored, count="n", weight="weight"), expected, 1e-9)


def test_label_lists_can_be_stored(engine):
    _, lists, _ = label_sets(0)
    stored = engine.matrix(lists)
    options = {"metrics": ["f1_samples", "f1_macro", "accuracy"]}
    assert_same(
        engine.overall_metrics(stored, count="n", **options),
        engine.overall_metrics(lists, **options),
    )


@pytest.mark.parametrize("name", ["matrix", "metrics", "class_metrics", "overall_metrics"])
def test_a_stored_matrix_needs_count(engine, polars_engine, name):
    with engine.raises("stored matrix.*count ?:?= ?'n'.*count ?:?= ?1"):
        engine.call(name, polars_engine.matrix(ROWS))


def test_count_one_means_plain_rows(engine):
    assert_same(engine.metrics(ROWS.with_columns(n=5), count=1), engine.metrics(ROWS))


@pytest.mark.parametrize("slices", [["region"], [["region"], ["device"]]])
def test_stored_slices_are_not_counted_twice(engine, slices):
    stored = engine.matrix(ROWS, slices=slices)
    with engine.raises("several slices of the same rows"):
        engine.metrics(stored, count="n")
    assert_same(engine.metrics(stored, count="n", where="slice = 'region'"), engine.metrics(ROWS))
    assert set(engine.metrics(stored, count="n", by="slice")["n"]) == {engine.metrics(ROWS)["n"][0]}


def test_a_key_of_the_users_may_be_called_slice(engine):
    stored = engine.matrix(ROWS.rename({"region": "slice"}), by="slice")
    assert_same(engine.metrics(stored, count="n"), engine.metrics(ROWS))
