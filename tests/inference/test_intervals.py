"""Intervals, against published tables, scipy and statsmodels, and the laws that they obey."""

import itertools

import numpy as np
import polars as pl
import pytest
from engines import assert_same, shared
from pytest import approx
from samples import from_counts, label_sets, predictions
from scipy import special, stats
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import proportion_confint

import cmsql
from cmsql.distributions.normal import critical_value, two_sided_tail
from cmsql.formula import constant

METHODS = {"wilson": "wilson", "clopper_pearson": "beta"}
SIZES = [0, 1, 2, 3, 7, 30, 900, 10**7, 10**12]


def stored(matrices):
    """Stored counts with a `case` for each matrix, whose rows are the true classes."""
    counts = np.array(matrices)
    case, y_true, y_pred = cells = np.nonzero(counts)
    return pl.DataFrame({"case": case, "y_true": y_true, "y_pred": y_pred, "n": counts[cells]})


def ends(result, name):
    return result.select(f"{name}_low", f"{name}_high").to_numpy().T


def recall_ends(engine, hits, misses, **options):
    rows = stored([[[0, 0], [miss, hit]] for hit, miss in zip(hits, misses, strict=True)])
    return ends(engine.metrics(rows, by="case", count="n", metrics="recall", **options), "recall")


@pytest.mark.parametrize("method", ["wilson", "exact"])
def test_newcombes_table(engine, method):
    table = pl.read_parquet(shared("newcombe1998.parquet"))
    hits, misses = table["k"], table["n"] - table["k"]
    found = recall_ends(engine, hits, misses, confidence=0.95, interval_method=method)
    assert found == approx(ends(table, method), abs=5e-5)


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999999])
@pytest.mark.parametrize("method", METHODS)
def test_proportions_match_statsmodels(engine, method, confidence):
    hits, misses = np.array(list(itertools.product(SIZES, SIZES))[1:]).T
    found = recall_ends(engine, hits, misses, confidence=confidence, interval_method=method)
    expected = proportion_confint(hits, hits + misses, 1 - confidence, METHODS[method])
    assert found == approx(np.array(expected), rel=1e-8, abs=1e-15)
    assert set(found[0][hits == 0]) == {0}
    assert set(found[1][misses == 0]) == {1}


def test_clopper_pearson_takes_a_fractional_effective_size(engine):
    weights = np.array([[1, 2, 4], [1e-5, 1, 1], [0.02, 1, 3], [50, 1, 1]])
    rows = {"case": np.repeat(range(4), 3), "y_true": 1, "y_pred": [1, 0, 0] * 4}
    rows["w"] = weights.ravel()
    options = {"weight": "w", "confidence": 0.9, "interval_method": "clopper_pearson"}
    low, high = ends(engine.metrics(rows, by="case", metrics="recall", **options), "recall")
    size = weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1)
    hits = size * weights[:, 0] / weights.sum(axis=1)
    assert low == approx(special.betaincinv(hits, size - hits + 1, 0.05), rel=1e-7, abs=1e-300)
    assert high == approx(special.betaincinv(hits + 1, size - hits, 0.95), rel=1e-7)


def test_f1_has_the_interval_of_its_jaccard_index(engine):
    overlap = np.array(proportion_confint(7, 12, method="wilson"))
    result = engine.metrics(from_counts(7, 2, 3, 20), metrics="f1", confidence=0.95)
    assert ends(result, "f1").ravel() == approx(2 * overlap / (1 + overlap))


def test_large_samples_have_the_textbook_intervals(engine):
    (tn, fp), (fn, tp) = matrix = np.array([[610, 45], [70, 275]]) * 1000
    names = ["kappa", "positive_likelihood_ratio", "negative_likelihood_ratio"]
    names.append("diagnostic_odds_ratio")
    result = engine.metrics(stored([matrix]), count="n", metrics=names, confidence=0.95)
    kappa, positive = cohens_kappa(matrix), Table2x2([[tp, fn], [fp, tn]])
    expected = [
        (kappa.kappa_low, kappa.kappa_upp),
        positive.riskratio_confint(),
        Table2x2([[fn, tp], [tn, fp]]).riskratio_confint(),
        positive.oddsratio_confint(),
    ]
    for name, (low, high) in zip(names, expected, strict=True):
        assert ends(result, name).ravel() == approx([low, high], abs=(high - low) / 200), name


