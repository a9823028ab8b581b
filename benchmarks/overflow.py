"""Count more than 2^32 rows into one cell in each engine: `python -m benchmarks.overflow`."""

import time

import polars as pl

import cmsql
from benchmarks.job import macro, python
from benchmarks.tables import STANDARD

ROWS, COPIES = 20_000_000, 270


def single_metric(paths):
    return pl.scan_parquet(paths).select(cmsql.counts()).unnest("counts").collect()


def main() -> None:
    STANDARD.write(ROWS)
    path = str(STANDARD.path(ROWS))
    negatives = pl.scan_parquet(path).filter(y_true=0, y_pred=0).select(pl.len()).collect().item()
    assert negatives * COPIES > 2**32
    ways = {"python": python("metrics"), "sql": macro("metrics"), "expression": single_metric}
    for name, run in ways.items():
        start = time.perf_counter()
        counted = run([path] * COPIES)["tn"].item()
        assert counted == negatives * COPIES, f"{name} counted {counted:,}"
        print(f"{name}: tn = {counted:,} in {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
