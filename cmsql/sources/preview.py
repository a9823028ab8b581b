"""A look at a source's columns before it is known what each one is for."""

import polars as pl

from cmsql.options import Options
from cmsql.sources import Roles, Source, scan


def opened(source: Source, options: Options) -> tuple[Source, pl.LazyFrame]:
    """The source in a form that is cheap to open again, and the rows that `where` keeps.

    A text file's columns have the types that they look like, not those of a role.
    """
    roles = Roles(labels=(options.y_true,))
    if hasattr(source, "__arrow_c_stream__"):
        source = scan(source, roles)
    return source, scan(source, roles, options)
