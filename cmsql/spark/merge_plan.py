"""What a call asks of Spark: which rows it may merge, and what it sums over them."""

from collections.abc import Sequence
from dataclasses import dataclass

from cmsql.formula import Term
from cmsql.sources import Roles


@dataclass(frozen=True)
class Binning:
    """All that a call needs to know about scores.

    Terms read `forecast`, which is the score, `weight` and `weight_sq`, which without weights are
    the count, and any columns that only stored counts have.
    """

    edges: Sequence[float] = ()
    """The ascending edges that scores are compared with, in their own float type."""
    start: Term | None = None
    """A further formula that must be equal for scores to be merged."""
    sums: Sequence[Term] = ()


@dataclass(frozen=True)
class Request:
    """The source's columns by what they hold, and the options that bear on merging."""

    roles: Roles
    score: str | None
    weight: str | None
    count: str | None
    every: str
    timezone: str
    binning: Binning
    class_scores: Sequence[str] = ()
    """A column for each class, or one of lists, where only the highest class is read."""
    positive_place: int = 1
    """If `score` holds lists, the item that is the positive label's."""


def summed(measure: str | int) -> str:
    """The column with Spark's sum of a measure, or of the term at that place in `Binning.sums`."""
    return f"cmsql sum {measure}"
