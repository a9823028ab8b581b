"""Examples that were sampled together, such as the rows of one user.

A metric moves by the sum of a cluster's slopes, so those sums take the examples' place in its
variance. Few or uneven clusters show too little of it, and show it noisily. Both are allowed for
through the effective number of clusters, which comes from each one's share of the metric.
"""

from collections.abc import Callable, Iterable
from itertools import combinations_with_replacement
from typing import NamedTuple

from cmsql.catalogue import Counts, Matrix
from cmsql.distributions import student
from cmsql.formula import (
    Term,
    clip,
    coalesce,
    column,
    exp,
    greatest,
    how_many,
    largest,
    ln,
    total,
    when,
)
from cmsql.formula.term import ZERO, quotient
from cmsql.inference.intervals import Level
from cmsql.inference.ranks import SIDES, by_level, slopes_by_level
from cmsql.inference.slopes import BinarySlopes, MatrixSlopes

# Student's t is the normal distribution from here on, to twelve digits.
MOST_CLUSTERS = 1e12


class Between(NamedTuple):
    """What the clusters say of a metric. `variance` is null if one cluster holds all of it."""

    variance: Term
    freedom: Term
    """The degrees of freedom of `variance`."""
    test_freedom: Term
    """More of them for a difference, which is not skewed as a metric near its bound is."""
    caution: Term
    """A further factor on an interval's variance: 1 for even clusters, and at most 1.25."""
    size: Term
    """How many examples the cluster of a typical example has."""
    mean_size: Term

    def widening(self, independent: Term, added: Term, level: Level) -> Term:
        """The factor, at least 1, on an interval's variance for `independent` examples.

        The part `added` of that stands for errors that were not seen. They may come in bulk.
        """
        effect = clip((self.variance * self.caution + self.size * added) / independent, low=1)
        t = student.critical_value(level.confidence, level.z, self.freedom)
        return effect * quotient(t, level.z) ** 2

    def of_difference(self, added: Term) -> Term:
        """The variance for a test. Unlike an interval's, it may be below that of the examples."""
        return greatest(self.variance + added, self.mean_size * added)


class ClusterSums(NamedTuple):
    """Sums over a group's clusters.

    A cluster's `slope` is the sum of weight * slope over its examples, and its `stake` the sum of
    weight * stake. An example's stake is how much it counts in the metric, on any scale.
    """

    n_clusters: Term
    slope: Term
    stake: Term
    slope_sq: Term
    crossed: Term
    """The sum of slope * stake."""
    stake_sq: Term
    own: Term
    """The sum of (weight * stake)² over the examples."""

    @classmethod
    def of_rows(cls) -> "ClusterSums":
        """For a table with a row for each cluster: its `slope`, its `stake` and its `own`."""
        return cls.of(column("slope"), column("stake"), total(column("own")))

    @classmethod
    def of_sides(cls) -> "ClusterSums":
        """The same for a difference. `lean` is the stake of the examples that only one model has,
        less that of the other's. Where a cluster serves one alone, it counts within that one."""
        sums = cls.of_rows()
        return sums._replace(stake_sq=sums.stake_sq + total(column("lean") ** 2))

    @classmethod
    def of(cls, slope: Term, stake: Term, own: Term) -> "ClusterSums":
        """From each cluster's `slope` and `stake`, and the whole group's `own`."""
        parts = slope, stake, slope**2, slope * stake, stake**2
        slope_sum, stake_sum, slope_sq, crossed, stake_sq = map(total, parts)
        count = how_many(stake.is_not_null())
        return cls(count, slope_sum, stake_sum, slope_sq, crossed, stake_sq, own)

    def between(self) -> Between:
        # Slopes that were taken near the observed counts need not add up to 0.
        drift = self.slope / self.stake
        spread = clip(self.slope_sq - 2 * drift * self.crossed + drift**2 * self.stake_sq, low=0)
        whole = self.stake**2
        # The chance that two different examples share a cluster: 1 / the effective number.
        shared = clip((self.stake_sq - self.own) / whole, low=1 / MOST_CLUSTERS)
        # What that is for G even clusters. In SQL a setting could make 1 / G a whole number.
        even = 2 * (0.5 / self.n_clusters)
        # With even clusters this is the usual G / (G - 1). Uneven ones hide more of their spread.
        factor = (1 - even) ** 2 / (1 - shared) ** 3
        count = clip(self.n_clusters - 1, low=1)
        return Between(
            variance=when(self.stake_sq < whole * (1 - 1e-9), spread * factor),
            freedom=clip(quotient(1, shared) - 1, low=1),
            test_freedom=clip(count * exp(0.7 * ln(1 / (shared * self.n_clusters))), 1, count),
            # A large cluster may hold most of one class, and so hide more than its share.
            caution=clip(1 + 2 * (shared - even), 1, 1.25),
            size=self.stake_sq / self.own,
            mean_size=clip(whole / self.own / self.n_clusters, low=1),
        )


# Each pair of the four counts, by the column that sums their product over the clusters.
PRODUCTS = {f"{a}_{b}": (a, b) for a, b in combinations_with_replacement(Counts._fields, 2)}


