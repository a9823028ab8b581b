"""A paired comparison of four models that predicted the same examples."""

import numpy as np
import polars as pl

from benchmarks.job import Job, Target, doors
from benchmarks.tables import MODELS, Table, names

BASELINE = "model_0"


def with_examples(rows: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """Each example has a scattered 64-bit id, and a row for each model, in no order."""
    count = len(rows) // MODELS
    examples = rows.head(count).select("region", "y_true", example=random.integers(0, 2**62, count))
    model, example = np.divmod(random.permutation(count * MODELS), count)
    is_wrong = random.random(len(model)) < 0.1 + model / 10_000
    return examples[example].with_columns(
        model=names("model", MODELS, model), y_pred=pl.col("y_true") ^ is_wrong.astype(np.int8)
    )


def pandas_and_statsmodels(path):
    import pandas as pd
    from statsmodels.stats.contingency_tables import mcnemar

    rows = pd.read_parquet(path, columns=["example", "model", "y_true", "y_pred"])
    rows["right"] = rows.y_true == rows.y_pred
    right = rows.pivot(index="example", columns="model", values="right")
    baseline = right.pop(BASELINE)
    return [mcnemar(pd.crosstab(baseline, right[model])).pvalue for model in right]


JOBS = [
    Job(
        "Paired comparison",
        {
            **doors("compare", baseline=BASELINE, example="example", metrics="accuracy"),
            "pandas + statsmodels": pandas_and_statsmodels,
        },
        "p_value",
        [Target("python", ["pandas + statsmodels"], 5), Target("sql", ["pandas + statsmodels"])],
        Table("examples", with_examples),
    )
]
