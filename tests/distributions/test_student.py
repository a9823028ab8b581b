"""Student's t against scipy, as each engine renders it."""

import itertools

import duckdb
import polars as pl
from pytest import approx
from scipy import stats

import cmsql
from cmsql.distributions import normal, student
from cmsql.duckdb_engine.render import render
from cmsql.formula import column
from cmsql.formula.layers import plan
from cmsql.polars_engine.render import evaluate

FREEDOMS = [1, 1.3, 2, 2.5, 4.9, 5, 14.5, 100, 1e4, 1e12]


def in_both_engines(formula, xs):
    rows = pl.DataFrame(list(itertools.product(xs, FREEDOMS)), ["x", "freedom"], orient="row")
    steps, query = plan({"value": formula}), "FROM rows"
    for layer in (*steps.row_layers, steps.outputs):
        added = ", ".join(f"{render(term)} AS {name}" for name, term in layer.items())
        query = f"SELECT *, {added} FROM ({query})"
    with duckdb.connect() as connection:
        cmsql.install(connection)
        return evaluate(rows.lazy(), {"value": formula}).collect(), connection.sql(query).pl()


def test_the_tail_matches_scipy():
    tail = student.two_sided_tail(column("x"), column("freedom"))
    for found in in_both_engines(tail, [0.0, 1e-3, 0.3, 1, 2, 5, 15, 30]):
        expected = 2 * stats.t.sf(found["x"], found["freedom"])
        assert found["value"].to_numpy() == approx(expected, rel=1e-7, abs=0)


def test_the_critical_value_matches_scipy():
    level = column("x")
    critical = student.critical_value(level, normal.critical_value(level), column("freedom"))
    for found in in_both_engines(critical, [0.8, 0.95, 0.99, normal.MAX_CONFIDENCE]):
        expected = stats.t.isf((1 - found["x"]) / 2, found["freedom"])
        assert found["value"].to_numpy() == approx(expected, rel=2e-5)
