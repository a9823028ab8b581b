"""What an option's declaration holds, and the kinds of value that options take."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Kind:
    """How one kind of value is written in SQL, on the command line and in a rule file."""

    wanted: str
    """The kind in words."""
    metavar: str | None
    """None for a switch."""
    sql: str | None
    """The type that a macro converts it to. None if SQL has no such option."""
    toml: tuple[type, ...]
    """Empty if a rule file cannot hold it."""


COLUMN = Kind("a column's name", "COLUMN", "VARCHAR", (str,))
COLUMNS = Kind("a column's name or a list", "COLUMN,...", "VARCHAR[]", (str, list))
COUNT = Kind("a column's name or 1", "COLUMN", "VARCHAR", (str, int))
SLICES = Kind("a column's name or a list", "SLICE,...", "VARCHAR[][]", (str, list))
NAME = Kind("text", "NAME", "VARCHAR", (str,))
NAMES = Kind("text or a list", "NAME,...", "VARCHAR[]", (str, list))
TEXT = Kind("text", "TEXT", "VARCHAR", (str,))
CONDITION = Kind("text", "SQL", "VARCHAR", (str,))
LABEL = Kind("a label", "LABEL", "VARCHAR", (str, int, float, bool))
LABELS = Kind("a list", "LABEL,...", "VARCHAR[]", (list,))
NUMBER = Kind("a number", "NUMBER", "DOUBLE", (int, float))
NUMBERS = Kind("a list", "NUMBER,...", "DOUBLE[]", (list,))
WHOLE = Kind("a whole number", "N", "BIGINT", (int,))
SWITCH = Kind("true or false", None, "BOOLEAN", (bool,))
NAMED_NUMBERS = Kind("a table", "NAME=NUMBER,...", "MAP(VARCHAR, DOUBLE)", (dict,))
SETTINGS = Kind("a table", "NAME=VALUE", "MAP(VARCHAR, VARCHAR)", (dict,))
FORMULAS = Kind("a table", "NAME=SQL", "JSON", (dict,))
SOURCE = Kind("a source", "SOURCE", "VARCHAR[]", ())
SECRETS = Kind("a table", "NAME=VALUE", None, ())
SEGMENTS = Kind("a table or a list of tables", "COLUMN=VALUE,...", None, (dict, list))
FILE = Kind("a path", "FILE", None, ())
PYTHON_ONLY = Kind("a Python object", None, None, ())


@dataclass(frozen=True)
class Option:
    kind: Kind
    help: str
    """With other options in backticks, as in an error's message."""
    functions: frozenset[str]
    """Those that take it."""
    default: Any = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """For the functions whose default is another."""
    helps: Mapping[str, str] = field(default_factory=dict)
    """For the functions in which it means something else."""
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """For the functions in which it takes another kind of value."""
    name: str = ""
    annotation: str = ""

    def default_in(self, function: str) -> Any:
        return self.defaults.get(function, self.default)

    def help_in(self, function: str) -> str:
        default = self.default_in(function)
        shown = "" if default is None or default is False else f" Default: {default}."
        return self.helps.get(function, self.help) + shown


def option(kind: Kind, help: str, functions: Iterable[str], **more: Any) -> Any:
    """Declare a field of `Options`. `more` are the further parts of an `Option`."""
    declared = Option(kind, help, frozenset(functions), **more)
    return field(default=declared.default, metadata={"option": declared})
