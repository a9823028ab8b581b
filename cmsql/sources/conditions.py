"""A condition in SQL as a polars filter.

DuckDB can evaluate any condition, batch by batch. Comparisons of a column with constants are also
put in polars' own terms, which is faster and lets it skip row groups. DuckDB still types and
computes those constants.
"""

import operator
import re
from collections.abc import Callable, Collection
from functools import reduce
from typing import Any

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.sources.evaluation import Node, Sql, nodes

HOLDS = "CASE WHEN {} THEN true ELSE false END"

_COMPARISONS: dict[str, Callable[[pl.Expr, Any], pl.Expr]] = {
    "COMPARE_EQUAL": operator.eq,
    "COMPARE_NOTEQUAL": operator.ne,
    "COMPARE_LESSTHAN": operator.lt,
    "COMPARE_GREATERTHAN": operator.gt,
    "COMPARE_LESSTHANOREQUALTO": operator.le,
    "COMPARE_GREATERTHANOREQUALTO": operator.ge,
    "COMPARE_DISTINCT_FROM": pl.Expr.ne_missing,
    "COMPARE_NOT_DISTINCT_FROM": pl.Expr.eq_missing,
}
_CONJUNCTIONS = {"CONJUNCTION_AND": operator.and_, "CONJUNCTION_OR": operator.or_}
_IN_CONSTANTS = (None, "CONSTANT", "CAST", "TYPE", "FUNCTION")


class _ForDuckDBError(Exception):
    """polars might give this part another meaning."""


def split(condition: Sql, columns: Collection[str]) -> tuple[Sql | None, Sql | None]:
    """The terms of `a AND b AND ...` that `columns` alone decide, and the others."""
    known = {name.lower() for name in columns}
    if known.isdisjoint(condition.names):
        return None, condition
    sides: dict[bool, list[str]] = {True: [], False: []}
    for term in map(condition.part, _terms(condition.tree)):
        sides[term.is_plain and term.names <= known].append(f"({term.text})")
    decided, rest = (" AND ".join(texts) for texts in sides.values())
    if not (decided and rest):
        return (condition, None) if decided else (None, condition)
    return Sql(decided, condition.option), Sql(rest, condition.option)


def kept_by(condition: Sql, frame: pl.LazyFrame) -> pl.LazyFrame:
    schema = frame.collect_schema()
    by_duckdb = condition.expression(schema, HOLDS)
    terms, native = _terms(condition.tree), []
    for term in terms:
        try:
            native.append(_Translation(condition, schema).of(term))
        except _ForDuckDBError:
            continue
    frame = frame.filter(native) if native else frame
    if len(native) == len(terms):
        return frame
    # As a column it stays out of the scan, where an error would lose its class.
    return frame.with_columns(_cm_kept=by_duckdb).filter("_cm_kept").drop("_cm_kept")


def _terms(tree: Node) -> list[Node]:
    if tree["type"] != "CONJUNCTION_AND":
        return [tree]
    return [term for child in tree["children"] for term in _terms(child)]


def _like(text: pl.Expr, pattern: str) -> pl.Expr:
    if re.fullmatch(r"[^%_]*%", pattern):
        return text.str.starts_with(pattern[:-1])
    wildcards = {"%": ".*", "_": "."}
    regex = "".join(wildcards.get(letter) or pl.escape_regex(letter) for letter in pattern)
    return text.str.contains(f"(?s)^{regex}$")


def _literals(values: pl.Series) -> list[pl.Expr]:
    stored = values.to_physical()  # Python's datetime would drop nanoseconds.
    return [pl.lit(value, stored.dtype).cast(values.dtype) for value in stored]


class _Translation:
    def __init__(self, condition: Sql, schema: pl.Schema) -> None:
        self.condition, self.schema = condition, schema

    def of(self, node: Node) -> pl.Expr:
        kind, children = node["type"], node.get("children", [])
        if kind in _CONJUNCTIONS:
            return reduce(_CONJUNCTIONS[kind], map(self.of, children))
        if kind == "OPERATOR_NOT":
            return ~self.of(children[0])
        if kind in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL"):
            column = pl.selectors.by_name(self._name(children[0])).as_expr()
            return column.is_null() if kind == "OPERATOR_IS_NULL" else column.is_not_null()
        if kind in _COMPARISONS:
            column, values = self._compared(node["left"], [node["right"]])
            return _COMPARISONS[kind](column, *_literals(values))
        if kind == "COMPARE_BETWEEN":
            column, values = self._compared(node["input"], [node["lower"], node["upper"]])
            lower, upper = _literals(values)
            return column.is_between(lower, upper)
        if kind in ("COMPARE_IN", "COMPARE_NOT_IN"):
            column, values = self._compared(children[0], children[1:])
            is_in = column.is_in(values.implode())
            return is_in if kind == "COMPARE_IN" else ~is_in
        if node.get("function_name") in ("~~", "!~~"):
            # DuckDB 2.0 lists a function's arguments in another form than 1.5.
            subject, pattern = children or [each["expression"] for each in node["arguments"]]
            column, values = self._compared(subject, [pattern])
            if values.dtype == pl.String:
                is_like = _like(column, values[0])
                return is_like if node["function_name"] == "~~" else ~is_like
        if self.schema[name := self._name(node)] == pl.Boolean:
            return pl.selectors.by_name(name).as_expr()
        raise _ForDuckDBError

    def _name(self, node: Node) -> str:
        """The column that `node` is. Of two that differ only in case, DuckDB reads the first."""
        path = [name.lower() for name in node.get("column_names", ())]
        for name in self.schema:
            if [name.lower()] == path:
                return name
        raise _ForDuckDBError

    def _compared(self, subject: Node, constants: list[Node]) -> tuple[pl.Expr, pl.Series]:
        """A column, and constants in its type, if that is the type that DuckDB compares them in."""
        name = self._name(subject)
        column, dtype = pl.selectors.by_name(name).as_expr(), self.schema[name]
        if isinstance(dtype, pl.Enum | pl.Categorical):
            column, dtype = column.cast(pl.String), pl.String()
        is_simple = dtype.is_integer() or dtype in (pl.Float32, pl.Float64, pl.Boolean, pl.String)
        if not (is_simple or dtype in (pl.Date, pl.Datetime)) or any(
            node.get("class") not in _IN_CONSTANTS for node in nodes(constants)
        ):
            raise _ForDuckDBError
        # As the items of a list, the column and the constants get their common type.
        listed = self.condition.part(
            {"class": "OPERATOR", "type": "ARRAY_CONSTRUCTOR", "children": [subject, *constants]}
        )
        one_null = pl.DataFrame(schema={name: dtype}).clear(1)
        try:
            typed = listed.on(one_null, "{}[2:], typeof({}) = typeof([#1])")
        except CmsqlError as error:
            raise _ForDuckDBError from error
        exact = typed.to_series()[0]
        values = exact.cast(dtype, strict=False)
        is_exact = not values.has_nulls() and values.cast(exact.dtype).equals(exact)
        if not (listed.is_plain and typed.item(0, 1) and is_exact):
            raise _ForDuckDBError
        return column, values
