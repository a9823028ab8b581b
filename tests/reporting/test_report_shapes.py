"""Predictions as they are saved give the report that tidy ones do."""

import numpy as np
import polars as pl
import pytest
from samples import label_sets
from sklearn import metrics as sk

import cmsql
from cmsql.cli import synthetic

ROWS = synthetic.predictions().filter(pl.col("example") % 8 == 0).drop("day", "device")
ONE = ROWS.filter(model="v1").drop("model")


def test_files_for_each_model_with_the_truth_apart_and_odd_layouts(tmp_path):
    ids = {"high": pl.col("example") // 100, "low": pl.col("example") % 100}
    rows = ROWS.drop("score").with_columns(**ids)
    for (model,), part in rows.group_by("model"):
        guesses = part.select(*ids, "y_pred")
        guesses.write_csv(tmp_path / f"{model}.csv", include_header=False)
    truth = rows.filter(model="v1").select(*ids, "y_true", about=pl.struct("region"))
    made = cmsql.report(
        tmp_path / "*.csv",
        csv_options={"header": False, "names": [*ids, "y_pred"]},
        filename=True,
        derive={"model": "right(filename, 6)[:2]"},
        truth=truth,
        example=list(ids),
        slices="about.region",
    )
    expected = cmsql.report(ROWS.drop("score"))
    assert made.markdown.partition("## Metrics")[2] == expected.markdown.partition("## Metrics")[2]
    assert "By about.region" in made.html


def test_a_named_y_pred_or_score_gives_the_predictions_as_in_check():
    rows = ONE.with_columns(other=1 - pl.col("y_pred"), y_pred=pl.lit(1))
    for options, guess in (
        ({}, rows["y_pred"]),
        ({"score": "score"}, rows["score"] >= 0.5),
        ({"score": "score", "y_pred": "other"}, rows["other"]),
    ):
        made = cmsql.report(rows, metrics="recall", rules="recall >= 2", **options)
        recall = sk.recall_score(rows["y_true"], guess)
        assert f": {recall:.4g} is too low" in made.findings[0]
        assert made.findings[1].startswith(f"recall is {recall:.3f}")


@pytest.mark.parametrize("as_list", [True, False])
def test_class_probabilities_give_labels_curves_and_the_top_label_error(as_list):
    rng = np.random.default_rng(5)
    scores = rng.dirichlet([1, 1, 1], 600)
    truth = np.where(rng.random(600) < 0.8, scores.argmax(1), rng.integers(3, size=600))
    columns = {"score": scores} if as_list else {f"p{at}": scores[:, at] for at in range(3)}
    rows = pl.DataFrame({"y_true": truth, **columns})
    made = cmsql.report(rows, **{} if as_list else {"score": list(columns)})
    assert made.findings[0].startswith(f"accuracy is {(truth == scores.argmax(1)).mean():.3f}")
    top, is_right = scores.max(1), truth == scores.argmax(1)
    error = np.abs(np.bincount((top * 10).astype(int), is_right - top)).sum() / 600
    for value in (error, sk.roc_auc_score(truth, scores, multi_class="ovr")):
        assert f"| {value:.3f} " in made.markdown
    assert all(f"<figcaption>{title}<" in made.html for title in ("ROC", "Calibration"))


def test_models_are_compared_by_their_class_probabilities():
    rng = np.random.default_rng(6)
    good, truth = rng.dirichlet([1, 1, 1], 300), rng.integers(3, size=300)
    better = (good + np.eye(3)[truth] / 2) / 1.5
    rows = pl.DataFrame({"y_true": truth, "old": good, "new": better})
    old, new = (sk.roc_auc_score(truth, each, multi_class="ovr") for each in (good, better))
    first = cmsql.report(rows, models=["old", "new"], metrics="roc_auc_macro").findings[0]
    assert first.startswith(
        f"new is better than old on roc_auc_macro. The difference is {new - old:+.3f}"
    )


def test_multilabel_differences_and_worst_slices():
    (truth, guess, _), lists, _ = label_sets(3)
    rows = lists.select("y_true", "y_pred").with_row_index("id")
    rows = rows.with_columns(site=pl.when(pl.col("id") % 2 == 0).then(1).otherwise(2))
    mended = rows.with_columns(y_pred=pl.when(site=1).then("y_true").otherwise("y_pred"))
    both = pl.concat([rows.with_columns(model=pl.lit("a")), mended.with_columns(model=pl.lit("b"))])
    better = guess.copy()
    better[::2] = truth[::2]
    old, new = (sk.f1_score(truth, each, average="micro") for each in (guess, better))
    findings = cmsql.report(both).findings
    assert findings[0].startswith(
        f"b is better than a on f1_micro. The difference is {new - old:+.3f}"
    )
    assert findings[1].startswith("b is weak where site = 2.")


def test_labels_name_the_places_of_indicator_vectors():
    (truth, guess, _), _, _ = label_sets(3)
    made = cmsql.report(pl.DataFrame({"y_true": truth, "y_pred": guess}), labels=list("wxyz"))
    each = sk.f1_score(truth, guess, average=None)
    weakest = f"The weakest class is {'wxyz'[each.argmin()]}. Its f1 is {each.min():.3f}"
    assert made.findings[1].startswith(weakest)


def test_long_form_gives_the_findings_of_lists():
    _, lists, long = label_sets(3)

    def findings(rows, **options):
        rows = rows.with_columns(site=pl.col("id") % 2)
        mended = rows.with_columns(y_pred=pl.when(site=0).then("y_true").otherwise("y_pred"))
        both = pl.concat([rows.with_columns(model=1), mended.with_columns(model=2)])
        return cmsql.report(both, example="id", metrics="f1_micro", **options).findings

    of_lists = findings(lists.select("y_true", "y_pred").with_row_index("id"))
    assert of_lists[1].startswith("2 is weak where site = 1.")
    assert (
        findings(long.select("id", "tag", pl.col("y_true", "y_pred").cast(int)), label="tag")
        == of_lists
    )


def test_a_score_for_each_of_two_classes_is_a_binary_task():
    rows, expected = ONE.drop("y_pred"), cmsql.report(ONE).markdown.partition("## Metrics")[2]
    wide = rows.select("y_true", p1="score", p0=1 - pl.col("score"))
    lists = wide.select("y_true", score=pl.concat_list("p0", "p1"))
    for made in (cmsql.report(wide, score=["p0", "p1"]), cmsql.report(lists)):
        assert made.markdown.partition("## Metrics")[2] == expected


def test_one_of_several_classes_against_the_rest():
    scores = np.random.default_rng(2).dirichlet([1, 1, 1], 300)
    truth = np.array(list("abc"))[(scores + np.random.default_rng(3).random((300, 3))).argmax(1)]
    rows = pl.DataFrame({"y_true": truth, "score": scores})
    made = cmsql.report(rows, labels=list("abc"), positive="c")
    assert made.findings[0].startswith(
        f"f1 is {sk.f1_score(truth == 'c', scores.argmax(1) == 2):.3f}"
    )
    assert f"| {sk.roc_auc_score(truth == 'c', scores[:, 2]):.3f} (" in made.markdown


def test_a_text_file_is_parsed_once_and_may_then_go(tmp_path):
    ROWS.write_csv(path := tmp_path / "rows.csv")
    options = {"rules": "recall > 0.5", "derive": {"north": "region = 'north'"}}
    made = cmsql.report(path, progress=lambda step: step == "Counting" and path.unlink(), **options)
    assert made.findings == cmsql.report(ROWS, **options).findings


def test_a_word_after_many_labels_of_0_and_1_is_a_class(tmp_path):
    (path := tmp_path / "rows.csv").write_text(
        "y_true,y_pred\n" + "0,0\n1,1\n" * 15_000 + "cat,1\n"
    )
    assert cmsql.report(path).findings[1].startswith("The weakest class is cat.")


def test_the_largest_pages_stay_under_3_mb():
    rng, size = np.random.default_rng(1), 60_000
    scores = rng.dirichlet(np.ones(12), size)
    rows = pl.DataFrame(
        {
            "y_true": np.where(
                rng.random(size) < 0.5, scores.argmax(1), rng.integers(12, size=size)
            ),
            "score": scores,
            **{name: rng.integers(n, size=size) for name, n in (("run", 10), ("shop", 600))},
            "at": rng.integers(400, size=size).astype("datetime64[h]").astype("datetime64[us]"),
        }
    )
    made = cmsql.report(rows, by="run", slices="shop", every="1h")
    assert len(made.html.encode()) < 3_000_000
    assert "Of 400 periods, trends show the last 300." in made.html


def test_operating_points_are_the_best_of_scikit_learns_curve():
    precision, recall, thresholds = sk.precision_recall_curve(ONE["y_true"], ONE["score"])
    at = np.where(precision[:-1] >= 0.9, recall[:-1] + precision[:-1] * 1e-9, -1).argmax()
    alerts = (ONE["score"] >= thresholds[at]).sum()
    row = f">precision of 0.9 or more<td>{thresholds[at]:.6g}<td>{alerts}<"
    assert row in cmsql.report(ONE).html


@pytest.mark.parametrize(("values", "other"), [("y_pred", "score"), ("score", "y_pred")])
def test_a_column_for_each_model(values, other):
    long = ROWS.drop(other)
    wide = long.pivot("model", values=values).drop("example")
    made, expected = cmsql.report(wide, models=["v1", "v2", "v3"]), cmsql.report(long)
    assert made.markdown == expected.markdown


def test_models_of_class_probabilities_beside_a_column_called_score():
    right, wrong = [[0.9, 0.1], [0.2, 0.8]], [[0.9, 0.1], [0.6, 0.4]]
    rows = pl.DataFrame({"y_true": ["a", "b"], "old": wrong, "new": right, "score": [0.3, 0.1]})
    made = cmsql.report(rows, models=["old", "new"], labels=["a", "b"], metrics="accuracy")
    assert "| new | accuracy | unclear | 0.500 | 1.000 |" in made.markdown
