"""One way to call a table function through any door. Each gives a polars DataFrame."""

import functools
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import cmsql
from cmsql.errors import dashed
from cmsql.options import OPTIONS

ROOT = Path(__file__).parents[2]
SQL_FILE = ROOT / "sql" / "cmsql.sql"
SHARED_DATA = ROOT.parent / "shared" / "data"
SHELL = shutil.which("duckdb", path=f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}")


def shared(name):
    """The path of a public table that is kept outside the project. Skips if it is absent."""
    path = SHARED_DATA / name
    if not path.exists():
        pytest.skip(f"{name} is not beside this checkout")
    return path


def sql_value(value):
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(sql_value, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{sql_value(k)}: {sql_value(v)}" for k, v in value.items()) + "}"
    if isinstance(value, str | Path):
        return "'" + str(value).replace("'", "''") + "'"
    if isinstance(value, float):
        return f"'{value}'::DOUBLE"
    return "NULL" if value is None else str(value)


def sql_call(name, source, options):
    named = "".join(f', "{key}" := {sql_value(value)}' for key, value in options.items())
    return f"FROM cm_{name}({sql_value(source)}{named})"


def in_python(message):
    message = re.sub(r"\bcm_", "", message).replace(" := ", "=")
    message = re.sub(r"--([\w-]+) (?='|\d)", r"\1=", message).replace("--", "")
    names = {dashed(name): name for name in (*OPTIONS, *cmsql.__all__)}
    return re.sub(r"\w+(-\w+)+", lambda word: names.get(word[0], word[0]), message)


class Engine:
    """`engine.metrics(source, by=...)`, where a source is a path, a frame or a dict of lists."""

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(self.call, name)

    def call(self, name, source, **options):
        return self.run(name, pl.DataFrame(source) if isinstance(source, dict) else source, options)

    def raises(self, match):
        """Expect an error that matches as it stands, or once its names are spelt as in Python."""

        def matches(error):
            return any(re.search(match, text) for text in (str(error), in_python(str(error))))

        return pytest.raises(self.errors, check=matches)


class Polars(Engine):
    name = "polars"
    errors = (cmsql.CmsqlError,)

    def run(self, name, source, options):
        return getattr(cmsql, name)(source, **options).collect()

    def single(self, name, rows, *columns, by=(), **options):
        """A single metric's value for each group, in the order of the keys."""
        value = getattr(cmsql, name)(*columns, **options).alias("value")
        rows = pl.DataFrame(rows)
        result = (
            rows.group_by(by).agg(value).sort(by, nulls_last=True) if by else rows.select(value)
        )
        return result["value"].to_list()

    def from_counts(self, name, counts, **parameters):
        value = getattr(cmsql, name).from_counts(**parameters)
        return pl.DataFrame(counts).select(value).to_series().to_list()


class DuckDB(Engine):
    name = "duckdb"
    errors = (duckdb.Error,)

    def __init__(self, *settings):
        self.connection = duckdb.connect()
        for setting in settings:
            self.connection.execute(f"SET {setting}")
        cmsql.install(self.connection)

    def query(self, sql, rows=None):
        if rows is not None:
            self.connection.register("given", pl.DataFrame(rows).to_arrow())
        return self.connection.sql(sql).pl()

    def run(self, name, source, options):
        if isinstance(source, pl.DataFrame):
            return self.query(sql_call(name, "given", options), source)
        return self.query(sql_call(name, source, options))

    def single(self, name, rows, *columns, by=(), weight=None, **options):
        arguments = [*columns, *(f"{key} := {sql_value(value)}" for key, value in options.items())]
        arguments += [f"weight := {weight}"] if weight else []
        keys = ", ".join([by] if isinstance(by, str) else by)
        grouping = f"GROUP BY {keys} ORDER BY ({keys}) ASC NULLS LAST" if keys else ""
        sql = f"SELECT cm_{name}({', '.join(arguments)}) AS value FROM given {grouping}"
        return self.query(sql, rows)["value"].to_list()

    def from_counts(self, name, counts, **parameters):
        named = "".join(f", {key} := {sql_value(value)}" for key, value in parameters.items())
        sql = f"SELECT cm_{name}_from_counts(tp, fp, fn, tn{named}) AS value FROM given"
        return self.query(sql, counts)["value"].to_list()


class ShellError(Exception):
    pass


class Program(Engine):
    """A door that reads and writes files."""

    def run(self, name, source, options):
        with tempfile.TemporaryDirectory() as folder:
            result = Path(folder, "result.parquet")
            if isinstance(source, pl.DataFrame):
                source.write_parquet(Path(folder, "given.parquet"))
                source = Path(folder, "given.parquet")
            self.write(name, source, options, result)
            return pl.read_parquet(io.BytesIO(result.read_bytes()))


class Shell(Program):
    """The real duckdb program, with the committed SQL file."""

    name = "shell"
    errors = (ShellError,)

    def script(self, sql, *arguments):
        command = [SHELL, *map(str, arguments), "-bail", "-list", "-noheader", "-init", SQL_FILE]
        done = subprocess.run([*command, "-c", sql], capture_output=True, text=True, input="")
        if done.returncode:
            raise ShellError(done.stderr)
        return done.stdout

    def write(self, name, source, options, result):
        self.script(f"COPY ({sql_call(name, source, options)}) TO {sql_value(result)}")


def flag_value(value):
    if isinstance(value, list | tuple):  # A slice.
        return "".join(f"{flag_value(name)}+" for name in value) or "overall"
    return re.sub(r"[\\,+\s]", r"\\\g<0>", str(value))


def flags(options):
    """Python's keyword arguments as they are typed on the command line."""
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, dict):
            yield from (f"{flag}={key}={each}" for key, each in value.items())
        elif isinstance(value, list | tuple):
            yield from (f"{flag}={flag_value(item)}" for item in value)
        elif isinstance(value, bool) and name not in ("positive", "baseline", "reference"):
            yield from [flag] * value
        elif value is not None:
            yield f"{flag}={flag_value(value) if name in ('by', 'slices', 'labels') else value}"


class CommandError(Exception):
    pass


class CommandLine(Program):
    """The cmsql command, in a process of its own."""

    name = "cli"
    errors = (CommandError,)

    def start(self, *arguments, **settings):
        command = [sys.executable, "-m", "cmsql", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(ROOT)} | settings.pop("env", {})
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=environment, text=True, **streams | settings)

    def write(self, name, source, options, result):
        sources = source if isinstance(source, list | tuple) else [source]
        process = self.start(name.replace("_", "-"), *sources, *flags(options), "-o", result)
        _, errors = process.communicate()
        if process.returncode == 2:
            raise CommandError(errors)
        assert process.returncode == 0, errors


def assert_same(left, right, tolerance=1e-12):
    """Equal columns, types and order; floats within a relative `tolerance`."""
    assert_frame_equal(left, right, rel_tol=tolerance, abs_tol=1e-14)
