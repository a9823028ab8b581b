"""Lay formulas out as layers of columns, so that an engine computes each shared part once."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from cmsql.formula.term import WINDOWS, Term, column, columns_of, expand, nodes, substitute

Layer = dict[str, Term]

# In SQL, copying a part this small costs less than the extra layer that naming it may need.
LARGEST_COPIED_PART = 6


@dataclass(frozen=True)
class Plan:
    """Columns to add, in order. Each layer reads only the input and the layers before it."""

    row_layers: list[Layer]
    aggregates: Layer
    """Sums and maxima that turn a group's rows into one. Empty unless planned `per_group`."""
    group_layers: list[Layer]
    outputs: Layer


def plan(
    formulas: Mapping[str, Term],
    *,
    per_group: bool = False,
    prefix: str = "_",
    copied: int = LARGEST_COPIED_PART,
) -> Plan:
    """Plan `formulas` for each row, or for each group. The steps' names start with `prefix`.

    A shared part of up to `copied` nodes is repeated, not named.
    """
    outputs = {name: expand(term) for name, term in formulas.items()}
    if not per_group:
        layers, outputs = _layers(outputs, f"{prefix}r", copied)
        return Plan(layers, {}, [], outputs)

    sums = {f"{prefix}s{i}": term for i, term in enumerate(outermost_sums(outputs), start=1)}
    row_layers, summed = _layers(
        {name: term.args[0] for name, term in sums.items()}, f"{prefix}r", copied
    )
    aggregates = {name: Term(term.op, (summed[name],), "group") for name, term in sums.items()}
    columns = {term: column(name) for name, term in sums.items()}
    group_layers, outputs = _layers(
        {name: substitute(term, columns) for name, term in outputs.items()}, f"{prefix}g", copied
    )
    return Plan(row_layers, aggregates, group_layers, outputs)


def outermost_sums(outputs: Layer) -> list[Term]:
    outside = set(outputs.values())
    ordered = list(nodes(outputs.values()))
    for node in reversed(ordered):
        if node in outside and node.op not in WINDOWS:
            outside.update(node.args)
    return [node for node in ordered if node in outside and node.op in WINDOWS]


def reads_rows_twice(formulas: Mapping[str, Term]) -> bool:
    """Whether a sum in `formulas` is of terms that need another sum, so that the rows must wait."""
    sums = outermost_sums(dict(formulas))
    return any(node.op in WINDOWS for node in nodes(each.args[0] for each in sums))


def is_of_group(term: Term) -> bool:
    """Whether `term` is the same on all rows of a group: it reads them only through its sums."""
    sums = (each for each in outermost_sums({"": term}) if each.value == "group")
    return columns_of([substitute(term, dict.fromkeys(sums, column("_sum")))]) <= {"_sum"}


def _layers(outputs: Layer, prefix: str, copied: int) -> tuple[list[Layer], Layer]:
    """Name every window and every large part that is used twice; return them, and what is left."""
    ordered = list(nodes(outputs.values()))
    uses = Counter(arg for node in ordered for arg in node.args) + Counter(outputs.values())
    layers: defaultdict[int, Layer] = defaultdict(dict)
    short: dict[Term, Term] = {}
    size: dict[Term, int] = {}
    depth: dict[Term, int] = {}
    named = 0
    for node in ordered:
        short[node] = Term(node.op, tuple(short[arg] for arg in node.args), node.value)
        size[node] = 1 + sum(size[arg] for arg in node.args)
        depth[node] = max((depth[arg] for arg in node.args), default=0)
        is_large = size[node] > copied or node.op == "macro"
        if node.op in WINDOWS or (uses[node] > 1 and is_large):
            named += 1
            layers[depth[node]][f"{prefix}{named}"] = short[node]
            short[node], size[node] = column(f"{prefix}{named}"), 1
            depth[node] += 1
    remains = {name: short[term] for name, term in outputs.items()}
    return [layers[level] for level in sorted(layers)], remains
