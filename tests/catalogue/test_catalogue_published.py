"""The figures that others have printed for public prediction tables, where counts decide them."""

import json
from collections import defaultdict

import pytest
from engines import shared

from cmsql.catalogue import BINARY, MATRIX

CLASS_ORDER = {"hpc_cv": ["VF", "F", "M", "L"], "two_class_example": ["Class1", "Class2"]}


def call_for(figure):
    """The table function, options, column and class that give a figure. None for other kinds."""
    name, scope = figure["metric"].replace("f0.5", "f0_5"), figure["scope"]
    if name.removesuffix("_macro") not in (*BINARY.by_name, *MATRIX.by_name):
        return None
    options = {"weight": "weight"} if scope.get("use_weight") else {}
    variant = scope.get("variant", scope.get("average", ""))
    if "prevalence" in scope:
        name, options["params"] = f"{name}_at_prevalence", {"prevalence": scope["prevalence"]}
    if "label" in scope:
        return "class_metrics", options, name, scope["label"]
    if "positive" in scope or variant == "binary" or figure["dataset"] == "wikipedia_fob":
        positive = scope.get("positive", "Class1" if variant else None)
        return "metrics", options | {"positive": positive}, name, 0
    if variant not in ("", "multiclass"):
        name = f"{name}_{variant.partition('_')[0]}"
    return "overall_metrics", options | {"labels": CLASS_ORDER.get(figure["dataset"])}, name, 0


def test_published_figures(engine):
    calls = defaultdict(list)
    for figure in map(json.loads, shared("published.jsonl").read_text("utf-8").splitlines()):
        if call := call_for(figure):
            table, options, name, row = call
            calls[figure["dataset"], table, json.dumps(options)].append((name, row, figure))

    for (dataset, table, options), figures in calls.items():
        names = sorted({name for name, _, _ in figures})
        source = shared(f"{dataset}.parquet")
        result = engine.call(table, source, metrics=names, **json.loads(options))
        for name, row, figure in figures:
            expected = pytest.approx(figure["published"], abs=figure["tol"], rel=0)
            assert result[name][row] == expected, figure
    assert sum(map(len, calls.values())) == 110
