"""The manual's dbt project, run by real dbt-duckdb."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec

import duckdb
import pytest
from engines import ROOT

pytestmark = pytest.mark.skipif(not find_spec("dbt"), reason="needs the dbt extra")
FILE = re.compile(r"^```\w+\n(?:#|--) (\S+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PROJECT = "name: quality\nprofile: quality\nflags: {send_anonymous_usage_stats: false}\n"


def build(folder, predicted):
    rows = ", ".join(f"('north', 1, {each})" for each in predicted)
    files = dict(FILE.findall((ROOT / "docs" / "dbt.md").read_text("utf-8")))
    files["dbt_project.yml"] = PROJECT
    files["models/predictions.sql"] = f"FROM (VALUES {rows}) AS t(region, y_true, y_pred)"
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    command = [sys.executable, "-c", "from dbt.cli.main import cli; cli()", "build"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "DO_NOT_TRACK": "1"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_build_fails_when_quality_drops_and_the_view_outlives_it(tmp_path):
    good = build(tmp_path, [1, 1, 1, 1, 0])
    assert good.returncode == 0, good.stdout
    bad = build(tmp_path, [1, 0])
    assert bad.returncode == 1
    assert "FAIL 1 recall_holds" in bad.stdout
    with duckdb.connect(tmp_path / "quality.duckdb", read_only=True) as connection:
        assert connection.sql("SELECT region, recall FROM quality").fetchall() == [("north", 0.5)]
