"""A metric of predicted labels with a call's settings: its value, its slopes and its interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

from cmsql.catalogue import (
    BinaryMetric,
    Counts,
    Matrix,
    MatrixMetric,
)
from cmsql.catalogue.averages import AVERAGES, CLASS_WEIGHTS, Averaged
from cmsql.formula import NULL, Term, clip, coalesce, constant, greatest, largest, least, when
from cmsql.formula.gradient import Factors, Opaque
from cmsql.formula.term import ZERO, call
from cmsql.inference.clusters import MatrixClusters
from cmsql.inference.intervals import PROPORTION_METHODS, Interval, Spread
from cmsql.inference.slopes import MatrixSlopes
from cmsql.inference.weights import Trials
from cmsql.request.settings import Settings

NO_INTERVAL = Interval(NULL, NULL)
NO_DOUBT = Interval(ZERO, ZERO)


@dataclass(frozen=True)
class Proportion:
    """A share of trials, and the rising function that makes a metric of it."""

    trials: Trials
    convert: Callable[[Term], Term] = lambda share: share
    instead: Interval = NO_INTERVAL
    """Ends that hold in place of its own, unless they are null."""

    def interval(self, settings: Settings) -> Interval:
        assert settings.level is not None
        (share, size, slack), method = self.trials, PROPORTION_METHODS[settings.interval_method]
        ends = map(self.convert, method(share, size, settings.level, slack))
        return Interval(*map(coalesce, self.instead, ends))


@dataclass(frozen=True)
class Binary:
    """A metric of the four counts with its parameters filled in, or a stand-in for any such."""

    function: Opaque
    limits: tuple[Term, Term]
    worst: Term

    @classmethod
    def of(cls, metric: BinaryMetric, settings: Settings) -> "Binary":
        given = {name: value for name, value in settings.parameters if name in metric.parameters}

        def scaled(counts: Sequence[Term], factors: Factors) -> Term:
            return metric(Counts(*map(Term.__mul__, counts, factors)), **given)

        return cls(Opaque(scaled), metric.limits, metric.worst)

    def __call__(self, counts: Counts) -> Term:
        return call(self.function, *counts)

    def value(self, settings: Settings) -> Term:
        return coalesce(self(Counts.columns()), settings.zero_division)

    def within_cells(self, end: Term) -> Term:
        """Hold an end of a mean's interval between the values of single examples."""
        alone = [self(Counts(*(constant(float(i == j)) for j in range(4)))) for i in range(4)]
        return clip(end, reduce(least, alone), reduce(greatest, alone))

    def averaged(self, average: str, settings: Settings) -> "Overall":
        skip = settings.skip_undefined & settings.zero_division.is_null()
        classes = Averaged(self, coalesce(settings.zero_division, self.worst), skip)
        return Overall(
            lambda m: AVERAGES[average](classes, m),
            self.limits,
            is_mean=average == "samples",
            doubt=self._doubt(classes, average),
        )

    def _doubt(self, classes: Averaged, average: str) -> Interval:
        """An undefined class may lie anywhere within the limits. Without both, nothing is known."""
        if average not in CLASS_WEIGHTS:
            return NO_DOUBT
        share, (low, high) = classes.filled_share(CLASS_WEIGHTS[average]), self.limits
        known = when((high - low).is_not_null(), share)
        rooms = classes.fill - low, high - classes.fill
        return Interval(*(when(share > 0, known * room, 0) for room in rooms))


@dataclass(frozen=True)
class Overall:
    """A metric of a whole matrix, or an average over its classes."""

    formula: Callable[[Matrix], Term]
    limits: tuple[Term, Term]
    is_mean: bool
    """Whether it is a mean over examples."""
    doubt: Interval = NO_DOUBT
    """How far it could fall and rise if its undefined classes were known."""
    multilabel: bool = True

    @classmethod
    def of(cls, metric: MatrixMetric) -> "Overall":
        return cls(metric, metric.limits, metric.is_proportion, multilabel=metric.multilabel)

    def value(self, settings: Settings) -> Term:
        return self._if_meant(coalesce(self._observed(), settings.zero_division))

    def slopes(self, settings: Settings) -> MatrixSlopes:
        slopes = MatrixSlopes.of(self.formula, Matrix.columns(settings.squares))
        return slopes._replace(observed=self._if_meant(slopes.observed))

    def proportion(self, settings: Settings) -> Proportion:
        """For a mean: no values within the limits vary more than a proportion does."""
        (low, high), squares = self.limits, Matrix.columns(settings.squares)
        share, by_squares = (
            (value - low) / (high - low)
            for value in (self._if_meant(self._observed()), self.formula(squares))
        )
        trials = Trials.of_mean(
            share, largest(Counts.columns().n), largest(squares.classes.n), by_squares
        )
        return Proportion(trials, lambda share: low + (high - low) * share)

    def interval(self, settings: Settings) -> Interval:
        assert settings.level is not None
        if self.is_mean:
            return self.proportion(settings).interval(settings)
        squares = Matrix.columns(settings.squares)
        spread = Spread.of_matrix(self.slopes(settings), squares, self.doubt)
        return spread.interval(self.limits, settings.level)

    def clusters(self, settings: Settings) -> MatrixClusters:
        squares, limits = Matrix.columns(settings.squares), self.limits if self.is_mean else None
        return MatrixClusters.of(self.slopes(settings), squares, limits)

    def _observed(self) -> Term:
        # Sums of many doubles can overshoot a bound in the last digit.
        return clip(self.formula(Matrix.columns()), *self.limits)

    def _if_meant(self, value: Term) -> Term:
        """Null on multilabel data, unless it has a meaning there."""
        return value if self.multilabel else when(Matrix.columns().is_multilabel, None, value)


def binary_interval(metric: BinaryMetric, settings: Settings) -> Interval:
    """The best interval that there is for `metric`."""
    assert settings.level is not None
    if not metric.has_interval:
        return NO_INTERVAL
    if proportion := as_proportion(metric, settings):
        return proportion.interval(settings)
    binary = Binary.of(metric, settings)
    spread = Spread.of_counts(binary, Counts.columns(settings.squares))
    interval = spread.interval(metric.limits, settings.level)
    return Interval(*map(binary.within_cells, interval)) if metric.is_mean else interval


def as_proportion(metric: BinaryMetric, settings: Settings) -> Proportion | None:
    """The proportion that `metric` is, or that it rises with."""
    base, convert = metric.rises_with or (metric, Proportion.convert)
    if base.trials is None:
        return None
    trials = Trials.of_cells(base.term, *base.trials, Counts.columns(settings.squares))
    return Proportion(trials, convert)


def as_overall(metric: BinaryMetric | MatrixMetric, average: str, settings: Settings) -> Overall:
    """What `find_overall` found, with the call's settings."""
    if isinstance(metric, MatrixMetric):
        return Overall.of(metric)
    return Binary.of(metric, settings).averaged(average, settings)
