"""The metrics of labels that are also aggregates, under each of their names."""

from typing import NamedTuple

from cmsql.catalogue import BINARY, MATRIX, BinaryMetric, MatrixMetric
from cmsql.request.names import find_overall, overall_names

# Those that scikit-learn also averages over examples.
BY_SAMPLES = ("precision", "recall", "f1", "fbeta", "jaccard")


class Single(NamedTuple):
    """A name's meanings. `mcc` has the first two, `f1` only the first and `f1_macro` the third."""

    name: str
    binary: BinaryMetric | None
    matrix: MatrixMetric | None
    average: str = ""

    @property
    def metric(self) -> BinaryMetric | MatrixMetric:
        metric = self.matrix or self.binary
        assert metric is not None
        return metric

    @property
    def help(self) -> str:
        if self.average:
            return f"The {self.average} average of {self.metric.name}. {self.metric.help}"
        other = f"Another name for {self.metric.name}. " * (self.name != self.metric.name)
        return other + self.metric.help


def singles() -> list[Single]:
    plain = [
        Single(name, BINARY.by_name.get(name), MATRIX.by_name.get(name))
        for name in BINARY.by_name | MATRIX.by_name
    ]
    names = [*overall_names(), *(f"{name}_samples" for name in BY_SAMPLES)]
    averages = [
        Single(name, metric, None, average)
        for name, (metric, average) in zip(names, map(find_overall, names), strict=True)
        if isinstance(metric, BinaryMetric)
    ]
    return plain + averages
