"""The mean of a metric of scores over classes, and its interval from those of the classes.

The classes share their examples, so at worst their margins add. With one true class an example,
they have no positive in common, and a misordered pair of examples costs two classes. The variance
is then taken to be twice that of independent classes, which is exact for two.
"""

from cmsql.formula import Term, clip, coalesce, column, how_many, largest, least, sqrt, total, when
from cmsql.formula.term import ONE
from cmsql.inference.intervals import Interval


def class_mean(value: Term, average: str) -> Term:
    """For a row for each task, with its `support`. Those without a `value` are left out."""
    weight = _weight(value, average)
    return total(weight * value) / total(weight)


def class_mean_interval(
    value: Term, ends: Interval, average: str, limits: tuple[Term, Term]
) -> Interval:
    """The columns `is_multiclass` and `has_clusters` are 1 if so."""
    if not average:
        return Interval(*map(largest, ends))
    weight, mean = _weight(value, average), class_mean(value, average)
    is_multiclass, has_clusters = (
        largest(column(name)) > 0 for name in ("is_multiclass", "has_clusters")
    )

    def margin(end: Term, limit: Term) -> Term:
        if average == "micro":
            # Its rows were taken to be independent, unless clusters have tied them together.
            return largest(abs(end - value)) * when(has_clusters, 1, when(is_multiclass, sqrt(2)))
        own = weight * abs(coalesce(end, limit) - value)
        # The K (K - 1) pairs of K classes share their positives too, which makes it K times.
        overlap = 0.5 + sqrt(total(weight) + 0.25) if average == "hand_till" else 2
        apart = least(total(own), sqrt(overlap * total(own**2)))
        summed = when(has_clusters, total(own), when(is_multiclass, apart, total(own)))
        return when(how_many((weight > 0) & own.is_null()).equals(0), summed / total(weight))

    down, up = map(margin, ends, limits)
    return Interval(clip(mean - down, *limits), clip(mean + up, *limits))


def _weight(value: Term, average: str) -> Term:
    return when(value.is_not_null(), column("support") if average == "weighted" else ONE)
