"""Each period against an earlier one, checked by treating the two as models."""

import datetime as dt

import polars as pl
import pytest
from engines import assert_same
from samples import predictions

import cmsql

ROWS = predictions(21, rows=900, missing=0.03)
NAMES = ["accuracy", "f1", "roc_auc"]


@pytest.mark.parametrize(("lag", "rolling"), [(1, 1), (5, 1), (7, 7)])
def test_a_period_and_the_earlier_one_are_two_samples(engine, lag, rolling):
    options = {"by": "device", "weight": "w", "metrics": NAMES}
    result = engine.compare(ROWS, date="day", lag=lag, rolling=rolling, **options)
    days, step = set(ROWS["day"].drop_nulls()), dt.timedelta(lag)
    ends = [day for day in days | {d + step for d in days} if min(days) + step <= day <= max(days)]
    windows = pl.concat(
        ROWS.filter(pl.col("day").is_between(last - dt.timedelta(rolling - 1), last)).with_columns(
            period=end, model=pl.lit(name)
        )
        for end in ends
        for name, last in (("then", end - step), ("now", end))
    )
    expected = cmsql.compare(windows, baseline="then", **options | {"by": ["device", "period"]})
    assert_same(result, expected.drop("model").collect(), 1e-9)


def test_stored_days_are_compared_by_month(door):
    stored = cmsql.matrix(ROWS, date="day").collect()
    result = door.compare(stored, count="n", date="period", every="1mo", lag=1)
    assert result["period"].unique().sort().to_list() == [dt.date(2026, 3, 1), dt.date(2026, 4, 1)]
    assert_same(result, cmsql.compare(ROWS, date="day", every="1mo", lag=1).collect(), 1e-9)


def test_each_of_several_models_is_followed_by_itself(engine):
    options = {"date": "day", "every": "1mo", "lag": 1, "metrics": "f1"}
    result = engine.compare(ROWS.drop("model"), models=["y_pred", "device"], **options)
    alone = cmsql.compare(ROWS, y_pred="device", **options).collect()
    assert result["model"].to_list() == ["device"] * 2 + ["y_pred"] * 2
    assert_same(result.head(2).drop("model", "p_adjusted"), alone.drop("p_adjusted"), 1e-9)


def test_slices_and_hours_agree_between_engines(polars_engine, odd_duckdb_engine):
    rows = ROWS.with_columns(
        at=pl.datetime(2026, 3, 28, 23) + pl.duration(hours=pl.col("day").dt.day() % 5)
    )
    options = {
        "date": "at",
        "every": "1h",
        "timezone": "Europe/Paris",
        "lag": 2,
        "slices": "region",
    }
    found, expected = (each.compare(rows, **options) for each in (odd_duckdb_engine, polars_engine))
    as_instant = pl.col("period").dt.epoch()
    assert len(expected) == 2 * 5 * 5
    assert_same(found.with_columns(as_instant), expected.with_columns(as_instant), 1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lag": 0}, "lag is 0"),
        ({"date": None}, "lag needs date"),
        ({"baseline": "a"}, "not both"),
        ({"model": "device"}, "add its column to by"),
        ({"example": "score"}, "give their ids as cluster"),
        ({"rolling": 7}, "would share rows. Give at least 7"),
    ],
)
def test_bad_input_is_refused(engine, options, message):
    with engine.raises(message):
        engine.compare(ROWS, **{"date": "day", "lag": 1, **options})
