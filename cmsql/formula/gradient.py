"""Derivatives of a formula, themselves formulas: they give every metric a standard error."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from cmsql.formula.term import (
    WINDOWS,
    ZERO,
    Term,
    call,
    coalesce,
    nodes,
    quotient,
    running,
    total,
    when,
)

# A power of two keeps the step exact. Smaller ones would let rounding set the engines apart.
RELATIVE_STEP = 1 / 64

Factors = tuple[float, ...]


def nudge(size: int, index: int, direction: int) -> Factors:
    """Factors for `size` arguments that move one of them a step up (1), down (-1) or not (0)."""
    return tuple(1 + RELATIVE_STEP * direction * (i == index) for i in range(size))


@dataclass(frozen=True)
class Opaque:
    """A function of positive numbers, for `call`, that is differentiated from outside.

    So one piece of SQL serves every metric, and a slope does not jump at a kink.
    """

    scaled: Callable[[Sequence[Term], Factors], Term]
    """Its value where each argument is multiplied by its factor."""
    index: int = 0
    order: int = 0
    """This stands for the derivative of that order by the argument at `index`."""

    def __call__(self, *args: Term) -> Term:
        def at(direction: int) -> Term:
            return self.scaled(args, nudge(len(args), self.index, direction))

        step = args[self.index] * RELATIVE_STEP
        if self.order == 2:
            return (at(1) + at(-1) - 2 * at(0)) / step / step
        return (at(1) - at(-1)) / (2 * step) if self.order else at(0)

    def derivative(self, index: int) -> Opaque:
        assert self.order == 0 or (self.order, self.index) == (1, index)
        return replace(self, index=index, order=self.order + 1)


def gradient(
    result: Term, inputs: Sequence[Term], *, within_row: bool = False, skip_nulls: bool = False
) -> list[Term]:
    """Differentiate `result` by each of `inputs`, in reverse mode.

    Where `result` is built from sums over a group's rows, the answer on a row is the derivative
    by that row's input. Such sums must not be nested. `within_row` holds them constant instead.
    `skip_nulls` is for a formula that has a value where one of its quotients has none.
    """
    varying = dict.fromkeys(inputs)
    for node in nodes([result]):
        if any(arg in varying for arg in node.args) and not (within_row and node.op in WINDOWS):
            varying.setdefault(node)

    slopes = {result: ZERO + 1}
    for node in reversed(varying):
        if node in inputs or node not in slopes:
            continue
        for index, arg in enumerate(node.args):
            if arg in varying and not (node.op == "when" and index == 0):
                part = _pass_down(node, index, slopes[node])
                if skip_nulls and node.op == "divide":
                    part = coalesce(part, 0)
                slopes[arg] = slopes.get(arg, ZERO) + part
    return [slopes.get(term, ZERO) for term in inputs]


def _pass_down(node: Term, index: int, slope: Term) -> Term:
    """Apply the chain rule from `node`, whose slope is known, to one of its arguments."""
    arg = node.args[index]
    match node.op, index, node.value:
        case ("add" | "nonzero" | "positive", _, _) | ("subtract", 0, _) | ("sum", _, "group"):
            return slope
        case "subtract", 1, _:
            return -slope
        case "multiply", _, _:
            return slope * node.args[1 - index]
        case "divide", 0, _:
            return quotient(slope, node.args[1])
        case "divide", 1, _:
            return quotient(-slope * node, arg)
        case "sqrt" | "root", _, _:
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
        case "call", _, function:
            return slope * call(function.derivative(index), *node.args)
    raise NotImplementedError(f"A formula with {node.op!r} has no derivative.")
