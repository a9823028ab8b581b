"""A gate for CI: rules that every segment must meet."""

import polars as pl
import polars.selectors as cs

from cmsql.errors import CmsqlError
from cmsql.gate.expected import expected_segments
from cmsql.gate.measurements import Gate, Table
from cmsql.gate.rules import Rule
from cmsql.options import Options
from cmsql.polars_engine.read.rows import named
from cmsql.signatures import table_function
from cmsql.sources import Source

COLUMNS = ("rule", "value", "passed", "reason")
POSITION = "rule position"


@table_function
def check(source: Source, options: Options) -> pl.LazyFrame:
    """Each rule in each segment: the keys, `rule`, `value`, `passed` and, if it did not, `reason`.

    A rule limits a metric (`recall >= 0.8`), an end of its interval (`f1_low >= 0.7`), a size
    (`n >= 200`), or how much worse a model is than the `baseline` (`recall_drop <= 0.01`). The
    baseline itself is not judged. `expect` maps columns to values that must occur. With
    `per_class`, a rule on a binary metric must hold for every class.

    An undefined value, an empty input and a missing segment all fail. So `passed` is never null,
    there is always a row, and the gate is open if `passed` is true in all.

    >>> rows = pl.DataFrame({"y_true": [1, 1, 0], "y_pred": [1, 0, 0]})
    >>> check(rows, rules=["recall >= 0.8", "n >= 3"]).collect().rows()
    [('recall >= 0.8', 0.5, False, 'too low'), ('n >= 3', 3.0, True, None)]
    """
    gate = Gate.of(source, options.given)
    verdicts = judge(gate)
    if unused := ", ".join(gate.unused()):
        raise CmsqlError(
            "No rule has a use for {unused}. Leave that out, or add a rule that depends on it.",
            unused=unused,
        )
    return verdicts


def judge(gate: Gate) -> pl.LazyFrame:
    """The result of `check`, whether or not the rules use every option."""
    _check_gate(gate)
    tables = dict(gate.tables())
    parts = [_never_empty(_judged(rule, tables[rule]), rule.text, gate) for rule in gate.rules]
    shapes = list(tables.values()) or [gate.table(gate.counter(), metrics=[])]
    keys = max((table.keys for table in shapes), key=len)
    for expected in gate.options["expect"]:
        segments = expected_segments(gate, expected, keys)
        judged = segments.with_columns(reason=pl.when(value=0).then(pl.lit("missing")))
        parts.append(_never_empty(judged, "expect", gate))
    numbered = [
        part.cast({cs.enum() | cs.categorical(): pl.String}).with_columns(pl.lit(i).alias(POSITION))
        for i, part in enumerate(parts)
    ]
    verdicts = pl.concat(numbered, how="diagonal_relaxed")
    present = [named(key) for key in keys if key in verdicts.collect_schema()]
    return (
        verdicts.with_columns(passed=pl.col("reason").is_null())
        .sort(*present, POSITION, "rule", nulls_last=True)
        .select(*present, *COLUMNS)
    )


def _check_gate(gate: Gate) -> None:
    if not gate.rules and not gate.options["expect"]:
        raise CmsqlError("There is nothing to check. Give `rules='recall >= 0.8'` or a rule file.")
    for rule in gate.rules:
        if rule.is_comparison and "baseline" not in gate.options:
            raise CmsqlError(
                "{text!r} needs `baseline`, the model to compare the others with.", text=rule.text
            )
        if rule.subject == "support" and not gate.options.get("per_class"):
            raise CmsqlError("{text!r} is about each class. Add `per_class`.", text=rule.text)


def _judged(rule: Rule, table: Table) -> pl.LazyFrame:
    for key in set(table.keys) & set(COLUMNS):
        raise CmsqlError("The key {key!r} is also a column of check's result. Rename it.", key=key)
    value = rule.value
    is_low = value <= rule.limit if rule.relation[0] == "=" else pl.lit(rule.relation[0] == ">")
    reason = (
        pl.when(table.is_missing)
        .then(pl.lit("missing"))
        .when(~table.has_rows)
        .then(pl.lit("no rows"))
        .when(value.is_null())
        .then(pl.lit("undefined"))
        .when(~rule.holds(value))
        .then(pl.when(is_low).then(pl.lit("too low")).otherwise(pl.lit("too high")))
    )
    keys = map(named, table.keys)
    return table.frame.select(*keys, rule=pl.lit(rule.text), value=value, reason=reason)


def _never_empty(verdicts: pl.LazyFrame, rule: str, gate: Gate) -> pl.LazyFrame:
    """Add a failure if there are no verdicts, which would otherwise pass for a success."""
    reason = "no rows but the baseline's" if "baseline" in gate.options else "no rows"
    nothing = verdicts.select(pl.len()).filter(len=0)
    failure = nothing.with_columns(rule=pl.lit(rule), reason=pl.lit(reason)).drop("len")
    return pl.concat([verdicts, failure], how="diagonal")
