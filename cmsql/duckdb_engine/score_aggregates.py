"""The metrics of scores as aggregate macros. As for labels, each name makes one aggregate call."""

from collections.abc import Iterable, Iterator

from cmsql.catalogue import SCORE, ScoreMetric
from cmsql.catalogue.forecasts import ClassForecast, Forecast
from cmsql.catalogue.missing import MISSING_RATE
from cmsql.catalogue.ranking import Ranks
from cmsql.duckdb_engine.aggregate_macros import WINDOW_ROWS
from cmsql.duckdb_engine.literals import CREATE, heading
from cmsql.duckdb_engine.metric_macros import commented, refusal
from cmsql.duckdb_engine.over_lists import let, over_list, struct
from cmsql.duckdb_engine.render import render
from cmsql.formula import Term, column, constant
from cmsql.formula.term import (
    build,
    is_clipped_above_zero,
    limit_of,
    macro,
    nodes,
    substitute,
)
from cmsql.inference import logistic
from cmsql.options import OPTIONS
from cmsql.request.score_outputs import Request
from cmsql.request.settings import Settings
from cmsql.request.singles import Summed

SIDES = {name: f"_sides['{name}']" for name in ("positives", "negatives")}
OF_CLASSES = ClassForecast(
    score=column("_own"),
    higher=column("len(list_filter(_scores, lambda _other: _other > _own))::DOUBLE"),
    tied=column("len(list_filter(_scores, lambda _other: _other = _own))::DOUBLE"),
    squares=column("list_dot_product(_scores::DOUBLE[], _scores::DOUBLE[])"),
    lowest=column("list_min(_scores)::DOUBLE"),
    highest=column("list_max(_scores)::DOUBLE"),
)


def forecast_steps() -> Iterator[str]:
    """The formulas that of_forecasts.sql calls."""
    yield heading("Steps of single score metrics")
    is_probability = Forecast(score=column("_score")).probability.args[0]
    yield f"{CREATE} _cm_is_within_0_and_1(_score) AS {render(is_probability)};"
    of_logit = logistic.logit_bin(column("_logit"), constant(None))
    step = render(substitute(of_logit, {column("weight"): constant(1)}))
    yield f"{CREATE} _cm_logit_label(_actual, _logit) AS 2 * {step}::INTEGER + _actual::INTEGER;"
    first = over_list(logistic.first_round()._asdict(), "_bins")
    yield f"{CREATE} _cm_first_fit(_bins) AS\n    {first};"
    last = logistic.Round._fields[:3]
    following = over_list(logistic.next_round()._asdict(), "_bins", last)
    yield f"{CREATE} _cm_next_fit(_bins, {', '.join(last)}) AS\n    {following};"


def score_aggregates() -> Iterator[str]:
    yield heading("Single score metrics")
    for metric in SCORE.metrics:
        yield from _rank_macros(metric) if metric.reads == "ranks" else _sum_macros(metric)
        for name in metric.names:
            overloads = [_overload(metric, name, weighted) for weighted in (False, True)]
            yield commented(f"cm_{name}", overloads, metric.help)
    lacks = "_cm_is_incomplete(y_true, y_pred)"
    rates = [
        f"(y_true, y_pred{weight}) AS\n        "
        + let("_share", f"avg(({lacks}{more})::INTEGER)", "_cm_missing_rate(1 - _share, _share)")
        for weight, more in (("", ""), (", weight", " OR _cm_row_weight(weight) IS NULL"))
    ]
    yield commented("cm_missing_rate", rates, MISSING_RATE.help)


def _overload(metric: ScoreMetric, name: str, weighted: bool) -> str:
    defaults = metric.parameters | dict.fromkeys(metric.required, "NULL")
    taken = ["y_true", "score", *["weight"] * weighted]
    taken += [*["positive := NULL"] * (metric.reads != "classes"), "labels := NULL"]
    taken += [f"{key} DOUBLE := {value}" for key, value in defaults.items()]
    taken += [f"calibration_bins := {OPTIONS['calibration_bins'].default}"] * metric.by_band
    passed = "".join(f", {key}" for key in metric.parameters)
    if metric.reads == "ranks":
        score = f"_cm_one_score(score, y_true, positive, labels, '{name}')"
        row = f"'actual': _cm_checked_truth(y_true, positive), 'score': {score}"
        row += ", 'weight': _cm_row_weight(weight)" * weighted
        sides = f"_cm_{'weighted' if weighted else 'plain'}_sides(_rows)"
        body = let("_rows", f"list({{{row}}})", f"_cm_{metric.name}_of({sides}{passed})")
    else:
        body = _summing(metric, name, weighted, passed)
    return f"({', '.join(taken)}) AS\n        _cm_once_typed(labels, {body})"


