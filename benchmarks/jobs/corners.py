"""Jobs that are easy to make slow: long windows, many clusters, aggregates and text files."""

import numpy as np
import polars as pl

from benchmarks.clickhouse import grouped
from benchmarks.job import Job, Target, doors, macro, python, query
from benchmarks.jobs.counts import (
    CLASS_KEYS,
    CLASSES,
    CSV,
    USERS,
    changed,
    four_filters,
    four_sums,
    unchecked,
)
from benchmarks.tables import FIRST_DAY, Table

OURS = ("python", "sql")
YEARS = changed(
    "years",
    shop=lambda random, n: random.integers(0, 1000, n),
    day=lambda random, n: pl.Series(FIRST_DAY + random.integers(0, 1096, n)).cast(pl.Date),
)
NAMES = [f"class_{number}" for number in range(20)]


def aggregate(keys, name, *columns, **options):
    def run(path):
        import cmsql

        value = getattr(cmsql, name)(*columns, **options)
        return pl.scan_parquet(path).group_by(keys).agg(value).collect()

    return run


def bare_log_loss(path):
    right = pl.when(pl.col("y_true") == 1).then("score").otherwise(1 - pl.col("score").cast(float))
    return pl.scan_parquet(path).group_by("model").agg(log_loss=-right.log().mean()).collect()


def rolling(function, **options):
    contenders, targets = {}, []
    for door, make in zip(OURS, (python, macro), strict=True):
        for length in (7, 90, 365):
            call = make(function, by="shop", date="day", rolling=length, **options)
            contenders[f"{door}, {length}"] = unchecked(call)
        targets += [
            Target(f"{door}, {length}", [f"{door}, 7"], 1 / 1.3, measure)
            for length in (90, 365)
            for measure in ("seconds", "megabytes")
        ]
    return contenders, "n", targets


def report(path):
    import cmsql

    cmsql.report(path)


def with_ties(rows, _):
    return rows.with_columns(pl.col("score").round(2)).sort("score")


def untuned(rows, random):
    """Boolean labels, a skewed integer key and Float64 scores."""
    key = np.minimum(random.zipf(1.3, len(rows)), 5000)
    return rows.cast({"y_true": bool, "y_pred": bool, "score": float}).with_columns(model=key)


def beside_bare(function, checked, table=None, **options):
    bare = {
        "four sums": unchecked(lambda path: four_sums(path, ["model"]).collect()),
        "four FILTERs": unchecked(four_filters("model")),
    }
    targets = [Target("python", ["four sums"]), Target("sql", ["four FILTERs"])]
    name = f"Untuned, {table.name}: {function}" if table else f"New: {function}"
    return Job(name, doors(function, **options) | bare, checked, targets, table or Table())


JOBS = [
    Job("Rolling windows, 1,000 groups, 3 years", *rolling("metrics"), YEARS),
    Job(
        "Multiclass aggregates by model and region",
        {
            "python, table": python("overall_metrics", by=CLASS_KEYS, metrics="kappa", **CLASSES),
            "python": aggregate(CLASS_KEYS, "kappa", *CLASSES.values()),
            "python, labels": aggregate(CLASS_KEYS, "kappa", *CLASSES.values(), labels=NAMES),
            "sql, table": macro("overall_metrics", by=CLASS_KEYS, metrics="kappa", **CLASSES),
            "sql": query(
                "SELECT cm_kappa(class_true, class_pred) AS kappa FROM $source "
                "GROUP BY model, region"
            ),
        },
        "kappa",
        [
            Target("python", ["python, table"], 1 / 5),
            Target("python, labels", ["python, table"], 1 / 2),
            Target("sql", ["sql, table"], 1 / 1.5),
        ],
    ),
    Job(
        "log_loss as an aggregate",
        {
            "python": aggregate("model", "log_loss"),
            "sql": query(
                "SELECT cm_log_loss(y_true, score) AS log_loss FROM $source GROUP BY model"
            ),
            "bare polars": bare_log_loss,
            "ClickHouse": grouped(
                "-avg(log(if(y_true = 1, toFloat64(score), 1 - toFloat64(score)))) AS log_loss",
                ["model"],
            ),
        },
        "log_loss",
        [Target("python", ["bare polars"], 1 / 1.3), *(Target(d, ["ClickHouse"]) for d in OURS)],
    ),
    Job(
        "Intervals by a million clusters",
        {
            "python": python("metrics", cluster="user", confidence=0.95),
            "sql": macro("metrics", cluster="user", confidence=0.95),
            "four sums": unchecked(lambda path: four_sums(path, ["user"]).collect()),
            "four FILTERs": unchecked(four_filters("user")),
        },
        "f1_low",
        [Target("python", ["four sums"], 1 / 1.5), Target("sql", ["four FILTERs"], 1 / 1.5)],
        USERS,
    ),
    Job(
        "A report on CSV",
        {"report": report, "metrics": python("metrics", by="model")},
        "mcc",
        [Target("report", ["metrics"], 1 / 4)],
        CSV,
        rows=5_000_000,
    ),
    Job(
        "A small call in SQL",
        {"sql": macro("metrics", by="model"), "bare GROUP BY": four_filters("model")},
        "mcc",
        [Target("sql", ["bare GROUP BY"], 1 / 15)],
        rows=1_000,
    ),
    beside_bare("gains", "tp", by="model"),
    beside_bare("explain_change", "mix", across="region", baseline="model_0", metrics="f1"),
    beside_bare("calibration", "positive_rate", by="model", strategy="quantile"),
    beside_bare("score_metrics", "calibration_slope", by="model", metrics="calibration_slope"),
    *(
        beside_bare(function, checked, table, by="model", **options)
        for table in (Table("skewed", untuned), Table("sorted-ties", with_ties))
        for function, checked, options in (
            ("metrics", "f1", {}),
            ("score_metrics", "roc_auc", {"metrics": "roc_auc"}),
        )
    ),
]
