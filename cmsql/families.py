"""Metrics of any kind in one call: which table each is computed from, and its part in a test."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from cmsql.catalogue import BINARY, MATRIX, BinaryMetric, Matrix
from cmsql.errors import CmsqlError
from cmsql.inference.differences import Estimate, binary_estimate, matrix_estimate
from cmsql.outputs import Asked, Binary, Settings, as_overall, chosen, find_binary, find_overall

DEFAULT_COMPARED = ("accuracy", "precision", "recall", "f1", "mcc")


@dataclass(frozen=True)
class Families:
    """The names asked for, in order, and those of each kind."""

    names: list[str]
    binary: list[str]
    overall: list[str]

    @classmethod
    def of(cls, asked: Asked, default: Sequence[str], *, is_binary: bool) -> "Families":
        """A name such as `mcc` is a binary metric if the call or another name says the task is."""
        everything = [metric.name for metric in BINARY.metrics]
        names = list(dict.fromkeys(chosen(asked, default, everything)))
        if not names:
            raise CmsqlError("metrics is empty. Name at least one.")
        binary = [name for name in names if name in BINARY.by_name]
        if not is_binary and set(binary) <= set(MATRIX.by_name):
            binary = []
        overall = [name for name in names if name not in binary]
        for name in overall:
            if name not in MATRIX.by_name and name.rpartition("_")[0] not in BINARY.by_name:
                find_binary(name)
        return cls(names, binary, overall)


class Compared(NamedTuple):
    """A metric's part in a comparison."""

    estimate: Estimate
    span: float | None
    """The width of its range."""
    has_interval: bool


@lru_cache(maxsize=256)
def compared(name: str, settings: Settings, *, is_binary: bool) -> Compared:
    metric, average = (find_binary(name), "") if is_binary else find_overall(name)
    squares, fill = Matrix.columns(settings.squares), settings.zero_division
    if isinstance(metric, BinaryMetric) and not average:
        estimate = binary_estimate(Binary.of(metric, settings), squares.classes, fill)
    elif average or metric.has_interval:
        slopes = as_overall(metric, average, settings).slopes(settings)
        estimate = matrix_estimate(slopes, squares, metric.limits, fill)
    else:
        raise CmsqlError(f"{name!r} has no interval to compare by. Use overall_metrics.")
    low, high = metric.limits
    return Compared(estimate, (high - low).value, metric.has_interval)
