"""The command that gives a verdict."""

from dataclasses import replace
from pathlib import Path

import click
import polars as pl

import cmsql
from cmsql.cli import layout
from cmsql.cli.commands import Call, command
from cmsql.cli.output import OUTPUT, Output, say
from cmsql.gate.rule_file import with_rule_file

ALL = click.Option(["--all", "show_all"], is_flag=True, help="List the checks that passed too.")
DECIMALS = 6


@command(cmsql.check, ALL, *OUTPUT)
def check(call: Call, show_all: bool, format: str | None, output: Path | None) -> None:
    """A gate for CI: exit with 1 unless every rule holds in every segment.

    \b
      --rule 'recall >= 0.8'          any metric, such as f1_macro or roc_auc
      --rule 'f1_low >= 0.7'          an end of its interval
      --rule 'n >= 200'               the number of examples
      --rule 'recall_drop <= 0.01'    how much worse than --baseline

    missing_rate <= 0.05 must hold too, unless a rule names it or n_missing. An undefined
    value, an empty input and a missing segment all fail. Prints the failures; --format and -o
    give every check.
    """
    destination = Output.of(format, output)
    call = replace(call, options=with_rule_file(call.options))
    verdicts = call.collect()

    def readable(verdicts: pl.DataFrame) -> str:
        failures = verdicts.filter(~pl.col("passed"))
        summary = f"Passed all {verdicts.height:,} checks."
        if failures.height:
            summary = f"Failed {failures.height:,} of {verdicts.height:,} checks."
        shown = verdicts if show_all else failures.drop("passed")
        if shown.is_empty():
            return summary
        keys = verdicts.columns[: verdicts.columns.index("passed")]
        shown = shown.with_columns(
            pl.col("value").round(DECIMALS), pl.col("reason").fill_null("ok")
        )
        return f"{layout.table(shown, keys, call.slices)}\n\n{summary}"

    destination.show(verdicts, readable)
    if destination.path:
        say(readable(verdicts))
    if not verdicts["passed"].all():
        raise click.exceptions.Exit(1)
