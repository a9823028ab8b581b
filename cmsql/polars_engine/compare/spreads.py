"""From pairs to the two values of each metric, and what the test of their difference reads."""

from collections.abc import Sequence

import polars as pl

from cmsql.formula.term import column, columns_of, substitute
from cmsql.inference.clusters import ClusterSums
from cmsql.options import Label, Options
from cmsql.polars_engine.compare.estimates import by_metric, flat
from cmsql.polars_engine.compare.pairs import OUTCOME, OWN, Pairs
from cmsql.polars_engine.compare.sides import (
    BASELINE,
    CHALLENGER,
    SIDE,
    WHOLE_BASELINE,
    WHOLE_CHALLENGER,
    compared_pairs,
    sides_of_labels,
    sides_of_scores,
    unanswered,
)
from cmsql.polars_engine.counts.cells import label_type, sum_where
from cmsql.polars_engine.read.labels import as_labels
from cmsql.polars_engine.render import summarize
from cmsql.request.comparisons import Compared

FACTS = {
    "metric": pl.String,
    "function": pl.String,
    "place": pl.Int64,
    "span": pl.Float64,
    **dict.fromkeys(("has_interval", "is_share", "is_loss"), pl.Boolean),
}


def facts(asked: Sequence[Compared]) -> pl.LazyFrame:
    return pl.LazyFrame(list(map(tuple, asked)), FACTS, orient="row")


def spreads(pairs: Pairs, asked: Sequence[Compared], options: Options) -> pl.LazyFrame:
    """A row for each segment, challenger and metric, even one without an estimate."""
    summed, keys = _over_dimensions(pairs), [*pairs.keys, "metric"]
    has_labels = asked[0].function != "score_metrics"
    found, slopes = (sides_of_labels if has_labels else sides_of_scores)(summed, asked, options)

    def of(side: int, part: str) -> pl.Expr:
        return pl.when(pl.col(SIDE) == side).then(part).max()

    values = found.group_by(keys).agg(
        *(of(BASELINE, part) + of(CHALLENGER, part) for part in ("added", "fallback")),
        baseline_value=of(BASELINE, "value"),
        value=of(CHALLENGER, "value"),
        shift=of(CHALLENGER, "centre") - of(BASELINE, "centre"),
        delta_if_wrong=of(WHOLE_CHALLENGER, "value") - of(WHOLE_BASELINE, "value"),
    )
    base = pl.when("on_base").then("y_base slope").fill_null(0)
    model = pl.when("on_model").then("y_pred slope").fill_null(0)
    # How far an example moves the difference, and its stake in the two values.
    slopes = slopes.with_columns(gap=model - base, stake=model.abs() + base.abs())
    if "cluster" in pairs.dimensions:
        variances = _by_cluster(pairs, slopes, [each.metric for each in asked])
    else:
        variances = _by_sample(pairs, slopes)
    totals = _totals(summed, options.labels, has_labels=has_labels)
    result = totals.join(facts(asked), how="cross")
    for part in (values, variances):
        result = result.join(part, on=keys, how="left", nulls_equal=True)
    return result


def _over_dimensions(pairs: Pairs) -> Pairs:
    """Only the variance needs each cluster apart."""
    if not pairs.dimensions:
        return pairs
    groups = pairs.frame.group_by(*pairs.keys, "own", "matched", *OUTCOME)
    return pairs.with_frame(groups.agg(pl.col(pairs.cells.measures).sum()).cache())


def _by_sample(pairs: Pairs, slopes: pl.LazyFrame) -> pl.LazyFrame:
    """`variance` and `welch`. Paired examples are one sample, and others two."""
    keys, variance = [*pairs.keys, "metric"], pl.col("variance")
    weight, square = pairs.cells.weights
    samples = slopes.group_by(*keys, OWN).agg(
        variance=(square * pl.col("gap") ** 2).sum(), size=weight.sum() ** 2 / square.sum()
    )
    welch = variance**2 / (pl.col("size") - 1).clip(1)
    return samples.group_by(keys).agg(variance.sum(), welch=welch.sum())


def _by_cluster(pairs: Pairs, slopes: pl.LazyFrame, metrics: Sequence[str]) -> pl.LazyFrame:
    """The columns of `ClusterSums`. Clusters are many, so one row of each serves all metrics."""
    on, (weight, square) = [*pairs.keys, "own", *OUTCOME], pairs.cells.weights
    leaning = pl.col("on_model").cast(pl.Int8) - pl.col("on_base")
    parts: list[pl.Expr] = []
    by_cluster: dict[str, pl.Expr] = {}
    for name in metrics:
        is_own = pl.col("metric") == name
        parts += [pl.when(is_own).then(p).max().alias(f"{p} {name}") for p in ("gap", "stake")]
        gap, stake = pl.col(f"gap {name}"), pl.col(f"stake {name}")
        by_cluster |= {
            f"slope {name}": weight * gap,
            f"stake {name}": weight * stake,
            f"own {name}": square * stake**2,
            f"lean {name}": weight * stake * leaning,
        }
    clusters = (
        compared_pairs(pairs)
        .join(slopes.group_by(on).agg(parts), on=on, nulls_equal=True, build_side="force_right")
        .group_by(*pairs.keys, "cluster")
        .agg(part.sum().alias(name) for name, part in by_cluster.items())
    )
    sums = ClusterSums.of_sides()._asdict()
    formulas = {
        name: {
            part: substitute(term, {column(n): column(f"{n} {name}") for n in columns_of([term])})
            for part, term in sums.items()
        }
        for name in metrics
    }
    return by_metric(summarize(clusters, flat(formulas), pairs.keys), formulas, pairs.keys)


def _totals(pairs: Pairs, labels: Sequence[Label] | None, *, has_labels: bool) -> pl.LazyFrame:
    """By segment and challenger: the numbers of examples, and what McNemar's test reads."""
    n, (weight, square) = pl.col("n"), pairs.cells.weights
    true, base, predicted = map(pl.col, OUTCOME)
    if has_labels and pairs.has_lists:
        is_kept = pl.element().is_not_null()
        if labels is not None:
            is_kept &= pl.element().is_in(as_labels(labels, label_type(pairs.cells)).implode())
        true, base, predicted = (
            pl.col(name).fill_null([]).list.filter(is_kept).list.sort() for name in OUTCOME
        )
    paired = pairs.is_compared & pairs.is_paired
    gain = pl.lit(0)
    if has_labels:
        gain = predicted.eq_missing(true).cast(pl.Int8) - base.eq_missing(true).cast(pl.Int8)
    fixed, broken = paired & (gain > 0), paired & (gain < 0)
    is_counted = pl.lit(has_labels and pairs.is_paired)
    return pairs.frame.group_by(pairs.keys).agg(
        n_paired=sum_where(paired, n),
        n_unpaired=sum_where(pl.col("matched").is_null(), n) - sum_where(paired, n),
        n_fixed=pl.when(is_counted).then(sum_where(fixed, n)),
        n_broken=pl.when(is_counted).then(sum_where(broken, n)),
        **{name: part.sum() for name, part in unanswered(pairs).items()},
        fixed=sum_where(fixed, weight),
        broken=sum_where(broken, weight),
        changed_sq=sum_where(fixed | broken, square),
    )
