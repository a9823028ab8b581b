"""Metrics that users define. Once checked, they join the catalogue and work like its own."""

import inspect
import itertools
import math
import re
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, Unpack, overload

from cmsql.catalogue import BINARY, BinaryMetric, Counts
from cmsql.catalogue.averages import AVERAGES
from cmsql.catalogue.registry import ANY, SHELVES, Facts
from cmsql.errors import CmsqlError, unknown
from cmsql.formula import Term, column, constant
from cmsql.formula.term import WINDOWS, nodes, refuses_equality
from cmsql.polars_engine.aggregates.of_labels import SingleMetric
from cmsql.request.singles import Single

Formula = Callable[..., Term]

WELL_FORMED = re.compile(r"[a-z][a-z0-9_]*")
# Words with another meaning in a call, and the columns of results and of the steps toward them.
TAKEN = re.compile(
    r"all|counts|n|n_missing|support|label|threshold|slice|period|y_true|y_pred|score|weight"
    r"|position|part|cell|agrees|examples|correct|multilabel|merit|key_\d+|example_(tp|fp|fn|tn)"
)
TAKEN_ENDINGS = tuple(f"_{end}" for end in ("low", "high", "sq", "from_counts", *AVERAGES))
SINGLE_ARGUMENTS = (
    *Counts._fields,
    "y_true",
    "y_pred",
    "positive",
    "weight",
    "zero_division",
    "average",
    "labels",
    "counts",
)
CONDITIONS = {"less", "at_most", "equal", "and", "or", "is_null", "is_not_null"}
ROUNDING = 1e-9


class OwnMetric(SingleMetric):
    """What `metric` returns: a single metric like `cmsql.f1`."""

    def forget(self) -> None:
        """Take the metric out of the catalogue. Connections keep the macros that they have."""
        BINARY.remove(self.metric)


@overload
def metric(formula: Formula, /, **facts: Unpack[Facts]) -> OwnMetric: ...


@overload
def metric(**facts: Unpack[Facts]) -> Callable[[Formula], OwnMetric]: ...


def metric(
    formula: Formula | None = None, /, **facts: Unpack[Facts]
) -> OwnMetric | Callable[[Formula], OwnMetric]:
    """Define a metric of the four counts `c.tp`, `c.fp`, `c.fn` and `c.tn`.

    The result is a polars expression like `cmsql.f1`. Its name works in every table function, with
    averages and intervals, and `install` and `sql` include its macros. Defining it again replaces
    it. Further arguments of the function are its parameters, and its docstring is its help.

    `bounds` and `better` ("higher" or "lower") shape its intervals and averages; `aliases` gives
    it more names; `ranges` limits its parameters; `interval=False` makes its intervals null.

    >>> import polars as pl
    >>> @metric(bounds=(0, math.inf), better="lower")
    ... def alarms_per_find(c):
    ...     return c.predicted_positives / c.tp
    >>> pl.DataFrame({"y_true": [1, 0, 0], "y_pred": [1, 1, 1]}).select(alarms_per_find()).item()
    3.0
    >>> alarms_per_find.forget()
    """
    for fact in facts.keys() - Facts.__annotations__:
        raise unknown("option", fact, Facts.__annotations__)
    if isinstance(alias := facts.get("aliases"), str):
        facts["aliases"] = (alias,)

    def define(formula: Formula) -> OwnMetric:
        if not inspect.isfunction(formula):
            raise CmsqlError(
                "metric was given {formula!r}. Put @cmsql.metric above a function.", formula=formula
            )
        entry = BinaryMetric(formula, own=True, **facts)
        for check in (_check_names, _check_parameters, _check_formula, _check_facts):
            check(entry)
        single = OwnMetric(Single(entry.name, entry, None))
        if entry.name in BINARY.by_name:
            BINARY.remove(BINARY.by_name[entry.name])
        BINARY.add(entry)
        return single

    return define if formula is None else define(formula)


def _check_names(entry: BinaryMetric) -> None:
    for name in entry.names:
        if not WELL_FORMED.fullmatch(name):
            raise CmsqlError(
                "{name!r} cannot name a metric. Use lower-case letters, digits and underscores, "
                "and start with a letter.",
                name=name,
            )
        if TAKEN.fullmatch(name) or name.endswith(TAKEN_ENDINGS):
            raise CmsqlError(
                "{name!r} would clash with a name of cmsql's. Choose another name.", name=name
            )
        for shelf in SHELVES.values():
            other = shelf.by_name.get(name)
            if other and not (other.own and other.name == entry.name):
                whose = f"your metric {other.name!r}" if other.own else "a built-in metric"
                raise CmsqlError(
                    "{name!r} is a name of {whose}. Choose another name.", name=name, whose=whose
                )


