"""What must hold for every metric in the catalogue, whatever its formula."""

import itertools

import numpy as np
import polars as pl
import pytest
from engines import assert_same
from samples import label_sets

from cmsql.catalogue import BINARY, CLASS, MATRIX, Counts
from cmsql.catalogue.reference import reference
from cmsql.catalogue.registry import SHELVES
from cmsql.own import TAKEN, TAKEN_ENDINGS
from cmsql.request.names import find_overall

TABLES = {
    "class_metrics": ["all"],
    "overall_metrics": ["all", *(f"{metric.name}_macro" for metric in BINARY.metrics)],
}
KEYS = ["group", "label", "n", "n_missing", "support"]
# On whole matrices these take weights as repeats, so that scaling the weights changes them.
SIZED = {
    *("error_count", "accuracy_standard_error", "kappa_standard_error", "krippendorff_alpha"),
    *("chi_squared", "rand_index", "adjusted_rand_index", "pairwise_fowlkes_mallows"),
    "accuracy_p_value",
}


def small_groups(seed, groups=150):
    """Groups of 1 to 12 rows and up to four classes, so that most have empty rows and columns."""
    random = np.random.default_rng(seed)
    group = np.repeat(np.arange(groups), random.integers(1, 13, groups))
    truth, guess = (random.integers(0, random.integers(1, 5, groups)[group]) for _ in range(2))
    return pl.DataFrame(
        {
            "group": group,
            "y_true": truth,
            "y_pred": np.where(random.random(len(group)) < group % 3 / 2, truth, guess),
            "repeats": random.integers(1, 5, len(group)),
            "w": random.lognormal(0, 2, len(group)),
        }
    )


ROWS = small_groups(0)


@pytest.fixture(scope="module", params=TABLES)
def table(request):
    return request.param


@pytest.fixture(scope="module")
def results(table, polars_engine, duckdb_engine):
    """Every metric under each way of giving the rows, from one call on each engine."""
    ones = ROWS.with_columns(weight=pl.lit(1.0))
    strays = ones.with_columns(y_true=pl.col("y_true") + 2, y_pred=pl.lit(9, pl.Int64), weight=0.0)
    ways = {
        "plain": ones,
        "shuffled": ones.sample(fraction=1, shuffle=True, seed=1),
        "padded": pl.concat([ones, strays]),
        "repeated": ones[np.repeat(np.arange(len(ROWS)), ROWS["repeats"])],
        "whole weights": ones.with_columns(weight=pl.col("repeats") * 1.0),
        "weights": ones.with_columns(weight="w"),
        "scaled weights": ones.with_columns(weight=pl.col("w") * 1e12),
    }
    rows = pl.concat(frame.with_columns(way=pl.lit(way)) for way, frame in ways.items())
    return {
        engine.name: {
            way: part.drop("way", *KEYS, strict=False)
            for (way,), part in engine.call(
                table, rows, by=["way", "group"], weight="weight", metrics=TABLES[table]
            ).group_by("way")
        }
        for engine in (polars_engine, duckdb_engine)
    }


@pytest.fixture(params=["polars", "duckdb"])
def result(request, results):
    return results[request.param]


def metric_of(table, name):
    if table == "overall_metrics":
        return find_overall(name)[0]
    return (BINARY.by_name | CLASS.by_name)[name]


def assert_close(left, right):
    """For weights, whose sums depend on the order of adding in their last digits."""
    for name in left.columns:
        a, b = left[name].to_numpy(), right[name].to_numpy()
        np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-9, err_msg=name)


def test_values_are_finite_and_within_bounds(table, result):
    for values in pl.concat(result.values()):
        low, high = metric_of(table, values.name).bounds
        defined = values.drop_nulls()
        assert len(defined), values.name
        assert defined.is_finite().all(), values.name
        assert defined.is_between(low, high).all(), values.name


def test_row_order_is_irrelevant(result):
    assert_same(result["shuffled"], result["plain"])


def test_a_whole_weight_equals_repeated_rows(result):
    assert_same(result["whole weights"], result["repeated"])


def test_rows_of_weight_zero_change_nothing(result):
    assert_same(result["padded"], result["plain"])


def test_the_scale_of_weights_is_irrelevant_except_to_counts(table, result):
    counts = {metric.name for metric in BINARY.metrics if metric.interval > metric.has_interval}
    names = [
        name
        for name in result["plain"].columns
        if metric_of(table, name).name not in counts | SIZED
    ]
    assert_close(result["scaled weights"].select(names), result["weights"].select(names))


def test_the_engines_agree(results):
    assert_same(results["polars"]["plain"], results["duckdb"]["plain"])
    assert_close(results["polars"]["weights"], results["duckdb"]["weights"])


def test_whole_matrix_metrics_are_null_on_multilabel_data_unless_made_for_it(engine):
    (truth, guess, _), lists, long = label_sets(0)
    names = [metric.name for metric in MATRIX.metrics]
    values = engine.overall_metrics(lists, metrics=names, zero_division=1).row(0, named=True)
    assert {name for name in names if values[name] is not None} == {
        *("accuracy", "error_rate", "error_count", "hamming_loss")
    }
    assert values["error_count"] == (truth != guess).any(axis=1).sum()
    assert values["error_rate"] == pytest.approx((truth != guess).any(axis=1).mean())
    for source, options in ((lists, {}), (long, {"label": "tag"})):
        assert engine.class_metrics(source, metrics="cen", **options)["cen"].to_list() == [None] * 4
    with engine.raises("is taken over examples"):
        engine.overall_metrics(long, label="tag", metrics="zero_one_loss")


def test_a_flawless_class_never_counts_as_the_worst(engine):
    rows = {"y_true": [0, 0, 1, 1], "y_pred": [0, 0, 1, 1]}
    names = ["dor_macro", "lr_pos_macro", "sedi_weighted", "lr_neg_macro", "mcc_macro"]
    assert engine.overall_metrics(rows, metrics=names).select(names).row(0) == (
        *(None, None, None, 0, 1),
    )


def test_a_name_means_the_same_on_a_binary_matrix(polars_engine):
    rows = ROWS.with_columns(pl.col("y_true", "y_pred") % 2)
    names = [name for name in MATRIX.by_name if name in BINARY.by_name]
    names = [name for name in names if not name.endswith("random_accuracy")]  # sums over classes
    binary = polars_engine.metrics(rows, metrics=names).select(names)
    assert_same(polars_engine.overall_metrics(rows, metrics=names).select(names), binary)


def test_no_two_metrics_share_a_formula(polars_engine):
    cases = list(itertools.product((2, 7, 19), repeat=4))
    counts = pl.DataFrame(cases, schema=list(Counts._fields), orient="row")
    seen = {}
    for metric in BINARY.metrics:
        given = {name: 0.3 + at / 10 for at, name in enumerate(metric.parameters)}
        values = tuple(np.round(polars_engine.from_counts(metric.name, counts, **given), 9))
        assert seen.setdefault(values, metric.name) == metric.name


def test_names_leave_room_for_other_columns():
    for name in (name for shelf in SHELVES.values() for name in shelf.by_name):
        assert not TAKEN.fullmatch(name)
        assert not name.endswith(TAKEN_ENDINGS)


def test_help_says_when_a_metric_is_null(table, results):
    for values in results["polars"]["plain"]:
        if values.has_nulls():
            assert "Null " in metric_of(table, values.name).help, values.name


def test_the_reference_has_every_name():
    page = reference()
    for name in (name for shelf in SHELVES.values() for name in shelf.by_name):
        assert f"`{name}`" in page
