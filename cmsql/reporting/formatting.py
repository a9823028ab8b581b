"""Values as the cells of a page's tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from cmsql.plot.points import MISSING

Row = Mapping[str, Any]

UNDEFINED, MINUS = "\N{EN DASH}", "\N{MINUS SIGN}"
DECIMALS, MAX_DECIMALS = 3, 8


class Cell(NamedTuple):
    text: str
    note: str = ""
    """Smaller text after it, such as its interval."""
    tone: str = ""
    """A class of the style sheet: good, bad or a group's colour."""
    bar: tuple[float, ...] = ()
    """An interval to draw: its low end, value and high end, in percent of the width."""


class Column(NamedTuple):
    title: str
    kind: str = "number"
    """Or `count`, `interval` for numbers with a bar, `text` for a key, or `prose`."""
    help: str = ""


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    title: str = ""
    style: str = ""


@dataclass(frozen=True)
class Scale:
    """The range that the bars of one column share."""

    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float | None]) -> "Scale":
        known = [value for value in values if value is not None]
        return cls(min(known, default=0), max(known, default=0))

    def bar(self, *ends: float | None) -> tuple[float, ...]:
        known = [end for end in ends if end is not None]
        if len(known) < len(ends) or self.high <= self.low:
            return ()
        return tuple(round(100 * (end - self.low) / (self.high - self.low), 1) for end in known)


def number(value: float | None, *, signed: bool = False) -> str:
    """Three decimals, or as many more as keep a value from looking like exactly 0 or 1.

    >>> [number(value) for value in (0.5, 0.99996, 0.0002, 1.0, 12345.678)]
    ['0.500', '0.99996', '0.0002', '1.000', '12,346']
    """
    if value is None:
        return UNDEFINED
    decimals = 0 if isinstance(value, int) or abs(value) >= 1000 else DECIMALS
    if decimals and round(abs(value), MAX_DECIMALS) not in (0, 1):
        while round(abs(value), decimals) in (0, 1):
            decimals += 1
    return f"{value:{'+' if signed else ''}z,.{decimals}f}".replace("-", MINUS)


def rounded(part: float) -> str:
    """A part of a change, where next to nothing may well read as nothing."""
    return number(round(part, DECIMALS), signed=True)


def amount(value: float) -> str:
    """A count, or a sum of weights.

    >>> [amount(value) for value in (1941, 36.0, 12.345, 0.00123)]
    ['1,941', '36', '12.3', '0.00123']
    """
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def precise(value: float | None, digits: int) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if 10**digits <= value < 1e15 else f"{value:,.{digits}g}"


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def ends(row: Row, name: str) -> tuple[float | None, float | None, float | None]:
    return row.get(f"{name}_low"), row[name], row.get(f"{name}_high")


def interval(row: Row, name: str, *, signed: bool = False) -> str:
    low, _, high = ends(row, name)
    if low is None or high is None:
        return ""
    return f"{number(low, signed=signed)} to {number(high, signed=signed)}"


def measured(row: Row, name: str, scale: Scale | None = None, *, signed: bool = False) -> Cell:
    """A value with its interval, for a table. With a `scale` it has a bar."""
    bar = scale.bar(*ends(row, name)) if scale else ()
    return Cell(number(row[name], signed=signed), interval(row, name, signed=signed), bar=bar)


def estimate(row: Row, name: str, *, signed: bool = False) -> str:
    """A value with its interval, for a sentence."""
    if row[name] is None:
        return "undefined"
    value, span = number(row[name], signed=signed), interval(row, name, signed=signed)
    return f"{value} ({span})" if span else value


def p_value(value: float | None) -> str:
    return f"<{10**-DECIMALS}" if value is not None and value < 10**-DECIMALS else number(value)


def text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return MISSING if value is None else str(value) or '""'


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
