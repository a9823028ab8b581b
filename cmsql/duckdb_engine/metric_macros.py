"""The catalogue as SQL: each metric's macros, and the variables that the table macros read."""

import math
from collections.abc import Iterator

from cmsql import catalogue
from cmsql.catalogue import BINARY, CLASS, BinaryMetric, Counts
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
from cmsql.request.families import CRITERIA, DEFAULT_COMPARED, DEFAULT_CRITERIA
from cmsql.request.names import overall_names

ENTRY_TYPE = """STRUCT(
    name VARCHAR, kind VARCHAR, aliases VARCHAR[], "min" DOUBLE, "max" DOUBLE, better VARCHAR,
    parameters VARCHAR[], has_interval BOOLEAN, help VARCHAR, "interval" VARCHAR, scale VARCHAR,
    worst DOUBLE, passed VARCHAR
)"""


def metric_macros() -> Iterator[str]:
    """For each name of each binary metric, its macro over counts and its macro over rows."""
    yield heading("Single metrics")
    for metric in BINARY.metrics:
        for name in metric.names:
            yield _macros(metric, name)


def _macros(metric: BinaryMetric, name: str) -> str:
    # A user's parameter may be named like a keyword.
    keys = {key: f'"{key}"' if metric.own else key for key in metric.parameters}
    declared = "".join(
        f", {keys[key]} DOUBLE := {value}" for key, value in metric.parameters.items()
    )
    passed = "".join(f", {key} := {key}" for key in keys.values())
    if name == metric.name:
        formula = render(metric(Counts.columns(), **{key: column(keys[key]) for key in keys}))
        if faults := "".join(refusal(key, keys[key], *metric.ranges[key]) for key in metric.ranges):
            formula = f"CASE{faults}\n        ELSE {formula}\n    END"
        comment = literal(metric.help)
    else:
        formula = f"cm_{metric.name}_from_counts(tp, fp, fn, tn{passed})"
        comment = literal(f"Another name for {metric.name}. {metric.help}")
    if metric.name in Counts._fields:
        over_counts = f"(tp, fp, fn, tn) AS {metric.name}"
        over_rows = (
            f"\n    (y_true, y_pred, positive := NULL) AS"
            f" cm_counts(y_true, y_pred, positive := positive).{metric.name},"
            f"\n    (y_true, y_pred, weight, positive := NULL) AS"
            f" cm_counts(y_true, y_pred, weight := weight, positive := positive).{metric.name}"
        )
    else:
        # An alias leaves the casts to its metric, which makes it quicker to load.
        counts = ", ".join(count + " DOUBLE" * (name == metric.name) for count in Counts._fields)
        over_counts = f"({counts}{declared}) AS\n    {formula}"
        over_rows = (
            f"(y_true, y_pred, positive := NULL, weight := 1, zero_division := NULL{declared}) AS"
            f"\n    [coalesce(cm_{metric.name}_from_counts(_c.tp, _c.fp, _c.fn, _c.tn{passed}),"
            f" zero_division)\n"
            f"    FOR _c IN [cm_counts(y_true, y_pred, weight := weight, positive := positive)]][1]"
        )
    return (
        f"{CREATE} cm_{name}_from_counts{over_counts};\n"
        f"{CREATE} cm_{name}{over_rows};\n"
        f"COMMENT ON MACRO cm_{name}_from_counts IS {comment};\n"
        f"COMMENT ON MACRO cm_{name} IS {comment};"
    )


def refusal(name: str, value: str, low: float, high: float) -> str:
    """The branch of a CASE that fails on a parameter's value outside its range."""
    tests = [f"{value} < {low}"] if math.isfinite(low) else []
    tests.append(f"{value} > {high}" if math.isfinite(high) else f"NOT isfinite({value})")
    message = f"'cmsql: Parameter ''{name}'' is ', {value}, '. Give {describe_range(low, high)}.'"
    return f"\n        WHEN {' OR '.join(tests)}\n        THEN error(concat({message}))"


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
        "default_compared": DEFAULT_COMPARED,
        "default_criteria": DEFAULT_CRITERIA,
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
    entries = ",\n".join(f"    '{name}': {literal(parts)}" for name, parts in CRITERIA.items())
    yield f"SET VARIABLE _cm_criteria = MAP {{\n{entries}\n}};"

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
