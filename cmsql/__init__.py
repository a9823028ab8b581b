"""Confusion counts and classifier metrics as polars expressions and DuckDB macros."""

from cmsql import formula as formula
from cmsql import plot as plot
from cmsql.duckdb_engine.bundle import install as install
from cmsql.duckdb_engine.bundle import sql as sql
from cmsql.errors import CmsqlError as CmsqlError
from cmsql.gate.verdicts import check as check
from cmsql.own import metric as metric
from cmsql.polars_engine.aggregates.of_labels import counts as counts
from cmsql.polars_engine.compare.comparison import compare as compare
from cmsql.polars_engine.compare.disparity import disparity as disparity
from cmsql.polars_engine.counts.count_tables import class_metrics as class_metrics
from cmsql.polars_engine.counts.count_tables import list_metrics as list_metrics
from cmsql.polars_engine.counts.count_tables import matrix as matrix
from cmsql.polars_engine.counts.count_tables import metrics as metrics
from cmsql.polars_engine.counts.count_tables import overall_metrics as overall_metrics
from cmsql.polars_engine.scores.score_tables import class_score_metrics as class_score_metrics
from cmsql.polars_engine.scores.score_tables import score_counts as score_counts
from cmsql.polars_engine.scores.score_tables import score_metrics as score_metrics
from cmsql.polars_engine.thresholds.calibration import calibration as calibration
from cmsql.polars_engine.thresholds.curves import best_threshold as best_threshold
from cmsql.polars_engine.thresholds.curves import curve as curve
from cmsql.reporting import Report as Report
from cmsql.reporting import report as report
from cmsql.single import *  # noqa: F403
from cmsql.slice_search.search import worst_slices as worst_slices
from cmsql.sources.public import scan as scan

__version__ = "0.1.0"
