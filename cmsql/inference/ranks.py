"""How far one example moves a metric of the scores' order, and the interval that follows."""

from collections.abc import Callable
from typing import NamedTuple

from cmsql.catalogue.ranking import Ranks, Standing
from cmsql.formula import Term, clip, coalesce, column, greatest, largest, running, total
from cmsql.formula.gradient import gradient
from cmsql.formula.term import ZERO, substitute
from cmsql.inference.weights import Trials

SIDES = ("positives", "negatives")

Lower = Callable[[Term], Term]
"""The sum of a term over the rows with a lower score."""


class Steps(NamedTuple):
    """The slope of a class's examples, which changes only at the score of a positive."""

    bottom: Term
    """Below all positives."""
    below: Term
    at: Term
    above: Term
    """On a row: just below its score, at it, and just above it."""

    @classmethod
    def of(cls, value: Term, side: Standing, lower: Lower) -> "Steps":
        above, reached, size, whole = gradient(value, [*side, largest(side.size)], skip_nulls=True)
        bottom, step = (size if size is ZERO else total(size)) + whole, above + reached
        below = bottom if step is ZERO else bottom + lower(step)
        return cls(bottom, below, below + reached, below + step)

    def squares(self, side: Standing) -> Term:
        """The sum of the squared slopes of a class that has no rows of its own, taken by parts."""
        rises = side.reached * (self.at**2 - self.below**2) + side.above * (
            self.above**2 - self.at**2
        )
        return largest(side.size) * self.bottom**2 + total(rises)


def rank_slopes(value: Term, lower: Lower) -> tuple[Term, Steps]:
    """On a row of `Ranks`: the slope of a positive there, and the steps of the negatives."""
    r = Ranks()
    (own,) = gradient(value, [r.weight])
    return own + Steps.of(value, r.positives, lower).at, Steps.of(value, r.negatives, lower)


def rank_variance(value: Term) -> Term:
    """The delta method, for any smooth formula over `Ranks`."""
    r = Ranks()
    of_positive, negatives = rank_slopes(
        value, lambda x: total(x) - running(x, "positives_reached")
    )
    return clip(total(r.weight_sq * of_positive**2) + negatives.squares(r.negatives_sq), low=0)


def level_standing(name: str) -> Standing:
    """On a row for each distinct `score`: where it stands among the amounts in `name`."""
    own = column(name)
    above = total(own) - running(own, "score")
    return Standing(above, above + own, total(own))


def by_level(term: Term) -> Term:
    """A formula over `Ranks`, for such rows with their `positives` and `negatives`."""
    r = Ranks()
    columns = {r.weight: column("positives"), r.weight_sq: column("positives_sq")}
    for side in (*SIDES, "negatives_sq"):
        columns.update(zip(getattr(r, side), level_standing(side), strict=True))
    return substitute(term, columns)


def slopes_by_level(value: Term) -> tuple[Term, Term]:
    """On such rows: the slope of a positive and that of a negative."""
    of_positive, negatives = rank_slopes(value, lambda x: running(x, "score") - x)
    return by_level(of_positive), by_level(negatives.at)


def unseen_weights() -> tuple[Term, Term]:
    """What one more misplaced positive, and one more misplaced negative, would weigh.

    If the negatives that outrank positives are the light ones, the weights follow the score, as in
    an audit, and a positive with a low score would be heavy.
    """
    r = Ranks()
    positive = total(r.weight_sq) / total(r.weight)
    negative = coalesce(largest(r.negatives_sq.size) / largest(r.negatives.size), positive)
    share = r.weight / r.positives.size
    high = total(share * r.negatives_sq.ahead) / total(share * r.negatives.ahead)
    implied = clip(positive * (negative / high), high=negative)
    return greatest(positive, coalesce(implied, negative)), negative


def as_trials(share: Term, variance: Term, step: Term) -> Trials:
    """A `share` with its estimated `variance`, where one misplaced example would cost `step`.

    A sample with next to no errors shows next to no variance, and then 1 / `step` is its size.
    """
    return Trials(share, (share * (1 - share) + step) / (variance + step**2))
