"""Text files that a reader is apt to get wrong: each gives the right value or names the mend."""

import json
import tempfile
from datetime import date
from unittest.mock import Mock

import duckdb
import polars as pl
import pytest

import cmsql
from cmsql.options import Options
from cmsql.sources import Roles, scan
from cmsql.sources.once import read_once
from cmsql.writing import discard_drafts, scratch_folder

PAST_THE_SAMPLE = 25_000


@pytest.fixture
def saved(tmp_path):
    def save(content, name="preds.csv"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return save


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def counts(result):
    return result.select("tp", "fp", "fn", "tn", "n_missing").row(0)


LAYOUTS = {
    "no header": (
        "a,1,1\nb,1,0\nc,0,0\n",
        {"header": False, "names": ["note", "y_true", "y_pred"]},
    ),
    "other names": (
        "x,y,z\na,1,1\nb,1,0\nc,0,0\n",
        {"header": True, "names": "note,y_true,y_pred"},
    ),
    "Spark": ('note,y_true,y_pred\n"a \\"b\\", c",1,1\nb,1,0\nc,0,0\n', {"escape": "\\"}),
    "R's write.table": (
        '"note" "y_true" "y_pred"\n"1" "a b" 1 1\n"2" "b" 1 0\n"3" NA 0 0\n',
        {"delim": " ", "skip": 1, "header": False, "names": ["row", "note", "y_true", "y_pred"]},
    ),
    "long title": ("Title,,\n" * 12 + "note,y_true,y_pred\na,1,1\nb,1,0\nc,0,0\n", {"skip": 12}),
    "single quotes": ("note,y_true,y_pred\n'a,b',1,1\nb,1,0\nc,0,0\n", {"quote": "'"}),
    "no quotes": ('note\ty_true\ty_pred\n"a\t1\t1\nb\t1\t0\nc"\t0\t0\n', {"quote": ""}),
}


@pytest.mark.parametrize("kind", LAYOUTS)
def test_csv_options(engine, saved, kind):
    content, options = LAYOUTS[kind]
    assert counts(engine.metrics(saved(content), csv_options=options)) == (1, 0, 1, 1, 0)


def test_csv_options_through_each_door(door, saved):
    options = {"header": False, "names": "y_true,y_pred", "nullstr": "?", "delim": ":"}
    result = door.call("metrics", saved("1:1\n1:0\n?:0\n"), csv_options=options)
    assert counts(result) == (1, 0, 1, 0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dellim": ";"}, "Unknown CSV option 'dellim'. Did you mean 'delim'"),
        ({"names": ["y_true", "y_pred"]}, "names but not header"),
    ],
)
def test_bad_csv_options(engine, saved, options, message):
    with engine.raises(message):
        engine.metrics(saved("1,1\n"), csv_options=options)


def test_csv_options_stay_text(engine, saved):
    name = "it's {0}'); --"
    options = {"header": False, "names": ["y_true", name]}
    result = engine.metrics(saved("1,1\n"), y_pred=name, csv_options=options)
    assert counts(result) == (1, 0, 0, 0, 0)


def test_row_names_from_r_do_not_shift_the_columns(engine, saved):
    with engine.raises("not fit its header"):
        engine.metrics(saved('"y_true"\t"y_pred"\n"1"\t1\t1\n"0"\t1\t0\n', "preds.tsv"))


def test_stray_quotes_do_not_swallow_rows(engine, saved):
    content = 'note\ty_true\ty_pred\nok\t1\t1\n"so\t1\t0\nplain\t0\t1\nend"\t0\t0\n'
    with engine.raises("quote that runs over several rows"):
        engine.metrics(saved(content, "preds.tsv"))
    quoted = 'note\ty_true\ty_pred\n"if x:\n\t\treturn"\t1\t1\n'
    assert counts(engine.metrics(saved(quoted, "preds.tsv"))) == (1, 0, 0, 0, 0)


def test_bare_na_is_missing_where_text_is_quoted(engine, saved):
    content = '"","y_true","y_pred"\n"1","NA","NA"\n"2",NA,"EU"\n"3","EU","EU"\n"4","","EU"\n'
    result = engine.overall_metrics(saved(content), metrics="accuracy")
    assert result.select("n", "n_missing", "accuracy").row(0) == (2, 2, 1.0)


def test_one_word_among_numbers_is_one_wrong_prediction(engine, saved):
    path = saved("y_true,y_pred\n1.0,1\n2.0,2\n3.0,3\n2.0,refused\nNA,1\n")
    result = engine.overall_metrics(path, metrics="accuracy")
    assert result.select("n", "n_missing", "accuracy").row(0) == (4, 1, 0.75)


@pytest.mark.parametrize("written", [("1", "0"), ("1.0", "0.0"), ("True", "False"), ("yes", "no")])
def test_a_column_that_is_still_empty_is_missing(engine, saved, written):
    path = saved("y_true,y_pred\n" + "".join(f",{label}\n" for label in written))
    assert counts(engine.metrics(path)) == (0, 0, 0, 0, 2)


