"""Intervals: Wilson's or Clopper and Pearson's for proportions, else the delta method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cmsql.catalogue import Counts, Matrix
from cmsql.distributions.beta import lower_quantile
from cmsql.formula import NULL, Term, clip, coalesce, exp, greatest, largest, least, sqrt, when
from cmsql.formula.term import ONE, ZERO, finite, quotient, root
from cmsql.inference.slopes import BinarySlopes, MatrixSlopes
from cmsql.inference.weights import typical_weights, unevenness

# Keeps exp() finite. A margin this wide already reaches the metric's bounds.
WIDEST_MARGIN = 200
# The added examples count twice in an interval's variance. Once covers too little where a class
# has a handful of examples: see benchmarks/coverage.py.
CAUTION = 2


class Interval(NamedTuple):
    low: Term
    high: Term


@dataclass(frozen=True)
class Level:
    """A confidence level with its normal critical value."""

    confidence: Term
    z: Term
    widening: Term = ONE
    """The factor on the variance of independent examples that allows for clusters."""


def wilson(share: Term, size: Term, level: Level, slack: Term = ZERO) -> Interval:
    """Wilson's (1927) score interval for `share` of `size` trials. See `Trials` for `slack`."""
    pull = level.z**2 * level.widening / 2 / size
    lower = upper = share
    if slack is not ZERO:
        moved = clip(share + slack, 0, 1)
        lower, upper = least(share, moved), greatest(share, moved)

    def reach(start: Term) -> Term:
        return pull + root(pull * (2 * start * (1 - start) + pull))

    # These forms have no cancellation, and give exactly 0 and 1 at the ends.
    low, rest = quotient(lower**2, lower + reach(lower)), 1 - upper
    return Interval(low, 1 - quotient(rest**2, rest + reach(upper)))


def clopper_pearson(share: Term, size: Term, level: Level, _slack: Term = ZERO) -> Interval:
    """Clopper and Pearson's (1934) interval, which never covers less than it claims."""
    size = quotient(size, level.widening)
    hits, misses, tail = share * size, (1 - share) * size, (1 - level.confidence) / 2
    low = lower_quantile(hits, misses + 1, tail, level.z).x
    high = lower_quantile(misses, hits + 1, tail, level.z).rest
    defined = hits.is_not_null()
    return Interval(when(defined, coalesce(low, 0)), when(defined, coalesce(clip(high, high=1), 1)))


ProportionMethod = Callable[[Term, Term, Level, Term], Interval]
PROPORTION_METHODS: dict[str, ProportionMethod] = {
    "wilson": wilson,
    "clopper_pearson": clopper_pearson,
    "exact": clopper_pearson,
    "delong": wilson,  # It differs for ROC AUC alone.
}


class Spread(NamedTuple):
    """What the delta method knows of a metric."""

    observed: Term
    centre: Term
    """The value with the added examples."""
    variance: Term
    lowest: Term
    highest: Term
    """Where the margin starts, downward and upward."""

    @classmethod
    def of_counts(cls, value: Callable[[Counts], Term], squares: Counts) -> "Spread":
        observed, slopes = value(Counts.columns()), BinarySlopes.of(value, squares)
        starts = _starts(observed, slopes.centre, unevenness(slopes.units))
        return cls(observed, slopes.centre, slopes.variance(squares, CAUTION), *starts)

    @classmethod
    def of_matrix(cls, slopes: MatrixSlopes, squares: Matrix, doubt: Interval) -> "Spread":
        """`doubt` is how far the value could fall and rise if its undefined classes were known."""
        uneven = unevenness(typical_weights(squares.classes))
        low, high = _starts(
            slopes.observed, slopes.centre, uneven if uneven is ZERO else largest(uneven)
        )
        starts = low - slopes.bias - doubt.low, high - slopes.bias + doubt.high
        return cls(slopes.observed, slopes.centre, slopes.variance(squares, CAUTION), *starts)

    def interval(self, limits: tuple[Term, Term], level: Level) -> Interval:
        """Lay the margin on a scale that suits the limits: arcsine, logarithmic or plain."""
        floor, ceiling = limits
        margin = level.z * root(self.variance * level.widening)
        if NULL in limits:
            margin = finite(margin)
        lowest, highest = (clip(start, *limits) for start in (self.lowest, self.highest))
        if floor is not NULL and ceiling is not NULL:
            tangent = margin / (2 * sqrt((self.centre - floor) * (ceiling - self.centre)))
            low = floor + _turned(lowest - floor, ceiling - lowest, tangent)
            high = ceiling - _turned(ceiling - highest, highest - floor, tangent)
        elif floor is not NULL:
            shrink, stretch = _factors(margin, self.centre - floor)
            low, high = floor + (lowest - floor) * shrink, floor + (highest - floor) * stretch
        else:
            shrink, stretch = _factors(margin, ceiling - self.centre)
            low = ceiling - (ceiling - lowest) * stretch
            high = ceiling - (ceiling - highest) * shrink
        # Without bounds, or with the centre on one, those are null.
        low = coalesce(low, clip(lowest - margin, low=floor))
        high = coalesce(high, clip(highest + margin, high=ceiling))
        # The added examples can move the interval off the observed value, which belongs inside it.
        inside = clip(self.observed, *limits)
        return Interval(clip(low, high=inside), clip(high, low=inside))


def _starts(observed: Term, centre: Term, uneven: Term) -> Interval:
    """Both margins start halfway to the `centre`, unless a class has `uneven` weights.

    One heavy error then moves the value a long way, so one margin starts from the other side.
    """
    middle = (observed + centre) / 2
    if uneven is ZERO:
        return Interval(middle, middle)
    other = middle + 3.5 * uneven**2 * (observed - centre)
    return Interval(least(middle, other), greatest(middle, other))


def _turned(near: Term, far: Term, tangent: Term) -> Term:
    """The room that is left on one side after turning towards it on the arcsine scale."""
    return quotient(clip(root(near) - tangent * root(far), low=0) ** 2, 1 + tangent**2)


def _factors(margin: Term, room: Term) -> tuple[Term, Term]:
    """How far the `room` to a single bound shrinks and stretches on the logarithmic scale."""
    stretch = exp(clip(margin / room, high=WIDEST_MARGIN))
    return quotient(1, stretch), stretch
