"""How far a prediction changes the odds: the measures of diagnostic tests and forecasts."""

import math

from cmsql.catalogue.confusion import Counts
from cmsql.catalogue.rates import fnr, fpr, precision, prevalence, recall, specificity
from cmsql.catalogue.registry import metric
from cmsql.distributions.normal import deviate
from cmsql.formula import Term, ln, log2, sqrt


@metric(
    bounds=(0, math.inf),
    better="higher",
    aliases=("lr_pos",),
    sklearn="class_likelihood_ratios",
    pycm="PLR",
)
def positive_likelihood_ratio(c: Counts) -> Term:
    """What a positive prediction multiplies the odds by.

    Null when there are no false positives or no actual positives.
    """
    return recall(c) / fpr(c)


@metric(
    bounds=(0, math.inf),
    better="lower",
    aliases=("lr_neg",),
    sklearn="class_likelihood_ratios",
    pycm="NLR",
)
def negative_likelihood_ratio(c: Counts) -> Term:
    """What a negative prediction multiplies the odds by.

    Null when there are no true negatives or no actual positives.
    """
    return fnr(c) / specificity(c)


@metric(bounds=(0, math.inf), better="higher", aliases=("dor",), pycm="DOR")
def diagnostic_odds_ratio(c: Counts) -> Term:
    """Odds of a positive prediction among positives over those among negatives.

    Null when there are no false positives or no false negatives.
    """
    return c.tp * c.tn / (c.fp * c.fn)


@metric(bounds=(-1, 1), better="higher", pycm="Q")
def yule_q(c: Counts) -> Term:
    """The odds ratio on a scale from -1 to 1. Null when truth or prediction has one class."""
    return c.determinant / (c.tp * c.tn + c.fp * c.fn)


@metric(better="higher", pycm="DP")
def discriminant_power(c: Counts) -> Term:
    """The odds ratio's common logarithm, times √3/π. Null when any count is 0."""
    return math.sqrt(3) / math.pi / math.log(10) * ln(diagnostic_odds_ratio(c))


@metric(
    better="higher",
    aliases=("d_prime",),
    notation="z(recall) - z(fpr), where z is the normal quantile",
    pycm="sensitivity_index",
)
def sensitivity_index(c: Counts) -> Term:
    """Signal detection's d': standard deviations between the classes. Null when any count is 0."""
    return deviate(c.tp, c.fn) - deviate(c.fp, c.tn)


@metric(bounds=(-1, 1), better="higher")
def sedi(c: Counts) -> Term:
    """Ferro and Stephenson's symmetric extremal dependence index, a skill score for rare events.

    Null when any count is 0.
    """
    right, wrong = ln(recall(c) * specificity(c)), ln(fnr(c) * fpr(c))
    return (right - wrong) / abs(right + wrong)


@metric(bounds=(0, 1), better="lower")
def prevalence_threshold(c: Counts) -> Term:
    """Balayla's prevalence below which precision falls fastest.

    Null when the truth has one class, or nothing was predicted positive.
    """
    return sqrt(fpr(c)) / (sqrt(recall(c)) + sqrt(fpr(c)))


@metric(bounds=(0, math.inf), better="higher", pycm="LS")
def lift(c: Counts) -> Term:
    """How many times better precision is than a random pick. Null when precision or recall is."""
    return precision(c) / prevalence(c)


@metric(better="higher", pycm="IS")
def information_score(c: Counts) -> Term:
    """Bits that a positive prediction tells about a positive. Null without true positives."""
    return log2(lift(c))
