"""The steps that give the table macros their metric columns, rendered from the formulas.

A program is lines of `stage expression AS name`. One program serves every binary metric, through
placeholders in braces that `_cm_fill_in` replaces.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from cmsql.catalogue import BINARY, MATRIX, BinaryMetric, Counts
from cmsql.catalogue.averages import AVERAGES
from cmsql.duck.render import render, render_aggregate
from cmsql.formula import Term, column
from cmsql.formula.plan import plan
from cmsql.formula.term import macro
from cmsql.inference.intervals import PROPORTION_METHODS, Interval, Level
from cmsql.outputs import NO_INTERVAL, Binary, Overall, Settings, binary_interval

AGGREGATE_STAGE, OUTPUT_STAGE = 50, 99

SETTINGS = Settings(
    zero_division=column("{zero_division}"),
    skip_undefined=column("{skip_undefined}"),
    level=Level(column("{confidence}"), column("{z}")),
    squares="_sq",
)
ANY_METRIC = Binary(
    lambda *counts: macro("{metric}(...{parameters})", *counts),
    limits=(column("{min}"), column("{max}")),
    worst=column("{worst}"),
)


def interval_program(metric: BinaryMetric) -> str:
    """The name of the program for a binary metric's interval."""
    if metric.rises_with:
        return f"{metric.name} interval"
    return "proportion interval" if metric.trials else "delta interval"


def programs() -> Iterator[tuple[str, str]]:
    """Each program with its name. Where the interval method matters, the name ends with it."""
    yield "binary", program({"": ANY_METRIC.value(SETTINGS)})
    yield "no interval", _interval(NO_INTERVAL)
    yield "delta interval", _interval(ANY_METRIC.delta_interval(SETTINGS))
    for method in PROPORTION_METHODS:
        settings = replace(SETTINGS, interval_method=method)
        share, sizes = ANY_METRIC(Counts.columns()), (column("{trials}"), column("{trials_sq}"))
        yield f"proportion interval {method}", _interval(settings.proportion(share, *sizes))
        for metric in BINARY.metrics:
            if metric.rises_with:
                name = f"{interval_program(metric)} {method}"
                yield name, _interval(binary_interval(metric, settings))
    for average in AVERAGES:
        yield from _overall(average, ANY_METRIC.averaged(average, SETTINGS), has_interval=True)
    for whole in MATRIX.metrics:
        yield from _overall(f"matrix {whole.name}", Overall.of(whole), whole.has_interval)


def _overall(name: str, overall: Overall, has_interval: bool) -> Iterator[tuple[str, str]]:
    yield name, program({"": overall.value(SETTINGS)}, per_group=True)
    if has_interval and overall.is_mean:
        for method in PROPORTION_METHODS:
            interval = overall.interval(replace(SETTINGS, interval_method=method))
            yield f"{name} interval {method}", _interval(interval, per_group=True)
    elif has_interval:
        yield f"{name} interval", _interval(overall.interval(SETTINGS), per_group=True)


def _interval(interval: Interval, *, per_group: bool = False) -> str:
    return program({"_low": interval.low, "_high": interval.high}, per_group=per_group, tag="i")


def program(outputs: Mapping[str, Term], *, per_group: bool = False, tag: str = "") -> str:
    """The steps for `outputs`, whose keys are suffixes to the metric's name.

    `tag` keeps the steps' names apart from those of the metric's other programs.
    """
    steps = plan(outputs, per_group=per_group, prefix="_{name}_" + tag)
    lines = [
        f"{stage:02} {render(term)} AS {name}"
        for stage, layer in enumerate(
            steps.row_layers, start=1 if per_group else AGGREGATE_STAGE + 1
        )
        for name, term in layer.items()
    ]
    lines += [
        f"{AGGREGATE_STAGE} {render_aggregate(term)} AS {name}"
        for name, term in steps.aggregates.items()
    ]
    lines += [
        f"{stage} {render(term)} AS {name}"
        for stage, layer in enumerate(steps.group_layers, start=AGGREGATE_STAGE + 1)
        for name, term in layer.items()
    ]
    lines += [
        f"{OUTPUT_STAGE} {render(term)} AS _out_{{name}}{suffix}"
        for suffix, term in steps.outputs.items()
    ]
    return "".join(f"        {line}\n" for line in lines)
