"""Formulas laid out as a program: lines of `stage expression AS name`.

A line `uses name` brings in another program, and the two pass values to each other at fixed stages,
so that what metrics share is in the SQL file once.
"""

from collections.abc import Mapping

from cmsql.catalogue.confusion import CELL_COLUMNS, Counts
from cmsql.duckdb_engine.render import render, render_aggregate
from cmsql.formula import Term, column
from cmsql.formula.layers import Layer, plan
from cmsql.formula.term import columns_of, substitute
from cmsql.inference.weights import typical_weights

# The units come first. Stages up to the aggregate may use windows, and those after the cells' stage
# have the cell rows too.
CLASSES_STAGE, CELLS_STAGE, SLOPES_STAGE, AGGREGATE_STAGE = 5, 20, 40, 50
SPREAD_STAGE, ENDS_STAGE, OUTPUT_STAGE = 60, 98, 99

# What an added example weighs is computed once a call, under names that no metric's steps can have.
UNITS = dict(
    zip(typical_weights(Counts.columns("_sq")), Counts.columns(prefix="__unit_"), strict=True)
)


def passed(values: Mapping[str, Term]) -> Layer:
    return {f"_{{name}}_{name}": term for name, term in values.items()}


def received(*names: str) -> list[Term]:
    return [column(f"_{{name}}_{name}") for name in names]


def uses(*names: str) -> str:
    return "".join(f"        uses {name}\n" for name in names)


def program(outputs: Mapping[str, Term], *, per_group: bool = False, tag: str = "") -> str:
    """The steps for `outputs`, whose keys are suffixes to the metric's name.

    `tag` keeps the steps' names apart from those of the metric's other programs.
    """
    named = {f"_out_{{name}}{suffix}": term for suffix, term in outputs.items()}
    first = CLASSES_STAGE if per_group else AGGREGATE_STAGE + 1
    return steps(named, tag, first, OUTPUT_STAGE, per_group=per_group)


def steps(outputs: Layer, tag: str, first: int, last: int, *, per_group: bool = False) -> str:
    """One metric's `lines`, with the units and the cell rows if it reads them."""
    outputs = {name: substitute(term, UNITS) for name, term in outputs.items()}
    cells = f"        {CELLS_STAGE} cells\n" if reads_cells(outputs) else ""
    first = max(first, CELLS_STAGE + 1) if cells else first
    text = lines(outputs, "_{name}_" + tag, first, last, per_group=per_group)
    return cells + text + (uses("units") if "__unit_" in text else "")


def reads_cells(outputs: Layer) -> bool:
    return not CELL_COLUMNS.isdisjoint(columns_of(outputs.values()))


def lines(outputs: Layer, prefix: str, first: int, last: int, *, per_group: bool = False) -> str:
    """Start at the stage `first`, and give `outputs` at the stage `last`."""
    planned = plan(outputs, per_group=per_group, prefix=prefix)
    stages = dict(enumerate(planned.row_layers, start=first))
    if per_group:
        assert max(stages, default=0) < AGGREGATE_STAGE
        stages |= enumerate([planned.aggregates, *planned.group_layers], start=AGGREGATE_STAGE)
    assert max(stages, default=0) < last
    assert CELLS_STAGE not in stages
    return "".join(
        f"        {stage:02} {(render_aggregate if stage == AGGREGATE_STAGE else render)(term)}"
        f" AS {name}\n"
        for stage, layer in (stages | {last: planned.outputs}).items()
        for name, term in layer.items()
    )
