"""The order in which people expect names: v9 before v10, and -2 before -1 before 0.5."""

import re
from collections.abc import Sequence

import polars as pl

from cmsql.polars_engine.read.rows import named


def in_natural_order(
    table: pl.DataFrame, keys: Sequence[str], versions: str | None = None
) -> pl.DataFrame:
    """Sort by `keys`. In the column `versions`, 1.9 comes before 1.10.

    >>> in_natural_order(pl.DataFrame({"a": ["0.5", "-1", "0.25", "-2"]}), ["a"])["a"].to_list()
    ['-2', '-1', '0.25', '0.5']
    """
    places = [_places(table[key], key == versions) for key in keys]
    return table.sort(places, nulls_last=True, maintain_order=True) if keys else table


def _places(values: pl.Series, are_versions: bool) -> pl.Expr:
    key = named(values.name)
    if values.dtype not in (pl.String, pl.Categorical):
        return key
    texts = values.drop_nulls().unique().cast(pl.String)
    if not (are_versions or texts.cast(pl.Float64, strict=False).has_nulls()):
        return key.cast(pl.String).cast(pl.Float64)
    return key.cast(pl.String).cast(pl.Enum(sorted(texts, key=_parts))).to_physical()


def _parts(text: str) -> tuple[list[tuple[int, str]], str]:
    """Runs of digits sort by their length first, which is by their value."""
    parts = re.split(r"0*([0-9]+)", text.casefold())
    return [(len(part) * (at % 2), part) for at, part in enumerate(parts)], text
