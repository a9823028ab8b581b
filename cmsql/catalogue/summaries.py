"""Metrics that weigh both kinds of error in one number."""

from cmsql.catalogue.counts import Counts
from cmsql.catalogue.rates import jaccard, recall, specificity
from cmsql.catalogue.registry import metric
from cmsql.formula import Number, Term, sqrt


@metric(bounds=(0, 1), better="higher", sklearn="balanced_accuracy_score", pycm="AUC")
def balanced_accuracy(c: Counts) -> Term:
    """Mean of recall and specificity. Null when the truth has one class."""
    return (recall(c) + specificity(c)) / 2


@metric(
    bounds=(0, 1),
    better="higher",
    rises_with=(jaccard, lambda overlap: 2 * overlap / (1 + overlap)),
    sklearn="f1_score",
    pycm="F1",
)
def f1(c: Counts) -> Term:
    """Harmonic mean of precision and recall. Null when nothing is or was predicted positive."""
    return 2 * c.tp / (2 * c.tp + c.fp + c.fn)


@metric(bounds=(0, 1), better="higher", sklearn="fbeta_score")
def fbeta(c: Counts, *, beta: Number = 1) -> Term:
    """F1 with recall counted `beta` times as much as precision. Null where F1 is."""
    hits = (1 + beta * beta) * c.tp
    return hits / (hits + beta * beta * c.fn + c.fp)


@metric(bounds=(-1, 1), better="higher", sklearn="matthews_corrcoef", pycm="MCC")
def mcc(c: Counts) -> Term:
    """Matthews correlation of truth and prediction. Null when either has one class."""
    margins = (c.positives * c.negatives) * (c.predicted_positives * c.predicted_negatives)
    return (c.tp * c.tn - c.fp * c.fn) / sqrt(margins)


@metric(bounds=(-1, 1), better="higher", sklearn="cohen_kappa_score")
def kappa(c: Counts) -> Term:
    """Cohen's agreement beyond chance. Null when truth and prediction are all one class."""
    by_chance = c.predicted_positives * c.negatives + c.positives * c.predicted_negatives
    return 2 * (c.tp * c.tn - c.fp * c.fn) / by_chance
