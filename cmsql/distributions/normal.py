"""The normal distribution, which neither engine has."""

import math
from collections.abc import Sequence

from cmsql.formula import Number, Term, constant, exp, ln, sqrt, when
from cmsql.formula.term import polynomial, quotient, root

# The largest confidence level that `critical_value` covers in full precision.
MAX_CONFIDENCE = 0.9999999999

# Wichura (1988), algorithm AS 241: numerator and denominator, highest power first.
_QUANTILE_COEFFICIENTS = {
    "centre": (
        (
            *(2509.0809287301227, 33430.57558358813, 67265.7709270087),
            *(45921.95393154987, 13731.69376550946, 1971.5909503065513),
            *(133.14166789178438, 3.3871328727963665),
        ),
        (
            *(5226.495278852854, 28729.085735721943, 39307.89580009271),
            *(21213.794301586597, 5394.196021424751, 687.1870074920579),
            *(42.31333070160091, 1.0),
        ),
    ),
    "tail": (
        (
            *(0.0007745450142783414, 0.022723844989269184, 0.2417807251774506),
            *(1.2704582524523684, 3.6478483247632045, 5.769497221460691),
            *(4.630337846156546, 1.4234371107496835),
        ),
        (
            *(1.0507500716444169e-09, 0.0005475938084995345, 0.015198666563616457),
            *(0.14810397642748008, 0.6897673349851, 1.6763848301838038),
            *(2.053191626637759, 1.0),
        ),
    ),
    "far": (
        (
            *(2.0103343992922881e-07, 2.7115555687434876e-05, 0.0012426609473880784),
            *(0.026532189526576124, 0.29656057182850487, 1.7848265399172913),
            *(5.463784911164114, 6.657904643501103),
        ),
        (
            *(2.0442631033899397e-15, 1.421511758316446e-07, 1.8463183175100548e-05),
            *(0.0007868691311456133, 0.014875361290850615, 0.1369298809227358),
            *(0.599832206555888, 1.0),
        ),
    ),
}

# Hart (1968), for the tail over the density's exponential, in the same order.
_TAIL_COEFFICIENTS = (
    (
        *(0.0352624965998911, 0.700383064443688, 6.37396220353165, 33.912866078383),
        *(112.079291497871, 221.213596169931, 220.206867912376),
    ),
    (
        *(0.0883883476483184, 1.75566716318264, 16.064177579207, 86.7807322029461),
        *(296.564248779674, 637.333633378831, 793.826512519948, 440.413735824752),
    ),
)


def deviate(below: Term, above: Term) -> Term:
    """The z that splits a standard normal in the ratio `below` to `above`. Null if either is 0."""
    whole, is_left = below + above, below < above
    half = (below - above) / whole / 2
    depth = root(-ln(when(is_left, below, above) / whole))
    size = when(depth <= 5, _quantile_part("tail", depth - 1.6), _quantile_part("far", depth - 5))
    return when(abs(half) <= 0.425, _central_quantile(half), when(is_left, -1, 1) * size)


def critical_value(confidence: Number) -> Term:
    """The z such that the share `confidence` of a standard normal lies between -z and z."""
    half = constant(confidence) / 2
    tail = _quantile_part("tail", sqrt(-ln(0.5 - half)) - 1.6)
    return when(half <= 0.425, _central_quantile(half), tail)


def two_sided_tail(z: Term) -> Term:
    """The share of a standard normal beyond -z and z, for z >= 0, to eight digits."""
    fraction = z + 1 / (z + 2 / (z + 3 / (z + 4 / (z + 0.65))))
    far = 1 / (fraction * math.sqrt(2 * math.pi))
    return 2 * exp(z * z / -2) * when(z < 7, _rational(_TAIL_COEFFICIENTS, z), far)


def _central_quantile(half: Term) -> Term:
    return half * _quantile_part("centre", 0.180625 - half * half)


def _quantile_part(part: str, x: Term) -> Term:
    return _rational(_QUANTILE_COEFFICIENTS[part], x)


def _rational(coefficients: Sequence[Sequence[float]], x: Term) -> Term:
    numerator, denominator = coefficients
    return quotient(polynomial(numerator, x), polynomial(denominator, x))
