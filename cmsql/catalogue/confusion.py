"""What formulas read: the four counts of a binary task, or a whole confusion matrix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from cmsql.formula import Number, Term, coalesce, column, largest, total, when


class Counts(NamedTuple):
    """The cells of a binary confusion matrix, or of one class against the rest."""

    tp: Term
    fp: Term
    fn: Term
    tn: Term

    @classmethod
    def columns(cls, suffix: str = "", *, prefix: str = "") -> Counts:
        return cls(*(column(prefix + name + suffix) for name in cls._fields))

    @property
    def positives(self) -> Term:
        return self.tp + self.fn

    @property
    def negatives(self) -> Term:
        return self.fp + self.tn

    @property
    def predicted_positives(self) -> Term:
        return self.tp + self.fp

    @property
    def predicted_negatives(self) -> Term:
        return self.fn + self.tn

    @property
    def n(self) -> Term:
        return self.tp + self.fp + self.fn + self.tn

    @property
    def determinant(self) -> Term:
        """Above 0 when truth and prediction go together, 0 when they are independent."""
        return self.tp * self.tn - self.fp * self.fn

    @property
    def swapped(self) -> Counts:
        """The counts with the negative class taken as the positive one."""
        return Counts(tp=self.tn, fp=self.fn, fn=self.fp, tn=self.tp)


# What only the cell rows of a `Matrix` have.
CELL_COLUMNS = frozenset({"cell", "cell_sq", "agrees", *(f"example_{n}" for n in Counts._fields)})


@dataclass(frozen=True)
class Matrix:
    """A group's confusion matrix as a table with one row per class and one per cell that occurs.

    A class's terms are null on cell rows and the other way round, so `total` of either runs over
    the right rows. A class's row shares the scopes "row" and "column" with its cells, which
    is how `row_total` brings a class's value to a cell.
    """

    classes: Counts
    """Each class against the rest."""
    cell: Term
    """The count or weight of a pair of true and predicted labels."""
    exact_matches: Term
    """The share of examples whose labels are all right."""

    @classmethod
    def columns(cls, suffix: str = "") -> Matrix:
        correct, examples = (total(column(name + suffix)) for name in ("correct", "examples"))
        return cls(Counts.columns(suffix), column("cell" + suffix), correct / examples)

    @property
    def agrees(self) -> Term:
        """On a cell: 1 on the diagonal, else 0."""
        return column("agrees")

    @property
    def example(self) -> Counts:
        """On a cell: the counts, over labels, of one of its examples."""
        tp, fp, fn, tn = Counts.columns(prefix="example_")
        # Only the long form lists true negatives.
        return Counts(tp, fp, fn, coalesce(tn, self.class_count - tp - fp - fn))

    @property
    def is_multilabel(self) -> Term:
        """Whether an example may have several labels. Cells then have no row or column."""
        return largest(column("multilabel")) > 0

    @property
    def mismatches(self) -> Term:
        """The number of examples with a wrong label, or any in their set."""
        examples = total(column("examples"))
        # Long-form rows without ids have counts, but no examples to count.
        is_known = (examples > 0) | total(column("n")).equals(0)
        in_sets = when(is_known, examples - total(column("correct")))
        return when(self.is_multilabel, in_sets, self.errors)

    @property
    def position(self) -> Term:
        """On a class: its place in `labels`, or in sorted order. Null if `labels` leaves it out."""
        return column("position")

    @property
    def n(self) -> Term:
        """The sum of all cells. Inside another `total`, use `classes.n`."""
        return total(self.classes.positives)

    @property
    def mean_weight(self) -> Term:
        return total(Counts.columns().positives) / total(column("n"))

    @property
    def row_total(self) -> Term:
        """On a cell: the total of its true label."""
        return total(self.classes.positives, "row")

    @property
    def column_total(self) -> Term:
        """On a cell: the total of its predicted label."""
        return total(self.classes.predicted_positives, "column")

    @property
    def errors(self) -> Term:
        """The sum of the cells off the diagonal."""
        return total(self.classes.fn)

    @property
    def class_count(self) -> Term:
        return total(self.on_classes(1))

    def on_classes(self, value: Number) -> Term:
        """`value` on class rows, null on the others."""
        return when(column("tp").is_not_null(), value)
