"""compare, against statsmodels, pROC's published figures and the delta method done by hand."""

import itertools
from functools import partial

import numpy as np
import polars as pl
import pytest
from engines import assert_same, shared
from pytest import approx
from samples import predictions
from scipy.stats import norm
from sklearn import metrics as sk
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

import cmsql

PAIRED = {"baseline": "old", "example": "id"}
Z = norm.ppf(0.975)


def stacked(shared_columns, **models):
    """A row for each model and example. Each model gives its y_pred, or a dict of columns."""
    common = pl.DataFrame(shared_columns).with_row_index("id")
    return pl.concat(
        common.hstack(pl.DataFrame(own if isinstance(own, dict) else {"y_pred": own})).with_columns(
            model=pl.lit(name)
        )
        for name, own in models.items()
    )


def changes(cases):
    """Stored counts with a `case` for each (both right, fixed, broken, both wrong)."""
    common = {"case": np.repeat(range(len(cases)), 4), "n": np.ravel(cases), "y_true": 1}
    return stacked(common, old=[1, 0, 1, 0] * len(cases), new=[1, 1, 0, 0] * len(cases))


def three_models(seed, classes=2):
    """With keys, weights, missing values, and examples that only some models saw."""
    rows, random = predictions(seed, classes=classes, missing=0.03), np.random.default_rng(seed)
    own = rows.select("y_pred", "score")
    shuffled = (own[random.permutation(len(own))] for _ in range(2))
    old, new, newer = (each.to_dict() for each in (own, *shuffled))
    models = stacked(rows.drop("model", *own.columns), old=old, new=new, New=newer)
    return models.filter(random.random(len(models)) < 0.95)


def test_accuracy_gets_mcnemars_exact_test_and_holms_adjustment(engine):
    sizes = [0, 1, 2, 5, 6, 13, 30, 480, 560]
    pairs = [*itertools.product(sizes, sizes), (10**12, 10**12 + 3_000_000)]
    rows = changes([(50, fixed, broken, 7) for fixed, broken in pairs])
    result = engine.compare(rows, **PAIRED, by="case", count="n", metrics="accuracy")
    expected = [mcnemar([[50, broken], [fixed, 7]]).pvalue for fixed, broken in pairs]
    assert result.select("n_fixed", "n_broken").rows() == pairs
    assert result["p_value"].to_list() == approx(expected, rel=1e-7, abs=0)
    adjusted = multipletests(expected, method="holm")[1]
    assert result["p_adjusted"].to_list() == approx(adjusted, rel=1e-7, abs=0)
    assert result["delta"].to_list() == approx([(f - b) / (57 + f + b) for f, b in pairs])


def test_paired_accuracy_has_about_the_interval_of_agresti_and_min(engine):
    cases = np.array([(40, 9, 2, 6), (10, 0, 0, 0), (900, 3, 0, 100)])
    rows = changes(cases)
    result = engine.compare(rows, **PAIRED, by="case", count="n", metrics="accuracy")
    n, fixed, broken = (cases + 0.5).sum(axis=1), cases[:, 1] + 0.5, cases[:, 2] + 0.5
    error = np.sqrt(fixed + broken - (fixed - broken) ** 2 / n) / n
    # Theirs adds half an example to each pair of outcomes. Ours is wider where few pairs disagree.
    assert result["delta_low"][0] == approx(((fixed - broken) / n - Z * error)[0], abs=0.005)
    assert (result["delta_high"] - result["delta_low"] >= 2 * Z * error).all()
    assert (result["delta_high"] - result["delta_low"] <= 2.7 * Z * error).all()


def test_independent_accuracy_has_the_interval_of_agresti_and_caffo(engine):
    rows = {"model": ["old"] * 2 + ["new"] * 2, "y_true": 1, "y_pred": [1, 0] * 2}
    rows["n"] = [31, 14, 70, 9]
    result = engine.compare(rows, baseline="old", count="n", metrics="accuracy", confidence=0.9)
    low, high = confint_proportions_2indep(70, 79, 31, 45, method="agresti-caffo", alpha=0.1)
    # Their variance divides by n + 2, as ours does.
    assert result.select("delta_low", "delta_high").row(0) == approx((low, high), rel=1e-9)
    z = (low + high) / (high - low) * norm.ppf(0.95)
    assert result["p_value"][0] == approx(2 * norm.sf(z), rel=1e-7)
    assert result.select("^n_.*$").row(0) == (0, 124, None, None)


BINARY_SCORERS = {
    "precision": sk.precision_score,
    "f1": sk.f1_score,
    "mcc": sk.matthews_corrcoef,
    "recall_macro": partial(sk.recall_score, average="macro"),
}
CLASS_SCORERS = {
    "kappa": sk.cohen_kappa_score,
    "kappa_quadratic": partial(sk.cohen_kappa_score, weights="quadratic"),
    "f1_macro": partial(sk.f1_score, average="macro"),
    "precision_weighted": partial(sk.precision_score, average="weighted"),
}


