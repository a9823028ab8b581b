"""disparity, against fairlearn and yardstick's published figures."""

import json

import numpy as np
import polars as pl
import pytest
from engines import assert_same, shared
from fairlearn import metrics as fair
from pytest import approx
from samples import predictions
from sklearn import metrics as sk
from statsmodels.stats.proportion import confint_proportions_2indep

ROWS = predictions(11)


def test_criteria_match_fairlearn(engine):
    result = engine.disparity(ROWS, across="region", weight="w")
    given = {"sensitive_features": ROWS["region"].to_numpy(), "sample_weight": ROWS["w"].to_numpy()}
    assert result["metric"].to_list() == [
        "demographic_parity",
        "equal_opportunity",
        "equalized_odds",
    ]
    for row, gap in ((row, gap) for row in result.to_dicts() for gap in ("difference", "ratio")):
        function = getattr(fair, f"{row['metric']}_{gap}")
        assert row[gap] == approx(function(*ROWS["y_true", "y_pred"].to_numpy().T, **given))


def test_any_kind_of_metric_matches_fairlearn(engine):
    scorers = {
        "roc_auc": (sk.roc_auc_score, "score"),
        "precision": (sk.precision_score, "y_pred"),
        "f1_macro": (lambda *labels: sk.f1_score(*labels, average="macro"), "y_pred"),
    }
    result = engine.disparity(ROWS, across="region", positive=1, metrics=list(scorers))
    truth, groups = ROWS["y_true"].to_numpy(), ROWS["region"].to_numpy()
    for row, (scorer, column) in zip(result.rows(), scorers.values(), strict=True):
        frame = fair.MetricFrame(
            metrics=scorer, y_true=truth, y_pred=ROWS[column].to_numpy(), sensitive_features=groups
        )
        gaps = frame.group_min(), frame.group_max(), frame.difference(), frame.ratio()
        assert row[1:5] == approx(gaps)
        assert row[5:] == (frame.by_group.idxmin(), frame.by_group.idxmax(), 3, 0)


@pytest.mark.parametrize("weight", [None, "weight"])
def test_published_gaps(engine, weight):
    figures = map(json.loads, shared("published.jsonl").read_text().splitlines())
    expected = {
        figure["metric"].removesuffix("_difference"): figure["published"]
        for figure in figures
        if figure["scope"].get("between") and figure["scope"]["use_weight"] == bool(weight)
    }
    result = engine.disparity(shared("hpc_cv.parquet"), across="fold", positive="VF", weight=weight)
    assert dict(result.select("metric", "difference").rows()) == approx(expected, abs=1e-12)


# Recall is 1/2 for a, 1 for the null group and 1/4 for c; b has no positives.
SMALL = pl.DataFrame(
    {
        "sex": ["a", "a", None, "b", "c", "c", "c", "c"],
        "y_true": [1, 1, 1, 0, 1, 1, 1, 1],
        "y_pred": [1, 0, 1, 1, 1, 0, 0, 0],
    }
)


def test_an_undefined_group_never_counts_as_zero(engine):
    result = engine.disparity(SMALL, across="sex", metrics=["recall", "fpr", "equalised_odds"])
    assert result.rows() == [
        ("recall", 0.25, 1, 0.75, 0.25, "c", None, 3, 1),
        ("fpr", 1, 1, None, None, "b", "b", 1, 3),
        ("equalised_odds", 1, 1, None, None, "b", "b", 1, 3),
    ]


@pytest.mark.parametrize(("reference", "expected"), [("a", (0.5, 0.5, 0.5)), ("b", (None,) * 3)])
def test_gaps_from_a_reference(engine, reference, expected):
    result = engine.disparity(SMALL, across="sex", reference=reference, metrics="recall")
    assert result.select("reference_value", "difference", "ratio").row(0) == expected


