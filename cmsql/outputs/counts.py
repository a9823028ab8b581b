"""The metrics of predicted labels that a call asks for, as formulas over counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from cmsql.catalogue import (
    BINARY,
    DEFAULT_BINARY,
    DEFAULT_OVERALL,
    BinaryMetric,
    Counts,
    Matrix,
    MatrixMetric,
)
from cmsql.catalogue.averages import AVERAGES, Averaged
from cmsql.formula import NULL, Term, clip, coalesce, constant, largest, when
from cmsql.formula.term import call
from cmsql.inference.intervals import (
    PROPORTION_METHODS,
    Interval,
    Level,
    Spread,
    effective_size,
)
from cmsql.inference.slopes import MatrixSlopes
from cmsql.outputs.names import Asked, chosen, find_binary, find_overall, overall_names
from cmsql.outputs.settings import Settings

NO_INTERVAL = Interval(NULL, NULL)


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


def as_overall(metric: BinaryMetric | MatrixMetric, average: str, settings: Settings) -> Overall:
    """What `find_overall` found, with the call's settings."""
    if isinstance(metric, MatrixMetric):
        return Overall.of(metric)
    return Binary.of(metric, settings).averaged(average, settings)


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
