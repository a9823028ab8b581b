"""The metrics of predicted labels that a call asks for, as formulas over counts."""

from collections.abc import Collection, Sequence
from functools import lru_cache

from cmsql.catalogue import (
    BINARY,
    CLASS,
    DEFAULT_BINARY,
    DEFAULT_OVERALL,
    BinaryMetric,
    Counts,
    MatrixMetric,
)
from cmsql.formula import Term, constant
from cmsql.inference.clusters import binary_widening
from cmsql.inference.intervals import Interval
from cmsql.request.cluster_steps import ClusterSteps
from cmsql.request.estimators import NO_INTERVAL, Binary, as_overall, as_proportion, binary_interval
from cmsql.request.names import Asked, chosen, find_binary, find_overall, overall_names
from cmsql.request.settings import Settings, widening


def binary_outputs(
    asked: Asked, settings: Settings, default: Sequence[str] = DEFAULT_BINARY
) -> dict[str, Term]:
    """The columns for a table with `tp`, `fp`, `fn` and `tn`, which themselves are left out."""
    names = chosen(asked, default, [metric.name for metric in BINARY.metrics])
    columns: dict[str, Term] = {}
    for name in names:
        if name not in Counts._fields:
            columns |= _binary_columns(name, find_binary(name), settings)
    return columns


def class_outputs(asked: Asked, settings: Settings) -> dict[str, Term]:
    """The columns for the class rows of a `Matrix` table."""
    everything = [metric.name for shelf in (BINARY, CLASS) for metric in shelf.metrics]
    columns: dict[str, Term] = {}
    for name in chosen(asked, DEFAULT_BINARY, everything):
        if name in CLASS.by_name:
            columns |= _overall_columns(name, CLASS.by_name[name], "", settings)
        else:
            columns |= binary_outputs(name, settings)
    return columns


def overall_outputs(
    asked: Asked, settings: Settings, default: Sequence[str] = DEFAULT_OVERALL
) -> dict[str, Term]:
    """The columns for a `Matrix` table, one value per group."""
    columns: dict[str, Term] = {}
    for name in chosen(asked, default, overall_names()):
        columns |= _overall_columns(name, *find_overall(name), settings)
    return columns


def binary_widenings(read: Collection[str], settings: Settings) -> dict[str, Term]:
    """The widenings among the columns that formulas `read`, for a table with the `PRODUCTS`."""
    return {widening(n): _binary_widening(find_binary(n), settings) for n in _widened(read)}


def overall_widenings(read: Collection[str], settings: Settings) -> ClusterSteps:
    """As `binary_widenings`, for metrics of a whole matrix."""
    return ClusterSteps.together(
        _overall_widening(name, *find_overall(name), settings) for name in _widened(read)
    )


def _widened(columns: Collection[str]) -> list[str]:
    prefix = widening("")
    return [name.removeprefix(prefix) for name in sorted(columns) if name.startswith(prefix)]


@lru_cache(maxsize=1024)
def _binary_widening(metric: BinaryMetric, settings: Settings) -> Term:
    assert settings.level is not None
    is_proportion = constant(as_proportion(metric, settings) is not None)
    squares = Counts.columns(settings.squares)
    return binary_widening(Binary.of(metric, settings), squares, is_proportion, settings.level)


@lru_cache(maxsize=1024)
def _overall_widening(
    name: str, metric: BinaryMetric | MatrixMetric, average: str, settings: Settings
) -> ClusterSteps:
    return ClusterSteps.of(name, as_overall(metric, average, settings).clusters(settings), settings)


@lru_cache(maxsize=1024)
def _binary_columns(name: str, metric: BinaryMetric, settings: Settings) -> dict[str, Term]:
    value = Binary.of(metric, settings).value(settings)
    interval = binary_interval(metric, settings.of_metric(name)) if settings.level else None
    return _named(name, value, interval)


@lru_cache(maxsize=1024)
def _overall_columns(
    name: str, metric: BinaryMetric | MatrixMetric, average: str, settings: Settings
) -> dict[str, Term]:
    overall = as_overall(metric, average, settings)
    if settings.level is None:
        return _named(name, overall.value(settings), None)
    own = settings.of_metric(name, per_group=True)
    interval = overall.interval(own) if metric.has_interval else NO_INTERVAL
    return _named(name, overall.value(settings), interval)


def _named(name: str, value: Term, interval: Interval | None) -> dict[str, Term]:
    if interval is None:
        return {name: value}
    return {name: value, f"{name}_low": interval.low, f"{name}_high": interval.high}
