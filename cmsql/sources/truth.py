"""The `truth` option: true labels from a second source. Its twin in SQL is _cm_truth_sql."""

from collections.abc import Collection, Sequence

import polars as pl

from cmsql.errors import CmsqlError, unknown
from cmsql.guards import unless
from cmsql.messages.sources import IDS_DIFFER_IN_TYPE, TRUTH_REPEATS_ID
from cmsql.sources.combine import are_related
from cmsql.sources.shaping import column, selected


def with_truth(
    frame: pl.LazyFrame, truth: pl.LazyFrame, ids: Sequence[str | pl.Expr], read: Collection[str]
) -> pl.LazyFrame:
    """Add the truth's columns `read`, and any others that `frame` lacks. No row is lost."""
    schema, given = frame.collect_schema(), truth.collect_schema()
    roots = {name if name in given else name.partition(".")[0] for name in read}
    for name in roots - set(given):
        raise unknown("`truth` column", name, given)
    own = [name for name in schema if name not in roots]
    added = [name for name in given if name not in own]
    on = [f"_cm_id_{place}" for place in range(len(ids))]
    left, right = (
        selected(
            rows,
            [
                *map(pl.selectors.by_name, names),
                *(column(id, columns).alias(name) for id, name in zip(ids, on, strict=True)),
            ],
        )
        for rows, columns, names in ((frame, schema, own), (truth, given, added))
    )
    for id, name in zip(ids, on, strict=True):
        sides = [side.select(name) for side in (left, right)]
        one, other = (side.collect_schema()[name] for side in sides)
        if not are_related(one, other):
            raise CmsqlError(IDS_DIFFER_IN_TYPE, column=str(id), source_type=one, truth_type=other)
        if one != other:
            is_text = one.base_type() in (pl.Enum, pl.Categorical)
            common = (
                pl.String
                if is_text
                else pl.concat(sides, how="vertical_relaxed").collect_schema()[name]
            )
            left, right = left.cast({name: common}), right.cast({name: common})
    return left.join(_each_once(right.drop_nulls(on), on), on=on, how="left").drop(on)


def _each_once(truth: pl.LazyFrame, on: list[str]) -> pl.LazyFrame:
    groups = truth.group_by(on).agg(pl.exclude(on).first(), _cm_times=pl.len())
    is_once = unless(
        pl.col("_cm_times") > 1, TRUTH_REPEATS_ID, id=pl.concat_str(on, separator=", ")
    )
    return groups.filter(is_once).drop("_cm_times")
