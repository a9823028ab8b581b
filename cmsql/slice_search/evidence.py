"""How strongly the counts say that a part of the data does worse than the rest.

Each example pulls its group's metric up or down by the metric's slope at its cell. A part is
worse when its pulls down outweigh its pulls up. Measured in typical pulls, the two sums are counts
of good and bad examples, exactly so for a proportion or F1, and two such pairs make a 2x2 table.

Comparing the metric's own values instead would flag small parts for being small: a macro average
falls when classes are scarce, and normal approximations fail when errors are rare.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from cmsql.formula import Term, clip, coalesce, column, greatest, ln, sqrt, when
from cmsql.inference.intervals import Level, wilson

# Less than this many examples is what rounding leaves when a part is taken from its whole.
NO_EXAMPLES = 1e-6


class Pulls(NamedTuple):
    """Sums over examples of their pulls toward a better and a worse value, and of the squares."""

    gain: Term
    loss: Term
    gain_sq: Term
    loss_sq: Term
    crowding: Term
    """How many of its examples tell as much as one that was sampled alone."""

    @classmethod
    def columns(cls, prefix: str = "") -> Pulls:
        return cls(*(column(prefix + name) for name in cls._fields))

    def without(self, part: Pulls) -> Pulls:
        rest = Pulls(*(clip(all_ - some, low=0) for all_, some in zip(self, part, strict=True)))
        return rest._replace(crowding=self.crowding)

    def trials(self) -> tuple[Term, Term]:
        """The share of bad examples, and the number of equal examples that would vary as much."""
        group = Pulls.columns("group_")
        gain_unit, loss_unit = group.gain_sq / group.gain, group.loss_sq / group.loss
        good, bad = self.gain / gain_unit, self.loss / loss_unit
        heaviness = greatest(
            when(good > NO_EXAMPLES, self.gain_sq / self.gain / gain_unit, 0),
            when(bad > NO_EXAMPLES, self.loss_sq / self.loss / loss_unit, 0),
        )
        return bad / (good + bad), (good + bad) / (heaviness * self.crowding)


def excess(part: Pulls, whole: Pulls) -> Term:
    """The z-score of `part` being worse than the rest of `whole`; 0 if it is not worse.

    This is the root of the G-test with Yates's correction, which stays true far into the tail.
    """
    (share, size), (rest_share, rest_size) = part.trials(), whole.without(part).trials()
    pooled = (share * size + rest_share * rest_size) / (size + rest_size)
    surplus = clip((share - pooled) * size - 0.5, low=0)
    cells = [
        (size * pooled, surplus),
        (size * (1 - pooled), -surplus),
        (rest_size * pooled, -surplus),
        (rest_size * (1 - pooled), surplus),
    ]
    first, *others = ((mean + shift) * ln(1 + shift / mean) for mean, shift in cells)
    return coalesce(sqrt(2 * sum(others, first)), 0)


def least_bad_share(part: Pulls, chance: Term) -> Term:
    """The share of bad examples that `part` has at least, but for bad luck of this `chance`."""
    return wilson(*part.trials(), Level(1 - chance, sqrt(-2 * ln(chance)))).low


def pulls(slope: pl.Expr, sizes: Sequence[pl.Expr]) -> dict[str, pl.Expr]:
    """The sums among the `Pulls` of a cell.

    `sizes` is its count, or its weight and squared weights.
    """
    up, down = slope.clip(0), (-slope).clip(0)
    sums = [up * sizes[0], down * sizes[0], up**2 * sizes[-1], down**2 * sizes[-1]]
    return dict(zip(Pulls._fields, sums, strict=False))
