"""Files of any formats as one lazy frame, with the keys in their paths."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.messages.sources import FILENAME_TAKEN, FILENAME_WITHOUT_FILES
from cmsql.options import Options
from cmsql.sources import hive
from cmsql.sources.combine import Part, combined
from cmsql.sources.containers import scan_container
from cmsql.sources.filters import Condition, names_in, pruned
from cmsql.sources.formats import TEXT
from cmsql.sources.parquet import scan_parquet
from cmsql.sources.paths import File
from cmsql.sources.roles import Roles
from cmsql.sources.stores import without_query

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def scan_files(
    files: list[File],
    roles: Roles,
    options: Options,
    condition: Condition,
    later: Collection[str],
    filename: bool,
) -> tuple[pl.LazyFrame, Condition]:
    """Open the files that `condition` does not rule out. Also return what is left of it to apply.

    `later` names the columns, in lower case, that do not have their final values yet.
    """
    has_keys = all(file.format not in ("delta", "iceberg") for file in files)
    keys = hive.keys_of([file.path for file in files]) if has_keys else pl.DataFrame()
    below = set().union(*(hive.names_in(file.path[len(file.root) :]) for file in files))
    if above := set(keys.columns) - below:
        # A folder above the source never overrides a column, so a look at the files comes first.
        kept = list(range(len(files)))
        with suppress(CmsqlError):  # The condition may be meant for the column.
            kept, _ = _unpruned(files, keys, condition, later)
        bare = _parts([files[at] for at in kept or [0]], pl.DataFrame(), _marker(roles), options)
        own = {name.lower() for _, frame in bare for name in frame.collect_schema()}
        keys = pl.DataFrame([k for k in keys if k.name not in above or k.name.lower() not in own])

    if filename:
        if not has_keys:
            raise CmsqlError(FILENAME_WITHOUT_FILES)
        names = pl.Series(hive.FILENAME, [without_query(file.path) for file in files])
        keys = pl.DataFrame([*keys, names])

    kept, rest = _unpruned(files, keys, condition, later)
    if not kept:  # One file still has to give the columns.
        kept, rest = [0], condition
    files, keys = [files[at] for at in kept], keys[kept] if keys.width else keys
    # DuckDB reads text files, and so can drop rows before it types them.
    where = None if rest is None or isinstance(rest, pl.Expr) else rest.text
    added = {*later, *map(str.lower, _shown(keys).columns)}
    if where and names_in(rest).isdisjoint(added) and all(file.format in TEXT for file in files):
        rest = None
    roles = replace(roles, others=roles.others or isinstance(rest, pl.Expr))
    parts = _parts(files, keys, roles, options, where, filters=rest is None)
    used = {*names_in(rest), *(name.lower().partition(".")[0] for name in roles.names)}
    frame = combined(parts, {*used, *map(str.lower, roles.names)})
    if filename and "filename" in map(str.lower, frame.collect_schema()):
        raise CmsqlError(FILENAME_TAKEN)
    return _shown(frame) if filename else frame, rest


def _shown(frame: Frame) -> Frame:
    if hive.FILENAME not in frame.collect_schema():
        return frame
    return frame.rename({hive.FILENAME: "filename"})


def _unpruned(
    files: list[File], keys: pl.DataFrame, condition: Condition, later: Collection[str]
) -> tuple[list[int], Condition]:
    settled = pl.DataFrame([key for key in _shown(keys) if key.name.lower() not in later])
    return pruned(settled, condition) if settled.width else (list(range(len(files))), condition)


def _marker(roles: Roles) -> Roles:
    """One column that the files hold, by which the header of a text file is found."""
    return Roles(labels=(*roles.labels, *roles.numbers)[:1], others=False)


def _parts(
    files: list[File],
    keys: pl.DataFrame,
    roles: Roles,
    options: Options,
    where: str | None = None,
    filters: bool = False,
) -> list[Part]:
    def reader(at: int) -> str:
        return "text" if files[at].format in TEXT else files[at].format

    parts: list[Part] = []
    for kind, places in groupby(sorted(range(len(files)), key=reader), key=reader):
        alike = list(places)
        paths, own_keys = [files[at].path for at in alike], keys[alike] if keys.width else keys
        if kind == "parquet":
            parts += scan_parquet(paths, own_keys, options.storage_options)
        elif kind == "text":
            from cmsql.sources.text_files import scan_text  # imports DuckDB

            own = roles.without(_shown(keys).columns)
            frame = scan_text(paths, own, options, where=where, filters=filters)
            parts.append((paths[0], _with_keys(frame, paths, own_keys)))
        else:
            for at in alike:
                frame = scan_container(files[at], options.storage_options)
                parts.append((files[at].path, hive.with_keys(frame, keys[at : at + 1])))
    return parts


def _with_keys(frame: pl.LazyFrame, paths: list[str], keys: pl.DataFrame) -> pl.LazyFrame:
    """Look up the keys of each row by its path."""
    path = pl.col(hive.FILENAME)
    frame = frame.with_columns(
        path.replace_strict(paths, key, return_dtype=key.dtype).alias(key.name) for key in keys
    )
    return frame if hive.FILENAME in keys else frame.drop(hive.FILENAME)
