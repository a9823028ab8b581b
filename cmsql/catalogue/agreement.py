"""How far truth and prediction agree over a whole matrix, beyond what chance would give."""

from math import inf

from cmsql.catalogue.confusion import Matrix
from cmsql.catalogue.correctness import accuracy_standard_error, share_right
from cmsql.catalogue.registry import matrix_metric
from cmsql.formula import Term, sqrt, total, when


def _shuffled_errors(m: Matrix) -> Term:
    """n times the errors to expect if the predictions were shuffled."""
    return total(m.classes.positives * m.classes.predicted_negatives)


def _pooled_error_rate(m: Matrix) -> Term:
    """How often two labels differ when both are drawn from truth and prediction together."""
    c = m.classes
    members, others = c.positives + c.predicted_positives, c.negatives + c.predicted_negatives
    return total(members * others) / (2 * m.n) ** 2


def _beyond(m: Matrix, error_rate_by_chance: Term) -> Term:
    return 1 - m.errors / (m.n * error_rate_by_chance)


@matrix_metric(
    bounds=(-1, 1),
    better="higher",
    aliases=("cohen_kappa", "kap", "cohen_kappa_score"),
    notation="(accuracy - random_accuracy) / (1 - random_accuracy)",
    sklearn="cohen_kappa_score",
    pycm="Kappa",
)
def kappa(m: Matrix) -> Term:
    """Cohen's agreement beyond chance. Null when truth and prediction are all one class."""
    return total(m.classes.determinant) / _shuffled_errors(m)


@matrix_metric(
    bounds=(0, inf),
    interval=False,
    notation="accuracy_standard_error / (1 - random_accuracy)",
    pycm="Kappa Standard Error",
)
def kappa_standard_error(m: Matrix) -> Term:
    """Cohen's approximate standard error, with weights taken as repeats. Null where kappa is."""
    return accuracy_standard_error(m) * m.n**2 / _shuffled_errors(m)


@matrix_metric(
    bounds=(-1, 1),
    better="higher",
    aliases=("matthews_corrcoef",),
    notation="(n * Σ tp - Σ (R * C)) / sqrt((n² - Σ R²) * (n² - Σ C²))",
    sklearn="matthews_corrcoef",
    pycm="Overall MCC",
)
def mcc(m: Matrix) -> Term:
    """Gorodkin's correlation of truth and prediction. Null when either has one class."""
    c = m.classes
    spread_of_truth = total(c.positives * c.negatives)
    spread_of_prediction = total(c.predicted_positives * c.predicted_negatives)
    return total(c.determinant) / sqrt(spread_of_truth * spread_of_prediction)


@matrix_metric(
    bounds=(-1, 1),
    better="higher",
    aliases=("scotts_pi", "unbiased_kappa"),
    notation="1 - error_rate / (1 - Σ π²)",
    pycm="Scott PI, Kappa Unbiased",
)
def scott_pi(m: Matrix) -> Term:
    """Kappa with chance taken from truth and prediction pooled. Null where kappa is."""
    return _beyond(m, _pooled_error_rate(m))


@matrix_metric(
    bounds=(-1, 1),
    better="higher",
    aliases=("krippendorffs_alpha",),
    interval=False,
    notation="1 - (1 - scott_pi) * (1 - 1 / (2 * n))",
    pycm="Krippendorff Alpha",
)
def krippendorff_alpha(m: Matrix) -> Term:
    """Scott's pi corrected for a small sample, with weights taken as repeats.

    Null where kappa is, and when the weights sum to a half or less.
    """
    labels = 2 * m.n
    return when(labels > 1, _beyond(m, _pooled_error_rate(m) * labels / (labels - 1)))


@matrix_metric(
    bounds=(-1, 1),
    better="higher",
    aliases=("ac1",),
    notation="1 - error_rate / (1 - (1 - Σ π²) / (k - 1))",
    pycm="Gwet AC1",
)
def gwet_ac1(m: Matrix) -> Term:
    """Agreement beyond chance that holds up when one class dominates. Null with only one class."""
    return _beyond(m, 1 - _pooled_error_rate(m) / (m.class_count - 1))


@matrix_metric(
    bounds=(-1, 1),
    better="higher",
    aliases=("brennan_prediger",),
    notation="1 - error_rate / (1 - 1 / k)",
    pycm="Bennett S",
)
def bennett_s(m: Matrix) -> Term:
    """Agreement beyond an even guess among the classes. Null with only one class."""
    return _beyond(m, 1 - 1 / m.class_count)


@matrix_metric(
    bounds=(-1, 1),
    better="higher",
    is_proportion=True,
    notation="2 * accuracy - 1",
    pycm="Kappa No Prevalence",
)
def pabak(m: Matrix) -> Term:
    """Byrt's kappa, adjusted for prevalence and bias. Null when there are no examples."""
    return 2 * share_right(m) - 1


@matrix_metric(bounds=(0, 1), better="higher", notation="Σ tp² / Σ (R * C)", pycm="Bangdiwala B")
def bangdiwala_b(m: Matrix) -> Term:
    """Share of the agreement chart that is filled. Null when no true class was ever predicted."""
    c = m.classes
    return total(c.tp**2) / total(c.positives * c.predicted_positives)
