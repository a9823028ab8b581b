"""The flag for each option."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from cmsql import option_kinds as kinds
from cmsql.cli import values
from cmsql.errors import IN_FLAGS, spelt
from cmsql.options import options_of

# The kinds whose flag may be repeated, each with what turns all its texts into the argument.
_READERS: dict[kinds.Kind, Callable[[Sequence[str]], object]] = {
    kinds.COLUMNS: values.some,
    kinds.NAMES: values.names,
    kinds.LABELS: values.names,
    kinds.SLICES: values.slices,
    kinds.CONDITION: values.condition,
    kinds.NUMBERS: values.numbers,
    kinds.NAMED_NUMBERS: values.number_pairs,
    kinds.SETTINGS: values.text_pairs,
    kinds.FORMULAS: values.text_pairs,
    kinds.SOURCE: list,
    kinds.SECRETS: values.text_pairs,
    kinds.SEGMENTS: values.list_pairs,
}
_TYPES = {kinds.NUMBER: float, kinds.WHOLE: int}
_ALIASES = {"rules": ["rule"]}


def flags_of(function: str) -> dict[str, click.Option]:
    return {
        name: _flag(option, function)
        for name, option in options_of(function).items()
        if option.kind is not kinds.PYTHON_ONLY
    }


def _flag(option: kinds.Option, function: str) -> click.Option:
    """Its value is None unless it is given: Python has the defaults."""
    reader, is_switch = _READERS.get(option.kind), option.kind is kinds.SWITCH

    def read(_context: object, _option: object, given: Any) -> object:
        if reader:
            return reader(given) if given else None
        return given or None if is_switch else given

    return click.Option(
        [option.name, *map(IN_FLAGS.option, [*_ALIASES.get(option.name, []), option.name])],
        metavar=option.kind.metavar,
        help=spelt(option.help_in(function), IN_FLAGS),
        type=_TYPES.get(option.kind),
        # False would make the value optional, and a value such as -1 would be taken for a flag.
        is_flag=is_switch or None,
        multiple=reader is not None,
        callback=read,
    )
