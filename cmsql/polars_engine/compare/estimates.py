"""Each model's `Estimate` on its own cells, and from those the spread of their difference.

A table of estimates has the keys with model and side, `y_true`, the prediction `guess`, `metric`,
and a column for each part of an `Estimate`.
"""

from collections.abc import Mapping, Sequence

import polars as pl

from cmsql.catalogue.confusion import CELL_COLUMNS
from cmsql.formula import Term
from cmsql.inference.delong import auc_estimate
from cmsql.inference.differences import Estimate
from cmsql.options import Label
from cmsql.polars_engine.compare.pairs import BASELINE, CHALLENGER, OUTCOME, SIDE, Pairs
from cmsql.polars_engine.counts.cells import OUTCOMES, Cells, four_counts, sum_where
from cmsql.polars_engine.counts.classes import one_against_rest
from cmsql.polars_engine.render import evaluate


def of_counts(cells: Cells, estimates: Mapping[str, Estimate]) -> pl.LazyFrame:
    """For binary metrics, from cells with boolean labels."""
    outcomes = pl.LazyFrame(list(OUTCOMES.values()), ["y_true", "y_pred"], orient="row")
    table = four_counts(cells, cells.segments.keys).join(outcomes, how="cross")
    table = table.with_columns(actual="y_true", predicted="y_pred", cell=1)
    return _on_cells(table, estimates, cells.segments.keys)


def of_matrix(
    cells: Cells, estimates: Mapping[str, Estimate], labels: Sequence[Label] | None
) -> pl.LazyFrame:
    """For whole-matrix metrics and averages."""
    table = one_against_rest(cells, labels).stacked(CELL_COLUMNS)
    return _on_cells(table, estimates, cells.segments.keys)


def of_ranks(cells: Cells, names: Sequence[str], fill: Term) -> pl.LazyFrame:
    """For ROC AUC under each of its `names`, from cells whose `y_pred` is a score."""
    keys, actual, weight = cells.segments.keys, pl.col("y_true"), cells.sizes[""]
    levels = cells.frame.group_by(*keys, score="y_pred").agg(
        sum_where(is_it, size).alias(side + suffix)
        for side, is_it in (("positives", actual), ("negatives", ~actual))
        for suffix, size in (("", weight), ("_sq", cells.sizes.get("_sq", weight)))
    )
    estimate, of_negative = auc_estimate(fill)
    each = pl.LazyFrame({"metric": names}).join(
        pl.LazyFrame({"y_true": [True, False]}), how="cross"
    )
    return (
        evaluate(levels, {**estimate._asdict(), "of_negative": of_negative}, keys)
        .join(each, how="cross")
        .filter(pl.when(actual).then("positives").otherwise("negatives") > 0)
        .with_columns(slope=pl.when(actual).then("slope").otherwise("of_negative"))
        .select(*keys, "y_true", "metric", *Estimate._fields, guess="score")
    )


def _on_cells(
    table: pl.LazyFrame, estimates: Mapping[str, Estimate], keys: Sequence[str]
) -> pl.LazyFrame:
    formulas = {
        f"{name} {part}": term
        for name, estimate in estimates.items()
        for part, term in estimate._asdict().items()
    }
    each = [
        pl.struct((pl.col(f"{name} {p}").alias(p) for p in Estimate._fields), metric=pl.lit(name))
        for name in estimates
    ]
    return (
        evaluate(table, formulas, keys)
        .drop_nulls("cell")
        .select(*keys, "y_true", guess="y_pred", estimate=pl.concat_list(each))
        .explode("estimate", empty_as_null=False)
        .unnest("estimate")
    )


def spread(pairs: Pairs, estimates: pl.LazyFrame) -> pl.LazyFrame:
    """By segment, challenger and metric: the two values, and what `difference` reads."""
    side, keys, estimates = pl.col(SIDE), [*pairs.keys, "metric"], estimates.cache()

    def of(which: int, part: str) -> pl.Expr:
        return pl.when(side == which).then(part).max()

    from_examples = (
        pairs.sides()
        .join(estimates, on=[*pairs.keys, SIDE, "y_true", "guess"], nulls_equal=True)
        .group_by(*keys, *OUTCOME, "own")
        .agg(pl.col("square").max(), gap=(side * pl.col("slope")).sum())
        .group_by(keys)
        .agg(variance=(pl.col("square") * pl.col("gap") ** 2).sum())
    )
    return (
        estimates.group_by(keys)
        .agg(
            *(of(BASELINE, part) + of(CHALLENGER, part) for part in ("added", "fallback")),
            baseline_value=of(BASELINE, "value"),
            value=of(CHALLENGER, "value"),
            shift=of(CHALLENGER, "centre") - of(BASELINE, "centre"),
        )
        .join(from_examples, on=keys, nulls_equal=True)
    )
