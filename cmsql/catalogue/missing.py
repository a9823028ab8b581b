"""How much of the data a result leaves out. It is asked for like a metric."""

from cmsql.catalogue.registry import Metric
from cmsql.formula import Term


def missing_rate(sizes: tuple[Term, Term]) -> Term:
    """Share of the rows that lack a label, a prediction or a weight. Null when there are none."""
    n, n_missing = sizes
    return n_missing / (n + n_missing)


MISSING_RATE: Metric[tuple[Term, Term]] = Metric(
    missing_rate, bounds=(0, 1), better="lower", interval=False
)
