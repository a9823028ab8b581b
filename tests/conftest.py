import pytest
from engines import CommandLine, DuckDB, Polars, Shell


@pytest.fixture(scope="session")
def polars_engine():
    return Polars()


@pytest.fixture(scope="session")
def duckdb_engine():
    return DuckDB("TimeZone = 'UTC'")


@pytest.fixture(scope="session")
def odd_duckdb_engine():
    """DuckDB with every setting that could reach into a macro changed."""
    return DuckDB(
        "integer_division = true",
        "ieee_floating_point_ops = false",
        "default_order = 'desc'",
        "default_null_order = 'nulls_first'",
        "default_collation = 'nocase'",
        "TimeZone = 'Asia/Kathmandu'",
    )


@pytest.fixture(scope="session")
def shell_engine():
    return Shell()


@pytest.fixture(scope="session")
def cli_engine():
    return CommandLine()


@pytest.fixture(params=["polars", "duckdb"])
def engine(request):
    """Run a test on both engines."""
    return request.getfixturevalue(f"{request.param}_engine")


@pytest.fixture(params=["polars", "shell", "cli"])
def door(request):
    """Run a test through each door the way users do, which takes a process for each call."""
    return request.getfixturevalue(f"{request.param}_engine")
