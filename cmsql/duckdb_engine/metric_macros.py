"""The catalogue as SQL: each metric's macros, and the variables that the table macros read."""

import math
from collections.abc import Iterator

from cmsql import catalogue
from cmsql.catalogue import BINARY, CLASS, BinaryMetric, Counts, MatrixMetric
from cmsql.catalogue.listing import Listed, listing
from cmsql.catalogue.registry import SHELVES, describe_range, parameter_ranges
from cmsql.distributions.normal import MAX_CONFIDENCE
from cmsql.duckdb_engine.literals import CREATE, heading, literal
from cmsql.duckdb_engine.programs import (
    interval_program,
    programs,
    scale_program,
    weighted_programs,
)
from cmsql.duckdb_engine.render import render
from cmsql.formula import column
from cmsql.inference.intervals import PROPORTION_METHODS
from cmsql.options import DEFAULT_CONFIDENCE
from cmsql.request.names import overall_names
from cmsql.request.singles import Single

ENTRY_TYPE = """STRUCT(
    name VARCHAR, kind VARCHAR, aliases VARCHAR[], "min" DOUBLE, "max" DOUBLE, better VARCHAR,
    parameters VARCHAR[], has_interval BOOLEAN, help VARCHAR, "interval" VARCHAR, scale VARCHAR,
    worst DOUBLE, passed VARCHAR
)"""


def metric_macros() -> Iterator[str]:
    yield heading("Binary metrics from their counts")
    for metric in BINARY.metrics:
        yield from _from_counts(metric)


def _from_counts(metric: BinaryMetric) -> Iterator[str]:
    """Its formula under each name, over four numbers or a struct of them."""
    declared, passed = parameters_sql(metric)
    # A count keeps its type, and an alias leaves the casts to its metric: that loads faster.
    cast = "" if metric.name in Counts._fields else " DOUBLE"
    typed, plain = (", ".join(count + kind for count in Counts._fields) for kind in (cast, ""))
    struct = f"counts::STRUCT({typed})" if cast else "counts"
    of_struct = _formula(metric, Counts(*(column(f"_c['{count}']") for count in Counts._fields)))
    own = [
        f"({typed}{declared}) AS {_formula(metric, Counts.columns())}",
        f"(counts{declared}) AS [{of_struct} FOR _c IN [{struct}]][1]",
    ]
    delegated = [
        f"({counts}{declared}) AS cm_{metric.name}_from_counts({counts}{passed})"
        for counts in (plain, "counts")
    ]
    for name in metric.names:
        overloads = own if name == metric.name else delegated
        yield commented(f"cm_{name}_from_counts", overloads, Single(name, metric, None).help)


def _formula(metric: BinaryMetric, counts: Counts) -> str:
    formula = render(metric(counts, **{key: column(f'"{key}"') for key in metric.parameters}))
    faults = "".join(refusal(key, f'"{key}"', *ends) for key, ends in metric.ranges.items())
    return f"CASE{faults}\n        ELSE {formula}\n    END" if faults else formula


def refusal(name: str, value: str, low: float, high: float) -> str:
    """The branch of a CASE that fails on a parameter's value outside its range."""
    tests = [f"{value} < {low}"] if math.isfinite(low) else []
    tests.append(f"{value} > {high}" if math.isfinite(high) else f"NOT isfinite({value})")
    message = f"'Parameter ''{name}'' is ', {value}, '. Give {describe_range(low, high)}.'"
    return (
        f"\n        WHEN {' OR '.join(tests)}\n        THEN _cm_refuse(concat({message}))::DOUBLE"
    )


def commented(name: str, overloads: list[str], comment: str) -> str:
    bodies = ",".join(f"\n    {overload}" for overload in overloads)
    return f"{CREATE} {name}{bodies};\nCOMMENT ON MACRO {name} IS {literal(comment)};"


def parameters_sql(metric: BinaryMetric | MatrixMetric) -> tuple[str, str]:
    """How a macro declares the metric's parameters, and how it passes them on."""
    # Quoted, since a user's parameter may be named like a keyword.
    declared = (f', "{key}" DOUBLE := {value}' for key, value in metric.parameters.items())
    return "".join(declared), "".join(f', "{key}" := "{key}"' for key in metric.parameters)


def variables() -> Iterator[str]:
    """What the table macros know about metrics. A variable is read faster than a macro expands."""
    yield heading("The catalogue")
    entries = ",\n".join(f"    ({', '.join(map(literal, _entry(row)))})" for row in listing())
    yield f"SET VARIABLE _cm_catalogue = [\n{entries}\n]::{ENTRY_TYPE}[];"
    for kind in dict.fromkeys(row.kind for row in listing()):
        yield (
            f"SET VARIABLE _cm_{kind} = map_from_entries(flatten([\n"
            f"    [(_name, _metric) FOR _name IN [_metric.name] || _metric.aliases]\n"
            f"    FOR _metric IN getvariable('_cm_catalogue') IF _metric.kind = '{kind}'\n]));"
        )
    constants: dict[str, object] = {
        "all_binary": [metric.name for metric in BINARY.metrics],
        "all_class": [metric.name for metric in CLASS.metrics],
        "all_overall": overall_names(),
        "interval_methods": list(PROPORTION_METHODS),
        "max_confidence": MAX_CONFIDENCE,
        "default_confidence": DEFAULT_CONFIDENCE,
        "default_binary": catalogue.DEFAULT_BINARY,
        "default_overall": catalogue.DEFAULT_OVERALL,
        "default_multilabel": catalogue.DEFAULT_MULTILABEL,
        "default_multilabel_examples": catalogue.DEFAULT_MULTILABEL_EXAMPLES,
    }
    yield "\n".join(
        f"SET VARIABLE _cm_{name} = {literal(value)};" for name, value in constants.items()
    )
    ranges = parameter_ranges(metric for shelf in SHELVES.values() for metric in shelf.metrics)
    entries = ",\n".join(
        f"    '{name}': {{'low': '{low}'::DOUBLE, 'high': '{high}'::DOUBLE,"
        f" 'wanted': '{describe_range(low, high)}'}}"
        for name, (low, high) in ranges.items()
    )
    yield f"SET VARIABLE _cm_parameters = MAP {{\n{entries}\n}};"

    yield heading("Programs: the steps that compute a metric column, by stage")
    for variable, listed in (("programs", programs()), ("weighted_programs", weighted_programs())):
        entries = ",\n".join(f"    '{name}': $$\n{steps}    $$" for name, steps in listed)
        yield f"SET VARIABLE _cm_{variable} = MAP {{\n{entries}\n}};"


def _entry(row: Listed) -> tuple[object, ...]:
    scale = scale_program(row.min, row.max)
    if row.kind != "binary":
        return (*row, f"{row.kind} {row.name} interval", scale, None, None)
    metric = BINARY.by_name[row.name]
    passed = "".join(f'"{key}"' for key in metric.parameters)
    return (*row, interval_program(metric), scale, metric.worst.value, passed)
