"""Whether a model differs from a baseline."""

from collections.abc import Mapping, Sequence
from typing import Unpack

import polars as pl

from cmsql.catalogue import MATRIX
from cmsql.errors import CmsqlError
from cmsql.families import DEFAULT_COMPARED, Compared, Families, compared
from cmsql.formula import Term
from cmsql.frames.cells import four_counts, read_predictions
from cmsql.frames.classes import CELL_COLUMNS, one_against_rest
from cmsql.frames.labels import Label
from cmsql.frames.pairs import (
    BASELINE,
    CHALLENGER,
    MODEL,
    OUTCOME,
    SIDE,
    Pairs,
    count_pairs,
    with_booleans,
    with_classes,
)
from cmsql.frames.render import evaluate
from cmsql.frames.rows import check_options
from cmsql.frames.tables import Options
from cmsql.inference.differences import Estimate, difference, mcnemar
from cmsql.outputs import Settings
from cmsql.sources import Source

DEFAULT_CONFIDENCE = 0.95
COLUMNS = (
    *("model", "metric", "baseline_value", "value", "delta", "delta_low", "delta_high"),
    *("p_value", "p_adjusted", "n_paired", "n_unpaired", "n_fixed", "n_broken"),
)


def compare(
    source: Source,
    *,
    model: str = "model",
    baseline: Label | None = None,
    example: str | None = None,
    y_pred: str = "y_pred",
    score: str | None = None,
    threshold: float | None = None,
    positive: Label | None = None,
    labels: Sequence[Label] | None = None,
    skip_undefined: bool = False,
    **options: Unpack[Options],
) -> pl.LazyFrame:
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
    check_options(compare, options, Options)
    if baseline is None:
        raise CmsqlError(f"Give baseline: the value of {model!r} to compare the others with.")
    if options.get("confidence") is None:
        options["confidence"] = DEFAULT_CONFIDENCE
    is_binary = (score, threshold, positive) != (None, None, None)
    families = Families.of(options.get("metrics"), DEFAULT_COMPARED, is_binary=is_binary)
    ids = {"model": model} | ({"example": example} if example is not None else {})

    rows, names = read_predictions(
        source, options, y_pred, score=score, threshold=threshold, ids=ids
    )
    settings = Settings.of(options, weighted=rows.weighted, skip_undefined=skip_undefined)
    pairs = count_pairs(rows, names, baseline)
    pairs = with_booleans(pairs, positive) if is_binary or families.binary else with_classes(pairs)
    binary = {name: compared(name, settings, is_binary=True) for name in families.binary}
    overall = {name: compared(name, settings, is_binary=False) for name in families.overall}

    cells, estimates = pairs.cells_by_side(), []
    keys = cells.segments.keys
    if binary:
        table = cells.frame.join(four_counts(cells, keys), on=keys, nulls_equal=True)
        table = table.with_columns(actual="y_true", predicted="y_pred", cell=1)
        estimates.append(_on_cells(table, binary, keys))
    if overall:
        estimates.append(
            _on_cells(one_against_rest(cells, labels).stacked(CELL_COLUMNS), overall, keys)
        )
    listed = pl.LazyFrame(
        [(name, *(binary | overall)[name][1:]) for name in families.names],
        schema={"metric": pl.String, "span": pl.Float64, "has_interval": pl.Boolean},
        orient="row",
    ).with_row_index("metric_at")
    frame = (
        pairs.totals(has_labels=True)
        .join(listed, how="cross")
        .join(
            _spread(pairs, pl.concat(estimates)),
            on=[*pairs.keys, "metric"],
            how="left",
            nulls_equal=True,
        )
    )

    assert settings.level is not None
    frame = evaluate(frame, {**difference(settings.level.z), "mcnemar": mcnemar()})
    is_exact = pl.col("metric").is_in(MATRIX.by_name["accuracy"].names) & (pl.col("n_paired") > 0)
    frame = frame.with_columns(
        p_value=pl.when(is_exact).then("mcnemar").otherwise("p_value"), model=MODEL
    )
    by_name = pl.col(MODEL).cast(pl.String) if rows.dtypes["model"] == pl.Enum else MODEL
    return rows.segments.finish(_with_holm(frame), COLUMNS, [by_name, "metric_at"])


def _on_cells(
    table: pl.LazyFrame, estimates: Mapping[str, Compared], keys: Sequence[str]
) -> pl.LazyFrame:
    """A row for each cell and metric, with the parts of its `Estimate`."""
    formulas: dict[str, Term] = {
        f"{name} {part}": term
        for name, found in estimates.items()
        for part, term in found.estimate._asdict().items()
    }
    each = [
        pl.struct((pl.col(f"{name} {p}").alias(p) for p in Estimate._fields), metric=pl.lit(name))
        for name in estimates
    ]
    return (
        evaluate(table, formulas, keys)
        .drop_nulls("cell")
        .select(*keys, "y_true", guess="y_pred", estimate=pl.concat_list(each))
        .explode("estimate", empty_as_null=False)
        .unnest("estimate")
    )


def _spread(pairs: Pairs, estimates: pl.LazyFrame) -> pl.LazyFrame:
    """By segment, challenger and metric: the two values, and what `difference` reads."""
    side, keys = pl.col(SIDE), [*pairs.keys, "metric"]
    parts = [part for part in Estimate._fields if part != "slope"]

    def of(which: int, part: str) -> pl.Expr:
        return pl.when(side == which).then(part).max().alias(f"{part}{which}")

    def both(part: str, sign: int = 1) -> pl.Expr:
        return pl.col(f"{part}{CHALLENGER}").max() + sign * pl.col(f"{part}{BASELINE}").max()

    sides = pairs.sides()
    return (
        sides.join(estimates, on=[*pairs.keys, SIDE, "y_true", "guess"], nulls_equal=True)
        .group_by(*keys, *OUTCOME, "own")
        .agg(
            *(of(which, part) for which in (BASELINE, CHALLENGER) for part in parts),
            gap=(side * pl.col("slope")).sum(),
            square=pl.col("square").max(),
        )
        .group_by(keys)
        .agg(
            baseline_value=pl.col(f"value{BASELINE}").max(),
            value=pl.col(f"value{CHALLENGER}").max(),
            shift=both("centre", -1),
            variance=(pl.col("square") * pl.col("gap") ** 2).sum() + both("added"),
            fallback=both("fallback"),
        )
    )


def _with_holm(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Add `p_adjusted`: Holm's (1979) method, over the rows that have a p-value."""
    p = pl.col("p_value")
    remaining = p.count() + 1 - p.cum_count()
    ranked = frame.sort("p_value", nulls_last=True)
    return ranked.with_columns(p_adjusted=(remaining * p).cum_max().clip(upper_bound=1))
