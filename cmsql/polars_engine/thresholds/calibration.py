"""Whether scores mean what they say: the share of positives in each band of scores."""

import polars as pl

from cmsql.catalogue.forecasts import OVERSHOOT
from cmsql.errors import unknown
from cmsql.guards import unless
from cmsql.messages import thresholds as say
from cmsql.options import Options
from cmsql.polars_engine.read.bins import MAX_EDGES, even_edges, whole_number
from cmsql.polars_engine.read.clusters import n_clusters
from cmsql.polars_engine.render import evaluate, over
from cmsql.polars_engine.scores.kept import Cuts
from cmsql.polars_engine.scores.ranks import standings
from cmsql.polars_engine.scores.scored import Scored
from cmsql.polars_engine.thresholds.binary_tasks import finish, read_scores
from cmsql.polars_engine.thresholds.sweep import (
    CLOSE,
    SIDES,
    amounts,
    clusters,
    count_levels,
    count_names,
    pooled,
)
from cmsql.request.count_outputs import binary_outputs
from cmsql.request.settings import Settings
from cmsql.signatures import listed
from cmsql.sources import Source
from cmsql.table_function import table_function


@table_function
def calibration(source: Source, options: Options) -> pl.LazyFrame:
    """A reliability table: the keys, `bin_low`, `bin_high`, `n`, `mean_score`, `positive_rate`.

    Scores are probabilities. The `bins` are equal parts of 0 to 1, or with `strategy="quantile"`
    hold about as many examples each. A bin holds its lower edge, and the last holds 1 too. Empty
    bins are left out. `confidence` adds an interval for the rate. With a score for each class,
    each has its own bins, under the key `label`.

    >>> rows = pl.DataFrame({"y_true": [0, 1, 0], "score": [0.25, 0.5, 1.0]})
    >>> calibration(rows, bins=2).collect().rows()
    [(0.0, 0.5, 1, 0.25, 0.0), (0.5, 1.0, 2, 0.75, 0.5)]
    """
    if options.strategy not in _STRATEGIES:
        raise unknown("strategy", options.strategy, _STRATEGIES)
    scored, binned = _STRATEGIES[options.strategy](source, options)
    keys, sizes = [*scored.keys, "bin_low", "bin_high"], amounts(scored)
    # At the threshold 0 there are only tp and fp, and precision is the share of positives.
    counts = {above: sizes[own].sum() for own, above, _ in count_names(scored)}
    size = pl.col("tp") + pl.col("fp")
    table = (
        binned.group_by(*keys, *clusters(scored))
        .agg(pl.col("n", "score_sum").sum(), **counts)
        .with_columns(
            examples=pl.col("n").sum().over(keys),
            mean_score=pl.col("score_sum").sum().over(keys) / size.sum().over(keys),
            **{below: 0 for *_, below in count_names(scored)},
        )
    )
    settings = Settings.of(options, weighted=scored.rows.weighted)
    outputs = {
        name.replace("precision", "positive_rate"): term
        for name, term in binary_outputs("precision", settings).items()
    }
    cut = ["bin_low", "bin_high", "examples", "mean_score"]
    table = evaluate(pooled(table, scored, cut, outputs, settings), outputs)
    columns = ["bin_low", "bin_high", "n", *n_clusters(scored.rows), "mean_score", *outputs]
    return finish(scored, table.with_columns(n="examples"), columns, ["bin_low"])


def _uniform_bins(source: Source, options: Options) -> tuple[Scored, pl.LazyFrame]:
    """The rows, and counts of the complete ones with `score_sum`, `bin_low` and `bin_high`."""
    edges = even_edges(options.bins)
    # Scores that are no probabilities fall outside the outer edges, where they cost no row a test.
    widened = [-OVERSHOOT, *edges[1:-1], 1 + OVERSHOOT]
    scored = read_scores(source, options, widened, are_bins=True)
    levels = count_levels(scored, widened, ["score_sum"])
    bins = pl.LazyFrame({"bin_low": edges[:-1], "bin_high": edges[1:]})
    complete = _complete(levels, 1, len(edges) - 1, options)
    return scored, complete.join(bins.with_row_index("level", offset=1), on="level")


def _quantile_bins(source: Source, options: Options) -> tuple[Scored, pl.LazyFrame]:
    """The same for bins of about equal size. A score's bin follows from the share of its group
    that scores lower, so tied scores stay together."""
    parts = whole_number("bins", options.bins, MAX_EDGES)
    scored = read_scores(source, options, None, are_bins=True)
    levels = (
        count_levels(scored, None, ["score_sum"]) if clusters(scored) else _merged(scored, parts)
    )
    keys, size, level = scored.keys, scored.rows.weights[0], pl.col("level")
    lower = over(size.cum_sum().shift(fill_value=0), keys) / over(size.sum(), keys)
    own_bin = (parts * (1 + CLOSE) * lower).floor().clip(upper_bound=parts - 1)
    opens_level = level.ne_missing(over(level.shift(), keys))
    bins = (
        _complete(levels, -OVERSHOOT, 1 + OVERSHOOT, options)
        .sort("level")
        .with_columns(bin=pl.when(opens_level).then(own_bin))
        .with_columns(over(pl.col("bin").forward_fill(), keys))
        .group_by(*keys, "bin", "y_true", *clusters(scored))
        .agg(pl.exclude("level").sum(), level.min().cast(pl.Float64))
        .sort("bin")
        .with_columns(start=over(level.min(), [*keys, "bin"]))
        .with_columns(following=over(pl.col("start").shift(-1, fill_value=1), keys))
        .with_columns(
            bin_low=pl.when(pl.col("bin") == 0).then(0).otherwise("start"),
            bin_high=over(pl.col("following").last(), [*keys, "bin"]),
        )
    )
    return scored, bins


def _merged(scored: Scored, parts: int) -> pl.LazyFrame:
    """As `count_levels`, but neighbours within one of the `parts` count as their lowest score."""
    weighted = scored.rows.weighted
    sums = ["score_sum", *["n"] * weighted]
    merged = standings(scored, Cuts(even_edges(parts), are_shares=True), sums)

    def counts(side: str) -> pl.Expr:
        sizes = {"weight": side, "weight_sq": f"{side}_sq"} if weighted else {"n": side}
        is_first = side == "positives"  # It takes the sums of both.
        own = (pl.col(size).alias(name) for name, size in sizes.items())
        return pl.struct(*own, pl.col(sums) * is_first, y_true=is_first)

    sides = pl.concat_list(map(counts, SIDES)).alias("sides")
    return merged.select(*scored.keys, sides, level="score").explode("sides").unnest("sides")


def _complete(
    levels: pl.LazyFrame, lowest: float, highest: float, options: Options
) -> pl.LazyFrame:
    """The complete rows, or an error if a level lies outside those of probabilities."""
    are_probabilities = unless(
        ~pl.col("level").is_between(lowest, highest),
        say.CALIBRATION_NEEDS_PROBABILITIES,
        name=", ".join(map(str, listed(options.score))),
    )
    return levels.drop_nulls(["level", "y_true"]).filter(are_probabilities)


_STRATEGIES = {"uniform": _uniform_bins, "quantile": _quantile_bins}
