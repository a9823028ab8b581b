"""Seeded property tests against scikit-learn."""

import numpy as np
import pytest
from samples import label_sets, predictions
from sklearn import metrics as sk

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SCORERS = {
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "jaccard": sk.jaccard_score,
}
AVERAGES = ["macro", "micro", "weighted"]
weights = pytest.mark.parametrize("weight", [None, "w"])


def groups(rows, result, weight):
    """Each row of a result by model and region, with scikit-learn's arguments for it."""
    assert len(result) == rows.n_unique(["model", "region"])
    for row in result.iter_rows(named=True):
        part = rows.filter(model=row["model"], region=row["region"])
        yield row, (part["y_true"], part["y_pred"]), {"sample_weight": weight and part[weight]}


@weights
def test_binary_metrics(engine, weight):
    rows = predictions(0)
    scorers = SCORERS | {
        "accuracy": sk.accuracy_score,
        "balanced_accuracy": sk.balanced_accuracy_score,
        "mcc": sk.matthews_corrcoef,
        "kappa": sk.cohen_kappa_score,
        "fbeta": lambda *pair, **given: sk.fbeta_score(*pair, beta=0.5, **given),
    }
    result = engine.metrics(
        rows, by=["model", "region"], weight=weight, metrics=[*scorers], beta=0.5
    )
    for row, pair, given in groups(rows, result, weight):
        counts = sk.confusion_matrix(*pair, **given).ravel()
        assert [row[name] for name in ("tn", "fp", "fn", "tp")] == pytest.approx(counts)
        for name, scorer in scorers.items():
            assert row[name] == pytest.approx(scorer(*pair, **given)), name


@weights
@pytest.mark.parametrize("labels", [None, [5, 0, 3, 1, 11]])
@pytest.mark.parametrize("zero_division", [None, 1])
def test_averages(engine, weight, labels, zero_division):
    # Small groups, so that some classes are never predicted or never true.
    rows = predictions(1, rows=130, classes=7)
    names = [f"{name}_{average}" for name in SCORERS for average in AVERAGES]
    options = {"weight": weight, "labels": labels, "zero_division": zero_division}
    result = engine.overall_metrics(rows, by=["model", "region"], metrics=names, **options)
    for row, pair, given in groups(rows, result, weight):
        for name in names:
            scorer, average = name.split("_")
            expected = SCORERS[scorer](
                *pair, average=average, labels=labels, zero_division=zero_division or 0, **given
            )
            assert row[name] == pytest.approx(expected), name


def test_skip_undefined(engine):
    rows = predictions(2, rows=130, classes=7)
    names = ["precision_macro", "recall_macro", "precision_weighted"]
    result = engine.overall_metrics(
        rows, by=["model", "region"], metrics=names, skip_undefined=True
    )
    for row, pair, _ in groups(rows, result, None):
        for name in names:
            scorer, average = name.split("_")
            expected = SCORERS[scorer](*pair, average=average, zero_division=np.nan)
            assert row[name] == pytest.approx(expected), name


@weights
def test_whole_matrix_metrics(engine, weight):
    rows = predictions(3, rows=150, classes=6)
    scorers = {
        "accuracy": sk.accuracy_score,
        "balanced_accuracy": sk.balanced_accuracy_score,
        "hamming_loss": sk.hamming_loss,
        "mcc": sk.matthews_corrcoef,
        "kappa": sk.cohen_kappa_score,
        "kappa_linear": lambda *a, **k: sk.cohen_kappa_score(*a, weights="linear", **k),
        "kappa_quadratic": lambda *a, **k: sk.cohen_kappa_score(*a, weights="quadratic", **k),
    }
    result = engine.overall_metrics(rows, by=["model", "region"], weight=weight, metrics=[*scorers])
    for row, pair, given in groups(rows, result, weight):
        for name, scorer in scorers.items():
            assert row[name] == pytest.approx(scorer(*pair, **given)), name


@weights
@pytest.mark.parametrize("labels", [None, [3, 9, 0]])
def test_class_counts(engine, weight, labels):
    rows = predictions(4, classes=5)
    result = engine.class_metrics(rows, weight=weight, labels=labels)
    expected = sk.multilabel_confusion_matrix(
        rows["y_true"], rows["y_pred"], labels=labels, sample_weight=weight and rows[weight]
    )
    assert result["label"].to_list() == (labels or [0, 1, 2, 3, 4])
    np.testing.assert_allclose(result["tn", "fp", "fn", "tp"], expected.reshape(-1, 4), atol=1e-9)


@weights
@pytest.mark.parametrize("normalize", ["true", "pred", "all"])
def test_matrix(engine, weight, normalize):
    rows, labels = predictions(5, classes=5), [3, 1, 4]
    result = engine.matrix(rows, weight=weight, labels=labels, normalize=normalize)
    given = {"labels": labels, "sample_weight": weight and rows[weight]}
    for column, scale in (("weight" if weight else "n", None), ("share", normalize)):
        expected = sk.confusion_matrix(rows["y_true"], rows["y_pred"], normalize=scale, **given)
        np.testing.assert_allclose(result[column], expected.ravel())


@weights
@pytest.mark.parametrize("form", ["lists", "long"])
@pytest.mark.parametrize("labels", [None, ["d", "a", "b"]])
def test_multilabel(engine, weight, form, labels):
    (truth, guess, sizes), lists, long = label_sets(6)
    columns = ["abcd".index(label) for label in labels or "abcd"]
    pair, given = (truth[:, columns], guess[:, columns]), {"sample_weight": weight and sizes}
    rows, options = (lists, {}) if form == "lists" else (long, {"label": "tag"})
    options |= {"weight": weight, "labels": labels}

    expected = {
        f"{name}_{average}": scorer(*pair, average=average, zero_division=0, **given)
        for name, scorer in SCORERS.items()
        for average in [*AVERAGES, "samples"]
    }
    expected["subset_accuracy"] = sk.accuracy_score(*pair, **given)
    expected["hamming_loss"] = sk.hamming_loss(*pair, **given)
    ids = {"example": "id"} if form == "long" else {}
    result = engine.overall_metrics(rows, metrics=[*expected], **options, **ids)
    assert result.row(0, named=True) == pytest.approx({"n": len(truth), "n_missing": 0, **expected})

    counts = engine.class_metrics(rows, **options)["tn", "fp", "fn", "tp"]
    np.testing.assert_allclose(
        counts, sk.multilabel_confusion_matrix(*pair, **given).reshape(-1, 4)
    )


@weights
def test_single_metrics(engine, weight):
    rows = predictions(7, classes=3)
    values = engine.single("f1", rows, "y_true", "y_pred", by="model", positive=2, weight=weight)
    expected = [
        sk.f1_score(part["y_true"] == 2, part["y_pred"] == 2, sample_weight=weight and part[weight])
        for part in rows.sort("model").partition_by("model")
    ]
    assert values == pytest.approx(expected)
