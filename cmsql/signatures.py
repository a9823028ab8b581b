"""Functions that take the declared options, and the forms in which an argument may come."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from inspect import Parameter, cleandoc, signature
from typing import Any, TypeVar

from cmsql.errors import spelt, unknown
from cmsql.options import Options, options_of

Result = TypeVar("Result")


def table_function(body: Callable[[Any, Options], Result]) -> Callable[..., Result]:
    """Give `body(source, options)` the options that are declared for its name, as keywords."""
    name = body.__name__
    declared = options_of(name)
    defaults = {key: option.default_in(name) for key, option in declared.items()}

    @wraps(body)
    def with_options(source: Any, options: Options) -> Result:
        from cmsql.sources.arguments import plain_call

        return body(*plain_call(name, source, options))

    @wraps(with_options)
    def call(source: Any, **keywords: Any) -> Result:
        return with_options(source, options_for(name, keywords))

    del with_options.__wrapped__  # inspect.unwrap is to stop here.

    parameters = [Parameter("source", Parameter.POSITIONAL_OR_KEYWORD, annotation="Source")]
    parameters += [
        Parameter(key, Parameter.KEYWORD_ONLY, default=defaults[key], annotation=option.annotation)
        for key, option in declared.items()
    ]
    call.__signature__ = signature(body).replace(parameters=parameters)  # type: ignore[attr-defined]
    entries = (f"    {key}: {spelt(option.help_in(name))}" for key, option in declared.items())
    call.__doc__ = "\n".join([cleandoc(body.__doc__ or ""), "", "Args:", *entries])
    return call


def options_for(function: str, keywords: Mapping[str, Any]) -> Options:
    declared = options_of(function)
    for key in keywords.keys() - declared.keys():
        raise unknown("option", key, declared)
    defaults = {key: option.default_in(function) for key, option in declared.items()}
    given = {key: value for key, value in keywords.items() if value is not None}
    # None asks for the default, except that it lifts the limit of `top`.
    unlimited: dict[str, Any] = {"top": None} if keywords.get("top", 0) is None else {}
    return Options(**defaults | given | unlimited, given=given)


def taken_by(function: Callable[..., object], options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `options` that a table function takes."""
    return {name: options[name] for name in options_of(function.__name__) if name in options}


def is_several(value: object) -> bool:
    """Whether `value` is a list or serves as one, as a tuple, a range, an array or a series do."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def listed(value: Any) -> list[Any]:
    """One item, several or none, as a list."""
    return list(value) if is_several(value) else [value][: value is not None]
