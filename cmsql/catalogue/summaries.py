"""Metrics that weigh both classes in one number."""

import math

from cmsql.catalogue.confusion import Counts
from cmsql.catalogue.overlap import f0_5, f2
from cmsql.catalogue.rates import (
    accuracy,
    fnr,
    fpr,
    overcount,
    prevalence,
    recall,
    selection_rate,
    specificity,
)
from cmsql.catalogue.registry import metric
from cmsql.formula import Number, Term, sqrt, when


@metric(
    bounds=(0, 1),
    better="higher",
    aliases=("bal_accuracy", "balanced_accuracy_score"),
    sklearn="balanced_accuracy_score",
    pycm="AUC",
)
def balanced_accuracy(c: Counts) -> Term:
    """Mean of recall and specificity. Null when the truth has one class."""
    return (recall(c) + specificity(c)) / 2


@metric(
    bounds=(-1, 1),
    better="higher",
    aliases=("matthews_corrcoef", "phi"),
    sklearn="matthews_corrcoef",
    pycm="MCC",
)
def mcc(c: Counts) -> Term:
    """Matthews correlation of truth and prediction. Null when either has one class."""
    margins = (c.positives * c.negatives) * (c.predicted_positives * c.predicted_negatives)
    return c.determinant / sqrt(margins)


@metric(
    bounds=(-1, 1),
    better="higher",
    aliases=("cohen_kappa", "kap", "cohen_kappa_score"),
    sklearn="cohen_kappa_score",
)
def kappa(c: Counts) -> Term:
    """Cohen's agreement beyond chance. Null when truth and prediction are all one class."""
    by_chance = c.predicted_positives * c.negatives + c.positives * c.predicted_negatives
    return 2 * c.determinant / by_chance


@metric(
    bounds=(-1, 1),
    better="higher",
    aliases=("youden_j", "j_index", "bookmaker_informedness"),
    sklearn="balanced_accuracy_score(adjusted=True)",
    pycm="BM, Y, GI",
)
def informedness(c: Counts) -> Term:
    """Youden's J: recall + specificity - 1. Null when the truth has one class."""
    return c.determinant / (c.positives * c.negatives)


@metric(bounds=(-1, 1), better="higher", pycm="MK")
def markedness(c: Counts) -> Term:
    """Precision + npv - 1. Null when the predictions have one class."""
    return c.determinant / (c.predicted_positives * c.predicted_negatives)


@metric(bounds=(0, 1), better="higher")
def p4(c: Counts) -> Term:
    """Harmonic mean of precision, recall, specificity and npv.

    Null when no prediction is right, or truth and prediction are all one class.
    """
    hits = 4 * c.tp * c.tn
    return hits / (hits + (c.tp + c.tn) * (c.fp + c.fn))


@metric(bounds=(0, 1), better="higher", aliases=("g_mean",), pycm="GM")
def geometric_mean(c: Counts) -> Term:
    """Geometric mean of recall and specificity. Null when the truth has one class."""
    return sqrt(recall(c) * specificity(c))


# It jumps where recall reaches 0, which no slope can follow.
@metric(bounds=(0, 1), better="higher", interval=False, pycm="AGM")
def adjusted_geometric_mean(c: Counts) -> Term:
    """Batuwita and Palade's geometric mean, drawn toward specificity as negatives grow common.

    It is 0 when recall is. Null when the truth has one class.
    """
    pull = when(c.tp > 0, c.negatives / c.n, 0)
    return (geometric_mean(c) + pull * specificity(c)) / (1 + pull)


@metric(bounds=(0, 1), better="higher", pycm="AGF")
def adjusted_f(c: Counts) -> Term:
    """Maratea's geometric mean of F2 for the positive class and F0.5 for the negative one.

    Null when truth and prediction are all one class.
    """
    return sqrt(f2(c) * f0_5(c.swapped))


@metric(
    bounds=(0, 1), better="higher", aliases=("iba",), ranges={"iba_alpha": (0, 1)}, pycm="IBA_alpha"
)
def index_balanced_accuracy(c: Counts, *, iba_alpha: Number = 0.1) -> Term:
    """García's recall times specificity, raised by `iba_alpha` of the lead that recall has.

    The default is imbalanced-learn's; pycm's IBA takes 1. Null when the truth has one class.
    """
    return (1 + iba_alpha * (recall(c) - specificity(c))) * recall(c) * specificity(c)


@metric(bounds=(-1, 1), better="higher", interval=False, pycm="OP")
def optimized_precision(c: Counts) -> Term:
    """Ranawana and Palade's accuracy less the relative gap between recall and specificity.

    Null when the truth has one class, or no prediction is right.
    """
    return accuracy(c) - abs(recall(c) - specificity(c)) / (recall(c) + specificity(c))


@metric(bounds=(0, math.sqrt(2)), better="lower", aliases=("roc_dist",), pycm="dInd")
def roc_distance(c: Counts) -> Term:
    """Distance from the perfect corner of the ROC plane. Null when the truth has one class."""
    return sqrt(fpr(c) ** 2 + fnr(c) ** 2)


@metric(bounds=(0, 1), better="higher", pycm="sInd")
def roc_similarity(c: Counts) -> Term:
    """`roc_distance` on a scale where 1 is perfect. Null when the truth has one class."""
    return 1 - sqrt((fpr(c) ** 2 + fnr(c) ** 2) / 2)


@metric(bounds=(0, 0.5), better="lower", interval=False, pycm="BCD")
def bray_curtis(c: Counts) -> Term:
    """Half the gap between selection rate and prevalence. Null when there are no examples."""
    return abs(overcount(c)) / (2 * c.n)


@metric(bounds=(0, 1), pycm="RACC")
def random_accuracy(c: Counts) -> Term:
    """Share of true positives to expect by chance. Null when there are no examples."""
    return prevalence(c) * selection_rate(c)


@metric(bounds=(0, 1), pycm="RACCU")
def unbiased_random_accuracy(c: Counts) -> Term:
    """`random_accuracy` with truth and prediction pooled. Null when there are no examples."""
    return ((prevalence(c) + selection_rate(c)) / 2) ** 2