def test_kappas_of_several_classes_have_the_textbook_intervals(engine):
    matrix = np.array([[50, 9, 2], [6, 30, 8], [1, 5, 14]]) * 10_000
    kinds = {"kappa": None, "kappa_linear": "linear", "kappa_quadratic": "quadratic"}
    result = engine.overall_metrics(stored([matrix]), count="n", metrics=[*kinds], confidence=0.95)
    for name, kind in kinds.items():
        kappa = cohens_kappa(matrix, wt=kind)
        expected = approx([kappa.kappa_low, kappa.kappa_upp], abs=kappa.std_kappa / 100)
        assert ends(result, name).ravel() == expected, name


def test_two_classes_give_the_binary_interval(engine):
    options = {"metrics": ["mcc", "kappa", "balanced_accuracy"], "confidence": 0.9, "weight": "w"}
    rows = predictions(1, rows=25)
    overall = engine.overall_metrics(rows, **options)
    assert_same(engine.metrics(rows, **options).select(overall.columns), overall, 1e-3)


@pytest.mark.parametrize("function", ["metrics", "overall_metrics"])
def test_every_interval_holds_its_value_within_its_bounds(polars_engine, function):
    matrices = np.array(list(itertools.product([0, 1, 4, 10**12], repeat=4))[1:]).reshape(-1, 2, 2)
    options = {"by": "case", "count": "n", "metrics": "all", "confidence": 0.95}
    result = polars_engine.call(function, stored(matrices), **options)
    listed = cmsql.list_metrics().filter(kind="binary" if function == "metrics" else "matrix")
    for metric in listed.collect().iter_rows(named=True):
        if f"{metric['name']}_low" in result.columns:
            value, (low, high) = result[metric["name"]].to_numpy(), ends(result, metric["name"])
            has_one = ~np.isnan(value) & metric["has_interval"]
            assert (np.isfinite([low, high]) == has_one).all(), metric
            floor = -np.inf if metric["min"] is None else metric["min"]
            ceiling = np.inf if metric["max"] is None else metric["max"]
            rising = np.diff([low, value, high], axis=0, prepend=floor, append=ceiling)
            assert (rising[:, has_one] >= -1e-15 * (1 + abs(value[has_one]))).all(), metric


def test_a_perfect_sample_of_ten_is_not_certain(engine):
    rows, names = from_counts(5, 0, 0, 5), ["accuracy", "mcc", "kappa", "balanced_accuracy"]
    for function, own in [("metrics", ["f1", "recall"]), ("overall_metrics", ["f1_macro"])]:
        result = engine.call(function, rows, metrics=names + own, confidence=0.95)
        for name in names + own:
            (low,), (high,) = ends(result, name)
            assert 0.2 < low < 0.8, name
            assert high == 1, name


CALLS = [
    ("metrics", 2, ["precision", "f1", "mcc", "lift"]),
    ("overall_metrics", 3, ["accuracy", "kappa", "f1_weighted"]),
]


@pytest.mark.parametrize(("function", "classes", "names"), CALLS)
def test_weights_count_by_their_effective_size(engine, function, classes, names):
    rows = predictions(2, rows=40, classes=classes)
    scaled = pl.concat(rows.with_columns(pl.col("w") * k, scale=k) for k in (1.0, 1e-7))
    both = pl.concat([scaled, rows.with_columns(w=3.0, scale=3.0)])
    options = {"metrics": names, "confidence": 0.95}
    result = engine.call(function, both, by="scale", weight="w", **options).select(
        "^.*_(low|high)$"
    )
    assert_same(result[0], result[1], 1e-9)
    assert_same(
        result[2], getattr(cmsql, function)(rows, **options).collect()[result.columns], 1e-9
    )


