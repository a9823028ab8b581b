"""The logistic fits that give the calibration slope and intercept."""

from collections.abc import Sequence

import polars as pl

from cmsql.inference.logistic import MAX_ROUNDS, TOLERANCE, first_round, next_round
from cmsql.polars_engine.render import summarize
from cmsql.polars_engine.scores.group_numbers import numbered, with_numbers


def logistic_fits(bins: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    """From rows with `logit`, `actual` and `weight` to `fitted_slope` and `fitted_shift`."""
    schema = bins.select(*keys, fitted_slope="logit", fitted_shift="logit").collect_schema()

    def fit(whole: pl.DataFrame) -> pl.DataFrame:
        groups = numbered(whole.lazy(), keys)
        rows = with_numbers(whole.lazy(), groups).collect().lazy()
        state = summarize(rows, first_round()._asdict(), ["group"])
        formulas, finished = next_round()._asdict(), []
        for _ in range(MAX_ROUNDS):
            fits = state.select("group", *formulas).collect()
            finished.append(fits.filter(pl.col("gain") <= TOLERANCE))
            moving = fits.filter(pl.col("gain") > TOLERANCE)
            if moving.is_empty():
                break
            state = summarize(rows.join(moving.lazy(), on="group"), formulas, ["group"])
        fits = pl.concat(finished).join(groups, on="group")
        return fits.select(*keys, fitted_slope="slope", fitted_shift="shift")

    pushdowns = {"predicate_pushdown": False, "projection_pushdown": False}
    return bins.map_batches(fit, schema=schema, slice_pushdown=False, **pushdowns)
