"""Each metric of a binary task under each of its names."""

from cmsql.catalogue import BINARY, SCORE
from cmsql.polars_engine.aggregates.of_labels import SingleMetric
from cmsql.polars_engine.aggregates.of_scores import SingleScoreMetric

SINGLE_METRICS = {name: SingleMetric(metric, name) for name, metric in BINARY.by_name.items()} | {
    name: SingleScoreMetric(metric, name)
    for name, metric in SCORE.by_name.items()
    if metric.has_single_form
}
