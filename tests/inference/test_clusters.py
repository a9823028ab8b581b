"""Intervals of rows that were sampled together, against statsmodels and the jackknife."""

from datetime import timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from engines import assert_same
from intervals import jackknife_width, width
from pytest import approx
from samples import label_sets, predictions
from sklearn import metrics as sk

import cmsql

LEVEL = {"confidence": 0.95}


def users(seed, count=120, size=30, classes=2):
    """Each user has a skill of their own."""
    random = np.random.default_rng(seed)
    user = np.repeat(np.arange(count), size)
    truth, other = random.integers(0, classes, (2, len(user)))
    knows = random.random(len(user)) < random.beta(1.2, 1, count)[user]
    return pl.DataFrame(
        {
            "user": user,
            "y_true": truth,
            "y_pred": np.where(knows, truth, other),
            "w": random.uniform(0.5, 2, len(user)),
        }
    )


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("count", [15, 120])
def test_a_proportion_has_the_standard_error_of_statsmodels(engine, weight, count):
    rows = users(0, count, size=400)
    options = {"cluster": "user", "weight": weight, **LEVEL}
    result = engine.metrics(rows, metrics=["accuracy", "recall"], **options)
    assert result["n_clusters"].item() == count
    for name, trials in (("accuracy", rows), ("recall", rows.filter(y_true=1))):
        right = (trials["y_true"] == trials["y_pred"]).to_numpy().astype(float)
        model = sm.WLS(right, np.ones(len(right)), trials[weight].to_numpy() if weight else 1)
        groups = {"groups": trials["user"].to_numpy()}
        fit = model.fit(cov_type="cluster", cov_kwds=groups, use_t=True)
        assert width(result, name) == approx(np.ptp(fit.conf_int()), rel=0.03), name
    overall = engine.overall_metrics(rows, metrics="accuracy", **options)
    assert width(overall, "accuracy") == approx(width(result, "accuracy"), rel=0.005)


@pytest.mark.parametrize(
    ("function", "classes", "peers"),
    [
        ("metrics", 2, {"f1": sk.f1_score, "mcc": sk.matthews_corrcoef}),
        (
            "overall_metrics",
            4,
            {
                "f1_macro": partial(sk.f1_score, average="macro"),
                "kappa_quadratic": partial(sk.cohen_kappa_score, weights="quadratic"),
                "mcc": sk.matthews_corrcoef,
            },
        ),
    ],
)
def test_other_metrics_vary_as_the_jackknife_says(engine, function, classes, peers):
    rows = users(1, count=60, classes=classes)
    result = engine.call(function, rows, metrics=[*peers], cluster="user", **LEVEL)
    user, truth, guess = rows.select("user", "y_true", "y_pred").to_numpy().T
    for name, peer in peers.items():
        expected = jackknife_width(peer, user, truth, guess)
        assert width(result, name) == approx(expected, rel=0.05), name


def test_a_class_is_a_binary_task_even_in_clusters_that_lack_it(engine):
    rows = users(2, size=4, classes=6)
    options = {"cluster": "user", "weight": "w", "metrics": ["recall", "npv", "mcc"], **LEVEL}
    found = engine.class_metrics(rows, **options).filter(label=3).drop("label", "support")
    assert_same(found, cmsql.metrics(rows, positive=3, **options).collect()[found.columns], 1e-9)


@pytest.mark.parametrize("form", ["lists", "long"])
def test_multilabel_metrics_vary_as_the_jackknife_says(engine, form):
    """Each example is a cluster of twelve copies."""
    (truth, guess, _), lists, long = label_sets(3, examples=80)
    rows = lists.with_row_index("id") if form == "lists" else long
    rows = rows.join(pl.DataFrame({"copy": range(12)}), how="cross")
    rows = rows.with_columns(example=pl.col("id") * 12 + pl.col("copy"))
    options = {"label": "tag", "example": "example"} if form == "long" else {}
    peers = {
        "accuracy": sk.accuracy_score,
        "hamming_loss": sk.hamming_loss,
        "f1_macro": partial(sk.f1_score, average="macro"),
        "f1_samples": partial(sk.f1_score, average="samples", zero_division=0),
    }
    result = engine.overall_metrics(rows, metrics=[*peers], cluster="id", **options, **LEVEL)
    assert result["n_clusters"].item() == 80
    for name, peer in peers.items():
        expected = jackknife_width(peer, np.arange(80), truth, guess)
        assert width(result, name) == approx(expected, rel=0.1), name
    options.pop("example", None)
    classes = engine.class_metrics(rows, metrics="accuracy", cluster="id", **options, **LEVEL)
    expected = 2 * 1.98 * np.std(truth == guess, axis=0, ddof=1) / np.sqrt(80)
    assert width(classes, "accuracy") == approx(expected, rel=0.05)


