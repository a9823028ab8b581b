"""The formulas that lead from a table by cluster to the widening of a metric's interval."""

from collections.abc import Iterable
from typing import NamedTuple

from cmsql.formula import Term, column, largest
from cmsql.inference.clusters import ClusterSums, MatrixClusters, RankClusters
from cmsql.request.settings import Settings, widening


class ClusterSteps(NamedTuple):
    """Three sets of columns, each computed from those before it."""

    slopes: dict[str, Term]
    """On each row of a group's table."""
    sums: dict[str, Term]
    """For each cluster, over its own rows, which are joined with those."""
    widenings: dict[str, Term]
    """For each group, over its rows and a row for each of its clusters."""

    @classmethod
    def of(
        cls, name: str, own: MatrixClusters | RankClusters, settings: Settings
    ) -> "ClusterSteps":
        assert settings.level is not None
        parts, sums = (
            [f"{part}_of_{name}" for part in own._fields],
            (f"slopes_of_{name}", f"stakes_of_{name}"),
        )
        stored = type(own)(*map(column, parts))
        between = ClusterSums.of(column(sums[0]), column(sums[1]), largest(stored.own)).between()
        factor = between.widening(
            largest(stored.independent), largest(stored.added), settings.level
        )
        return cls(
            dict(zip(parts, own, strict=True)),
            dict(zip(sums, stored.of_cluster(), strict=True)),
            {widening(name): factor},
        )

    @classmethod
    def together(cls, each: Iterable["ClusterSteps"]) -> "ClusterSteps":
        steps = cls({}, {}, {})
        for own in each:
            for columns, more in zip(steps, own, strict=True):
                columns |= more
        return steps
