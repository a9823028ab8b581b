"""Formulas over a group's levels, brought back to the rows of each level without a join."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from cmsql import unstable
from cmsql.formula import Term
from cmsql.polars_engine.render import evaluate
from cmsql.polars_engine.scores import sorting
from cmsql.polars_engine.scores.held import if_few
from cmsql.polars_engine.scores.lookup import with_groups
from cmsql.polars_engine.scores.threads import in_parallel

# Blocks go from the highest score down, and running sums from the lowest up.
NEGATED = -pl.col("score")


def at_own_level(
    rows: pl.LazyFrame, keys: Sequence[str], formulas: Mapping[str, Term]
) -> pl.LazyFrame:
    """Add `formulas` to complete rows with `score`, a boolean `actual`, `size` and `size_sq`.

    They are for a row for each distinct `score` of a group, with the sizes of its `positives` and
    `negatives`, and their squares.
    """
    read = pl.struct(*keys, NEGATED, y_true="actual", weight="size", weight_sq="size_sq")
    found = read.map_batches(partial(_of_rows, keys, formulas), _types(formulas))
    return if_few(rows).with_columns(_found=found).unnest("_found")


def _types(formulas: Mapping[str, Term]) -> pl.Struct:
    return pl.Struct(dict.fromkeys(formulas, pl.Float64))


def _of_rows(keys: Sequence[str], formulas: Mapping[str, Term], rows: pl.Series) -> pl.Series:
    if rows.is_empty():
        return pl.Series(dtype=_types(formulas))
    _, numbered = with_groups(rows.struct.unnest().with_row_index("row"), keys)
    parts, own_level, passed = [], np.empty(len(rows), np.uint32), 0
    for block in sorting.sorted_blocks(numbered.collect()):
        own_level[block.carried.pop("row")] = passed + np.cumsum(block.opens) - 1
        parts.append(block.levels())
        passed += len(parts[-1])
    found = in_parallel(partial(_of_groups, formulas), _in_whole_groups(pl.concat(parts)))
    return pl.concat(found, rechunk=True)[own_level].to_struct()


def _in_whole_groups(levels: pl.DataFrame) -> list[pl.DataFrame]:
    """Parts that stay in the processor's cache, and each larger group alone."""
    group = levels["group"].to_numpy()
    crossed = group[sorting.BLOCK :: sorting.BLOCK]
    ends = np.searchsorted(group, crossed), np.searchsorted(group, crossed, "right")
    cuts = np.unique(np.concatenate([[0, len(group)], *ends]))
    return [levels[start:end] for start, end in pairwise(cuts.tolist())]


def _of_groups(formulas: Mapping[str, Term], levels: pl.DataFrame) -> pl.DataFrame:
    keys = ["group"] * (levels["group"][0] != levels["group"][-1])
    ordered = levels.rechunk().lazy().with_columns(NEGATED).set_sorted([*keys, "score"])
    found = evaluate(ordered, formulas, keys).select(pl.col(*formulas).cast(pl.Float64))
    return unstable.collect_at_once(found)
