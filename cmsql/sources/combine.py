"""Frames whose columns differ, as one."""

from collections.abc import Collection

import polars as pl

from cmsql.errors import CmsqlError


def combined(frames: list[pl.LazyFrame], asked: Collection[str]) -> pl.LazyFrame:
    """Stack frames by column name, in types that hold every value.

    A column whose types have nothing in common is an error if it is `asked` for, else left out.
    """
    if len(frames) == 1:
        return frames[0]
    dtypes: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for name, dtype in frame.collect_schema().items():
            dtypes.setdefault(name, set()).add(dtype)

    for name, found in dtypes.items():
        if len(found) == 1:
            continue
        column = pl.selectors.by_name(name, require_all=False)
        plainer = [
            (column & (pl.selectors.enum() | pl.selectors.categorical())).cast(pl.String),
            *_in_utc(column, found),
        ]
        samples = [pl.LazyFrame(schema={name: dtype}).with_columns(plainer) for dtype in found]
        try:
            pl.concat(samples, how="diagonal_relaxed").collect_schema()
        except pl.exceptions.PolarsError as error:
            if name in asked:
                kinds = " in some files and ".join(sorted(map(str, found)))
                raise CmsqlError(f"Column {name!r} is {kinds} in others. Cast it.") from error
            frames = [frame.drop(column) for frame in frames]
        else:
            frames = [frame.with_columns(plainer) for frame in frames]
    return pl.concat(frames, how="diagonal_relaxed")


def _in_utc(column: pl.selectors.Selector, found: set[pl.DataType]) -> list[pl.Expr]:
    """Move timestamps of several zones to UTC, which is also what those without one count as."""
    zones = {dtype.time_zone for dtype in found if isinstance(dtype, pl.Datetime)}
    return (
        [(column & pl.selectors.datetime()).dt.convert_time_zone("UTC")] if len(zones) > 1 else []
    )
