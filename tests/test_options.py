"""Each declared option shows in every door, and messages keep the user's text as values."""

import ast
import inspect

import pytest
from engines import ROOT

import cmsql
from cmsql.cli import cli
from cmsql.errors import IN_FLAGS, IN_SQL, CmsqlError, dashed
from cmsql.option_kinds import PYTHON_ONLY
from cmsql.options import EVERY, options_of


@pytest.mark.parametrize("name", sorted(EVERY))
def test_python_and_the_command_show_every_option(name):
    function, declared = getattr(cmsql, name), options_of(name)
    source, *keywords = inspect.signature(function).parameters.values()
    assert source.name == "source"
    assert {k.name: k.default for k in keywords} == {
        key: option.default_in(name) for key, option in declared.items()
    }
    assert all(f"\n    {key}: " in function.__doc__ for key in declared)
    flags = {flag.name for flag in cli.commands[dashed(name)].params}
    assert flags >= {key for key, option in declared.items() if option.kind is not PYTHON_ONLY}


def test_each_door_spells_our_names_and_leaves_the_users_text():
    error = CmsqlError("Pass `y_true='a'` to `score_metrics()`, not {text}.", text="`count` {x}")
    assert str(error) == "Pass y_true='a' to score_metrics, not `count` {x}."
    assert error.message(IN_SQL) == "Pass y_true := 'a' to cm_score_metrics, not `count` {x}."
    assert error.message(IN_FLAGS) == "Pass --y-true 'a' to score-metrics, not `count` {x}."


def test_no_message_is_an_f_string():
    """Text that is pasted into a template would be read as names and slots."""
    pasted = [
        f"{path.name}:{node.lineno}"
        for path in (ROOT / "cmsql").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("CmsqlError", "unless")
        if any(isinstance(argument, ast.JoinedStr) for argument in node.args)
    ]
    assert [place for place in pasted if not place.startswith("errors.py")] == []
