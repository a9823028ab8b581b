"""A stored matrix stands for its rows."""

from pathlib import Path

import polars as pl
import pytest
from engines import assert_same
from samples import label_sets, predictions

ROWS = predictions(0, missing=0.08)
# Written by version 0.1, from rows.parquet.
RELEASED = Path(__file__).parent / "released"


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


def test_weighted_counts_are_not_read_without_their_weights(engine):
    stored = engine.matrix(ROWS.drop_nulls("w"), weight="w")
    with engine.raises("made with weights.*weight ?:?= ?'weight'"):
        engine.metrics(stored, count="n")
    alike = engine.metrics(stored, count="n", weight="n")
    assert alike["f1"].item() == pytest.approx(engine.metrics(ROWS.drop_nulls("w"))["f1"].item())


@pytest.mark.parametrize(("first", "second"), [(0, 0), (False, False), (0, 1), (1, 0)])
def test_positive_is_not_applied_twice(engine, first, second):
    stored = engine.matrix(ROWS, positive=first)
    with engine.raises("true for the positive label already"):
        engine.metrics(stored, count="n", positive=second)
    assert_same(engine.metrics(stored, count="n"), engine.metrics(ROWS, positive=first))


def test_positive_may_be_repeated_where_it_changes_nothing(engine):
    stored = engine.matrix(ROWS, positive=1)
    assert_same(engine.metrics(stored, count="n", positive=True), engine.metrics(ROWS))


def test_counts_of_different_positive_labels_are_not_merged(engine):
    stored = pl.concat(engine.matrix(ROWS, positive=label) for label in (0, 1))
    with engine.raises("made with positive '0' and some with '1'"):
        engine.metrics(stored, count="n")


def test_stored_windows_are_refused(engine):
    stored = engine.matrix(ROWS, date="day", rolling=7)
    with engine.raises("made with rolling"):
        engine.metrics(stored, count="n")


def test_a_matrix_that_lost_cells_to_labels_is_refused(engine):
    rows = {"y_true": [0, 1, 2], "y_pred": [2, 2, 2]}
    with engine.raises("left out some of its cells"):
        engine.overall_metrics(engine.matrix(rows, labels=[0, 1]), count="n")


EVERY = ["1h", "1d", "1w", "1mo", "1q", "1y"]
TIMED = ROWS.with_columns(
    at=pl.col("day").cast(pl.Datetime) + pl.duration(minutes=pl.int_range(len(ROWS)) * 1777)
)


@pytest.mark.parametrize("stored_every", EVERY)
def test_stored_periods_add_up_or_are_refused(engine, stored_every):
    stored = engine.matrix(TIMED, date="at", every=stored_every)
    for every in EVERY[stored_every != "1h" :]:
        is_longer = EVERY.index(every) >= EVERY.index(stored_every)
        if is_longer and (stored_every != "1w" or every == "1w"):
            merged = engine.matrix(stored, count="n", date="period", every=every)
            assert_same(merged, engine.matrix(TIMED, date="at", every=every))
        else:
            with engine.raises(f"periods of {stored_every}, which do not add up"):
                engine.matrix(stored, count="n", date="period", every=every)


@pytest.mark.parametrize(
    ("every", "timezone", "adds_up"),
    [("1h", "Asia/Tokyo", True), ("1h", "Asia/Kolkata", False), ("1d", "Asia/Tokyo", False)],
)
def test_stored_periods_keep_their_clock(engine, every, timezone, adds_up):
    stored = engine.matrix(TIMED, date="at", every=every)
    reading = {"count": "n", "date": "period", "timezone": timezone}
    if adds_up:
        expected = engine.metrics(TIMED, date="at", timezone=timezone)
        assert_same(engine.metrics(stored, **reading), expected)
    else:
        with engine.raises(f"clock of UTC, not of {timezone}"):
            engine.metrics(stored, **reading)


def test_how_counts_were_made_survives_a_file(door):
    stored = door.matrix(ROWS, date="day", every="1w", positive=0)
    assert set(stored["made_with"]) == {"every=1w; timezone=UTC; positive=0"}
    with door.raises("periods of 1w"):
        door.metrics(stored, count="n", date="period", every="1mo")


@pytest.mark.parametrize(
    ("name", "reading", "of_rows"),
    [
        ("daily", {"date": "period", "every": "1w"}, {"date": "day", "every": "1w"}),
        ("weighted", {"weight": "weight", "confidence": 0.9}, {"weight": "w", "confidence": 0.9}),
        ("sliced", {"where": "slice = 'region'"}, {}),
        ("positive_0", {}, {"positive": 0}),
    ],
)
def test_files_of_the_first_release_keep_opening(engine, name, reading, of_rows):
    stored = engine.metrics(RELEASED / f"{name}.parquet", count="n", **reading)
    assert_same(stored, engine.metrics(RELEASED / "rows.parquet", **of_rows))


def test_files_of_the_first_release_are_not_misread(engine):
    with engine.raises("made with weights"):
        engine.metrics(RELEASED / "weighted.parquet", count="n")
    with engine.raises("true for the positive label already"):
        engine.metrics(RELEASED / "positive_0.parquet", count="n", positive=0)


def test_old_and_new_files_merge(engine, tmp_path):
    new = engine.matrix(RELEASED / "rows.parquet", by="region", date="day")
    new.write_parquet(tmp_path / "new.parquet")
    both = [RELEASED / "daily.parquet", tmp_path / "new.parquet"]
    assert engine.metrics(both, count="n", date="period")["tp"].to_list() == [2, 2, 2]


def test_a_threshold_does_not_cut_through_stored_bins(engine):
    stored = engine.score_counts(ROWS, bins=10)
    expected = engine.metrics(ROWS, threshold=0.5)
    assert_same(engine.metrics(stored, count="n", threshold=0.5), expected)
    with engine.raises("threshold cuts through"):
        engine.metrics(stored, count="n", threshold=0.55)
