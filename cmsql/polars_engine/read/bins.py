"""Scores placed among fixed edges, which gives exact counts at each edge in constant memory."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real

import polars as pl

from cmsql import unstable
from cmsql.errors import CmsqlError, OptionName
from cmsql.messages import thresholds as say
from cmsql.polars_engine.read.rows import as_scores
from cmsql.signatures import is_several

MAX_EDGES = 100_000


def threshold_edges(thresholds: Iterable[float], option: str = "thresholds") -> list[float]:
    """The distinct numbers of a list, ascending."""
    name = OptionName(option)
    if not is_several(thresholds):
        raise CmsqlError(say.NOT_A_LIST_OF_NUMBERS, option=name, given=repr(thresholds))
    edges: set[float] = set()
    for value in thresholds:
        if not isinstance(value, Real) or math.isnan(value):
            raise CmsqlError(say.NOT_ONLY_NUMBERS, option=name)
        edges.add(float(value) + 0.0)
        if len(edges) > MAX_EDGES + 1:
            break
    if not 1 <= len(edges) <= MAX_EDGES + 1:
        raise CmsqlError(say.LIST_EMPTY_OR_LONG, option=name, limit=MAX_EDGES + 1)
    return sorted(edges)


def whole_number(option: str, value: object, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise CmsqlError(
            "{option} is {value!r}. Give a whole number, 1 to {most}.",
            option=OptionName(option),
            value=value,
            most=most,
        )
    return int(value)


def even_edges(bins: object) -> list[float]:
    """The edges of `bins` equal parts of 0 to 1."""
    parts = whole_number("bins", bins, MAX_EDGES)
    # Divided here, since polars multiplies by the reciprocal and misses 0.35 by a digit.
    return [step / parts for step in range(parts + 1)]


def edges_reached(score: pl.Expr, dtype: pl.DataType, edges: Sequence[float]) -> pl.Expr:
    """How many of the ascending `edges` a score reaches, compared in its own float type."""
    runs = as_scores(edges, dtype).rle().struct.unnest()
    reached = unstable.bin_intervals(score, runs["value"].to_list(), labels=False)
    if len(runs) == len(edges):
        return reached
    # Edges that differ as doubles can be one Float32, and a score then reaches them together.
    together = dict(enumerate([0, *runs["len"].cum_sum()]))
    return reached.replace_strict(together, return_dtype=pl.UInt32)
