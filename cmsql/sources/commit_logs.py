"""Tables whose log says which files count. Read as folders, they would give removed rows."""

import re
from collections.abc import Callable, Iterable

from cmsql.errors import CmsqlError
from cmsql.messages.sources import COMMIT_LOG

Lister = Callable[[str], list[str]]
"""Gives the names in a folder, and those in its metadata/ with that in front."""

_LOG = re.compile(
    r"_delta_log|\.hoodie|_spark_metadata|_committed_.*|metadata/v?(\d+)[^/]*\.metadata\.json"
)
_PART_OF_TABLE = re.compile(r"[/\\](data|[^/\\]+=[^/\\]*)$")
_LAST_PART = re.compile(r"[/\\][^/\\]*$")


def log_of(folder: str, names_in: Lister) -> str | None:
    """The name of the folder's commit log. For Iceberg that is its latest metadata file."""
    logs = [log for name in names_in(folder) if (log := _LOG.fullmatch(name))]
    if any(log[0] == "_delta_log" for log in logs):
        return "_delta_log"
    versions = [int(log[1] or 0) for log in logs]
    latest = sorted(log[0] for log, at in zip(logs, versions, strict=True) if at == max(versions))
    if len(latest) > 1 and latest[0].startswith("metadata/"):
        raise CmsqlError(
            "The Iceberg table {folder!r} has two latest versions, and only its catalog knows "
            "which counts. Pass polars.scan_iceberg of the catalog's table.",
            folder=folder,
        )
    return latest[0] if latest else None


def table_of(folder: str, log: str) -> tuple[str, str]:
    """The path and format by which to read the table in `folder`."""
    path = folder.rstrip("/") + "/" + log
    if log == "_delta_log":
        return folder, "delta"
    if log.startswith("metadata/"):
        return path, "iceberg"
    raise CmsqlError(COMMIT_LOG, log=path)


def refuse_inside(folders: Iterable[str], root: str, names_in: Lister) -> None:
    """Refuse folders that belong to such a table, which may lie below `root` or just above it."""
    seen = set()
    for folder in folders:
        while folder not in seen:
            seen.add(folder)
            if log := log_of(folder, names_in):
                raise CmsqlError(
                    "The source reaches into the {kind} table {folder!r}, whose log tells which "
                    "files still count. Pass that folder itself, and choose rows with `where`.",
                    kind=table_of(folder, log)[1].title(),
                    folder=folder,
                )
            if 0 < len(root) < len(folder) or _PART_OF_TABLE.search(folder):
                folder = _LAST_PART.sub("", folder)
