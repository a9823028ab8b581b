"""How far actual and predicted positives overlap. These metrics ignore true negatives."""

from math import inf

from cmsql.catalogue.confusion import Counts
from cmsql.catalogue.rates import jaccard, precision, recall
from cmsql.catalogue.registry import metric
from cmsql.formula import Number, Term, greatest, least, sqrt


@metric(
    bounds=(0, 1),
    better="higher",
    aliases=("dice", "f1_score"),
    rises_with=(jaccard, lambda overlap: 2 * overlap / (1 + overlap)),
    sklearn="f1_score",
    pycm="F1",
)
def f1(c: Counts) -> Term:
    """Harmonic mean of precision and recall. Null when there are only true negatives."""
    return 2 * c.tp / (2 * c.tp + c.fp + c.fn)


@metric(
    bounds=(0, 1),
    better="higher",
    aliases=("f_meas", "fbeta_score"),
    ranges={"beta": (0, inf)},
    sklearn="fbeta_score",
    pycm="F_beta",
)
def fbeta(c: Counts, *, beta: Number = 1) -> Term:
    """F1 with recall counted `beta` times as much as precision. Null where F1 is."""
    hits = (1 + beta * beta) * c.tp
    return hits / (hits + beta * beta * c.fn + c.fp)


@metric(bounds=(0, 1), better="higher", sklearn="fbeta_score(beta=2)", pycm="F2")
def f2(c: Counts) -> Term:
    """F1 with recall counted twice as much as precision. Null where F1 is."""
    return fbeta(c, beta=2)


@metric(bounds=(0, 1), better="higher", sklearn="fbeta_score(beta=0.5)", pycm="F0.5")
def f0_5(c: Counts) -> Term:
    """F1 with precision counted twice as much as recall. Null where F1 is."""
    return fbeta(c, beta=0.5)


@metric(
    bounds=(0, 1),
    better="higher",
    ranges={"tversky_fp": (0, inf), "tversky_fn": (0, inf)},
    pycm="TI",
)
def tversky(c: Counts, *, tversky_fp: Number = 0.5, tversky_fn: Number = 0.5) -> Term:
    """Overlap with a weight for each kind of error: halves give F1, ones give Jaccard.

    Null when there is no true positive and no error with a weight.
    """
    return c.tp / (c.tp + tversky_fp * c.fp + tversky_fn * c.fn)


@metric(bounds=(0, 1), better="higher", aliases=("ochiai",), pycm="G, OOC")
def fowlkes_mallows(c: Counts) -> Term:
    """Geometric mean of precision and recall. Null when either is."""
    return c.tp / sqrt(c.predicted_positives * c.positives)


@metric(bounds=(0, 1), better="higher", pycm="AUPR")
def precision_recall_mean(c: Counts) -> Term:
    """Arithmetic mean of precision and recall. Null when either is."""
    return (precision(c) + recall(c)) / 2


@metric(bounds=(-1, 1), better="higher", pycm="ICSI")
def classification_success(c: Counts) -> Term:
    """One less the shares of false discoveries and misses. Null when precision or recall is."""
    return precision(c) + recall(c) - 1


# The delta method needs a slope, and the next two have none where fp equals fn.
@metric(bounds=(0, 1), better="higher", interval=False, pycm="OC")
def overlap_coefficient(c: Counts) -> Term:
    """The larger of precision and recall. Null when either is."""
    return c.tp / (c.tp + least(c.fp, c.fn))


@metric(bounds=(0, 1), better="higher", interval=False, pycm="BB")
def braun_blanquet(c: Counts) -> Term:
    """The smaller of precision and recall. Null where F1 is."""
    return c.tp / (c.tp + greatest(c.fp, c.fn))
