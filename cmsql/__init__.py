"""Confusion counts and classifier metrics as polars expressions and DuckDB macros."""

from cmsql import formula as formula
from cmsql import plot as plot
from cmsql.analysis.check import check as check
from cmsql.analysis.worst_slices import worst_slices as worst_slices
from cmsql.duck.bundle import install as install
from cmsql.duck.bundle import sql as sql
from cmsql.errors import CmsqlError as CmsqlError
from cmsql.frames.calibration import calibration as calibration
from cmsql.frames.compare import compare as compare
from cmsql.frames.curves import best_threshold as best_threshold
from cmsql.frames.curves import curve as curve
from cmsql.frames.disparity import disparity as disparity
from cmsql.frames.score_tables import class_score_metrics as class_score_metrics
from cmsql.frames.score_tables import score_counts as score_counts
from cmsql.frames.score_tables import score_metrics as score_metrics
from cmsql.frames.single import counts as counts
from cmsql.frames.tables import class_metrics as class_metrics
from cmsql.frames.tables import list_metrics as list_metrics
from cmsql.frames.tables import matrix as matrix
from cmsql.frames.tables import metrics as metrics
from cmsql.frames.tables import overall_metrics as overall_metrics
from cmsql.own import metric as metric
from cmsql.report import Report as Report
from cmsql.report import report as report
from cmsql.single import *  # noqa: F403
from cmsql.sources.public import scan as scan

__version__ = "0.1.0"
