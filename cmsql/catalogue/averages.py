"""Averages of a binary metric over a matrix's classes: `f1_macro`, `recall_micro` and so on."""

from collections.abc import Callable
from dataclasses import dataclass

from cmsql.catalogue.confusion import Counts, Matrix
from cmsql.formula import Number, Term, coalesce, total, when


@dataclass(frozen=True)
class Averaged:
    """A binary metric, and what becomes of a class on which it is undefined."""

    value: Callable[[Counts], Term]
    fill: Term
    """What such a class counts as. If null, so is the average."""
    skip: Term
    """Whether such a class is left out instead."""

    def mean(self, counts: Counts, observed: Counts, weight: Term) -> Term:
        """Weigh the rows where `weight` is positive. Definedness goes by the `observed` counts."""
        undefined = self.value(observed).is_null()
        if counts == observed:
            value = coalesce(self.value(counts), self.fill)
        else:
            value = when(undefined, self.fill, self.value(counts))
        weight = when(self.skip & undefined, 0, weight)
        unfilled = when(self.fill.is_null(), total(when(undefined & (weight > 0), 1)), 0)
        return when(unfilled.equals(0), total(weight * coalesce(value, 0)) / total(weight))

    def filled_share(self, weight: Term) -> Term:
        """The part of a mean over classes that comes from `fill`."""
        undefined = self.value(Counts.columns()).is_null()
        return when(self.skip, 0, total(when(undefined, weight)) / total(weight))


def _listed(m: Matrix, value: Number) -> Term:
    return when(m.position.is_not_null(), value, 0)


def _support(m: Matrix) -> Term:
    return _listed(m, when(Counts.columns().positives > 0, m.classes.positives, 0))


def macro(metric: Averaged, m: Matrix) -> Term:
    """Each class counts the same."""
    return metric.mean(m.classes, Counts.columns(), _listed(m, 1))


def weighted(metric: Averaged, m: Matrix) -> Term:
    """Each class counts as much as its support."""
    return metric.mean(m.classes, Counts.columns(), _support(m))


def micro(metric: Averaged, m: Matrix) -> Term:
    """The metric of the classes' summed counts."""
    return metric.value(Counts(*(total(_listed(m, count)) for count in m.classes)))


def samples(metric: Averaged, m: Matrix) -> Term:
    """Each example counts the same, with the metric taken over its labels."""
    return metric.mean(m.example, m.example, coalesce(m.cell, 0))


Average = Callable[[Averaged, Matrix], Term]
AVERAGES: dict[str, Average] = {
    average.__name__: average for average in (macro, micro, weighted, samples)
}
# What a class weighs, in the averages that are means over classes.
CLASS_WEIGHTS = {"macro": _listed(Matrix.columns(), 1), "weighted": _support(Matrix.columns())}
