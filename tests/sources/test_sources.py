"""Paths, hive directories and other libraries' tables."""

from datetime import date, datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow.dataset
import pytest
from polars.testing import assert_frame_equal
from reading import ERRORS, Reader

from cmsql.errors import CmsqlError
from cmsql.options import Options
from cmsql.sources import Roles, scan

ROWS = pl.DataFrame({"model": ["a", "b"], "y_true": [1, 0], "score": [0.25, 0.75]})
ODD_NAMES = [
    "it's",
    'a "b"',
    "a.b",
    "*",
    "^a.*$",
    "select",
    "模型",
    "{0}",
    "a\\",
    "a,b",
    "NULL",
    "%d",
]


@pytest.fixture(scope="module", params=["polars", "duckdb"])
def read(request):
    return Reader(request.param)


@pytest.fixture
def saved(tmp_path):
    def save(name, rows=ROWS):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(rows, bytes):
            path.write_bytes(rows)
        else:
            pl.DataFrame(rows).write_parquet(path)
        return path

    return save


@pytest.mark.parametrize("source", ["", "*", "**", "*.parquet", "**/*.parquet"])
def test_stray_files_are_ignored(read, saved, tmp_path, source):
    saved("_out/part-0.parquet")
    saved("_out/_temporary/0/part-1.parquet")
    saved("_out/_SUCCESS", b"")
    saved("_out/.part-0.parquet.crc", b"crc")
    assert_frame_equal(read(tmp_path / "_out" / source), ROWS)


def test_files_are_combined_by_name_without_changing_a_value(read, saved):
    files = [
        saved("a.parquet", {"y_true": [True], "score": pl.Series([1], dtype=pl.Int8)}),
        saved("b.parquet", {"Score": [0.7], "y_true": [2], "note": ["late"]}),
        saved("c.pq", {"y_true": [None], "score": pl.Series([0.5], dtype=pl.Float32)}),
    ]
    assert read(files).rows() == [(1, 1.0, None), (2, 0.7, "late"), (None, 0.5, None)]


def test_files_that_differ_in_categories_zones_or_an_unread_column(read, saved):
    def part(model, zone, extra):
        noon = pl.Series([datetime(2024, 1, 1, 12)]).dt.replace_time_zone(zone)
        models = pl.Series([model], dtype=pl.Enum([model]))
        return saved(f"{model}.parquet", {"model": models, "at": noon, "extra": [extra]})

    files = [part("a", "UTC", 1), part("b", "Asia/Tokyo", 2)]
    rows = read(files).select("model", pl.col("at").dt.convert_time_zone("UTC").dt.hour())
    assert rows.rows() == [("a", 12), ("b", 3)]
    files.append(part("c", "UTC", [3]))
    assert scan(files, Roles(keys=("model",))).collect().height == 3
    with pytest.raises(ERRORS, match="extra"):
        read(files, keys=["extra"])


def test_a_list_may_mix_formats(read, saved):
    files = [saved("a.parquet"), saved("b.csv", b"score,y_true,model\n0.5,1,c\n")]
    rows = read(files, labels=["y_true"], where="score > 0.3")
    assert sorted(rows.select(ROWS.columns).rows()) == [("b", 0, 0.75), ("c", 1, 0.5)]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["007", "7"], ["007", "7"]),
        (["-2", "10"], [-2, 10]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["false", "true"], ["false", "true"]),
        (["2024-01-31", "2024-2-1"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["2024-01-31", "2024-13-01"], ["2024-01-31", "2024-13-01"]),
        (["2024-01-31 10:00:00"], [datetime(2024, 1, 31, 10)]),
        (["2024-01-31 10%3A00%3A00"], ["2024-01-31 10:00:00"]),
        (["1", "__HIVE_DEFAULT_PARTITION__"], [1, None]),
        (["1", "NULL"], [1, None]),
        (["", "a"], ["", "a"]),
        (["a%2Fb", "c+d"], ["a/b", "c+d"]),
        (["99999999999999999999"], ["99999999999999999999"]),
    ],
    ids=str,
)
def test_hive_keys(read, saved, tmp_path, written, expected):
    for position, value in enumerate(written):
        saved(f"key={value}/part.parquet", {"position": [position]})
    assert repr(read(tmp_path, keys=["key"]).sort("position")["key"].to_list()) == repr(expected)


