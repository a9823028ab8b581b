"""What sampling weights leave of a sample's size. They enter through the sums of their squares."""

from functools import reduce
from typing import NamedTuple

from cmsql.catalogue import Counts
from cmsql.formula import Term, clip, coalesce, constant, greatest, least
from cmsql.formula.term import ZERO


def typical_weights(squares: Counts) -> Counts:
    """What one more example in each cell would weigh.

    Weights may follow the true class, as after negatives were downsampled, or the prediction, as in
    an audit. A cell has one neighbour of each kind, and the opposite cell tells which to go by.
    Where it cannot, an empty cell goes by the heavier one. A few light examples lower nothing.
    """
    counts = Counts.columns()
    if squares == counts:
        return Counts(*[constant(1)] * 4)

    def typical(size: str) -> Term:
        weight: Term = getattr(counts, size)
        return constant(getattr(squares, size)) / weight

    def of_cell(name: str, row: str, column: str, opposite: str) -> Term:
        first, second = (typical(cell) for cell in Counts._fields if cell not in (name, opposite))
        heavier = greatest(first, second)
        implied = clip(first * (second / typical(opposite)), least(first, second), heavier)
        seen = greatest(typical(name), coalesce(implied, least(typical(row), typical(column))))
        return coalesce(seen, implied, heavier, first, second, typical("n"))

    return Counts(
        of_cell("tp", "positives", "predicted_positives", opposite="tn"),
        of_cell("fp", "negatives", "predicted_positives", opposite="fn"),
        of_cell("fn", "positives", "predicted_negatives", opposite="fp"),
        of_cell("tn", "negatives", "predicted_negatives", opposite="tp"),
    )


def unevenness(units: Counts) -> Term:
    """0 if a true class weighs the same whatever is predicted, and towards 1 the less it does."""
    pairs = (units.tp, units.fn), (units.fp, units.tn)
    return 1 - least(*(least(*pair) / greatest(*pair) for pair in pairs))


class Trials(NamedTuple):
    """A `share` of hits that is as uncertain as one of `size` unweighted trials."""

    share: Term
    size: Term
    slack: Term = ZERO
    """Half of what a miss outweighs a hit by, as a share: a correction for continuity."""

    @classmethod
    def of_cells(
        cls, share: Term, hits: list[Term], misses: list[Term], squares: Counts
    ) -> "Trials":
        """For a proportion among some of the four counts."""
        counts, units = Counts.columns(), typical_weights(squares)

        def summed(values: Counts, cells: list[Term]) -> Term:
            return sum((values[counts.index(cell)] for cell in cells), ZERO)

        def typical(cells: list[Term]) -> Term:
            unit = reduce(greatest, (units[counts.index(cell)] for cell in cells))
            return _with_one_more(summed(counts, cells), summed(squares, cells), unit)

        weight = summed(counts, sorted(hits + misses, key=counts.index))
        if squares == counts:
            return cls(share, weight)
        total_sq = summed(squares, hits + misses)
        return cls._weighted(share, weight, total_sq, typical(hits), typical(misses))

    @classmethod
    def of_mean(cls, share: Term, weight: Term, squares: Term, share_by_squares: Term) -> "Trials":
        """For a mean of values from 0 to 1, given the same mean by squared weights."""
        if squares is weight:
            return cls(share, weight)
        unit = squares / weight
        hit = _with_one_more(share * weight, share_by_squares * squares, unit)
        miss = _with_one_more((1 - share) * weight, (1 - share_by_squares) * squares, unit)
        return cls._weighted(share, weight, squares, hit, miss)

    @classmethod
    def _weighted(cls, share: Term, weight: Term, squares: Term, hit: Term, miss: Term) -> "Trials":
        """Kish's size holds if weights have nothing to do with the outcome. Where the typical
        weights of a `hit` and a `miss` make the share vary more than that, they decide."""
        size = weight / greatest(squares / weight, (1 - share) * hit + share * miss)
        return cls(share, size, (miss - hit) / 2 / weight)


def _with_one_more(weight: Term, squares: Term, unit: Term) -> Term:
    """The typical weight among examples, which may be none, and one more that weighs `unit`."""
    return (squares + unit**2) / (weight + unit)
