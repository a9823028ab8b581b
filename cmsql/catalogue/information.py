"""Entropies of a whole matrix, and what is built from them. All are in bits unless named."""

import math

from cmsql.catalogue.confusion import Matrix
from cmsql.catalogue.registry import matrix_metric
from cmsql.formula import Term, coalesce, how_many, ln, total, when
from cmsql.formula.term import Scope

NOT_NEGATIVE = (0, math.inf)
# With two classes confusion passes 1, and peaks where each kind of error is 1/e of a class's size.
MOST_CONFUSED = 2 / (math.e * math.log(2))


def _log_ratio(whole: Term, part: Term) -> Term:
    """ln(whole / part), with Kahan's correction: a ratio near 1 has lost most of its digits."""
    ratio = whole / part
    return ln(ratio) * coalesce((whole - part) / part / (ratio - 1), 1)


def _bits(m: Matrix, part: Term, whole: Term) -> Term:
    """The mean surprise at finding an example in its `part` of `whole`. Empty parts add nothing."""
    return total(part * _log_ratio(whole, part)) / (m.n * math.log(2))


@matrix_metric(
    bounds=NOT_NEGATIVE,
    aliases=("reference_entropy",),
    interval=False,
    notation="Σ (R * log2(n / R)) / n",
    pycm="Reference Entropy",
)
def truth_entropy(m: Matrix) -> Term:
    """Entropy of the true labels, in bits. Null when there are none."""
    return _bits(m, m.classes.positives, m.n)


@matrix_metric(
    bounds=NOT_NEGATIVE,
    aliases=("response_entropy",),
    interval=False,
    notation="Σ (C * log2(n / C)) / n",
    pycm="Response Entropy",
)
def prediction_entropy(m: Matrix) -> Term:
    """Entropy of the predicted labels, in bits. Null when there are none."""
    predicted = m.classes.predicted_positives
    return _bits(m, predicted, total(predicted))


@matrix_metric(
    bounds=NOT_NEGATIVE, interval=False, notation="Σ (O * log2(n / O)) / n", pycm="Joint Entropy"
)
def joint_entropy(m: Matrix) -> Term:
    """Entropy of the pairs of true and predicted labels, in bits. Null when there are none."""
    return _bits(m, m.cell, m.n)


@matrix_metric(
    bounds=NOT_NEGATIVE,
    better="lower",
    interval=False,
    notation="Σ (O * log2(R / O)) / n",
    pycm="Conditional Entropy",
)
def conditional_entropy(m: Matrix) -> Term:
    """Bits of the prediction left open once the truth is known. Null when there are no examples."""
    return _bits(m, m.cell, m.row_total)


@matrix_metric(
    bounds=NOT_NEGATIVE,
    better="lower",
    interval=False,
    notation="Σ (R * log2(R / C)) / n",
    pycm="KL Divergence",
)
def kl_divergence(m: Matrix) -> Term:
    """Bits by which the mix of predicted labels departs from the mix of true ones.

    Null when there are no examples, or a true class is never predicted.
    """
    truth, prediction = m.classes.positives, m.classes.predicted_positives
    bits = total(truth * _log_ratio(truth, prediction)) / (m.n * math.log(2))
    return when(how_many((truth > 0) & prediction.equals(0)).equals(0), bits)


@matrix_metric(
    bounds=NOT_NEGATIVE,
    better="lower",
    interval=False,
    notation="Σ (R * log2(n / C)) / n",
    pycm="Cross Entropy",
)
def label_cross_entropy(m: Matrix) -> Term:
    """Bits to code a true label by the mix of predicted ones. For scores, see `log_loss`.

    Null where `kl_divergence` is.
    """
    return truth_entropy(m) + kl_divergence(m)


@matrix_metric(
    bounds=NOT_NEGATIVE,
    better="higher",
    aliases=("mutual_information_bits",),
    interval=False,
    notation="Σ (O * log2(O / E)) / n",
    pycm="Mutual Information",
)
def mutual_information(m: Matrix) -> Term:
    """Bits that the prediction tells about the truth. Null when there are no examples."""
    return truth_entropy(m) - _bits(m, m.cell, m.column_total)


@matrix_metric(
    bounds=NOT_NEGATIVE,
    better="higher",
    interval=False,
    notation="Σ (O * ln(O / E)) / n",
    aliases=("mutual_info_score",),
    sklearn="mutual_info_score",
)
def mutual_information_nats(m: Matrix) -> Term:
    """Mutual information by the natural logarithm. Null when there are no examples."""
    return mutual_information(m) * math.log(2)


@matrix_metric(
    bounds=(0, 1),
    better="higher",
    aliases=("uncertainty_coefficient", "relative_classifier_information", "homogeneity_score"),
    interval=False,
    notation="mutual_information / truth_entropy",
    sklearn="homogeneity_score",
    pycm="RCI",
)
def homogeneity(m: Matrix) -> Term:
    """Share of the truth's entropy that the prediction tells. Null when the truth has one class."""
    return mutual_information(m) / truth_entropy(m)


@matrix_metric(
    bounds=(0, 1),
    better="higher",
    interval=False,
    notation="mutual_information / prediction_entropy",
    aliases=("completeness_score",),
    sklearn="completeness_score",
)
def completeness(m: Matrix) -> Term:
    """Share of the predictions' entropy that the truth tells. Null when they have one class."""
    return 1 - conditional_entropy(m) / prediction_entropy(m)


@matrix_metric(
    bounds=(0, 1),
    better="higher",
    aliases=("v_measure", "nmi", "normalized_mutual_info_score", "v_measure_score"),
    interval=False,
    notation="2 * mutual_information / (truth_entropy + prediction_entropy)",
    sklearn="normalized_mutual_info_score, v_measure_score",
)
def normalized_mutual_information(m: Matrix) -> Term:
    """Harmonic mean of homogeneity and completeness. Null when both are."""
    return 2 * mutual_information(m) / (truth_entropy(m) + prediction_entropy(m))


def scattered(m: Matrix, size: Term, side: Scope) -> Term:
    """On a cell: its errors times their surprise among the `size` of the class on that `side`."""
    surprise = _log_ratio(total(size, side), m.cell) / ln(2 * (m.class_count - 1))
    return (1 - m.agrees) * m.cell * surprise


def _confusion(m: Matrix, size: Term) -> Term:
    both_sides = total(scattered(m, size, "row") + scattered(m, size, "column"))
    return when(m.class_count > 1, both_sides)


@matrix_metric(
    bounds=(0, MOST_CONFUSED),
    better="lower",
    aliases=("cen",),
    interval=False,
    notation="Σ over errors (O * log(S_true * S_pred / O²)) / Σ S, with S = R + C",
    pycm="Overall CEN",
)
def confusion_entropy(m: Matrix) -> Term:
    """Wei's measure of how widely errors scatter, to base 2(k - 1). Null with only one class."""
    return _confusion(m, m.classes.positives + m.classes.predicted_positives) / (2 * m.n)


@matrix_metric(
    bounds=(0, 1),
    better="lower",
    aliases=("mcen",),
    interval=False,
    notation="as confusion_entropy, with S = R + C - tp; over 2 * n if k = 2",
    pycm="Overall MCEN",
)
def modified_confusion_entropy(m: Matrix) -> Term:
    """Delgado and Núñez-González's version, which stays within 1. Null with only one class."""
    size = m.classes.positives + m.classes.fp
    return _confusion(m, size) / when(m.class_count > 2, total(size), 2 * m.n)