def test_key_in_the_path_wins_over_the_column(read, saved, tmp_path):
    saved("model=1/part.parquet")
    assert read(tmp_path)["model"].to_list() == [1, 1]
    saved("loose.parquet")
    assert sorted(read(tmp_path)["model"]) == ["a", "a", "b", "b"]


def test_filters_prune_hive_directories(read, saved, tmp_path):
    saved("day=2024-01-02/part.parquet")
    old = saved("day=2024-01-01/part.parquet")
    old.write_bytes(b"PAR1" + b"\xff" * 100 + old.read_bytes()[104:])  # only the footer is sound
    with pytest.raises((*ERRORS, OSError)):
        read(tmp_path)
    assert read(tmp_path, where="day >= '2024-01-02' AND score > 0.5")["model"].to_list() == ["b"]
    assert read(tmp_path, where="day > '2025-01-01'").is_empty()
    recent = pl.col("day") > date(2024, 1, 1)
    assert scan(tmp_path, Roles(), Options(where=recent)).collect().height == 2
    assert scan(tmp_path, Roles()).filter(recent).collect().height == 2


def test_where_on_keys_alone_never_opens_other_files(saved, tmp_path):
    saved("day=1/part.parquet")
    saved("day=2/part.parquet", b"PAR1 still being written")
    assert scan(tmp_path, Roles(), Options(where="day = 1")).collect().height == 2


def test_only_selected_columns_are_read(saved, tmp_path):
    saved("day=1/part.parquet")
    assert "PROJECT 1/" in scan(tmp_path, Roles(keys=("model",))).select("score").explain()


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_odd_names_labels_and_paths_stay_text(read, tmp_path, suffix):
    rows = pl.DataFrame(dict.fromkeys(ODD_NAMES, ODD_NAMES))
    path = tmp_path / "it's \"a\" {0}, 模型'); --" / f"2024.01.02 [x].{suffix}"
    path.parent.mkdir()
    getattr(rows, f"write_{suffix.replace('jsonl', 'ndjson')}")(path)
    found = read(path, labels=ODD_NAMES[-2:], keys=ODD_NAMES[:-2])
    assert found.to_dict(as_series=False) == rows.to_dict(as_series=False)


@pytest.mark.parametrize("name", ["a*.parquet", "a*.csv"])
def test_a_file_named_with_a_star_is_not_a_glob(tmp_path, name):
    for file in (tmp_path / name, tmp_path / name.replace("*", "b")):
        (ROWS.write_csv if file.suffix == ".csv" else ROWS.write_parquet)(file)
    assert_frame_equal(scan(tmp_path / name, Roles()).collect(), ROWS)


def test_errors_name_the_path(read, saved, tmp_path):
    whole = saved("a.parquet")
    saved("cut.parquet", whole.read_bytes()[:200])
    with pytest.raises(ERRORS, match=r"cut\.parquet"):
        read(tmp_path)
    with pytest.raises(ERRORS, match=r"No files.*nothing-\*\.parquet"):
        read(tmp_path / "nothing-*.parquet")
    with pytest.raises(ERRORS, match=r"No files.*/\*\.csv"):
        read(tmp_path / "*.csv")
    with pytest.raises(ERRORS, match=r"absent\.csv"):
        read([whole, tmp_path / "absent.csv"])
    with pytest.raises(ERRORS, match="No source was given"):
        read([])


def test_errors_name_the_column_or_type():
    with pytest.raises(CmsqlError, match=r"Unknown column 'modle'\. Did you mean 'model'"):
        scan(ROWS, Roles(keys=("modle",)))
    with pytest.raises(CmsqlError, match=r"where.*regoin"):
        scan(ROWS, Roles(), Options(where="regoin = 'EU'"))
    with pytest.raises(CmsqlError, match="source of type int"):
        scan(3, Roles())


