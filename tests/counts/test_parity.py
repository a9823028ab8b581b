"""The engines give the same columns, types, order and values, whatever DuckDB's settings."""

import polars as pl
import pytest
from engines import assert_same
from samples import label_sets, predictions

BINARY = predictions(1, missing=0.05)
CLASSES = predictions(2, classes=4, missing=0.05)
TEXT = CLASSES.with_columns(
    pl.col("y_true", "y_pred").replace_strict({0: "cat", 1: "Cat", 2: "dog", 3: "é'"})
)
_, LISTS, LONG = label_sets(3)
WIDE = ["region", "device", "score", "day"]
INTERVALS = ["accuracy", "kappa", "mcc", "f1_macro", "recall_micro", "fpr_weighted", "f1_samples"]

CALLS = [
    ("matrix", BINARY, {}),
    ("matrix", BINARY, {"by": "model", "weight": "w", "normalize": "true"}),
    ("matrix", BINARY, {"threshold": 0.3, "slices": "region"}),
    ("matrix", TEXT, {"by": "model", "labels": ["dog", "x", "cat"], "normalize": "pred"}),
    ("matrix", TEXT, {"positive": "cat", "date": "day", "every": "1w", "rolling": 2}),
    ("matrix", CLASSES, {"labels": [3, 0], "weight": "w", "normalize": "all"}),
    ("matrix", BINARY.clear(), {}),
    ("metrics", BINARY, {}),
    ("metrics", BINARY.clear(), {"confidence": 0.9}),
    ("metrics", BINARY.clear(), {"by": "model"}),
    ("metrics", BINARY, {"by": ["region", "model"], "metrics": "all", "beta": 2}),
    ("metrics", BINARY, {"by": "model", "weight": "w", "confidence": 0.95}),
    ("metrics", BINARY, {"by": "score", "confidence": 0.8, "zero_division": 1}),
    ("metrics", BINARY, {"score": "score", "date": "day", "rolling": 7, "slices": ["region"]}),
    ("metrics", BINARY, {"by": "model", "slices": WIDE}),
    ("metrics", BINARY, {"slices": [[]], "date": "day", "every": "1mo"}),
    ("metrics", TEXT, {"positive": "cat", "slices": [["device", "region"], ["model"]]}),
    ("class_metrics", TEXT, {"by": "region"}),
    ("class_metrics", TEXT.clear(), {"labels": ["cat"]}),
    ("class_metrics", CLASSES, {"labels": [2, 7, 0], "weight": "w", "confidence": 0.95}),
    ("class_metrics", LISTS, {"weight": "w"}),
    ("class_metrics", LONG, {"label": "tag", "labels": ["c", "z", "a"]}),
    ("overall_metrics", TEXT, {"by": "model", "slices": "region"}),
    ("overall_metrics", TEXT.clear(), {}),
    ("overall_metrics", CLASSES, {"by": "score", "skip_undefined": True}),
    ("overall_metrics", CLASSES, {"by": "score", "zero_division": 1, "labels": [0, 1, 9]}),
    ("overall_metrics", TEXT, {"by": "region", "metrics": INTERVALS, "confidence": 0.95}),
    ("overall_metrics", CLASSES, {"weight": "w", "metrics": "kappa_linear", "confidence": 0.9}),
    ("overall_metrics", LISTS, {"labels": ["a", "c"], "metrics": INTERVALS, "confidence": 0.9}),
    ("overall_metrics", LONG, {"label": "tag", "confidence": 0.9}),
    ("overall_metrics", LONG, {"label": "tag", "example": "id", "weight": "w", "confidence": 0.9}),
]


@pytest.mark.parametrize("other", ["duckdb_engine", "odd_duckdb_engine"])
@pytest.mark.parametrize(("name", "rows", "options"), CALLS)
def test_engines_agree(polars_engine, request, other, name, rows, options):
    assert_same(
        polars_engine.call(name, rows, **options),
        request.getfixturevalue(other).call(name, rows, **options),
        1e-9 if "weight" in options else 1e-12,
    )
