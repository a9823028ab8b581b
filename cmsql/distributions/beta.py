"""The beta distribution, which neither engine has, for a > 0 and b >= 1 of any size.

A point x is held as its distance ln(mean / x) below the mean, which keeps both x and 1 - x precise
at counts of 10^12. The tail beyond it is a Gauss-Laguerre sum, stretched to the density's decay.
"""

import math
from functools import cache
from typing import NamedTuple

from cmsql.formula import Term, constant, exp, ln, sqrt, when
from cmsql.formula.term import atanh, polynomial, tanh

# The nodes of each Halley step: a rough one gets close, and the second gives about nine digits.
QUANTILE_NODES = (3, 10)
# A tail near one half is the hardest to sum.
TAIL_NODES = 16
# Below this, a lower quantile is too small for a double.
SMALLEST_SHAPE = 0.001


class Point(NamedTuple):
    x: Term
    rest: Term
    """1 - x."""

    def moved(self, distance: Term) -> "Point":
        return Point(self.x * exp(-distance), self.rest * exp(self.rise(distance)))

    def rise(self, distance: Term) -> Term:
        """How far ln(1 - x) rises when ln x falls by `distance`, without cancellation."""
        half = tanh(distance / 2)
        return 2 * atanh(self.x * half / (half + self.rest))


def lower_quantile(a: Term, b: Term, tail: Term, z: Term) -> Point:
    """Where the lower tail is `tail`, whose normal deviate is -`z`. Null if as good as 0."""
    a = when(a > SMALLEST_SHAPE, a)
    mean = _mean(a, b)
    distance = z * sqrt(mean.rest / a) + (z * z + 2) / 6 * (1 + mean.x) / a
    for nodes in QUANTILE_NODES:
        log_tail, reach, decay = _lower_tail(a, b, distance, nodes)
        excess = log_tail - ln(tail)
        distance += excess * reach / (1 - excess * (decay * reach - 1) / 2)
    return mean.moved(distance)


def at_least(hits: Term, misses: Term, chance: Term, rest: Term) -> Term:
    """The binomial probability of `hits` or more, at odds of `chance` to `rest`, both above 0."""
    # The sum runs over the tail that lies beyond the mean: this one, or else that of the misses.
    lead = hits * rest - (misses + 1) * chance
    is_upper = lead >= 0
    a, b = when(is_upper, hits, misses + 1), when(is_upper, misses + 1, hits)
    gap = abs(lead) / (when(is_upper, chance, rest) * (a + b))
    distance = when(gap < 1, 2 * atanh(gap / (gap + 2)), ln(1 + gap))
    tail = exp(_lower_tail(a, b, distance, TAIL_NODES)[0])
    return when(is_upper, tail, 1 - tail)


def _mean(a: Term, b: Term) -> Point:
    return Point(a / (a + b), b / (a + b))


def _lower_tail(a: Term, b: Term, distance: Term, nodes: int) -> tuple[Term, Term, Term]:
    """The tail's logarithm, its ratio to the density of ln x, and how fast that density decays."""

    def log_fall(start: Point, by: Term) -> Term:
        return (b - 1) * start.rise(by) - a * by

    mean = _mean(a, b)
    point = mean.moved(distance)
    pull = (b - 1) * point.x / point.rest
    decay = a - pull
    step = 1 / sqrt(decay * decay + 9 * pull / point.rest)
    terms = (weight * exp(log_fall(point, node * step)) for node, weight in _laguerre(nodes))
    reach = step * sum(terms, constant(0))
    at_mean = ln(a / mean.rest / math.tau) / 2 + _stirling(a + b) - _stirling(a) - _stirling(b)
    return at_mean + log_fall(mean, distance) + ln(reach), reach, decay


def _stirling(a: Term) -> Term:
    """What Stirling's formula lacks of ln(gamma(a))."""
    # The series converges seven steps up. The product of (1 - step / (a + 7)) leads back down.
    inverse = 1 / (a + 7)
    series = inverse * polynomial((-1 / 1680, 0, 1 / 1260, 0, -1 / 360, 0, 1 / 12), inverse)
    product = polynomial((720, -1764, 1624, -735, 175, -21, 1), inverse)
    return series + (2 * a + 1) * atanh(3.5 / (a + 3.5)) - 7 - ln(product)


@cache
def _laguerre(count: int) -> list[tuple[float, float]]:
    """Nodes and weights for an integral from 0 to infinity of something that decays like e^-t."""

    def value_and_slope(t: float) -> tuple[float, float]:
        before, value = 0.0, 1.0
        for k in range(count):
            before, value = value, ((2 * k + 1 - t) * value - k * before) / (k + 1)
        return value, count * (value - before) / t

    rule: list[tuple[float, float]] = []
    for _ in range(count):
        t = rule[-1][0] + 0.01 if rule else 0.01
        # Newton's method, with the roots found so far divided out.
        for _ in range(30):
            value, slope = value_and_slope(t)
            t -= value / (slope - value * sum(1 / (t - root) for root, _ in rule))
        rule.append((t, math.exp(t) / (t * slope * slope)))
    # Rounded, so that every platform generates the same SQL.
    return [(round(node, 11), round(weight, 11)) for node, weight in rule]
