"""The four counts, their sums, and the proportions among them."""

from math import inf

from cmsql.catalogue.confusion import Counts
from cmsql.catalogue.registry import metric
from cmsql.formula import Term


@metric(bounds=(0, inf), better="higher", pycm="TP")
def tp(c: Counts) -> Term:
    """True positives: actual positives that were predicted positive."""
    return c.tp


@metric(bounds=(0, inf), better="lower", pycm="FP")
def fp(c: Counts) -> Term:
    """False positives: actual negatives that were predicted positive."""
    return c.fp


@metric(bounds=(0, inf), better="lower", pycm="FN")
def fn(c: Counts) -> Term:
    """False negatives: actual positives that were predicted negative."""
    return c.fn


@metric(bounds=(0, inf), better="higher", pycm="TN")
def tn(c: Counts) -> Term:
    """True negatives: actual negatives that were predicted negative."""
    return c.tn


@metric(bounds=(0, inf), pycm="P")
def positives(c: Counts) -> Term:
    """Number of actual positives."""
    return c.positives


@metric(bounds=(0, inf), pycm="N")
def negatives(c: Counts) -> Term:
    """Number of actual negatives."""
    return c.negatives


@metric(bounds=(0, inf), pycm="TOP")
def predicted_positives(c: Counts) -> Term:
    """Number of positive predictions."""
    return c.predicted_positives


@metric(bounds=(0, inf), pycm="TON")
def predicted_negatives(c: Counts) -> Term:
    """Number of negative predictions."""
    return c.predicted_negatives


@metric(bounds=(0, inf), pycm="POP")
def population(c: Counts) -> Term:
    """Number of examples, or the sum of their weights."""
    return c.n


@metric(bounds=(0, inf), better="lower", sklearn="zero_one_loss(normalize=False)", pycm="HD")
def error_count(c: Counts) -> Term:
    """Number of predictions that are wrong."""
    return c.fp + c.fn


@metric(pycm="AM")
def overcount(c: Counts) -> Term:
    """How many more positives were predicted than there are."""
    return c.fp - c.fn


@metric(
    bounds=(0, 1),
    better="higher",
    aliases=("accuracy_score",),
    sklearn="accuracy_score",
    pycm="ACC",
)
def accuracy(c: Counts) -> Term:
    """Share of predictions that are right. Null when there are none."""
    return (c.tp + c.tn) / c.n


@metric(
    bounds=(0, 1), better="lower", aliases=("zero_one_loss",), sklearn="zero_one_loss", pycm="ERR"
)
def error_rate(c: Counts) -> Term:
    """Share of predictions that are wrong. Null when there are none."""
    return error_count(c) / c.n


@metric(
    bounds=(0, 1),
    better="higher",
    aliases=("ppv", "positive_predictive_value", "precision_score"),
    sklearn="precision_score",
    pycm="PPV",
)
def precision(c: Counts) -> Term:
    """Share of positive predictions that are right. Null when there are none."""
    return c.tp / c.predicted_positives


@metric(
    bounds=(0, 1),
    better="higher",
    aliases=("sensitivity", "hit_rate", "tpr", "true_positive_rate", "sens", "recall_score"),
    sklearn="recall_score",
    pycm="TPR",
)
def recall(c: Counts) -> Term:
    """Share of actual positives that were found. Null when there are none."""
    return c.tp / c.positives


@metric(
    bounds=(0, 1),
    better="higher",
    aliases=("tnr", "true_negative_rate", "selectivity", "spec"),
    pycm="TNR",
)
def specificity(c: Counts) -> Term:
    """Share of actual negatives that were predicted negative. Null when there are none."""
    return c.tn / c.negatives


@metric(bounds=(0, 1), better="higher", aliases=("negative_predictive_value",), pycm="NPV")
def npv(c: Counts) -> Term:
    """Share of negative predictions that are right. Null when there are none."""
    return c.tn / c.predicted_negatives


@metric(bounds=(0, 1), better="lower", aliases=("false_positive_rate", "fall_out"), pycm="FPR")
def fpr(c: Counts) -> Term:
    """Share of actual negatives that raised a false alarm. Null when there are none."""
    return c.fp / c.negatives


@metric(bounds=(0, 1), better="lower", aliases=("false_negative_rate", "miss_rate"), pycm="FNR")
def fnr(c: Counts) -> Term:
    """Share of actual positives that were missed. Null when there are none."""
    return c.fn / c.positives


@metric(bounds=(0, 1), better="lower", aliases=("false_discovery_rate",), pycm="FDR")
def fdr(c: Counts) -> Term:
    """Share of positive predictions that are wrong. Null when there are none."""
    return c.fp / c.predicted_positives


@metric(bounds=(0, 1), better="lower", pycm="FOR")
def false_omission_rate(c: Counts) -> Term:
    """Share of negative predictions that are wrong. Null when there are none."""
    return c.fn / c.predicted_negatives


@metric(bounds=(0, 1), pycm="PRE, PR")
def prevalence(c: Counts) -> Term:
    """Share of examples that are actually positive. Null when there are no examples."""
    return c.positives / c.n


@metric(bounds=(0, 1), aliases=("detection_prevalence",), pycm="TOPR")
def selection_rate(c: Counts) -> Term:
    """Share of examples that were predicted positive. Null when there are no examples."""
    return c.predicted_positives / c.n


@metric(
    bounds=(0, 1),
    better="higher",
    aliases=("iou", "threat_score", "critical_success_index", "jaccard_index", "jaccard_score"),
    sklearn="jaccard_score",
    pycm="J",
)
def jaccard(c: Counts) -> Term:
    """Overlap of actual and predicted positives over their union. Null when that is empty."""
    return c.tp / (c.tp + c.fp + c.fn)
