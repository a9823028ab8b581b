"""The score metrics as SQL: their macros over rows, and what the table macros know of them."""

from collections.abc import Iterator

from cmsql.catalogue import SCORE, ScoreMetric
from cmsql.catalogue.ranking import Ranks, roc_auc
from cmsql.duckdb_engine.metric_macros import CREATE, heading, literal, refusal
from cmsql.duckdb_engine.render import render
from cmsql.formula import Term, column
from cmsql.formula.term import WINDOWS, macro, nodes, substitute
from cmsql.messages.scores import NOT_PROBABILITIES
from cmsql.request.score_outputs import (
    AVERAGES,
    DEFAULTS,
    MAX_BINS,
    STORED_MEANS,
    Request,
    bin_start,
    every_name,
)
from cmsql.request.settings import Settings

SCORE_SQL = "_cm_number(score, 'score')"
WEIGHT_SQL = "_cm_weight(_cm_number(weight, 'weight'), 'weight')"
SIDES = {"positives": "_sides[1]", "negatives": "_sides[2]"}


def score_macros() -> Iterator[str]:
    yield heading("Single score metrics")
    for metric in SCORE.metrics:
        if metric.has_single_form:
            yield _formula_macro(metric)
            yield from (_row_macro(metric, name) for name in metric.names)

    start = bin_start(column("_score"), column("_bins"), column("_splitter"))
    yield f"{CREATE} _cm_bin_start(_score, _bins, _splitter) AS\n    {render(start)};"
    facts = {
        name: f"{{'metric': '{m.name}', 'reads': '{m.reads}', 'by_band': {literal(m.by_band)}}}"
        for name, m in SCORE.by_name.items()
    }
    variables = {
        "score_facts": _map(facts),
        "all_score": _map({task: literal(every_name(task)) for task in DEFAULTS}),
        "score_defaults": _map({task: literal(names) for task, names in DEFAULTS.items()}),
        "auc_names": literal(f"^({'|'.join(roc_auc.names)})(|_{'|_'.join(AVERAGES)})$"),
        "stored_means": literal(STORED_MEANS[:3]),
        "stored_moments": literal(STORED_MEANS[3:]),
        "not_probabilities": literal(NOT_PROBABILITIES.format(name="{}")),
        "max_bins": literal(MAX_BINS),
    }
    yield "\n".join(f"SET VARIABLE _cm_{name} = {value};" for name, value in variables.items())


def _map(entries: dict[str, str]) -> str:
    return "MAP {\n" + ",\n".join(f"    '{key}': {sql}" for key, sql in entries.items()) + "\n}"


def _formula_macro(metric: ScoreMetric) -> str:
    """A rank metric over a group's two sides, or a forecast metric's value for one example."""
    request = Request(metric.name, metric)
    settings = Settings(tuple((key, column(key)) for key in metric.parameters))
    if metric.reads == "ranks":
        inputs, body = ["_sides"], _over_sides(request.value(settings))
    else:
        inputs, body = ["actual", "forecast"], render(request.formula(settings))
    if faults := "".join(refusal(key, key, *limits) for key, limits in metric.ranges.items()):
        body = f"CASE{faults}\n        ELSE {body}\n    END"
    return (
        f"{CREATE} _cm_{metric.name}_of({', '.join([*inputs, *metric.parameters])}) AS\n    {body};"
    )


def _over_sides(value: Term) -> str:
    """Render `value` over a list with each positive's weight and standings."""
    ranks, read = Ranks(), set(nodes([value]))
    columns = {ranks.weight: column("_r['weight']")}
    fields = ["'weight': coalesce(_sides[1]['weights'][_at], 1)"]
    for name, side in SIDES.items():
        if read.intersection(standing := getattr(ranks, name)):
            columns |= {
                term: column(f"_r['{name}']['{f}']") for f, term in standing._asdict().items()
            }
            fields.append(f"'{name}': _cm_standing({side}, _own)")
    sums = {
        node: macro(f"list_{node.op}([... FOR _r IN _ranks])", substitute(node.args[0], columns))
        for node in read
        if node.op in WINDOWS
    }
    listed = f"[{{{', '.join(fields)}}} FOR _own, _at IN _sides[1]['scores']]"
    return f"[{render(substitute(value, sums))}\n    FOR _ranks IN [{listed}]][1]"


def _row_macro(metric: ScoreMetric, name: str) -> str:
    declared = "".join(f", {key} DOUBLE := {value}" for key, value in metric.parameters.items())
    passed = "".join(f", {key}" for key in metric.parameters)
    formula = f"_cm_{metric.name}_of"
    if metric.reads == "ranks":
        plain, weighted = (
            f"[{formula}(_both{passed}) FOR _both IN [_cm_sides(y_true, positive, {inputs})]][1]"
            for inputs in (SCORE_SQL, f"{SCORE_SQL}, {WEIGHT_SQL}")
        )
    else:
        value = f"{formula}(_cm_is_positive(y_true, positive)::DOUBLE, {SCORE_SQL}::DOUBLE)"
        plain, weighted = (
            f"_cm_mean_over_rows(y_true, positive, {SCORE_SQL}, {weight}, {value}, '{name}')"
            for weight in ("1", WEIGHT_SQL)
        )
    return (
        f"{CREATE} cm_{name}\n"
        f"    (y_true, score, positive := NULL{declared}) AS\n        {plain},\n"
        f"    (y_true, score, weight, positive := NULL{declared}) AS\n        {weighted};\n"
        f"COMMENT ON MACRO cm_{name} IS {literal(metric.help)};"
    )
