"""The names that a call gives in `metrics`, resolved to entries of the catalogue."""

from collections.abc import Iterable, Sequence

from cmsql.catalogue import (
    BINARY,
    CLASS,
    DEFAULT_BINARY,
    MATRIX,
    BinaryMetric,
    MatrixMetric,
)
from cmsql.catalogue.averages import AVERAGES
from cmsql.catalogue.missing import MISSING_RATE
from cmsql.catalogue.registry import SCORE
from cmsql.errors import CmsqlError, unknown
from cmsql.messages import names as say
from cmsql.options import Named

SEE_CATALOGUE = "`list_metrics()` shows them all."
# The averages that metrics="all" takes. Those of every metric would take seconds to plan, and a
# multiclass task has no use for the samples average.
ALL_AVERAGED = (*DEFAULT_BINARY, "fbeta", "jaccard", "balanced_accuracy")
ALL_AVERAGES = ("macro", "micro", "weighted")


Asked = str | Named | Sequence[str | Named] | None


def chosen(asked: Asked, default: Sequence[str], everything: Sequence[str]) -> list[str]:
    given = default if asked is None else asked
    listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    names = map(name_of, listed)
    return [each for name in names for each in (everything if name == "all" else [name])]


def name_of(metric: str | Named) -> str:
    """A metric's name, whether it was given by name or as itself, like `cmsql.f1`."""
    return str(getattr(metric, "__name__", metric))


def overall_names(averaged: Iterable[str] | None = None) -> list[str]:
    """The matrix metrics and the averages of `averaged`: by default, what "all" stands for."""
    if averaged is None:
        averaged = [*ALL_AVERAGED, *(metric.name for metric in BINARY.metrics if metric.own)]
    averages = [f"{name}_{average}" for name in averaged for average in ALL_AVERAGES]
    return [metric.name for metric in MATRIX.metrics] + averages


def find_binary(name: str) -> BinaryMetric:
    if name in BINARY.by_name:
        return BINARY.by_name[name]
    if name in MATRIX.by_name or name in overall_names(BINARY.by_name):
        raise CmsqlError(say.METRIC_OF_A_MATRIX, name=name)
    raise _unknown_of_counts(name, [*BINARY.by_name, *CLASS.by_name])


def find_overall(name: str) -> tuple[BinaryMetric | MatrixMetric, str]:
    """Resolve a name to a matrix metric, or to a binary one and its average."""
    base, _, average = name.rpartition("_")
    if name in MATRIX.by_name:
        return MATRIX.by_name[name], ""
    if base in BINARY.by_name and average in AVERAGES:
        return BINARY.by_name[base], average
    if name in BINARY.by_name:
        raise CmsqlError(say.METRIC_OF_EACH_CLASS, name=name)
    known = [*MATRIX.by_name, *overall_names(BINARY.by_name)]
    raise _unknown_of_counts(name, known)


def _unknown_of_counts(name: str, known: Iterable[str]) -> CmsqlError:
    if name in SCORE.by_name or name.rpartition("_")[0] in SCORE.by_name:
        return CmsqlError(say.METRIC_OF_SCORES, name=name)
    if name == MISSING_RATE.name:
        return CmsqlError(say.NO_MISSING_ROWS)
    return unknown("metric", name, [*known, MISSING_RATE.name], see=SEE_CATALOGUE)
