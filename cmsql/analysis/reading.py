"""A look at a source's columns before it is known what each one is for."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from cmsql.sources import Roles, Source, scan


def opened(source: Source, options: Mapping[str, Any]) -> tuple[Source, pl.LazyFrame]:
    """The source in a form that is cheap to open again, and its rows with no `where` applied.

    A text file's columns have the types that they look like, not those of a role.
    """
    rows = scan(
        source,
        Roles(labels=(options.get("y_true", "y_true"),)),
        encoding=options.get("encoding"),
        storage_options=options.get("storage_options"),
    )
    is_table = hasattr(source, "__arrow_c_stream__")
    return rows if is_table else source, rows
