"""Inputs that once gave a wrong number, kept outside the project with their right values."""

import json
import re

import pytest
from engines import SHARED_DATA

FAULTS = SHARED_DATA.with_name("faults")
LISTING = FAULTS / "cases.jsonl"
CASES = list(map(json.loads, LISTING.read_text("utf-8").splitlines())) if LISTING.exists() else []
DOORS = {"polars": "python", "shell": "sql", "cli": "cli"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_the_right_value_or_an_error_that_names_the_cause(door, case, monkeypatch):
    if DOORS[door.name] not in case.get("doors", DOORS.values()):
        pytest.skip("This door cannot tell.")
    monkeypatch.chdir(FAULTS)
    try:
        result = door.call(case["call"], case["source"], **case["options"])
    except door.errors as error:
        assert "or_error" in case, error
        assert re.search(case["or_error"], str(error), re.IGNORECASE), error
    else:
        assert case["right"] is not None, result
        for name, values in case["right"].items():
            assert result[name].to_list() == pytest.approx(values), name
