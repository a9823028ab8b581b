"""The sources that only Python and the command read, and those that nothing reads."""

import json
import subprocess

import duckdb
import polars as pl
import pytest
import xlsxwriter
from engines import assert_same

import cmsql

ROWS = pl.DataFrame({"site": ["007", "7", "7"], "y_true": [1, 0, 1], "y_pred": [1, 1, 0]})


def write_database(path, tables):
    with duckdb.connect(path) as database:
        for name, rows in tables.items():
            database.from_arrow(rows.to_arrow()).create(name)


def write_workbook(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            rows.write_excel(book, name)


WRITERS = {
    "a.arrow": ROWS.write_ipc,
    "a.feather": lambda path: ROWS.write_ipc(path, compression="lz4"),
    "a.arrows": ROWS.write_ipc_stream,
    "a.xlsx": ROWS.write_excel,
    "a.duckdb": lambda path: write_database(path, {"preds": ROWS}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_more_formats(duckdb_engine, tmp_path, name):
    (folder := tmp_path / "day=1").mkdir()
    WRITERS[name](folder / name)
    expected = cmsql.metrics(ROWS.with_columns(day=pl.lit(1, pl.Int64)), by=["day", "site"])
    for source in (tmp_path, folder / name):
        assert_same(cmsql.metrics(source, by=["day", "site"]).collect(), expected.collect())
    with duckdb_engine.raises("Make a view"):
        duckdb_engine.metrics(folder / name)
    (folder / name).write_bytes(b"something else")
    with pytest.raises(cmsql.CmsqlError, match=f"Cannot read .*{name}"):
        cmsql.metrics(folder / name)


@pytest.mark.parametrize(("name", "write"), [("a.xlsx", write_workbook), ("a.db", write_database)])
def test_a_sheet_or_table_is_named_after_a_colon(cli_engine, tmp_path, name, write):
    write(path := tmp_path / name, {"old": ROWS.head(1), "new": ROWS})
    assert cli_engine.metrics(f"{path}:new")["n"].item() == 3
    with pytest.raises(cmsql.CmsqlError, match=f"Say which .*{name}:.*Available: .*old"):
        cmsql.metrics(path)
    with pytest.raises(cmsql.CmsqlError, match=r"'nwe'\. Did you mean 'new'"):
        cmsql.metrics(f"{path}:nwe")


@pytest.mark.parametrize(
    "writer", ["write_csv", "write_ndjson", "write_parquet", "write_ipc_stream"]
)
def test_standard_input(cli_engine, tmp_path, writer):
    getattr(ROWS, writer)(path := tmp_path / "rows")
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        arguments = ("metrics", "-", "--by=site", "--format=json")
        output, errors = cli_engine.start(*arguments, stdin=cat.stdout).communicate()
    assert [(row["site"], row["n"]) for row in json.loads(output)] == [("007", 1), ("7", 2)], errors


@pytest.mark.parametrize("ending", ["avro", "orc", "pkl", "csv.zip"])
def test_other_formats_are_refused_by_name(engine, tmp_path, ending):
    (path := tmp_path / f"a.{ending}").write_bytes(b"anything")
    with engine.raises(rf"a \.{ending.removeprefix('csv.')} file, which cmsql does not read"):
        engine.metrics(path)
