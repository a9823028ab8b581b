"""Names in an object store, found without opening a file."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import polars as pl

from cmsql import unstable
from cmsql.errors import CmsqlError
from cmsql.sources.formats import TEXT, format_of


def is_url(path: str) -> bool:
    return "://" in path


def without_query(path: str) -> str:
    """Drop a web address's query, which may hold a signature."""
    return path.partition("?")[0] if path.startswith("http") and is_url(path) else path


class Store:
    """One source's part of a store, listed by the engine that `storage_options` are meant for."""

    def __init__(self, storage_options: Mapping[str, Any] | None) -> None:
        self._options = None if storage_options is None else dict(storage_options)
        self._is_text = False
        self._listed = ""
        self._names: dict[str, list[str]] = {}

    def expand(self, url: str) -> list[str]:
        """The files of a glob or a prefix, or else the URL itself."""
        if url.startswith(("http://", "https://")):
            return [url]
        self._is_text = format_of(url) in TEXT
        prefix = url.rstrip("/") + "/"
        if "*" in url:
            self._listed = url.partition("*")[0].rpartition("/")[0]
            self._note(self._list(self._listed + "/**/*"))
            return self._list(url + "/*" * url.endswith("**"))
        if url == prefix:
            files = self._list(prefix + "**/*")
        else:
            files = []
            with suppress(CmsqlError):  # One may be allowed to read a file but not to list.
                files = self._list(prefix + "**/*")
        self._listed = prefix[:-1]
        self._note(files)
        return files or [url][: url != prefix]

    def log_files(self, folder: str) -> list[str]:
        """The names in `folder` and its metadata/. Above the source, only logs are looked for."""
        if len(folder) < len(self._listed):
            for log in ("_delta_log", ".hoodie", "_spark_metadata", "metadata"):
                with suppress(CmsqlError):
                    self._note(self._list(f"{folder}/{log}/**/*"))
        inner = self._names.get(f"{folder}/metadata", [])
        return [*self._names.get(folder, []), *(f"metadata/{name}" for name in inner)]

    def _note(self, files: list[str]) -> None:
        for path in files:
            while is_url(path):
                path, _, name = path.rpartition("/")
                is_known = path in self._names
                self._names.setdefault(path, []).append(name)
                if is_known:
                    break

    def _list(self, pattern: str) -> list[str]:
        try:
            if self._is_text:
                from cmsql.sources.evaluation import matching  # imports DuckDB

                return matching(pattern, self._options)
            return unstable.expand_url(pattern, self._options)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise CmsqlError("Cannot list {url!r}: {why}", url=pattern, why=error) from error
