"""The difference between two models: its interval and its p-value, as formulas.

Each model gives an `Estimate` on each of its cells. An example moves the difference by the gap
between its two slopes, so the variance is the sum of those squared gaps, plus what each model adds.
"""

from collections.abc import Callable
from typing import NamedTuple

from cmsql.catalogue import Counts, Matrix
from cmsql.distributions.beta import at_least
from cmsql.distributions.normal import two_sided_tail
from cmsql.formula import Term, clip, coalesce, column, constant, greatest, least, sqrt, when
from cmsql.formula.term import ONE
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
) -> Estimate:
    """For the table that matrix formulas read."""
    observed, added = clip(slopes.observed, *limits), slopes.added_variance(squares)
    return _estimate(observed, fill, slopes.centre - slopes.bias, slopes.of_cell(), added)


def _estimate(observed: Term, fill: Term, centre: Term, slope: Term, added: Term) -> Estimate:
    return Estimate(coalesce(observed, fill), when(observed.is_not_null(), centre), slope, added)


def difference(z: Term) -> dict[str, Term]:
    """From `baseline_value`, `value`, the `shift` between the centres, and its `variance`.

    `added` and `fallback` are summed over both models. `span` is the width of the metric's range,
    if it has one, and `has_interval` is 0 or 1. `by_slopes` is the p-value.
    """
    delta, span = column("value") - column("baseline_value"), column("span")
    shift = when(column("has_interval") > 0, column("shift"))
    variance, fallback = clip(column("variance") + column("added"), low=0), column("fallback")
    error = sqrt(when(variance < fallback * 1e-20, fallback, variance))
    # The added examples can move the interval off the observed difference, which belongs inside.
    p_value = when(shift * delta <= 0, 1, clip(two_sided_tail(abs(shift) / error), high=1))
    return {
        "delta": delta,
        "delta_low": clip(clip(shift - z * error, high=delta), low=-span),
        "delta_high": clip(clip(shift + z * error, low=delta), high=span),
        "by_slopes": p_value,
    }


def mcnemar() -> Term:
    """The exact test, from the weights `fixed` and `broken` and the sum `changed_sq` of squares."""
    fixed, broken = column("fixed"), column("broken")
    scale = (fixed + broken) / column("changed_sq")
    fewer, more = scale * least(fixed, broken), scale * greatest(fixed, broken)
    return coalesce(clip(2 * at_least(more, fewer, ONE, ONE), high=1), 1)
