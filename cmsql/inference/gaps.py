"""How far apart a metric is across groups, as formulas."""

from cmsql.distributions.normal import deviate
from cmsql.formula import (
    Term,
    clip,
    coalesce,
    column,
    greatest,
    how_many,
    largest,
    least,
    sqrt,
    total,
    when,
)
from cmsql.inference.intervals import Level


def gaps() -> dict[str, Term]:
    """From the `lowest` and `highest` of `n_groups` values, measured against `top` and `bottom`.

    Those two are the reference's value or, without a reference, the highest and the lowest.
    """
    lowest, highest, top, bottom = map(column, ("lowest", "highest", "top", "bottom"))
    has_two = column("n_groups") > 1
    ratio = least(coalesce(lowest / top, 1), bottom / highest)
    return {
        "difference": when(has_two, greatest(top - lowest, highest - bottom)),
        "ratio": when(has_two & (lowest >= 0), ratio),
    }


def gap_ends(level: Level) -> dict[str, Term]:
    """The intervals of the widest `difference` and the smallest `ratio`.

    For a row for each ordered pair of groups: one's `value`, `low` and `high`, and the same of the
    `other`. A pair's interval is recovered from those two (Zou and Donner, 2008). The widest of
    many gaps overstates the truth, so the end that claims a gap is Bonferroni's over all the pairs.
    The other end need only hold for the pair that truly lies furthest apart.
    """
    (value, fall, rise), (other, other_fall, other_rise) = map(_arms, ("", "other_"))
    tail = (1 - level.confidence) / how_many(value.is_not_null())
    stretch = deviate(1 - tail, tail) / level.z
    least_gap = value - other - stretch * sqrt(fall**2 + other_rise**2)
    most_gap = value - other + sqrt(rise**2 + other_fall**2)
    least_ratio = _least_ratio(other, other_fall, value, rise)
    least_inverse = _least_ratio(value, stretch * fall, other, stretch * other_rise)
    ends = {
        "difference_low": clip(largest(least_gap), low=0),
        "difference_high": largest(most_gap),
        "ratio_low": 0 - largest(0 - least_ratio),
        "ratio_high": 1 / clip(largest(least_inverse), low=1),
    }
    are_known = total(when(most_gap.is_null(), 1)).equals(0)
    return {name: when(are_known, end) for name, end in ends.items()}


def _arms(prefix: str) -> tuple[Term, Term, Term]:
    """A value, and how far its interval reaches down and up."""
    value = column(f"{prefix}value")
    return value, value - column(f"{prefix}low"), column(f"{prefix}high") - value


def _least_ratio(top: Term, fall: Term, bottom: Term, rise: Term) -> Term:
    """The low end of `top / bottom`, if the one may `fall` and the other `rise` that far."""
    room = clip(top**2 - fall**2, low=0)
    return coalesce(room / (top * bottom + sqrt(room * rise**2 + (bottom * fall) ** 2)), 0)
