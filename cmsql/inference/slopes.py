"""How far one example moves a metric, which is all that the delta method needs.

Slopes are taken after two examples are added, one right and one wrong, each spread evenly over its
cells. Without them a small sample, or one without errors, would look certain.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from cmsql.catalogue import Counts, Matrix
from cmsql.formula import Term, clip, coalesce, constant, sqrt, total, when
from cmsql.formula.gradient import gradient
from cmsql.formula.term import ZERO, quotient
from cmsql.inference.weights import typical_weights


@dataclass(frozen=True)
class BinarySlopes:
    """A metric of the four counts, near the observed ones."""

    centre: Term
    """The value with the added examples."""
    by_cell: Counts
    units: Counts
    """What an added example weighs."""

    @classmethod
    def of(cls, value: Callable[[Counts], Term], squares: Counts) -> "BinarySlopes":
        units = typical_weights(squares)
        counts = Counts(*(n + unit / 2 for n, unit in zip(Counts.columns(), units, strict=True)))
        return cls(value(counts), Counts(*gradient(value(counts), counts)), units)

    def variance(self, squares: Counts, times: float = 1) -> Term:
        """The variance from examples with these squared weights, and `times` the added ones."""
        return sum(self.variance_by_cell(squares, times), ZERO)

    def variance_by_cell(self, squares: Counts, times: float = 1) -> Counts:
        sizes = _with_added(squares, self.units, times / 2)
        return Counts(*(size * slope**2 for size, slope in zip(sizes, self.by_cell, strict=True)))


class MatrixSlopes(NamedTuple):
    """A metric of a whole matrix, near the observed one. With two classes, as `BinarySlopes`."""

    observed: Term
    centre: Term
    """The value with the added examples."""
    bias: Term
    """How far above the truth a sample's value tends to lie."""
    shared: Term
    """The part of the slope that every example has, as a true negative of all classes."""
    hit: Term
    miss: Term
    alarm: Term
    """On a class: the further part if the example is its tp, its fn or its fp."""
    direct: Term
    """On a cell: the part that comes from the formula's own use of cells."""

    @classmethod
    def of(cls, value: Callable[[Matrix], Term], squares: Matrix) -> "MatrixSlopes":
        m = _smoothed(squares)
        *tangents, cell, by_matches = gradient(value(m), [*m.classes, m.cell, m.exact_matches])
        if by_matches is not ZERO:
            cell += by_matches * (m.agrees - m.exact_matches) / total(m.cell)
        (tp, fp, fn, tn), bias = _as_jackknife(Counts(*tangents), m.classes, squares.classes)
        hit, miss, alarm = (m.on_classes(slope - tn) for slope in (tp, fn, fp))
        shared = total(m.on_classes(tn))
        return cls(value(Matrix.columns()), value(m), bias, shared, hit, miss, alarm, cell)

    def of_cell(self) -> Term:
        """On a cell: the whole slope."""
        right, missed = (total(self.shared + part, "row") for part in (self.hit, self.miss))
        is_right = Matrix.columns().agrees > 0
        by_classes = when(is_right, right, missed + total(self.alarm, "column"))
        return by_classes + coalesce(self.direct, 0)

    def added_variance(self, squares: Matrix) -> Term:
        """The variance that comes from the added examples."""
        units = _units(squares)
        right = total((units.tp * (self.shared + self.hit)) ** 2)
        # The squared slopes of all wrong cells, summed without listing the cells.
        miss, alarm = units.fn * (self.shared + self.miss), units.fp * self.alarm
        crossed = (total(miss) * total(alarm) - total(miss * alarm)) / (squares.class_count - 1)
        return _share() * (right + total(miss**2 + alarm**2) + 2 * coalesce(crossed, 0))

    def variance(self, squares: Matrix, times: float = 1) -> Term:
        """The variance from examples with these squared weights, and `times` the added ones."""
        of_cells = total(squares.cell * self.of_cell() ** 2) + times * self.added_variance(squares)
        largest = self._largest_variance(squares, times)
        return when(squares.is_multilabel, largest, clip(of_cells, low=0))

    def variance_by_class(self, squares: Matrix) -> Term:
        """On a class: roughly the variance that comes from its own examples."""
        tp, _, fn, _ = _with_added(squares.classes, _units(squares), _share())
        return tp * (self.shared + self.hit) ** 2 + fn * (self.shared + self.miss) ** 2

    def _largest_variance(self, squares: Matrix, times: float) -> Term:
        """A bound, however an example's labels go together: standard errors at most add."""
        counts, own = _smoothed(squares).classes, (self.hit, self.alarm, self.miss, constant(0))
        mean = (counts.tp * self.hit + counts.fp * self.alarm + counts.fn * self.miss) / counts.n
        sizes = _with_added(squares.classes, _units(squares), times * _share())
        return total(sqrt(_sum_of_squares(sizes, (slope - mean for slope in own)))) ** 2


def _as_jackknife(tangents: Counts, smoothed: Counts, squares: Counts) -> tuple[Counts, Term]:
    """The slopes over a whole example that is left out, and the bias, both to the second order.

    A class of a few examples bends a formula within one example. Over many such classes the noise
    averages out, and the bias does not. With two classes the added examples make up for both.
    """
    needed = 0.5 - _share()
    slopes, bias = [], ZERO
    for tangent, count, observed, square in zip(
        tangents, smoothed, Counts.columns(), squares, strict=True
    ):
        (bend,) = gradient(tangent, [count], within_row=True)
        shift = ZERO if bend is ZERO else coalesce(needed * bend * (square / observed), 0)
        slopes.append(tangent - shift)
        bias += ZERO if shift is ZERO else shift * observed
    return Counts(*slopes), bias if bias is ZERO else total(bias)


def _share() -> Term:
    """Each class's share of an added example."""
    return quotient(1, clip(Matrix.columns().class_count, low=2))


def _units(squares: Matrix) -> Counts:
    """On a class: what an added example weighs. A label without rows gets none."""
    has_rows = Counts.columns().n > 0
    return Counts(*(when(has_rows, unit) for unit in typical_weights(squares.classes)))


def _smoothed(squares: Matrix) -> Matrix:
    observed, share = Matrix.columns(), _share()
    added = zip(
        observed.classes, _units(squares), (share, share, share, 2 - 3 * share), strict=True
    )
    return replace(observed, classes=Counts(*(count + unit * part for count, unit, part in added)))


def _with_added(squares: Counts, units: Counts, part: Term | float) -> Iterable[Term]:
    return (square + unit**2 * part for square, unit in zip(squares, units, strict=True))


def _sum_of_squares(sizes: Iterable[Term], slopes: Iterable[Term]) -> Term:
    return sum((size * slope**2 for size, slope in zip(sizes, slopes, strict=True)), constant(0))
