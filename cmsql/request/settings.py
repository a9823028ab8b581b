"""The options that say how metrics are computed, checked."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any

from cmsql.catalogue import BINARY
from cmsql.catalogue.registry import Metric, describe_range, parameter_ranges
from cmsql.distributions.normal import MAX_CONFIDENCE, critical_value
from cmsql.errors import CmsqlError, unknown
from cmsql.formula import NULL, Term, column, constant, largest
from cmsql.inference.intervals import PROPORTION_METHODS, Level
from cmsql.messages import names as say
from cmsql.options import Options
from cmsql.signatures import listed


@dataclass(frozen=True)
class Settings:
    """Those options as terms: constants for polars, placeholders for SQL."""

    parameters: tuple[tuple[str, Term | float], ...] = ()
    zero_division: Term = NULL
    skip_undefined: Term = constant(False)  # noqa: RUF009 (terms are immutable)
    level: Level | None = None
    interval_method: str = "wilson"
    squares: str = ""
    """The suffix of the columns with squared weights. Without weights, the counts serve."""
    plain_delong: Term = constant(False)  # noqa: RUF009
    clustered: bool = False

    def of_metric(self, name: str, *, per_group: bool = False) -> "Settings":
        """With clusters, each metric's interval is widened by a column of its own."""
        if not (self.clustered and self.level):
            return self
        factor = column(widening(name))
        level = replace(self.level, widening=largest(factor) if per_group else factor)
        return replace(self, level=level)

    @classmethod
    def of(cls, options: Options, *, weighted: bool) -> "Settings":
        zero_division, confidence = options.zero_division, options.confidence
        if zero_division not in (None, 0, 1):
            raise CmsqlError(say.BAD_ZERO_DIVISION, zero_division=repr(zero_division))
        if confidence is not None and not 0 < confidence <= MAX_CONFIDENCE:
            raise CmsqlError(say.BAD_CONFIDENCE, confidence=repr(confidence))
        method = options.interval_method
        if method not in PROPORTION_METHODS:
            raise unknown("interval_method", method, PROPORTION_METHODS)
        parameters = dict(options.params or {})
        if (beta := options.beta) is not None:
            parameters["beta"] = beta
        check_parameters(parameters, BINARY.metrics)
        return cls(
            parameters=tuple(parameters.items()),
            zero_division=constant(None if zero_division is None else float(zero_division)),
            skip_undefined=constant(bool(options.skip_undefined)),
            level=_level(confidence) if confidence else None,
            interval_method=PROPORTION_METHODS[method].__name__,
            squares="_sq" if weighted else "",
            plain_delong=constant(method == "delong"),
            clustered=bool(listed(options.cluster)),
        )


def widening(name: str) -> str:
    """The column with a metric's `Level.widening`."""
    return f"widening_{name}"


@lru_cache(maxsize=16)
def _level(confidence: float) -> Level:
    return Level(constant(confidence), critical_value(confidence))


def check_parameters(given: Mapping[str, float], metrics: Iterable[Metric[Any]]) -> None:
    known = parameter_ranges(metrics) if given else {}
    for name, value in given.items():
        if name not in known:
            raise unknown("parameter", name, known)
        low, high = known[name]
        if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
            wanted = describe_range(low, high)
            raise CmsqlError(say.BAD_PARAMETER, name=name, value=repr(value), wanted=wanted)
