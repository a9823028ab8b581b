"""The score metrics that a call asks for, as formulas.

They read one table. It has a row for each positive, as `Ranks` describes, and a row for each band
of scores, with `size` and `size_sq`, the sums of its weights and of their squares, and the sums of
each metric's `measures`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from cmsql import catalogue
from cmsql.catalogue import BINARY, SCORE, ScoreMetric
from cmsql.catalogue.forecasts import ClassForecast, Forecast
from cmsql.catalogue.ranking import Ranks, gini, roc_auc
from cmsql.errors import CmsqlError, unknown
from cmsql.formula import Number, Term, clip, coalesce, column, floor, sqrt, total, when
from cmsql.formula.term import exact_quotient
from cmsql.inference.delong import auc_variance, variance_of_mean
from cmsql.inference.intervals import Interval, wilson
from cmsql.inference.weights import Trials
from cmsql.messages import scores as say
from cmsql.request.estimators import NO_INTERVAL
from cmsql.request.names import SEE_CATALOGUE, Asked, chosen
from cmsql.request.settings import Settings

Task = Literal["binary", "multilabel", "multiclass"]

AVERAGES = ("macro", "weighted", "micro", "hand_till")
DEFAULTS: Mapping[Task, Sequence[str]] = {
    "binary": catalogue.DEFAULT_SCORE,
    "multilabel": catalogue.DEFAULT_SCORE_MULTILABEL,
    "multiclass": catalogue.DEFAULT_SCORE_MULTICLASS,
}
MAX_BINS = 1_000_000
DEFAULT_STORED_BINS = 1000
# The columns of stored score counts that keep what a bin's edge alone could not give back: the
# means of two losses and of outcome less probability, then by squared weight those of each loss
# and of its square. Stored files have exactly these, so a new metric must do with them.
STORED_MEANS = (
    "mean_log_loss",
    "mean_brier",
    "mean_expected_calibration_error",
    "mean_log_loss_first",
    "mean_log_loss_second",
    "mean_brier_first",
    "mean_brier_second",
)
MEAN_GAP = STORED_MEANS[2]


@dataclass(frozen=True)
class Request:
    """One metric column."""

    name: str
    metric: ScoreMetric
    average: str = ""
    is_named: bool = True
    """False if a default or `all` brought it: it is then null where it would be an error."""

    @property
    def unfit(self) -> str:
        """The measure that counts examples whose scores are no probabilities."""
        return f"{self.name}_unfit"

    def formula(self, settings: Settings) -> Term:
        """The catalogue's formula: a group's value from its ranks, or else one example's."""
        table = {"ranks": Ranks, "forecasts": Forecast, "classes": ClassForecast}[self.metric.reads]
        given = {key: value for key, value in settings.parameters if key in self.metric.parameters}
        return self.metric(table(), **given)

    def measures(self, settings: Settings) -> dict[str, Term]:
        """What to compute on each row, from its `weight` and `weight_sq`, and then sum."""
        if self.metric.reads == "ranks":
            return {}

        def stored(suffix: str, otherwise: Term) -> Term:
            name = stored_mean(self.metric) + suffix
            return coalesce(column(name), otherwise) if name in STORED_MEANS else otherwise

        value = stored("", self.formula(settings))
        measures = {
            f"{self.name}_sum": column("weight") * value,
            self.unfit: when(value.is_null(), 1, 0),
        }
        if settings.level and self.metric.has_interval:
            measures[f"{self.name}_first"] = column("weight_sq") * stored("_first", value)
            measures[f"{self.name}_second"] = column("weight_sq") * stored("_second", value**2)
        return measures

    def value(self, settings: Settings) -> Term:
        return coalesce(self._observed(settings), settings.zero_division)

    def interval(self, settings: Settings) -> Interval:
        """DeLong's for AUC, Wilson's for a share of examples, and the normal one for a loss."""
        assert settings.level is not None
        if not self.metric.has_interval:
            return NO_INTERVAL
        value, sizes = self._observed(settings), (total(column("size")), total(column("size_sq")))
        if self.metric.reads == "ranks":
            variance = {roc_auc: 1, gini: 4}[self.metric] * auc_variance(Ranks())
        elif self.metric.better == "higher":
            by_squares = total(column(f"{self.name}_first")) / sizes[1]
            share, size, slack = Trials.of_mean(value, *sizes, by_squares)
            return wilson(share, size, settings.level, slack)
        else:
            moments = (total(column(f"{self.name}_{end}")) for end in ("first", "second"))
            variance = variance_of_mean(value, *sizes, *moments)
        margin = settings.level.z * sqrt(variance)
        return Interval(
            *(clip(end, *self.metric.limits) for end in (value - margin, value + margin))
        )

    def columns(self, settings: Settings) -> dict[str, Term]:
        columns = {self.name: self.value(settings)}
        if settings.level:
            interval = NO_INTERVAL if self.average else self.interval(settings)
            columns |= {f"{self.name}_low": interval.low, f"{self.name}_high": interval.high}
        return columns

    def _observed(self, settings: Settings) -> Term:
        if self.metric.reads == "ranks":
            value = self.formula(settings)
        else:
            summed = column(f"{self.name}_sum")
            mean = total(abs(summed) if self.metric.by_band else summed) / total(column("size"))
            value = when(total(column(self.unfit)).equals(0), mean)
        # Sums of many doubles can overshoot a bound in the last digit.
        return clip(value, *self.metric.limits)