def test_labels_and_accents_in_json(engine, saved):
    records = (
        {"city": city, "y_true": truth, "y_pred": "1"}
        for city, truth in (("Malm\u00f6", "1"), ("Malmo\u0308", "0"))
    )
    result = engine.metrics(saved(lines(*records), "preds.jsonl"), by="city")
    assert result.select("city", "tp", "fp").rows() == [("Malm\u00f6", 1, 1)]
    lists = lines(*[{"y_true": ["\u00f6"], "y_pred": ["o\u0308"]}] * 2)
    assert engine.class_metrics(saved(lists, "a.jsonl")).select("tp", "fn").rows() == [(2, 0)]


@pytest.mark.parametrize("name", ["preds.json", "preds.jsonl"])
@pytest.mark.parametrize(
    ("truths", "predictions"), [([0, 1, 2], [2, 0, 1]), ({"0": 0, "1": 1}, {"0": 0, "1": 0})]
)
def test_whole_columns_in_one_object(engine, saved, name, truths, predictions):
    with engine.raises("one JSON object.*records|records"):
        engine.overall_metrics(saved(lines({"y_true": truths, "y_pred": predictions}), name))


@pytest.mark.parametrize("keys", [("0x10", "16"), ("-07", "-7")], ids=str)
def test_keys_that_are_one_number_are_not_merged(engine, saved, keys):
    path = saved("key,y_true,y_pred\n" + "".join(f"{key},1,1\n" for key in keys))
    with engine.raises(f"'key' holds '{keys[0]}'.*all_varchar"):
        engine.metrics(path, by="key")
    result = engine.metrics(path, by="key", csv_options={"all_varchar": True})
    assert result.select("key", "tp").rows() == [(key, 1) for key in keys]


@pytest.mark.parametrize("name", ["preds.csv", "preds.jsonl"])
def test_labels_of_twenty_digits_are_not_merged(engine, saved, name):
    first, second = 98765432109876543210, 98765432109876543211
    records = [{"y_true": first, "y_pred": second}, {"y_true": second, "y_pred": second}]
    in_csv = f"y_true,y_pred\n{first},{second}\n{second},{second}\n"
    path = saved(in_csv if name.endswith("csv") else lines(*records), name)
    with engine.raises("holds '987654.*all_varchar"):
        engine.overall_metrics(path)
    result = engine.overall_metrics(path, metrics="accuracy", csv_options={"all_varchar": True})
    assert result["accuracy"].item() == 0.5


@pytest.mark.parametrize("name", ["preds.csv", "preds.jsonl"])
@pytest.mark.parametrize("dated", [None, "seen"])
@pytest.mark.parametrize(
    "written",
    ["2024-01-03T{:02}:00:00", "2024-01-03T{:02}:00:00.250Z", "2024-01-03 {:02}:30:00+00:30"],
)
def test_where_compares_timestamps(engine, saved, name, dated, written):
    rows = pl.DataFrame({"seen": map(written.format, (8, 9, 15)), "y_true": 1, "y_pred": 1})
    path = saved(rows.write_csv() if name.endswith("csv") else rows.write_ndjson(), name)
    result = engine.metrics(path, date=dated, where="seen >= '2024-01-03 12:00:00'")
    assert result["n"].to_list() == [1]


def test_where_never_compares_dates_as_text(engine, saved):
    path = saved("day,y_true,y_pred\n31/01/2024,1,1\n01/02/2024,1,1\n")
    with engine.raises("'day' holds '31/01/2024'.*as text"):
        engine.metrics(path, where="day >= '2024-02-01'")
    for options in (
        {"where": "day = '01/02/2024'"},
        {"where": "strptime(day, '%d/%m/%Y') >= '2024-02-01'"},
        {"where": "day >= '2024-02-01'", "date": "day", "date_format": "%d/%m/%Y"},
    ):
        assert engine.metrics(path, **options)["n"].to_list() == [1]


def test_late_cells_are_never_rounded(engine, saved):
    start = "key,size,y_true,y_pred,score\n" + "7,0,1,1,0\n" * PAST_THE_SAMPLE
    path = saved(start + "007,0.4,1,1.0,0.7\n")
    assert engine.metrics(path, by="key")["key"].to_list() == ["007", "7"]
    assert engine.metrics(path, where="size > 0")["tp"].item() == 1
    assert engine.metrics(path, score="score", threshold=0.8)["tp"].item() == 0
    with engine.raises(r"0\.7"):
        engine.metrics(saved(start + "7,0,1,0.7,0\n"))


def test_a_late_cell_that_is_no_date(engine, saved):
    path = saved("day,y_true,y_pred\n" + "2024-01-03,1,1\n" * PAST_THE_SAMPLE + "never,1,1\n")
    with engine.raises("'day' holds 'never'.*all_varchar"):
        engine.metrics(path, by="day")
    result = engine.metrics(path, by="day", csv_options={"all_varchar": True})
    assert result["n"].to_list() == [PAST_THE_SAMPLE, 1]


