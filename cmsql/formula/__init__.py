"""The words that formulas are written in."""

from cmsql.formula.term import (
    NULL,
    Number,
    Term,
    clip,
    coalesce,
    column,
    constant,
    exp,
    greatest,
    largest,
    least,
    ln,
    running,
    sqrt,
    total,
    when,
)

__all__ = [
    "NULL",
    "Number",
    "Term",
    "clip",
    "coalesce",
    "column",
    "constant",
    "exp",
    "greatest",
    "largest",
    "least",
    "ln",
    "running",
    "sqrt",
    "total",
    "when",
]
