"""Derivatives of a formula, themselves formulas: they give every metric a standard error."""

from collections.abc import Sequence

from cmsql.formula.term import ZERO, Term, nodes, running, total, when

# A power of two keeps the step exact. Smaller ones would let rounding set the engines apart.
RELATIVE_STEP = 1 / 64


def gradient(result: Term, inputs: Sequence[Term]) -> list[Term]:
    """Differentiate `result` by each of `inputs`, in reverse mode.

    Where `result` is built from sums over a group's rows, the answer on a row is the derivative
    by that row's input. Such sums must not be nested.
    """
    varying = dict.fromkeys(inputs)
    for node in nodes([result]):
        if any(arg in varying for arg in node.args):
            varying.setdefault(node)

    slopes = {result: ZERO + 1}
    for node in reversed(varying):
        if node in inputs or node not in slopes:
            continue
        for index, arg in enumerate(node.args):
            if arg in varying and not (node.op == "when" and index == 0):
                slopes[arg] = slopes.get(arg, ZERO) + _pass_down(node, index, slopes[node])
    return [slopes.get(term, ZERO) for term in inputs]


def _pass_down(node: Term, index: int, slope: Term) -> Term:
    """Apply the chain rule from `node`, whose slope is known, to one of its arguments."""
    arg = node.args[index]
    match node.op, index, node.value:
        case ("add", _, _) | ("subtract", 0, _) | ("sum", _, "group"):
            return slope
        case "subtract", 1, _:
            return -slope
        case "multiply", _, _:
            return slope * node.args[1 - index]
        case "divide", 0, _:
            return slope / node.args[1]
        case "divide", 1, _:
            return -slope * node / arg
        case "sqrt", _, _:
            return slope / (2 * node)
        case "ln", _, _:
            return slope / arg
        case "exp", _, _:
            return slope * node
        case "abs", _, _:
            return when(arg < 0, -slope, slope)
        case "when", 1, _:
            return when(node.args[0], slope, 0)
        case "when", 2, _:
            return when(node.args[0], 0, slope)
        case "coalesce", _, _:
            return when(node.args[0].is_null(), slope * index, slope * (1 - index))
        case "running", _, order:
            used = when(arg.is_not_null(), slope)
            return total(used) - running(used, order) + slope
        case "call", _, _:
            return slope * _central_difference(node, index)
    raise NotImplementedError(f"A formula with {node.op!r} has no derivative.")


def _central_difference(node: Term, index: int) -> Term:
    """Differentiate a `call` from outside, so one piece of SQL serves every metric."""

    def scaled(factor: float) -> Term:
        args = (arg * factor if i == index else arg for i, arg in enumerate(node.args))
        return Term("call", tuple(args), node.value)

    rise = scaled(1 + RELATIVE_STEP) - scaled(1 - RELATIVE_STEP)
    return rise / (node.args[index] * (2 * RELATIVE_STEP))
