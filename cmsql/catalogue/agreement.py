"""How far truth and prediction agree over a whole matrix."""

from cmsql.catalogue.counts import Matrix
from cmsql.catalogue.registry import matrix_metric
from cmsql.formula import Term, column, running, sqrt, total, when


@matrix_metric(
    bounds=(0, 1),
    better="higher",
    aliases=("subset_accuracy",),
    is_proportion=True,
    multilabel=True,
    sklearn="accuracy_score",
    pycm="Overall ACC",
)
def accuracy(m: Matrix) -> Term:
    """Share of examples whose label, or whole set of labels, is right. Null when there are none."""
    return when(m.is_multilabel, m.exact_matches, total(m.classes.tp) / m.n)


@matrix_metric(
    bounds=(0, 1),
    better="lower",
    is_proportion=True,
    multilabel=True,
    sklearn="hamming_loss",
    pycm="Hamming Loss",
)
def hamming_loss(m: Matrix) -> Term:
    """Share of labels that are wrong; 1 - accuracy if multiclass. Null when there are none."""
    c = m.classes
    return when(m.is_multilabel, total(c.fp + c.fn) / total(c.n), total(c.fn) / m.n)


@matrix_metric(bounds=(0, 1), better="higher", sklearn="balanced_accuracy_score")
def balanced_accuracy(m: Matrix) -> Term:
    """Mean recall of the classes in the truth. Null when there are none."""
    in_truth = column("tp") + column("fn") > 0
    return total(when(in_truth, m.classes.tp / m.classes.positives)) / total(when(in_truth, 1))


def _covariance(m: Matrix) -> Term:
    c = m.classes
    return total(c.tp * c.tn - c.fp * c.fn)


@matrix_metric(bounds=(-1, 1), better="higher", sklearn="cohen_kappa_score", pycm="Kappa")
def kappa(m: Matrix) -> Term:
    """Cohen's agreement beyond chance. Null when truth and prediction are all one class."""
    return _covariance(m) / total(m.classes.positives * m.classes.predicted_negatives)


@matrix_metric(bounds=(-1, 1), better="higher", sklearn="matthews_corrcoef", pycm="Overall MCC")
def mcc(m: Matrix) -> Term:
    """Gorodkin's correlation of truth and prediction. Null when either has one class."""
    c = m.classes
    spread_of_truth = total(c.positives * c.negatives)
    spread_of_prediction = total(c.predicted_positives * c.predicted_negatives)
    return _covariance(m) / sqrt(spread_of_truth * spread_of_prediction)


def _weighted_kappa(m: Matrix, power: int, by_chance: Term) -> Term:
    steps = abs(total(m.position, "row") - total(m.position, "column"))
    # Each error's first step is counted by class, where intervals add their pseudo-errors.
    observed = total(m.classes.fn) + total((1 - m.agrees) * m.cell * (steps**power - 1))
    unplaced = total(m.on_classes(when(m.position.is_null(), 1)))
    return when(unplaced.equals(0), 1 - m.n * observed / by_chance)


@matrix_metric(bounds=(-1, 1), better="higher", sklearn="cohen_kappa_score(weights='linear')")
def kappa_linear(m: Matrix) -> Term:
    """Kappa in which an error weighs its distance in `labels`, or else in sorted order.

    Null where kappa is, and when a label is not in `labels`.
    """
    c = m.classes
    # A pair is as far apart as the number of cuts between classes that separate it.
    truth, prediction = running(c.positives), running(c.predicted_positives)
    return _weighted_kappa(m, 1, total(truth * (c.n - prediction) + prediction * (c.n - truth)))


@matrix_metric(bounds=(-1, 1), better="higher", sklearn="cohen_kappa_score(weights='quadratic')")
def kappa_quadratic(m: Matrix) -> Term:
    """Kappa in which an error weighs its squared distance in `labels`, or else in sorted order.

    Null where kappa is, and when a label is not in `labels`.
    """
    truth, prediction = m.classes.positives, m.classes.predicted_positives
    squares = m.n * total((truth + prediction) * m.position**2)
    return _weighted_kappa(
        m, 2, squares - 2 * total(truth * m.position) * total(prediction * m.position)
    )
