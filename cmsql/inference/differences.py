"""The difference between two models: its interval and its p-value, as formulas.

Each model gives an `Estimate` on each of its cells. An example moves the difference by the gap
between its two slopes, so the variance is the sum of those squared gaps, plus what each model adds.
"""

from collections.abc import Callable
from typing import NamedTuple

from cmsql.catalogue import Counts, Matrix
from cmsql.catalogue.forecasts import Forecast
from cmsql.distributions import student
from cmsql.distributions.beta import at_least
from cmsql.distributions.normal import two_sided_tail
from cmsql.formula import Term, clip, coalesce, column, constant, greatest, least, sqrt, total, when
from cmsql.formula.term import ONE, ZERO, substitute
from cmsql.inference.clusters import MOST_CLUSTERS, ClusterSums
from cmsql.inference.intervals import Level
from cmsql.inference.slopes import BinarySlopes, MatrixSlopes


class Estimate(NamedTuple):
    """One model's metric, as columns on its cells. Only `slope` differs between them."""

    value: Term
    centre: Term
    """The value with the added examples. Null where the metric is undefined."""
    slope: Term
    added: Term
    """The variance that comes from the added examples."""
    fallback: Term = constant(0)
    """The variance to go by if the sample shows none."""


def binary_estimate(metric: Callable[[Counts], Term], squares: Counts, fill: Term) -> Estimate:
    """For cells with their group's four counts, and `actual` and `predicted` as 0 or 1."""
    slopes = BinarySlopes.of(metric, squares)
    tp, fp, fn, tn = slopes.by_cell
    actual, predicted = column("actual") > 0, column("predicted") > 0
    slope = when(actual, when(predicted, tp, fn), when(predicted, fp, tn))
    added = slopes.variance(Counts(*[constant(0)] * 4))
    return _estimate(metric(Counts.columns()), fill, slopes.centre, slope, added)


def matrix_estimate(
    slopes: MatrixSlopes, squares: Matrix, limits: tuple[Term, Term], fill: Term
) -> dict[str, Term]:
    """For the table that matrix formulas read: the parts of an `Estimate`, and on each class what
    a cell's `slope` gains if the class is among its true positives, false positives or misses."""
    observed, added = clip(slopes.observed, *limits), slopes.added_variance(squares)
    # A mean over sets of labels has no slope on any class. One example may cross its whole range.
    step = coalesce(limits[1] - limits[0], 1) * total(squares.cell) / total(column("cell")) ** 2
    added = when(squares.is_multilabel & added.equals(0), step**2, added)
    own = slopes.shared + coalesce(slopes.direct, 0)
    estimate = _estimate(observed, fill, slopes.centre - slopes.bias, own, added)
    return {**estimate._asdict(), "of_tp": slopes.hit, "of_fp": slopes.alarm, "of_fn": slopes.miss}


def _estimate(observed: Term, fill: Term, centre: Term, slope: Term, added: Term) -> Estimate:
    return Estimate(coalesce(observed, fill), when(observed.is_not_null(), centre), slope, added)


def loss_estimate(loss: Term, fill: Term) -> tuple[Estimate, Term]:
    """The mean of a `Forecast`'s `loss` with the slope of a positive, and the slope of a negative.

    For a row for each distinct `score` with the weights of its `positives` and `negatives`, and
    their squares. The squared slopes add up to the variance that Student's test takes.
    """
    forecast, positives, negatives = Forecast(), column("positives"), column("negatives")
    of_positive, of_negative = (
        substitute(loss, {forecast.actual: constant(actual), forecast.score: column("score")})
        for actual in (1.0, 0.0)
    )
    size = total(positives + negatives)
    mean = total(positives * of_positive + negatives * of_negative) / size
    scarcity = total(column("positives_sq") + column("negatives_sq")) / size**2
    scale = size * sqrt(1 - scarcity)
    # Between the two models, as if one example's loss had differed by the mean loss.
    fallback = (mean * scarcity) ** 2 / 2
    centre = when(scarcity < 1 - 1e-9, mean)
    slope = (of_positive - mean) / scale
    return Estimate(coalesce(mean, fill), centre, slope, ZERO, fallback), (
        of_negative - mean
    ) / scale


def independent() -> dict[str, Term]:
    """The `error` of a difference and its degrees of `freedom`, if examples are independent.

    `variance` comes from the examples, and `added` and `fallback` are summed over both models.
    `welch` sums each sample's squared variance over its size less 1, or is null for a normal test.
    """
    variance = column("variance")
    freedom = clip(variance**2 / column("welch"), 1, MOST_CLUSTERS)
    return {"error": _error(variance + column("added")), "freedom": freedom}


def clustered() -> dict[str, Term]:
    """The same from the columns of `ClusterSums`."""
    between = ClusterSums(*map(column, ClusterSums._fields)).between()
    return {
        "error": _error(between.of_difference(column("added"))),
        "freedom": between.test_freedom,
    }


def _error(variance: Term) -> Term:
    fallback = column("fallback")
    return sqrt(when(variance < fallback * 1e-20, fallback, clip(variance, low=0)))


def difference(level: Level, *, by_student: bool) -> dict[str, Term]:
    """From `baseline_value`, `value`, the `shift` between the centres, and its `error`.

    `span` is the width of the metric's range, if it has one, and `has_interval` is 0 or 1.
    `by_student` takes Student's t wherever `freedom` is not null. `by_slopes` is the p-value.
    """
    delta, span = column("value") - column("baseline_value"), column("span")
    shift, error = when(column("has_interval") > 0, column("shift")), column("error")
    critical, tail = level.z, two_sided_tail(abs(shift) / error)
    if by_student:
        freedom = column("freedom")
        critical = coalesce(student.critical_value(level.confidence, level.z, freedom), critical)
        tail = coalesce(student.two_sided_tail(abs(shift) / error, freedom), tail)
    # The added examples can move the interval off the observed difference, which belongs inside.
    p_value = when(error.is_not_null(), when(shift * delta <= 0, 1, clip(tail, high=1)))
    return {
        "delta": delta,
        "delta_low": clip(clip(shift - critical * error, high=delta), low=-span),
        "delta_high": clip(clip(shift + critical * error, low=delta), high=span),
        "by_slopes": p_value,
    }


def mcnemar() -> Term:
    """The exact test, from the weights `fixed` and `broken` and the sum `changed_sq` of squares."""
    fixed, broken = column("fixed"), column("broken")
    scale = (fixed + broken) / column("changed_sq")
    fewer, more = scale * least(fixed, broken), scale * greatest(fixed, broken)
    return coalesce(clip(2 * at_least(more, fewer, ONE, ONE), high=1), 1)
