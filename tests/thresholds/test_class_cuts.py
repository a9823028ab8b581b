"""With a score for each class, each gets what its column alone gives against the rest."""

import numpy as np
import polars as pl
import pytest
from engines import assert_same
from sklearn.metrics import roc_curve

import cmsql

LABELS = ["eel", "cat", "dog"]
RANDOM = np.random.default_rng(0)
ROWS = pl.DataFrame(RANDOM.dirichlet([1, 1, 1], 90).round(1), schema=LABELS).cast(pl.Float32)
ROWS = ROWS.with_columns(
    y_true=pl.Series([None, *RANDOM.choice(LABELS, 89).tolist()]),
    dog=pl.when(pl.int_range(90) != 5).then("dog"),
    user=pl.int_range(90) % 9,
    fold=pl.int_range(90) % 2,
    w=RANDOM.random(90),
).with_columns(probabilities=pl.concat_list(LABELS))


def test_curves_are_scikit_learns(door):
    found = door.curve(ROWS, score="probabilities", labels=LABELS, metrics=["fpr", "tpr"])
    assert found["label"].unique(maintain_order=True).to_list() == LABELS
    known = ROWS.drop_nulls()
    for label in LABELS:
        points = roc_curve(known["y_true"] == label, known[label], drop_intermediate=False)
        ours = found.filter(label=label)["fpr", "tpr", "threshold"]
        np.testing.assert_allclose(ours, np.transpose(points)[1:])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("curve", {"by": "fold", "weight": "w"}),
        ("curve", {"thresholds": [0.3, 0.7], "cluster": "user", "confidence": 0.9}),
        ("best_threshold", {"slices": "fold", "maximize": "f1"}),
        ("gains", {"by": "fold", "top": 7, "cluster": "user", "confidence": 0.9}),
        ("calibration", {"bins": 5, "confidence": 0.9}),
        ("calibration", {"by": "fold", "bins": 3, "strategy": "quantile", "count": "user"}),
    ],
)
def test_each_class_is_a_binary_task(engine, name, options):
    found = engine.call(name, ROWS, score=LABELS, **options)
    assert found["label"].unique(maintain_order=True).to_list() == LABELS
    rows = ROWS.with_columns(y_true=pl.when(pl.col("dog").is_not_null()).then("y_true"))
    for label in LABELS:
        alone = getattr(cmsql, name)(rows, score=label, positive=label, **options)
        assert_same(found.filter(label=label).drop("label"), alone.collect(), 1e-9)


def test_positive_is_refused(engine):
    with engine.raises("every class gets rows of its own"):
        engine.curve(ROWS, score=LABELS, positive="cat")
