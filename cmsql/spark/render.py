"""Formulas over one row as Spark columns. None of them can raise, with or without ANSI mode."""

import operator
from collections.abc import Callable, Iterable

from pyspark.sql import Column
from pyspark.sql import functions as F

from cmsql.formula.term import Term, expand, nodes

_OPERATORS: dict[str, Callable[..., Column]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": F.try_divide,
    "nonzero": lambda a: F.nullif(a, F.lit(0.0)),
    "positive": lambda a: F.when(a > 0, a),
    "abs": F.abs,
    "root": F.sqrt,
    "sqrt": lambda a: F.when(a >= 0, F.sqrt(a)),
    "ln": F.ln,
    "exp": F.exp,
    # Spark's own floor gives a 64-bit integer, which cannot hold every double.
    "floor": lambda a: F.rint(a) - (F.rint(a) > a).cast("double"),
    "less": operator.lt,
    "at_most": operator.le,
    "equal": operator.eq,
    "and": operator.and_,
    "or": operator.or_,
    "is_null": F.isnull,
    "is_not_null": F.isnotnull,
    "when": lambda condition, a, b: F.when(condition, a).otherwise(b),
    "coalesce": F.coalesce,
}


def render(terms: Iterable[Term], read: Callable[[str], Column]) -> list[Column]:
    """A column for each of `terms`. `read` gives their inputs, as doubles."""
    roots = list(map(expand, terms))
    done: dict[Term, Column] = {}
    for node in nodes(roots):
        if node.op == "constant":
            done[node] = F.lit(node.value)
        elif node.op == "column":
            done[node] = read(node.value)
        else:
            done[node] = _OPERATORS[node.op](*(done[arg] for arg in node.args))
    return [done[root] for root in roots]
