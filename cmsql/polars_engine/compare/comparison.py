"""Whether a model differs from a baseline."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cmsql.catalogue import MATRIX
from cmsql.errors import CmsqlError
from cmsql.inference.differences import Estimate, difference, mcnemar
from cmsql.options import Options
from cmsql.polars_engine.compare import estimates
from cmsql.polars_engine.compare.pairs import MODEL, Pairs, count_pairs, with_booleans, with_classes
from cmsql.polars_engine.counts.cells import read_predictions, says_binary
from cmsql.polars_engine.read.labels import in_order
from cmsql.polars_engine.read.rows import score_column
from cmsql.polars_engine.render import evaluate
from cmsql.request.families import DEFAULT_COMPARED, Families, compared, names_of
from cmsql.request.settings import Settings
from cmsql.signatures import table_function
from cmsql.sources import Source, shared

_SCORE_IF_COMPLETE = pl.when(pl.col("y_pred").is_not_null()).then("score")
COLUMNS = (
    *("model", "metric", "baseline_value", "value", "delta", "delta_low", "delta_high"),
    *("p_value", "p_adjusted", "n_paired", "n_unpaired", "n_fixed", "n_broken"),
)


@table_function
def compare(source: Source, options: Options) -> pl.LazyFrame:
    """Each model against the `baseline`: one row per group, other model and metric.

    With `example`, the column of ids, both are measured on the examples that both predicted, and
    the test is paired. Without it they are independent samples. The columns are the keys, `model`,
    `metric`, `baseline_value`, `value`, their difference `delta` with `delta_low` and `delta_high`,
    the two-sided `p_value`, `p_adjusted` by Holm's method over the whole result, `n_paired`,
    `n_unpaired`, `n_fixed` and `n_broken`. A difference is null where either value is.

    >>> rows = pl.DataFrame({
    ...     "model": ["old"] * 4 + ["new"] * 4,
    ...     "id": [1, 2, 3, 4] * 2,
    ...     "y_true": [1, 1, 0, 0] * 2,
    ...     "y_pred": [1, 0, 1, 0] + [1, 1, 0, 0],
    ... })
    >>> result = compare(rows, baseline="old", example="id", metrics="accuracy").collect()
    >>> result.select("model", "delta", "n_fixed").rows()
    [('new', 0.5, 2)]
    """
    model, baseline, example = str(options.model), options.baseline, options.example
    positive = options.positive
    if baseline is None:
        raise CmsqlError(
            "Give `baseline`: the value of {model!r} to compare the others with.", model=model
        )
    is_binary = says_binary(options)
    asked = names_of(options.metrics, DEFAULT_COMPARED)
    families = Families.of(asked, is_binary=is_binary)
    ids = {"model": model} | ({"example": example} if example is not None else {})
    weighted = bool(options.weight)
    settings = Settings.of(options, weighted=weighted)
    facts = {
        name: compared(name, family, settings)
        for family, names in families._asdict().items()
        for name in names
    }
    listed = pl.LazyFrame(
        [(name, facts[name].span, facts[name].has_interval) for name in asked],
        schema={"metric": pl.String, "span": pl.Float64, "has_interval": pl.Boolean},
        orient="row",
    ).with_row_index("metric_at")

    def formulas(names: Sequence[str]) -> dict[str, Estimate]:
        return {name: estimate for name in names if (estimate := facts[name].estimate)}

    source = shared(source)
    parts, is_ranked = [], pl.col("metric").is_in(families.scores)
    if families.binary or families.overall:
        rows, names = read_predictions(source, options, ids)
        pairs = count_pairs(rows, names, baseline)
        is_binary = is_binary or bool(families.binary)
        pairs = with_booleans(pairs, positive) if is_binary else with_classes(pairs)
        cells, found = pairs.cells_by_side(), []
        if families.binary:
            found.append(estimates.of_counts(cells, formulas(families.binary)))
        if families.overall:
            found.append(estimates.of_matrix(cells, formulas(families.overall), options.labels))
        parts.append(_measured(pairs, listed.filter(~is_ranked), pl.concat(found), has_labels=True))
    if families.scores:
        rows, names = read_predictions(source, replace(options, score=score_column(options)), ids)
        rows = replace(rows, frame=rows.frame.with_columns(y_pred=_SCORE_IF_COMPLETE))
        pairs = with_booleans(count_pairs(rows, names, baseline), positive)
        ranks = estimates.of_ranks(pairs.cells_by_side(), families.scores, settings.zero_division)
        parts.append(_measured(pairs, listed.filter(is_ranked), ranks, has_labels=False))

    frame = _tested(pl.concat(parts), asked, settings).with_columns(model=MODEL)
    order = [in_order(pl.col(MODEL), rows.dtypes["model"]), pl.col("metric_at")]
    return rows.segments.finish(_with_holm(frame), COLUMNS, order)


def _measured(
    pairs: Pairs, listed: pl.LazyFrame, found: pl.LazyFrame, *, has_labels: bool
) -> pl.LazyFrame:
    """A row for each segment, challenger and `listed` metric, even if no estimate was `found`."""
    every = pairs.totals(has_labels=has_labels).join(listed, how="cross")
    spread = estimates.spread(pairs, found)
    return every.join(spread, on=[*pairs.keys, "metric"], how="left", nulls_equal=True)


def _tested(frame: pl.LazyFrame, names: Sequence[str], settings: Settings) -> pl.LazyFrame:
    """Add the difference, its interval and `p_value`."""
    assert settings.level is not None
    tests, p_value = difference(settings.level.z), pl.col("by_slopes")
    if exact := [name for name in names if name in MATRIX.by_name["accuracy"].names]:
        tests["exact"] = mcnemar()
        is_exact = pl.col("metric").is_in(exact) & (pl.col("n_paired") > 0)
        p_value = pl.when(is_exact).then("exact").otherwise(p_value)
    return evaluate(frame, tests).with_columns(p_value=p_value)


def _with_holm(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Add `p_adjusted`: Holm's (1979) method, over the rows that have a p-value."""
    p = pl.col("p_value")
    remaining = p.count() + 1 - p.cum_count()
    ranked = frame.sort("p_value", nulls_last=True)
    return ranked.with_columns(p_adjusted=(remaining * p).cum_max().clip(upper_bound=1))
