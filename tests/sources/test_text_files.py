"""Text files as people save them give the rows of a clean file, or a message, in both engines."""

import gzip
import random
from datetime import date, datetime

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from reading import ERRORS, Reader

from cmsql.errors import CmsqlError
from cmsql.sources import Roles, scan

CLEAN = """\
model,day,y_true,y_pred,score,weight
a,2024-01-02,1,0,0.25,1200.5
b c,2024-01-13,0,0,0.75,2
é,2024-02-03,1,1,0.5,1.25
"""
ROWS = pl.DataFrame(
    {
        "model": ["a", "b c", "é"],
        "day": [date(2024, 1, 2), date(2024, 1, 13), date(2024, 2, 3)],
        "y_true": [1, 0, 1],
        "y_pred": [0, 0, 1],
        "score": [0.25, 0.75, 0.5],
        "weight": [1200.5, 2.0, 1.25],
    }
)
LABELS = ["y_true", "y_pred"]
ROLES = {"keys": ["model"], "dates": ["day"], "labels": LABELS, "numbers": ["score", "weight"]}
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
PAST_THE_SAMPLE = 25_000


@pytest.fixture(scope="module", params=["polars", "duckdb"])
def read(request):
    return Reader(request.param)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="preds.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


MESSY = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "title": "Churn model, March\n\n" + CLEAN,
    "title padded by a spreadsheet": "Churn model,,,,,\n,,,,,\n" + CLEAN,
    "export details": "# Exported: today\n# By: nightly\n" + CLEAN,
    "blank lines": CLEAN.replace("\n", "\n\n"),
    "line of spaces": CLEAN.replace("\nb c", "\n   \nb c"),
    "rows of separators": CLEAN + ",,,,,\n,,,,,\n",
    "header in capitals": HEADER.upper() + "\n" + BODY,
    "header with spaces": HEADER.replace(",", " , ") + " \n" + BODY,
    "space after separators": CLEAN.replace(",", ", "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "decimal commas": EUROPEAN,
    "decimal comma with three places": EUROPEAN.replace("1,25", "1,250"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "thousands points": EUROPEAN.replace("1200,5", "1.200,5"),
    "thousands spaces": EUROPEAN.replace("1200,5", "1\u00a0200,5"),
    "spaces around a key": CLEAN.replace("b c", " b c "),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("kind", MESSY)
def test_messy_file_equals_the_clean_one(read, saved, kind):
    assert_frame_equal(read(saved(MESSY[kind]), **ROLES).select(ROWS.columns), ROWS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("PREDS.CSV", CLEAN),
        ("preds.tsv.gz", gzip.compress(MESSY["tabs"].encode())),
        ("preds.jsonl", ROWS.write_ndjson()),
        ("preds.ndjson.gz", gzip.compress(ROWS.write_ndjson().encode())),
        ("it's {0} [v2] 模型/preds.csv", CLEAN),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_formats_and_names(read, saved, name, content):
    assert_frame_equal(read(saved(content, name), **ROLES), ROWS)


REFUSED = {
    "day and month": (CLEAN.replace("2024-01-02", "02/01/2024"), "'02/01/2024'.*date_format"),
    "two-digit years": (CLEAN.replace("2024-", "24-"), "'24-01-02'.*date_format"),
    "date as serial number": (CLEAN.replace("2024-01-02", "45293"), "'45293'.*date_format"),
    "latin-1": (CLEAN.encode("latin-1"), "(?s)(?i)not utf-8.*encoding"),
    "utf-16": (CLEAN.encode("utf-16"), "(?s)(?i)not utf-8.*encoding"),
    "word for a number": (CLEAN.replace("0.75", "high"), "'score' holds 'high'"),
    "comma of either kind": (CLEAN.replace("1200.5", '"1,200"'), "'weight' holds '1,200'"),
    "point among decimal commas": (EUROPEAN.replace("1200,5", "1.200"), "'weight' holds '1.200'"),
    "unquoted decimal comma": (CLEAN.replace("0.75", "0,75"), "preds.csv.*not fit its header"),
    "two files joined": (CLEAN + CLEAN, "preds.csv.*repeats its header"),
    "totals": (CLEAN + "Total,,2,1,1.5,1203.75\n", "preds.csv.*totals"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_doubtful_file_gets_a_message(read, saved, kind):
    content, message = REFUSED[kind]
    with pytest.raises(ERRORS, match=message):
        read(saved(content), **ROLES)


@pytest.mark.parametrize("column", ["weight", "y_true"])
def test_missing_column(engine, saved, column):
    with engine.raises(column):
        engine.metrics(saved(CLEAN.replace(column, "other")), weight="weight")


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "UTF-16"])
def test_encoding(read, saved, encoding):
    assert_frame_equal(read(saved(CLEAN.encode(encoding)), **ROLES, encoding=encoding), ROWS)


def test_unknown_encoding(read, saved):
    with pytest.raises(ERRORS, match="Unknown encoding 'klingon'"):
        read(saved(CLEAN), encoding="klingon")


@pytest.mark.parametrize(
    ("truths", "predictions", "expected"),
    [
        ("True FALSE", "yes no", [(True, True), (False, False)]),
        ("1 0", "TRUE false", [(1, True), (0, False)]),
        ("1 NA", "1.0 0.0", [(1, 1.0), (None, 0.0)]),
        ("yes no", "maybe no", [("yes", "maybe"), ("no", "no")]),
        ("3+ 2", "1 2", [("3+", "1"), ("2", "2")]),
        ("007 7", "7 7", [("007", "7"), ("7", "7")]),
        ("NA None", "NA EU", [("NA", "NA"), ("None", "EU")]),
        (" ", "1 0", [(None, "1"), (None, "0")]),
        ("NA NA", "yes no", [(None, "yes"), (None, "no")]),
        ("1 0", " ", [("1", None), ("0", None)]),
        ("1.0 2.0 NA", "1 no 2", [("1", "1"), ("2", "no"), (None, "2")]),
        ("1.0 2.0", "1.0 x", [("1.0", "1.0"), ("2.0", "x")]),
        (" ", "cat dog", [(None, "cat"), (None, "dog")]),
    ],
)
def test_labels_are_typed_together(read, saved, truths, predictions, expected):
    pairs = zip(truths.split(" "), predictions.split(" "), strict=True)
    rows = read(saved("y_true,y_pred\n" + "".join(f"{a},{b}\n" for a, b in pairs)), labels=LABELS)
    assert repr(rows.rows()) == repr(expected)
    assert (rows.dtypes[0] == pl.String) == (rows.dtypes[1] == pl.String)


@pytest.mark.parametrize(
    "content",
    [
        "y_true, y_pred\nTrue, no\nNA, yes\n",
        "y_true, y_pred\nTrue,no\nNA,yes\n",
        'note, y_pred, y_true\n"a,b", no, True\nc, yes, NA\n',
    ],
)
def test_booleans_after_a_space(read, saved, content):
    assert read(saved(content), labels=LABELS)[LABELS].rows() == [(True, False), (None, True)]


def test_words_against_numbers_are_refused(read, saved):
    with pytest.raises(ERRORS, match=r"'y_true' holds 'cat'.*VARCHAR.*'y_pred' are BIGINT"):
        read(saved("y_true,y_pred\ncat,0\ndog,1\n"), labels=LABELS)


@pytest.mark.parametrize(
    "keys",
    [["007", "7"], ["1.1", "1.10"], ["NO", "no"], ["NA", "EU"], ["#1", "'a'"], [10, 9]],
    ids=str,
)
def test_keys_keep_their_values(read, saved, keys):
    path = saved("key,y_true\n" + "".join(f"{key},1\n" for key in keys))
    assert read(path, keys=["key"], labels=["y_true"])["key"].to_list() == keys


@pytest.mark.parametrize("separator", [";", "\t"])
def test_more_commas_than_separators(read, saved, separator):
    path = saved("note;y_true\na,b,c;1\nd,e,f;0\n".replace(";", separator))
    assert read(path, labels=["y_true"]).rows() == [("a,b,c", 1), ("d,e,f", 0)]


def test_directory_of_csv_files(read, saved, tmp_path):
    if read.connection and duckdb.__version__.startswith("1."):
        pytest.skip("needs allow_empty")
    for name in ("a.csv", "b.csv"):
        saved(CLEAN, name)
    saved("", "_SUCCESS")
    assert_frame_equal(read(tmp_path, **ROLES), pl.concat([ROWS, ROWS]))


def test_a_changed_file_is_never_cast_to_its_old_types(saved):
    before = scan(saved("score\n0\n1"), Roles())
    path = saved("score\n0.75")
    assert scan(path, Roles()).collect().item() == 0.75
    with pytest.raises(CmsqlError, match=r"'score' holds '0\.75'"):
        before.collect()


def test_missing_numbers(read, saved):
    path = saved("y_true,score,weight\n1,NA,\n0,,\n1,#N/A,\n0,0.5,\n")
    rows = read(path, labels=["y_true"], numbers=["score", "weight"])
    assert rows["score"].to_list() == [None, None, None, 0.5]
    assert (rows["weight"].dtype, rows["weight"].null_count()) == (pl.Float64, 4)


def test_types_that_change_late(read, saved):
    path = saved(
        "key,y_true,y_pred,score,other\n" + "7,1,1,0,0\n" * PAST_THE_SAMPLE + "007,x,1,0.7,0.7\n"
    )
    rows = read(path, keys=["key"], labels=LABELS, numbers=["score"])
    assert sorted(rows.unique().rows()) == [("007", "x", "1", 0.7, 0.7), ("7", "1", "1", 0.0, 0.0)]


def test_extra_cell_late_is_not_dropped(read, saved):
    path = saved("y_true,score\n" + "1,0.5\n" * PAST_THE_SAMPLE + "1,0,7\n")
    with pytest.raises(ERRORS, match=r"preds\.csv"):
        read(path, labels=["y_true"], numbers=["score"])


@pytest.mark.parametrize(
    ("written", "date_format", "expected"),
    [
        ("02/01/2024", "%d/%m/%Y", date(2024, 1, 2)),
        ("02/01/2024", "%m/%d/%Y", date(2024, 2, 1)),
        ("02-01-24", "%d-%m-%y", date(2024, 1, 2)),
        ("2.1.2024 13:05", "%d.%m.%Y %H:%M", datetime(2024, 1, 2, 13, 5)),
        ("2024-01-02 13:05:00", None, datetime(2024, 1, 2, 13, 5)),
        ("2024/01/02", None, "2024-01-02"),
        ("20240102", None, "2024-01-02"),
        ("2 Jan 2024", None, "2024-01-02"),
        ("2024-01-02T13:05:00+02:00", None, "2024-01-02T13:05:00+02:00"),
    ],
)
def test_dates(read, saved, written, date_format, expected):
    files = [saved(f"y,day\n1,{written}\n"), saved(f'{{"y": 1, "day": "{written}"}}', "a.jsonl")]
    from_csv, from_json = (read(file, dates=["day"], date_format=date_format) for file in files)
    assert from_csv["day"].item() == expected
    assert str(from_json["day"].item()) == str(expected)


def test_files_are_combined_by_name(read, saved, tmp_path):
    saved("y_true,y_pred,score\n1,0,1\n", "day=007/a.csv")
    saved("SCORE;y_pred;y_true;note\n0,5;1;;x\n", "day=7/b.csv")
    saved("y_true,y_pred,score\n1,1,1\n", "day=7/.ipynb_checkpoints/b.csv")
    rows = read(tmp_path / "**" / "*.csv", keys=["day"], labels=LABELS, numbers=["score"])
    assert sorted(rows.select("day", *LABELS, "score").rows()) == [
        ("007", 1, 0, 1.0),
        ("7", None, 1, 0.5),
    ]


def test_file_whose_header_is_not_found_is_not_read_as_missing_rows(read, saved):
    files = [saved(CLEAN, "a.csv"), saved(MESSY["title padded by a spreadsheet"], "b.csv")]
    with pytest.raises(ERRORS, match=r"b\.csv.*not fit its header"):
        read(files, **ROLES)


def test_where_sees_typed_columns_that_were_not_asked_for(read, saved):
    path = saved(CLEAN.replace("0.75", "NA"))
    rows = read(path, labels=LABELS, where="score > 0.3 AND day >= '2024-01-10' -- recent")
    assert rows["model"].to_list() == ["é"]


def test_json_columns_of_mixed_or_no_values(read, saved):
    path = saved(
        '{"key": 7, "y_true": null, "y_pred": 1, "score": "NA", "weight": null, "tags": ["a"]}\n'
        '{"key": "007", "y_pred": 0, "score": 0.5, "tags": []}\n',
        "preds.jsonl",
    )
    rows = read(path, keys=["key"], labels=LABELS, numbers=["score", "weight"])
    assert rows.rows() == [("7", None, 1, None, None, ["a"]), ("007", None, 0, 0.5, None, [])]
    assert rows.dtypes[1:5] == [pl.Int64, pl.Int64, pl.Float64, pl.Float64]
    assert read(path, labels=["tags"])["tags"].dtype == pl.List(pl.String)


def test_frame_can_be_collected_again_and_used_twice_in_a_plan(saved):
    frame = scan(saved(CLEAN), Roles(labels=("y_true", "y_pred")))
    both = frame.filter(pl.col("score") > 0.3).join(frame.select("model", "y_pred"), on="model")
    for _ in range(2):
        assert sorted(both.collect()["model"]) == ["b c", "é"]
    assert frame.select(pl.len()).collect().item() == 3
    assert frame.head(1).collect().height == 1
    assert frame.sort("score").head(1).collect()["model"].item() == "a"


def test_python_messages(saved):
    with pytest.raises(CmsqlError, match=r"Unknown column 'modle'\. Did you mean 'model'"):
        scan(saved(MESSY["title padded by a spreadsheet"]), Roles(("modle",), ("y_true",)))
    with pytest.raises(CmsqlError, match=r"preds\.csv' is empty"):
        scan(saved(""), Roles(labels=("y_true",)))
    with pytest.raises(CmsqlError, match=r"preds\.csv.*mixed line ends"):
        scan(saved(CLEAN.replace("\n", "\r\n", 2)), Roles(labels=("y_true",)))


SAMPLES = {
    "binary": (
        "metrics",
        {"by": "store", "score": "score", "weight": "weight", "positive": "yes"},
        "Export;;;\r\n;;;\r\nStore ;Y_TRUE;Score;Weight\r\n"
        "007;yes;0,9;1,5\r\n7;No;0,5;2\r\n\r\n7;TRUE;NA;1\r\n",
        {"store": ["007", "7"], "n_missing": [0, 1], "tp": [1.5, 0], "fp": [0, 2]},
    ),
    "multiclass": (
        "matrix",
        {},
        "\ufeffy_true\ty_pred\nyes\tmaybe\nno\tno\nno\tno\n",
        {"y_true": ["no", "yes"], "y_pred": ["no", "maybe"], "n": [2, 1]},
    ),
    "dated": (
        "metrics",
        {"date": "day", "timezone": "America/New_York"},
        "day,y_true,y_pred\n2024/01/02,,True\n2024/01/03,,False\n",
        {"period": [date(2024, 1, 2), date(2024, 1, 3)], "n_missing": [1, 1]},
    ),
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_messy_sample_through_each_door(door, saved, sample):
    function, options, content, expected = SAMPLES[sample]
    result = door.call(function, saved(content), **options)
    assert result.select(*expected).to_dict(as_series=False) == expected


def test_labels_that_differ_only_in_case_and_spaces(engine, saved):
    with engine.raises("case"):
        engine.matrix(saved("y_true,y_pred\ncat,Cat\ndog,dog \n"))


def test_json_label_lists_that_are_all_empty(engine, saved):
    path = saved('{"y_true": ["a"], "y_pred": []}', "preds.jsonl")
    assert engine.class_metrics(path).select("label", "fn").rows() == [("a", 1)]


@pytest.mark.parametrize("seed", range(8))
def test_any_dialect_gives_back_the_rows_that_were_written(read, saved, seed):
    chance = random.Random(seed)
    texts = ["007", "7", "NA", "a,b", "a;b", 'say "hi"', "two\nlines", "#1", "it's", "猫"]
    rows = pl.DataFrame(
        {
            "key": chance.choices(texts, k=40),
            "y_true": chance.choices([*texts, None], k=40),
            "y_pred": chance.choices(texts, k=40),
            "score": [chance.choice([None, round(chance.uniform(0, 3), 3)]) for _ in range(40)],
        }
    )
    separator, line_end = chance.choice(",;\t|"), chance.choice(["\n", "\r\n"])
    content = rows.select(chance.sample(rows.columns, 4)).write_csv(
        separator=separator,
        decimal_comma=separator != "," and chance.random() < 0.5,
        line_terminator=line_end,
        quote_style=chance.choice(["necessary", "non_numeric"]),
    )
    title = chance.choice(["", "Title", "Title" + separator * 3])
    content = title + line_end + content if title else content
    found = read(saved(content), keys=["key"], labels=LABELS, numbers=["score"])
    assert_frame_equal(found, rows, check_column_order=False, check_exact=True)
