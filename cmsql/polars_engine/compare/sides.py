"""From pairs to each metric's estimate on each side of a comparison."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import polars as pl

from cmsql.inference.differences import Estimate
from cmsql.options import Options
from cmsql.polars_engine.compare.estimates import estimates, keyed
from cmsql.polars_engine.compare.pairs import OWN, Pairs
from cmsql.polars_engine.compare.score_estimates import score_estimates, with_score_range
from cmsql.request.comparisons import Compared
from cmsql.request.settings import Settings

SIDE = "key_side"
# Each side on the examples that are compared, and on all examples.
BASELINE, CHALLENGER, WHOLE_BASELINE, WHOLE_CHALLENGER = SIDES = range(4)
KNOWN, MATCHED = pl.col("y_true").is_not_null(), pl.col("matched").fill_null(False)
SURPLUS = OWN.cast(pl.Int8) - MATCHED.cast(pl.Int8)


class Sides(NamedTuple):
    estimates: pl.LazyFrame
    """The keys, `metric`, the side and the parts of its estimate, maybe on several rows."""
    slopes: pl.LazyFrame
    """Each compared pair for each `metric`, with its `y_base slope` and `y_pred slope`."""


def sides_of_labels(pairs: Pairs, asked: Sequence[Compared], options: Options) -> Sides:
    cells = keyed(pairs.cells, _cells_by_side(pairs, SIDES), [*pairs.keys, SIDE])
    found, keys = estimates(cells, asked, options), [*pairs.keys, "metric", "y_true"]
    metrics = pl.LazyFrame({"metric": [each.metric for each in asked]})
    slopes = compared_pairs(pairs).join(metrics, how="cross")
    for side, guess in ((BASELINE, "y_base"), (CHALLENGER, "y_pred")):
        own = found.filter(pl.col(SIDE) == side).select(
            *keys, pl.col("y_pred").alias(guess), pl.col("slope").alias(f"{guess} slope")
        )
        slopes = slopes.join(own, on=[*keys, guess], how="left", nulls_equal=True)
    return Sides(found, slopes)


def sides_of_scores(pairs: Pairs, asked: Sequence[Compared], options: Options) -> Sides:
    """Scores seldom tie, so the pairs are not summed into cells and joined to those again."""
    names, keys = [each.metric for each in asked], [*pairs.keys, "metric"]
    settings = Settings.of(options, weighted=pairs.cells.weighted)
    ranged, constants = with_score_range(pairs.frame)
    pairs, (size, size_sq) = pairs.with_frame(ranged.cache()), pairs.cells.weights

    def estimated(rows: pl.LazyFrame, sample: str, guesses: Collection[str]) -> pl.LazyFrame:
        sized = rows.with_columns(size=size, size_sq=size_sq)
        return score_estimates(sized, [*pairs.keys, sample], guesses, names, settings)

    def of_side(rows: pl.LazyFrame, side: pl.Expr, guess: str) -> pl.LazyFrame:
        parts = {part: f"{guess} {part}" for part in Estimate._fields if part != "slope"}
        return rows.select(*keys, side.cast(pl.Int64).alias(SIDE), **parts)

    base = "y_base" if pairs.is_paired else "y_pred"
    slopes = estimated(compared_pairs(pairs), "own", dict.fromkeys([base, "y_pred"])).cache()
    samples = slopes.group_by(*keys, "on_base", "on_model").agg(pl.selectors.float().max()).cache()
    whole = _cells_by_side(pairs, [WHOLE_BASELINE, WHOLE_CHALLENGER], *constants)
    found = [
        of_side(samples, pl.when("on_base").then(BASELINE), base),
        of_side(samples, pl.when("on_model").then(CHALLENGER), "y_pred"),
        of_side(estimated(whole, SIDE, ["y_pred"]), pl.col(SIDE), "y_pred"),
    ]
    return Sides(pl.concat(found), slopes.with_columns(**{"y_base slope": f"{base} slope"}))


def compared_pairs(pairs: Pairs) -> pl.LazyFrame:
    """The pairs that are compared. `on_base` and `on_model` say whose value each is part of."""
    compared = pairs.frame.filter(pairs.is_compared)
    if pairs.is_paired:
        return compared.with_columns(on_base=True, on_model=True)
    return compared.with_columns(y_base="y_pred", on_base=OWN, on_model=~OWN)


def unanswered(pairs: Pairs) -> dict[str, pl.Expr]:
    """Each row's part in the examples that a side has no prediction for. Those that only the
    baseline has are its own less those that are matched."""
    n, is_missing = pl.when(KNOWN).then("n"), pl.col("y_pred").is_null()
    return {
        "baseline_unanswered": n
        * pl.when(OWN).then(is_missing).otherwise(~MATCHED & pairs.is_paired),
        "unanswered": n * ((~OWN & is_missing) + SURPLUS * pairs.is_paired),
    }


def _cells_by_side(pairs: Pairs, wanted: Collection[int], *constants: str) -> pl.LazyFrame:
    """Each `wanted` side's own cells. The whole sides are left out where nothing is unanswered."""
    guess, kind = pl.col("y_pred"), pl.col("kind")
    is_whole, compared, paired = pl.col("lacks") & KNOWN, pairs.is_compared, pairs.is_paired
    # For each kind of row that a pair gives: its side, its prediction, and how often it counts.
    kinds = [
        (BASELINE, pl.col("y_base") if paired else guess, compared & (OWN | paired)),
        (CHALLENGER, guess, compared & ~OWN),
        (WHOLE_BASELINE, pl.when(OWN).then(guess), is_whole & (OWN | (~MATCHED & paired))),
        (WHOLE_CHALLENGER, guess, is_whole & ~OWN),
        (WHOLE_CHALLENGER, pl.when(False).then(guess), (is_whole & paired) * SURPLUS),
    ]
    sides, guesses, times = zip(*(each for each in kinds if each[0] in wanted), strict=True)

    def of_kind(values: Sequence[pl.Expr]) -> pl.Expr:
        return pl.coalesce(pl.when(kind == at).then(value) for at, value in enumerate(values))

    lacks = pl.sum_horizontal(unanswered(pairs).values()).sum().over(pairs.keys) > 0
    return (
        pairs.frame.with_columns(lacks=lacks)
        .filter(pl.col("lacks") | (BASELINE in wanted))
        .join(pl.LazyFrame({SIDE: sides, "kind": range(len(sides))}), how="cross")
        .with_columns(times=of_kind([each.cast(pl.Int8) for each in times]))
        .filter(pl.col("times") != 0)
        .group_by(*pairs.keys, SIDE, *constants, "y_true", y_pred=of_kind(guesses))
        .agg((pl.col(pairs.cells.measures) * pl.col("times")).sum())
        .filter(pl.col("n") > 0)
    )