@pytest.mark.parametrize(("classes", "scorers"), [(2, BINARY_SCORERS), (3, CLASS_SCORERS)])
def test_large_samples_have_the_variance_of_scikit_learns_slopes(engine, classes, scorers):
    random = np.random.default_rng(classes)
    truth, old, new = np.array(list(itertools.product(range(classes), repeat=3))).T
    n = random.integers(10**5, 10**6, len(truth)) * (1 + 3 * (old == truth) + 4 * (old == new))
    weight = random.uniform(0.5, 2, len(n))
    rows = stacked({"y_true": truth, "n": n, "w": n * weight}, old=old, new=new)
    result = engine.compare(rows, **PAIRED, count="n", weight="w", metrics=list(scorers))
    for row, scorer in zip(result.iter_rows(named=True), scorers.values(), strict=True):

        def delta(sizes, scorer=scorer):
            return scorer(truth, new, sample_weight=sizes) - scorer(truth, old, sample_weight=sizes)

        observed = delta(n * weight)
        moves = np.array([delta(n * weight + one) - observed for one in np.diag(weight)])
        assert row["delta"] == approx(observed, rel=1e-9)
        error = (row["delta_high"] - row["delta_low"]) / (2 * Z)
        assert error == approx(np.sqrt(n @ moves**2), rel=1e-3)


def test_paired_delong_matches_proc(engine):
    wide = pl.read_parquet(shared("asah.parquet")).with_row_index("id")
    rows = wide.unpivot(
        ["wfns", "s100b", "ndka"], index=["id", "y_true"], variable_name="model", value_name="score"
    )
    result = engine.compare(
        rows, baseline="s100b", example="id", positive="Poor", metrics="roc_auc"
    )
    assert result["model"].to_list() == ["ndka", "wfns"]
    assert result["value"].to_list() == approx([0.611957994579946, 0.823678861788618], abs=1e-12)
    assert result["p_value"].to_list() == approx([0.164295175223054, 0.0271757822291882], abs=1e-12)
    ends = result.select("delta_low", "delta_high").row(1)
    assert ends == approx((0.0104061769564846, 0.174214419249478), abs=1e-12)


def test_independent_aucs_add_their_variances(engine):
    rows = predictions(4).filter(pl.col("model") != "B")
    alone = cmsql.score_metrics(rows, by="model", weight="w", metrics="roc_auc", confidence=0.95)
    auc, high = alone.select("roc_auc", "roc_auc_high").collect().to_numpy().T
    row = engine.compare(rows, baseline="a", weight="w", metrics="roc_auc").row(0, named=True)
    assert (row["baseline_value"], row["value"]) == approx(auc)
    assert row["delta_high"] - row["delta"] == approx(np.hypot(*(high - auc)))


def test_identical_models_do_not_differ_and_are_not_certain_to_be_equal(engine):
    rows = predictions(5, rows=100)
    own = rows.select("y_pred", "score").to_dict()
    names = ["accuracy", "precision", "mcc", "f1_macro", "roc_auc"]
    result = engine.compare(
        stacked(rows.select("y_true"), old=own, new=own), **PAIRED, metrics=names
    )
    assert result.select("delta", "p_value", "p_adjusted").unique().rows() == [(0, 1, 1)]
    assert result["delta_low"].to_list() == approx((-result["delta_high"]).to_list())
    assert result["delta_high"].is_between(0.005, 0.08).all()


def test_a_handful_of_disagreements_is_not_significant(polars_engine):
    truth = np.arange(400) % 2
    old = np.where(np.arange(400) < 60, 1 - truth, truth)
    rows = stacked({"y_true": truth}, old=old, new=np.where(np.arange(400) < 3, truth, old))
    result = polars_engine.compare(rows, **PAIRED)
    assert (result["p_value"] > 0.05).all()
    assert (result["delta_low"] < 0).all()


def test_examples_that_one_model_lacks_are_counted(engine):
    rows = pl.DataFrame(
        [
            *[("old", "x", i, 1, p) for i, p in enumerate([1, 0, 1, None, 1])],
            *[("new", "x", i, 1, p) for i, p in enumerate([None, 1, 0, None], start=0)],
            ("new", "x", 9, 1, 1),
            ("old", None, 0, 1, 1),
            (None, None, 0, 1, 0),
        ],
        ["model", "site", "id", "y_true", "y_pred"],
        orient="row",
    )
    result = engine.compare(rows, **PAIRED, by="site", metrics="recall")
    assert result.select("site", "model", "delta", "^n_.*$").rows() == [
        ("x", "new", 0, 2, 4, 1, 1),
        ("x", None, None, 0, 5, 0, 0),
        (None, "new", None, 0, 1, 0, 0),
        (None, None, -1, 1, 0, 0, 1),
    ]
    assert result["p_adjusted"].is_null().to_list() == [False, True, True, False]


