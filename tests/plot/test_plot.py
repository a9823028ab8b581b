import subprocess
import sys
from xml.etree import ElementTree

import altair as alt
import polars as pl
import pytest
from engines import ROOT
from samples import predictions
from sklearn import metrics as sk

import cmsql
from cmsql import plot

ROWS = predictions(1, missing=0.03)
CLEAN = predictions(2)
CHARTS = {
    "confusion": lambda by: plot.confusion(cmsql.matrix(ROWS, by=by)),
    "roc": lambda by: plot.roc(cmsql.curve(ROWS, by=by)),
    "precision_recall": lambda by: plot.precision_recall(cmsql.curve(ROWS, by=by)),
    "calibration": lambda by: plot.calibration(cmsql.calibration(ROWS, by=by, confidence=0.9)),
    "trend": lambda by: plot.trend(cmsql.metrics(ROWS, by=by, date="day", confidence=0.9), "f1"),
    "segments": lambda by: plot.segments(cmsql.metrics(ROWS, by=by, slices="device"), "f1"),
}


def points(chart):
    return pl.DataFrame(chart.data["values"], infer_schema_length=None)


def texts(path):
    return [node.text for node in ElementTree.parse(path).findall(".//{*}text")]


@pytest.mark.parametrize("by", [None, "region"])
@pytest.mark.parametrize("name", CHARTS)
def test_charts_are_valid_and_can_be_adapted_and_drawn(name, by, tmp_path):
    chart = CHARTS[name](by).properties(title="Mine")
    assert isinstance(chart | chart, alt.HConcatChart)
    chart.to_dict(validate=True)
    plot.save(chart, tmp_path / "chart.svg")
    drawn = " ".join(filter(None, texts(tmp_path / "chart.svg")))
    assert "Mine" in drawn
    assert ("(missing)" in drawn and "north" in drawn) == bool(by)


def test_the_drawn_curves_enclose_the_areas_of_scikit_learn():
    curve = cmsql.curve(CLEAN)
    roc, steps = points(plot.roc(curve)), points(plot.precision_recall(curve))
    labels = CLEAN["y_true"], CLEAN["score"]
    assert sk.auc(roc["x"], roc["y"]) == pytest.approx(sk.roc_auc_score(*labels))
    area = (steps["x"].diff() * steps["y"]).sum()
    assert area == pytest.approx(sk.average_precision_score(*labels))


def test_a_long_curve_is_thinned():
    rows = predictions(3, rows=50_000).with_columns(score=pl.col("w") + pl.col("y_true"))
    roc = points(plot.roc(cmsql.curve(rows)))
    assert len(roc) < 1000
    expected = sk.roc_auc_score(rows["y_true"], rows["score"])
    assert sk.auc(roc["x"], roc["y"]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("normalize", ["true", "pred", "all"])
def test_a_heat_map_has_every_cell_in_the_order_of_labels(normalize):
    rows, labels = predictions(4, rows=25, classes=4), [2, 0, 3, 1]
    cells = points(
        plot.confusion(cmsql.matrix(rows, labels=labels, weight="w"), normalize=normalize)
    )
    expected = sk.confusion_matrix(
        rows["y_true"], rows["y_pred"], labels=labels, sample_weight=rows["w"], normalize=normalize
    )
    assert cells["share"].to_list() == pytest.approx(expected.ravel())


def test_many_classes_are_cut_to_the_most_confused():
    right = pl.DataFrame({"y_true": range(500), "y_pred": range(500)})
    wrong = pl.DataFrame({"y_true": [7, 7, 7, 300], "y_pred": [412, 412, 412, 2]})
    cells = points(plot.confusion(cmsql.matrix(pl.concat([right, wrong])), top=2))
    assert cells.select("y_true", "y_pred", "share").rows() == [
        *(("7", "7", 0.25), ("7", "412", 0.75)),
        *(("412", "7", 0.0), ("412", "412", 1.0)),
    ]


def test_segments_tell_a_missing_key_from_a_rolled_up_one():
    result = cmsql.metrics(ROWS, by="model", slices=["region", "device"], confidence=0.9)
    drawn = points(plot.segments(result, "recall", color="model"))
    assert set(drawn["segment"]) == {"overall", "north", "south", "east", "(missing)", "0", "1"}
    assert drawn["high"].to_list() == result.collect()["recall_high"].to_list()


def test_classes_and_worst_slices_can_be_drawn_as_segments():
    classes = plot.segments(cmsql.class_metrics(predictions(5, classes=3)), "recall")
    assert points(classes)["segment"].to_list() == ["0", "1", "2"]
    found = cmsql.worst_slices(predictions(5, rows=3000), columns=["region", "device"]).collect()
    assert points(plot.segments(found, "accuracy"))["segment"].to_list() == found["slice"].to_list()


@pytest.mark.parametrize(
    ("given", "drawn"),
    [
        *((text, text) for text in ("<a href='x'>&", "a.b[0]", 'a\\"b', "\\n")),
        ("\x1b\uffff", "\\u001b\\uffff"),
        ("if", "if\u200b"),
        ("constructor", "constructor\u200b"),
        ("\N{CAT}" * 60, "\N{CAT}" * 60),
    ],
    ids=lambda text: ascii(text)[:20],
)
def test_odd_names_and_labels_stay_text(given, drawn, tmp_path):
    rows = pl.DataFrame({given: given, "y_true": [given, "b"], "y_pred": given})
    accuracy = cmsql.overall_metrics(rows, by=given)
    for chart in (
        plot.confusion(cmsql.matrix(rows, by=given)),
        plot.segments(accuracy, "accuracy", color=given),
    ):
        plot.save(chart, tmp_path / "chart.svg")
        assert drawn in texts(tmp_path / "chart.svg")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.roc(cmsql.metrics(ROWS)), "a result of curve with the column 'threshold'"),
        (lambda: plot.trend(cmsql.metrics(ROWS), "f1"), "the column 'period'"),
        (lambda: plot.roc(cmsql.curve(ROWS, by="w")), "a chart can show 60"),
        (lambda: plot.save(plot.roc(cmsql.curve(ROWS)), "chart.gif"), "End it in .html, .png"),
    ],
)
def test_bad_input(draw, message):
    with pytest.raises(cmsql.CmsqlError, match=message):
        draw()


@pytest.mark.parametrize(
    ("command", "name", "start"),
    [
        ("matrix", "a.png", b"\x89PNG"),
        ("curve", "a.svg", b"<svg"),
        ("calibration", "a.html", b"<!"),
    ],
)
def test_commands_save_charts(cli_engine, command, name, start, tmp_path):
    ROWS.write_parquet(tmp_path / "rows.parquet")
    process = cli_engine.start(command, "rows.parquet", "--by=model", "--chart", name, cwd=tmp_path)
    assert process.communicate() == ("", "")
    assert (tmp_path / name).read_bytes().startswith(start)


def test_without_the_extra_import_works_and_the_error_says_what_to_install():
    script = """if True:
        import sys
        sys.modules.update(altair=None, jinja2=None, vl_convert=None)
        import cmsql, polars
        rows = polars.DataFrame({"y_true": [1], "y_pred": [1]})
        for call in (lambda: cmsql.plot.confusion(cmsql.matrix(rows)), lambda: cmsql.report(rows)):
            try:
                call()
            except cmsql.CmsqlError as error:
                print(error)
    """
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert printed.count('pip install ".[report]"') == 2
