"""The variance of ROC AUC (DeLong, DeLong and Clarke-Pearson, 1988), from the positives' ranks."""

from cmsql.catalogue.ranking import Ranks
from cmsql.formula import Term, clip, largest, total


def variance_of_mean(mean: Term, size: Term, squares: Term, first: Term, second: Term) -> Term:
    """The sample variance of a weighted `mean`. `size` sums the weights and `squares` their
    squares; `first` and `second` sum those squares times the value and times its square."""
    return clip(second - 2 * mean * first + mean**2 * squares, low=0) / (size**2 - squares)


def auc_variance(r: Ranks) -> Term:
    """The variance of the share of misordered pairs among the positives, plus that among the
    negatives. Null unless each class has two examples.

    Misordered shares are 0 for a perfect model, where right shares would leave rounding behind.
    """
    positives, negatives = total(r.weight), largest(r.negatives.size)
    mean = r.share_of_pairs(r.negatives.ahead)

    own = r.negatives.ahead
    among_positives = variance_of_mean(
        mean,
        positives,
        total(r.weight_sq),
        total(r.weight_sq * own) / negatives,
        total(r.weight_sq * own**2) / negatives**2,
    )
    # The negatives have no rows, so their moments are summed by parts: each positive adds to the
    # share of every negative above it, and half as much to that of every negative beside it.
    below, tied = r.positives.size - r.positives.reached, r.positives.reached - r.positives.above
    above, beside = r.negatives_sq.above, r.negatives_sq.reached - r.negatives_sq.above
    among_negatives = variance_of_mean(
        mean,
        negatives,
        largest(r.negatives_sq.size),
        r.mean(r.negatives_sq.ahead),
        r.mean(above * (2 * below + tied) + beside * (below + tied / 4)) / positives,
    )
    return among_positives + among_negatives
