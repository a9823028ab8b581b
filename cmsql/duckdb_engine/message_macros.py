"""The messages that both engines give, as the macros `_cm_say_<name>`."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from string import Formatter

from cmsql import messages
from cmsql.duckdb_engine.literals import CREATE, literal
from cmsql.errors import IN_SQL, spelt


def message_macros() -> Iterator[str]:
    """Each takes the values of its slots in the order in which they first occur."""
    for module in pkgutil.iter_modules(messages.__path__):
        for name, template in vars(import_module(f"cmsql.messages.{module.name}")).items():
            if name.isupper() and not name.startswith("_") and isinstance(template, str):
                yield _macro(name.lower(), spelt(template, IN_SQL))


def _macro(name: str, template: str) -> str:
    parts, slots, quote = [], [], ""
    for text, slot, _, conversion in Formatter().parse(template):
        closing, quote = quote, "'" if conversion == "r" else ""
        parts.append(literal(closing + text + quote))
        if slot:
            slots.append(f"_{slot}")
            parts.append(f"_{slot}::VARCHAR")
    parameters = ", ".join(dict.fromkeys(slots))
    ending = [literal(quote)] if quote else []
    return f"{CREATE} _cm_say_{name}({parameters}) AS concat({', '.join(parts + ending)});"
