"""`cmsql demo` and its made-up predictions."""

import shlex
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

import cmsql
from cmsql.cli import cli, demo
from cmsql.cli.synthetic import predictions


@pytest.fixture(scope="module")
def rows():
    return predictions()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(cli, arguments, catch_exceptions=False)


def test_each_model_beats_the_last_and_the_newest_has_one_weak_slice(rows):
    areas = [roc_auc_score(part["y_true"], part["score"]) for part in rows.partition_by("model")]
    assert areas == sorted(areas)
    found = cmsql.check(
        rows, rules="f1_drop <= 0.02", baseline="v1", by=["region", "device"]
    ).filter(passed=False)
    assert found.select("model", "region", "device").collect().rows() == [("v3", "south", "tablet")]


def test_it_keeps_the_users_files_and_what_it_suggests_runs(rows):
    Path("cmsql-demo").mkdir()
    Path("cmsql-demo/predictions.parquet").write_text("mine")
    assert run("demo", "cmsql-demo").exit_code == 2
    result = run("demo")
    assert result.exit_code == 0
    assert "synthetic" in result.stdout
    assert Path("cmsql-demo/predictions.parquet").read_text() == "mine"
    assert pl.read_parquet("cmsql-demo-2/predictions.parquet").equals(rows)

    lines = [shlex.split(line) for line in result.stdout.splitlines() if line.startswith("  cmsql")]
    statuses = {line[1]: run(*line[1:]).exit_code for line in lines}
    assert statuses.pop("check") == 1
    assert set(statuses.values()) == {0}


def test_without_the_report_extra_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(demo, "find_spec", lambda name: None)
    result = run("demo", "my {own} folder")
    assert result.exit_code == 0
    assert result.stdout.endswith('pip install ".[report]"\n')
