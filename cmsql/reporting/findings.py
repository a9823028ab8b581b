"""The few sentences that a page leads with."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from cmsql.reporting import formatting
from cmsql.reporting.formatting import counted, estimate, number
from cmsql.reporting.page_tables import Tables

# Of each kind. The tables have the rest.
MAX_FINDINGS = 3
RELATIONS = {"unclear": "is not clearly different from", "untested": "cannot be tested against"}


class Finding(NamedTuple):
    tone: str
    section: str
    """Where the page has the details."""
    claim: str
    evidence: str = ""

    def __str__(self) -> str:
        return f"{self.claim} {self.evidence}".strip()


def findings(tables: Tables) -> list[Finding]:
    kinds = {
        "checks": _checks,
        "headline": _headline,
        "comparison": _differences,
        "worst": _worst,
        "confusion": _confusion,
    }
    found = (kind(tables) for name, kind in kinds.items() if name in tables.results.tables)
    return [finding for each in found for finding in each] + list(_missing(tables))


def _checks(tables: Tables) -> Iterator[Finding]:
    verdicts = tables.results.tables["checks"]
    failed = verdicts.filter(~pl.col("passed"))
    if failed.is_empty():
        yield Finding(
            "good", "checks", f"Passed {len(verdicts):,} of {counted(len(verdicts), 'check')}."
        )
        return
    rules = failed["rule"].unique(maintain_order=True)
    listed = "; ".join(rules[:MAX_FINDINGS]) + ("; and more" if len(rules) > MAX_FINDINGS else "")
    claim = f"Failed {len(failed):,} of {counted(len(verdicts), 'check')}."
    yield Finding("bad", "checks", claim, f"Not met: {listed}.")


def _headline(tables: Tables) -> Iterator[Finding]:
    lead, rows = tables.headline_names[0], tables.headline_rows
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
    rows, baseline = tables.comparison_rows(), formatting.text(tables.results.baseline)
    lead = rows[0]["metric"] if rows else ""
    worse: dict[str, list[str]] = {}
    for row in rows:
        if row["verdict"] == "worse":
            worse.setdefault(tables.name_of(row), []).append(row["metric"])
    leading = [row for row in rows if row["metric"] == lead]
    leading.sort(key=lambda row: (tables.name_of(row) not in worse, row["verdict"] in RELATIONS))
    for row in leading[:MAX_FINDINGS]:
        verdict, losses = row["verdict"], worse.get(tables.name_of(row), [])
        model, *within = (formatting.text(row[key]) for key in tables.groups)
        relation = RELATIONS.get(verdict, f"is {verdict} than")
        claim = f"{model} {relation} {baseline} on {lead}"
        if others := ", ".join(metric for metric in losses if metric != lead):
            claim += f", {'and' if verdict == 'worse' else 'but is worse'} on {others}"
        evidence = f"The difference is {estimate(row, 'delta', signed=True)}."
        if row["n_fixed"] or row["n_broken"]:
            fixed = counted(row["n_fixed"], "example")
            evidence += f" It fixes {fixed} and breaks {row['n_broken']:,}."
        tone = "bad" if losses else "good" if verdict == "better" else ""
        place = f"In {', '.join(within)}, " if within else ""
        yield Finding(tone, "differences", f"{place}{claim}.", evidence)
    if len(leading) > MAX_FINDINGS:
        more = counted(len(leading) - MAX_FINDINGS, "more comparison")
        yield Finding("", "differences", f"See {more} with {baseline}.")


def _worst(tables: Tables) -> Iterator[Finding]:
    found, metric = tables.results.tables["worst"], tables.results.searched_metric
    if found.is_empty():
        searched = f"Searched: {', '.join(tables.results.plan.searched)}."
        yield Finding("", "segments", "No slice stands out as weak.", searched)
        return
    firsts = (
        found.unique(tables.groups, keep="first", maintain_order=True)
        if tables.groups
        else found[:1]
    )
    widest = firsts.sort(pl.col("delta").abs(), descending=True, nulls_last=True)
    for row in widest.head(MAX_FINDINGS).iter_rows(named=True):
        yield Finding(
            "bad",
            "worst",
            f"{tables.name_of(row) or 'The model'} is weak where {row['slice']}.",
            f"On those {counted(row['n'], 'example')} {metric} is {estimate(row, metric)}, "
            f"against {number(row['overall'])} overall.",
        )


def _confusion(tables: Tables) -> Iterator[Finding]:
    if tables.results.counted.task == "multiclass":
        for row in tables.confused.head(1).iter_rows(named=True):
            true, predicted = formatting.text(row["y_true"]), formatting.text(row["y_pred"])
            whose = f" of {tables.name_of(row)}" if tables.groups else ""
            yield Finding(
                "",
                "confusion",
                f"The most frequent error{whose} is class {true} predicted as {predicted}.",
                f"That is {counted(row['n'], 'example')}, {row['share']:.0%} of the class.",
            )


def _missing(tables: Tables) -> Iterator[Finding]:
    headline = tables.results.tables["headline"]
    if missing := int(headline["n_missing"].sum()):
        claim = f"Left out {counted(missing, 'row')} with a missing label, prediction or weight."
        yield Finding("warn", "notes", claim)