def test_an_undefined_value_has_no_difference_unless_it_is_filled(engine):
    rows = stacked({"y_true": [1, 0, 1]}, old=[0, 0, 0], new=[1, 1, 0])
    result = engine.compare(rows, **PAIRED, metrics=["precision", "tp"], zero_division=0)
    shown = result.select("baseline_value", "delta", "delta_low", "p_value")
    assert shown.rows() == [(0, 0.5, None, None), (0, 1, None, None)]


def test_scaling_the_weights_changes_nothing(polars_engine):
    rows, names = three_models(6), ["accuracy", "f1", "f1_macro", "roc_auc"]
    call = partial(polars_engine.compare, **PAIRED, weight="w", metrics=names)
    assert_same(call(rows), call(rows.with_columns(pl.col("w") * 1e-6)), 1e-9)


TWO = stacked({"y_true": [1, 0, 1], "w": [1.0, 2, 3]}, old=[1, 0, 0], new=[1, 1, 1])
IS_NEW = pl.col("model") == "new"


def test_the_models_may_be_dates(engine):
    rows = TWO.with_columns(model=pl.date(2026, 3, 1 + IS_NEW.cast(int)))
    result = engine.compare(rows, baseline="2026-03-01", metrics="recall")
    assert result.select(pl.col("model").dt.day(), "delta").rows() == [(2, 0.5)]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (TWO.vstack(TWO[1]), {}, "Example '1' occurs more than once"),
        (TWO.vstack(TWO[5]), {}, "Example '2' occurs more than once"),
        (TWO.with_columns(pl.col("id").replace(1, None)), {}, "has a null"),
        (TWO.with_columns(y_true=pl.Series([1, 0, 1, 1, 0, 0])), {}, "'2' has a different true"),
        (TWO.with_columns(w=pl.col("w") + IS_NEW), {"weight": "w"}, "different true label, weight"),
        (TWO, {"baseline": "olde"}, "'olde', which never occurs. The values include 'new'"),
        (TWO, {"baseline": None}, "Give baseline"),
        (TWO, {"metrics": "recal"}, "Did you mean 'recall'"),
        (TWO, {"metrics": "chi_squared"}, "has no test"),
        (TWO, {"metrics": "brier", "score": "w"}, "compare takes roc_auc"),
        (TWO.with_columns(pl.concat_list("y_true"), pl.concat_list("y_pred")), {}, "one label an"),
        (TWO.with_columns(y_pred=pl.col("y_pred") * 2), {"metrics": "f1"}, "label '2'"),
    ],
)
def test_bad_input_is_refused(engine, rows, options, message):
    with engine.raises(message):
        engine.compare(rows, **{**PAIRED, "metrics": "kappa", **options})


TEXT = three_models(8, 4).cast({"y_true": pl.String, "y_pred": pl.String})


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (three_models(7), {"slices": "region", "weight": "w", "metrics": ["f1", "roc_auc"]}),
        (three_models(7), {"threshold": 0.4, "date": "day", "rolling": 7, "example": None}),
        (TEXT, {"by": "device", "labels": ["3", "0"], "metrics": ["accuracy", "recall_macro"]}),
        (TEXT, {"positive": "2", "metrics": ["fbeta", "lift"], "beta": 2}),
        (TWO.clear(), {}),
    ],
)
def test_engines_agree(polars_engine, odd_duckdb_engine, rows, options):
    options = PAIRED | options
    expected = polars_engine.compare(rows, **options)
    assert_same(odd_duckdb_engine.compare(rows, **options), expected, 1e-9)


@pytest.mark.parametrize("example", ["id", None])
def test_equally_good_models_differ_in_about_one_run_of_twenty(example):
    runs, size, random = 1500, 300, np.random.default_rng(0)
    truth, difficulty = random.random(runs * size) < 0.3, random.normal(size=runs * size)
    models = {}
    for name in ("old", "new"):
        seen = np.arange(len(truth)) if example else random.permutation(len(truth))
        score = (2 * truth + difficulty)[seen] + random.normal(size=len(truth))
        models[name] = {"y_true": truth[seen], "score": score.round(1), "y_pred": score > 1}
    rows = stacked({"run": np.arange(len(truth)) // size}, **models)
    names = ["accuracy", "precision", "recall", "f1", "mcc", "f1_macro", "roc_auc"]
    result = cmsql.compare(rows, baseline="old", example=example, by="run", metrics=names).collect()
    shares = result.group_by("metric").agg(
        rejected=(pl.col("p_value") < 0.05).mean(),
        missed=((pl.col("delta_low") > 0) | (pl.col("delta_high") < 0)).mean(),
    )
    for name, rejected, missed in shares.rows():
        assert 0.025 < rejected < 0.065, name
        assert 0.025 < missed < 0.065, name
