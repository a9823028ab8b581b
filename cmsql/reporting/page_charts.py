"""The charts of the page, as specifications that the reader's browser draws."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from cmsql.catalogue.missing import MISSING_RATE
from cmsql.plot import specs
from cmsql.plot.channels import Spec
from cmsql.plot.images import PALETTE
from cmsql.plot.points import titled
from cmsql.polars_engine.mixed import missing_rate_columns
from cmsql.polars_engine.read.rows import named
from cmsql.polars_engine.read.stored import MADE_WITH
from cmsql.polars_engine.render import evaluate
from cmsql.reporting.page_tables import Tables

MAX_TRENDS, MAX_TREND_POINTS = 4, 3000
MAX_CLASSES = 20
# With more classes than this, a matrix needs half the page.
FEW_CLASSES = 6
# The groups that get charts with a line for each class.
MAX_CLASS_CHARTS = 3
CURVES: dict[str, tuple[str, Callable[[pl.DataFrame], Spec]]] = {
    "ROC": ("curve", specs.roc),
    "Precision and recall": ("curve", specs.precision_recall),
    "Gains": ("gains", specs.gains),
    "Calibration": ("calibration", specs.calibration),
}


class Figure(NamedTuple):
    title: str
    spec: Spec


@dataclass(frozen=True)
class Charts:
    tables: Tables

    def legend(self) -> list[str]:
        """The names of the groups that are drawn, in the palette's order."""
        names = self.tables.drawn("headline").select(titled(self.tables.groups)).to_series()
        return names.to_list() if self.tables.groups else []

    def confusion(self) -> Iterator[Figure]:
        counted, cells = self.tables.results.counted, self.tables.drawn("confusion")
        cells = cells.drop("share", MADE_WITH, strict=False)
        is_small = len(self.legend()) > 2 and cells["y_true"].n_unique() <= FEW_CLASSES
        side = 200 if is_small else 360
        if counted.task == "binary":
            label, side = counted.plan.options.get("positive"), 170
            words = ["negative", "positive"] if label is None else [f"not {label}", str(label)]
            worded = pl.col("y_true", "y_pred").replace_strict([False, True], words)
            cells = cells.with_columns(worded.cast(pl.Enum(words)))
        for name, part in self._by_group(cells):
            yield Figure(name, specs.confusion(part, top=MAX_CLASSES, side=side))

    def trends(self) -> Iterator[Figure]:
        results, trend = self.tables.results, self.tables.drawn("trend").drop_nulls("period")
        shown = MAX_TREND_POINTS // max(len(self.legend()), 1)
        if (periods := trend["period"].n_unique()) > shown:
            results.left_out.append(f"Of {periods:,} periods, trends show the last {shown:,}.")
            trend = trend.filter(pl.col("period").rank("dense", descending=True) <= shown)
        names, every = results.counted.names[:MAX_TRENDS], results.counted.periods["every"]
        if others := ", ".join(name for name in results.names if name not in names):
            results.left_out.append(f"Trends of {others}.")
        titles = {name: name for name in names}
        if trend["n_missing"].sum():
            trend = evaluate(trend.lazy(), missing_rate_columns([""])).collect()
            titles[MISSING_RATE.name] = "Share of rows that lack a label or prediction"
        for name, title in titles.items():
            spec = specs.trend(trend, name, every=every)
            yield Figure(title, _styled(spec, self.legend(), untitled=name))

    def curves(self) -> Iterator[Figure]:
        for title, (name, draw) in CURVES.items():
            if name in self.tables.results.tables:
                yield Figure(title, _styled(draw(self.tables.drawn(name)), self.legend()))

    def drawn_classes(self) -> list[str]:
        """The classes that get a line: the most frequent."""
        labels = self.tables.results.tables["classes"].group_by("label", maintain_order=True)
        sizes = labels.agg(pl.col("support").sum())
        is_large = pl.col("support").rank("ordinal", descending=True) <= len(PALETTE)
        return sizes.filter(is_large)["label"].cast(pl.String).to_list()

    def class_curves(self) -> Iterator[Figure]:
        """Each class against the rest, for a few groups."""
        results, classes = self.tables.results, self.drawn_classes()
        if len(self.legend()) > MAX_CLASS_CHARTS or results.class_count > len(classes):
            results.left_out.append(
                f"Curves show at most {MAX_CLASS_CHARTS} groups and {len(PALETTE)} classes."
            )
        for title, (name, draw) in CURVES.items():
            if name in results.tables:
                rows = self.tables.drawn(name).filter(named("label").cast(pl.String).is_in(classes))
                for group, part in list(self._by_group(rows))[:MAX_CLASS_CHARTS]:
                    yield Figure(
                        f"{title}: {group}" if group else title, _styled(draw(part), classes)
                    )

    def _by_group(self, rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
        groups = self.tables.groups
        for part in rows.partition_by(groups) if groups else [rows]:
            yield self.tables.name_of(part.row(0, named=True)), part.drop(groups)


def _styled(spec: Spec, legend: list[str], untitled: str = "") -> Spec:
    """Draw each line in the colour that it has in the page's own legend.

    The axis that is called `untitled` loses that title, which the figure has.
    """
    encoding = spec.get("encoding", {})
    if color := encoding.get("color"):
        scale = {"domain": legend, "range": PALETTE}
        color |= {"field": "group", "scale": scale, "legend": None}
    if (y := encoding.get("y", {})).get("title") == untitled:
        y["axis"] = {**y["axis"], "title": None}
    for layer in spec.get("layer", ()):
        _styled(layer, legend, untitled)
    return spec
