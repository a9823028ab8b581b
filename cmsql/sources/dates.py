"""The `date_format` option for sources that polars reads. Its twin in SQL is _cm_as_date."""

import re

import polars as pl

from cmsql.guards import unless


def parsed(name: str, date_format: str) -> pl.Expr:
    """Read a column by `date_format`: as a Date, unless the format has a time of day."""
    text = pl.selectors.by_name(name).as_expr().cast(pl.String).str.strip_chars().replace("", None)
    # Python and DuckDB count the digits of %f from the left; polars does so for %.f.
    pattern = date_format.replace(".%f", "%.f")
    timed = re.search(r"%-?[HITXc]", date_format)
    date = text.str.strptime(pl.Datetime("us") if timed else pl.Date, pattern, strict=False)
    # %Y takes 01/02/24 for a day in the year 24.
    misfit = text.is_not_null() & (date.dt.year() >= 1000).fill_null(False).not_()
    fits = unless(
        misfit,
        "Column {name!r} holds '{text}', which does not fit date_format {date_format!r}.",
        name=name,
        text=text,
        date_format=date_format,
    )
    return pl.when(fits).then(date).alias(name)
