"""The commands and their flags. What needs a real process is in test_command_process.py."""

import csv
import io
import json
import shlex
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from engines import assert_same, flags, shared
from samples import predictions

import cmsql
from cmsql.cli import cli, layout, values
from cmsql.options import EVERY

ROWS = predictions(1, missing=0.05).with_row_index("id")
RISKY = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-LRB-", "'=1+1", "''@a", "'-"]
HARMLESS = ["-1", "+", "-", "+1.5", "-1e-3", "--", "a=b", "'s", "-5%"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.write_parquet("p.parquet")


def run(line, *arguments, status=0):
    result = CliRunner().invoke(cli, [*shlex.split(line), *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status == 2 else result.stdout


def written(line, *arguments):
    run(f"{line} -o out.parquet", *arguments)
    return pl.read_parquet("out.parquet")


def words(text):
    return [line.split() for line in text.splitlines() if not line.startswith("--")]


def save(**columns):
    pl.DataFrame(columns).write_parquet("t.parquet")


@pytest.mark.parametrize("name", sorted(EVERY))
def test_every_function_is_a_command_with_help(name):
    assert "Usage" in run(f"{name.replace('_', '-')} --help")


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("matrix", {}),
        ("matrix --labels 1,0 --normalize true", {"labels": [1, 0], "normalize": "true"}),
        ("metrics --by model,device --by day", {"by": ["model", "device", "day"]}),
        ("metrics --threshold .3 --weight w", {"threshold": 0.3, "weight": "w"}),
        ("metrics --threshold 0 --zero-division 0", {"threshold": 0, "zero_division": 0}),
        ("metrics --slices region,device", {"slices": ["region", "device"]}),
        ("metrics --slices overall,region+device", {"slices": [[], ["region", "device"]]}),
        ("metrics --slices region+", {"slices": [["region"]]}),
        ("metrics --metrics fbeta --params beta=2", {"metrics": "fbeta", "beta": 2}),
        ("metrics --date day --rolling 3", {"date": "day", "rolling": 3}),
        (
            "metrics --where 'device = 1 or w > 1 -- why' --where 'id < 99'",
            {"where": "(device = 1 or w > 1) and id < 99"},
        ),
        ("class-metrics --confidence 0.9", {"confidence": 0.9}),
        ("overall-metrics --by score --skip-undefined", {"by": "score", "skip_undefined": True}),
        ("curve --thresholds 0.1:0.3:0.1,0.9", {"thresholds": [0.1, 0.2, 0.3, 0.9]}),
        (
            "best-threshold --maximize recall --at-least precision=0.5",
            {"maximize": "recall", "at_least": {"precision": 0.5}},
        ),
        ("score-metrics --score w --metrics auc", {"score": "w", "metrics": "auc"}),
        ("score-metrics --score score,w --labels 0,1", {"score": ["score", "w"], "labels": [0, 1]}),
        ("calibration --bins 4", {"bins": 4}),
        ("compare --baseline a", {"baseline": "a"}),
        ("disparity --across device --reference 1", {"across": "device", "reference": 1}),
    ],
)
def test_flags_mean_what_the_arguments_do(line, options):
    function = getattr(cmsql, line.split()[0].replace("-", "_"))
    assert_same(written(f"{line} p.parquet"), function("p.parquet", **options).collect(), 1e-9)


def test_several_sources_are_read_together():
    ROWS[:100].write_parquet("a.parquet")
    ROWS[100:].write_csv("b.csv")
    assert_same(written("metrics a.parquet b.csv"), written("metrics p.parquet"))


@pytest.mark.parametrize(
    "name", ["a,b", "c++", " x ", "a\\b", "a\\", "two words", "é", "a\nb", "*"]
)
def test_any_name_can_be_typed(name):
    save(**{name: [1], "y_true": [1], "y_pred": [1]})
    assert written("metrics t.parquet", *flags({"by": name})).columns[0] == name
    assert written("metrics t.parquet", *flags({"slices": [[name]]})).columns[1] == name
    assert "total" in run("matrix t.parquet", *flags({"by": name}))


def test_lists_may_have_spaces_and_a_last_comma():
    assert values.names([" a b , c,", "d\\e"]) == ["a b", "c", "d\\e"]


def test_the_real_run():
    text = run("overall-metrics --by dataset --format json", str(shared("label_errors.parquet")))
    accuracy = {row["dataset"]: row["accuracy"] for row in json.loads(text)}
    assert (accuracy["imagenet"], accuracy["cifar10"]) == pytest.approx((0.72732, 0.9294))


def test_a_table_shows_every_column_and_tells_nulls_from_text():
    save(k=[None, "null", "", "猫"], y_true=[0, 1, 1, 1], y_pred=[0, 1, 1, 1])
    assert run("metrics t.parquet --slices k --metrics recall").splitlines() == [
        "slice    k       n  n_missing  tp  fp  fn  tn  recall",
        "-------  ------  -  ---------  --  --  --  --  ------",
        'k        ""      1          0   1   0   0   0  1.0000',
        'k        "null"  1          0   1   0   0   0  1.0000',
        "k        猫      1          0   1   0   0   0  1.0000",
        "k        null    1          0   0   0   0   1    null",
        "overall  (all)   4          0   3   0   0   1  1.0000",
    ]


def test_rounding_spares_thresholds_and_small_values():
    save(y_true=[0, 0], score=[0.123456789, 0.1], w=[1e-7, 1.0])
    first = words(run("curve t.parquet --weight w --metrics fpr"))[1]
    assert (first[0], first[-1]) == ("0.123456789", "1.0e-07")


def test_a_pipe_gets_every_row_and_no_rows_are_said():
    assert len(run("metrics p.parquet --by id").splitlines()) == ROWS.height + 2
    assert run("metrics p.parquet --by id --where false").endswith("No rows.\n")


def test_the_grid_has_true_labels_down_and_totals():
    save(y_true=[2, 0, 2, 2, 0, 1, None], y_pred=[0, 0, 2, 2, 0, 2, 1])
    assert run("matrix t.parquet").splitlines() == [
        "true \\ predicted  0  1  2  total",
        "----------------  -  -  -  -----",
        "0                 2  0  0      2",
        "1                 0  0  1      1",
        "2                 1  0  2      3",
        "total             3  0  3      6",
        "Left out for a missing value: 1.",
    ]
    assert words(run("matrix t.parquet --transpose --labels 2,0"))[:4] == [
        ["predicted", "\\", "true", "2", "0", "total"],
        ["2", "2", "0", "2"],
        ["0", "1", "2", "3"],
        ["total", "3", "2", "5"],
    ]
    shares = words(run("matrix t.parquet --normalize pred"))
    assert shares[1] == ["0", "0.6667", "null", "0.0000", "2"]


def test_each_group_has_a_grid():
    text = run("matrix p.parquet --by model --slices device")
    assert text.count("true \\ predicted") == 9
    assert "model = a, device = (all)\n" in text


def test_many_classes_give_the_most_confused_pairs():
    save(y_true=[*range(500), 7, 7, 3], y_pred=[*range(500), 8, 8, 4])
    text = run("matrix t.parquet")
    assert text.startswith("500 classes; 3 of 503 examples are wrong.")
    assert words(text)[2:4] == [["7", "8", "2"], ["3", "4", "1"]]


def test_lists_of_labels_stay_a_table():
    save(y_true=[["a", "b"]], y_pred=[["a"]])
    assert words(run("matrix t.parquet"))[1] == ["a,", "b", "a", "1"]


def test_lists_of_labels_are_not_read_back_from_csv_as_classes():
    save(y_true=[["a", "b"], ["c"]], y_pred=[["a"], ["c"]])
    run("matrix t.parquet -o m.csv")
    assert "is a list written as text" in run("overall-metrics m.csv --count n", status=2)


@pytest.mark.parametrize(
    ("extension", "read"),
    [
        ("csv", pl.read_csv),
        ("TSV", lambda path: pl.read_csv(path, separator="\t")),
        ("json", pl.read_json),
        ("jsonl", pl.read_ndjson),
    ],
)
def test_files_keep_every_digit(extension, read):
    assert run(f"metrics p.parquet --by region -o out.{extension}") == ""
    assert read(f"out.{extension}").equals(cmsql.metrics(ROWS, by="region").collect())


def test_json_is_valid_and_keeps_infinity_apart_from_null():
    save(y_true=[1, 1, 1], score=[float("inf"), 0.5, float("-inf")])
    text = run("curve t.parquet --metrics fpr --format json")
    rows = json.loads(text, parse_constant=pytest.fail)
    assert [(row["threshold"], row["fpr"]) for row in rows] == [
        *(("Infinity", None), (0.5, None), ("-Infinity", None))
    ]
    assert json.loads(run("metrics p.parquet --by id --where false --format json")) == []


def test_csv_cells_are_no_formulas():
    labels = RISKY + HARMLESS
    save(**{"=key": ["=k"] * len(labels), "y_true": labels, "y_pred": labels})
    header, *rows = csv.reader(io.StringIO(run("matrix t.parquet --by =key --format csv")))
    assert (header[0], rows[0][0]) == ("'=key", "'=k")
    assert {row[1] for row in rows} == {f"'{label}" for label in RISKY} | set(HARMLESS)


def test_a_matrix_stored_as_csv_comes_back_with_its_labels(engine):
    labels = RISKY + HARMLESS
    save(k=labels, y_true=labels, y_pred=[*labels[1:3], *labels[2:]])
    run("matrix t.parquet --by k -o stored.csv")
    stored = engine.class_metrics("stored.csv", by="k", count="n")
    assert_same(stored, engine.class_metrics("t.parquet", by="k"))


def test_markdown_cells_stay_text():
    from markdown_it import MarkdownIt

    labels = ["a|b", "<b>x</b>", "*x*", "___x___", "[a](b)", "`x`", "a\\", "&amp;", "~~x~~", "a_b"]
    save(y_true=labels, y_pred=labels)
    tokens = MarkdownIt("js-default").parse(run("matrix t.parquet --format markdown"))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    assert [cell[0].content for cell in cells[3::3]] == sorted(labels)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("matrix t.parquet", 0),
        ("class-metrics t.parquet", 0),
        ("class-metrics t.parquet --format markdown", 0),
        ("metrics t.parquet", 2),
        ("metrics t.parquet --by nothing", 2),
    ],
)
def test_control_characters_are_spelt_out(line, status):
    odd = "a\x1b]0;x\x07\x9b\r\n\u202e"
    save(**{odd: [odd], "y_true": [odd], "y_pred": [odd]})
    text = run(line, "--by", odd, status=status)
    assert text.replace("\n", "").isprintable()
    assert "x07" in text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("metrics", "Missing argument 'SOURCE...'"),
        ("metric p.parquet", "No such command 'metric'"),
        ("--nothing", "No such option"),
        ("metrics nothing.parquet", "No such file"),
        ("metrics broken.parquet", "broken.parquet"),
        ("metrics p.parquet --by modle", "Did you mean 'model'?"),
        ("metrics p.parquet --by ''", "Unknown column ''"),
        ("metrics p.parquet --metrics recal", "list-metrics"),
        ("metrics p.parquet --y-true id", "not 0, 1 or a boolean"),
        ("metrics p.parquet --where 'model ='", "Cannot apply --where"),
        ("metrics p.parquet --where 'model::int = 1'", "Could not convert"),
        ("metrics p.parquet --threshold high", "'high' is not a valid float"),
        ("metrics p.parquet --params beta", "NAME=VALUE"),
        ("metrics p.parquet --params beta=1,beta=2", "given twice"),
        ("curve p.parquet --thresholds 0:1:0", "not a range"),
        ("curve p.parquet --thresholds 0:1:1e-12", "not a range"),
        ("metrics p.parquet -o out.xlsx", "Cannot tell the format"),
        ("metrics p.parquet -o out.csv --format json", "does not fit"),
        ("metrics p.parquet -o nowhere/out.csv", "no folder"),
        ("metrics p.parquet -o p.parquet", "one of the sources"),
        ("metrics 'p*.parquet' -o ./p.parquet", "one of the sources"),
        ("matrix p.parquet --transpose --format csv", "--transpose"),
        ("sql --define broken.py", "broken.py, line 2: ZeroDivisionError"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(line, cause):
    Path("broken.parquet").write_text("not Parquet")
    Path("broken.py").write_text("\n1 / 0")
    (message,) = run(line, status=2).splitlines()
    assert message.startswith("cmsql: ")
    assert cause in message


def test_advice_names_flags():
    run("matrix p.parquet -o stored.parquet")
    assert "--count 'n'" in run("metrics stored.parquet", status=2)


def test_the_catalogue_the_macros_and_the_version():
    assert "sensitivity" in run("list-metrics")
    assert written("list-metrics").equals(cmsql.list_metrics().collect())
    assert "sensitivity, hit_rate, tpr" in run("list-metrics --format csv")
    assert run("sql") == run("sql -o -") == cmsql.sql()
    assert run("--version") == f"cmsql {cmsql.__version__}\n"


def test_a_value_may_be_negative_but_not_absent():
    rows = pl.DataFrame({"y_true": [-1, -1, 1], "y_pred": [-1, 1, 1], "score": [-2.0, 0.0, -0.7]})
    rows.write_parquet("margins.parquet")
    at_threshold = written("metrics margins.parquet --positive -1 --threshold -0.5")
    assert at_threshold.select("tp", "fp", "fn", "tn").row(0) == (1, 0, 1, 1)
    assert written("matrix margins.parquet --labels -1,1")["n"].to_list() == [1, 1, 0, 1]
    assert "requires an argument" in run("metrics margins.parquet --weight", status=2)


def test_whole_counts_are_shown_without_decimals():
    frame = pl.DataFrame({"tp": [3.0, None], "fp": [1.0, 0.5], "recall": [1.0, 0.0]})
    assert layout.table(frame).splitlines()[2].split() == ["3", "1.0000", "1.0000"]
