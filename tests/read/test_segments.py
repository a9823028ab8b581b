"""Each slice and window equals a direct call on its rows."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from engines import DuckDB, assert_same
from samples import predictions

import cmsql

TABLES = ["matrix", "metrics", "class_metrics", "overall_metrics"]
ROWS = predictions(0, missing=0.05).with_columns(tier=pl.int_range(pl.len()) % 3)


def direct(name, rows, **options):
    return getattr(cmsql, name)(rows, weight="w", **options).collect()


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(
    "slices",
    [[[], ["region"], ["device", "region"]], [[], ["day"], ["tier"], ["region", "device"]]],
    ids=["rolled up", "wide"],
)
def test_a_slice_equals_a_direct_call(engine, name, slices):
    result = engine.call(name, ROWS, by="model", slices=slices, weight="w")
    assert result["slice"].n_unique() == len(slices)
    for names in slices:
        expected = direct(name, ROWS, by=["model", *names])
        part = result.filter(slice=", ".join(names) or "overall").select(expected.columns)
        assert_same(
            part.sort("model", *names, nulls_last=True, maintain_order=True), expected, 1e-9
        )


def test_a_rolled_up_key_is_not_a_null_key(engine):
    rows = {"region": [None, 7], "y_true": [1, 1], "y_pred": [1, 0]}
    result = engine.metrics(rows, slices=["region"])["slice", "region", "n"]
    assert result.rows() == [("overall", None, 2), ("region", 7, 1), ("region", None, 1)]


@pytest.mark.parametrize(
    ("slices", "title"),
    [(["overall", "region"], "overall"), ([["day"], ["a, b"], ["a", "b"]], "a, b")],
)
def test_slices_with_one_title_are_refused(engine, slices, title):
    with engine.raises(f"title '{title}'.*leave that name out"):
        engine.metrics(ROWS, slices=slices)


@pytest.mark.parametrize("name", TABLES)
def test_a_window_pools_the_calendar_days_before_it(engine, name):
    result = engine.call(name, ROWS, by="model", date="day", rolling=4, weight="w")
    assert result.n_unique(["model", "period"]) == ROWS.n_unique(["model", "day"])
    for (model, day), part in result.group_by("model", "period"):
        within = (
            pl.col("day").is_between(day - timedelta(3), day) if day else pl.col("day").is_null()
        )
        expected = direct(name, ROWS.filter(within, model=model))
        assert_same(part[expected.columns], expected, 1e-9)


def dated(moments):
    return pl.DataFrame({"at": moments}).with_columns(y_true=1, y_pred=1)


@pytest.fixture(params=["polars_engine", "duckdb_engine", "odd_duckdb_engine"])
def any_zone(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("every", "expected"),
    [
        ("1w", [(date(2025, 12, 29), 2), (date(2026, 1, 5), 3), (date(2026, 3, 30), 1)]),
        ("1mo", [(date(2025, 12, 1), 1), (date(2026, 1, 1), 3), (date(2026, 4, 1), 1)]),
        ("1q", [(date(2025, 10, 1), 1), (date(2026, 1, 1), 3), (date(2026, 4, 1), 3)]),
        ("1y", [(date(2025, 1, 1), 1), (date(2026, 1, 1), 4)]),
    ],
)
def test_longer_periods_roll_by_the_calendar(any_zone, every, expected):
    days = [date(2025, 12, 31), date(2026, 1, 4), date(2026, 1, 5), date(2026, 4, 1)]
    result = any_zone.metrics(dated(days), date="at", every=every, rolling=2)
    assert result["period", "n"].rows() == expected


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Asia/Kolkata", "America/Santiago"])
@pytest.mark.parametrize("form", ["zoned", "naive", "text"])
def test_days_and_hours_across_clock_changes(any_zone, zone, form):
    changes = [(2026, 3, 8), (2026, 9, 6), (2026, 11, 1), (1969, 12, 31)]
    starts = [datetime(*day, tzinfo=UTC) for day in changes]
    instants = [start + timedelta(minutes=25 * i) for start in starts for i in range(30)]
    local = [instant.astimezone(ZoneInfo(zone)) for instant in instants]
    given = {
        "zoned": pl.Series(instants).dt.convert_time_zone("Asia/Tokyo"),
        "naive": pl.Series(instants).dt.replace_time_zone(None).dt.cast_time_unit("ns"),
        "text": [moment.isoformat() for moment in local],
    }[form]
    hours = [
        at - timedelta(minutes=shown.minute) for at, shown in zip(instants, local, strict=True)
    ]
    for every, periods in (("1d", [moment.date() for moment in local]), ("1h", hours)):
        result = any_zone.metrics(dated(given), date="at", every=every, timezone=zone)
        if every == "1h":
            result = result.with_columns(pl.col("period").dt.convert_time_zone("UTC"))
        assert result["period", "n"].rows() == [(p, periods.count(p)) for p in sorted(set(periods))]


def test_hours_roll_by_the_instant(any_zone):
    instants = [datetime(2026, 11, 1, hour, tzinfo=UTC) for hour in (4, 5, 6, 8)]
    options = {"date": "at", "every": "1h", "timezone": "America/New_York", "rolling": 2}
    assert any_zone.metrics(dated(instants), **options)["n"].to_list() == [1, 2, 2, 1]


def test_iso_text_in_its_usual_forms(any_zone):
    texts = ["2026-03-01", "2026-03-01 06:00", " 2026-03-01T23:59:59.5Z", "2026-03-02T01:00+02:00"]
    result = any_zone.metrics(dated([*texts, "", None]), date="at", timezone="America/New_York")
    assert result["period", "n"].rows() == [(date(2026, 3, 1), 4), (None, 2)]


def test_python_groups_by_expressions():
    keys = [pl.col("score") > 0.5, pl.selectors.by_name("model", "device")]
    expected = direct("metrics", ROWS.with_columns(keys[0]), by=["score", "model", "device"])
    assert_same(direct("metrics", ROWS, by=keys), expected, 1e-9)


@pytest.mark.parametrize("every", ["1h", "1d", "1w", "1mo", "1q", "1y"])
@pytest.mark.parametrize("rolling", [2, 5, 400])
def test_each_window_holds_the_cells_of_its_periods(engine, every, rolling):
    steps = np.random.default_rng(rolling).integers(-15, 15, 120)
    starts = pl.Series([f"{step}{every[1:]}" for step in steps])
    rows = predictions(2, rows=120, classes=4, missing=0.1).with_columns(
        step=steps, at=pl.datetime(1970, 1, 5, time_zone="UTC").dt.offset_by(starts)
    )
    result = engine.matrix(rows, by="region", date="at", every=every, rolling=rolling)
    ends = rows.select("region", end="step").unique()
    expected = (
        rows.join(ends, on="region", nulls_equal=True)
        .filter((pl.col("end") - pl.col("step")).is_between(0, rolling - 1))
        .group_by("region", "end", "y_true", "y_pred")
        .len()
        .sort("region", "end", "y_true", "y_pred", nulls_last=True)
    )
    assert result["region", "y_true", "y_pred", "n"].rows() == expected.drop("end").rows()


def test_a_heavy_weight_leaves_nothing_in_later_windows(engine):
    days = [date(2026, 1, day) for day in range(1, 8)]
    rows = {"day": days, "y_true": [1] * 7, "y_pred": [1] * 7, "w": [1e30, 1e15, *[0.25] * 5]}
    assert engine.metrics(rows, date="day", rolling=2, weight="w")["tp"][3:].to_list() == [0.5] * 4


def test_another_calendar_changes_no_period():
    engine = DuckDB("Calendar = 'buddhist'")
    rows = dated([datetime(2026, 2, 28, hour, tzinfo=UTC) for hour in (22, 23)])
    assert engine.metrics(rows, date="at", every="1mo")["period"].item() == date(2026, 2, 1)
    assert engine.metrics(rows, date="at", every="1h", rolling=2)["n"].to_list() == [1, 2]
    with engine.raises("SET Calendar = 'gregorian'"):
        engine.metrics(rows, date="at", timezone="Asia/Tokyo")
