"""Score metrics against figures that others published, and the two engines against each other."""

import json

import polars as pl
import pytest
from engines import assert_same, shared
from pytest import approx
from samples import predictions
from scipy.stats import norm
from sklearn import metrics as sk

HPC = ["VF", "F", "M", "L"]


def published(dataset, metric, **scope):
    figures = map(json.loads, shared("published.jsonl").read_text("utf-8").splitlines())
    matching = [
        f for f in figures if (f["dataset"], f["metric"], f["scope"]) == (dataset, metric, scope)
    ]
    closest = min(matching, key=lambda figure: figure["tol"])
    return approx(closest["published"], abs=closest["tol"], rel=0)


def evaluated(engine, dataset, **options):
    return engine.score_metrics(str(shared(f"{dataset}.parquet")), **options).to_dicts()


@pytest.mark.parametrize("score", ["wfns", "s100b", "ndka"])
def test_asah(engine, score):
    options = {"score": score, "positive": "Poor", "confidence": 0.95, "interval_method": "delong"}
    [row] = evaluated(engine, "asah", metrics=["roc_auc", "partial_auc"], **options)
    variance = ((row["roc_auc"] - row["roc_auc_low"]) / norm.ppf(0.975)) ** 2
    assert row["roc_auc"] == published("asah", "roc_auc", score=score)
    assert variance == published("asah", "delong_variance", score=score)
    if score != "s100b":
        assert row["partial_auc"] == published(
            "asah", "partial_auc_mcclish", score=score, max_fpr=0.1
        )


def test_asah_intervals_by_slice(engine):
    options = {"score": "ndka", "positive": "Poor", "confidence": 0.95, "slices": "gender"}
    women, _, everyone = evaluated(engine, "asah", interval_method="delong", **options)
    for gender, row in (("Female", women), ("all", everyone)):
        for end in ("low", "high"):
            expected = published("asah", f"delong_ci_{end}", score="ndka", gender=gender)
            assert row[f"roc_auc_{end}"] == expected


@pytest.mark.parametrize("weight", [None, "weight"])
def test_two_class_example(engine, weight):
    name = "two_class_example"
    [row] = evaluated(engine, name, score="p_Class1", positive="Class1", weight=weight)
    for metric in ("roc_auc", "average_precision", "log_loss"):
        assert row[metric] == published(name, metric, variant="binary", use_weight=bool(weight))
    assert weight or row["brier"] == published(name, "brier", positive="Class1")


@pytest.mark.parametrize("weight", [None, "weight"])
def test_hpc_cv(engine, weight):
    [row] = evaluated(engine, "hpc_cv", score=[f"p_{c}" for c in HPC], labels=HPC, weight=weight)
    scope = {"use_weight": bool(weight)}
    for metric in ("roc_auc", "average_precision"):
        for ours, variant in (("macro", "macro"), ("weighted", "macro_weighted")):
            assert row[f"{metric}_{ours}"] == published("hpc_cv", metric, variant=variant, **scope)
    assert row["log_loss"] == published("hpc_cv", "log_loss", variant="multiclass", **scope)
    assert weight or row["brier"] / 2 == published("hpc_cv", "brier_halved")


def test_hpc_cv_hand_till(engine):
    options = {"score": [f"p_{c}" for c in HPC], "labels": HPC, "metrics": "roc_auc_hand_till"}
    *folds, whole = evaluated(engine, "hpc_cv", slices="fold", **options)
    assert [row["roc_auc_hand_till"] for row in (*folds, whole)] == [
        *(
            published("hpc_cv", "roc_auc", average="hand_till", fold=f"Fold{i:02}")
            for i in range(1, 11)
        ),
        published("hpc_cv", "roc_auc", variant="hand_till", use_weight=False),
    ]


def test_probabilities_that_overshoot_are_accepted(engine):
    rows = pl.read_parquet(shared("imdb_scores.parquet"))
    y, score = rows["y_true"], rows["p_1"].cast(float)
    assert score.max() > 1
    [row] = evaluated(engine, "imdb_scores", score="p_1", metrics=["roc_auc", "log_loss"])
    assert row["roc_auc"] == approx(sk.roc_auc_score(y, score), rel=1e-12)
    assert row["log_loss"] == approx(sk.log_loss(y, score.clip(0, 1)), rel=1e-12)


def test_known_faults_of_other_libraries(engine):
    cases = map(json.loads, shared("known_faults.jsonl").read_text("utf-8").splitlines())
    cases = {case["id"]: case for case in cases}

    def check(name, metric, expected=None, **options):
        columns = cases[name]["columns"]
        columns |= {"score": [*map(float, columns["score"])]} if "score" in columns else {}
        wanted = [cases[name]["expected"][key] for key in expected or [metric]]
        assert engine.score_metrics(columns, metrics=metric, **options)[metric].to_list() == approx(
            wanted
        )

    for name in (
        "auc-constant-score",
        "auc-missing-origin",
        "auc-infinite-scores",
        "roc-first-threshold",
    ):
        check(name, "roc_auc")
    check("pr-tied-lowest-score", "average_precision")
    check("pos-label-ignored", "average_precision", positive=0)
    check("auc-one-class-group", "roc_auc", "abc", by="group")
    check("brier-one-class-group", "brier", "ab", by="group")
    check("weighted-average-zero-times-nan", "average_precision_weighted", label="label")
    check("top-k-ties", "top_k_accuracy", ["ties_shared"], score=[f"p_{i}" for i in range(4)])


ROWS = predictions(1, missing=0.05).with_columns(other=1 - pl.col("score"))
TEXT = ROWS.with_columns(pl.col("y_true").replace_strict({0: "é'", 1: "É'"}))
ACCENTED = ROWS.with_columns(pl.col("y_true").replace_strict({0: "e'", 1: "é'"}))
PAIR = {"score": ["other", "score"]}


@pytest.mark.parametrize(
    ("name", "rows", "options"),
    [
        ("score_metrics", ROWS, {"by": ["region", "model"], "metrics": "all", "confidence": 0.9}),
        (
            "score_metrics",
            ROWS,
            {"by": "score", "metrics": "all", "weight": "w", "confidence": 0.9},
        ),
        ("score_metrics", ACCENTED, {"positive": "é'", "bins": 7, "date": "day", "rolling": 2}),
        (
            "score_metrics",
            ROWS,
            {"slices": ["model", "region", "device", "day"], "zero_division": 1},
        ),
        ("score_metrics", ROWS, PAIR | {"by": "region", "metrics": "all", "confidence": 0.9}),
        ("score_metrics", ROWS.clear(), PAIR),
        ("score_metrics", ROWS.head(9), {"label": "region", "by": "model", "zero_division": 0}),
        ("class_score_metrics", TEXT, PAIR | {"labels": ["é'", "É'"], "slices": "device"}),
        ("class_score_metrics", ROWS, {"label": "region", "weight": "w", "confidence": 0.9}),
        ("class_score_metrics", ROWS.clear(), PAIR),
        ("score_counts", ROWS, {"by": "model", "bins": 4}),
        ("score_counts", ROWS.with_columns(pl.col("score") * 9 - 4), {"weight": "w", "bins": 3}),
        ("score_counts", ROWS.clear(), {}),
    ],
)
def test_engines_agree_whatever_the_settings(polars_engine, odd_duckdb_engine, name, rows, options):
    assert_same(
        polars_engine.call(name, rows, **options),
        odd_duckdb_engine.call(name, rows, **options),
        1e-9 if "weight" in options else 1e-12,
    )
