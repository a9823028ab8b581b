"""The difference between two models: its interval and its p-value, as formulas.

Each model gives an `Estimate` on each of its cells. An example moves the difference by the gap
between its two slopes, so the variance is the sum of those squared gaps, plus what each model adds.
"""

from collections.abc import Callable
from typing import NamedTuple

from cmsql.catalogue import Counts, Matrix
from cmsql.formula import NULL, Term, clip, column, constant, sqrt, when
from cmsql.inference.normal import two_sided_tail
from cmsql.inference.slopes import BinarySlopes, MatrixSlopes


class Estimate(NamedTuple):
    """One model's metric, as columns on its cells. Only `slope` differs between them."""

    value: Term
    centre: Term = NULL
    """The value with the added examples. Null where the metric has no interval."""
    slope: Term = NULL
    added: Term = NULL
    """The variance that comes from the added examples."""
    fallback: Term = constant(0)
    """The variance to go by if the sample shows none."""


def binary_estimate(value: Term, metric: Callable[[Counts], Term], squares: Counts) -> Estimate:
    """For cells with their group's four counts, and `actual` and `predicted` as 0 or 1."""
    slopes = BinarySlopes.of(metric, squares)
    tp, fp, fn, tn = slopes.by_cell
    actual, predicted = column("actual") > 0, column("predicted") > 0
    slope = when(actual, when(predicted, tp, fn), when(predicted, fp, tn))
    centre = when(metric(Counts.columns()).is_not_null(), slopes.centre)
    return Estimate(value, centre, slope, slopes.variance(Counts(*[constant(0)] * 4)))


def matrix_estimate(value: Term, observed: Term, slopes: MatrixSlopes, squares: Matrix) -> Estimate:
    """For the table that matrix formulas read."""
    centre = when(observed.is_not_null(), slopes.centre)
    return Estimate(value, centre, slopes.of_cell(), slopes.added_variance(squares))


def difference(z: Term) -> dict[str, Term]:
    """From `baseline_value`, `value`, the `shift` between the centres and its `variance`.

    `span` is the width of the metric's range, if it has one.
    """
    delta, shift, span = column("value") - column("baseline_value"), column("shift"), column("span")
    variance, fallback = clip(column("variance"), low=0), column("fallback")
    error = sqrt(when(variance < fallback * 1e-20, fallback, variance))
    # The added examples can move the interval off the observed difference, which belongs inside.
    return {
        "delta": delta,
        "delta_low": clip(clip(shift - z * error, high=delta), low=-span),
        "delta_high": clip(clip(shift + z * error, low=delta), high=span),
        "p_value": when(shift * delta <= 0, 1, clip(two_sided_tail(abs(shift) / error), high=1)),
    }


def mcnemar() -> Term:
    """From the weights `fixed` and `broken`, and the sum `changed_sq` of their squares."""
    gap = abs(column("fixed") - column("broken")) / sqrt(column("changed_sq"))
    return when(gap > 0, two_sided_tail(gap), 1)
