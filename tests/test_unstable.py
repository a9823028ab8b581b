"""Only cmsql/unstable.py touches what polars marks unstable or keeps private."""

import ast
import inspect
import re
import tomllib

import polars as pl
import pytest
from engines import ROOT

FILES = sorted(set((ROOT / "cmsql").rglob("*.py")) - {ROOT / "cmsql" / "unstable.py"})
MODULES = {"pl": pl, "selectors": pl.selectors, "cs": pl.selectors}
_EXPRESSION = pl.col("a")
_NAMESPACES = ("arr", "cat", "dt", "list", "meta", "name", "str", "struct")
CLASSES = [pl.Expr, pl.LazyFrame, *(type(getattr(_EXPRESSION, name)) for name in _NAMESPACES)]
# Methods that dicts, sets, DuckDB or an eager frame have too, so that the name tells nothing.
AMBIGUOUS = {"update", "execute", "sql", "is_empty", "item", "find", "gather", "to", "storage"}


def members(owner):
    return {
        name: value for name, value in vars(owner).items() if name[0] != "_" and callable(value)
    }


def is_unstable(value):
    summary = (inspect.getdoc(value) or "").partition("Parameters\n---")[0]
    code = value.__code__ if inspect.isfunction(value) else None
    return "**unstable**" in summary or bool(code and code.co_filename.endswith("unstable.py"))


def unstable_parameters(value):
    described = (inspect.getdoc(value) or "").partition("Parameters\n---")[2]
    entries = re.split(r"\n(?=\w)", described.partition("\n\nReturns")[0])
    return {re.match(r"\w*", entry)[0] for entry in entries if "**unstable**" in entry}


METHODS = {name for owner in CLASSES for name, v in members(owner).items() if is_unstable(v)}
PARAMETERS = {
    (name, parameter)
    for owner in (pl, *CLASSES)
    for name, value in members(owner).items()
    for parameter in unstable_parameters(value)
}


def uses(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("polars"):
            values = {alias.name: vars(pl).get(alias.name) for alias in node.names}
            for name, value in values.items():
                if value is None or is_unstable(value):
                    yield name
        elif isinstance(node, ast.Attribute):
            owner = ast.unparse(node.value).rpartition(".")[2]
            if (owner in MODULES and is_unstable(vars(MODULES[owner]).get(node.attr))) or (
                owner != "unstable" and node.attr in METHODS - AMBIGUOUS
            ):
                yield node.attr
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            yield from (k.arg for k in node.keywords if (node.func.attr, k.arg) in PARAMETERS)


@pytest.mark.parametrize(
    "source",
    [
        "from polars.io.plugins import register_io_source",
        "pl.self_dtype()",
        "pl.selectors.enum()",
        "score.bin_intervals([1])",
        "pl.scan_parquet(path, hive_schema={})",
    ],
)
def test_each_kind_of_use_is_noticed(source):
    assert list(uses(source))


def test_no_other_module_uses_an_unstable_api():
    found = {str(path.relative_to(ROOT)): set(uses(path.read_text("utf-8"))) for path in FILES}
    assert {path: names for path, names in found.items() if names} == {}


def test_polars_has_an_upper_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert any(re.match(r"polars\b.*<\d", each) for each in project["dependencies"])
