"""Rule files: the arguments of `check`, kept in TOML."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cmsql.errors import CmsqlError, unknown
from cmsql.signatures import is_several, listed

VERSION = 1
# A stored format, so the keys are listed here and do not follow the function by themselves.
_KEYS_BY_KIND: dict[tuple[str, tuple[type, ...]], str] = {
    ("text", (str,)): (
        "y_true y_pred weight label example model where encoding date_format date every timezone "
        "interval_method"
    ),
    ("text or a list", (str, list)): "rules by slices score",
    ("a list", (list,)): "labels",
    ("a label", (str, int, float, bool)): "positive baseline",
    ("a column's name or 1", (str, int)): "count",
    ("a number", (int, float)): "threshold confidence beta max_fpr",
    ("a whole number", (int,)): "version rolling bins top_k calibration_bins",
    ("true or false", (bool,)): "per_class skip_undefined",
    ("a table", (dict,)): "params",
    ("a table or a list of tables", (dict, list)): "expect",
}
KEYS = {key: kind for kind, keys in _KEYS_BY_KIND.items() for key in keys.split()}


def read_rule_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        # Notepad may start the file with a byte order mark.
        stored = tomllib.loads(Path(path).expanduser().read_text("utf-8-sig"))
        _check(stored)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise CmsqlError(f"Rule file {os.fspath(path)!r}: {reason}") from error
    del stored["version"]
    return stored


def _check(stored: Mapping[str, Any]) -> None:
    if "version" not in stored:
        raise CmsqlError(f"It has no version. Start it with the line: version = {VERSION}")
    if stored["version"] != VERSION:
        raise CmsqlError(f"Its version is {stored['version']!r}, and this cmsql reads {VERSION}.")
    for key, value in stored.items():
        if key not in KEYS:
            raise unknown("key", key, KEYS)
        kind, types = KEYS[key]
        if type(value) not in types:
            raise CmsqlError(f"{key} is {value!r}, but must be {kind}.")


def with_rule_file(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `check` that are given, with those of `rule_file` in its place.

    Rules and expected segments add to the file's. Any other argument overrides it.
    """
    given: dict[str, Any] = {
        name: listed(value) if is_several(value) else value
        for name, value in arguments.items()
        if value is not None
    }
    stored = read_rule_file(given.pop("rule_file")) if "rule_file" in given else {}
    added = {
        key: [*listed(stored.get(key)), *listed(given.get(key))] for key in ("rules", "expect")
    }
    return stored | given | added
