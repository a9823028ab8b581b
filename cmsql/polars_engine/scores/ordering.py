"""Where each score stands in its group, for any number of rows, in bounded memory.

Rows arrive in chunks. A lone chunk is sorted in memory. Otherwise each is sorted into a temporary
file, and the files are merged a block at a time.
"""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import polars as pl

from cmsql.polars_engine.scores import sorting
from cmsql.polars_engine.scores.group_numbers import numbered, with_numbers
from cmsql.polars_engine.scores.sorting import Array, Columns, changes, levels


@dataclass
class Run:
    """One chunk's levels, in memory or in a file."""

    groups: pl.DataFrame
    """The keys of its groups, in order. A row's `group` is a place in this table."""
    file: IO[bytes] | None
    blocks: list[Columns] = field(default_factory=list)
    sizes: Columns = field(default_factory=dict)
    """Each amount's sum in each group."""
    layout: Any = None
    unread: int = 0

    def append(self, block: Columns) -> None:
        groups = block["group"]
        starts = np.flatnonzero(changes(groups))
        for name in block.keys() - {"group", "score"}:
            sums = np.add.reduceat(block[name], starts)
            if name not in self.sizes:
                self.sizes[name] = np.zeros(len(self.groups), sums.dtype)
            self.sizes[name][groups[starts]] += sums
        if self.file is None:
            self.blocks.append(block)
            return
        records = pl.DataFrame(block).to_numpy(structured=True)
        self.file.write(records.data)
        self.layout, self.unread = records.dtype, self.unread + len(records)

    def next_block(self, numbers: Array) -> pl.DataFrame:
        """The first unread levels of the file, with `numbers` for its groups."""
        assert self.file
        self.file.seek(-self.unread * self.layout.itemsize, 2)
        block = np.frombuffer(self.file.read(sorting.BLOCK * self.layout.itemsize), self.layout)
        amounts = pl.DataFrame(block).cast({pl.Int32: pl.Int64})
        return amounts.with_columns(group=numbers[block["group"]])


class Ordering(ExitStack):
    """Collects the chunks. Leaving it as a context deletes its files."""

    def __init__(self, *, every_score: bool = False) -> None:
        super().__init__()
        self.every_score = every_score
        self.runs: list[Run] = []

    def add(self, rows: pl.LazyFrame, groups: pl.DataFrame, *, is_alone: bool) -> None:
        """Take a chunk as `levels` does, with the keys of its `groups` as `numbered` gives them."""
        file = None if is_alone else self.enter_context(TemporaryFile())  # noqa: SIM115
        self.runs.append(Run(groups, file))
        for block in levels(rows, self.every_score or not is_alone):
            self.runs[-1].append(block)

    @cached_property
    def groups(self) -> pl.DataFrame:
        """The keys and the number of every chunk's groups."""
        first, *others = (run.groups for run in self.runs)
        return numbered(pl.concat([first, *others]).lazy(), first.columns[1:]) if others else first

    def standings(
        self, wanted: Collection[str], *, highest: bool = False
    ) -> Iterator[pl.DataFrame]:
        """A row for each level that has a positive, or for every level, in order.

        With `highest`, each group's highest level is among them. The columns include `group`,
        `score` and the `wanted` amounts: alone, or ending in `_above`, `_reached` or `_size`.
        """
        first, sizes = self.runs[0], self.sizes
        blocks = self._merged_levels() if first.file else first.blocks
        last_group, carried = -1, dict.fromkeys(sizes, 0)
        for block in blocks:
            opens = changes(block["group"])
            opens[0] = block["group"][0] != last_group
            is_kept = (block["positives"] > 0) | (opens & highest)
            kept = slice(None) if self.every_score else np.flatnonzero(is_kept)
            columns = {name: block[name][kept] for name in ("group", "score")}
            for name, size in sizes.items():
                if {f"{name}_above", f"{name}_reached"} & set(wanted):
                    earlier = 0 if opens[0] else carried[name]
                    above = _before(block[name], opens, earlier)
                    carried[name] = above[-1] + block[name][-1]
                    columns[f"{name}_above"] = above[kept]
                    columns[f"{name}_reached"] = columns[f"{name}_above"] + block[name][kept]
                if name in wanted:
                    columns[name] = block[name][kept].astype(size.dtype)
                if f"{name}_size" in wanted:
                    columns[f"{name}_size"] = size[columns["group"]]
            last_group = block["group"][-1]
            yield pl.DataFrame(columns)

    @cached_property
    def sizes(self) -> Columns:
        """Each amount's sum in each of the `groups`."""
        sizes: Columns = {}
        for run, numbers in self._numbered_runs:
            for name, size in run.sizes.items():
                sizes.setdefault(name, np.zeros(len(self.groups), size.dtype))[numbers] += size
        return sizes

    @cached_property
    def _numbered_runs(self) -> list[tuple[Run, Array]]:
        """Each run, with the numbers that its groups have among all."""
        if len(self.runs) == 1:
            return [(self.runs[0], np.arange(len(self.groups)))]
        own = (run.groups.lazy().rename({"group": "own"}) for run in self.runs)
        found = (with_numbers(each, self.groups).sort("own").collect() for each in own)
        return [(run, each["group"].to_numpy()) for run, each in zip(self.runs, found, strict=True)]

    def _merged_levels(self) -> Iterator[Columns]:
        runs = self._numbered_runs
        group, score = pl.col("group"), pl.col("score")
        while runs := [(run, numbers) for run, numbers in runs if run.unread]:
            blocks = [run.next_block(numbers) for run, numbers in runs]
            # Every level up to the earliest end of a block is in hand.
            ends = (block.row(-1)[:2] for block in blocks)
            last_group, lowest = min(ends, key=lambda end: (end[0], -end[1]))
            is_in_hand = (group < last_group) | (group == last_group) & (score >= lowest)
            taken = [block.filter(is_in_hand) for block in blocks]
            for (run, _), block in zip(runs, taken, strict=True):
                run.unread -= len(block)
            yield from levels(pl.concat(taken).lazy(), self.every_score)


def _before(amounts: Array, opens: Array, earlier: float) -> Array:
    """The sum of each group's amounts before each one. The first group begins at `earlier`."""
    if amounts.dtype.kind != "f":
        before = np.cumsum(amounts, dtype=np.int64) - amounts
        starts = np.append(0, np.flatnonzero(opens[1:]) + 1)
        offsets = np.append(-earlier, before[starts[1:]])
        within: Array = before - np.repeat(offsets, np.diff(starts, append=len(amounts)))
        return within
    # A sum across groups, less an offset, would lose a light group behind a heavy one.
    shifted = np.append(earlier, np.where(opens[1:], 0.0, amounts[:-1]))
    steps = pl.DataFrame({"amount": shifted, "group": np.cumsum(opens)})
    return steps.select(pl.col("amount").cum_sum().over("group")).to_series().to_numpy()
