"""Python values as SQL text."""

from collections.abc import Mapping

CREATE = "CREATE OR REPLACE TEMP MACRO"


def literal(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else str(value).lower()


def heading(title: str) -> str:
    return f"-- {title} ".ljust(100, "-")


def constant(name: str, value: object) -> str:
    """The macro `_cm_NAME()`. A list is one text that is split, which binds far faster."""
    if isinstance(value, list | tuple) and value:
        return f"{CREATE} _cm_{name}() AS string_split({literal(' '.join(value))}, ' ');"
    return f"{CREATE} _cm_{name}() AS {literal(value)};"


def entries(name: str, texts: Mapping[str, str]) -> str:
    """The macro `_cm_NAME()`: one text, in which `_cm_entry` finds each of `texts` by its key."""
    listed = "".join(f"\n= {key}\n{text}" for key, text in texts.items())
    return f"{CREATE} _cm_{name}() AS $${listed}\n= $$;"
