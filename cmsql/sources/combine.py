"""Frames whose columns differ, as one."""

from collections.abc import Collection, Sequence
from itertools import combinations

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.messages.sources import UNRELATED_TYPES
from cmsql.sources.stores import without_query

Part = tuple[str, pl.LazyFrame]
"""Rows, and the name of a file that they come from."""


def combined(parts: Sequence[Part], asked: Collection[str]) -> pl.LazyFrame:
    """Stack frames by column name, whatever its case, in types that hold every value.

    A column of unrelated types is an error if it is `asked` for (in lower case), else left out.
    """
    if len(parts) == 1:
        return parts[0][1]
    spellings: dict[str, str] = {}
    frames = [_respelt(frame, spellings) for _, frame in parts]
    dtypes: dict[str, dict[pl.DataType, str]] = {}
    for (file, _), frame in zip(parts, frames, strict=True):
        for name, dtype in frame.collect_schema().items():
            dtypes.setdefault(name, {}).setdefault(dtype, without_query(file))

    for name, found in dtypes.items():
        column = pl.selectors.by_name(name, require_all=False)
        clash = next((pair for pair in combinations(found, 2) if not are_related(*pair)), None)
        if clash and name.lower() in asked:
            raise CmsqlError(
                UNRELATED_TYPES,
                column=name,
                first_type=clash[0],
                first=found[clash[0]],
                second_type=clash[1],
                second=found[clash[1]],
            )
        if clash:
            frames = [frame.drop(column) for frame in frames]
        elif any(map(_is_text, found)) and len(found) > 1:
            frames = [frame.with_columns(column.cast(pl.String)) for frame in frames]
        elif len({each.time_zone for each in found if isinstance(each, pl.Datetime)}) > 1:
            # Timestamps without a zone count as UTC.
            in_utc = (column & pl.selectors.datetime()).dt.convert_time_zone("UTC")
            frames = [frame.with_columns(in_utc) for frame in frames]
    return pl.concat(frames, how="diagonal_relaxed")


def _respelt(frame: pl.LazyFrame, spellings: dict[str, str]) -> pl.LazyFrame:
    """Match columns to earlier files' whatever their case, as DuckDB does."""
    names = frame.collect_schema().names()
    earlier = {name: spellings.get(name.lower(), name) for name in names}
    for name in names:
        spellings.setdefault(name.lower(), name)
    changed = {name: spelling for name, spelling in earlier.items() if spelling not in names}
    return frame.rename(changed) if changed else frame


def are_related(one: object, other: object) -> bool:
    """Whether both types hold the same kind of value."""
    if pl.Null in (one, other):
        return True
    if isinstance(one, pl.List | pl.Array) and isinstance(other, pl.List | pl.Array):
        return are_related(one.inner, other.inner)
    if isinstance(one, pl.Struct) and isinstance(other, pl.Struct):
        fields = other.to_schema()
        return all(are_related(own, fields.get(name, pl.Null)) for name, own in one)
    return type(one) is type(other) or any(
        is_kind(one) and is_kind(other) for is_kind in (_is_text, _is_number)
    )


def _is_text(dtype: object) -> bool:
    return isinstance(dtype, pl.String | pl.Enum | pl.Categorical)


def _is_number(dtype: object) -> bool:
    return isinstance(dtype, pl.DataType) and (dtype.is_numeric() or dtype == pl.Boolean)
