"""Metrics of any kind in one call: which table each is computed from, and its part in a test."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from cmsql.catalogue import BINARY, MATRIX, Counts, Matrix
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


@lru_cache(maxsize=256)
def estimate(name: str, settings: Settings, *, is_binary: bool) -> tuple[Estimate, float | None]:
    """A metric's part in a comparison, and the width of its range."""
    if is_binary:
        binary = Binary.of(find_binary(name), settings)
        has_interval, (low, high) = find_binary(name).has_interval, binary.limits
        found = binary_estimate(binary.value(settings), binary, Counts.columns(settings.squares))
    else:
        metric, average = find_overall(name)
        overall = as_overall(metric, average, settings)
        has_interval, (low, high) = metric.has_interval, overall.limits
        found = Estimate(overall.value(settings))
        if has_interval:
            observed, slopes = overall.formula(Matrix.columns()), overall.slopes(settings)
            found = matrix_estimate(found.value, observed, slopes, Matrix.columns(settings.squares))
    return found if has_interval else Estimate(found.value), (high - low).value