def test_a_json_field_that_first_appears_late(engine, saved):
    path = saved('{"y_pred": 1}\n' * PAST_THE_SAMPLE + '{"y_pred": 1, "y_true": 1}\n', "a.jsonl")
    assert counts(engine.metrics(path)) == (1, 0, 0, 0, PAST_THE_SAMPLE)


def test_json_integers_of_both_signs_and_of_64_bits(engine, saved):
    records = ({"id": 2**64 - 1 - at, "y_true": y, "y_pred": 1} for at, y in enumerate((-1, 1)))
    result = engine.metrics(
        saved(lines(*records), "a.jsonl"), by="id", where="y_true < 0", positive=1
    )
    assert result.select("id", "fp").rows() == [(2**64 - 1, 1)]


def test_read_once_outlives_the_file(saved):
    path = saved("key;day;y_true;note\n1.10;31/01/2024;1;a\n1.1;01/02/2024;0;b\n2;;0;c\n")
    roles = Roles(keys=("key",), labels=("y_true",), dates=("day",), others=False)
    source, options = read_once(path, roles, Options(where="note < 'c'", date_format="%d/%m/%Y"))
    path.unlink()
    for _ in range(2):
        rows = scan(source, roles, options).collect().rows()
        assert rows == [(1, date(2024, 1, 31), "1.10"), (0, date(2024, 2, 1), "1.1")]


@pytest.mark.parametrize(("metric", "column"), [("recall", "y_pred"), ("roc_auc", "score")])
def test_paired_comparison_reads_the_rows_once(saved, monkeypatch, metric, column):
    path = saved(f"model,id,y_true,{column}\na,x,1,1\na,y,0,0\nb,x,1,0\nb,y,0,1\n")
    query = cmsql.compare(path, baseline="a", example="id", metrics=metric)
    monkeypatch.setattr(duckdb, "connect", connect := Mock(wraps=duckdb.connect))
    assert query.collect()["delta"].item() == -1
    assert connect.call_count == 1


def test_scans_leave_no_folder(saved, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert scan(saved("y_true\n1\n"), Roles()).collect().height == 1
    assert not any(scratch.iterdir())
    with scratch_folder() as folder:
        (folder / "spilled").touch()
        discard_drafts()  # as on Ctrl-C
        assert not any(scratch.iterdir())


def test_equal_rows_each_count(engine, saved, tmp_path):
    """The reader merges them, also across spellings and beside files that it does not merge."""
    rows = "a,1,1,x\n" * 3 + "a ,1,1,y\n" + "a,1,0,x\n" * 2 + "a,,,x\n" * 2 + ",,,\n"
    text = saved("site,y_true,y_pred,note\n" + rows)
    pl.DataFrame({"site": "a", "y_true": [0, 0], "y_pred": 0}).write_parquet(tmp_path / "b.parquet")
    assert counts(engine.metrics(text)) == (4, 0, 2, 0, 2)
    assert counts(engine.metrics(text, by="site", confidence=0.9)) == (4, 0, 2, 0, 2)
    assert counts(engine.metrics([text, tmp_path / "b.parquet"], by="site")) == (4, 0, 2, 2, 2)
    assert engine.matrix(text, by="site")["n"].to_list() == [2, 4, 2]


def test_equal_rows_each_keep_their_weight(engine, saved, tmp_path):
    for weight in (1, 10):
        (tmp_path / f"w={weight}").mkdir()
        saved("y_true,y_pred\n" + "1,1\n" * 3 + "1,0\n", f"w={weight}/preds.csv")
    found = engine.metrics(f"{tmp_path}/*/*.csv", weight="w", metrics="recall")
    assert found.select("tp", "recall").row(0) == (33, 0.75)
    by_label = saved("y_true,y_pred\n" + "1,1\n" * 3 + "2,1\n")
    assert engine.overall_metrics(by_label, weight="y_true")["accuracy"].item() == 0.6


@pytest.mark.parametrize(
    "options",
    [
        {"weight": pl.col("y_true") + 1},
        {"where": pl.int_range(pl.len()) < 2},
        {"by": (pl.int_range(pl.len()) % 2).alias("odd")},
    ],
)
def test_expressions_see_each_of_equal_rows(saved, options):
    text = saved("y_true,y_pred\n" + "1,1\n" * 3 + "0,1\n" * 2)
    found, expected = (cmsql.metrics(rows, **options) for rows in (text, pl.read_csv(text)))
    assert found.collect().equals(expected.collect())


def test_equal_rows_are_still_seen_to_repeat_an_example(engine, saved):
    text = saved("model,id,y_true,y_pred\nold,1,1,1\nnew,1,1,0\nnew,1,1,0\n")
    with engine.raises("more than once"):
        engine.compare(text, baseline="old", example="id")
