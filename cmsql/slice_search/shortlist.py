"""From each slice's `Pulls` to the slices worth showing: tested, without repeats, in order."""

import polars as pl

from cmsql.distributions.normal import two_sided_tail
from cmsql.formula import Term, clip, column
from cmsql.polars_engine.render import evaluate, over
from cmsql.slice_search.evidence import (
    Pulls,
    excess,
    least_bad_share,
)
from cmsql.slice_search.roll_up import FIRST, IDENTITY, SECOND


def _is_single() -> pl.Expr:
    return pl.col("column_2").is_null()


def with_tests(slices: pl.LazyFrame, min_n: int, alpha: float) -> pl.LazyFrame:
    """Keep the slices that are tried, and test each against the rest of its group."""
    tried = slices.filter(pl.col("n").is_between(min_n, "group_n", closed="left"))
    z = excess(Pulls.columns(), Pulls.columns("group_"))
    formulas = {
        "z": z,
        "p_value": two_sided_tail(z) / 2,
        "p_adjusted": _adjusted(z),
        "severity": least_bad_share(Pulls.columns(), column("alpha") / column("n_tried")),
    }
    tried = tried.with_columns(n_tried=pl.len().cast(pl.Int64), alpha=alpha)
    return (
        evaluate(tried, formulas)
        .select(pl.exclude("^_.*$"))
        .filter(pl.col("z") > 0)
        .with_columns(significant=pl.col("p_adjusted") <= alpha)
    )


def _adjusted(z: Term) -> Term:
    """Bonferroni's p-value, which holds however the slices overlap."""
    return clip(two_sided_tail(z) / 2 * column("n_tried"), high=1)


def drop_repeats(tested: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """Drop a pair that only repeats one of its two parents, and a parent that a pair explains."""
    # Each slice gets a row in the family of either of its values. Joins would do the same, but
    # every fork of the plan doubles the time that polars takes to optimize it.
    parents = pl.concat_list(pl.struct(column=c, value=v) for c, v in (FIRST, SECOND))
    family, own = [*keys, "column", "value"], [*keys, *IDENTITY]
    of_parent = {
        f"parent_{name}": pl.when(_is_single()).then(name).max().over(family)
        for name in ("z", "significant", *Pulls._fields)
    }
    members = (
        tested.with_columns(parent=parents)
        .explode("parent", empty_as_null=False)
        .unnest("parent")
        .drop_nulls("column")
        .with_columns(**of_parent)
    )
    pair, parent, group = (Pulls.columns(prefix) for prefix in ("", "parent_", "group_"))
    evidence = {
        "stands_out": _adjusted(excess(pair, parent)) <= column("alpha"),
        "others_are_fine": _adjusted(excess(parent.without(pair), group.without(pair)))
        > column("alpha"),
    }
    # Sums in another order differ in the last digits, even where the rows are the same.
    parent_tells = pl.col("parent_significant") | (pl.col("parent_z") > pl.col("z") * (1 - 1e-9))
    repeats = ~_is_single() & ~pl.col("stands_out") & parent_tells
    explains = pl.all_horizontal(~_is_single(), "significant", "stands_out", "others_are_fine")
    return (
        evaluate(members, evidence)
        .filter(~repeats.any().over(own))
        .filter(~(_is_single() & explains.any().over(family)))
        .filter(pl.col("column") == pl.col("column_1"))
    )


def rank(slices: pl.LazyFrame, keys: list[str], top: int | None) -> pl.LazyFrame:
    """Significant slices by how bad they surely are, then the others by their evidence."""
    badness = pl.when("significant").then("severity").otherwise("z").round_sig_figs(10)
    ordered = slices.sort(~pl.col("significant"), -badness, *IDENTITY, nulls_last=True)
    ranked = ordered.with_row_index("rank").select(
        *keys, *IDENTITY, "rank", "n", "p_value", "p_adjusted", "significant", "n_tried"
    )
    return ranked if top is None else ranked.filter(over(pl.col("rank").rank(), keys) <= top)
