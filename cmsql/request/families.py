"""Metrics of any kind in one call: which table each is computed from, and its part in a test."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from cmsql.catalogue import BINARY, MATRIX, SCORE, BinaryMetric, Matrix
from cmsql.catalogue.ranking import roc_auc
from cmsql.errors import CmsqlError, unknown
from cmsql.inference.differences import Estimate, binary_estimate, matrix_estimate
from cmsql.request.estimators import Binary, as_overall
from cmsql.request.names import SEE_CATALOGUE, Asked, chosen, find_overall
from cmsql.request.settings import Settings

DEFAULT_COMPARED = ("accuracy", "precision", "recall", "f1", "mcc")
DEFAULT_CRITERIA = ("demographic_parity", "equal_opportunity", "equalized_odds")
# Each fairness criterion with the metrics whose widest gap it is.
CRITERIA = {
    "demographic_parity": ("selection_rate",),
    "equal_opportunity": ("recall",),
    "equalized_odds": ("recall", "fpr"),
    "equalised_odds": ("recall", "fpr"),
}


def names_of(asked: Asked, default: Sequence[str]) -> list[str]:
    """The distinct names asked for, where `all` is every binary metric."""
    names = list(dict.fromkeys(chosen(asked, default, [each.name for each in BINARY.metrics])))
    if not names:
        raise CmsqlError("`metrics` is empty. Name at least one.")
    return names


class Families(NamedTuple):
    """Metric names, by the table function that knows them."""

    binary: list[str]
    overall: list[str]
    scores: list[str]

    @classmethod
    def of(cls, names: Sequence[str], *, is_binary: bool, others: Sequence[str] = ()) -> "Families":
        """A name such as `mcc` is a binary metric if the call or another name says the task is."""
        binary = [name for name in names if name in BINARY.by_name]
        scores = [name for name in names if name in SCORE.by_name and name not in binary]
        if not is_binary and set(binary) <= set(MATRIX.by_name):
            binary = []
        overall = [name for name in names if name not in (*binary, *scores)]
        for name in overall:
            if name not in MATRIX.by_name and name.rpartition("_")[0] not in BINARY.by_name:
                known = [*BINARY.by_name, *MATRIX.by_name, *SCORE.by_name, *others]
                raise unknown("metric", name, known, see=SEE_CATALOGUE)
        return cls(binary, overall, scores)


class Compared(NamedTuple):
    """A metric's part in a comparison."""

    span: float | None
    """The width of its range."""
    has_interval: bool
    estimate: Estimate | None = None
    """For a metric of predicted labels."""


@lru_cache(maxsize=256)
def compared(name: str, family: str, settings: Settings) -> Compared:
    if family == "scores":
        if name not in roc_auc.names:
            raise CmsqlError(
                "{name!r} has no test. Among score metrics, compare takes roc_auc.", name=name
            )
        return Compared(1, True)
    metric, average = (BINARY.by_name[name], "") if family == "binary" else find_overall(name)
    squares, fill = Matrix.columns(settings.squares), settings.zero_division
    if isinstance(metric, BinaryMetric) and not average:
        estimate = binary_estimate(Binary.of(metric, settings), squares.classes, fill)
    elif average or metric.has_interval:
        slopes = as_overall(metric, average, settings).slopes(settings)
        estimate = matrix_estimate(slopes, squares, metric.limits, fill)
    else:
        raise CmsqlError(
            "{name!r} has no test. Get its values from `overall_metrics()`.", name=name
        )
    low, high = metric.limits
    return Compared((high - low).value, metric.has_interval, estimate)
