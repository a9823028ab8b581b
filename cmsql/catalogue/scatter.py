"""How widely the errors in one class's row and column scatter over the other classes."""

from cmsql.catalogue.confusion import Matrix
from cmsql.catalogue.information import MOST_CONFUSED, scattered
from cmsql.catalogue.registry import class_metric
from cmsql.formula import Term, total, when


def _confusion(m: Matrix, size: Term) -> Term:
    misses = total(scattered(m, size, "row"), "row")
    alarms = total(scattered(m, size, "column"), "column")
    return when(m.class_count > 1, (misses + alarms) / size)


@class_metric(
    bounds=(0, MOST_CONFUSED),
    better="lower",
    aliases=("cen",),
    interval=False,
    notation="Σ over its errors (O * log(S / O)) / S, with S = R + C",
    pycm="CEN",
)
def confusion_entropy(m: Matrix) -> Term:
    """Wei's entropy of a class's errors, to base 2(k - 1).

    Null with only one class, and for a class that does not occur.
    """
    return _confusion(m, m.classes.positives + m.classes.predicted_positives)


@class_metric(
    bounds=(0, MOST_CONFUSED),
    better="lower",
    aliases=("mcen",),
    interval=False,
    notation="as confusion_entropy, with S = R + C - tp",
    pycm="MCEN",
)
def modified_confusion_entropy(m: Matrix) -> Term:
    """Delgado and Núñez-González's version. Null where `confusion_entropy` is."""
    return _confusion(m, m.classes.positives + m.classes.fp)
