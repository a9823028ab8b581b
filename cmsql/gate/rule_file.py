"""Rule files: the arguments of `check`, kept in TOML."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cmsql.errors import CmsqlError, unknown
from cmsql.options import options_of
from cmsql.signatures import is_several, listed

VERSION = 1
KEYS = {name: each.kind for name, each in options_of("check").items() if each.kind.toml}


def read_rule_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        # Notepad may start the file with a byte order mark.
        stored = tomllib.loads(Path(path).expanduser().read_text("utf-8-sig"))
        _check(stored)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise CmsqlError(
            "Rule file {path!r}: {reason}", path=os.fspath(path), reason=reason
        ) from error
    del stored["version"]
    return stored


def _check(stored: Mapping[str, Any]) -> None:
    if "version" not in stored:
        raise CmsqlError(
            "It has no version. Start it with the line: version = {version}", version=VERSION
        )
    if stored["version"] != VERSION or stored["version"] is True:
        raise CmsqlError(
            "Its version is {stored!r}, and this cmsql reads {version}.",
            stored=stored["version"],
            version=VERSION,
        )
    for key, value in stored.items():
        if key == "version":
            continue
        if key not in KEYS:
            raise unknown("key", key, KEYS)
        if type(value) not in KEYS[key].toml:
            raise CmsqlError(
                "{key} is {value!r}, but must be {kind}.",
                key=key,
                value=value,
                kind=KEYS[key].wanted,
            )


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
