"""A look at a source's columns before it is known what each one is for."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from cmsql.sources import Roles, Source, scan


def opened(source: Source, options: Mapping[str, Any]) -> tuple[Source, pl.LazyFrame]:
    """The source in a form that is cheap to open again, and the rows that `where` keeps.

    A text file's columns have the types that they look like, not those of a role.
    """
    roles = Roles(labels=(options.get("y_true", "y_true"),))
    if hasattr(source, "__arrow_c_stream__"):
        source = scan(source, roles)
    reading = {name: options.get(name) for name in ("where", "encoding", "storage_options")}
    return source, scan(source, roles, **reading)