def weighted_cells(counts, weights):
    """Stored counts of tp, fp, fn and tn, whose examples have these weights."""
    cells = pl.DataFrame({"y_true": [1, 0, 1, 0], "y_pred": [1, 1, 0, 0], "n": counts})
    return cells.with_columns(w=pl.col("n") * pl.Series(weights, dtype=pl.Float64))


@pytest.mark.parametrize("weights", [(1, 20, 1, 20), (1, 1, 20, 20), (1, 9, 9, 1)])
def test_weights_that_follow_the_outcome_do_not_narrow_an_interval(engine, weights):
    """Kish's size alone gives these proportions intervals that are up to a third too narrow."""
    counts, names = np.array([9000, 200, 1000, 9800]), ["precision", "recall", "f1", "accuracy"]
    options = {"count": "n", "weight": "w", "confidence": 0.95}
    result = engine.metrics(weighted_cells(counts, weights), metrics=names, **options)
    drawn = np.random.default_rng(0).multinomial(counts.sum(), counts / counts.sum(), 100_000)
    tp, fp, fn, tn = (drawn * weights).T
    resampled = [tp / (tp + fp), tp / (tp + fn), 2 * tp / (2 * tp + fp + fn)]
    resampled.append((tp + tn) / (tp + fp + fn + tn))
    ratios = [
        np.ptp(ends(result, name)) / np.ptp(np.quantile(values, [0.025, 0.975]))
        for name, values in zip(names, resampled, strict=True)
    ]
    assert min(ratios) == approx(1, abs=0.02)
    overall = engine.overall_metrics(weighted_cells(counts, weights), metrics="accuracy", **options)
    assert ends(overall, "accuracy") == approx(ends(result, "accuracy"), abs=1e-4)


def test_no_false_alarm_among_a_few_heavy_negatives_is_weak_evidence(engine):
    cells = weighted_cells((900, 0, 100, 50), (1, 20, 1, 20))
    result = engine.metrics(cells, count="n", weight="w", metrics="precision", confidence=0.95)
    assert result["precision_low"].item() == approx(proportion_confint(45, 45, method="wilson")[0])


def test_a_miss_that_an_audit_did_not_see_weighs_as_the_rows_that_were_not_flagged(engine):
    cells, names = weighted_cells((47, 69, 0, 400), (1, 1, 50, 50)), ["recall", "f1", "mcc"]
    options = {"count": "n", "weight": "w", "confidence": 0.95}
    result = engine.metrics(cells, metrics=names, **options)
    truth = cmsql.metrics(from_counts(47, 69, 53, 19947), metrics=names).collect()
    for name in names:
        assert result[f"{name}_low"].item() < truth[name].item(), name
    # The score bound for a Poisson count of 0 is z², and each miss stands for 50.
    assert result["recall_low"].item() == approx(47 / (47 + 50 * 1.96**2), rel=1e-3)
    assert engine.overall_metrics(cells, metrics="recall_macro", **options).row(0)[-2] < 0.73


def test_a_false_alarm_that_an_audit_did_not_see_weighs_as_the_flagged_rows(engine):
    cells = weighted_cells((47, 0, 2, 400), (1, 1, 50, 50))
    result = engine.metrics(cells, count="n", weight="w", metrics="precision", confidence=0.95)
    assert result["precision_low"].item() == approx(proportion_confint(47, 47, method="wilson")[0])


def test_one_heavy_miss_does_not_rule_out_a_high_recall(engine):
    """At a recall of 0.88, one audit in nine finds such a miss."""
    cells = weighted_cells((44, 60, 1, 400), (1, 1, 50, 50))
    result = engine.metrics(cells, count="n", weight="w", metrics="recall", confidence=0.95)
    assert 0.88 < result["recall_high"].item() < 0.98


