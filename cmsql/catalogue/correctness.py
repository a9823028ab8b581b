"""How much of a whole matrix is right, and how much would be without a model."""

from math import inf

from cmsql.catalogue.confusion import Counts, Matrix
from cmsql.catalogue.rates import recall
from cmsql.catalogue.registry import matrix_metric
from cmsql.distributions.beta import at_least
from cmsql.formula import Term, exp, how_many, largest, ln, sqrt, total, when

# By the observed counts, so that the examples which an interval adds bring in no class.
IN_TRUTH = Counts.columns().positives > 0


def share_right(m: Matrix) -> Term:
    """Accuracy where each example has one label."""
    return total(m.classes.tp) / m.n


@matrix_metric(
    bounds=(0, 1),
    better="higher",
    aliases=("subset_accuracy", "accuracy_score"),
    is_proportion=True,
    multilabel=True,
    notation="Σ tp / n",
    sklearn="accuracy_score",
    pycm="Overall ACC",
)
def accuracy(m: Matrix) -> Term:
    """Share of examples whose label, or whole set of labels, is right. Null when there are none."""
    return when(m.is_multilabel, m.exact_matches, share_right(m))


@matrix_metric(
    bounds=(0, 1),
    better="lower",
    aliases=("zero_one_loss",),
    is_proportion=True,
    multilabel=True,
    notation="1 - accuracy",
    sklearn="zero_one_loss",
)
def error_rate(m: Matrix) -> Term:
    """Share of examples with a wrong label, or any in their set. Null when there are none."""
    return when(m.is_multilabel, 1 - m.exact_matches, m.errors / m.n)


@matrix_metric(
    bounds=(0, 1),
    better="lower",
    is_proportion=True,
    multilabel=True,
    notation="Σ fn / n; multilabel: Σ (fp + fn) / (k * n)",
    sklearn="hamming_loss",
    pycm="Hamming Loss",
)
def hamming_loss(m: Matrix) -> Term:
    """Share of labels that are wrong; 1 - accuracy if multiclass. Null when there are none."""
    c = m.classes
    return when(m.is_multilabel, total(c.fp + c.fn) / total(c.n), m.errors / m.n)


@matrix_metric(
    bounds=(0, inf),
    better="lower",
    interval=False,
    multilabel=True,
    notation="Σ fn",
    sklearn="zero_one_loss(normalize=False)",
    pycm="Zero-one Loss",
)
def error_count(m: Matrix) -> Term:
    """Number of examples with a wrong label, or any in their set."""
    return m.mismatches


@matrix_metric(
    bounds=(0, 1),
    better="higher",
    aliases=("bal_accuracy", "balanced_accuracy_score"),
    notation="Σ recall / r",
    sklearn="balanced_accuracy_score",
)
def balanced_accuracy(m: Matrix) -> Term:
    """Mean recall of the classes in the truth. Null when there are none."""
    return total(when(IN_TRUTH, recall(m.classes))) / how_many(IN_TRUTH)


@matrix_metric(
    bounds=(-1, 1),
    better="higher",
    notation="(Σ recall - 1) / (r - 1)",
    sklearn="balanced_accuracy_score(adjusted=True)",
)
def adjusted_balanced_accuracy(m: Matrix) -> Term:
    """Balanced accuracy on a scale where guessing scores 0. Null when the truth has one class."""
    classes = how_many(IN_TRUTH)
    return (classes * balanced_accuracy(m) - 1) / (classes - 1)


@matrix_metric(
    bounds=(0, 1),
    better="higher",
    aliases=("g_mean",),
    interval=False,
    notation="(Π recall) ^ (1 / r)",
)
def geometric_mean(m: Matrix) -> Term:
    """Geometric mean of the recalls of the classes in the truth. Null when there are none."""
    recalls = recall(m.classes)
    return when(how_many(recalls.equals(0)) > 0, 0, exp(total(ln(recalls)) / how_many(IN_TRUTH)))


@matrix_metric(bounds=(0, 1), interval=False, notation="max(R) / n", pycm="NIR")
def no_information_rate(m: Matrix) -> Term:
    """Accuracy of always predicting the most common class. Null when there are no examples."""
    return largest(m.classes.positives) / m.n


@matrix_metric(
    bounds=(0, 1),
    better="lower",
    interval=False,
    notation="P(X ≥ Σ tp), where X is binomial with n trials at no_information_rate",
    pycm="P-Value",
)
def accuracy_p_value(m: Matrix) -> Term:
    """One-sided exact test that accuracy beats `no_information_rate`. Weights count as repeats.

    Null when there are no examples, or the right ones weigh between 0 and 1 in all.
    """
    right, most = total(m.classes.tp), largest(m.classes.positives)
    others = largest(when(m.classes.positives >= most, m.classes.negatives))
    tail = at_least(when(right >= 1, right), m.errors, most, when(others > 0, others))
    return when(m.n > 0, when(right.equals(0) | others.equals(0), 1, tail))


@matrix_metric(bounds=(0, 1), interval=False, notation="Σ (R * C) / n²", pycm="Overall RACC")
def random_accuracy(m: Matrix) -> Term:
    """Accuracy to expect if the predictions were shuffled. Null when there are no examples."""
    return total(m.classes.positives * m.classes.predicted_positives) / m.n**2


@matrix_metric(bounds=(0, 1), interval=False, notation="Σ π²", pycm="Overall RACCU")
def unbiased_random_accuracy(m: Matrix) -> Term:
    """`random_accuracy` with truth and prediction pooled. Null when there are no examples."""
    return total((m.classes.positives + m.classes.predicted_positives) ** 2) / (2 * m.n) ** 2


@matrix_metric(
    bounds=(0, inf),
    interval=False,
    notation="sqrt(accuracy * (1 - accuracy) / n)",
    pycm="Standard Error",
)
def accuracy_standard_error(m: Matrix) -> Term:
    """Binomial standard error, with weights taken as repeats. Null when there are no examples."""
    return sqrt(total(m.classes.tp) * m.errors / m.n) / m.n
