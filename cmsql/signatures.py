"""What a table function takes, and the forms in which an argument may come."""

import inspect
from collections.abc import Callable, Iterable, Mapping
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


def is_several(value: object) -> bool:
    """Whether `value` is a list or serves as one, as a tuple, a range, an array or a series do."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def listed(value: Any) -> list[Any]:
    """One item, several or none, as a list."""
    return list(value) if is_several(value) else [value][: value is not None]
