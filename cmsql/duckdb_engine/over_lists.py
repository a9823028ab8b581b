"""Formulas over a group's rows, rendered over a list of structs: an aggregate has no table."""

from collections.abc import Collection, Mapping

from cmsql.catalogue import Counts
from cmsql.duckdb_engine.render import render
from cmsql.formula import NULL, Term, column
from cmsql.formula.layers import Layer, plan
from cmsql.formula.term import WINDOWS, columns_of, substitute

_NOT_A_CLASS = dict.fromkeys([*Counts.columns(), column("rank")], NULL)


def over_list(
    formula: Term | Mapping[str, Term], rows: str, arguments: Collection[str] = ()
) -> str:
    """SQL for `formula` on the list `rows`. Columns named in `arguments` are the macro's own.
    Other columns are the items' fields, with dots for nested ones. Several formulas give a struct.

    If a sum runs over a matrix's row or column, the classes come first in the list, and each item
    has the index of its true and its predicted class as `row` and `column`.
    """

    def on(item: str, term: Term) -> str:
        fields = columns_of([term]) - set(arguments)
        paths = {name: "".join(f"['{part}']" for part in name.split(".")) for name in fields}
        return render(substitute(term, {column(f): column(item + paths[f]) for f in fields}))

    def summed(window: Term, condition: str = "") -> str:
        listed = f"[{on('_r', window.args[0])} FOR _r IN _rows{condition}]"
        return f"list_max({listed})" if window.op == "max" else f"coalesce(list_sum({listed}), 0)"

    def by_class(window: Term) -> str:
        if window.op == "running":
            value = summed(window, f" IF _r['{window.value}'] <= _class['{window.value}']")
        elif substitute(window.args[0], _NOT_A_CLASS) is NULL:
            value = on("_class", window.args[0])  # No cell adds to it, so nothing is searched.
        else:
            value = summed(window, f" IF _r['{window.value}'] = _class['row']")
        return f"[{value} FOR _class IN _rows IF _class['tp'] IS NOT NULL]"

    def with_layer(layer: Layer) -> str:
        sums, fields = {}, []
        for name, term in layer.items():
            if term.op not in WINDOWS:
                fields.append(f"{name} := {on('_r', term)}")
            elif term.value == "group":
                sums[name] = summed(term)
                fields.append(f"{name} := _sums['{name}']")
            else:
                sums[name] = by_class(term)
                side = "column" if term.value == "column" else "row"
                fields.append(f"{name} := _sums['{name}'][_r['{side}']]")
        extended = f"[struct_insert(_r, {', '.join(fields)}) FOR _r IN _rows]"
        return let("_sums", struct(sums), extended) if sums else extended

    planned = plan({"value": formula} if isinstance(formula, Term) else formula, per_group=True)
    for layer in planned.row_layers:
        rows = let("_rows", rows, with_layer(layer))
    sums = {name: summed(window) for name, window in planned.aggregates.items()}
    group = let("_rows", rows, struct(sums))
    for layer in planned.group_layers:
        fields = ", ".join(f"{name} := {on('_g', term)}" for name, term in layer.items())
        group = let("_g", group, f"struct_insert(_g, {fields})")
    values = {name: on("_g", term) for name, term in planned.outputs.items()}
    return let("_g", group, values["value"] if isinstance(formula, Term) else struct(values))


def let(name: str, value: str, body: str) -> str:
    """`body`, in which `name` stands for `value`. That is bound and computed once."""
    return f"[{body}\n    FOR {name} IN [{value}]][1]"


def struct(fields: dict[str, str]) -> str:
    return "{" + ", ".join(f"'{name}': {value}" for name, value in fields.items()) + "}"
