"""Paths, globs and directories as lists of files, by format."""

# Paths stay strings: pathlib is several times slower on thousands of files.
# ruff: noqa: PTH109, PTH111, PTH112, PTH113, PTH118, PTH207

import glob
import os
import re
from collections.abc import Iterable
from typing import Literal

from cmsql.errors import CmsqlError

Format = Literal["parquet", "csv", "json"]

_CSV = re.compile(r"\.(csv|tsv|tab|txt)(\.gz|\.zst)?(/|\?.*)?$", re.IGNORECASE)
_JSON = re.compile(r"\.(jsonl?|ndjson)(\.gz|\.zst)?(/|\?.*)?$", re.IGNORECASE)
# A folder may also hold notes, so it gives only the first of these kinds that it has.
_KINDS_OF_DATA = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\.(parquet|parq|pq)$",
        r"\.([ct]sv|jsonl|ndjson)(\.gz|\.zst)?$",
        r"\.(tab|txt|json)(\.gz|\.zst)?$",
        r"[/\\][^./\\]+$",  # Hive and Trino write Parquet without an extension
    )
]
_HIDDEN_PART = re.compile(r"(?:^|[/\\])[._][^=./\\][^=/\\]*(?=[/\\]|$)")


def is_url(path: str) -> bool:
    return "://" in path


def format_of(path: str) -> Format:
    return "csv" if _CSV.search(path) else "json" if _JSON.search(path) else "parquet"


def files_by_format(paths: Iterable[str]) -> dict[Format, list[str]]:
    """List the files that `paths` stand for. URLs are left for the engine to expand."""
    files: dict[Format, list[str]] = {}
    for path in paths:
        for file in [path] if is_url(path) else _local_files(path):
            files.setdefault(format_of(file), []).append(file)
    if not files:
        raise CmsqlError("No source was given. Pass a path, a glob or a table.")
    return files


def visible(files: Iterable[str], *, under: str) -> list[str]:
    """Leave out _SUCCESS, .crc files, _temporary/ and the like, unless `under` spells them."""
    spelt = len(_HIDDEN_PART.findall(under))
    return sorted(file for file in files if len(_HIDDEN_PART.findall(file)) <= spelt)


def _local_files(given: str) -> list[str]:
    path = os.path.expanduser(given)
    if os.path.isfile(path):
        return [path]
    matches = [path] if os.path.isdir(path) else _glob(path)
    if not matches:
        problem = "No files match" if glob.has_magic(path) else "No such file or directory:"
        raise CmsqlError(f"{problem} {given!r}. Check the path, which starts at {os.getcwd()!r}.")
    found = visible({file for match in matches for file in _files_in(match)}, under=path)
    for kind in _KINDS_OF_DATA:
        if files := [file for file in found if kind.search(file)]:
            return files
    raise CmsqlError(f"Found no Parquet, CSV or JSON Lines files in {given!r}.")


def _glob(pattern: str) -> list[str]:
    # A bracket is more often part of a folder's name than a set of characters.
    literal_brackets = pattern.replace("[", "[[]")
    return glob.glob(pattern, recursive=True) or glob.glob(literal_brackets, recursive=True)


def _files_in(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    folders = os.walk(path, followlinks=True, onerror=_refuse_folder)
    return [os.path.join(folder, name) for folder, _, names in folders for name in names]


def _refuse_folder(error: OSError) -> None:
    raise CmsqlError(f"Cannot list {error.filename!r}: {error.strerror}.") from error
