"""The few sentences that a page leads with."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import polars as pl

from cmsql.catalogue import MATRIX
from cmsql.gate.verdicts import described
from cmsql.reporting.changes import SINCE
from cmsql.reporting.formatting import (
    Row,
    amount,
    counted,
    estimate,
    number,
    p_value,
    percent,
    rounded,
    text,
)
from cmsql.reporting.page_tables import Tables
from cmsql.reporting.tallies import CLASS_METRICS, SEGMENT, SLICE
from cmsql.signatures import listed

# Of each kind. The tables have the rest.
MAX_FINDINGS = 3
# A segment whose interval is wider than this could be weak without showing it.
TOO_WIDE = 0.2
RELATIONS = {
    "unclear": "is not clearly different from",
    "untested": "cannot be tested against",
    "borderline": "may differ from",
    "depends": "cannot be ranked against",
}


class Finding(NamedTuple):
    tone: str
    section: str
    """Where the page has the details."""
    claim: str
    evidence: str = ""

    def __str__(self) -> str:
        return f"{self.claim} {self.evidence}".strip()


def findings(tables: Tables) -> list[Finding]:
    """The verdict of the rules, what got worse, how good the models are, and what to allow for."""
    kinds: list[tuple[str, Callable[[Tables], Iterator[Finding]]]] = [
        ("checks", _checks),
        ("by_segment", _regressions),
        ("worst", partial(_worst, below_baseline=True)),
        ("drops", _drops),
        ("headline", _headline),
        ("comparison", _differences),
        ("worst", partial(_worst, below_baseline=False)),
        ("classes", _weakest_class),
        ("confusion", _confusion),
        ("headline", _missing),
        ("headline", _ids),
    ]
    return [each for name, kind in kinds if name in tables.results.tables for each in kind(tables)]


def _checks(tables: Tables) -> Iterator[Finding]:
    plan, verdicts = tables.results.plan, tables.results.tables["checks"]
    failed, checks = verdicts.filter(~pl.col("passed")), counted(len(verdicts), "check")
    unchecked = [] if "slices" in plan.given else plan.sliced
    unchecked += [plan.date] if plan.date and "date" not in plan.given else []
    scope = f"Segments by {', '.join(unchecked)} were not checked." if unchecked else ""
    if failed.is_empty():
        yield Finding("good", "checks", f"Passed {len(verdicts):,} of {checks}.", scope)
        return
    first = failed.head(MAX_FINDINGS).iter_rows(named=True)
    places = "; ".join(map(described, first)).replace("  = ", " = ")  # The space of `key_name`.
    more = "; and more" if len(failed) > MAX_FINDINGS else ""
    evidence = f"{places}{more}. {scope}"
    yield Finding("bad", "checks", f"Failed {len(failed):,} of {checks}.", evidence.strip())


def _regressions(tables: Tables) -> Iterator[Finding]:
    """Where a model that is not worse in all is worse than the baseline."""
    metric, baseline = tables.results.counted.watched, text(tables.results.baseline)
    wholes = (row for row in tables.judged("comparison") if row["metric"] == metric)
    told = {tables.group_of(row) for row in wholes if row["verdict"] == "worse"}
    losses: dict[str, list[Row]] = {}
    for row in tables.regressions:
        if tables.group_of(row) not in told:
            losses.setdefault(tables.name_of(row), []).append(row)
    for name, (row, *others) in list(losses.items())[:MAX_FINDINGS]:
        more = f" It is worse in {counted(len(others), 'more segment')}." if others else ""
        yield Finding(
            "bad",
            "differences",
            f"{name} is worse than {baseline} where {row[SEGMENT]}.",
            f"There {metric} is {number(row['value'])}, against "
            f"{number(row['baseline_value'])}.{more}",
        )


def _drops(tables: Tables) -> Iterator[Finding]:
    drops = sorted(tables.results.rows("drops"), key=lambda row: -abs(row["delta"]))
    splits = {tables.group_of(row): row for row in reversed(tables.results.rows("explained"))}
    for row in drops[:MAX_FINDINGS]:
        whose = f" of {tables.name_of(row)}" if tables.groups else ""
        evidence = (
            f"It went from {number(row['baseline_value'])} to {number(row['value'])}, "
            f"a change of {estimate(row, 'delta', signed=True)}."
        )
        if split := splits.get(tables.group_of(row)):
            mix, rate, part = (rounded(split[name]) for name in ("mix", "rate", "contribution"))
            evidence += (
                f" By {split[SLICE]}, {mix} comes from a changed mix of segments and {rate} from "
                f"the rates within them. The largest part, {part}, is where {split[SEGMENT]}."
            )
        claim = f"{row['metric']}{whose} is worse since {text(row[SINCE])}."
        yield Finding("bad", "trends", claim, evidence)


def _headline(tables: Tables) -> Iterator[Finding]:
    lead, rows = tables.results.names[0], tables.headline_rows
    defined = sorted((row for row in rows if row[lead] is not None), key=lambda row: row[lead])
    if len(rows) == 1:
        yield Finding("", "headline", f"{lead} is {estimate(rows[0], lead)}.")
    elif defined and "comparison" not in tables.results.tables:
        low, high = (
            f"{number(row[lead])} for {tables.name_of(row)}" for row in (defined[0], defined[-1])
        )
        yield Finding("", "headline", f"{lead} runs from {low} to {high}.")


def _differences(tables: Tables) -> Iterator[Finding]:
    """The leading metric of each challenger, with any other on which it is worse."""
    rows, baseline = tables.judged("comparison"), text(tables.results.baseline)
    lead = rows[0]["metric"] if rows else ""
    worse: dict[str, list[str]] = {}
    for row in rows:
        if row["verdict"] == "worse":
            worse.setdefault(tables.name_of(row), []).append(row["metric"])
    weak = (row for row in tables.results.rows("worst") if _is_below_baseline(tables, row))
    uneven = {tables.name_of(row) for row in (*tables.regressions, *weak)}
    leading = [row for row in rows if row["metric"] == lead]
    leading.sort(key=lambda row: (tables.name_of(row) not in worse, row["verdict"] in RELATIONS))
    for row in leading[:MAX_FINDINGS]:
        verdict, name = row["verdict"], tables.name_of(row)
        model, *within = (text(row[key]) for key in tables.groups)
        claim = f"{model} {RELATIONS.get(verdict, f'is {verdict} than')} {baseline} on {lead}"
        tone = {"better": "good", "depends": "warn"}.get(verdict, "")
        if others := ", ".join(metric for metric in worse.get(name, []) if metric != lead):
            claim += f", {'and' if verdict == 'worse' else 'but is worse'} on {others}"
        elif verdict == "better" and name in uneven:
            claim, tone = f"{claim}, but not everywhere", "warn"
        place = f"In {', '.join(within)}, " if within else ""
        evidence = _difference(row, model, baseline)
        yield Finding("bad" if name in worse else tone, "differences", f"{place}{claim}.", evidence)
    if len(leading) > MAX_FINDINGS:
        more = counted(len(leading) - MAX_FINDINGS, "more comparison")
        yield Finding("", "differences", f"See {more} with {baseline}.")


def _difference(row: Row, model: str, baseline: str) -> str:
    said = f"The difference is {estimate(row, 'delta', signed=True)}"
    if row["verdict"] == "depends":
        said += (
            f" where both answered, but {model} left {counted(row['unanswered'], 'example')} "
            f"unanswered and {baseline} {row['baseline_unanswered']:,}."
        )
        if row["delta_if_wrong"] is None:
            return said
        return f"{said} With those as wrong, it is {number(row['delta_if_wrong'], signed=True)}."
    if row["verdict"] == "borderline":
        p = p_value(row["p_adjusted"])
        return f"{said}: a close call. Allowing for all comparisons made, p is {p}."
    if row["n_fixed"] or row["n_broken"]:
        return (
            f"{said}. It fixes {counted(row['n_fixed'], 'example')} and breaks {row['n_broken']:,}."
        )
    return f"{said}."


def _is_below_baseline(tables: Tables, weak: Row) -> bool:
    """Whether the baseline's value in a weak slice is better than all of the slice's interval."""
    metric, value = tables.results.counted.watched, weak.get("baseline_value")
    low, high = weak[f"{metric}_low"], weak[f"{metric}_high"]
    if value is None or low is None:
        return False
    return bool(value > high if weak["delta"] < 0 else value < low)


def _worst(tables: Tables, *, below_baseline: bool) -> Iterator[Finding]:
    results = tables.results
    found, metric = results.rows("worst"), str(results.counted.watched)
    if not (found or below_baseline):
        yield _none_weak(tables, metric)
    firsts = {tables.group_of(row): row for row in reversed(found)}.values()
    widest = sorted(firsts, key=lambda row: -abs(row["delta"] or 0))[:MAX_FINDINGS]
    for row in (row for row in widest if _is_below_baseline(tables, row) == below_baseline):
        evidence = (
            f"On those {counted(row['n'], 'example')} {metric} is {estimate(row, metric)}, "
            f"against {number(row['overall'])} overall."
        )
        if row.get("baseline_value") is not None and row[tables.groups[0]] != results.baseline:
            evidence += f" There {text(results.baseline)} has {number(row['baseline_value'])}."
        claim = f"{tables.name_of(row) or 'The model'} is weak where {row['slice']}."
        yield Finding("bad", "worst", claim, evidence)


def _none_weak(tables: Tables, metric: str) -> Finding:
    results = tables.results
    section = "segments" if "segments" in results.tables else "headline"
    segments, searched = results.tables[section], f"Searched: {', '.join(results.plan.searched)}."
    width = pl.col(f"{metric}_high") - pl.col(f"{metric}_low")
    is_unsure = (width > TOO_WIDE).fill_null(True)
    if "tp" in segments and metric not in MATRIX.by_name:
        is_unsure |= pl.col("tp") + pl.col("fn") == 0
    if not (unsure := len(segments.filter(is_unsure))):
        return Finding("", section, "No slice stands out as weak.", searched)
    where = f"In {unsure:,} of {counted(len(segments), 'segment')}, " * (section == "segments")
    evidence = f"{where}{metric} is not known to within {TOO_WIDE / 2:g}. {searched}"
    return Finding("warn", section, "Too few labels to rule out weak slices.", evidence)


def _weakest_class(tables: Tables) -> Iterator[Finding]:
    metric = CLASS_METRICS[0]
    occurring = tables.weakest_classes.filter(pl.col("support") > 0, pl.col(metric) < 1)
    for row in occurring.head(1).iter_rows(named=True):
        whose = f" of {tables.name_of(row)}" if tables.groups else ""
        evidence = f"Its {metric} is {estimate(row, metric)}."
        if "confusion" in tables.results.tables and (mistakes := tables.mistakes(row)):
            evidence += f" It is most often mistaken for {mistakes[0]}."
        yield Finding("", "classes", f"The weakest class{whose} is {text(row['label'])}.", evidence)


def _confusion(tables: Tables) -> Iterator[Finding]:
    if tables.results.counted.task == "multiclass":
        for row in tables.errors.head(1).iter_rows(named=True):
            true, predicted = text(row["y_true"]), text(row["y_pred"])
            whose = f" of {tables.name_of(row)}" if tables.groups else ""
            is_plain = tables.size == "n"
            size = (
                counted(row["n"], "example") if is_plain else f"a weight of {amount(row['weight'])}"
            )
            yield Finding(
                "",
                "confusion",
                f"The most frequent error{whose} is class {true} predicted as {predicted}.",
                f"That is {size}, {percent(row['share'])} of the class.",
            )


def _missing(tables: Tables) -> Iterator[Finding]:
    headline = tables.results.tables["headline"]
    if missing := int(headline["n_missing"].sum()):
        claim = f"Left out {counted(missing, 'row')} with a missing label, prediction or weight."
        share = percent(missing / (missing + int(headline["n"].sum())))
        yield Finding("warn", "notes", claim, f"That is {share} of all rows.")


def _ids(tables: Tables) -> Iterator[Finding]:
    plan = tables.results.plan
    if "cluster" in plan.given or not plan.repeated:
        return
    if clusters := listed(plan.options.get("cluster")):
        claim = f"Rows with the same {clusters[0]} count as one cluster."
        yield Finding("", "notes", claim, "That id repeats, so intervals and tests allow for it.")
    if others := ", ".join(name for name in plan.repeated if name not in clusters):
        yield Finding(
            "warn",
            "notes",
            f"Ids repeat in {others}, which was not used as the cluster.",
            "If rows with the same id are alike, intervals are too narrow. Name it as cluster.",
        )
