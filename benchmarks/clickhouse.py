"""ClickHouse in process, as a peer for every job that it can do."""

import io

import polars as pl

FOUR_COUNTS = (
    "countIf(y_true = 1 AND y_pred = 1) AS tp, countIf(y_true = 0 AND y_pred = 1) AS fp, "
    "countIf(y_true = 1 AND y_pred = 0) AS fn, countIf(y_true = 0 AND y_pred = 0) AS tn"
)
MCC = "(tp * tn - fp * fn) / sqrt(toFloat64(tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) AS mcc"
# It takes no nullable columns, and Parquet's are.
ROC_AUC = "arrayROCAUC(groupArray(assumeNotNull(score)), groupArray(assumeNotNull(y_true)))"


def clickhouse(sql):
    """Run `sql`, in which `$source` stands for the file or folder."""

    def run(path):
        import chdb

        files = path if "." in path.rpartition("/")[2] else f"{path}/*.parquet"
        result = chdb.query(sql.replace("$source", f"file('{files}')"), "Arrow")
        return pl.read_ipc(io.BytesIO(result.bytes())).fill_nan(None)

    return run


def grouped(columns, keys):
    grouping = f"GROUP BY {', '.join(keys)}" if keys else ""
    return clickhouse(f"SELECT {columns} FROM $source {grouping}")


def binary_counts(keys):
    return grouped(f"{FOUR_COUNTS}, {MCC}", keys)


def roc_auc(keys):
    return grouped(f"{ROC_AUC} AS roc_auc", keys)


def points(columns):
    """`columns` at every score of each model, from the counts `tp`, `fp` and `positives`."""
    return f"""
        SELECT model, {columns} FROM (
            SELECT model, sum(ones) OVER above AS tp, sum(zeros) OVER above AS fp,
                sum(ones) OVER (PARTITION BY model) AS positives
            FROM (
                SELECT model, score, countIf(y_true = 1) AS ones, countIf(y_true = 0) AS zeros
                FROM $source GROUP BY model, score
            )
            WINDOW above AS (PARTITION BY model ORDER BY score DESC ROWS UNBOUNDED PRECEDING)
        )"""
