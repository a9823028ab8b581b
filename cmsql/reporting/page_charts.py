"""The charts of the page, as SVG."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from cmsql.plot import specs
from cmsql.plot.channels import Spec
from cmsql.plot.images import PALETTE, svg
from cmsql.plot.points import titled
from cmsql.reporting.page_tables import Tables

MAX_TRENDS = 4
MAX_CLASSES = 20
# With more classes than this, a matrix needs half the page.
FEW_CLASSES = 6


class Figure(NamedTuple):
    title: str
    svg: str
    """Markup in which Vega has escaped all text."""


@dataclass(frozen=True)
class Charts:
    tables: Tables

    def legend(self) -> list[str]:
        """The names of the groups that are drawn, in the palette's order."""
        names = self._drawn("headline").select(titled(self.tables.groups)).to_series()
        return names.to_list() if self.tables.groups else []

    def confusion(self) -> Iterator[Figure]:
        groups, cells = self.tables.groups, self._drawn("confusion").drop("share")
        counted = self.tables.results.counted
        is_small = len(self.legend()) > 2 and cells["y_true"].n_unique() <= FEW_CLASSES
        side = 200 if is_small else 360
        if counted.task == "binary":
            label, side = counted.plan.options.get("positive"), 170
            words = ["negative", "positive"] if label is None else [f"not {label}", str(label)]
            worded = pl.col("y_true", "y_pred").replace_strict([False, True], words)
            cells = cells.with_columns(worded.cast(pl.Enum(words)))
        for part in cells.partition_by(groups) if groups else [cells]:
            spec = specs.confusion(part.drop(groups), top=MAX_CLASSES, side=side)
            yield Figure(self.tables.name_of(part.row(0, named=True)), svg(spec))

    def trends(self) -> Iterator[Figure]:
        trend = self._drawn("trend")
        for name in self.tables.results.counted.names[:MAX_TRENDS]:
            yield self._figure(name, specs.trend(trend, name))

    def curves(self) -> Iterator[Figure]:
        curve = self._drawn("curve")
        yield self._figure("ROC", specs.roc(curve))
        yield self._figure("Precision and recall", specs.precision_recall(curve))
        if "calibration" in self.tables.results.tables:
            yield self._figure("Calibration", specs.calibration(self._drawn("calibration")))

    def _drawn(self, name: str) -> pl.DataFrame:
        """A result's rows for the groups that have a colour."""
        rows, groups = self.tables.results.tables[name], self.tables.groups
        if not groups:
            return rows
        shown = self.tables.largest_groups.select(groups)
        return rows.join(shown, on=groups, how="semi", nulls_equal=True, maintain_order="left")

    def _figure(self, title: str, spec: Spec) -> Figure:
        """Draw each group in the colour that it has all over the page, which has the legend."""
        for part in (spec, *spec["layer"]):
            if color := part.get("encoding", {}).get("color"):
                scale = {"domain": self.legend(), "range": PALETTE}
                color |= {"field": "group", "scale": scale, "legend": None}
            if (y := part.get("encoding", {}).get("y", {})).get("title") == title:
                y["axis"] = {**y["axis"], "title": None}
        return Figure(title, svg(spec))