CALLS = [
    ("metrics", 2, ["recall", "f1", "mcc"]),
    ("class_metrics", 3, ["precision", "mcc"]),
    ("overall_metrics", 3, ["accuracy", "f1_macro"]),
]


@pytest.mark.parametrize(("function", "classes", "names"), CALLS)
def test_clusters_of_one_row_change_nothing(engine, function, classes, names):
    rows = predictions(4, rows=60, classes=classes).with_row_index("id")
    result = engine.call(function, rows, metrics=names, cluster="id", **LEVEL)
    plain = getattr(cmsql, function)(rows, metrics=names, **LEVEL).collect()
    assert set(result["n_clusters"]) == {60}
    assert_same(result.drop("n_clusters"), plain, 1e-9)
    values = engine.call(function, rows, metrics=names, cluster="device")
    assert_same(values.drop("n_clusters"), plain.drop("^.*_(low|high)$"))
    assert set(values["n_clusters"]) == {2}


@pytest.mark.parametrize(("function", "classes", "names"), CALLS)
def test_a_cluster_may_span_slices_and_periods_of_stored_counts(engine, function, classes, names):
    """Two columns name the cluster, and a null among them is a value like any other."""
    rows = predictions(5, rows=600, classes=classes, missing=0.03)
    options = {"metrics": names, "cluster": ["model", "region"], **LEVEL}
    counts = cmsql.matrix(rows, by=["model", "region", "device"], date="day", weight="w").collect()
    stored = {"count": "n", "weight": "weight", "date": "period", "rolling": 30, "slices": "device"}
    result = engine.call(function, counts, **stored, **options)
    last = rows["day"].unique().drop_nulls().sort()[-2]
    window = rows.filter(pl.col("day").is_between(last - timedelta(29), last))
    expected = getattr(cmsql, function)(window, weight="w", **options).collect()
    found = result.filter(slice="overall", period=last)
    assert set(found["n_clusters"]) == {12}
    assert_same(found[expected.columns], expected, 1e-9)


def test_no_error_in_a_few_large_clusters_is_weak_evidence(engine):
    rows = users(6, count=8, size=200).with_columns(y_pred="y_true")
    options = {"cluster": "user", **LEVEL}
    assert 0.5 < engine.metrics(rows, metrics="recall", **options)["recall_low"].item() < 0.7
    assert 0.5 < engine.overall_metrics(rows, **options)["accuracy_low"].item() < 0.7


def test_one_cluster_gives_no_interval(engine):
    options = {"metrics": ["f1", "mcc"], "cluster": "user", "by": "user", **LEVEL}
    result = engine.metrics(users(7, count=2), **options)
    assert result["f1"].is_not_null().all()
    assert result.select("^.*_(low|high)$").null_count().row(0) == (2, 2, 2, 2)


def test_clopper_pearson_allows_for_clusters_too(engine):
    options = {"metrics": "recall", "cluster": "user", **LEVEL}
    exact = engine.metrics(users(8), interval_method="clopper_pearson", **options)
    wilson = cmsql.metrics(users(8), **options).collect()
    assert 1 < width(exact, "recall") / width(wilson, "recall") < 1.06


def test_every_door_takes_a_cluster(door):
    options = {"metrics": "f1", "cluster": "user", **LEVEL}
    rows = users(9, count=20, size=10)
    assert_same(door.metrics(rows, **options), cmsql.metrics(rows, **options).collect(), 1e-9)


def test_intervals_cover_with_a_few_uneven_clusters():
    """A sample of benchmarks/coverage. Without `cluster`, most of these intervals miss."""
    random, shape = np.random.default_rng(0), (500, 15)
    sizes = np.ceil(random.lognormal(3, 1.5, shape)).astype(int)
    hits = random.binomial(sizes, random.beta(4, 1, shape))
    sample, user, y_pred = np.indices((*shape, 2)).reshape(3, -1)
    n = np.stack([sizes - hits, hits], axis=-1).ravel()
    rows = pl.DataFrame({"sample": sample, "user": user, "y_true": 1, "y_pred": y_pred, "n": n})
    options = {"by": "sample", "count": "n", "metrics": "recall", **LEVEL}
    covers = pl.lit(0.8).is_between("recall_low", "recall_high").mean()
    assert (
        0.92 < cmsql.metrics(rows, cluster="user", **options).select(covers).collect().item() < 0.99
    )
    assert cmsql.metrics(rows, **options).select(covers).collect().item() < 0.5
