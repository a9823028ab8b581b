"""The steps that give the table macros their metric columns, rendered from the formulas.

A program is lines of `stage expression AS name`. One program serves every binary metric, through
placeholders in braces that `_cm_fill_in` replaces. A line `uses name` brings in another program,
and the two pass values to each other at fixed stages, so that what metrics share is here once.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain

from cmsql.catalogue import BINARY, MATRIX, SCORE, BinaryMetric, Counts, Matrix
from cmsql.catalogue.averages import AVERAGES
from cmsql.duck.render import render, render_aggregate
from cmsql.formula import Term, column, largest
from cmsql.formula.plan import Layer, plan
from cmsql.formula.term import macro
from cmsql.inference.delong import auc_estimate
from cmsql.inference.differences import binary_estimate, difference, matrix_estimate, mcnemar
from cmsql.inference.gaps import gaps
from cmsql.inference.intervals import PROPORTION_METHODS, Interval, Level, Spread
from cmsql.inference.slopes import MatrixSlopes
from cmsql.outputs.counts import NO_INTERVAL, Binary, Overall, Proportion, as_proportion
from cmsql.outputs.scores import Request
from cmsql.outputs.settings import Settings

# Stages up to the aggregate may use windows.
SLOPES_STAGE, AGGREGATE_STAGE, SPREAD_STAGE, ENDS_STAGE, OUTPUT_STAGE = 25, 50, 60, 98, 99

LEVEL = Level(column("{confidence}"), column("{z}"))
SETTINGS = Settings(
    zero_division=column("{zero_division}"),
    skip_undefined=column("{skip_undefined}"),
    level=LEVEL,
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
    """Each program with its name."""
    return chain(
        _shared_programs(),
        _binary_programs(),
        _matrix_programs(),
        _score_programs(),
        _compare_programs(),
    )


def _shared_programs() -> Iterator[tuple[str, str]]:
    yield "no interval", _ends(NO_INTERVAL)
    for name, method in PROPORTION_METHODS.items():
        if name == method.__name__:
            share, size = _received("share", "size")
            ends = method(share, size, LEVEL)._asdict()
            yield name, _steps(_passed(ends), "m", SPREAD_STAGE + 1, ENDS_STAGE)
    yield "delta", _ends(Spread(*_received(*Spread._fields)).interval(ANY_METRIC.limits, LEVEL))
    observed, centre, variance = Spread.of_matrix(_any_slopes(), Matrix.columns("_sq"))
    spread = _passed(Spread(largest(observed), largest(centre), variance)._asdict())
    yield "matrix spread", _steps(spread, "i", SLOPES_STAGE + 1, SPREAD_STAGE, per_group=True)


def _binary_programs() -> Iterator[tuple[str, str]]:
    yield "binary", program({"": ANY_METRIC.value(SETTINGS)})
    spread = _passed(Spread.of_counts(ANY_METRIC, Counts.columns("_sq"))._asdict())
    yield "delta interval", _steps(spread, "i", AGGREGATE_STAGE + 1, SPREAD_STAGE) + _uses("delta")
    sizes = column("{trials}"), column("{trials_sq}")
    yield "proportion interval", _proportion(Proportion.of(ANY_METRIC(Counts.columns()), *sizes))
    for metric in BINARY.metrics:
        if metric.rises_with and (proportion := as_proportion(metric, SETTINGS)):
            yield interval_program(metric), _proportion(proportion)


def _matrix_programs() -> Iterator[tuple[str, str]]:
    averages = [(name, ANY_METRIC.averaged(name, SETTINGS), True) for name in AVERAGES]
    wholes = [(f"matrix {m.name}", Overall.of(m), m.has_interval) for m in MATRIX.metrics]
    for name, overall, has_interval in averages + wholes:
        yield name, program({"": overall.value(SETTINGS)}, per_group=True)
        if not has_interval:
            continue
        slopes = _passed(overall.slopes(SETTINGS)._asdict())
        yield f"{name} slopes", _steps(slopes, "d", 1, SLOPES_STAGE)
        if overall.is_mean:
            yield f"{name} interval", _proportion(overall.proportion(SETTINGS), per_group=True)
        else:
            yield f"{name} interval", _uses(f"{name} slopes", "matrix spread", "delta")


def _score_programs() -> Iterator[tuple[str, str]]:
    """Their stage 00 holds the measures that they read the sums of."""
    for metric in SCORE.metrics:
        request = Request("{name}", metric)
        parameters = tuple((key, column(f"{{{key}}}")) for key in metric.parameters)
        settings = replace(SETTINGS, parameters=parameters)
        measures = {
            name: f"        00 {render(term)} AS {name}\n"
            for name, term in request.measures(settings).items()
        }
        own = "".join(map(measures.pop, request.measures(replace(settings, level=None))))
        yield f"score {metric.name}", own + program({"": request.value(settings)}, per_group=True)
        if metric.has_interval:
            low, high = request.interval(settings)
            ends = program({"_low": low, "_high": high}, per_group=True, tag="i")
            yield f"score {metric.name} interval", "".join(measures.values()) + ends


def _compare_programs() -> Iterator[tuple[str, str]]:
    binary = binary_estimate(ANY_METRIC, Counts.columns("_sq"), SETTINGS.zero_division)
    yield "binary estimate", program({f"_{part}": term for part, term in binary._asdict().items()})
    squares, limits = Matrix.columns("_sq"), ANY_METRIC.limits
    matrix = matrix_estimate(_any_slopes(), squares, limits, SETTINGS.zero_division)
    parts = {f"_out_{{name}}_{part}": term for part, term in matrix._asdict().items()}
    yield "matrix estimate", _steps(parts, "e", SLOPES_STAGE + 1, AGGREGATE_STAGE - 1)
    auc, of_negative = auc_estimate(SETTINGS.zero_division)
    ranked = {**auc._asdict(), "of_negative": of_negative}
    yield "auc estimate", _steps(ranked, "e", 1, AGGREGATE_STAGE - 1)
    tests = {"difference": difference(LEVEL.z), "mcnemar": {"exact": mcnemar()}, "gaps": gaps()}
    for name, outputs in tests.items():
        yield name, _steps(outputs, name[0], AGGREGATE_STAGE + 1, OUTPUT_STAGE)


def _proportion(proportion: Proportion, *, per_group: bool = False) -> str:
    trials = _passed({"share": proportion.share, "size": proportion.size})
    first = 1 if per_group else AGGREGATE_STAGE + 1
    return (
        _steps(trials, "i", first, SPREAD_STAGE, per_group=per_group)
        + _uses("{interval_method}")
        + _ends(Interval(*map(proportion.convert, _received(*Interval._fields))))
    )


def _ends(interval: Interval) -> str:
    ends = {f"_out_{{name}}_{end}": term for end, term in interval._asdict().items()}
    return _steps(ends, "e", SPREAD_STAGE + 1, OUTPUT_STAGE)


def _any_slopes() -> MatrixSlopes:
    return MatrixSlopes(*_received(*MatrixSlopes._fields))


def _passed(values: Mapping[str, Term]) -> Layer:
    return {f"_{{name}}_{name}": term for name, term in values.items()}


def _received(*names: str) -> list[Term]:
    return [column(f"_{{name}}_{name}") for name in names]


def _uses(*names: str) -> str:
    return "".join(f"        uses {name}\n" for name in names)


def program(outputs: Mapping[str, Term], *, per_group: bool = False, tag: str = "") -> str:
    """The steps for `outputs`, whose keys are suffixes to the metric's name.

    `tag` keeps the steps' names apart from those of the metric's other programs.
    """
    named = {f"_out_{{name}}{suffix}": term for suffix, term in outputs.items()}
    first = 1 if per_group else AGGREGATE_STAGE + 1
    return _steps(named, tag, first, OUTPUT_STAGE, per_group=per_group)


def _steps(outputs: Layer, tag: str, first: int, last: int, *, per_group: bool = False) -> str:
    """Start at the stage `first`, and give `outputs` at the stage `last`."""
    steps = plan(outputs, per_group=per_group, prefix="_{name}_" + tag)
    stages = dict(enumerate(steps.row_layers, start=first))
    if per_group:
        assert max(stages, default=0) < AGGREGATE_STAGE
        stages |= enumerate([steps.aggregates, *steps.group_layers], start=AGGREGATE_STAGE)
    assert max(stages, default=0) < last
    return "".join(
        f"        {stage:02} {(render_aggregate if stage == AGGREGATE_STAGE else render)(term)}"
        f" AS {name}\n"
        for stage, layer in (stages | {last: steps.outputs}).items()
        for name, term in layer.items()
    )
