"""The metric columns that a call asks for, as formulas: its names and options, resolved."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any, Literal, Protocol, TypedDict

from cmsql.catalogue import (
    BINARY,
    DEFAULT_BINARY,
    DEFAULT_OVERALL,
    MATRIX,
    BinaryMetric,
    Counts,
    Matrix,
    MatrixMetric,
)
from cmsql.catalogue.averages import AVERAGES, Averaged
from cmsql.catalogue.registry import Metric, describe_range, parameter_ranges
from cmsql.errors import CmsqlError, unknown
from cmsql.formula import NULL, Term, clip, coalesce, constant, largest, when
from cmsql.formula.term import call
from cmsql.inference.intervals import (
    PROPORTION_METHODS,
    Interval,
    Level,
    Spread,
    effective_size,
)
from cmsql.inference.normal import MAX_CONFIDENCE, critical_value
from cmsql.inference.slopes import MatrixSlopes

SEE_CATALOGUE = "list_metrics shows them all."
# The averages that metrics="all" takes. Those of every metric would take seconds to plan, and a
# multiclass task has no use for the samples average.
ALL_AVERAGED = (*DEFAULT_BINARY, "fbeta", "jaccard", "balanced_accuracy")
ALL_AVERAGES = ("macro", "micro", "weighted")
NO_INTERVAL = Interval(NULL, NULL)


class Named(Protocol):
    """A single metric such as `cmsql.f1`, which may stand for its name."""

    __name__: str


Asked = str | Named | Sequence[str | Named] | None


class MetricOptions(TypedDict, total=False):
    """The options that choose metrics and say how to compute them."""

    metrics: Asked
    beta: float | None
    params: Mapping[str, float] | None
    zero_division: float | None
    confidence: float | None
    interval_method: Literal["wilson", "clopper_pearson", "exact"]


@dataclass(frozen=True)
class Settings:
    """Those options as terms: constants for polars, placeholders for SQL."""

    parameters: tuple[tuple[str, Term | float], ...] = ()
    zero_division: Term = NULL
    skip_undefined: Term = constant(False)  # noqa: RUF009 (terms are immutable)
    level: Level | None = None
    interval_method: str = "wilson"
    squares: str = ""
    """The suffix of the columns with squared weights. Without weights, the counts serve."""

    @classmethod
    def of(
        cls, options: MetricOptions, *, weighted: bool, skip_undefined: bool = False
    ) -> "Settings":
        zero_division, confidence = options.get("zero_division"), options.get("confidence")
        if zero_division not in (None, 0, 1):
            raise CmsqlError(f"zero_division is {zero_division!r}. Give 0 or 1, or leave it out.")
        if confidence is not None and not 0 < confidence <= MAX_CONFIDENCE:
            raise CmsqlError(f"confidence is {confidence!r}. Give a level such as 0.95.")
        method = options.get("interval_method", "wilson")
        if method not in PROPORTION_METHODS:
            raise unknown("interval_method", method, PROPORTION_METHODS)
        parameters = dict(options.get("params") or {})
        if (beta := options.get("beta")) is not None:
            parameters["beta"] = beta
        check_parameters(parameters, BINARY.metrics)
        return cls(
            parameters=tuple(parameters.items()),
            zero_division=constant(None if zero_division is None else float(zero_division)),
            skip_undefined=constant(bool(skip_undefined)),
            level=Level(constant(confidence), critical_value(confidence)) if confidence else None,
            interval_method=PROPORTION_METHODS[method].__name__,
            squares="_sq" if weighted else "",
        )


@dataclass(frozen=True)
class Proportion:
    """A `share` of `size` trials, and the rising function that makes a metric of it."""

    share: Term
    size: Term
    convert: Callable[[Term], Term] = lambda share: share

    @classmethod
    def of(cls, share: Term, trials: Term, squares: Term) -> "Proportion":
        return cls(share, effective_size(trials, squares))

    def interval(self, method: str, level: Level) -> Interval:
        return Interval(
            *map(self.convert, PROPORTION_METHODS[method](self.share, self.size, level))
        )


@dataclass(frozen=True)
class Binary:
    """A metric of the four counts with its parameters filled in, or a stand-in for any such."""

    function: Callable[..., Term]
    limits: tuple[Term, Term]
    worst: Term

    @classmethod
    def of(cls, metric: BinaryMetric, settings: Settings) -> "Binary":
        given = {name: value for name, value in settings.parameters if name in metric.parameters}
        return cls(lambda *counts: metric(Counts(*counts), **given), metric.limits, metric.worst)

    def __call__(self, counts: Counts) -> Term:
        return call(self.function, *counts)

    def value(self, settings: Settings) -> Term:
        return coalesce(self(Counts.columns()), settings.zero_division)

    def averaged(self, average: str, settings: Settings) -> "Overall":
        skip = settings.skip_undefined & settings.zero_division.is_null()
        classes = Averaged(self, coalesce(settings.zero_division, self.worst), skip)
        return Overall(
            lambda m: AVERAGES[average](classes, m), self.limits, is_mean=average == "samples"
        )


@dataclass(frozen=True)
class Overall:
    """A metric of a whole matrix, or an average over its classes."""

    formula: Callable[[Matrix], Term]
    limits: tuple[Term, Term]
    is_mean: bool
    """Whether it is a mean over examples."""

    @classmethod
    def of(cls, metric: MatrixMetric) -> "Overall":
        def formula(m: Matrix) -> Term:
            return metric(m) if metric.multilabel else when(m.is_multilabel, None, metric(m))

        return cls(formula, metric.limits, metric.is_proportion)

    def value(self, settings: Settings) -> Term:
        return coalesce(self._observed(), settings.zero_division)

    def slopes(self, settings: Settings) -> MatrixSlopes:
        return MatrixSlopes.of(self.formula, Matrix.columns(settings.squares))

    def proportion(self, settings: Settings) -> Proportion:
        """For a mean: no values within the limits vary more than a proportion does."""
        low, high = self.limits
        sizes = (largest(Counts.columns(suffix).n) for suffix in ("", settings.squares))
        scaled = Proportion.of((self._observed() - low) / (high - low), *sizes)
        return replace(scaled, convert=lambda share: low + (high - low) * share)

    def interval(self, settings: Settings) -> Interval:
        assert settings.level is not None
        if self.is_mean:
            return self.proportion(settings).interval(settings.interval_method, settings.level)
        spread = Spread.of_matrix(self.slopes(settings), Matrix.columns(settings.squares))
        return spread.interval(self.limits, settings.level)

    def _observed(self) -> Term:
        # Sums of many doubles can overshoot a bound in the last digit.
        return clip(self.formula(Matrix.columns()), *self.limits)


def binary_interval(metric: BinaryMetric, settings: Settings) -> Interval:
    """The best interval that there is for `metric`."""
    assert settings.level is not None
    if not metric.has_interval:
        return NO_INTERVAL
    if proportion := as_proportion(metric, settings):
        return proportion.interval(settings.interval_method, settings.level)
    spread = Spread.of_counts(Binary.of(metric, settings), Counts.columns(settings.squares))
    return spread.interval(metric.limits, settings.level)


def as_proportion(metric: BinaryMetric, settings: Settings) -> Proportion | None:
    """The proportion that `metric` is, or that it rises with."""
    base, convert = metric.rises_with or (metric, Proportion.convert)
    if not base.trials:
        return None
    sizes = (trials_of(base, suffix) for suffix in ("", settings.squares))
    return replace(Proportion.of(base(Counts.columns()), *sizes), convert=convert)


def trials_of(metric: BinaryMetric, suffix: str = "") -> Term:
    """The denominator of a proportion."""
    counts = Counts.columns(suffix)._asdict()
    return sum((counts[name] for name in metric.trials), constant(0))


def binary_outputs(
    asked: Asked, settings: Settings, default: Sequence[str] = DEFAULT_BINARY
) -> dict[str, Term]:
    """The columns for a table with `tp`, `fp`, `fn` and `tn`, which themselves are left out."""
    names = chosen(asked, default, [metric.name for metric in BINARY.metrics])
    columns: dict[str, Term] = {}
    for name in names:
        if name not in Counts._fields:
            columns |= _binary_columns(name, find_binary(name), settings)
    return columns


def overall_outputs(
    asked: Asked, settings: Settings, default: Sequence[str] = DEFAULT_OVERALL
) -> dict[str, Term]:
    """The columns for a `Matrix` table, one value per group."""
    columns: dict[str, Term] = {}
    for name in chosen(asked, default, overall_names()):
        columns |= _overall_columns(name, *find_overall(name), settings)
    return columns


def chosen(asked: Asked, default: Sequence[str], everything: Sequence[str]) -> list[str]:
    given = default if asked is None else asked
    listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    names = [str(getattr(one, "__name__", one)) for one in listed]
    return [each for name in names for each in (everything if name == "all" else [name])]


def overall_names(averaged: Iterable[str] | None = None) -> list[str]:
    """The matrix metrics and the averages of `averaged`: by default, what "all" stands for."""
    if averaged is None:
        averaged = [*ALL_AVERAGED, *(metric.name for metric in BINARY.metrics if metric.own)]
    averages = [f"{name}_{average}" for name in averaged for average in ALL_AVERAGES]
    return [metric.name for metric in MATRIX.metrics] + averages


def find_binary(name: str) -> BinaryMetric:
    if name in BINARY.by_name:
        return BINARY.by_name[name]
    if name in MATRIX.by_name or name in overall_names(BINARY.by_name):
        raise CmsqlError(f"{name!r} is a metric of a whole matrix. Use overall_metrics.")
    raise unknown("metric", name, BINARY.by_name, see=SEE_CATALOGUE)


def find_overall(name: str) -> tuple[BinaryMetric | MatrixMetric, str]:
    """Resolve a name to a matrix metric, or to a binary one and its average."""
    base, _, average = name.rpartition("_")
    if name in MATRIX.by_name:
        return MATRIX.by_name[name], ""
    if base in BINARY.by_name and average in AVERAGES:
        return BINARY.by_name[base], average
    if name in BINARY.by_name:
        choices = ", ".join(f"{name}_{average}" for average in AVERAGES)
        raise CmsqlError(f"{name!r} has a value for each class. Choose an average: {choices}.")
    known = [*MATRIX.by_name, *overall_names(BINARY.by_name)]
    raise unknown("metric", name, known, see=SEE_CATALOGUE)


def as_overall(metric: BinaryMetric | MatrixMetric, average: str, settings: Settings) -> Overall:
    """What `find_overall` found, with the call's settings."""
    if isinstance(metric, MatrixMetric):
        return Overall.of(metric)
    return Binary.of(metric, settings).averaged(average, settings)


