"""What a table function takes, for code that passes arguments on."""

import inspect
from collections.abc import Callable
from typing import get_args, get_type_hints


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