def stored_mean(metric: ScoreMetric) -> str:
    return f"mean_{metric.name}"


def forecast_metrics() -> list[ScoreMetric]:
    """The metrics whose means are stored."""
    return [metric for metric in SCORE.metrics if stored_mean(metric) in STORED_MEANS]


def bin_start(score: Term, bins: Number, splitter: Number) -> Term:
    """The value that stands for a score's bin. It never falls as the score rises, which is all that
    the bounds on AUC need, and it stands for itself, so that stored bins can be binned again.

    From -1 to 1 the bins are equal. Beyond, they widen with the score: Veltkamp's `splitter` rounds
    it to about as many digits as `bins` has.
    """
    # The nudge puts a Float32 0.7, which is a little less, in the bin that starts at 0.7.
    step = floor((score + 2**-24) * bins)
    held = clip(score, -1e290, 1e290)
    rounded = held * splitter - (held * splitter - held)
    # An edge that missed 0.3 by a digit in some batches would split its bin in two.
    return coalesce(when(abs(score) <= 1, exact_quotient(step, bins)), rounded)


def bin_span(start: Term, bins: Term, mean: Term) -> tuple[Term, Term]:
    """The stored bin that `start` stands for holds no score outside these two, the second excluded.

    `bins` is null in files that do not say. They are taken to have the default, unless a bin's
    `mean` score shows it to be wider.
    """
    width = 1 / coalesce(bins, DEFAULT_STORED_BINS)
    doubt = clip(abs(start), 1, 1e300) * width
    low = when((start > -1) & (start <= 1), start, start - doubt)
    high = start + doubt * (1 - 1e-6)
    return low, when(bins.is_null() & (mean > high), mean, high)


def every_name(task: Task) -> list[str]:
    """What `metrics="all"` takes."""
    binary = [metric.name for metric in SCORE.metrics if metric.reads != "classes"]
    if task == "binary":
        return binary
    names = [f"{name}_{average}" for name in binary for average in AVERAGES[:3]]
    whole = ["roc_auc_hand_till", *(m.name for m in SCORE.metrics if m.reads == "classes")]
    return names + whole if task == "multiclass" else names


def score_requests(asked: Asked, task: Task, *, binned: bool) -> list[Request]:
    """Resolve a call's metric names. With bins, each ROC AUC brings its bounds."""
    named = chosen(asked, (), ())
    requests: dict[str, Request] = {}
    for name in chosen(asked, DEFAULTS[task], every_name(task)):
        metric, average = _find(name, task)
        requests[name] = Request(name, metric, average, name in named)
        if binned and metric is roc_auc:
            for bound in ("roc_auc_min", "roc_auc_max"):
                full = f"{bound}_{average}" if average else bound
                requests[full] = Request(full, SCORE.by_name[bound], average)
    return list(requests.values())


def _find(name: str, task: Task) -> tuple[ScoreMetric, str]:
    average = next((each for each in AVERAGES if name.endswith(f"_{each}")), "")
    base = name.removesuffix(f"_{average}") if average else name
    if task != "binary" and not average and f"multiclass_{base}" in SCORE.by_name:
        base = f"multiclass_{base}"
    metric = SCORE.by_name.get(base)
    if metric is None and name in BINARY.by_name:
        raise CmsqlError(say.SCORE_METRIC_NEEDS_THRESHOLD, name=name)
    if metric is None or (average and metric.reads == "classes"):
        raise unknown("metric", name, every_name(task), see=SEE_CATALOGUE)
    if task == "binary" and (average or metric.reads == "classes"):
        raise CmsqlError(say.SCORE_METRIC_OF_CLASSES, name=name)
    if task == "multilabel" and (average == "hand_till" or metric.reads == "classes"):
        raise CmsqlError(say.SCORE_METRIC_OF_EXAMPLES, name=name)
    if task != "binary" and not average and metric.reads != "classes":
        raise CmsqlError(say.SCORE_METRIC_NEEDS_AVERAGE, name=name)
    return metric, average
