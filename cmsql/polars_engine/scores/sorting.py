"""Rows in memory as levels: a row for each group and distinct score, from the highest score down.

NumPy sorts bare integers many times faster than any engine sorts rows. So each row becomes one
integer of 64 bits: its group, its score, and either its label or its place among the rows.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]
Columns = dict[str, Array]
Item = TypeVar("Item")
Result = TypeVar("Result")

# Work on this many rows at a time stays in the processor's cache.
BLOCK = 1 << 17


def levels(unsorted: pl.LazyFrame, every_score: bool) -> Iterator[Columns]:
    """Sort by `group` and by descending `score`, and sum the amounts of equal scores, in blocks.

    The rows have a boolean `y_true` and maybe `weight` and `weight_sq`, or are levels themselves.
    Levels have `positives` and `negatives`, and with `weight_sq` their squares. Unless
    `every_score` is kept, neighbouring levels without a positive may become one, but for a group's
    highest.
    """
    rows = unsorted.collect()
    if rows.is_empty():
        return
    is_bare = rows.columns == ["group", "score", "y_true"] and rows["score"].dtype == pl.Float32
    low_bits = 1 if is_bare else len(rows).bit_length()
    group_bits = max(int(rows.select(pl.max("group")).item()).bit_length(), 1)
    score_bits = 32 if is_bare else 64 - group_bits - low_bits
    keys = np.empty(len(rows), np.uint64)

    def pack(start: int) -> None:
        part, packed = rows.slice(start, BLOCK), keys[start : start + BLOCK]
        scores = _descending(part["score"].to_numpy() + 0.0)  # -0.0 becomes 0.0.
        packed[:] = part["group"].to_numpy()
        packed <<= score_bits
        packed |= scores >> max(8 * scores.itemsize - score_bits, 0)
        packed <<= low_bits
        low = part["y_true"].to_numpy() if is_bare else np.arange(start, start + len(part))
        packed |= low.astype(np.uint64)

    def unpack(block: Array) -> Columns:
        groups, actual = block >> 33, (block.astype(np.uint8) & 1).view(bool)
        starts = _starts(changes(block >> 1), groups, None if every_score else actual)
        scores = _descending((block[starts] >> 1).astype(np.uint32)).view(np.float32)
        return _level_columns(groups, scores, {"y_true": actual}, starts)

    def gather(block: Array) -> Columns:
        leading, places = block >> low_bits, (block & (1 << low_bits) - 1).view(np.int64)
        groups, opens = leading >> score_bits, _settle(leading, places, columns["score"])
        carried = {name: values.take(places) for name, values in columns.items() if name != "score"}
        actual = carried["y_true"] if "y_true" in carried else carried["positives"] > 0
        starts = _starts(opens, groups, None if every_score else actual)
        return _level_columns(groups, columns["score"].take(places[starts]) + 0.0, carried, starts)

    list(_in_parallel(pack, range(0, len(rows), BLOCK)))
    columns = {} if is_bare else {each.name: each.to_numpy() for each in rows.drop("group")}
    rows = rows.clear()
    keys.sort()
    # A block ends where the bits of group and score change, so it never splits a tie.
    cuts = np.searchsorted(keys, keys[::BLOCK] >> low_bits << low_bits)
    blocks = (keys[start:end] for start, end in pairwise([*np.unique(cuts), len(keys)]))
    yield from _in_parallel(unpack if is_bare else gather, blocks)


def _in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map`, a few items ahead of the reader."""
    workers, items = pl.thread_pool_size(), iter(items)
    with ThreadPoolExecutor(workers) as threads:
        running = [threads.submit(function, item) for item in islice(items, 2 * workers)]
        while running:
            running += [threads.submit(function, item) for item in islice(items, 1)]
            yield running.pop(0).result()


def _descending(floats: Array) -> Array:
    """The bits of `floats` as integers that rise as they fall. Applied again, it undoes itself."""
    bits = floats.view(f"i{floats.itemsize}")
    flipped: Array = bits ^ (~(bits >> 8 * bits.itemsize - 1) & np.iinfo(bits.dtype).max)
    return flipped.view(f"u{floats.itemsize}")


def _settle(leading: Array, places: Array, scores: Array) -> Array:
    """Put `places` in order where their `leading` bits agree, and say which begin a new score."""
    opens = changes(leading)
    close = np.flatnonzero(~(opens & np.append(opens[1:], True)))
    own = scores.take(places[close])
    if (~opens[close[1:]] & (own[1:] > own[:-1])).any():
        order = np.lexsort((-own, leading[close]))
        places[close], own = places[close[order]], own[order]
    opens[close[1:]] |= own[1:] != own[:-1]
    return opens


def _starts(opens: Array, groups: Array, actual: Array | None) -> Array:
    """Where each level begins. Given `actual`, only where that matters to a positive."""
    if actual is None:
        return np.flatnonzero(opens)
    # A row that is tied may share its level with a positive.
    matters = actual | changes(groups) | ~(opens & np.append(opens[1:], True))
    return np.flatnonzero(opens & (matters | np.append(True, matters[:-1])))


def _level_columns(groups: Array, scores: Array, rows: Columns, starts: Array) -> Columns:
    return {"group": groups[starts].astype(np.uint32), "score": scores, **_amounts(rows, starts)}


def _amounts(rows: Columns, starts: Array) -> Columns:
    """Each class's sums from each start to the next."""
    if "y_true" not in rows:
        return {name: np.add.reduceat(values, starts) for name, values in rows.items()}
    actual = rows.pop("y_true")
    if not rows:
        ends = np.append(starts[1:], len(actual))
        positives = np.diff(np.cumsum(actual, dtype=np.int32)[ends - 1], prepend=np.int32(0))
        return {"positives": positives, "negatives": (ends - starts).astype(np.int32) - positives}
    return {
        name.replace("weight", side): np.add.reduceat(weights * is_own, starts)
        for name, weights in rows.items()
        for side, is_own in (("positives", actual), ("negatives", ~actual))
    }


def changes(values: Array) -> Array:
    """Whether each value differs from the one before it."""
    return np.append(True, values[1:] != values[:-1])
