"""Confidence intervals: Wilson's for proportions, the delta method for the rest.

Weights enter through the sums of their squares, so scaling all weights changes nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cmsql.catalogue import Counts, Matrix
from cmsql.formula import Term, clip, coalesce, constant, exp, sqrt, total, when
from cmsql.formula.gradient import gradient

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
    """The delta method on the four counts, with half an example added to each."""
    observed = Counts.columns()
    unit = _typical_weight(observed, squares)
    counts = Counts(*(count + unit / 2 for count in observed))
    slopes = gradient(value(counts), counts)
    parts = [(sq + unit**2 / 2) * slope**2 for sq, slope in zip(squares, slopes, strict=True)]
    variance = sum(parts[1:], parts[0])
    return _around(value(observed), value(counts), variance, limits, level)


def matrix_delta(
    value: Callable[[Matrix], Term], squares: Matrix, limits: tuple[Term, Term], level: Level
) -> Interval:
    """The delta method on a matrix's cells, with two examples added: one right, one wrong.

    Each is spread evenly over its cells, so that with two classes this is `binary_delta`.
    """
    observed = Matrix.columns()
    class_count = observed.class_count
    unit = _typical_weight(observed.classes, squares.classes)
    share = 1 / clip(class_count, low=2)
    tp, fp, fn, tn = observed.classes
    added = unit * share
    smoothed = Matrix(
        Counts(tp + added, fp + added, fn + added, tn + (2 * unit - 3 * added)), observed.cell
    )
    slopes = MatrixSlopes.of(value(smoothed), smoothed)

    right = total(unit**2 * share * (slopes.shared + slopes.hit) ** 2)
    # The squared slopes of all wrong cells, summed without listing the cells.
    miss, alarm = unit * (slopes.shared + slopes.miss), unit * slopes.alarm
    crossed = (total(miss) * total(alarm) - total(miss * alarm)) / (class_count - 1)
    wrong = share * (total(miss**2 + alarm**2) + 2 * coalesce(crossed, 0))
    variance = when(
        observed.is_multilabel,
        _largest_variance(slopes, smoothed.classes, squares.classes, unit**2 * share),
        total(squares.cell * slopes.of_cell(observed) ** 2) + right + wrong,
    )
    return _around(value(observed), value(smoothed), variance, limits, level)


@dataclass(frozen=True)
class MatrixSlopes:
    """How a matrix metric moves when one example is added."""

    shared: Term
    """The part that every example has, as a true negative of all classes."""
    hit: Term
    miss: Term
    alarm: Term
    """On a class: the further part if the example is its tp, its fn or its fp."""
    direct: Term
    """On a cell: the part that comes from the formula's own use of cells."""

    @classmethod
    def of(cls, value: Term, m: Matrix) -> "MatrixSlopes":
        tp, fp, fn, tn, cell = gradient(value, [*m.classes, m.cell])
        hit, miss, alarm = (m.on_classes(slope - tn) for slope in (tp, fn, fp))
        return cls(total(m.on_classes(tn)), hit, miss, alarm, cell)

    def of_cell(self, m: Matrix) -> Term:
        """On a cell: the whole slope."""
        wrong = total(self.miss, "row") + total(self.alarm, "column")
        return self.direct + self.shared + when(m.agrees > 0, total(self.hit, "row"), wrong)


def _largest_variance(slopes: MatrixSlopes, counts: Counts, squares: Counts, added: Term) -> Term:
    """Bound the variance however an example's labels go together: standard errors at most add."""
    own = Counts(slopes.hit, slopes.alarm, slopes.miss, constant(0))
    mean = (counts.tp * own.tp + counts.fp * own.fp + counts.fn * own.fn) / counts.n
    parts = [(sq + added) * (slope - mean) ** 2 for sq, slope in zip(squares, own, strict=True)]
    return total(sqrt(sum(parts[1:], parts[0]))) ** 2


def _typical_weight(counts: Counts, squares: Counts) -> Term:
    return constant(1) if counts == squares else squares.n / counts.n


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
