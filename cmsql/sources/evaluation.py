"""The user's SQL on polars frames. DuckDB evaluates it, so it means what it does in SQL."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import duckdb
import polars as pl

from cmsql.errors import CmsqlError, OptionName, unknown
from cmsql.guards import in_batches

Node = dict[str, Any]
"""A part of DuckDB's syntax tree, as json_serialize_sql gives it."""

_VOLATILE = {"random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid"}


@dataclass(frozen=True)
class Sql:
    """An expression that the user gave as `option`."""

    text: str
    option: str

    @cached_property
    def tree(self) -> Node:
        parsed = _parsed(f"SELECT ({self.text}\n)")
        if parsed["error"]:
            raise self._fault(parsed["error_message"])
        statement, *others = parsed["statements"]
        items = statement["node"].get("select_list", ())
        if others or len(items) != 1:
            raise self._fault("give one expression.")
        tree: Node = items[0]
        return tree

    def part(self, node: Node) -> "Sql":
        statement = _parsed("SELECT 1")
        statement["statements"][0]["node"]["select_list"] = [node | {"alias": ""}]
        return Sql(_scalar("json_deserialize_sql", json.dumps(statement))[7:], self.option)

    @cached_property
    def names(self) -> set[str]:
        """The names that may be columns, in lower case."""
        references = (node.get("column_names", ()) for node in nodes(self.tree))
        return {name.lower() for names in references for name in names}

    @cached_property
    def is_plain(self) -> bool:
        """Whether the columns in `names` alone decide the value."""
        return not any(
            node.get("class") in ("STAR", "POSITIONAL_REFERENCE")
            or node.get("function_name") in _VOLATILE
            for node in nodes(self.tree)
        )

    def columns(self, schema: pl.Schema) -> list[str]:
        return [name for name in schema if name.lower() in self.names or not self.is_plain]

    def on(self, rows: pl.DataFrame, template: str = "{}") -> pl.DataFrame:
        """Run a SELECT list, in which {} stands for this expression."""
        with self._explained(), _database().cursor() as cursor:
            cursor.register("_cm_rows", _Stream(_for_duckdb(rows)))
            items = template.replace("{}", f"({self.text}\n)")
            return pl.DataFrame(cursor.sql(f"SELECT {items} FROM _cm_rows"))

    def expression(self, schema: pl.Schema, template: str = "{}") -> pl.Expr:
        """As an expression that hands DuckDB each batch of the columns that it names."""
        if any(node.get("class") == "WINDOW" for node in nodes(self.tree, ("subquery",))):
            raise self._fault("a window needs all rows at once. Add it as a column first.")
        columns = self.columns(schema) or schema.names()[:1]
        no_rows = pl.DataFrame(schema={name: schema[name] for name in columns})
        try:
            sample = self.on(no_rows, template)
        except CmsqlError as error:
            if absent := re.search(r'column "(.+?)" (?:was )?not found', str(error)):
                raise unknown(f"`{self.option}` column", absent[1], schema) from error
            raise
        if sample.shape != (0, 1):
            raise self._fault("give one value for each row.")
        read = pl.struct(pl.selectors.by_name(name) for name in columns)
        return in_batches(read, partial(self._on_batch, template), sample.dtypes[0])

    def _on_batch(self, template: str, rows: pl.Series) -> pl.Series:
        return self.on(rows.struct.unnest(), template).to_series()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            reason = re.split(r"\n\s*(?:LINE \d|Candidate)", str(error))[0]
            raise self._fault(" ".join(reason.split())) from error

    def _fault(self, why: str) -> CmsqlError:
        return CmsqlError(
            "Cannot apply {option} {text!r}: {why}",
            option=OptionName(self.option),
            text=self.text,
            why=why,
        )


class _Stream:
    """A frame as plain Arrow. Given the frame itself, DuckDB imports pyarrow and copies text."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self.__arrow_c_stream__ = rows.__arrow_c_stream__


def nodes(tree: Any, skipped: tuple[str, ...] = ()) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
        tree = [value for key, value in tree.items() if key not in skipped]
    for child in tree if isinstance(tree, list) else ():
        yield from nodes(child, skipped)


def matching(pattern: str, settings: Mapping[str, Any] | None) -> list[str]:
    """The files that DuckDB finds for a glob."""
    try:
        with duckdb.connect(config=dict(settings or {})) as database:
            return [file for (file,) in database.execute("FROM glob(?)", [pattern]).fetchall()]
    except duckdb.Error as error:
        raise OSError(str(error)) from error


@cache
def _database() -> duckdb.DuckDBPyConnection:
    # polars runs batches side by side. A name in the SQL must never find a Python variable.
    return duckdb.connect(config={"threads": 1, "python_enable_replacements": False})


def _scalar(function: str, argument: str) -> str:
    with _database().cursor() as cursor:
        return str(cursor.execute(f"SELECT {function}(?::VARCHAR)", [argument]).fetchall()[0][0])


def _parsed(query: str) -> Node:
    parsed: Node = json.loads(_scalar("json_serialize_sql", query), object_hook=_kept_double)
    return parsed


def _kept_double(node: Node) -> Node:
    """DuckDB 1.5 writes the double 7e-1 back as the decimal 0.7."""
    if (
        node.get("class") == "CONSTANT"
        and node.get("value", {}).get("type", {}).get("id") == "DOUBLE"
    ):
        text = {"type": {"id": "VARCHAR"}, "is_null": False, "value": repr(node["value"]["value"])}
        cast = {"class": "CAST", "type": "OPERATOR_CAST", "cast_type": node["value"]["type"]}
        return cast | {"child": node | {"value": text}}
    return node


def _for_duckdb(rows: pl.DataFrame) -> pl.DataFrame:
    """In the types that DuckDB would give these columns if it read them from Parquet."""
    read_as: dict[str, pl.DataType] = {}
    for name, dtype in rows.schema.items():
        if dtype == pl.Float16:
            read_as[name] = pl.Float32()
        elif isinstance(dtype, pl.Datetime) and (dtype.time_unit == "ms" or dtype.time_zone):
            read_as[name] = pl.Datetime("us", dtype.time_zone)
        elif dtype.is_integer() and "128" in str(dtype):
            read_as[name] = pl.Decimal(38, 0)
    return rows.cast(pl.Schema(read_as))
