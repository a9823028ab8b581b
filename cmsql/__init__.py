"""Confusion counts and classifier metrics as polars expressions and DuckDB macros."""

from cmsql import formula, plot
from cmsql.duckdb_engine.bundle import install, sql
from cmsql.errors import CmsqlError
from cmsql.gate.verdicts import check
from cmsql.own import metric
from cmsql.polars_engine.aggregates.of_labels import counts
from cmsql.polars_engine.compare.comparison import compare
from cmsql.polars_engine.compare.disparity import disparity
from cmsql.polars_engine.counts.count_tables import (
    class_metrics,
    list_metrics,
    matrix,
    metrics,
    overall_metrics,
)
from cmsql.polars_engine.scores.score_tables import class_score_metrics, score_counts, score_metrics
from cmsql.polars_engine.thresholds.calibration import calibration
from cmsql.polars_engine.thresholds.curves import best_threshold, curve
from cmsql.reporting.document import Report, report
from cmsql.single import SINGLE_METRICS
from cmsql.slice_search.search import worst_slices
from cmsql.sources.public import scan

__version__ = "0.1.0"
__all__ = [
    "CmsqlError",
    "Report",
    "best_threshold",
    "calibration",
    "check",
    "class_metrics",
    "class_score_metrics",
    "compare",
    "counts",
    "curve",
    "disparity",
    "formula",
    "install",
    "list_metrics",
    "matrix",
    "metric",
    "metrics",
    "overall_metrics",
    "plot",
    "report",
    "scan",
    "score_counts",
    "score_metrics",
    "sql",
    "worst_slices",
]
__all__ += list(SINGLE_METRICS)
globals().update(SINGLE_METRICS)
