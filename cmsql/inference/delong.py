"""The variance of ROC AUC (DeLong, DeLong and Clarke-Pearson, 1988), from the positives' ranks."""

from cmsql.catalogue.ranking import Ranks, Standing, roc_auc
from cmsql.formula import (
    Term,
    clip,
    coalesce,
    column,
    constant,
    greatest,
    largest,
    sqrt,
    total,
    when,
)
from cmsql.inference.differences import Estimate
from cmsql.inference.ranks import by_level, level_standing, slopes_by_level


def variance_of_mean(mean: Term, size: Term, squares: Term, first: Term, second: Term) -> Term:
    """The sample variance of a weighted `mean`. `size` sums the weights and `squares` their
    squares; `first` and `second` sum those squares times the value and times its square."""
    spread = second - 2 * mean * first + mean**2 * squares
    # Where all values are equal only rounding is left, which a square root would magnify.
    return when(spread <= second * 1e-13, 0, spread) / (size**2 - squares)


def auc_variance(r: Ranks) -> Term:
    """The variance of the share of misordered pairs among the positives, plus that among the
    negatives. Null unless each class has two examples.

    Misordered shares are 0 for a perfect model, where right shares would leave rounding behind.
    """
    positives, negatives = total(r.weight), largest(r.negatives.size)
    mean = r.share_of_pairs(r.negatives.ahead)

    # Shares come before products, which keeps every sum within the range of the squared weights.
    own, share = r.negatives.ahead / r.negatives.size, r.weight / r.positives.size
    among_positives = variance_of_mean(
        mean, positives, total(r.weight_sq), total(r.weight_sq * own), total(r.weight_sq * own**2)
    )
    # The negatives have no rows, so their moments are summed by parts: each positive adds to the
    # share of every negative above it, and half as much to that of every negative beside it.
    below = (r.positives.size - r.positives.reached) / r.positives.size
    tied = (r.positives.reached - r.positives.above) / r.positives.size
    above, beside = r.negatives_sq.above, r.negatives_sq.reached - r.negatives_sq.above
    among_negatives = variance_of_mean(
        mean,
        negatives,
        largest(r.negatives_sq.size),
        total(share * r.negatives_sq.ahead),
        total(share * (above * (2 * below + tied) + beside * (below + tied / 4))),
    )
    return among_positives + among_negatives


def auc_estimate(fill: Term) -> tuple[Estimate, Term]:
    """ROC AUC with the slope of a positive, and the slope of a negative.

    For a row for each distinct `score` with the weights of its `positives` and `negatives`, and
    their squares. The squared slopes of a sample add up to `auc_variance`.
    """
    (positives, of_positives), (negatives, of_negatives) = map(_class, ("positives", "negatives"))
    auc = clip(roc_auc(Ranks(weight=column("positives"), negatives=negatives)), 0, 1)

    def slope(placement: Term, own: Standing, scarcity: Term) -> Term:
        return (placement - auc) / (own.size * sqrt(1 - scarcity))

    # A class of one example has no sample variance, whatever rounding leaves.
    centre = when(greatest(of_positives, of_negatives) < 1 - 1e-9, auc)
    # Between the two models, as if one example of each class had moved past half of the other.
    fallback = (of_positives**2 + of_negatives**2) / 8
    of_positive = slope(1 - negatives.ahead / negatives.size, positives, of_positives)
    of_negative = slope(positives.ahead / positives.size, negatives, of_negatives)
    return Estimate(coalesce(auc, fill), centre, of_positive, constant(0), fallback), of_negative


def rank_estimate(value: Term, fill: Term) -> tuple[Estimate, Term]:
    """As `auc_estimate`, for any formula over `Ranks`, such as `average_precision(Ranks())`."""
    if value is roc_auc(Ranks()):
        return auc_estimate(fill)
    (_, of_positives), (of_positive, of_negative) = _class("positives"), slopes_by_level(value)
    value = by_level(value)
    centre = when(of_positives < 1 - 1e-9, value)
    slope, fallback = of_positive / sqrt(1 - of_positives), of_positives**2 / 4
    return Estimate(coalesce(value, fill), centre, slope, constant(0), fallback), of_negative


def _class(name: str) -> tuple[Standing, Term]:
    """Where each score stands in a class, and one over the class's effective size."""
    return level_standing(name), total(column(f"{name}_sq")) / total(column(name)) ** 2
