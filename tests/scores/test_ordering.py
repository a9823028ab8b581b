"""The polars engine's ordering of scores, in pieces so small that every seam is crossed."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.stats import norm
from sklearn.metrics import average_precision_score, confusion_matrix, roc_auc_score

import cmsql
from cmsql.polars_engine.scores import ranks, sorting

KEYS = {
    "text": pl.Series(["b", "a", None, "c"]),
    "small": pl.Series([127, 125, None, 126], dtype=pl.Int8),
    "negative": pl.Series([-128, -3, 0, 127], dtype=pl.Int8),
    "unsigned": pl.Series([2**60 + 3, 2**60, None, 2**60 + 1], dtype=pl.UInt64),
    "highest": pl.Series([2**64 - 1, 2**64 - 2, None, 2**64 - 3], dtype=pl.UInt64),
    "far apart": pl.Series([-(2**63), 2**63 - 1, None, 0]),
    "wide": pl.Series([3, 1, None, 2], dtype=pl.Int128),
    "boolean": pl.Series([True, False, None, True]),
    "null": pl.Series([None] * 4, dtype=pl.Int64),
    "enum": pl.Series(["z", "a", None, "m"], dtype=pl.Enum(["z", "unused", "m", "a"])),
    "categorical": pl.Series(["z", "a", None, "m"], dtype=pl.Categorical),
    "date": pl.Series([date(1969, 12, 30), date(1970, 1, 2), None, date(1970, 1, 1)]),
    "moment": pl.Series([datetime(2027, 1, 1, 0, 0, 0, step, UTC) for step in (3, 1, 2, 0)]),
    "zoned": pl.Series([3, 1, None, 2]).cast(pl.Datetime("ms", "Asia/Kolkata")),
    "time": pl.Series([time(0), time(0), None, time(0)]),
    "duration": pl.Series([timedelta(microseconds=step) for step in (3, -1, 2, 0)]),
    "decimal": pl.Series([Decimal("0.3"), Decimal("0.1"), None, Decimal("0.2")]),
    "float": pl.Series([0.5, -1.0, None, 2.0]),
}
SCORES = {
    "doubles": lambda x: 1 / (1 + np.exp(-x)),
    "floats": lambda x: (1 / (1 + np.exp(-x))).astype(np.float32),
    "tied": lambda x: (1 / (1 + np.exp(-x))).round(2),
    "close beside 0": lambda x: np.where(x < -2, 0, 1 - np.abs(x * 40).round() * 2**-53),
}


@pytest.fixture(params=[20_000, 10**7], ids=["files", "memory"])
def small_pieces(request, monkeypatch):
    monkeypatch.setattr(ranks, "CHUNK_BYTES", request.param)
    monkeypatch.setattr(sorting, "BLOCK", 400)


def scored(kind, rows=1500):
    random = np.random.default_rng(len(kind))
    truth, group = random.random(rows) < 0.35, random.integers(0, 4, rows) ** 2 // 4
    # Each group is a million million times lighter than the one before.
    weight = random.exponential(1, rows) * 1e-12**group
    score = SCORES[kind](random.normal(size=rows) + truth)
    return pl.DataFrame({"g": group, "y_true": truth, "score": score, "w": weight})


def from_the_top(part, weight):
    """Each distinct score with its positives, its examples and the examples above it."""
    size = pl.col(weight) if weight else pl.col("w").is_not_null().cast(float)
    levels = part.group_by("score").agg(
        ones=(size * pl.col("y_true")).sum(), size=size.sum(), n=pl.len()
    )
    above = pl.col("size").cum_sum().shift(fill_value=0)
    return levels.cast({pl.UInt32: float}).sort("score", descending=True).with_columns(above=above)


@pytest.mark.parametrize("kind", KEYS)
def test_keys_of_every_type_keep_their_rows_and_their_order(kind):
    rows = scored("doubles")
    picks = np.random.default_rng(1).integers(0, 4, len(rows))
    rows = rows.with_columns(k=KEYS[kind].gather(picks), g=pl.col("g") > 0)
    result = cmsql.score_metrics(rows, by=["k", "g"], metrics="roc_auc").collect()
    counted = cmsql.metrics(rows, by=["k", "g"], threshold=0.5, score="score").collect()
    assert result.select("k", "g", "n").equals(counted.select("k", "g", "n"))
    assert result.schema["k"] == KEYS[kind].dtype
    points = cmsql.curve(rows, by=["k", "g"]).collect()
    assert points.select("k", "g").unique(maintain_order=True).equals(result.select("k", "g"))
    for at, found in enumerate(result["roc_auc"]):
        part = rows.join(result[at], on=["k", "g"], how="semi", nulls_equal=True)
        assert found == approx(roc_auc_score(part["y_true"], part["score"]))


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("kind", SCORES)
def test_metrics_of_order(small_pieces, kind, weight):
    rows = scored(kind)
    result = cmsql.score_metrics(rows, by="g", weight=weight, metrics=["roc_auc", "ap"]).collect()
    for group, _, _, *found in result.iter_rows():
        part = rows.filter(g=group)
        given = {"y_true": part["y_true"], "y_score": part["score"]}
        given["sample_weight"] = part[weight] if weight else None
        assert found == approx([roc_auc_score(**given), average_precision_score(**given)], 1e-11)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("kind", SCORES)
def test_an_aggregate_searches_near_each_positive(duckdb_engine, kind, weight):
    """Neighbouring positives share a search, 32 at a time, and ties may reach beyond them."""
    whole = scored(kind).drop("g")
    order = pl.col("y_true").cum_sum()
    parts = [whole.filter(order <= size).with_columns(g=size) for size in (1, 32, 33, 64, 65, 500)]
    parts = [pl.concat([part, part.head(1).with_columns(y_true=False)]) for part in parts]
    for name, answer in {"roc_auc": roc_auc_score, "ap": average_precision_score}.items():
        found = duckdb_engine.single(
            name, pl.concat(parts), "y_true", "score", by="g", weight=weight
        )
        given = ((part["y_true"], part["score"], weight and part[weight]) for part in parts)
        assert found == approx([answer(y, score, sample_weight=w) for y, score, w in given], 1e-9)


@pytest.mark.parametrize("cuts", [{"shares": [1e-9, 0.25, 0.5, 1]}, {"top": [1, 40, 399, 9000]}])
@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("kind", SCORES)
def test_gains_merge_only_what_no_cut_falls_in(small_pieces, kind, weight, cuts):
    rows = scored(kind)
    result = cmsql.gains(rows, by="g", weight=weight, **cuts).collect()
    assert len(result) == 12
    for row in result.iter_rows(named=True):
        levels = from_the_top(rows.filter(g=row["g"]), weight)
        taken = ((row["top"] - levels["above"]) / levels["size"]).clip(0, 1)
        assert row["tp"] == approx((taken * levels["ones"]).sum(), rel=1e-9, abs=0)
        assert row["threshold"] == levels.filter(taken > 0)["score"][-1]


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("kind", SCORES)
def test_quantile_bins_merge_only_what_shares_a_bin(small_pieces, kind, weight):
    rows = scored(kind)
    result = cmsql.calibration(rows, by="g", weight=weight, bins=4, strategy="quantile").collect()
    size = pl.col("size")
    for (group,), found in result.group_by("g"):
        levels = from_the_top(rows.filter(g=group), weight).reverse()
        lower = size.cum_sum().shift(fill_value=0) / size.sum()
        bins = levels.group_by(bin=(4 * lower + 1e-12).floor(), maintain_order=True).agg(
            pl.sum("n"),
            low=pl.min("score"),
            mean_score=(size * pl.col("score")).sum() / size.sum(),
            positive_rate=pl.sum("ones") / size.sum(),
        )
        assert found["bin_low"].to_list() == [0, *bins["low"][1:]]
        for name in ("n", "mean_score", "positive_rate"):
            assert found[name].to_list() == approx(bins[name].to_list(), rel=1e-11)


@pytest.mark.parametrize("stray", [-0.5, 1.5, float("inf")])
def test_a_merged_score_that_is_no_probability_is_noticed(stray):
    rows = scored("doubles")
    rows[700, "score"] = stray
    with pytest.raises(cmsql.CmsqlError, match="probabilit"):
        cmsql.calibration(rows, by="g", strategy="quantile", bins=2).collect()


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("goal", ["f1", "precision", "mcc"])
def test_the_counts_at_the_best_threshold(small_pieces, goal, weight):
    rows = scored("floats")
    result = cmsql.best_threshold(rows, by="g", weight=weight, maximize=goal).collect()
    assert len(result) == 3
    for row in result.iter_rows(named=True):
        part = rows.filter(g=row["g"])
        guesses, weights = part["score"] >= row["threshold"], part[weight] if weight else None
        expected = confusion_matrix(part["y_true"], guesses, sample_weight=weights).ravel()
        assert [row[name] for name in ("tn", "fp", "fn", "tp")] == approx(expected, 1e-11, 0)


@pytest.mark.usefixtures("small_pieces")
@pytest.mark.parametrize("weight", [None, "w"])
def test_binned_windows_are_summed_a_few_groups_at_a_time(weight):
    day = pl.int_range(pl.len()) % 6
    rows = scored("doubles").with_columns(pl.col("g").replace(0, None), day=day.cast(pl.Date))
    options = {"date": "day", "rolling": 3, "bins": 16, "weight": weight, "metrics": "roc_auc"}
    result = cmsql.score_metrics(rows, by="g", **options).collect()
    assert len(result) == 3 * 6
    for group, end, n, auc in result.select("g", "period", "n", "roc_auc").rows():
        recent = pl.col("day").is_between(end - timedelta(2), end)
        part = rows.filter(recent, pl.col("g").eq_missing(group))
        bins, weights = (part["score"] * 16).floor(), weight and part[weight]
        assert (n, auc) == (
            len(part),
            approx(roc_auc_score(part["y_true"], bins, sample_weight=weights)),
        )


def placements(truth, score):
    """DeLong's: the share of the other class that each example is rightly ordered with."""
    wins = np.sign(score[truth][:, None] - score[~truth]) / 2 + 0.5
    return wins.mean(axis=1), wins.mean(axis=0)


@pytest.mark.parametrize("kind", SCORES)
def test_each_example_gets_the_slope_of_its_own_score(monkeypatch, kind):
    monkeypatch.setattr(sorting, "BLOCK", 400)
    rows = scored(kind).with_columns(rival=pl.col("score").shift(fill_value=0.5))
    options = {"models": ["score", "rival"], "baseline": "rival", "metrics": "roc_auc"}
    result = cmsql.compare(rows, by="g", **options).collect()
    for group, delta, p_value in result.select("g", "delta", "p_value").rows():
        part = rows.filter(g=group)
        ours, theirs = (
            placements(part["y_true"].to_numpy(), part[name].to_numpy().astype(float))
            for name in options["models"]
        )
        gaps = [one - other for one, other in zip(ours, theirs, strict=True)]
        error = np.sqrt(sum(gap.var(ddof=1) / len(gap) for gap in gaps))
        assert delta == approx(gaps[0].mean())
        assert norm.isf(p_value / 2) == approx(abs(delta) / error, rel=1e-3)
    assert len(result) == 3