def test_a_ratio_needs_values_of_one_sign(engine):
    rows = {"sex": list("aabb"), "y_true": [1, 0, 1, 0], "y_pred": [1, 0, 0, 1]}
    result = engine.disparity(rows, across="sex", metrics="mcc")
    assert result.select("difference", "ratio").row(0) == (2, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give across"),
        ({"across": "sex", "labels": [0, 1]}, "labels is for metrics over classes"),
        ({"across": "sex", "reference": "x"}, "reference is 'x', which never occurs"),
        ({"across": "sex", "metrics": "equalised_odd"}, "Did you mean 'equalised_odds'"),
        ({"across": "sex", "by": "sex"}, "would appear twice"),
    ],
)
def test_bad_input_is_refused(engine, options, message):
    with engine.raises(message):
        engine.disparity(SMALL, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"across": "model", "by": "device", "slices": "region", "threshold": 0.3},
        {"across": "device", "reference": 1, "date": "day", "every": "1w", "metrics": "kappa"},
        {"across": "model", "where": "device > 5"},
        {"across": "region", "confidence": 0.9, "weight": "w", "reference": "east"},
        {"across": "model", "confidence": 0.9, "metrics": ["tp", "f1_macro", "roc_auc", "mcc"]},
    ],
)
def test_engines_agree(polars_engine, odd_duckdb_engine, options):
    rows = predictions(12, missing=0.05)
    assert_same(
        odd_duckdb_engine.disparity(rows, **options), polars_engine.disparity(rows, **options)
    )


def test_a_named_y_pred_is_read_beside_the_score(engine):
    names = ["recall", "f1_macro", "roc_auc"]
    result = engine.disparity(ROWS, across="region", y_pred="y_pred", score="score", metrics=names)
    alone = [engine.disparity(ROWS, across="region", metrics=name) for name in names]
    assert_same(result, pl.concat(alone))


def test_a_group_that_is_quiet_on_a_windows_last_day_still_counts(door):
    rows = pl.concat(
        [
            SMALL.with_columns(day=pl.date(2026, 3, 1)),
            SMALL[2].with_columns(day=pl.date(2026, 3, 2)),
        ]
    )
    result = door.disparity(rows, across="sex", metrics="recall", date="day", rolling=7)
    assert result.select("difference", "n_groups").rows() == [(0.75, 3)] * 2


def selections(hits, sizes):
    """Stored counts by run and group, with that many `hits` predicted positive."""
    run, group = np.indices(np.shape(hits)).reshape(2, -1)
    keys = pl.DataFrame({"run": run, "group": group, "y_true": 1})
    sides = ((1, np.ravel(hits)), (0, np.ravel(sizes - np.array(hits))))
    return pl.concat(keys.with_columns(y_pred=label, n=n) for label, n in sides)


STORED = {"across": "group", "by": "run", "count": "n", "metrics": "selection_rate"}


def test_two_groups_get_newcombes_interval(engine):
    row = engine.disparity(selections([[56, 40]], [70, 80]), **STORED, confidence=0.95).row(
        0, named=True
    )
    expected = confint_proportions_2indep(56, 70, 40, 80, method="newcomb")
    assert (row["difference_low"], row["difference_high"]) == approx(expected, rel=1e-9)
    ratio = confint_proportions_2indep(40, 80, 56, 70, compare="ratio", method="score")
    assert (row["ratio_low"], row["ratio_high"]) == approx(ratio, abs=0.005)


@pytest.mark.parametrize("reference", [None, 0])
@pytest.mark.parametrize(
    "rates", [[0.3] * 2, [0.3] * 12, [0.04] * 12, [0.2] * 6 + [0.5] * 6, [0.3, 0.35, 0.7]]
)
def test_intervals_allow_for_picking_the_extremes(polars_engine, rates, reference):
    random, rates = np.random.default_rng(len(rates)), np.array(rates)
    sizes = random.integers(20, 400, (1000, len(rates)))
    rows = selections(random.binomial(sizes, rates), sizes)
    result = polars_engine.disparity(rows, **STORED, reference=reference, confidence=0.95)
    for gap, truth in (("difference", np.ptp(rates)), ("ratio", rates.min() / rates.max())):
        covers = (result[f"{gap}_low"] <= truth) & (result[f"{gap}_high"] >= truth)
        assert covers.mean() > 0.925, gap
    assert np.ptp(rates) == 0 or (result["difference_low"] > 0).mean() > 0.95
