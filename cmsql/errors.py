"""The error that bad input raises, and how Python, SQL and the command line each spell it.

A message is a template. `{slots}` hold values, such as the user's own text. Names in backticks are
ours: an option as `positive` or `count='n'`, and a function as `class_metrics()`.
"""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

LISTED_NAMES = 40
_MARKED = re.compile(r"`(\w+)(?:(\(\))|=([^`]+))?`")


class Spelling(NamedTuple):
    function: Callable[[str], str]
    option: Callable[[str], str]
    assignment: str


def dashed(name: str) -> str:
    return name.replace("_", "-")


IN_PYTHON = Spelling(str, str, "=")
IN_SQL = Spelling("cm_{}".format, str, " := ")
IN_FLAGS = Spelling(dashed, lambda name: f"--{dashed(name)}", " ")


def spelt(template: str, spelling: Spelling = IN_PYTHON) -> str:
    """
    >>> spelt("Pass `count='n'`, or use `class_metrics()`.", IN_FLAGS)
    "Pass --count 'n', or use class-metrics."
    """

    def spell(marked: re.Match[str]) -> str:
        name, is_function, value = marked.groups()
        if is_function:
            return spelling.function(name)
        return spelling.option(name) + (spelling.assignment + value if value else "")

    return _MARKED.sub(spell, template)


class OptionName(str):
    """A value that is the name of an option, for a message that serves several."""


class CmsqlError(ValueError):
    """Bad input. The message names the cause and the mend."""

    def __init__(self, template: str, /, **values: Any) -> None:
        self.template, self.values = template, values
        super().__init__(self.message(IN_PYTHON))

    def message(self, spelling: Spelling) -> str:
        values = {
            slot: spelling.option(value) if isinstance(value, OptionName) else value
            for slot, value in self.values.items()
        }
        text = spelt(self.template, spelling)
        return text.format(**values) if values else text

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(CmsqlError, self.template, **self.values), ()


def unknown(kind: str, name: str, known: Iterable[str], *, see: str | None = None) -> CmsqlError:
    """Build the error for a name that does not exist: what was probably meant, and what does.

    `see` replaces the list of known names where that would be too long to read.
    """
    names = list(known)
    by_folded_name = {candidate.casefold(): candidate for candidate in names}
    close = get_close_matches(str(name).casefold(), by_folded_name, n=1)
    return CmsqlError(
        f"Unknown {kind} {{name!r}}.{{hint}} {see or 'Available: {listing}.'}",
        name=name,
        hint=f" Did you mean {by_folded_name[close[0]]!r}?" if close else "",
        listing=", ".join(names[:LISTED_NAMES]) + (", ..." if len(names) > LISTED_NAMES else ""),
    )