def _summing(metric: ScoreMetric, name: str, weighted: bool, passed: str) -> str:
    if metric.reads == "classes":
        scores = "_cm_score_list(score, 'score')"
        banded, row = f"list_max({scores})", f"_cm_place_of(y_true, labels), {scores}, '{name}'"
        is_known = f"_cm_is_class_forecast(y_true, len({scores}), labels)"
    else:
        banded = f"_cm_one_score(score, y_true, positive, labels, '{name}')"
        row = f"y_true, {banded}, positive"
        is_known = f"_cm_is_forecast({row}, '{name}')"
    value, weight = f"_cm_{metric.name}_for({row}{passed})", "1e0"
    actual = "_cm_is_positive(y_true, positive)" if metric.reads == "means" else "NULL::BOOLEAN"
    if weighted:
        weight = "_cm_row_weight(weight)"
        is_known = f"CASE WHEN {weight} > 0 THEN {is_known} END"

    def summand(label: str) -> str:
        return f"_cm_summand({is_known}, {label}, {value}, {weight})"

    if metric.by_band:
        label = f"_cm_calibration_band({banded}, calibration_bins)"
        parts = let("_rows", f"list({summand(label)})", "_cm_sums_by_label(_rows)")
    elif _summed(metric).is_fitted:
        label = f"_cm_logit_label({actual}, {value})"
        parts = let("_rows", f"list({summand(label)})", "[_cm_fit_of(_rows)]")
    elif weighted or metric.reads == "means":
        listed = WINDOW_ROWS.format(summand(actual))
        parts = f"[_cm_totals({listed}, {is_known}, {actual}, {value}, {weight})]"
    else:
        return f"avg(CASE WHEN {is_known} THEN {value} END)"
    return f"_cm_{metric.name}_of({parts})"


def _settings(metric: ScoreMetric) -> Settings:
    return Settings(tuple((key, column(key)) for key in metric.parameters))


def _summed(metric: ScoreMetric) -> Summed:
    return Summed.of(metric, _settings(metric))


def _checked(metric: ScoreMetric, body: str) -> str:
    """`body`, or an error for a parameter that the metric cannot take."""
    faults = "".join(refusal(key, key, *limits) for key, limits in metric.ranges.items())
    if metric.required:
        missing = f"_cm_refuse(_cm_say_needs_top_k('{metric.name}'))::DOUBLE"
        faults += f"\n        WHEN top_k IS NULL THEN {missing}"
    return f"CASE{faults}\n        ELSE {body}\n    END" if faults else body


def _sum_macros(metric: ScoreMetric) -> Iterator[str]:
    """Its value for one complete row, and for a group's parts."""
    summed = _summed(metric)
    example = _without_guards(summed.example)
    if metric.reads == "classes":
        value = render(substitute(example, dict(zip(ClassForecast(), OF_CLASSES, strict=True))))
        value = f"coalesce({value}, _cm_fail(_cm_say_not_probabilities(_name)))"
        row = let("_scores", "_given", let("_own", "_scores[_at]::DOUBLE", value))
        body = let("_at", "_place", row)
        inputs = ["_place", "_given", "_name"]
    else:
        read = {
            column("actual"): column("_cm_is_positive(_true, _positive)::DOUBLE"),
            column("within"): column("least(greatest(_score::DOUBLE, 0), 1)"),
        }
        inputs, body = ["_true", "_score", "_positive"], render(substitute(example, read))
    taken = ", ".join([*inputs, *metric.parameters])
    yield f"{CREATE} _cm_{metric.name}_for({taken}) AS\n    {_checked(metric, body)};"
    yield f"{CREATE} _cm_{metric.name}_of(_parts) AS\n    {over_list(summed.value, '_parts')};"


def _without_guards(term: Term) -> Term:
    """For rows without nulls, where `greatest` and `least` clip a value and name it only once."""
    done: dict[Term, Term] = {}
    for node in nodes([term]):
        args = [done[arg] for arg in node.args]
        if limit := limit_of(node):
            done[node] = macro("greatest(...)" if limit == "low" else "least(...)", *args[1:])
        elif node.op == "ln" and is_clipped_above_zero(node.args[0]):
            done[node] = macro("ln(...)", *args)
        else:
            done[node] = build(node.op, *args, value=node.value) if args else node
    return done[term]


def _rank_macros(metric: ScoreMetric) -> Iterator[str]:
    value = _over_sides(Request(metric.name, metric).value(_settings(metric)), metric.parameters)
    taken, body = ", ".join(["_both", *metric.parameters]), let("_sides", "_both", value)
    yield f"{CREATE} _cm_{metric.name}_of({taken}) AS\n    {_checked(metric, body)};"


def _over_sides(value: Term, parameters: Iterable[str]) -> str:
    """Render `value` over a list with each positive's weight and standings."""
    ranks, read, scores = Ranks(), set(nodes([value])), f"{SIDES['positives']}['scores']"
    fields = {ranks.weight.value: f"coalesce({SIDES['positives']}['weights'][_at], 1)"}
    columns, sizes, searches = dict[Term, Term](), {}, {}
    for name, side in SIDES.items():
        above, reached, size = getattr(ranks, name)
        sizes[size] = column(f"_sizes['{name}']")
        if read & {above, reached}:
            columns |= {above: column(f"{name}.above"), reached: column(f"{name}.reached")}
            searches[name] = f"_cm_searches({side}, {scores})"
            fields[name] = f"_cm_standing({side}, _near['{name}'], _own, _at)"
    whole = sizes[ranks.positives.size] + sizes[ranks.negatives.size]
    value = substitute(value, columns | sizes | {ranks.size: whole})
    listed = let("_near", struct(searches), f"[{struct(fields)} FOR _own, _at IN {scores}]")
    body = over_list(value, listed, [*parameters, *(size.value for size in sizes.values())])
    return let("_sizes", struct({n: f"_cm_side_size({side})" for n, side in SIDES.items()}), body)
