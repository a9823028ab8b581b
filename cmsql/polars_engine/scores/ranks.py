"""Where each positive stands: each class's scores are sorted alone, and then searched.

Sorting bare values is several times faster than sorting rows, and every formula can be written
over the positives, which are usually the few.
"""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from cmsql.formula import Term
from cmsql.polars_engine.render import inputs_of

SIDES = ("positives", "negatives")
# From this mean length on, a call of NumPy's vectorised sort for each list beats polars' own.
LONG_LIST = 500


@dataclass(frozen=True)
class Side:
    """One class of one group, by ascending score: bare scores, or structs as `items` makes them."""

    ordered: pl.Expr
    weighted: bool

    @property
    def scores(self) -> pl.Expr:
        return self.ordered.struct["score"] if self.weighted else self.ordered

    def standing(self, scores: pl.Expr, weight: str = "weight") -> dict[str, pl.Expr]:
        """The fields of a `Standing` for each of `scores`."""
        places = {
            "above": self.scores.search_sorted(scores, "right"),
            "reached": self.scores.search_sorted(scores, "left"),
        }
        if not self.weighted:
            size = self.ordered.len()
            return {"size": size} | {name: size - place for name, place in places.items()}
        onwards = self.ordered.struct[weight].append(0.0).cum_sum(reverse=True)
        return {"size": onwards.first()} | {name: onwards.gather(at) for name, at in places.items()}


def items(score: pl.Expr, weights: tuple[pl.Expr, pl.Expr] | None) -> pl.Expr:
    """What is kept of a row: its score, with its weight and squared weight if it has them."""
    if weights is None:
        return score
    return pl.struct(score=score, weight=weights[0], weight_sq=weights[1])


def _rank_columns(positives: Side, negatives: Side) -> dict[str, pl.Expr]:
    """The columns of `Ranks` for one group. Without weights, a positive's own are left out."""
    standings = {
        "positives": positives.standing(positives.scores),
        "negatives": negatives.standing(positives.scores),
        "negatives_sq": negatives.standing(positives.scores, "weight_sq"),
    }
    columns = {
        f"{side}_{name}": value for side, each in standings.items() for name, value in each.items()
    }
    if positives.weighted:
        columns |= {
            f"own_{name}": positives.ordered.struct[name] for name in ("weight", "weight_sq")
        }
    return columns


def rank_rows(groups: pl.LazyFrame, weighted: bool, formulas: Mapping[str, Term]) -> pl.LazyFrame:
    """From a row for each `group` with lists of `positives` and `negatives` to a row for each
    positive, with the columns that `formulas` read."""
    wanted = inputs_of(formulas)
    if weighted:
        ordered = pl.col(SIDES).list.eval(pl.element().sort_by(pl.element().struct["score"]))
    else:
        ordered = pl.col(SIDES).map_batches(_sort_each, return_dtype=pl.self_dtype())
    sides = (Side(pl.col(side).explode(), weighted) for side in SIDES)
    columns = {name: value for name, value in _rank_columns(*sides).items() if name in wanted}
    rows = (
        groups.with_columns(ordered)
        .group_by("group")
        .agg(**columns)
        .explode([name for name in columns if not name.endswith("_size")])
    )
    return rows if weighted else rows.with_columns(own_weight=1.0, own_weight_sq=1.0)


def _sort_each(lists: pl.Series) -> pl.Series:
    if lists.list.len().sum() <= LONG_LIST * len(lists):
        return lists.list.eval(pl.element().sort())  # On short lists, far faster than list.sort.
    import pyarrow as pa

    scores = lists.explode().to_numpy(writable=True)
    offsets = [0, *lists.list.len().cast(pl.Int64).cum_sum()]
    spans, workers = list(pairwise(offsets)), pl.thread_pool_size()

    def sort_share(worker: int) -> None:
        for start, end in spans[worker::workers]:
            scores[start:end].sort()

    with ThreadPoolExecutor(workers) as threads:
        list(threads.map(sort_share, range(workers)))
    return pl.Series(pa.LargeListArray.from_arrays(offsets, scores))
