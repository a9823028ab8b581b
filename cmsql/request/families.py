"""Metrics of any kind in one call: which table each is computed from."""

from collections.abc import Sequence
from typing import NamedTuple

from cmsql.catalogue import BINARY, MATRIX, SCORE
from cmsql.errors import CmsqlError, unknown
from cmsql.request.names import SEE_CATALOGUE, Asked, chosen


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
