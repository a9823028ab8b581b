"""Confidence intervals: Wilson's or Clopper and Pearson's for proportions, else the delta method.

Weights enter through the sums of their squares, so scaling all weights changes nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cmsql.catalogue import Counts, Matrix
from cmsql.formula import Term, clip, coalesce, exp, sqrt, when
from cmsql.inference.beta import lower_quantile
from cmsql.inference.slopes import BinarySlopes, MatrixSlopes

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


def wilson(share: Term, size: Term, level: Level) -> Interval:
    """Wilson's (1927) score interval for `share` of `size` trials."""
    pull, rest = level.z**2 / 2 / size, 1 - share
    reach = pull + sqrt(pull * (2 * share * rest + pull))
    # These forms have no cancellation, and give exactly 0 and 1 at the ends.
    return Interval(share**2 / (share + reach), 1 - rest**2 / (rest + reach))


def clopper_pearson(share: Term, size: Term, level: Level) -> Interval:
    """Clopper and Pearson's (1934) interval, which never covers less than it claims."""
    hits, misses, tail = share * size, (1 - share) * size, (1 - level.confidence) / 2
    low = lower_quantile(hits, misses + 1, tail, level.z).x
    high = lower_quantile(misses, hits + 1, tail, level.z).rest
    defined = hits.is_not_null()
    return Interval(when(defined, coalesce(low, 0)), when(defined, coalesce(clip(high, high=1), 1)))


ProportionMethod = Callable[[Term, Term, Level], Interval]
PROPORTION_METHODS: dict[str, ProportionMethod] = {
    "wilson": wilson,
    "clopper_pearson": clopper_pearson,
    "exact": clopper_pearson,
}


def effective_size(weight: Term, squares: Term) -> Term:
    """Kish's effective sample size: the count itself when there are no weights."""
    return weight if weight is squares else weight * (weight / squares)


class Spread(NamedTuple):
    """What the delta method knows of a metric."""

    observed: Term
    centre: Term
    """The value with the added examples."""
    variance: Term

    @classmethod
    def of_counts(cls, value: Callable[[Counts], Term], squares: Counts) -> "Spread":
        slopes = BinarySlopes.of(value, squares)
        return cls(value(Counts.columns()), slopes.centre, slopes.variance(squares, CAUTION))

    @classmethod
    def of_matrix(cls, slopes: MatrixSlopes, squares: Matrix) -> "Spread":
        return cls(slopes.observed, slopes.centre, slopes.variance(squares, CAUTION))

    def interval(self, limits: tuple[Term, Term], level: Level) -> Interval:
        """Lay the margin on a scale that suits the limits: arcsine, logarithmic or plain."""
        floor, ceiling = limits
        margin = level.z * sqrt(clip(self.variance, low=0))
        middle = (self.observed + self.centre) / 2
        # Each pair is the room below and the room above.
        at_centre = self.centre - floor, ceiling - self.centre
        below, above = middle - floor, ceiling - middle

        tangent = margin / (2 * sqrt(at_centre[0] * at_centre[1]))

        def turned(near: Term, far: Term) -> Term:
            """The room that is left on one side after turning towards it on the arcsine scale."""
            return clip(sqrt(near) - tangent * sqrt(far), low=0) ** 2 / (1 + tangent**2)

        down, up = (exp(clip(margin / room, high=WIDEST_MARGIN)) for room in at_centre)
        has_floor, has_ceiling = floor.is_not_null(), ceiling.is_not_null()
        low, high = (
            coalesce(when(has_floor, when(has_ceiling, between, over), under), plain)
            for between, over, under, plain in zip(
                (floor + turned(below, above), ceiling - turned(above, below)),
                (floor + below / down, floor + below * down),
                (ceiling - above * up, ceiling - above / up),
                (clip(middle - margin, low=floor), clip(middle + margin, high=ceiling)),
                strict=True,
            )
        )
        # The added examples can move the interval off the observed value, which belongs inside it.
        inside = clip(self.observed, floor, ceiling)
        return Interval(clip(low, high=inside), clip(high, low=inside))
