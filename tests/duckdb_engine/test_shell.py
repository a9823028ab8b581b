"""The SQL file in the real duckdb program."""

import subprocess

import duckdb
from engines import SHELL, SQL_FILE


def test_it_loads_on_a_read_only_database_without_extensions(tmp_path, shell_engine):
    database = tmp_path / "predictions.duckdb"
    rows = "(VALUES ('a', 1, 1), ('a', 1, 0)) AS t(model, y_true, y_pred)"
    shell_engine.script(f"CREATE TABLE p AS FROM {rows}", database)
    script = f"""
SET autoinstall_known_extensions = false;
SET autoload_known_extensions = false;
.read '{SQL_FILE}'
SELECT recall FROM cm_metrics('p', by := ['model']);
SELECT cm_recall(y_true, y_pred) FROM p GROUP BY model;
WITH kept AS (FROM p WHERE y_pred = 1) SELECT accuracy FROM cm_overall_metrics('kept');
"""
    command = [SHELL, "-readonly", "-bail", "-list", "-noheader", database]
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["0.5", "0.5", "1.0"]


def test_loading_prints_nothing_and_can_be_repeated():
    script = f".read '{SQL_FILE}'\n" * 2
    done = subprocess.run(
        [SHELL, "-bail"], input=script, capture_output=True, text=True, check=True
    )
    assert done.stdout == ""


def test_every_public_macro_has_a_comment_and_the_rest_are_marked(duckdb_engine):
    macros = duckdb_engine.query("FROM duckdb_functions() WHERE NOT internal")
    assert len(macros) > 100
    for name, comment in macros["function_name", "comment"].rows():
        assert name.startswith("_cm_") or (name.startswith("cm_") and comment), name


def test_the_shell_is_the_version_of_the_package(shell_engine):
    assert shell_engine.script("SELECT version()").startswith(f"v{duckdb.__version__[:3]}")
