"""Curves, best thresholds and calibration."""

import numpy as np
import polars as pl

from benchmarks.clickhouse import clickhouse, grouped, points
from benchmarks.job import Job, Target, doors, macro, python, query

GRIDS = {
    "evenly spaced": [step / 100 for step in range(101)],
    "arbitrary": sorted((np.random.default_rng(0).random(101) ** 2).tolist()),
}
CURVE = points('tp / (tp + fp) AS "precision", tp / positives AS recall')
OURS = ("python", "sql")


def models(path):
    return pl.read_parquet(path, columns=["model", "y_true", "score"]).partition_by("model")


def rapidstats_true_positives(thresholds):
    def run(path):
        from rapidstats.metrics import confusion_matrix_at_thresholds

        # The edges as a Float32 score meets them.
        edges = np.float32(thresholds).tolist()
        return pl.concat(
            confusion_matrix_at_thresholds(rows["y_true"], rows["score"], edges)
            .filter(metric="tp")
            .select(tp=pl.col("value").fill_nan(0).fill_null(0))
            for rows in models(path)
        )

    return run


def binned_group_by(path):
    band = (pl.col("score") * 100).cast(pl.Int32)
    pl.scan_parquet(path).group_by("model", "y_true", band).len().collect()


def scikit_learn_points(path):
    from sklearn.metrics import precision_recall_curve

    curves = (precision_recall_curve(rows["y_true"], rows["score"]) for rows in models(path))
    return [(precision[:-1], recall[:-1]) for precision, recall, _ in curves]


def scikit_learn_curve(path):
    return np.concatenate([precision for precision, _ in scikit_learn_points(path)])


def scikit_learn_best_f1(path):
    return [np.max(2 * p * r / np.maximum(p + r, 1e-300)) for p, r in scikit_learn_points(path)]


def scikit_learn_calibration(path):
    from sklearn.calibration import calibration_curve

    rates = (calibration_curve(rows["y_true"], rows["score"], n_bins=10) for rows in models(path))
    return np.concatenate([rate for rate, _ in rates])


def against_scikit_learn(name, peer, function, checked, options, others, **job):
    ours = {"python": python(function, **options), "sql": macro(function, **options)}
    targets = [Target(door, ["scikit-learn"]) for door in ours]
    targets += [Target(door, [other]) for door in ours for other in others]
    return Job(name, {**ours, "scikit-learn": peer, **others}, checked, targets, **job)


JOBS = [
    *(
        Job(
            f"101 thresholds by model, {spacing}",
            {
                **doors("curve", by="model", thresholds=thresholds),
                "rapidstats": rapidstats_true_positives(thresholds),
                "polars, one binned group-by": binned_group_by,
            },
            checked="tp",
            targets=[Target(door, ["rapidstats"], 15) for door in OURS],
        )
        for spacing, thresholds in GRIDS.items()
    ),
    against_scikit_learn(
        "Precision-recall curve at every score, by model",
        scikit_learn_curve,
        "curve",
        "precision",
        {"by": "model", "metrics": ["precision", "recall"]},
        {
            "ClickHouse": clickhouse(CURVE),
            "DuckDB window": query(CURVE.replace("countIf", "count_if")),
        },
        rows=5_000_000,
    ),
    against_scikit_learn(
        "Best F1 over every score, by model",
        scikit_learn_best_f1,
        "best_threshold",
        "f1",
        {"by": "model", "maximize": "f1"},
        {
            "ClickHouse": clickhouse(
                points("max(2 * tp / (tp + fp + positives)) AS f1") + " GROUP BY model"
            )
        },
        rows=5_000_000,
    ),
    against_scikit_learn(
        "Calibration by model",
        scikit_learn_calibration,
        "calibration",
        "positive_rate",
        {"by": "model"},
        {"ClickHouse": grouped("avg(y_true) AS positive_rate", ["model", "floor(score * 10)"])},
        # scikit-learn puts a score that lies on an edge in the bin below.
        tolerance=1e-4,
    ),
]
