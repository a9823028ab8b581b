"""Whether scores mean what they say: the share of positives in each band of scores."""

import polars as pl

from cmsql.catalogue.forecasts import OVERSHOOT
from cmsql.guards import unless
from cmsql.messages import thresholds as say
from cmsql.options import Options
from cmsql.polars_engine.counts.cells import sum_where
from cmsql.polars_engine.read.bins import even_edges
from cmsql.polars_engine.render import evaluate
from cmsql.polars_engine.thresholds.sweep import count_levels, read_scores
from cmsql.request.count_outputs import binary_outputs
from cmsql.request.settings import Settings
from cmsql.signatures import table_function
from cmsql.sources import Source


@table_function
def calibration(source: Source, options: Options) -> pl.LazyFrame:
    """A reliability table: the keys, `bin_low`, `bin_high`, `n`, `mean_score`, `positive_rate`.

    Scores are probabilities. The `bins` are equal parts of 0 to 1; each holds its lower edge, and
    the last holds 1 too. Empty bins are left out. `confidence` adds an interval for the rate.

    >>> rows = pl.DataFrame({"y_true": [0, 1, 0], "score": [0.25, 0.5, 1.0]})
    >>> calibration(rows, bins=2).collect().rows()
    [(0.0, 0.5, 1, 0.25, 0.0), (0.5, 1.0, 2, 0.75, 0.5)]
    """
    edges = even_edges(options.bins)
    # Scores that are no probabilities fall outside the outer edges, where they cost no row a test.
    widened = [-OVERSHOOT, *edges[1:-1], 1 + OVERSHOOT]
    scored = read_scores(source, options, widened, sum_scores=True)
    levels = count_levels(scored, widened, ["score_sum"])
    are_probabilities = unless(
        ~pl.col("level").is_between(1, len(edges) - 1),
        say.CALIBRATION_NEEDS_PROBABILITIES,
        name=options.score,
    )
    # At the threshold 0 there are only tp and fp, and precision is the share of positives.
    counts = [
        sum_where(outcome, size).alias(name + suffix)
        for name, outcome in (("tp", pl.col("y_true")), ("fp", ~pl.col("y_true")))
        for suffix, size in levels.sizes.items()
    ]
    mean_score = pl.col("score_sum").sum() / levels.sizes[""].sum()
    bands = pl.LazyFrame({"bin_low": edges[:-1], "bin_high": edges[1:]})
    table = (
        levels.frame.drop_nulls(["level", "y_true"])
        .filter(are_probabilities)
        .group_by(*levels.segments.keys, "level")
        .agg(pl.col("n").sum(), *counts, mean_score=mean_score)
        .with_columns(**{name + suffix: 0 for name in ("fn", "tn") for suffix in levels.sizes})
        .join(bands.with_row_index("level", offset=1), on="level")
    )
    settings = Settings.of(options, weighted=levels.weighted)
    outputs = {
        name.replace("precision", "positive_rate"): term
        for name, term in binary_outputs("precision", settings).items()
    }
    columns = ["bin_low", "bin_high", "n", "mean_score", *outputs]
    return levels.segments.finish(evaluate(table, outputs), columns, ["bin_low"])
