"""A logistic fit of the truth on the score's logit, by Newton's method.

It reads a row for each class and narrow bin of logits, with its `logit`, `actual` and `weight`.
Both fits run side by side: `intercept` and `slope`, and the `shift` that goes with a slope of 1.
"""

from typing import NamedTuple

from cmsql.formula import (
    Term,
    clip,
    coalesce,
    column,
    exp,
    floor,
    greatest,
    largest,
    ln,
    total,
    when,
)

MAX_ROUNDS = 200
TOLERANCE = 1e-16


class Round(NamedTuple):
    """Where the fits stand."""

    intercept: Term
    slope: Term
    shift: Term
    gain: Term
    """What the last round expected to take off the mean loss, doubled."""


def logit_bin(logit_sum: Term, bins: Term) -> Term:
    """The bin of a row whose `weight` times its logit is `logit_sum`. Bins are 1/256 wide, or as
    wide as the middle one of a call's `bins` if that is wider."""
    return floor(logit_sum / column("weight") * clip(coalesce(bins, 1024) / 4, high=256) + 0.5)


def first_round() -> Round:
    """A fit that does not exist starts as null, and stays so."""
    logit, actual, weight = column("logit"), column("actual"), column("weight")
    odds = ln(total(weight * actual) / total(weight * (1 - actual)))

    def overlaps(one: Term, other: Term) -> Term:
        return largest(when(one > 0, logit)) + largest(when(other > 0, -logit)) > 1e-9

    slope = when(overlaps(actual, 1 - actual) & overlaps(1 - actual, actual), 0 * odds)
    return Round(odds, slope, 0 * odds, 1 + 0 * odds)


def next_round() -> Round:
    """For the same rows, each with its group's last `Round`."""
    logit, actual, weight = column("logit"), column("actual"), column("weight")
    intercept, slope, shift, _ = map(column, Round._fields)

    def parts(fitted: Term) -> tuple[Term, Term]:
        probability = 1 / (1 + exp(-clip(fitted, -700, 700)))
        return weight * (actual - probability), weight * probability * (1 - probability)

    gap, spread = parts(intercept + slope * logit)
    centre = total(spread * logit) / total(spread)
    by_slope = (total(gap * logit) - centre * total(gap)) / (
        total(spread * logit**2) - centre * total(spread * logit)
    )
    by_intercept = total(gap) / total(spread) - centre * by_slope
    ends = (abs(by_intercept + by_slope * end) for end in (largest(logit), -largest(-logit)))
    reach = greatest(*ends)
    gain = by_intercept * total(gap) + by_slope * total(gap * logit)

    gap, spread = parts(shift + logit)
    by_shift = total(gap) / total(spread)
    return Round(
        largest(intercept) + by_intercept * _damping(reach),
        largest(slope) + by_slope * _damping(reach),
        largest(shift) + by_shift * _damping(abs(by_shift)),
        (abs(coalesce(gain, 0)) + by_shift * total(gap)) / total(weight),
    )


def _damping(reach: Term) -> Term:
    """The share of a Newton step that is sure to improve a logistic fit, given how far the whole
    step would move a logit. This keeps a badly calibrated model from sending the fit astray."""
    return when(reach < 1e-3, 1, ln(1 + reach) / reach)
