import shutil
import subprocess
import sys
from datetime import date, datetime
from xml.etree import ElementTree

import altair as alt
import polars as pl
import pytest
from engines import ROOT
from samples import predictions
from sklearn import metrics as sk
from statsmodels.stats.proportion import proportion_confint

import cmsql
from cmsql import plot

ROWS = predictions(1, missing=0.03)
CLEAN = predictions(2)
CHARTS = {
    "confusion": lambda by: plot.confusion(cmsql.matrix(ROWS, by=by)),
    "roc": lambda by: plot.roc(cmsql.curve(ROWS, by=by)),
    "precision_recall": lambda by: plot.precision_recall(cmsql.curve(ROWS, by=by)),
    "decision_curve": lambda by: plot.decision_curve(cmsql.curve(ROWS, by=by)),
    "gains": lambda by: plot.gains(cmsql.gains(ROWS, by=by, confidence=0.9)),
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


def test_a_decision_curve_takes_each_threshold_as_the_risk():
    rows = pl.DataFrame({"y_true": [1, 0, 1, 0, 0], "score": [0.9, 0.6, 0.3, 0.1, 0.1]})
    drawn = points(plot.decision_curve(cmsql.curve(rows, thresholds=[0.2, 0.5, 1])))
    expected = [(0.5, (1 - 1) / 5, (2 - 3) / 5), (0.2, (2 - 1 / 4) / 5, (2 - 3 / 4) / 5)]
    assert drawn["x", "y", "everyone"].rows() == [pytest.approx(row) for row in expected]


@pytest.mark.parametrize(
    ("every", "periods", "runs"),
    [
        ("1d", [date(2024, 3, day) for day in (1, 2, 4, 6, 7)], [1, 1, 2, 3, 3]),
        ("1w", [date(2024, 3, day) for day in (4, 11, 25)], [1, 1, 2]),
        ("1mo", [date(2024, month, 1) for month in (1, 2, 3, 5)], [1, 1, 1, 2]),
        ("1h", [datetime(2024, 3, 1, hour) for hour in (1, 3, 4)], [1, 2, 2]),
    ],
)
def test_a_trend_breaks_at_periods_without_data(every, periods, runs):
    rows = pl.DataFrame({"day": periods}).with_columns(y_true=1, y_pred=1)
    chart = plot.trend(cmsql.metrics(rows, date="day", every=every), "f1")
    assert points(chart)["run"].to_list() == runs


def test_a_trend_breaks_at_an_undefined_value_and_takes_the_length_of_a_period():
    firsts = pl.DataFrame({"day": [date(2024, month, 1) for month in (1, 2, 3, 4)]})
    result = cmsql.metrics(
        firsts.with_columns(y_true=pl.Series([1, 1, 0, 1]), y_pred=1), date="day"
    )
    assert points(plot.trend(result, "recall"))["is_alone"].to_list() == [False, False, True]
    assert points(plot.trend(result, "recall", every="1d"))["is_alone"].all()


def test_long_labels_are_not_cut_to_the_same_text(tmp_path):
    names = [f"{'a long start ' * 4}{part} {'and end ' * 9}{end}" for part in "xy" for end in "12"]
    rows = pl.DataFrame({"name": names, "y_true": names, "y_pred": names})
    accuracy = cmsql.overall_metrics(rows, by="name")
    for chart in (
        plot.confusion(cmsql.matrix(rows)),
        plot.segments(accuracy, "accuracy"),
        plot.segments(accuracy, "accuracy", color="name"),
    ):
        plot.save(chart, tmp_path / "chart.svg")
        drawn = {text for text in texts(tmp_path / "chart.svg") if "a long" in (text or "")}
        assert len(drawn) == 4
        assert max(map(len, drawn)) < 36


@pytest.fixture(scope="module")
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=quiet).new_page(offline=True)


def tooltip_near(page, chart, place, path):
    """The lines of the tooltip a few pixels from the point at `place`."""
    plot.save(chart, path)
    page.goto(path.as_uri())
    box = page.locator(".mark-symbol.role-mark").last.locator("path").nth(place).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2 + 1, box["y"] + box["height"] / 2 + 9)
    rows = page.locator("#vg-tooltip-element.visible tr")
    rows.first.wait_for()
    return dict(map(str.strip, text.split("\t")) for text in rows.all_inner_texts())


def test_a_curves_tooltip_shows_the_nearest_point_and_its_threshold(page, tmp_path):
    rows = pl.DataFrame({"y_true": [1, 0, 1, 1, 0], "score": [0.9, 0.8, 0.7, 0.2, 0.1]})
    rows = rows.cast({"score": pl.Float32}).with_columns(model=pl.lit("</script><b>"))
    curve = cmsql.curve(rows, by="model", metrics="tpr", confidence=0.95)
    low, high = proportion_confint(2, 3, method="wilson")
    assert tooltip_near(page, plot.roc(curve), 2, tmp_path / "chart.html") == {
        "Group": "</script><b>",
        "Threshold": "0.7",
        "Recall": f"0.667 ({low:.3f} to {high:.3f})",
        "False positive rate": "0.500",
    }


def test_a_long_trends_tooltip_shows_the_nearest_hour(page, tmp_path):
    hours = pl.datetime_range(datetime(2024, 3, 1), datetime(2024, 3, 3), "1h", eager=True)
    rows = pl.DataFrame({"time": hours}).with_columns(y_true=1, y_pred=pl.int_range(pl.len()) % 2)
    result = cmsql.metrics(rows, date="time", every="1h", timezone="Asia/Tokyo")
    assert tooltip_near(page, plot.trend(result, "recall"), 31, tmp_path / "chart.html") == {
        "Period": "2024-03-02 16:00",
        "Value": "1.000",
        "Examples": "1",
        "Missing": "0",
    }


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
        ("gains", "a.svg", b"<svg"),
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
