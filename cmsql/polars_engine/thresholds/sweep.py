"""The four counts at each threshold: scores are counted once, then summed from the top down."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from cmsql.catalogue import Counts
from cmsql.errors import CmsqlError, OptionName
from cmsql.formula import NULL, Term, coalesce, column
from cmsql.formula.term import substitute
from cmsql.guards import unless
from cmsql.messages import thresholds as say
from cmsql.options import Options
from cmsql.polars_engine.counts.cells import for_each_group
from cmsql.polars_engine.counts.clusters import over_clusters
from cmsql.polars_engine.read.bins import edges_reached
from cmsql.polars_engine.read.class_scores import has_class_scores, read_class_scores
from cmsql.polars_engine.read.clusters import CLUSTER, n_clusters
from cmsql.polars_engine.read.rows import Rows, read_rows, score_column
from cmsql.polars_engine.render import over, render
from cmsql.polars_engine.scores.ranks import standings
from cmsql.polars_engine.scores.scored import Scored
from cmsql.polars_engine.scores.stored_bins import refuse_cut_bins
from cmsql.request.settings import Settings
from cmsql.request.stored_bins import MEAN_GAP
from cmsql.sources import Source
from cmsql.spark.merge_plan import Binning

MAX_POINTS = 50_000_000
# Amounts this close are equal on paper, as 7 is to 0.07 of 100.
CLOSE = 1e-12
# Each class, with its count at or above a threshold and its count below.
SIDES = {"positives": ("tp", "fn"), "negatives": ("fp", "tn")}
# In stored score counts a score is only its bin's edge. The mean gap to the label gives the rest.
SCORE_SUM = column("weight") * coalesce(column("y_true") - column(MEAN_GAP), column("forecast"))


def read_scores(
    source: Source, options: Options, edges: Sequence[float] | None, *, are_bins: bool = False
) -> Scored:
    """The rows, for a call that compares scores with `edges` or else needs every score.

    For calibration, whose edges `are_bins`, they have the weighted `score_sum` too.
    """
    if has_class_scores(options):
        scored = _read_by_class(source, options)
    else:
        rows = read_rows(
            source,
            options,
            labels={"y_true": options.y_true},
            numbers={"score": score_column(options)},
            stored=[MEAN_GAP],
            notes=["bins"],
            binning=None if edges is None else Binning(edges, sums=[SCORE_SUM] * are_bins),
        )
        if edges is not None:
            # The outer edges of calibration only tell probabilities from other scores.
            cuts, option = (edges[1:-1], "bins") if are_bins else (edges, "thresholds")
            rows = refuse_cut_bins(rows, cuts, option)
        scored = Scored(rows, options.y_true, options.positive)
    if not are_bins:
        return scored
    score_sum = scored.rows.sums.get(SCORE_SUM, _score_sum(scored.rows))
    return scored.with_frame(scored.rows.frame.with_columns(score_sum=score_sum))


def _read_by_class(source: Source, options: Options) -> Scored:
    """A row for each example and class. The tasks are the class's `position` and its `label`."""
    if options.positive is not None:
        raise CmsqlError(say.POSITIVE_WITH_CLASS_SCORES)
    rows, classes = read_class_scores(source, options, stored=[MEAN_GAP])
    each = [f"score_{at}" for at in range(len(classes))]
    frame = (
        rows.frame.with_columns(score=pl.concat_list(each), position=list(range(len(classes))))
        .drop("scores", *each)
        .explode("score", "position")
        .with_columns(label=pl.col("position").replace_strict(range(len(classes)), classes))
        .with_columns(y_true=pl.col("y_true") == pl.col("label"))
    )
    dtypes = {**rows.dtypes, "score": rows.dtypes["scores"], "y_true": pl.Boolean()}
    rows = replace(rows, frame=frame, dtypes=dtypes)
    return Scored(rows, options.y_true, tasks=("position", "label"))


def finish(
    scored: Scored,
    frame: pl.LazyFrame,
    columns: Sequence[str],
    order: Sequence[str | pl.Expr] | None,
) -> pl.LazyFrame:
    """The keys, any `label`, and `columns`, sorted by `order` within those. None means that they
    are sorted already."""
    segments, shown = scored.rows.segments, [*scored.tasks[1:], *columns]
    if order is None:
        return segments.named(frame, shown)
    return segments.finish(frame, shown, [*scored.tasks[:1], *order])


def _score_sum(rows: Rows) -> pl.Expr:
    may_be_stored = rows.counted and rows.dtypes["y_true"] == pl.Boolean
    inputs = {"forecast": "score", "weight": "weight" if rows.weighted else "n"}
    term = SCORE_SUM if may_be_stored else substitute(SCORE_SUM, {column(MEAN_GAP): NULL})
    return render(term, lambda name: pl.col(inputs.get(name, name)).cast(pl.Float64))


