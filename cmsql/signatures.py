"""What a table function takes, for code that passes arguments on."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, get_args, get_type_hints


def arguments_of(function: Callable[..., object]) -> dict[str, bool]:
    """The keywords that `function` takes, its `**options` too, and whether each is required."""
    arguments: dict[str, bool] = {}
    for name, parameter in list(inspect.signature(function).parameters.items())[1:]:
        if parameter.kind is parameter.VAR_KEYWORD:
            (options,) = get_args(get_type_hints(function)[name])
            arguments |= dict.fromkeys(options.__annotations__, False)
        else:
            arguments[name] = parameter.default is parameter.empty
    return arguments


def taken_by(function: Callable[..., object], options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `options` that `function` takes."""
    return {name: options[name] for name in arguments_of(function) if name in options}
