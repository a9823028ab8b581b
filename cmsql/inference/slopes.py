"""How far one example moves a metric, which is all that the delta method needs.

Slopes are taken after two examples are added, one right and one wrong, each spread evenly over its
cells. Without them a small sample, or one without errors, would look certain.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from cmsql.catalogue import Counts, Matrix
from cmsql.formula import Term, clip, coalesce, constant, sqrt, total, when
from cmsql.formula.gradient import gradient


@dataclass(frozen=True)
class BinarySlopes:
    """A metric of the four counts, near the observed ones."""

    centre: Term
    """The value with the added examples."""
    by_cell: Counts
    unit: Term
    """What an added example weighs."""

    @classmethod
    def of(cls, value: Callable[[Counts], Term], squares: Counts) -> "BinarySlopes":
        unit = _typical_weight(squares)
        counts = Counts(*(count + unit / 2 for count in Counts.columns()))
        return cls(value(counts), Counts(*gradient(value(counts), counts)), unit)

    def variance(self, squares: Counts, times: float = 1) -> Term:
        """The variance from examples with these squared weights, and `times` the added ones."""
        added = self.unit**2 * (times / 2)
        return _sum_of_squares((square + added for square in squares), self.by_cell)


class MatrixSlopes(NamedTuple):
    """A metric of a whole matrix, near the observed one. With two classes, as `BinarySlopes`."""

    observed: Term
    centre: Term
    """The value with the added examples."""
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
        tp, fp, fn, tn, cell = gradient(value(m), [*m.classes, m.cell])
        hit, miss, alarm = (m.on_classes(slope - tn) for slope in (tp, fn, fp))
        shared = total(m.on_classes(tn))
        return cls(value(Matrix.columns()), value(m), shared, hit, miss, alarm, cell)

    def of_cell(self) -> Term:
        """On a cell: the whole slope."""
        wrong = total(self.miss, "row") + total(self.alarm, "column")
        is_right = Matrix.columns().agrees > 0
        return self.direct + self.shared + when(is_right, total(self.hit, "row"), wrong)

    def added_variance(self, squares: Matrix) -> Term:
        """The variance that comes from the added examples."""
        unit, share = _typical_weight(squares.classes), _share()
        right = total(unit**2 * share * (self.shared + self.hit) ** 2)
        # The squared slopes of all wrong cells, summed without listing the cells.
        miss, alarm = unit * (self.shared + self.miss), unit * self.alarm
        crossed = (total(miss) * total(alarm) - total(miss * alarm)) / (squares.class_count - 1)
        return right + share * (total(miss**2 + alarm**2) + 2 * coalesce(crossed, 0))

    def variance(self, squares: Matrix, times: float = 1) -> Term:
        """The variance from examples with these squared weights, and `times` the added ones."""
        of_cells = total(squares.cell * self.of_cell() ** 2) + times * self.added_variance(squares)
        return when(squares.is_multilabel, self._largest_variance(squares, times), of_cells)

    def _largest_variance(self, squares: Matrix, times: float) -> Term:
        """A bound, however an example's labels go together: standard errors at most add."""
        counts, own = _smoothed(squares).classes, (self.hit, self.alarm, self.miss, constant(0))
        mean = (counts.tp * self.hit + counts.fp * self.alarm + counts.fn * self.miss) / counts.n
        added = times * _typical_weight(squares.classes) ** 2 * _share()
        sizes = (square + added for square in squares.classes)
        return total(sqrt(_sum_of_squares(sizes, (slope - mean for slope in own)))) ** 2


def _share() -> Term:
    """Each class's share of an added example."""
    return 1 / clip(Matrix.columns().class_count, low=2)


def _smoothed(squares: Matrix) -> Matrix:
    observed, unit = Matrix.columns(), _typical_weight(squares.classes)
    tp, fp, fn, tn = observed.classes
    added = unit * _share()
    classes = Counts(tp + added, fp + added, fn + added, tn + (2 * unit - 3 * added))
    return Matrix(classes, observed.cell)


def _typical_weight(squares: Counts) -> Term:
    counts = Counts.columns()
    return constant(1) if counts == squares else squares.n / counts.n


def _sum_of_squares(sizes: Iterable[Term], slopes: Iterable[Term]) -> Term:
    return sum((size * slope**2 for size, slope in zip(sizes, slopes, strict=True)), constant(0))
