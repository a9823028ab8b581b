"""The search for the worst slices, and the report."""

from itertools import combinations

import polars as pl

from benchmarks.job import Job, Target, python, query
from benchmarks.tables import Table

SEARCHED = ["region", "device", "day"]
SLICES = [["region", "day"]]


def with_weak_slice(rows, random):
    is_weak = (pl.col("region") == "region_3") & (pl.col("device") == "device_1")
    flips = is_weak & pl.Series(random.random(len(rows)) < 0.1)
    return rows.with_columns(y_pred=pl.when(flips).then(1 - pl.col("y_pred")).otherwise("y_pred"))


def grouping_sets(columns):
    sets = [", ".join(names) for size in (1, 2) for names in combinations(columns, size)]
    return query(
        f"""SELECT avg((y_true = y_pred)::INT) AS accuracy FROM $source
        GROUP BY GROUPING SETS ({", ".join(f"({names})" for names in sets)})
        HAVING count(*) >= 30 ORDER BY accuracy LIMIT 1"""
    )


def worst_slices(name, columns):
    return Job(
        name,
        {
            "python": python("worst_slices", columns=columns, top=1),
            "DuckDB GROUPING SETS": grouping_sets(columns),
        },
        checked="accuracy",
        targets=[Target("python", ["DuckDB GROUPING SETS"], 2)],
        table=Table("weak-slice", with_weak_slice),
    )


def report(path):
    import cmsql

    # Without the score, a report is made from counts alone.
    cmsql.report(pl.scan_parquet(path).drop("score"), by="model", slices=SLICES)


JOBS = [
    worst_slices("Worst slices, 3 columns", SEARCHED),
    worst_slices("Worst slices, 5 columns", [*SEARCHED, "model", "class_true"]),
    Job(
        "Report, 3,000 segments",
        {"report": report, "metrics": python("metrics", by="model", slices=SLICES)},
        checked="mcc",
        targets=[Target("report", ["metrics"], 1 / 4)],
    ),
]
