"""Lists, pairs and slices as they are typed. Each reader gets every use of a repeated flag."""

import re
from collections.abc import Sequence
from decimal import Decimal, DecimalException

import click

from cmsql.polars_engine.read.segments import OVERALL

MAX_RANGE = 1_000_000


def split(text: str, separator: str) -> list[str]:
    """Split where no backslash protects `separator`, without spaces around the parts."""
    return re.findall(rf"(?:\\.|[^\s{separator}]|\s+(?=[^\s{separator}]))+", _trim(text, separator))


def _trim(text: str, separator: str) -> str:
    return re.sub(rf"(\\.)|(^|[{separator}])\s+", r"\1\2", text)


def unescaped(text: str) -> str:
    return re.sub(r"\\([\\,+\s])", r"\1", text)


def items(given: Sequence[str]) -> list[str]:
    return [item for text in given for item in split(text, ",") or [text]]


def names(given: Sequence[str]) -> list[str]:
    r"""
    >>> names(["model, day", r"city\, state"])
    ['model', 'day', 'city, state']
    """
    return list(map(unescaped, items(given)))


def some(given: Sequence[str]) -> str | list[str]:
    listed = names(given)
    return listed[0] if len(listed) == 1 else listed


def slices(given: Sequence[str]) -> list[str] | list[list[str]]:
    """
    >>> slices(["region,device"]), slices(["overall,region+device"])
    (['region', 'device'], [[], ['region', 'device']])
    """
    listed = items(given)
    sets = [[] if item == OVERALL else split(item, "+") or [item] for item in listed]
    if sets == [[item] for item in listed]:
        return names(given)
    return [list(map(unescaped, columns)) for columns in sets]


def numbers(given: Sequence[str]) -> list[float]:
    """
    >>> numbers(["0.05", "0.1:0.3:0.1"])
    [0.05, 0.1, 0.2, 0.3]
    """
    return [x for item in names(given) for x in (_range(item) if ":" in item else [_number(item)])]


def text_pairs(given: Sequence[str]) -> dict[str, str]:
    pairs = {}
    for text in given:
        name, equals, value = text.partition("=")
        name, value = name.strip(), value.strip() or value  # A delimiter may be a blank.
        if not (name and equals):
            raise click.BadParameter("Write NAME=VALUE.")  # The text may be a secret.
        if name in pairs:
            raise click.BadParameter(f"{name!r} is given twice.")
        pairs[name] = value
    return pairs


def number_pairs(given: Sequence[str]) -> dict[str, float]:
    return {name: _number(value) for name, value in text_pairs(names(given)).items()}


def list_pairs(given: Sequence[str]) -> dict[str, list[str]]:
    return {name: names([value]) for name, value in text_pairs(given).items()}


def condition(given: Sequence[str]) -> str:
    # A line break ends a comment that a condition may close with.
    return given[0] if len(given) == 1 else " AND ".join(f"({text}\n)" for text in given)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number.") from None


def _range(text: str) -> list[float]:
    """Decimals keep 0.1 + 0.2 from missing a score of 0.3."""
    try:
        start, stop, step = map(Decimal, text.split(":"))
        steps = (stop - start) / step
        if 0 <= steps <= MAX_RANGE and step.is_finite():
            return [float(start + index * step) for index in range(int(steps) + 1)]
    except (ValueError, DecimalException):
        pass
    raise click.BadParameter(
        f"{text!r} is not a range START:STOP:STEP, such as 0:1:0.05, of up to {MAX_RANGE:,} steps."
    )
