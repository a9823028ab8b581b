"""Metrics that users define."""

import math
import subprocess

import polars as pl
import pytest
from engines import SHELL, DuckDB, Polars, assert_same
from samples import from_counts, predictions
from sklearn.metrics import recall_score
from statsmodels.stats.proportion import proportion_confint

import cmsql
from cmsql.catalogue import BINARY
from cmsql.formula import clip, coalesce, column, exp, floor, greatest, ln, sqrt, total, when

ROWS = from_counts(tp=8, fp=4, fn=2, tn=16)


@pytest.fixture(autouse=True)
def _restore_catalogue(monkeypatch):
    monkeypatch.setattr(BINARY, "by_name", dict(BINARY.by_name))


@pytest.fixture(params=[Polars, DuckDB], ids=["polars", "duckdb"])
def new_engine(request):
    """Makes an engine that knows the metrics defined so far."""
    return request.param


def test_works_as_expression_macro_and_column(new_engine):
    @cmsql.metric(aliases="workload")
    def reviews(c, *, limit=1):
        """It's the reader's load; '); DROP TABLE given; --"""
        return (c.tp + limit * c.fp) / c.tp

    engine = new_engine()
    assert engine.metrics(ROWS, metrics="reviews")["reviews"].item() == 1.5
    assert engine.metrics(ROWS, metrics="workload", params={"limit": 3})["workload"].item() == 2.5
    assert engine.metrics(ROWS, metrics="all")["reviews"].item() == 1.5
    if engine.name == "polars":
        assert ROWS.select(reviews("y_true", "y_pred", limit=3)).item() == 2.5
        assert pl.select(reviews.from_counts(0, 1, 1, 1)).item() is None
    else:
        sql = 'SELECT cm_workload(y_true, y_pred, "limit" := 3), cm_reviews_from_counts(0, 1, 1, 1)'
        assert engine.query(f"{sql} FROM given", ROWS).row(0) == (2.5, None)
        listed = engine.query("SELECT help FROM cm_list_metrics() WHERE name = 'reviews'")
        assert listed.item() == reviews.__doc__


def test_no_value_is_infinite(new_engine):
    @cmsql.metric
    def growth(c):
        return exp(clip(c.tp * 100 / c.fp, 0, math.inf))

    @cmsql.metric
    def stairs(c):
        return floor(exp(c.tp / 10))

    rows = {"g": [1, 1, 2, 2, 3, 3], "y_true": [1, 0] * 3, "y_pred": 1}
    rows["n"] = [1, 100, 900, 1, 7000, 1000]
    options = {"by": "g", "count": "n", "metrics": ["growth", "stairs"], "confidence": 0.95}
    result = new_engine().metrics(rows, **options)
    assert result["growth"].to_list() == pytest.approx([math.e, None, math.exp(700)])
    assert result["growth_high"].is_null().to_list() == [False, True, True]
    assert result["stairs"][0] == 1


def test_the_sql_file_carries_it_to_the_shell(tmp_path):
    @cmsql.metric
    def root_of_hits(c):
        return sqrt(c.tp)

    (tmp_path / "own.sql").write_text(cmsql.sql(), "utf-8")
    query = "SELECT cm_root_of_hits_from_counts(9, 0, 0, 0)"
    command = [SHELL, "-list", "-noheader", "-init", tmp_path / "own.sql", "-c", query]
    assert subprocess.run(command, capture_output=True, text=True).stdout.strip() == "3.0"


def test_averages_and_intervals(new_engine):
    @cmsql.metric(bounds=(0, 1), better="higher")
    def found(c):
        tp, _, fn, _ = c
        return tp / (tp + fn)

    @cmsql.metric(bounds=(0, 1))
    def both_classes(c):
        return (found(c) + cmsql.recall(c.swapped)) / 2

    @cmsql.metric
    def discounted(c, *, share=1):
        return c.tp / (c.tp + share * c.fn)

    @cmsql.metric
    def smoothed(c, *, prior=0):
        return (c.tp + prior) / (c.n + prior)

    engine, rows = new_engine(), predictions(1, classes=4)
    average = engine.overall_metrics(rows, metrics="found_macro")["found_macro"].item()
    assert average == pytest.approx(recall_score(rows["y_true"], rows["y_pred"], average="macro"))

    names = ["found", "both_classes", "balanced_accuracy", "discounted", "smoothed"]
    result = engine.metrics(ROWS, metrics=names, confidence=0.95, params={"share": 0.01})
    ends = {name: result.select(f"{name}_low", f"{name}_high").row(0) for name in names}
    assert ends["found"] == pytest.approx(proportion_confint(8, 10, method="wilson"))
    assert ends["both_classes"] == pytest.approx(ends["balanced_accuracy"])
    # Each is a proportion only at its parameter's default.
    assert ends["discounted"][0] > 0.98
    assert ends["smoothed"] == (None, None)


def test_a_metric_stands_for_its_name():
    @cmsql.metric
    def margin(c):
        return cmsql.fbeta(c, beta=2) - cmsql.precision(c)

    by_name = cmsql.class_metrics(ROWS, metrics=["margin", "tpr"]).collect()
    assert by_name["margin"][1] == pytest.approx(40 / 52 - 8 / 12)
    assert_same(cmsql.class_metrics(ROWS, metrics=[margin, cmsql.tpr]).collect(), by_name)
    assert cmsql.metrics(ROWS, metrics=margin).collect().columns[-1] == "margin"


