"""Rows whose examples were sampled together, as if each cluster were a group of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import polars as pl

from cmsql.polars_engine.read.rows import Rows
from cmsql.polars_engine.read.segments import Segments

CLUSTER = "cluster"


@dataclass(frozen=True)
class _ByCluster(Segments):
    """Unlike a key, a cluster has no say in which rolling windows there are."""

    @property
    def keys(self) -> list[str]:
        return [*super().keys, CLUSTER]

    @property
    def row_keys(self) -> list[str]:
        return [*super().row_keys, CLUSTER]

    def sum(
        self, rows: pl.LazyFrame, dimensions: Sequence[str], measures: Sequence[str]
    ) -> pl.LazyFrame:
        return _as(Segments, self).sum(rows, [CLUSTER, *dimensions], measures)


def by_cluster(rows: Rows) -> Rows:
    """The same rows, with `cluster` as the last of their keys if they have one."""
    return replace(rows, segments=_as(_ByCluster, rows.segments)) if n_clusters(rows) else rows


def n_clusters(rows: Rows) -> list[str]:
    """The column of that name, if a result has it."""
    return ["n_clusters"] * (CLUSTER in rows.dtypes)


def _as(kind: type[Segments], segments: Segments) -> Segments:
    return kind(*(getattr(segments, field.name) for field in fields(segments)))
