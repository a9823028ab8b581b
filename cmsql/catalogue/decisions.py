"""What a classifier is worth in use: at given costs, or at another prevalence."""

from math import inf

from cmsql.catalogue.confusion import Counts
from cmsql.catalogue.rates import fnr, fpr, recall, specificity
from cmsql.catalogue.registry import metric
from cmsql.formula import Number, Term

# When a true negative turns into a false positive, these never rise, nor become defined unless
# nothing was predicted positive. So their best threshold need only be sought among the positives.
NEVER_GAIN_FROM_FP = (
    *("accuracy", "balanced_accuracy", "informedness", "youden_j", "mcc"),
    *("precision", "recall", "specificity", "f1", "fbeta", "jaccard"),
)


@metric(better="lower", is_mean=True)
def expected_cost(
    c: Counts, *, cost_tp: Number = 0, cost_fp: Number = 1, cost_fn: Number = 1, cost_tn: Number = 0
) -> Term:
    """Mean cost of a prediction; a gain is a negative cost. Null when there are no examples."""
    return (cost_tp * c.tp + cost_fp * c.fp + cost_fn * c.fn + cost_tn * c.tn) / c.n


@metric(bounds=(-inf, 1), better="higher", ranges={"risk_threshold": (0, 1)}, pycm="NB")
def net_benefit(c: Counts, *, risk_threshold: Number = 0.5) -> Term:
    """Vickers and Elkin's true positives per example, net of the harm of false ones.

    `risk_threshold` is the risk at which acting and not acting are equally good; its odds are
    pycm's `w`. Null when it is 1, or there are no examples.
    """
    return (c.tp - c.fp * risk_threshold / (1 - risk_threshold)) / c.n


@metric(bounds=(0, 1), better="higher", ranges={"prevalence": (0, 1)})
def precision_at_prevalence(c: Counts, *, prevalence: Number = 0.5) -> Term:
    """The precision to expect where the share of positives is `prevalence`.

    Null when the truth has one class, or nothing would be predicted positive.
    """
    hits = prevalence * recall(c)
    return hits / (hits + (1 - prevalence) * fpr(c))


@metric(bounds=(0, 1), better="higher", ranges={"prevalence": (0, 1)})
def npv_at_prevalence(c: Counts, *, prevalence: Number = 0.5) -> Term:
    """The npv to expect where the share of positives is `prevalence`.

    Null when the truth has one class, or nothing would be predicted negative.
    """
    rejections = (1 - prevalence) * specificity(c)
    return rejections / (rejections + prevalence * fnr(c))