@pytest.mark.parametrize("counts", [(180, 20, 20, 180), (12, 1, 0, 30), (12, 0, 1, 30)])
def test_class_weights_change_no_interval_of_a_metric_that_ignores_them(engine, counts):
    for function, names in [
        ("metrics", ["recall", "fpr", "balanced_accuracy", "yule_q"]),
        ("overall_metrics", ["balanced_accuracy", "recall_macro"]),
    ]:
        options = {"count": "n", "metrics": names, "confidence": 0.95}
        cells = weighted_cells(counts, (1, 1000, 1, 1000))
        plain = getattr(cmsql, function)(cells, **options).select("^.*_(low|high)$").collect()
        weighted = engine.call(function, cells, weight="w", **options)
        assert_same(weighted[plain.columns], plain, 1e-9)


def test_an_undefined_class_may_have_any_value(engine):
    options = {"metrics": ["mcc_macro", "specificity_macro", "lift_macro"], "confidence": 0.95}
    always = engine.overall_metrics({"y_true": [0, 1] * 5, "y_pred": [1] * 10}, **options)
    assert always.select("^mcc.*$").row(0) == (-1, -1, 1)
    assert always.select("^lift.*$").row(0) == (0.5, None, None)
    one_class = {"y_true": [1] * 10, "y_pred": [1] * 10}
    filled = engine.overall_metrics(one_class, zero_division=1, **options)
    assert filled.select("^specificity.*$").row(0) == (1, 0, 1)


def test_a_cost_stays_between_those_of_the_cells(engine):
    options = {"metrics": "expected_cost", "confidence": 0.95, "params": {"cost_fn": 4}}
    right, wrong = (
        ends(engine.metrics(from_counts(*counts), **options), "expected_cost").ravel()
        for counts in ((5, 0, 0, 5), (0, 0, 10, 0))
    )
    assert right[0] == 0 < right[1] < wrong[0] < wrong[1] == 4


def test_a_listed_label_without_rows_adds_no_uncertainty(engine):
    _, _, long = label_sets(6)
    tags = long["tag"].unique().sort().to_list()
    names = ["f1_micro", "accuracy_samples", "hamming_loss"]
    options = {"label": "tag", "example": "id", "metrics": names, "confidence": 0.95}
    padded = engine.overall_metrics(long, labels=[*tags, "unseen"], **options)
    assert_same(padded, cmsql.overall_metrics(long, **options).collect(), 5e-3)
    assert_same(padded, cmsql.overall_metrics(long, labels=[*tags, "unseen"], **options).collect())
    assert padded["accuracy_samples"].item() == approx(1 - padded["hamming_loss"].item())


def test_a_sample_without_far_errors_allows_for_them():
    """Quadratic kappa hangs on rare errors across the whole scale."""
    shares = np.where(np.eye(5), 0.99, 0.0025) / 5
    drawn = np.random.default_rng(0).multinomial(200, shares.ravel(), 1000).reshape(-1, 5, 5)
    options = {"by": "case", "count": "n", "metrics": "qwk", "confidence": 0.95}
    low, high = ends(cmsql.overall_metrics(stored(drawn), **options).collect(), "qwk")
    truth = cohens_kappa(shares * 1e6, wt="quadratic").kappa
    assert np.mean((low <= truth) & (truth <= high)) > 0.93


def test_far_errors_do_not_swamp_a_sample_of_near_ones(engine):
    matrix = np.eye(10, dtype=int) * 40 + np.eye(10, k=1, dtype=int) * 12
    result = engine.overall_metrics(stored([matrix]), count="n", metrics="qwk", confidence=0.95)
    textbook = cohens_kappa(matrix, wt="quadratic")
    assert np.ptp(ends(result, "qwk")) == approx(textbook.kappa_upp - textbook.kappa_low, rel=0.05)
    truth = np.arange(600) % 30
    rows = {"id": [*range(600)] * 2, "model": np.repeat(["a", "b"], 600), "y_true": [*truth] * 2}
    rows["y_pred"] = [*(truth ^ 1), *truth]
    assert engine.compare(rows, baseline="a", example="id", metrics="qwk")["p_value"].item() < 1e-9