def test_defining_again_replaces_and_forget_removes():
    engine = DuckDB()
    for factor, alias in ((1, "old_name"), (2, "new_name")):

        @cmsql.metric(aliases=[alias])
        def scaled(c, *, factor=factor):
            return factor * c.tp

        cmsql.install(engine.connection)
        for each in (engine, Polars()):
            assert each.metrics(ROWS, metrics="scaled")["scaled"].item() == 8 * factor
    assert "old_name" not in BINARY.by_name
    scaled.forget()
    with pytest.raises(cmsql.CmsqlError, match="Unknown metric 'scaled'"):
        cmsql.metrics(ROWS, metrics="scaled")


def test_a_faulty_definition_leaves_the_old_one():
    cmsql.metric(named("mine", lambda c: c.tp + 1))
    with pytest.raises(cmsql.CmsqlError):
        cmsql.metric(named("mine", lambda c: None))
    assert cmsql.metrics(ROWS, metrics="mine").collect()["mine"].item() == 9


def named(name, function):
    function.__name__ = name
    return function


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *((name, "a built-in metric") for name in ("f1", "tpr", "cramers_v")),
        *((name, "would clash") for name in ("n", "all", "position", "key_1", "a_low", "a_macro")),
        *((name, "cannot name a metric") for name in ("<lambda>", "Mine", "_mine", "it's")),
        ("second", "your metric 'first'"),
    ],
)
def test_names_that_are_refused(name, message):
    cmsql.metric(named("first", lambda c: c.tp), aliases=["second"])
    with pytest.raises(cmsql.CmsqlError, match=message):
        cmsql.metric(named(name, lambda c: c.tp))
    with pytest.raises(cmsql.CmsqlError, match=message):
        cmsql.metric(named("mine", lambda c: c.tp), aliases=[name])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda c: c.tp if c.fp > 0 else c.fn, "Use when"),
        (lambda c: 0 if c.fp == 0 else c.tp / c.fp, r"Use a\.equals"),
        (lambda c: when(c.fp != c.fn, 1, 0), r"Use a\.equals"),
        (lambda c, k=1: c.tp if k > 1 else c.fp, "Use when"),
        (lambda c: max(c.tp, c.fp), "greatest"),
        (lambda c: math.sqrt(c.tp), "cmsql.formula has"),
        (lambda c: c.tp**0.5, "Use sqrt"),
        (lambda c: None, "must return a number"),
        (lambda c: c.tp > c.fp, "must return a number"),
        (lambda c: cmsql.recall(), "must return a number"),
        (lambda c: (c.tp >= c.fp) * c.tp / c.n, "mixes up conditions and numbers"),
        (lambda c: when(c.fp, c.tp / c.n, 0), "mixes up conditions and numbers"),
        (lambda c: when(c.n > 0, c.tp > c.fp), "mixes up conditions and numbers"),
        (lambda c: coalesce(c.tp / c.fp, math.inf), "has the number inf"),
        (lambda c: total(c.tp), "only its four counts"),
        (lambda c: c.tp / column("price"), "only its four counts"),
        (lambda tp, fp, fn, tn: tp, "as one argument"),
        (lambda c, cost: cost * c.fp, "'cost' of mine needs a finite number"),
        (lambda c, cost="1": c.fp, "needs a finite number"),
        (lambda c, weight=1: weight * c.fp, "'weight' cannot name a parameter"),
    ],
)
def test_formulas_that_are_refused(formula, message):
    with pytest.raises(cmsql.CmsqlError, match=message):
        cmsql.metric(named("mine", formula))
    assert "mine" not in BINARY.by_name


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"better": "high"}, "Give 'higher' or 'lower'"),
        ({"bounds": (1, 0)}, r"Give \(low, high\)"),
        ({"bounds": (0, 1)}, "outside its bounds"),
        ({"bound": (0, 1)}, "Did you mean 'bounds'"),
        ({"ranges": {"cots": (0, 1)}}, "Did you mean 'cost'"),
        ({"ranges": {"cost": (0, 1)}}, "around its default"),
    ],
)
def test_facts_that_are_refused(facts, message):
    with pytest.raises(cmsql.CmsqlError, match=message):
        cmsql.metric(**facts)(named("mine", lambda c, cost=2: cost * c.fp / c.n))


def test_bounds_must_hold_away_from_the_default_parameters():
    scaled = named("mine", lambda c, k=1: k * c.tp / c.positives)
    with pytest.raises(cmsql.CmsqlError, match=r"k is 10, outside its bounds.*with ranges"):
        cmsql.metric(bounds=(0, 1))(scaled)
    cmsql.metric(bounds=(0, 1), ranges={"k": (0, 1)})(scaled).forget()


@pytest.mark.parametrize(
    ("formula", "has_interval"),
    [
        (lambda c: greatest(c.fp - 4 * c.fn, 0), False),
        (lambda c: (c.tp + 1) / (c.positives + 2), False),
        (lambda c: ln((c.fn - 3 * c.tp) / c.n), True),
        (lambda c: when(c.positives >= 50, cmsql.recall(c)), True),
    ],
)
def test_only_a_formula_that_ignores_the_size_has_an_interval(formula, has_interval):
    mine = cmsql.metric(named("mine", formula))
    mine.forget()
    assert mine.metric.has_interval == has_interval