def binary_widening(
    value: Callable[[Counts], Term], squares: Counts, is_proportion: Term, level: Level
) -> Term:
    """For a row with a group's four counts, its `n_clusters` and the `PRODUCTS`."""
    counts, near = Counts.columns(), BinarySlopes.of(value, squares)
    slopes, (tp, fp, fn, tn) = near.by_cell, near.variance_by_cell(squares)
    # A proportion rests on its trials alike. Another metric rests on the class that varies more.
    positive, negative = (tp + fn) / counts.positives, (fp + tn) / counts.negatives
    by_class = (coalesce(stake, 0) for stake in (positive, negative, positive, negative))
    pairs = zip(slopes, by_class, strict=True)
    stakes = Counts(*(when(is_proportion, when(abs(s) > 0, 1, 0), stake) for s, stake in pairs))
    sums = ClusterSums(
        column("n_clusters"),
        slope=_dot(slopes, counts),
        stake=_dot(stakes, counts),
        slope_sq=_over_clusters(slopes, slopes),
        crossed=_over_clusters(slopes, stakes),
        stake_sq=_over_clusters(stakes, stakes),
        own=_dot((stake**2 for stake in stakes), squares),
    )
    added = near.variance(Counts(ZERO, ZERO, ZERO, ZERO))
    return sums.between().widening(tp + fp + fn + tn, added, level)


def _over_clusters(first: Counts, second: Counts) -> Term:
    """The sum over the clusters of the product of two weighted sums of their four counts."""
    names = Counts._fields
    products = ([column("_".join(sorted((a, b), key=names.index))) for b in names] for a in names)
    return _dot(first, (_dot(second, row) for row in products))


def _dot(first: Iterable[Term], second: Iterable[Term]) -> Term:
    return sum((a * b for a, b in zip(first, second, strict=True)), ZERO)


class MatrixClusters(NamedTuple):
    """What a metric of a whole matrix needs to know of clusters, as columns on that matrix's rows.

    Each cluster has a matrix of its own. Its rows take the first five from the group's same rows.
    """

    hit: Term
    miss: Term
    alarm: Term
    """As in `MatrixSlopes`."""
    rest: Term
    """The part of the slope that every example of the row has."""
    stake: Term
    own: Term
    independent: Term
    added: Term
    """The same on all rows of a group."""

    @classmethod
    def of(
        cls, slopes: MatrixSlopes, squares: Matrix, mean_within: tuple[Term, Term] | None
    ) -> "MatrixClusters":
        """`mean_within` has the metric's limits if it is a mean over examples."""
        m, shared = Matrix.columns(), largest(slopes.shared)
        # Only the long form lists true negatives. An example is then its rows, one for each class.
        is_listed = m.cell.is_not_null() & column("example_tn").is_null()
        in_long_form = when(how_many(is_listed).equals(0), m.on_classes(1 / m.class_count))
        part = when(is_listed, 1, in_long_form)
        by_class = slopes.variance_by_class(squares) / m.classes.positives
        stake = when(m.is_multilabel, part, when(is_listed, total(by_class, "row")))
        own = total(stake**2 * squares.cell) + total(in_long_form * squares.classes.n)
        rest = when(m.cell.is_not_null(), slopes.of_cell(), 0)
        rest += coalesce(when(m.is_multilabel, shared * part), 0)
        independent, added = slopes.variance(squares), slopes.added_variance(squares)
        if mean_within is not None:
            # The interval of a multilabel mean takes it for a proportion, which varies the most.
            (low, high), value = mean_within, largest(slopes.observed)
            step = largest(squares.classes.n) / largest(m.classes.n) ** 2
            added = when(m.is_multilabel, ((high - low) * step) ** 2 / 2, added)
            independent = when(
                m.is_multilabel, (high - value) * (value - low) * step + added, independent
            )
        return cls(slopes.hit, slopes.miss, slopes.alarm, rest, stake, own, independent, added)

    def of_cluster(self) -> tuple[Term, Term]:
        """A cluster's slope and stake, from its rows. Those of classes are for multilabel data."""
        counts = Counts.columns()
        size = coalesce(Matrix.columns().cell, counts.n)
        by_class = counts.tp * self.hit + counts.fn * self.miss + counts.fp * self.alarm
        return total(coalesce(by_class, 0) + coalesce(size * self.rest, 0)), total(
            size * self.stake
        )


class RankClusters(NamedTuple):
    """As `MatrixClusters`, for a metric of order, on a row for each score. See `auc_estimate`."""

    positive: Term
    negative: Term
    """The slope of an example that has the score."""
    positive_stake: Term
    negative_stake: Term
    own: Term
    independent: Term
    added: Term

    @classmethod
    def of(cls, value: Term, added: Term) -> "RankClusters":
        """Both are formulas over `Ranks`."""
        slopes, added = slopes_by_level(value), by_level(added)
        sizes, squares = ([column(side + end) for side in SIDES] for end in ("", "_sq"))
        variances = [
            total(sq * slope**2) + added / 2 for sq, slope in zip(squares, slopes, strict=True)
        ]
        stakes = [
            coalesce(part / total(size), 0) for part, size in zip(variances, sizes, strict=True)
        ]
        own = _dot((stake**2 for stake in stakes), map(total, squares))
        return cls(*slopes, stakes[0], stakes[1], own, variances[0] + variances[1], added)

    def of_cluster(self) -> tuple[Term, Term]:
        sizes, stakes = [column(side) for side in SIDES], (self.positive_stake, self.negative_stake)
        return total(_dot((self.positive, self.negative), sizes)), total(_dot(stakes, sizes))