def test_a_macro_average_of_many_small_classes_is_covered():
    """Each class's F1 is biased low, which does not average out: uncorrected, 67% are covered."""
    random, shape = np.random.default_rng(0), (300, 500)
    truth = random.integers(0, 100, shape)
    guess = np.where(random.random(shape) < 0.6, truth, truth + random.integers(1, 100, shape))
    rows = {"case": np.repeat(range(300), 500), "y_true": truth.ravel()}
    rows = pl.DataFrame(rows | {"y_pred": guess.ravel() % 100})
    result = cmsql.overall_metrics(rows, by="case", metrics="f1_macro", confidence=0.95).collect()
    low, high = ends(result, "f1_macro")
    assert 0.9 < np.mean((low <= 0.6) & (high >= 0.6)) < 0.99


@pytest.mark.parametrize(("function", "classes", "names"), CALLS)
def test_stored_counts_give_the_intervals_of_their_rows(engine, function, classes, names):
    rows, options = predictions(3, classes=classes), {"metrics": names, "confidence": 0.95}
    counts = cmsql.matrix(rows, by="region", weight="w").collect()
    expected = getattr(cmsql, function)(rows, weight="w", **options).collect()
    assert_same(
        engine.call(function, counts, count="n", weight="weight", **options), expected, 1e-9
    )


def test_multilabel_intervals_hold_when_labels_repeat_each_other(engine):
    """Four copies of one label tell no more than the label does."""
    rows = predictions(4, rows=2000).with_row_index("id")
    copies = rows.join(pl.DataFrame({"tag": list("abcd")}), how="cross")
    names = ["mcc_macro", "mcc_micro"]
    result = engine.overall_metrics(copies, label="tag", metrics=names, confidence=0.95)
    alone = ends(cmsql.metrics(rows, metrics="mcc", confidence=0.95).collect(), "mcc")
    for name in names:
        assert ends(result, name) == approx(alone, abs=1e-3)


def test_subset_accuracy_is_a_proportion_of_examples(engine):
    (truth, guess, _), lists, _ = label_sets(5)
    result = engine.overall_metrics(lists, metrics="accuracy", confidence=0.95)
    expected = proportion_confint((truth == guess).all(axis=1).sum(), len(truth), method="wilson")
    assert ends(result, "accuracy").ravel() == approx(expected)


def test_the_normal_distribution_matches_scipy():
    for level in (1e-6, 0.5, 0.85, 0.851, 0.95, 0.9999999):
        assert critical_value(level).value == approx(stats.norm.isf((1 - level) / 2), rel=1e-9)
    for z in (0, 0.3, 2, 5, 6.99, 7, 12, 35):
        assert two_sided_tail(constant(z)).value == approx(2 * stats.norm.sf(z), rel=2e-8, abs=0)


@pytest.mark.parametrize("size", [30, 200])
def test_intervals_cover(size):
    """A sample of benchmarks/coverage.py: a strong model, and one that finds few positives."""
    random, names = np.random.default_rng(size), ["f1", "mcc", "kappa", "balanced_accuracy"]
    for shares in ([0.495, 0.005, 0.005, 0.495], [0.891, 0.009, 0.09, 0.01]):
        truth = np.round(np.array(shares) * 1e9).astype(int)
        matrices = np.vstack([truth, random.multinomial(size, shares, 3000)]).reshape(-1, 2, 2)
        result = cmsql.metrics(
            stored(matrices), by="case", count="n", metrics=names, confidence=0.95
        )
        covered = result.select(
            pl.col(name).first().is_between(f"{name}_low", f"{name}_high").mean() for name in names
        )
        assert min(covered.collect().row(0)) >= {30: 0.9, 200: 0.93}[size]
