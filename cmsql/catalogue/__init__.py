"""Every metric, once. Importing a family's module puts its metrics in the catalogue."""

# The order of these imports is the order in which metrics are listed.
from cmsql.catalogue import rates, overlap, summaries, diagnostic, decisions  # noqa: F401, I001
from cmsql.catalogue import correctness, agreement, ordinal, association, information  # noqa: F401
from cmsql.catalogue import scatter, ranking, forecasts  # noqa: F401
from cmsql.catalogue.confusion import Counts, Matrix
from cmsql.catalogue.registry import BINARY, CLASS, MATRIX, SCORE
from cmsql.catalogue.registry import BinaryMetric, MatrixMetric, ScoreMetric

DEFAULT_BINARY = (
    *("accuracy", "precision", "recall", "specificity", "npv"),
    *("fpr", "fnr", "fdr", "f1", "mcc"),
)
DEFAULT_OVERALL = (
    *("accuracy", "kappa", "mcc"),
    *("precision_macro", "recall_macro", "f1_macro", "f1_micro", "f1_weighted"),
)
DEFAULT_MULTILABEL = ("hamming_loss", *DEFAULT_OVERALL[3:])
DEFAULT_MULTILABEL_EXAMPLES = ("subset_accuracy", *DEFAULT_MULTILABEL, "f1_samples")
DEFAULT_SCORE = ("roc_auc", "average_precision", "log_loss", "brier")
DEFAULT_SCORE_MULTILABEL = (
    *("roc_auc_macro", "roc_auc_weighted"),
    *("average_precision_macro", "average_precision_weighted"),
)
DEFAULT_SCORE_MULTICLASS = (
    *DEFAULT_SCORE_MULTILABEL,
    *("log_loss", "brier", "top_label_calibration_error"),
)

__all__ = [
    "BINARY",
    "CLASS",
    "DEFAULT_BINARY",
    "DEFAULT_MULTILABEL",
    "DEFAULT_MULTILABEL_EXAMPLES",
    "DEFAULT_OVERALL",
    "DEFAULT_SCORE",
    "DEFAULT_SCORE_MULTICLASS",
    "DEFAULT_SCORE_MULTILABEL",
    "MATRIX",
    "SCORE",
    "BinaryMetric",
    "Counts",
    "Matrix",
    "MatrixMetric",
    "ScoreMetric",
]
