"""What a call asks of the points of a curve, as formulas over their counts and `threshold`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from cmsql.catalogue.decisions import NEVER_GAIN_FROM_FP
from cmsql.errors import CmsqlError, OptionName
from cmsql.formula import Term, column, constant, when
from cmsql.messages import thresholds as say
from cmsql.options import Named, Options
from cmsql.request.estimators import Binary, binary_interval
from cmsql.request.names import find_binary, name_of
from cmsql.request.settings import Settings


def curve_settings(options: Options) -> Settings:
    """Net benefit's risk is each point's own threshold, unless the call gives one."""
    settings, threshold = Settings.of(options, weighted=bool(options.weight)), column("threshold")
    risk = when((threshold >= 0) & (threshold <= 1), threshold)
    parameters = {"risk_threshold": risk} | dict(settings.parameters)
    return replace(settings, parameters=tuple(parameters.items()))


@dataclass(frozen=True)
class Goal:
    """What `best_threshold` looks for."""

    objective: str
    is_maximized: bool
    floors: Mapping[str, float]
    ceilings: Mapping[str, float]

    @classmethod
    def of(cls, options: Options) -> "Goal":
        maximize, minimize = options.maximize, options.minimize
        objective = maximize if minimize is None else minimize
        if not isinstance(objective, str | Named) or None not in (maximize, minimize):
            raise CmsqlError(say.NO_SINGLE_GOAL)
        limits = _limits("at_least", options.at_least), _limits("at_most", options.at_most)
        return cls(name_of(objective), minimize is None, *limits)

    @property
    def names(self) -> list[str]:
        return [self.objective, *self.floors, *self.ceilings]

    def is_at_a_positive(self, options: Options) -> bool:
        """Whether the best threshold is sure to be a positive's score, or else the highest."""
        is_plain = options.zero_division is None and not (self.floors and options.confidence)
        is_rising = self.is_maximized and not self.ceilings
        return is_plain and is_rising and set(self.names) <= set(NEVER_GAIN_FROM_FP)

    def merit(self, settings: Settings) -> Term:
        """Highest at the best point, and null where a limit is not met."""
        feasible = constant(True)
        for name, floor in self.floors.items():
            feasible &= _ends(name, settings)[0] >= floor
        for name, ceiling in self.ceilings.items():
            feasible &= _ends(name, settings)[1] <= ceiling
        value = Binary.of(find_binary(self.objective), settings).value(settings)
        return when(feasible, value if self.is_maximized else -value)


def _limits(option: str, given: Mapping[Any, float] | None) -> Mapping[str, float]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(
        isinstance(limit, Real) and math.isfinite(limit) for limit in given.values()
    ):
        raise CmsqlError(say.BAD_LIMITS, option=OptionName(option), given=repr(given))
    return {name_of(metric): limit for metric, limit in given.items()}


def _ends(name: str, settings: Settings) -> tuple[Term, Term]:
    """What must meet a floor and a ceiling: the interval's ends if there is one, or the value."""
    metric = find_binary(name)
    if settings.level and metric.has_interval:
        return binary_interval(metric, settings.of_metric(name))
    value = Binary.of(metric, settings).value(settings)
    return value, value
