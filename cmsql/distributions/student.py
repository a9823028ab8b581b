"""Student's t distribution, which neither engine has, for any real `freedom` of at least 1."""

import math

from cmsql.distributions import normal
from cmsql.formula import Term, constant, exp, ln, when
from cmsql.formula.term import atanh, polynomial, quotient, root, tanh

# Hill's expansion needs many degrees of freedom. Each exact step of a recurrence gains it two.
STEPS = 6


def two_sided_tail(t: Term, freedom: Term) -> Term:
    """The share of the distribution beyond -t and t, to seven digits."""
    ratio = quotient(t * t, freedom)
    near, depth = quotient(1, 1 + ratio), _ln_of_one_plus(ratio)
    steps, power = constant(0), constant(1)
    for step in range(STEPS):
        steps = (steps + power) * (1 + quotient(1, freedom + (2 * step + 1)))
        power *= near
    scale = exp(freedom * depth / -2) * root(ratio * near) * _height(freedom + 2 * STEPS)
    return scale * steps + normal.two_sided_tail(_as_normal(depth, freedom + 2 * STEPS))


def critical_value(confidence: Term, z: Term, freedom: Term) -> Term:
    """The t that stands in for the normal critical value `z`: Hill (1970), algorithm 396.

    It has five digits at levels from 0.8, and two at 0.5.
    """
    a = quotient(1, freedom - 0.5)
    b = quotient(48, a * a)
    c = polynomial((431.25, 0, 0, -98, -16, 96.36), a)
    d = quotient(freedom + 1, (freedom + 2) * _height(freedom + 2))

    c += when(freedom < 5, 0.3 * (freedom - 4.5) * (0.6 - z), 0)
    c += b + (((0.05 * d * z + 5) * z - 7) * z + 2) * z
    bend = quotient(polynomial((0.4, 6.3, 36, 94.5), z * z), c) - z * z - 3
    half = tanh(a * (z * (1 + quotient(bend, b))) ** 2 / 2)
    central = 2 * half / (1 - half)

    y = exp(quotient(2 * ln(d * (1 - confidence)), freedom))
    first = 1 / (((freedom + 6) / (freedom * y) - 0.089 * d - 0.822) * (freedom + 2) * 3)
    far = ((first + quotient(0.5, freedom + 4)) * y - 1) * quotient(
        freedom + 1, freedom + 2
    ) + 1 / y
    return root(freedom * when(y > 0.05 + a, central, far))


def _height(freedom: Term) -> Term:
    """gamma(a + 1/2) / gamma(a + 1) / sqrt(pi) for a = `freedom` / 2, by Stirling's series."""
    inverse = quotient(2, freedom + 0.5)
    series = polynomial((-61 / 49152, 5 / 2048, -1 / 64, 0), inverse * inverse)
    return exp(series) * root(inverse / math.pi)


def _as_normal(depth: Term, freedom: Term) -> Term:
    """The z with the same tail, from `depth` = ln(1 + t² / freedom): Hill (1970), algorithm 395."""
    y, b = (freedom - 0.5) * depth, 48 * (freedom - 0.5) ** 2
    bend = quotient(polynomial((-0.4, -3.3, -24, -85.5), y), 0.8 * y * y + 100 + b) + y + 3
    return root(y) * (1 + quotient(bend, b))


def _ln_of_one_plus(x: Term) -> Term:
    """Without losing a small `x` to rounding."""
    return when(x < 1, 2 * atanh(quotient(x, x + 2)), ln(1 + x))
