"""`where` text means what it does in DuckDB, whatever the source and the engine."""

import random
from datetime import UTC, date, datetime, timedelta

import duckdb
import polars as pl
import pytest

import cmsql

SIZE = 60


def sample():
    pick = random.Random(0).choice
    start = datetime(2024, 1, 1)
    values = {
        "k": [-7, 0, 2, 10, None],
        "x": [-0.5, 0.0, 0.7, 2.0, None],
        "Region": ["eu", "EU", "us", "é", None],
        "ok": [True, False, None],
        "day": [date(2024, 1, 1), date(2024, 6, 1), date(2025, 1, 1), None],
        "moment": [start + timedelta(hours=hours) for hours in (0, 12, 13, 36)],
        "month": ["02", "09", "10"],
    }
    columns = {name: [pick(choices) for _ in range(SIZE)] for name, choices in values.items()}
    return pl.DataFrame(columns).with_columns(id=pl.int_range(SIZE), y_true=1, y_pred=1)


ROWS = sample()
CONSTANTS = {
    "k": ["2", "-7", "'10'", "0.5", "1 + 1", "NULL", "1e1", "99999999999999999999"],
    "x": ["0.7", "7e-1", "0", "'2'", "-0.0", "'nan'::DOUBLE"],
    "region": ["'eu'", "'f'", "'é'", "'EU' COLLATE nocase", "lower('US')"],
    "ok": ["true", "1", "'f'"],
    "day": ["'2024-06-01'", "DATE '2024-06-01' - 1", "'2024-06-01 12:00'::TIMESTAMP", "2024-06-01"],
    "moment": ["'2024-01-01 12:00:00'", "'2024-01-02'", "DATE '2024-01-01' + INTERVAL 13 HOUR"],
    "month": ["2", "'2'", "'02'", "10"],
}
OTHERS = [
    *("ok", "k", "k // 2 = -3", "k / 4 > 0.4", "k % 3 = -1", "round(x + 0.5) = 3", "x::INT = 1"),
    *("contains(region, 'e')", "region ILIKE 'e%'", "region[1] = 'u'", "region || month = 'eu02'"),
    *("region LIKE 'e%'", "region NOT LIKE '_'", "region LIKE '%.%'", "month LIKE '%0_'"),
    *("dayofweek(day) = 1", "moment::DATE = day", "k > x", "k IN (SELECT 2)", "month::INT < 10"),
]
SIGNS = ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]


def condition(draw, depth=2):
    if depth and draw.random() < 0.5:
        left, right = condition(draw, depth - 1), condition(draw, depth - 1)
        return draw.choice([f"{left} AND {right}", f"({left} OR {right})", f"NOT ({left})"])
    name = draw.choice(list(CONSTANTS))
    one, other = draw.choices(CONSTANTS[name], k=2)
    return draw.choice(
        [
            *[f"{name} {draw.choice(SIGNS)} {one}"] * 3,
            f"{one} {draw.choice(SIGNS)} {name}",
            f"{name} {draw.choice(['IN', 'NOT IN'])} ({one}, {other})",
            f"{name} BETWEEN ({one}) AND ({other})",
            f"{name} IS {draw.choice(['', 'NOT'])} NULL",
            *draw.choices(OTHERS, k=2),
        ]
    )


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The same rows in each form, with the typed rows that DuckDB itself would filter."""
    folder = tmp_path_factory.mktemp("where")
    narrow = ROWS.cast(
        {"k": pl.Int8, "x": pl.Float32, "moment": pl.Datetime("ms"), "Region": pl.Categorical}
    )
    ROWS.write_parquet(folder / "rows.parquet")
    narrow.write_parquet(folder / "narrow.parquet")
    ROWS.write_csv(folder / "rows.csv")
    ROWS.write_ndjson(folder / "rows.jsonl")
    for (month,), rows in ROWS.group_by("month"):
        for name in ("parquet", "csv"):
            (part := folder / name / f"month={month}").mkdir(parents=True)
            getattr(rows.drop("month"), f"write_{name}")(part / f"part.{name}")
    names = ["rows.parquet", "narrow.parquet", "rows.csv", "rows.jsonl", "parquet", "csv"]
    found = [(folder / name, "narrow" if "narrow" in name else "rows") for name in names]
    return folder, [*found, (ROWS, "rows")]


def expected_ids(file, where):
    try:
        rows = duckdb.connect().sql(f"SELECT id FROM '{file}' WHERE {where} ORDER BY id")
        return [id for (id,) in rows.fetchall()]
    except duckdb.Error:
        return None


@pytest.mark.parametrize("seed", range(42))
def test_conditions_agree_across_formats_and_engines(engine, sources, seed):
    folder, forms = sources
    source, typed = forms[seed % len(forms)]
    draw = random.Random(seed)
    for where in (condition(draw) for _ in range(3 if engine.name == "polars" else 1)):
        expected = expected_ids(folder / f"{typed}.parquet", where)
        if expected is None:
            with engine.raises("(?i)compare|mix|conver"):
                engine.matrix(source, by="id", where=where)
        else:
            found = engine.matrix(source, by="id", where=where)["id"].unique().sort()
            assert found.to_list() == expected, where


@pytest.mark.parametrize("where", ["month <> 2", "contains(region, 'e') AND day >= '2024-06-01'"])
def test_one_meaning_through_each_door(door, sources, where):
    folder, _ = sources
    expected = expected_ids(folder / "rows.parquet", where)
    assert door.metrics(folder / "parquet", where=where)["n"].item() == len(expected) < SIZE


def test_conditions_beyond_comparisons(sources):
    folder, _ = sources
    for where in OTHERS:
        found = cmsql.scan(ROWS, where=where).collect()["id"].to_list()
        assert found == expected_ids(folder / "rows.parquet", where), where


def test_a_date_without_quotes_is_refused(engine):
    with engine.raises("compare.*DATE"):
        engine.metrics(ROWS, where="day >= 2024-06-01")


def test_a_fault_in_a_later_row_is_our_error(sources):
    for source, _ in sources[1]:
        with pytest.raises(cmsql.CmsqlError, match="convert"):
            cmsql.metrics(source, where="region::INT > 1").collect()


@pytest.mark.parametrize(
    "where",
    [
        "k > 0 AND (region IN ('eu', 'us') OR NOT ok)",
        "day BETWEEN '2024-01-01' AND DATE '2024-02-01'",
    ],
)
def test_simple_conditions_reach_the_scan(sources, where):
    plan = cmsql.scan(sources[0] / "rows.parquet", where=where).explain()
    assert "SELECTION" in plan
    assert "python" not in plan.lower()


def test_zoned_and_narrow_columns():
    noon = datetime(2024, 1, 1, 12, tzinfo=UTC)
    rows = pl.DataFrame({"at": [noon], "half": [0.5], "level": ["b"]}).with_columns(
        pl.col("at").dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ms"),
        pl.col("half").cast(pl.Float16),
        pl.col("level").cast(pl.Enum(["b", "a"])),
    )
    for where, kept in {
        "\"at\" = '2024-01-01 13:00:00+01'": 1,
        "\"at\" >= '2024-01-01 12:00:00.0005Z'": 0,
        "half = 0.5 AND level > 'a' AND level <> 'c'": 1,
    }.items():
        assert cmsql.scan(rows, where=where).collect().height == kept, where
