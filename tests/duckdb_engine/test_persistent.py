"""Macros that are stored in a database."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from engines import SHELL, SQL_FILE

import cmsql
from cmsql.duckdb_engine import installing
from cmsql.options import IN_SQL

USERS_OWN = """
CREATE TABLE p AS FROM (VALUES ('a', 1, 1, 0.9), ('a', 1, 0, 0.4), ('a', 0, 0, 0.1))
    AS t(model, y_true, y_pred, score);
CREATE MACRO cm_to_inches(x) AS x / 2.54;
CREATE SCHEMA other; CREATE MACRO other._cm_kept() AS 1;
CREATE MACRO _cm_stale() AS 1; CREATE MACRO _cm_stale() AS TABLE SELECT 1;
"""
VIEW = "CREATE VIEW v AS SELECT recall FROM cm_metrics('p', by := 'model', confidence := 0.9)"


def new_database(path):
    connection = duckdb.connect(path, config={"storage_compatibility_version": "latest"})
    return connection.execute(USERS_OWN)


def by_python(path):
    with duckdb.connect(path) as connection:
        cmsql.install(connection, persistent=True)


def by_shell(path):
    for name in ("cmsql.sql", "persist.sql"):
        shutil.copy(SQL_FILE.with_name(name), path.parent)
    subprocess.run([SHELL, "-bail", path, ".read persist.sql"], cwd=path.parent, check=True)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "my.duckdb"
    with new_database(path) as connection:
        cmsql.install(connection, persistent=True)
        connection.execute(VIEW)
    return path


def names(connection):
    rows = connection.sql("SELECT function_name FROM duckdb_functions() WHERE NOT internal")
    return {name for (name,) in rows.fetchall()}


def test_a_view_works_after_reopening_read_only_and_in_threads(stored):
    with duckdb.connect(stored, read_only=True) as connection, ThreadPoolExecutor(3) as threads:
        found = threads.map(lambda _: connection.cursor().sql("FROM v").fetchall(), range(3))
        assert list(found) == [[(0.5,)]] * 3
        singles = "SELECT cm_f1_macro(y_true, y_pred), cm_roc_auc(y_true, score) FROM p"
        assert connection.sql(singles).fetchall() == [(pytest.approx(2 / 3), 1)]


@pytest.mark.parametrize("name", sorted(IN_SQL))
def test_every_table_macro_runs_after_reopening(stored, duckdb_engine, name):
    needed = {
        "best_threshold": ", maximize := 'f1'",
        "class_score_metrics": ", label := 'model'",
        "compare": ", baseline := 'a'",
        "disparity": ", across := 'model'",
        "explain_change": ", across := 'score', baseline := 'a'",
    }
    query = f"FROM cm_{name}('given'{needed.get(name, '')})"
    with duckdb.connect(stored, read_only=True) as connection:
        rows = connection.sql("FROM p").pl()
        found = connection.sql(f"WITH given AS (FROM p) {query}").pl()
    assert found.equals(duckdb_engine.query(query, rows))


@pytest.mark.parametrize("install", [by_python, by_shell])
def test_installing_again_drops_our_stale_helpers_and_nothing_else(tmp_path, stored, install):
    path = tmp_path / 'it\'s "my".duckdb'
    shutil.copy(stored, path)
    with duckdb.connect(path) as connection:
        connection.execute(
            "CREATE MACRO _cm_older() AS 1; CREATE MACRO _cm_older() AS TABLE FROM p"
        )
    install(path)
    with duckdb.connect(path, read_only=True) as connection:
        found = names(connection)
        assert {"cm_to_inches", "_cm_kept"} <= found
        assert not {"_cm_older", "_cm_stale"} & found
        assert connection.sql("FROM v").fetchall() == [(0.5,)]


def test_an_upgrade_that_fails_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(installing, "stored_macros", lambda: "CREATE MACRO _cm_new() AS 1; FROM x")
    with new_database(tmp_path / "my.duckdb") as connection:
        before = names(connection)
        with pytest.raises(duckdb.CatalogException):
            cmsql.install(connection, persistent=True)
        assert names(connection) == before


def test_the_commands(tmp_path, cli_engine):
    with cli_engine.start("install", tmp_path / "a.duckdb") as install:
        assert install.wait() == 0
    new_database(tmp_path / "b.duckdb").close()
    script, _ = cli_engine.start("sql", "--persistent").communicate()
    subprocess.run([SHELL, "-bail", tmp_path / "b.duckdb"], input=script, text=True, check=True)
    for name in ("a.duckdb", "b.duckdb"):
        with duckdb.connect(tmp_path / name, read_only=True) as connection:
            assert connection.sql("SELECT cm_recall(1, 1)").fetchall() == [(1,)]


def test_a_format_too_old_for_the_macros_is_named(tmp_path):
    config = {"storage_compatibility_version": "v1.0.0"}
    with (
        duckdb.connect(tmp_path / "old.duckdb", config=config) as connection,
        pytest.raises(cmsql.CmsqlError, match="too old"),
    ):
        cmsql.install(connection, persistent=True)