def test_date_format_applies_to_any_source(read, saved):
    path = saved("a.parquet", {"text": ["02/01/2024", None], "date": [date(2024, 3, 4)] * 2})
    rows = read(path, dates=["text", "date"], date_format="%d/%m/%Y")
    assert rows.rows() == [(date(2024, 1, 2), date(2024, 3, 4)), (None, date(2024, 3, 4))]
    with pytest.raises(ERRORS, match=r"'02/01/2024'.*date_format"):
        read(path, dates=["text"], date_format="%Y/%m/%d")


def test_sql_takes_tables_views_and_ctes():
    connection = Reader("duckdb").connection
    connection.execute(
        'CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1; CREATE VIEW "a b" AS FROM s.t'
    )
    roles = "{keys: [], labels: [], numbers: [], dates: []}"
    reading = '{"where": NULL, encoding: NULL, date_format: NULL}'
    for name in ("s.t", "a b", "cte"):
        query = f"WITH cte AS (FROM s.t) FROM query(_cm_source_sql('{name}', {roles}, {reading}))"
        assert connection.execute(query).fetchall() == [(1,)]


TABLES = {
    "polars": lambda: ROWS,
    "lazy": ROWS.lazy,
    "pandas": ROWS.to_pandas,
    "pandas with an index": lambda: ROWS.to_pandas().set_index("model"),
    "pandas with mixed objects": lambda: ROWS.to_pandas().assign(notes=[1, "x"]),
    "arrow": ROWS.to_arrow,
    "dataset": lambda: pyarrow.dataset.dataset(ROWS.to_arrow()),
    "relation": lambda: duckdb.connect().from_arrow(ROWS.to_arrow()),
}


@pytest.mark.parametrize("kind", TABLES)
def test_tables_of_other_libraries(kind):
    frame = scan(TABLES[kind](), Roles(keys=("model",)), Options(where="score > 0.5"))
    for _ in range(2):
        assert_frame_equal(frame.collect(), ROWS[1])
    assert pl.concat([frame, frame.filter(y_true=0)]).collect().height == 2


def test_pandas_column_of_mixed_objects_is_named():
    with pytest.raises(CmsqlError, match="'y_true' must hold values of one type"):
        scan(pd.DataFrame({"y_true": [1, "x"]}), Roles(labels=("y_true",)))


def test_relation_is_not_loaded_whole():
    long = duckdb.connect().sql(
        "SELECT if(range < 30_000_000, range, error('read too far')) FROM range(30_000_001)"
    )
    assert scan(long, Roles()).head(2).collect().height == 2


def test_arrow_reader_is_not_silently_empty_the_second_time():
    reader = ROWS.to_arrow().to_reader()
    frame = scan(reader, Roles())
    for again in (frame, frame, scan(reader, Roles())):
        assert_frame_equal(again.collect(), ROWS)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_odd_names_through_each_door(door, tmp_path, suffix):
    truth, prediction, *keys = ODD_NAMES
    rows = pl.DataFrame({name: ["it's *", 'a "b"'] for name in ODD_NAMES})
    path = tmp_path / f"it's 模型.v2.{suffix}"
    getattr(rows, f"write_{suffix}")(path)
    result = door.metrics(path, y_true=truth, y_pred=prediction, by=keys, positive="it's *")
    assert result.columns[: len(keys)] == keys
    assert list(zip(result["select"], result["tp"], strict=True)) == [('a "b"', 0), ("it's *", 1)]


@pytest.mark.parametrize(
    ("source", "by", "named"),
    [("a.parquet", "modle", "modle"), ("no*.csv", None, r"no\*\.csv"), ("*", None, "cut.parquet")],
)
def test_errors_through_each_door(door, saved, tmp_path, source, by, named):
    saved("cut.parquet", saved("a.parquet").read_bytes()[:200])
    with door.raises(named):
        door.metrics(tmp_path / source, by=by, score="score")
