"""The interval that each metric of scores gets, and what it needs to know of clusters."""

from typing import NamedTuple

from cmsql.catalogue import ScoreMetric
from cmsql.catalogue.ranking import Ranks, average_precision, gini, partial_auc, roc_auc
from cmsql.formula import Term, clip, column, constant, greatest, largest, sqrt, total, when
from cmsql.formula.term import ONE, ZERO
from cmsql.inference.clusters import ClusterSums, RankClusters
from cmsql.inference.delong import auc_variance, variance_of_mean
from cmsql.inference.intervals import Interval
from cmsql.inference.ranks import as_trials, rank_variance, unseen_weights
from cmsql.inference.weights import Trials
from cmsql.request.cluster_steps import ClusterSteps
from cmsql.request.estimators import Proportion
from cmsql.request.settings import Settings, widening


class Moments(NamedTuple):
    """Sums over examples: of their weights, of the squares, and of these times a value."""

    size: Term
    size_sq: Term
    sum: Term
    """By weight."""
    first: Term
    second: Term
    """The value and its square, by squared weight."""

    @classmethod
    def columns(cls, name: str) -> "Moments":
        return cls(*(column(each if "size" in each else f"{name}_{each}") for each in cls._fields))

    def totals(self) -> "Moments":
        return Moments(*map(total, self))

    def variance(self, mean: Term) -> Term:
        return variance_of_mean(mean, self.size, self.size_sq, self.first, self.second)


def of_mean(
    metric: ScoreMetric, name: str, value: Term, settings: Settings
) -> Proportion | Interval:
    """A share of examples is a proportion. A loss gets the normal interval."""
    sums = Moments.columns(name).totals()
    if metric.better == "higher":
        return Proportion(Trials.of_mean(value, sums.size, sums.size_sq, sums.first / sums.size_sq))
    return _normal(metric, value, sums.variance(value), settings)


def of_ranks(metric: ScoreMetric, value: Term, settings: Settings) -> Proportion:
    """As a proportion of as many trials as would vary as much. On request, DeLong's plain one."""
    span, step = _scale(metric, settings)
    is_auc = metric in (roc_auc, gini)
    variance = auc_variance(Ranks()) * span**2 if is_auc else rank_variance(value)
    trials = as_trials(clip(1 - (1 - value) / span, 0, 1), variance / span**2, step)
    plain = _normal(
        metric, value, when(settings.plain_delong, variance if is_auc else None), settings
    )
    instead = Interval(*plain)
    return Proportion(
        trials, lambda share: share if span is ONE else 1 - (1 - share) * span, instead
    )


def mean_clusters(metric: ScoreMetric, name: str, settings: Settings) -> ClusterSteps:
    """For rows with the `Moments`."""
    assert settings.level is not None
    names = [f"{part}_of_{name}" for part in Moments._fields]
    own = Moments(*map(column, names))
    sums, between = (
        own.totals(),
        ClusterSums.of(own.sum / total(own.size), own.size, total(own.size_sq)),
    )
    added = (sums.size_sq / sums.size**2) ** 2 / 2 if metric.better == "higher" else ZERO
    independent = sums.variance(sums.sum / sums.size) + added
    return ClusterSteps(
        slopes={},
        sums=dict(zip(names, Moments.columns(name).totals(), strict=True)),
        widenings={widening(name): between.between().widening(independent, added, settings.level)},
    )


def rank_clusters(metric: ScoreMetric, name: str, value: Term, settings: Settings) -> ClusterSteps:
    span, step = _scale(metric, settings)
    return ClusterSteps.of(name, RankClusters.of(value, (span * step / 2) ** 2), settings)


def _scale(metric: ScoreMetric, settings: Settings) -> tuple[Term, Term]:
    """How far below 1 a metric of order can lie, and the share of that which one error costs."""
    r, (positive, negative) = Ranks(), unseen_weights()
    positives, negatives = total(r.weight), largest(r.negatives.size)
    if metric is average_precision:
        return ONE, greatest(positive, negative) / positives
    span = constant(2 if metric is gini else 1)
    if metric is partial_auc:
        max_fpr = constant(dict(settings.parameters).get("max_fpr", metric.parameters["max_fpr"]))
        span, negatives = 1 / (2 - max_fpr), negatives * max_fpr
    # A misplaced example of either class loses half of its pairs.
    return span, (positive / positives + negative / negatives) / 2


def _normal(metric: ScoreMetric, value: Term, variance: Term, settings: Settings) -> Interval:
    assert settings.level is not None
    margin = settings.level.z * sqrt(variance * settings.level.widening)
    return Interval(*(clip(end, *metric.limits) for end in (value - margin, value + margin)))
