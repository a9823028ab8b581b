"""Confidence intervals: Wilson's for proportions, the delta method for the rest.

Weights enter through the sums of their squares, so scaling all weights changes nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cmsql.catalogue import Counts, Matrix
from cmsql.formula import Term, clip, coalesce, constant, exp, sqrt, when
from cmsql.inference.slopes import BinarySlopes, MatrixSlopes

# Keeps exp() finite. A margin this wide already reaches the metric's bounds.
WIDEST_MARGIN = 200


class Interval(NamedTuple):
    low: Term
    high: Term


@dataclass(frozen=True)
class Level:
    """A confidence level with its normal critical value."""

    confidence: Term
    z: Term


def wilson(share: Term, size: Term, level: Level) -> Interval:
    """Wilson's (1927) score interval for `share` of `size` trials."""
    pull = level.z**2 / 2 / size
    margin = sqrt(pull * (2 * share * (1 - share) + pull))
    # These forms have no cancellation, and give exactly 0 and 1 at the ends.
    low = share**2 / (share + pull + margin)
    return Interval(low, 1 - (1 - share) ** 2 / (1 - share + pull + margin))


ProportionMethod = Callable[[Term, Term, Level], Interval]
PROPORTION_METHODS: dict[str, ProportionMethod] = {"wilson": wilson}


def effective_size(weight: Term, squares: Term) -> Term:
    """Kish's effective sample size: the count itself when there are no weights."""
    return weight if weight is squares else weight * (weight / squares)


def binary_delta(
    value: Callable[[Counts], Term], squares: Counts, limits: tuple[Term, Term], level: Level
) -> Interval:
    """The delta method on the four counts."""
    slopes = BinarySlopes.of(value, squares)
    return _around(value(Counts.columns()), slopes.centre, slopes.variance(squares), limits, level)


def matrix_delta(
    observed: Term, slopes: MatrixSlopes, squares: Matrix, limits: tuple[Term, Term], level: Level
) -> Interval:
    """The delta method on a matrix's cells."""
    return _around(observed, slopes.centre, slopes.variance(squares), limits, level)


def _around(
    observed: Term, centre: Term, variance: Term, limits: tuple[Term, Term], level: Level
) -> Interval:
    """Lay the margin around `centre` on a scale without bounds: logit, logarithmic or plain."""
    floor, ceiling = limits
    margin = level.z * sqrt(clip(variance, low=0))
    below, above = centre - floor, ceiling - centre

    def stretch(*rooms: Term) -> Term:
        return exp(clip(sum((margin / room for room in rooms), constant(0)), high=WIDEST_MARGIN))

    odds, span = stretch(below, above), ceiling - floor
    low = coalesce(
        floor + span * below / (below + above * odds),
        floor + below / stretch(below),
        ceiling - above * stretch(above),
        centre - margin,
    )
    high = coalesce(
        ceiling - span * above / (above + below * odds),
        floor + below * stretch(below),
        ceiling - above / stretch(above),
        centre + margin,
    )
    # The added examples can move the interval off the observed value, which belongs inside it.
    defined = observed.is_not_null()
    return Interval(
        when(defined, clip(clip(low, high=observed), low=floor)),
        when(defined, clip(clip(high, low=observed), high=ceiling)),
    )
