"""The tables that a report has worked out."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from cmsql.reporting.ordering import in_natural_order
from cmsql.reporting.plan import Plan
from cmsql.reporting.tallies import Counted


@dataclass
class Results:
    counted: Counted
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Results of the table functions. A part that does not apply has none."""
    score_names: list[str] = field(default_factory=list)
    baseline: Any = None
    left_out: list[str] = field(default_factory=list)

    @property
    def plan(self) -> Plan:
        return self.counted.plan

    @property
    def passed(self) -> bool:
        return "checks" not in self.tables or self.tables["checks"]["passed"].all()

    @property
    def names(self) -> list[str]:
        """The metrics that are shown. The first one leads."""
        return self.plan.asked or [*self.counted.names, *self.score_names]

    @property
    def class_count(self) -> int:
        return self.tables["classes"]["label"].n_unique() if "classes" in self.tables else 2

    def rows(self, name: str) -> list[dict[str, Any]]:
        return self.tables[name].rows(named=True) if name in self.tables else []

    def collect(self, **queries: pl.LazyFrame) -> None:
        """Keep these results, each with its groups in the order that people expect."""
        for name, table in zip(queries, pl.collect_all(queries.values()), strict=True):
            keys = [key for key in self.plan.groups if key in table]
            self.tables[name] = in_natural_order(table, keys, versions=self.plan.model)
