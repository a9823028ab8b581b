"""Each binary metric under each of its names. single.pyi shows them to editors."""

from cmsql.catalogue import BINARY
from cmsql.frames.single import SingleMetric

_METRICS = {name: SingleMetric(metric, name) for name, metric in BINARY.by_name.items()}
globals().update(_METRICS)
__all__ = list(_METRICS)
