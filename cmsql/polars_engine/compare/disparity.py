"""How far a metric differs between groups, such as those of a protected attribute."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.inference.gaps import gaps
from cmsql.options import Label, Options
from cmsql.polars_engine.counts import count_tables
from cmsql.polars_engine.counts.cells import says_binary
from cmsql.polars_engine.read.labels import in_order, is_chosen, refuse_absent
from cmsql.polars_engine.read.rows import named
from cmsql.polars_engine.read.segments import Segments
from cmsql.polars_engine.render import evaluate
from cmsql.polars_engine.scores.score_tables import score_metrics
from cmsql.request.families import CRITERIA, DEFAULT_CRITERIA, Families, names_of
from cmsql.signatures import listed, table_function, taken_by
from cmsql.sources import Source, shared

GROUP = pl.col("group")


@table_function
def disparity(source: Source, options: Options) -> pl.LazyFrame:
    """The gap in each metric between the values of the column `across`: one row per metric.

    The columns are the keys, `metric`, `min`, `max`, their `difference` and `ratio`, `min_group`,
    `max_group`, and how many groups have a value and lack one: `n_groups` and `n_undefined`. A gap
    is null unless two have. With `reference`, the gap is the widest from that group, and
    `reference_value` is added. Any metric will do; the default is `demographic_parity`,
    `equal_opportunity` and `equalized_odds`.

    >>> rows = pl.DataFrame({"sex": list("ffmm"), "y_true": [1, 0, 1, 0], "y_pred": [1, 0, 1, 1]})
    >>> result = disparity(rows, across="sex", metrics="demographic_parity").collect()
    >>> result.select("difference", "ratio", "min_group").rows()
    [(0.5, 0.5, 'f')]
    """
    across, reference = options.across, options.reference
    if not isinstance(across, str):
        raise CmsqlError("Give `across`: the one column whose groups are compared.")
    names = names_of(options.metrics, DEFAULT_CRITERIA)
    parts = [(name, part) for name in names for part in CRITERIA.get(name, [name])]
    needed = list(dict.fromkeys(part for _, part in parts))
    families = Families.of(needed, is_binary=says_binary(options), others=list(CRITERIA))

    given = {**options.given, "by": [across, *listed(options.by)]}
    calls: list[tuple[Any, dict[str, Any]]] = [
        (count_tables.metrics, given),
        (count_tables.overall_metrics, given | {"positive": None}),
        (score_metrics, given | {"labels": None}),
    ]
    source, values = shared(source), []
    for family, (function, own) in zip(families, calls, strict=True):
        if family:
            table = function(source, **taken_by(function, own | {"metrics": family}))
            (_, dtype), *columns = table.collect_schema().items()
            found = [name for name, _ in columns]
            segments = Segments.of(found[: found.index("n")], Options())
            keys = {key: named(name) for key, name in segments.columns.items()}
            table = table.select(*family, **keys, group=named(across))
            values.append(table.unpivot(family, index=[*keys, "group"], variable_name="part"))

    asked = pl.LazyFrame(parts, ["metric", "part"], orient="row").with_row_index("part_at")
    long = pl.concat(part.cast({"value": pl.Float64}) for part in values).join(asked, on="part")
    shown = ["metric", "min", "max", "difference", "ratio", "min_group", "max_group"]
    shown += ["n_groups", "n_undefined", *["reference_value"] * (reference is not None)]
    return segments.finish(_widest(long, segments.keys, dtype, reference), shown, ["part_at"])


def _widest(
    values: pl.LazyFrame, keys: Sequence[str], dtype: pl.DataType, reference: Label | None
) -> pl.LazyFrame:
    """From a row for each group and part of a metric, to the part with the widest gap."""
    value, is_defined = pl.col("value"), pl.col("value").is_not_null()
    top, bottom = value.max(), value.min()
    if reference is not None:
        is_reference = is_chosen(GROUP, dtype, reference, "reference")
        values = refuse_absent(values, GROUP, is_reference, "reference", reference)
        top = bottom = value.filter(is_reference).max()
    ends = (
        values.sort("value", in_order(GROUP, dtype), nulls_last=True)
        .group_by(*keys, "metric", "part_at")
        .agg(
            lowest=value.min(),
            highest=value.max(),
            top=top,
            bottom=bottom,
            min_group=GROUP.filter(is_defined).first(),
            max_group=GROUP.filter(is_defined).last(),
            n_groups=value.count().cast(pl.Int64),
            n_undefined=value.null_count().cast(pl.Int64),
        )
    )
    return (
        evaluate(ends, gaps())
        .sort("difference", "part_at", descending=[True, False], nulls_last=False)
        .group_by(*keys, "metric")
        .agg(pl.exclude("ratio").first(), pl.col("ratio").min())
        .with_columns(
            ratio=pl.when(pl.col("difference").is_not_null()).then("ratio"),
            min="lowest",
            max="highest",
            reference_value="top",
        )
    )
