"""Paths, globs, folders and URLs as lists of files."""

# Paths stay strings: pathlib is several times slower on thousands of files.
# ruff: noqa: PTH100, PTH109, PTH110, PTH111, PTH112, PTH113, PTH114, PTH118, PTH120, PTH207

import glob
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from cmsql.errors import CmsqlError
from cmsql.messages.sources import NO_SOURCE, READ_TWICE
from cmsql.sources import commit_logs, pipes
from cmsql.sources.formats import data_among, format_of
from cmsql.sources.stores import Store, is_url, without_query

__all__ = ["File", "files_of", "format_of", "is_url", "local_files"]

_HIDDEN_PART = re.compile(r"(?:^|[/\\])[._][^=./\\][^=/\\]*(?=[/\\]|$)")
_FROM_FIRST_WILDCARD = re.compile(r"[^/\\]*[*?[].*")
_WITH_TABLE = re.compile(r"(.+\.(?:duckdb|ddb|db|xls[xmb]?|ods)):(.+)", re.IGNORECASE)


class File(NamedTuple):
    path: str
    """A folder, for a table with a commit log."""
    format: str
    root: str
    """The start of `path` that the source spelt out."""
    table: str | None = None
    """The table of a database, or the sheet of a workbook."""


def files_of(paths: Iterable[str], storage_options: Mapping[str, Any] | None = None) -> list[File]:
    """List the files that `paths` stand for, and open none of them."""
    files = [
        file
        for path in paths
        for file in (_remote(path, Store(storage_options)) if is_url(path) else _local(path))
    ]
    if not files:
        raise CmsqlError(NO_SOURCE)
    _refuse_repeats(files)
    if len(files) > 1:  # A shell has turned a glob into these names.
        named = [file for file in files if file.root == file.path and not is_url(file.path)]
        folders = {os.path.dirname(file.path) for file in named if not os.path.isdir(file.path)}
        commit_logs.refuse_inside(map(os.path.abspath, folders), "", _log_files)
    return files


def local_files(paths: Iterable[str]) -> list[str]:
    """The files on this machine that `paths` stand for."""
    return [file.path for path in paths if not is_url(path) for file in _local(path)]


def _local(given: str) -> list[File]:
    path, table = os.path.expanduser(given), None
    if not os.path.exists(path) and (split := _WITH_TABLE.fullmatch(path)):
        path, table = split[1], split[2]
    if saved := pipes.saved(path):
        return [File(saved, format_of(saved), saved)]
    if os.path.isfile(path):
        return [File(path, format_of(path), path, table)]

    if os.path.isdir(path):
        if log := commit_logs.log_of(path, _log_files):
            return [File(*commit_logs.table_of(path, log), path)]
        root, matches = path, [path]
    else:
        root, matches = _FROM_FIRST_WILDCARD.sub("", path), _glob(path)
    if not matches:
        problem = "No files match" if glob.has_magic(path) else "No such file or directory:"
        raise CmsqlError(
            problem + " {path!r}. Check the path, which starts at {start!r}.",
            path=given,
            start=os.getcwd(),
        )
    spelt = len(_HIDDEN_PART.findall(path))
    found = _visible({file for match in matches for file in _files_in(match, spelt)}, path)
    folders = map(os.path.abspath, {os.path.dirname(file) for file in found})
    commit_logs.refuse_inside(folders, os.path.abspath(root), _log_files)
    return [File(file, format_of(file), root, table) for file in _data(found, given)]


def _remote(url: str, store: Store) -> list[File]:
    names = store.expand(url)
    if names == [url]:
        return [File(url, format_of(without_query(url)), url)]
    root = _FROM_FIRST_WILDCARD.sub("", url).rstrip("/")
    if root == url.rstrip("/") and (log := commit_logs.log_of(root, store.log_files)):
        return [File(*commit_logs.table_of(root, log), url)]
    found = _visible(names, url)
    commit_logs.refuse_inside({file.rpartition("/")[0] for file in found}, root, store.log_files)
    return [File(file, format_of(file), root) for file in _data(found, url)]


def _visible(files: Iterable[str], source: str) -> list[str]:
    """Leave out _SUCCESS, .crc files, _temporary/ and the like, unless `source` spells them."""
    spelt = len(_HIDDEN_PART.findall(source))
    return sorted(file for file in files if len(_HIDDEN_PART.findall(file)) <= spelt)


def _data(files: list[str], source: str) -> list[str]:
    if data := data_among(files, source):
        return data
    raise CmsqlError("No files of predictions are in {source!r}.", source=source)


def _glob(pattern: str) -> list[str]:
    # A bracket is more often part of a folder's name than a set of characters.
    literal_brackets = pattern.replace("[", "[[]")
    return glob.glob(pattern, recursive=True) or glob.glob(literal_brackets, recursive=True)


def _files_in(path: str, spelt: int) -> list[str]:
    """The files below `path`. A hidden folder is not entered, since it may be anyone's."""
    if not os.path.isdir(path):
        return [path] if not pipes.is_pipe(path) else []
    if len(_HIDDEN_PART.findall(path)) > spelt:
        return []
    try:
        with os.scandir(path) as scan:
            entries = list(scan)
    except OSError as error:
        raise CmsqlError("Cannot list {path!r}: {why}.", path=path, why=error.strerror) from error
    if os.path.islink(path) and _holds(os.path.realpath(path), os.path.dirname(path)):
        raise CmsqlError(READ_TWICE, file=path)
    return [
        file
        for entry in entries
        for file in ([entry.path] if entry.is_file() else _files_in(entry.path, spelt))
    ]


def _holds(folder: str, path: str) -> bool:
    return (os.path.realpath(path) + os.sep).startswith(folder + os.sep)


def _log_files(folder: str) -> list[str]:
    """The names in `folder` and in its metadata/, where commit logs are."""
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []
    inner = _log_files(os.path.join(folder, "metadata")) if "metadata" in names else []
    return names + [f"metadata/{name}" for name in inner]


def _refuse_repeats(files: list[File]) -> None:
    seen = set()
    for file in files:
        place = (file.path if is_url(file.path) else _place(file.path), file.table)
        if place in seen:
            raise CmsqlError(READ_TWICE, file=without_query(file.path))
        seen.add(place)


def _place(path: str) -> object:
    """Equal for all paths to one file. Hard links may stand for copies, so they stay apart."""
    status = os.stat(path)  # noqa: PTH116
    is_unique = status.st_nlink == 1 and status.st_ino
    return (status.st_dev, status.st_ino) if is_unique else os.path.realpath(path)