def _check_parameters(entry: BinaryMetric) -> None:
    arguments = list(inspect.signature(entry.formula).parameters)
    if not arguments or set(arguments) & set(Counts._fields):
        raise CmsqlError(
            "{name} must take the counts as one argument: write def {name}(c), and read c.tp, "
            "c.fp, c.fn and c.tn.",
            name=entry.name,
        )
    for name, default in entry.parameters.items():
        if not WELL_FORMED.fullmatch(name) or name in (*SINGLE_ARGUMENTS, "self"):
            raise CmsqlError(
                "{name!r} cannot name a parameter. Choose another, in lower case.", name=name
            )
        if not _is_number(default) or not math.isfinite(default):
            raise CmsqlError(
                "Parameter {name!r} of {metric} needs a finite number as its default, such as "
                "{name}=1.",
                name=name,
                metric=entry.name,
            )
    for name, allowed in entry.ranges.items():
        if name not in entry.parameters:
            raise unknown("parameter", name, entry.parameters)
        if not _is_range(allowed) or not allowed[0] <= entry.parameters[name] <= allowed[1]:
            raise CmsqlError(
                "The range of {name!r} is {allowed!r}. Give (low, high) around its default.",
                name=name,
                allowed=allowed,
            )


def _check_formula(entry: BinaryMetric) -> None:
    """Run it on columns, as SQL will, so that Python's own branching shows up now."""
    counts, parameters = Counts.columns(), {name: column(name) for name in entry.parameters}
    token = refuses_equality.set(True)
    try:
        result = entry.formula(counts, **parameters)
    except TypeError as error:
        raise CmsqlError(
            "{name} is not a formula: {error}\nIt runs once, on columns, so it cannot use if, "
            "and, or, min, max, math or numpy. cmsql.formula has when, least, greatest, sqrt, "
            "ln and exp.",
            name=entry.name,
            error=error,
        ) from error
    finally:
        refuses_equality.reset(token)
    if not isinstance(result, Term) or _is_condition(result):
        raise CmsqlError("{name} must return a number computed from the counts.", name=entry.name)
    known = {*counts, *parameters.values()}
    for node in nodes([result]):
        if node.op in WINDOWS or (node.op == "column" and node not in known):
            raise CmsqlError(
                "{name} can read only its four counts and its parameters.", name=entry.name
            )
        if node.op == "constant" and not math.isfinite(node.value or 0):
            raise CmsqlError(
                "{name} has the number {value}. Use None for undefined.",
                name=entry.name,
                value=node.value,
            )
        for index, arg in enumerate(node.args):
            if _is_condition(arg) != (node.op in ("and", "or") or (node.op, index) == ("when", 0)):
                raise CmsqlError(
                    "{name} mixes up conditions and numbers. Make a condition with x > 0, and a "
                    "number with when(condition, 1, 0).",
                    name=entry.name,
                )


def _is_condition(term: Term) -> bool:
    return term.op in CONDITIONS or isinstance(term.value, bool)


def _check_facts(entry: BinaryMetric) -> None:
    if entry.better not in ("higher", "lower", None):
        raise CmsqlError("better is {better!r}. Give 'higher' or 'lower'.", better=entry.better)
    if not _is_range(entry.bounds):
        raise CmsqlError(
            "bounds is {bounds!r}. Give (low, high), such as (0, math.inf).", bounds=entry.bounds
        )
    # Averages and intervals are held within the bounds, so wrong ones would give wrong results.
    low, high = entry.bounds
    tried = itertools.product(_tried_parameters(entry), itertools.product((0, 1, 20), repeat=4))
    for given, counts in tried:
        value = entry(Counts(*map(constant, counts)), **given).value
        if value is not None and not low - ROUNDING <= value <= high + ROUNDING:
            setting = "".join(f" and {name} is {number:g}" for name, number in given.items())
            mend = "Limit the parameter with ranges, or widen them" if given else "Widen them"
            raise CmsqlError(
                "{name} is {value:g} where tp, fp, fn, tn are {counts}{setting}, outside its "
                "bounds {bounds}. {mend}, or leave them out.",
                name=entry.name,
                value=value,
                counts=counts,
                setting=setting,
                bounds=entry.bounds,
                mend=mend,
            )


def _tried_parameters(entry: BinaryMetric) -> Iterator[dict[str, float]]:
    """The defaults, and each parameter at a tenth and ten times its own, within its range."""
    yield {}
    for name, default in entry.parameters.items():
        low, high = entry.ranges.get(name, ANY)
        for value in (default / 10, (default or 1) * 10):
            yield {name: min(max(value, low), high)}


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_range(ends: Any) -> bool:
    is_pair = isinstance(ends, tuple | list) and len(ends) == 2
    return is_pair and all(map(_is_number, ends)) and ends[0] < ends[1]
