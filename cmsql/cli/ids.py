"""A look at the first rows, which spares the time and memory of counting ids as labels."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from cmsql.cli.failures import Failure
from cmsql.options import Options
from cmsql.polars_engine.read.rows import named
from cmsql.sources import Roles, scan
from cmsql.sources.paths import files_of

FIRST_ROWS = 200_000
MANY, FEW = FIRST_ROWS // 10, FIRST_ROWS // 100
READING = ("where", "storage_options")


def refuse_ids(source: list[str], options: Mapping[str, Any]) -> None:
    """Stop if one label column has very many values and the other has few: they cannot be classes
    of one task. Only Parquet is looked at, whose first rows cost next to nothing."""
    names = [options.get(name, name) for name in ("y_true", "y_pred")]
    if options.keys() & {"labels", "positive", "score", "threshold", "derive", "truth", "filename"}:
        return
    reading = Options(**{name: options[name] for name in READING if name in options})
    if {file.format for file in files_of(source, reading.storage_options)} != {"parquet"}:
        return
    rows = scan(source, Roles(), reading)
    schema = rows.collect_schema()
    may_be_ids = [
        name in schema and (schema[name].is_integer() or schema[name] == pl.String)
        for name in names
    ]
    if not all(may_be_ids) or names[0] == names[1]:
        return
    first = rows.head(FIRST_ROWS).select(named(name).drop_nulls().n_unique() for name in names)
    (few, _), (many, name) = sorted(zip(first.collect().row(0), names, strict=True))
    if many > MANY and 0 < few < FEW:
        raise Failure(
            f"Column {name!r} has {many:,} different labels in its first rows, and the other label "
            f"column {few:,}. It seems to hold ids. Name the column of labels, or give --labels."
        )