def check_parameters(given: Mapping[str, float], metrics: Iterable[Metric[Any]]) -> None:
    known = parameter_ranges(metrics) if given else {}
    for name, value in given.items():
        if name not in known:
            raise unknown("parameter", name, known)
        low, high = known[name]
        if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
            raise CmsqlError(f"Parameter {name!r} is {value!r}. Give {describe_range(low, high)}.")


@lru_cache(maxsize=1024)
def _binary_columns(name: str, metric: BinaryMetric, settings: Settings) -> dict[str, Term]:
    value = Binary.of(metric, settings).value(settings)
    return _named(name, value, binary_interval(metric, settings) if settings.level else None)


@lru_cache(maxsize=1024)
def _overall_columns(
    name: str, metric: BinaryMetric | MatrixMetric, average: str, settings: Settings
) -> dict[str, Term]:
    overall = as_overall(metric, average, settings)
    if settings.level is None:
        return _named(name, overall.value(settings), None)
    interval = overall.interval(settings) if metric.has_interval else NO_INTERVAL
    return _named(name, overall.value(settings), interval)


def _named(name: str, value: Term, interval: Interval | None) -> dict[str, Term]:
    if interval is None:
        return {name: value}
    return {name: value, f"{name}_low": interval.low, f"{name}_high": interval.high}