def at_each_score(scored: Scored, *, every_score: bool = True) -> pl.LazyFrame:
    """The `standings` in their order, with each score as `threshold` and the four counts there.

    A group without a complete row has one row of nulls.
    """
    counts = {}
    for own, above, below in count_names(scored):
        counts[above] = pl.col(f"{own}_reached")
        counts[below] = (
            _sum_below(pl.col(own), ["group"])
            if scored.rows.weighted
            else pl.col(f"{own}_size") - counts[above]
        )
    levels = standings(scored, every_score=every_score, groups=True)
    return levels.with_columns(threshold="score", **counts)


def count_levels(
    scored: Scored, edges: Sequence[float] | None, sums: Sequence[str] = ()
) -> pl.LazyFrame:
    """Count by keys, cluster, boolean `y_true` and `level`: the score, or how many `edges` it
    reaches. Missing rows have a null in one of the two. `sums` are further columns to sum."""
    rows, level = scored.rows, pl.col("score")
    if edges is not None:
        level = edges_reached(level, rows.dtypes["score"], edges)
    if rows.weighted:
        level = pl.when(pl.col("weight").is_not_null()).then(level)
    dimensions = [*scored.tasks, *clusters(scored), "level", "y_true"]
    return scored.binary(rows.sum(dimensions, rows.frame.with_columns(level=level), sums)).cache()


def amounts(scored: Scored) -> dict[str, pl.Expr]:
    """From such counts: a row's `positives` and `negatives`, and with weights their squares."""
    sizes = {"": "weight", "_sq": "weight_sq"} if scored.rows.weighted else {"": "n"}
    return {
        side + suffix: pl.when(pl.col("y_true") == actual).then(size).otherwise(0)
        for suffix, size in sizes.items()
        for side, actual in zip(SIDES, (True, False), strict=True)
    }


def count_names(scored: Scored) -> list[tuple[str, str, str]]:
    """The name of each of the `amounts`, with those of its counts above and below a threshold."""
    return [
        (side + suffix, above + suffix, below + suffix)
        for suffix in ("", "_sq")[: 1 + scored.rows.weighted]
        for side, (above, below) in SIDES.items()
    ]


def at_edges(scored: Scored, edges: Sequence[float]) -> pl.LazyFrame:
    """The keys, cluster, `threshold` and the four counts at each of `edges`, in every group."""
    levels, keys, counts = count_levels(scored, edges), [*scored.keys, *clusters(scored)], {}
    for own, above, below in count_names(scored):
        counts[above] = over(pl.col(own).fill_null(0).cum_sum(), keys)
        counts[below] = _sum_below(pl.col(own).fill_null(0), keys)
    # Level 0 holds the scores below every edge.
    places = pl.LazyFrame({"threshold": [None, *edges]}).with_row_index("level")
    sums = {name: amount.sum() for name, amount in amounts(scored).items()}
    summed = levels.group_by(*keys, "level").agg(**sums)
    groups = levels.select(keys).unique().filter(few_points(pl.len(), edges, "thresholds"))
    return (
        for_each_group(groups, keys, places)
        .join(summed, on=[*keys, "level"], how="left", nulls_equal=True)
        .sort("level", descending=True)
        .select(*keys, "threshold", **counts)
        .drop_nulls("threshold")
    )


def clusters(scored: Scored) -> list[str]:
    """The column of clusters, if the rows have one."""
    return [CLUSTER] if n_clusters(scored.rows) else []


def pooled(
    points: pl.LazyFrame,
    scored: Scored,
    cut: Sequence[str],
    formulas: Mapping[str, Term],
    settings: Settings,
) -> pl.LazyFrame:
    """Sum the four counts over any clusters, by the keys and the columns that tell the `cut`.

    Adds `n_clusters`, and what the intervals among `formulas` need to allow for clusters.
    """
    if not clusters(scored):
        return points
    keys, counts = [*scored.keys, *cut], [n for _, *names in count_names(scored) for n in names]
    by_cluster = points.select(*keys, CLUSTER, *counts, n=pl.sum_horizontal(Counts._fields))
    return over_clusters(by_cluster, keys, formulas, settings).drop("n")


def few_points(groups: pl.Expr, cuts: Sequence[float], option: str) -> pl.Expr:
    """True, or an error if the `cuts` of `option` for that many `groups` are too many rows."""
    is_many = groups.cast(pl.Int64) * len(cuts) > MAX_POINTS
    values = {"size": len(cuts), "option": OptionName(option), "limit": MAX_POINTS}
    return unless(is_many, say.TOO_MANY_POINTS, **values)


def _sum_below(own: pl.Expr, keys: Sequence[str]) -> pl.Expr:
    """Summed from the bottom, since a difference of large sums of weights loses the small ones."""
    return over(own.cum_sum(reverse=True).shift(-1, fill_value=0), keys)
