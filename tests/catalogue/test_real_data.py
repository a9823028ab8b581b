"""Public prediction tables, and faults that were reported against other libraries."""

import json

import polars as pl
import pytest
from engines import shared


def test_benchmark_accuracies(door):
    result = door.overall_metrics(shared("label_errors.parquet"), by="dataset")
    accuracy = dict(result["dataset", "accuracy"].rows())
    assert (accuracy["imagenet"], accuracy["cifar10"]) == pytest.approx(
        (0.72732, 0.9294), abs=1e-12
    )


def fault(name):
    """A known fault's rows and right answer."""
    cases = map(json.loads, shared("known_faults.jsonl").read_text().splitlines())
    case = next(case for case in cases if case["id"] == name)
    if "counts" in case:
        return pl.DataFrame([case["counts"]]), case["expected"]
    columns = {
        column: [float(value) if value == "nan" else value for value in values]
        for column, values in case["columns"].items()
    }
    return pl.DataFrame(columns), case["expected"]


@pytest.mark.parametrize("name", ["mcc-int64-denominator", "mcc-huge-counts"])
def test_mcc_of_large_counts(engine, name):
    counts, expected = fault(name)
    assert engine.from_counts("mcc", counts) == pytest.approx([expected["mcc"]], rel=1e-15)


@pytest.mark.parametrize(
    ("name", "function", "metric", "options"),
    [
        ("macro-class-absent-from-group", "overall_metrics", "f1_macro", {}),
        ("f1-zero-division-one", "metrics", "f1", {"zero_division": 1}),
        ("null-group-key", "metrics", "accuracy", {}),
    ],
)
def test_faults_by_group(engine, name, function, metric, options):
    rows, expected = fault(name)
    result = engine.call(function, rows, by="group", **options)
    assert dict(result.select(pl.col("group").fill_null("null"), metric).rows()) == expected


@pytest.mark.parametrize(
    ("name", "function"),
    [("macro-f1-of-means", "overall_metrics"), ("f1-defined-without-precision", "metrics")],
)
def test_faults_of_one_sample(engine, name, function):
    rows, expected = fault(name)
    assert engine.call(function, rows)[[*expected]].row(0, named=True) == pytest.approx(expected)


def test_nan_is_no_class(engine):
    rows, expected = fault("nan-labels")
    overall = engine.overall_metrics(rows)
    assert len(engine.class_metrics(rows)) == expected["n_classes"]
    assert overall["n_missing", "accuracy"].row(0) == (
        expected["rows_dropped"],
        expected["accuracy"],
    )


@pytest.mark.parametrize(("scale", "labels"), [("scale_1_to_4", [1, 2, 3, 4]), ("by_rank", None)])
def test_weighted_kappa_with_an_unused_rating(engine, scale, labels):
    rows, expected = fault("weighted-kappa-gap")
    result = engine.overall_metrics(rows, labels=labels, metrics="kappa_quadratic")
    assert result["kappa_quadratic"].item() == pytest.approx(expected[scale])
