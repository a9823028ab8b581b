"""The normal distribution, which neither engine has."""

from cmsql.formula import Number, Term, constant, ln, sqrt, when
from cmsql.formula.term import polynomial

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
}


def critical_value(confidence: Number) -> Term:
    """The z such that the share `confidence` of a standard normal lies between -z and z."""
    half = constant(confidence) / 2
    centre = half * _rational("centre", 0.180625 - half * half)
    return when(half <= 0.425, centre, _rational("tail", sqrt(-ln(0.5 - half)) - 1.6))


def _rational(region: str, x: Term) -> Term:
    numerator, denominator = _QUANTILE_COEFFICIENTS[region]
    return polynomial(numerator, x) / polynomial(denominator, x)
