"""Examples that were sampled together, such as the rows of one user.

A metric moves by the sum of a cluster's slopes, so those sums take the examples' place in its
variance. Few or uneven clusters show too little of it, and show it noisily. Both are allowed for
through the effective number of clusters, which comes from each one's share of the metric.
"""

from typing import NamedTuple

from cmsql.distributions import student
from cmsql.formula import Term, clip, column, greatest, how_many, total, when
from cmsql.formula.term import quotient

# Student's t is the normal distribution from here on, to twelve digits.
MOST_CLUSTERS = 1e12


class Between(NamedTuple):
    """What the clusters say of a metric. `variance` is null if one cluster holds all of it."""

    variance: Term
    freedom: Term
    """The degrees of freedom of `variance`."""
    size: Term
    """How many examples the cluster of a typical example has."""
    mean_size: Term

    def widening(self, independent: Term, added: Term, confidence: Term, z: Term) -> Term:
        """The factor, at least 1, on an interval's variance for `independent` examples.

        The part `added` of that stands for errors that were not seen. They may come in bulk.
        """
        effect = clip((self.variance + self.size * added) / independent, low=1)
        return effect * quotient(student.critical_value(confidence, z, self.freedom), z) ** 2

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
        slope, stake = column("slope"), column("stake")
        sums = slope, stake, slope**2, slope * stake, stake**2, column("own")
        return cls(how_many(stake.is_not_null()), *map(total, sums))

    def between(self) -> Between:
        # Slopes that were taken near the observed counts need not add up to 0.
        drift = self.slope / self.stake
        spread = clip(self.slope_sq - 2 * drift * self.crossed + drift**2 * self.stake_sq, low=0)
        whole = self.stake**2
        # The chance that two different examples share a cluster: 1 / the effective number.
        shared = clip((self.stake_sq - self.own) / whole, low=1 / MOST_CLUSTERS)
        # With even clusters this is the usual G / (G - 1). Uneven ones hide more of their spread.
        factor = (1 - 1 / self.n_clusters) / (1 - shared) ** 2
        return Between(
            variance=when(self.stake_sq < whole * (1 - 1e-9), spread * factor),
            freedom=clip(quotient(1, shared) - 1, low=1),
            size=self.stake_sq / self.own,
            mean_size=clip(whole / self.own / self.n_clusters, low=1),
        )
