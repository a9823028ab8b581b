"""The score metrics as SQL: their macros over rows, and what the table macros know of them."""

from collections.abc import Iterator

from cmsql.catalogue import SCORE, ScoreMetric
from cmsql.catalogue.forecasts import top_k_accuracy
from cmsql.catalogue.ranking import NEED_TOP_K, Ranks, roc_auc
from cmsql.duckdb_engine.literals import CREATE, constant, entries, heading, literal
from cmsql.duckdb_engine.metric_macros import commented, refusal
from cmsql.duckdb_engine.render import render
from cmsql.duckdb_engine.stages import OUTPUT_STAGE, lines
from cmsql.formula import Term, column
from cmsql.formula.term import WINDOWS, macro, nodes, substitute
from cmsql.inference import logistic
from cmsql.request.score_outputs import (
    DEFAULTS,
    MAX_TOP_K,
    MISSING,
    NUMBER_IN_NAME,
    Request,
    every_name,
)
from cmsql.request.settings import Settings
from cmsql.request.stored_bins import MAX_BINS, STORED_MEANS, StoredBin, bin_start
from cmsql.request.tasks import SCORE_AVERAGES

TRUTH_SQL = "_cm_checked_truth(y_true, positive)"
SCORE_SQL = "_cm_number(score, 'score')"
WEIGHT_SQL = "_cm_weight(_cm_number(weight, 'weight'), 'weight')"
OVER_RANKS = {
    "sum": "coalesce(list_sum([... FOR _r IN _ranks]), 0)",
    "max": "list_max([... FOR _r IN _ranks])",
}
SIDES = {"positives": "_sides[1]", "negatives": "_sides[2]"}


def score_macros() -> Iterator[str]:
    yield heading("Single score metrics")
    for metric in SCORE.metrics:
        if metric.has_single_form:
            yield _formula_macro(metric)
            yield from (_row_macro(metric, name) for name in metric.names)

    yield heading("What the table macros know of scores")
    yield from _bin_macros()
    known = SCORE.by_name | {MISSING.name: MISSING}
    yield entries("score_facts_text", {name: _facts(each) for name, each in known.items()})
    yield entries("score_names_text", {task: " ".join(every_name(task)) for task in DEFAULTS})
    yield entries("score_defaults_text", {task: " ".join(each) for task, each in DEFAULTS.items()})
    averages = "|".join(SCORE_AVERAGES)
    constants = {
        "score_averages": f"_({averages})$",
        "auc_names": f"^({'|'.join(roc_auc.names)})((?:_(?:{averages}))?)$",
        "number_in_name_pattern": NUMBER_IN_NAME,
        "stored_means": STORED_MEANS,
        "max_bins": MAX_BINS,
        "max_top_k": MAX_TOP_K,
        "default_top_k": top_k_accuracy.parameters["top_k"],
        "needs_top_k": f"^({'|'.join(metric.name for metric in NEED_TOP_K)})(_({averages}))?$",
        "fit_tolerance": logistic.TOLERANCE,
        "max_rounds": logistic.MAX_ROUNDS,
        "first_round": _steps(logistic.first_round()),
        "next_round": _steps(logistic.next_round()),
    }
    yield "\n".join(constant(name, value) for name, value in constants.items())


def _steps(fit: logistic.Round) -> str:
    outputs = {f"_out_{name}": term for name, term in fit._asdict().items()}
    return "\n" + lines(outputs, "_", 1, OUTPUT_STAGE, per_group=True)


def _facts(metric: ScoreMetric) -> str:
    facts = {
        "metric": metric.name,
        "reads": metric.reads,
        "by_band": metric.by_band,
        "needs_probabilities": metric.reads not in ("ranks", "sizes")
        and metric is not top_k_accuracy,
    }
    return f"{{{', '.join(f'{key}: {literal(value)}' for key, value in facts.items())}}}"


def _bin_macros() -> Iterator[str]:
    start = bin_start(column("_score"), column("_bins"), column("_splitter"))
    yield f"{CREATE} _cm_bin_start(_score, _bins, _splitter) AS\n    {render(start)};"
    of_logit = render(logistic.logit_bin(column("_sum"), column("_bins")))
    yield f"{CREATE} _cm_logit_bin(_sum, weight, _bins) AS\n    {of_logit};"
    fields = [f"_{name}" for name in StoredBin._fields]
    stored, taken = StoredBin(*map(column, fields)), ", ".join(fields)
    yield f"{CREATE} _cm_bin_span({taken}) AS\n    [{', '.join(map(render, stored.span))}];"
    across = stored.lies_across(column("_asked"))
    yield f"{CREATE} _cm_bin_lies_across({taken}, _asked) AS\n    {render(across)};"


def _formula_macro(metric: ScoreMetric) -> str:
    """A rank metric over a group's two sides, or a forecast metric's value for one example."""
    request = Request(metric.name, metric)
    settings = Settings(tuple((key, column(key)) for key in metric.parameters))
    if metric.reads == "ranks":
        inputs, body = ["_sides"], _over_sides(request.value(settings))
    else:
        inputs, body = ["actual", "forecast"], render(request.formula(settings))
    if faults := "".join(refusal(key, key, *limits) for key, limits in metric.ranges.items()):
        if metric in NEED_TOP_K:
            missing = f"_cm_refuse(_cm_say_needs_top_k('{metric.name}'))::DOUBLE"
            faults += f"\n        WHEN top_k IS NULL THEN {missing}"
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
        node: macro(OVER_RANKS[node.op], substitute(node.args[0], columns))
        for node in read
        if node.op in WINDOWS
    }
    sums[ranks.size] = column("(_cm_side_size(_sides[1]) + _cm_side_size(_sides[2]))")
    listed = f"[{{{', '.join(fields)}}} FOR _own, _at IN _sides[1]['scores']]"
    return f"[{render(substitute(value, sums))}\n    FOR _ranks IN [{listed}]][1]"


def _row_macro(metric: ScoreMetric, name: str) -> str:
    """`OVER` works only on a macro whose own body has exactly one aggregate."""
    defaults = {"top_k": "NULL"} if metric in NEED_TOP_K else metric.parameters
    declared = "".join(f", {key} DOUBLE := {value}" for key, value in defaults.items())
    passed = "".join(f", {key}" for key in metric.parameters)
    formula = f"_cm_{metric.name}_of"
    if metric.reads == "ranks":
        row = f"'actual': {TRUTH_SQL}, 'score': {SCORE_SQL}"
        plain, weighted = (
            f"[{formula}(_both{passed}) FOR _both IN [\n"
            f"            _cm_{kind}_sides(_rows) FOR _rows IN [list({{{fields}}})]]][1]"
            for kind, fields in (("plain", row), ("weighted", f"{row}, 'weight': {WEIGHT_SQL}"))
        )
    else:
        loss = f"{formula}(_cm_is_positive(y_true, positive)::DOUBLE, TRY_CAST(score AS DOUBLE))"
        is_complete = f"{TRUTH_SQL} IS NOT NULL AND {SCORE_SQL} IS NOT NULL"
        plain = f"avg(_cm_checked_loss({loss}, {is_complete}, '{name}'))"
        weighted = (
            f"weighted_avg(_cm_checked_loss({loss}, {is_complete} AND {WEIGHT_SQL} > 0, '{name}'),"
            f"\n            {WEIGHT_SQL})"
        )
    overloads = [
        f"(y_true, score, positive := NULL{declared}) AS\n        {plain}",
        f"(y_true, score, weight, positive := NULL{declared}) AS\n        {weighted}",
    ]
    return commented(f"cm_{name}", overloads, metric.help)
