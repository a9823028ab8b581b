"""Whether the last periods are worse than those before, and which segments that comes from."""

from datetime import date
from typing import Any

import polars as pl

from cmsql.polars_engine.compare.comparison import compare
from cmsql.polars_engine.compare.explanation import explain_change
from cmsql.polars_engine.counts.cells import is_complete
from cmsql.polars_engine.read.rows import named
from cmsql.reporting.differences import is_testable
from cmsql.reporting.plan import facts
from cmsql.reporting.results import Results
from cmsql.reporting.tallies import NEED_EXAMPLES, SEGMENT, SLICE, Counted, by_segment

# How many of the last periods are tried as the recent ones. The test allows for the choice.
WINDOWS = (1, 2, 3, 4, 7, 14, 28)
# A nightly report looks for a drop again and again, so its test is this many times stricter.
CAUTION = 5
SINCE, SIDE = " since", " side"
# The earlier and the recent periods become two days, which `lag` then compares.
EARLIER, RECENT = date(2000, 1, 1), date(2000, 1, 2)
AS_DAYS: dict[str, Any] = {"date": SIDE, "lag": 1}


def find_drops(results: Results) -> None:
    """Add `drops`, with each group's clearest, and `explained`, with its parts by each slice."""
    plan = results.plan
    if not plan.date:
        return
    if (counted := results.counted.of_examples) is None:
        results.left_out.append(f"A test for a recent drop: {NEED_EXAMPLES}")
        return
    period, metric = pl.col("period"), counted.watched
    cells = counted.cells.drop_nulls("period")
    if (every := counted.periods["every"]) != "1h":
        cells = cells.with_columns(period.dt.truncate(every))
    windows = _windows(cells.filter(is_complete())["period"].unique().sort(), counted)
    if not (windows and metric and is_testable(metric, counted.task)):
        results.left_out.append("A test for a recent drop: these periods or metrics allow none.")
        return
    sided = cells.lazy().join(pl.concat(windows).lazy(), on="period")
    keys = [*plan.groups, SINCE]
    tried = counted.on(sided)(compare, by=keys, metrics=metric, **AS_DAYS)
    loss = pl.col("delta") * (-1 if facts(metric).better == "higher" else 1)
    clearest = (
        tried.filter(loss > 0, pl.col("p_adjusted") <= (1 - plan.confidence) / CAUTION)
        .sort(loss / (pl.col("delta_high") - pl.col("delta_low")), descending=True, nulls_last=True)
        .filter(pl.struct("metric", *map(named, plan.groups)).is_first_distinct())
    )
    results.collect(drops=clearest)
    if plan.slices and len(drops := results.tables["drops"]):
        chosen = sided.join(drops.lazy(), on=keys, how="semi", nulls_equal=True).collect()
        calls, by = counted.on(by_segment(chosen, plan.slices)), [*plan.groups, SLICE]
        parts = calls(explain_change, by=by, across=SEGMENT, metrics=metric, **AS_DAYS)
        results.collect(explained=_summed(parts, by))


def _windows(periods: pl.Series, counted: Counted) -> list[pl.DataFrame]:
    """Ways to part the periods: each one's `SIDE`, and as `SINCE` the first of the recent."""
    options = counted.plan.options
    if "lag" in options and len(periods):
        recent = periods.tail(options.get("rolling", 1))
        shift = f"-{options['lag']}{counted.periods['every'][1:]}"
        pairs = [(recent.dt.offset_by(shift), recent)]
    else:
        pairs = [(periods[:-n], periods[-n:]) for n in WINDOWS if 2 * n <= len(periods)]
    return [
        pl.concat(
            part.to_frame().with_columns(**{SIDE: pl.lit(side), SINCE: pl.lit(recent[:1]).first()})
            for part, side in ((earlier, EARLIER), (recent, RECENT))
        )
        for earlier, recent in pairs
    ]


def _summed(parts: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """For each way to slice: all `mix`, all `rate`, and the segment that adds most to the drop.

    The way that tells most comes first: it has a large mix, or a segment with more than its share.
    """
    contribution = pl.col("contribution")
    most = (contribution * contribution.sum().sign()).arg_max()
    summed = (
        parts.drop_nulls("contribution")
        .group_by(keys)
        .agg(
            pl.col("mix", "rate").sum(),
            pl.col(SEGMENT, "contribution", "share", "baseline_share").get(most),
        )
    )
    mix, rate = pl.col("mix"), pl.col("rate")
    excess = (contribution - pl.col("share") * (mix + rate)).abs()
    return summed.sort(mix.abs() + excess, SLICE, descending=[True, False])
