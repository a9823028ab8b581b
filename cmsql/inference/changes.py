"""The change in a metric between two samples, split among their segments, as formulas.

Each sample is a confusion matrix in shares of its total. Along the straight path from one to the
other, a cell's slope says how fast the metric moves with that cell's share. The mean slopes make
the change a sum over cells, and so over segments, which Kitagawa's (1955) rule splits in two.
"""

import math

from cmsql.formula import Term, coalesce, column, exp, largest, total, when

# Slopes are taken after two examples are added. This light, they only keep the slopes defined.
ADDED_WEIGHT = 1e-15
# The path has a point at each whole `step` from -STEPS to STEPS.
STEPS = 10


def path() -> dict[str, Term]:
    """A cell's `weight` at a `step` of the path from its share `before` to its share `after`, and
    the `width` of that step. This is the tanh-sinh rule, whose points crowd towards the ends, where
    a slope may be steep."""
    rising, falling = exp(column("step") / 4), exp(column("step") / -4)
    along, left = (1 / (1 + exp(sign * math.pi / 2 * (rising - falling))) for sign in (-1, 1))
    return {
        "weight": left * column("before") + along * column("after"),
        "width": along * left * (rising + falling),
    }


def parts() -> dict[str, Term]:
    """For a row for each segment, with its `baseline_share` and `share` of the examples, the sums
    `baseline_moved` and `moved` of its cells' shares times their mean slopes, and the `delta` of
    the whole group."""
    before, after, delta = column("baseline_share"), column("share"), column("delta")
    was, now = column("baseline_moved") / before, column("moved") / after
    # A segment that appears or vanishes has the same rates on both sides: it is all mix.
    was, now = coalesce(was, now, 0), coalesce(now, was, 0)
    whole = total(column("baseline_moved") + column("moved")) / 2
    mix = (after - before) * ((was + now) / 2 - whole)
    rate = (before + after) / 2 * (now - was)
    # What the path's few points leave over is shared by size, so that a part of 0 stays 0.
    left_over = coalesce((largest(delta) - total(mix + rate)) / total(abs(mix) + abs(rate)), 0)
    mix, rate = (when(delta.is_not_null(), part + abs(part) * left_over) for part in (mix, rate))
    return {"mix": mix, "rate": rate, "contribution": mix + rate}
