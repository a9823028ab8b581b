"""A model that abstains gains nothing by it, if missing predictions count as wrong."""

import polars as pl
import pytest
from engines import assert_same
from samples import label_sets, predictions
from sklearn import metrics as sk

WRONG = {"missing_pred": "wrong"}
TRUE, PREDICTED = pl.col("y_true"), pl.col("y_pred")


@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"positive": 0}, {"threshold": 0.5}])
def test_a_binary_task_takes_the_opposite_of_the_truth(engine, options):
    rows = predictions(0, missing=0.2)
    filled = rows.with_columns(pl.col("y_pred", "score").fill_null(1 - TRUE))
    assert_same(engine.metrics(rows, **WRONG, **options), engine.metrics(filled, **options), 1e-9)


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_miss_is_no_class_of_its_own(engine, weight):
    rows = predictions(1, classes=3, missing=0.2)
    known = rows.drop_nulls(["y_true", *filter(None, [weight])])
    truth, guess = known["y_true"], known["y_pred"].fill_null(-1)
    weights = {"sample_weight": known[weight] if weight else None}
    expected = {
        "accuracy": sk.accuracy_score(truth, guess, **weights),
        "kappa": sk.cohen_kappa_score(truth, guess, **weights),
        "mcc": sk.matthews_corrcoef(truth, guess, **weights),
        "f1_macro": sk.f1_score(truth, guess, labels=[0, 1, 2], average="macro", **weights),
        "f1_micro": sk.f1_score(truth, guess, labels=[0, 1, 2], average="micro", **weights),
    }
    result = engine.overall_metrics(rows, metrics=[*expected, "qwk"], weight=weight, **WRONG)
    assert result.row(0) == pytest.approx(
        (len(known), len(rows) - len(known), *expected.values(), None)
    )
    counts = sk.multilabel_confusion_matrix(truth, guess, labels=[0, 1, 2], **weights)
    classes = engine.class_metrics(rows, weight=weight, **WRONG)
    assert classes["tn", "fp", "fn", "tp"].to_numpy() == pytest.approx(counts.reshape(3, 4))


@pytest.mark.parametrize("cluster", [None, "day"])
def test_intervals_count_the_misses(engine, cluster):
    rows = predictions(2, classes=3, missing=0.2)
    options = {"metrics": ["accuracy", "f1_macro"], "confidence": 0.9, "cluster": cluster}
    marked = engine.overall_metrics(
        rows.with_columns(PREDICTED.fill_null(9)), labels=[0, 1, 2], **options
    )
    assert_same(engine.overall_metrics(rows, **WRONG, **options), marked, 1e-9)


def test_multilabel_examples(engine):
    _, lists, long = label_sets(0)
    is_asked = pl.int_range(pl.len()) % 5 > 0
    empty = lists.with_columns(y_pred=pl.when(is_asked).then(PREDICTED).otherwise([]))
    gaps = lists.with_columns(pl.when(is_asked).then(PREDICTED))
    assert_same(engine.overall_metrics(gaps, **WRONG), engine.overall_metrics(empty))

    options = {"label": "tag", "example": "id"}
    gaps = long.with_columns(pl.when(is_asked).then(PREDICTED))
    opposed = gaps.with_columns(PREDICTED.fill_null(TRUE == 0))
    expected = engine.overall_metrics(opposed, **options)
    assert_same(engine.overall_metrics(gaps, **WRONG, **options), expected)


def test_stored_counts_can_be_read_either_way(door):
    rows = predictions(3, missing=0.2)
    stored = door.matrix(rows, weight="w")
    read = door.metrics(stored, count="n", weight="weight", **WRONG)
    assert_same(read, door.metrics(rows, weight="w", **WRONG), 1e-9)


def test_an_unknown_choice(engine):
    with engine.raises("missing_pred is 'drop'. Give skip or wrong"):
        engine.metrics(predictions(0), missing_pred="drop")
