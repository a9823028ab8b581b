"""Formulas over a group's levels, brought back to the rows of each level without a join."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from cmsql import unstable
from cmsql.formula import Term
from cmsql.formula.layers import is_of_group
from cmsql.polars_engine.render import evaluate
from cmsql.polars_engine.scores import sorting
from cmsql.polars_engine.scores.blocks import Array, Block, changes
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
    return rows.with_columns(_found=found).unnest("_found")


def _types(formulas: Mapping[str, Term]) -> pl.Struct:
    return pl.Struct(dict.fromkeys(formulas, pl.Float64))


def _of_rows(keys: Sequence[str], formulas: Mapping[str, Term], rows: pl.Series) -> pl.Series:
    if rows.is_empty():
        return pl.Series(dtype=_types(formulas))
    _, numbered = with_groups(rows.struct.unnest().with_row_index("row"), keys)
    levels, own_level = _levels(numbered.collect())
    shared = [name for name, term in formulas.items() if is_of_group(term)]
    found = in_parallel(partial(_of_groups, formulas, shared), _in_whole_groups(levels))
    of_levels, of_groups = (pl.concat(parts, rechunk=True) for parts in zip(*found, strict=True))
    del levels
    own = of_levels[own_level]
    return pl.DataFrame([*own, *of_groups[own["group"]]]).select(list(formulas)).to_struct()


def _levels(rows: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
    """The levels in order, and each row's place among them."""
    own_level, weights = np.empty(len(rows), np.uint32), ["weight", "weight_sq"]
    # Each column that the sort carries is read from all over memory.
    are_single = rows.select(pl.all_horizontal((pl.col(weights) == 1).all())).item()

    def placed(blocks: Iterable[Block]) -> Iterator[tuple[Block, int]]:
        passed = 0
        for block in blocks:
            yield block, passed
            passed += int(np.count_nonzero(block.opens))

    def read(part: tuple[Block, int]) -> pl.DataFrame:
        block, passed = part
        own_level[block.carried.pop("row")] = passed + np.cumsum(block.opens) - 1
        return block.levels()

    blocks = sorting.sorted_blocks(rows.drop(weights) if are_single else rows)
    levels = pl.concat(in_parallel(read, placed(blocks)))
    if are_single:
        levels = levels.with_columns(pl.col("positives", "negatives").name.suffix("_sq"))
    return levels, own_level


def _in_whole_groups(levels: pl.DataFrame) -> list[pl.DataFrame]:
    """Parts that stay in the processor's cache, and each larger group alone."""
    group = levels["group"].to_numpy()
    crossed = group[sorting.BLOCK :: sorting.BLOCK]
    ends = np.searchsorted(group, crossed), np.searchsorted(group, crossed, "right")
    cuts = np.unique(np.concatenate([[0, len(group)], *ends]))
    return [levels[start:end] for start, end in pairwise(cuts.tolist())]


def _of_groups(
    formulas: Mapping[str, Term], shared: list[str], levels: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each level's `group` and own formulas, and for each group those that are `shared`."""
    keys = ["group"] * (levels["group"][0] != levels["group"][-1])
    ordered = levels.rechunk().lazy().with_columns(NEGATED).set_sorted([*keys, "score"])
    found = evaluate(ordered, formulas, keys).select("group", pl.col(*formulas).cast(pl.Float64))
    table = unstable.collect_at_once(found)
    firsts = np.flatnonzero(changes(levels["group"].to_numpy()))
    return table.drop(shared), table[firsts].select(shared)
