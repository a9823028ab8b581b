"""What makes a function of a source and `Options` public: keywords, a signature and help."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, cleandoc, signature, unwrap
from typing import Any, TypeVar

from cmsql.errors import spelt
from cmsql.options import Options, options_of
from cmsql.signatures import options_for
from cmsql.sources.arguments import plain_call

Result = TypeVar("Result")


def table_function(body: Callable[[Any, Options], Result]) -> Callable[..., Result]:
    """Give `body(source, options)` the options that are declared for its name, as keywords."""
    name = body.__name__
    declared = options_of(name)
    defaults = {key: option.default_in(name) for key, option in declared.items()}

    @wraps(body)
    def call(source: Any, **keywords: Any) -> Result:
        return body(*plain_call(name, source, options_for(name, keywords)))

    parameters = [Parameter("source", Parameter.POSITIONAL_OR_KEYWORD, annotation="Source")]
    parameters += [
        Parameter(key, Parameter.KEYWORD_ONLY, default=defaults[key], annotation=option.annotation)
        for key, option in declared.items()
    ]
    call.__signature__ = signature(body).replace(parameters=parameters)  # type: ignore[attr-defined]
    entries = (f"    {key}: {spelt(option.help_in(name))}" for key, option in declared.items())
    call.__doc__ = "\n".join([cleandoc(body.__doc__ or ""), "", "Args:", *entries])
    return call


def with_options(function: Callable[..., Result], source: Any, options: Options) -> Result:
    """Call a table function with fields of `Options` that have no keyword."""
    result: Result = unwrap(function)(*plain_call(function.__name__, source, options))
    return result
