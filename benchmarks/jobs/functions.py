"""Every streaming function, through each door and at three sizes, beside one bare count."""

import polars as pl

from benchmarks.job import Job, Target, doors, query
from benchmarks.jobs.counts import four_filters, four_sums, unchecked

SIZES = {"small": 1_000, "medium": 20_000_000, "large": 200_000_000}
TENTHS = [step / 10 for step in range(11)]
# Each function's options, and the column that the doors must agree on.
TABLES = {
    "matrix": ({}, "n"),
    "metrics": ({}, "f1"),
    "class_metrics": ({}, "f1"),
    "overall_metrics": ({}, "kappa"),
    "curve": ({"thresholds": TENTHS}, "tp"),
    "best_threshold": ({"thresholds": TENTHS, "maximize": "f1"}, "f1"),
    "calibration": ({}, "positive_rate"),
    "score_metrics": ({"bins": 1000}, "log_loss"),
    "score_counts": ({}, "n"),
    "disparity": ({"across": "region"}, "difference"),
    "compare": ({"by": "device", "baseline": "model_0"}, "delta"),
}
SINGLES = {"f1": "y_pred", "log_loss": "score"}
BARE = {
    "four sums": unchecked(lambda path: four_sums(path, ["model"]).collect()),
    "four FILTERs": unchecked(four_filters("model")),
}
TARGETS = [Target("python", ["four sums"]), Target("sql", ["four FILTERs"])]


def single(name, second):
    def expression(path):
        import cmsql

        value = getattr(cmsql, name)("y_true", second)
        return pl.scan_parquet(path).group_by("model").agg(value).collect()

    macro = query(f"SELECT cm_{name}(y_true, {second}) AS {name} FROM $source GROUP BY model")
    return {"python": expression, "sql": macro}


CALLS = {
    **{
        name: (doors(name, **{"by": "model", **options}), checked)
        for name, (options, checked) in TABLES.items()
    },
    **{f"single {name}": (single(name, second), name) for name, second in SINGLES.items()},
}
JOBS = [
    Job(f"Function, {size}: {name}", contenders | BARE, checked, TARGETS, rows=rows)
    for size, rows in SIZES.items()
    for name, (contenders, checked) in CALLS.items()
]
