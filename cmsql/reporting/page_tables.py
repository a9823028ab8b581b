"""The tables of the page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from cmsql.catalogue.averages import AVERAGES
from cmsql.gate.verdicts import COLUMNS
from cmsql.plot.images import PALETTE
from cmsql.plot.points import titled
from cmsql.polars_engine.counts.cells import is_complete
from cmsql.polars_engine.read.rows import named
from cmsql.reporting import formatting
from cmsql.reporting.changes import SINCE
from cmsql.reporting.differences import verdict
from cmsql.reporting.formatting import Cell, Column, Row, Scale, Table, amount, measured, number
from cmsql.reporting.ordering import in_natural_order
from cmsql.reporting.plan import facts
from cmsql.reporting.results import Results
from cmsql.reporting.tallies import CLASS_METRICS, SEGMENT, SLICE

# What keeps a page light: the rows of all segment tables together, and of any other table.
MAX_SEGMENT_ROWS, MAX_ROWS = 5000, 1200
CONFUSED_PAIRS, MISTAKES_OF_A_CLASS = 50, 3
TONES = {"better": "good", "worse": "bad", "depends": "warn"}
# Each operating point: the floor that it must meet, and the metric that it then makes highest.
GOALS = {
    "best f1": (pl.lit(True), "f1"),
    "recall of 0.9 or more": (pl.col("recall") >= 0.9, "precision"),
    "precision of 0.9 or more": (pl.col("precision") >= 0.9, "recall"),
}
LISTED_SHARES = (0.01, 0.05, 0.1, 0.2)


@dataclass(frozen=True)
class Tables:
    results: Results

    @property
    def groups(self) -> list[str]:
        return self.results.plan.groups

    @cached_property
    def largest_groups(self) -> pl.DataFrame:
        """The groups that get a colour, and that charts show."""
        return _largest(self.results.tables["headline"], len(PALETTE))

    @cached_property
    def colours(self) -> dict[tuple[object, ...], int]:
        rows = self.largest_groups.iter_rows(named=True)
        return {self.group_of(row): place for place, row in enumerate(rows)}

    def group_of(self, row: Row) -> tuple[object, ...]:
        return tuple(str(row[key]) for key in self.groups)

    def name_of(self, row: Row) -> str:
        return ", ".join(formatting.text(row[key]) for key in self.groups)

    @property
    def size(self) -> str:
        """The column that says how large a cell of a matrix is."""
        return "weight" if "weight" in self.results.plan.options else "n"

    def _sized(self, title: str, help: str = "") -> Column:
        """A column of counts, which are sums of weights if there are any."""
        return Column(f"weighted {title}" if self.size == "weight" else title, help=help)

    @cached_property
    def headline_rows(self) -> list[Row]:
        tables = self.results.tables
        scores = {self.group_of(row): row for row in self.results.rows("scores")}
        rows = self._limited(tables["headline"], "groups").iter_rows(named=True)
        undefined = dict.fromkeys(self.results.names)
        return [undefined | scores.get(self.group_of(row), {}) | row for row in rows]

    def headline(self) -> Table:
        names, found = self.results.names, self.results.tables["headline"]
        sizes = {"n": "n"} | ({"n_missing": "missing"} if found["n_missing"].sum() else {})
        sizes |= {"n_clusters": "clusters"} if "n_clusters" in found else {}
        rows = [
            [
                *self._group_cells(row),
                *(measured(row, name) for name in names),
                *(Cell(number(row[name])) for name in sizes),
            ]
            for row in self.headline_rows
        ]
        counts = [Column(title, "count") for title in sizes.values()]
        columns = [*_keys(self.groups), *map(_metric, names), *counts]
        return Table(columns, rows, style="headline" if len(rows) <= len(PALETTE) else "stacked")

    def judged(self, name: str) -> list[Row]:
        """The rows of a comparison, each with its `verdict`."""
        level = self.results.plan.confidence
        return [row | {"verdict": verdict(row, level)} for row in self.results.rows(name)]

    @cached_property
    def regressions(self) -> list[Row]:
        """The segments where a model is worse than the baseline, the largest loss first."""
        worse = (row for row in self.judged("by_segment") if row["verdict"] == "worse")
        return sorted(worse, key=lambda row: -abs(row["delta"]))

    def comparisons(self) -> Iterator[Table]:
        if found := self.judged("comparison"):
            yield self._compared(found, {}, "")
        if found := self.regressions:
            yield self._compared(found, {SEGMENT: "segment"}, "Segments that got worse")

    def _compared(self, found: list[Row], keys: Mapping[str, str], title: str) -> Table:
        if len(found) > MAX_ROWS:
            self._note_cut("differences", len(found), "first", MAX_ROWS)
        ends = (end for row in found for end in formatting.ends(row, "delta"))
        reach = max((abs(end or 0) for end in ends), default=0)
        has_gaps = any(row["unanswered"] or row["baseline_unanswered"] for row in found)
        rows = [
            [
                *self._group_cells(row),
                *(Cell(row[key]) for key in (*keys, "metric")),
                Cell(row["verdict"], tone=f"chip {TONES.get(row['verdict'], '')}"),
                *(Cell(number(row[name])) for name in ("baseline_value", "value")),
                measured(row, "delta", Scale(-reach, reach), signed=True),
                Cell(formatting.p_value(row["p_adjusted"])),
                *[Cell(number(row["delta_if_wrong"], signed=True))] * has_gaps,
            ]
            for row in found[:MAX_ROWS]
        ]
        if_wrong = "The difference if examples without a prediction count as wrong."
        columns = [
            *_keys([*self.groups, *keys.values(), "metric", "verdict"]),
            *map(Column, ("baseline", "value")),
            Column("difference", "interval"),
            Column("p", help="Adjusted by Holm's method for all the comparisons made."),
            *[Column("if unanswered is wrong", help=if_wrong)] * has_gaps,
        ]
        return Table(columns, rows, title, "differences")

    def checks(self) -> Iterator[Table]:
        """How each rule fared, and then each failure."""
        verdicts = self.results.tables["checks"]
        tally = verdicts.group_by("rule", maintain_order=True).agg(
            pl.len(), (~pl.col("passed")).sum()
        )
        rows = [
            [
                Cell(rule),
                Cell("failed", tone="chip bad") if failed else Cell("passed", tone="chip good"),
                *(Cell(number(count)) for count in (checked, failed)),
            ]
            for rule, checked, failed in tally.iter_rows()
        ]
        yield Table([*_keys(["rule", "result"]), Column("checks"), Column("failures")], rows)

        failures = verdicts.filter(~pl.col("passed"))
        if len(failures) > MAX_ROWS:
            self._note_cut("failed checks", len(failures), "first", MAX_ROWS)
        keys = [name for name in verdicts.columns if name not in COLUMNS]
        named_rows = failures.head(MAX_ROWS).select("rule", "reason", "value", where=titled(keys))
        rows = [
            [Cell(rule), Cell(where), Cell(reason, tone="bad"), Cell(formatting.precise(value, 4))]
            for rule, reason, value, where in named_rows.iter_rows()
        ]
        if rows:
            yield Table([*_keys(["rule", "where", "reason"]), Column("value")], rows, "Failures")

    def drops(self) -> Iterator[Table]:
        rows = [
            [
                *self._group_cells(row),
                *(Cell(formatting.text(row[key])) for key in ("metric", SINCE)),
                *(Cell(number(row[name])) for name in ("baseline_value", "value")),
                measured(row, "delta", signed=True),
                Cell(formatting.p_value(row["p_adjusted"])),
            ]
            for row in self.results.rows("drops")[:MAX_ROWS]
        ]
        if rows:
            keys = _keys([*self.groups, "metric", "from"])
            values = map(Column, ("before", "since", "change", "p"))
            yield Table([*keys, *values], rows, "Recent drops")
        rows = [
            [
                *self._group_cells(row),
                *(Cell(row[key]) for key in (SLICE, SEGMENT)),
                *(Cell(formatting.rounded(row[name])) for name in ("contribution", "mix", "rate")),
            ]
            for row in self.results.rows("explained")[:MAX_ROWS]
        ]
        if rows:
            columns = [
                *_keys([*self.groups, "split by", "largest part"]),
                Column("its size"),
                Column("all mix", help="What comes from segments growing or shrinking."),
                Column("all rate", help="What comes from segments being predicted differently."),
            ]
            yield Table(columns, rows, "Where the drops come from")

    def worst(self) -> Table:
        found = self._limited(self.results.tables["worst"], "weak slices")
        metric = str(self.results.counted.watched)
        beside = {"overall": "overall"}
        beside |= {"baseline_value": "baseline there"} if "baseline_value" in found else {}
        rows = [
            [
                *self._group_cells(row),
                Cell(row["slice"]),
                Cell(number(row["n"])),
                measured(row, metric),
                *(Cell(number(row[name])) for name in beside),
                Cell(formatting.p_value(row["p_adjusted"])),
            ]
            for row in found.iter_rows(named=True)
        ]
        columns = [
            *(*_keys([*self.groups, "slice"]), Column("n"), _metric(metric)),
            *map(Column, beside.values()),
            Column("p", help="Adjusted for the number of slices tried."),
        ]
        return Table(columns, rows)

    def segments(self) -> Iterator[Table]:
        plan, found = self.results.plan, self.results.tables["segments"]
        sizes = {Column("n"): pl.col("n")}
        if self.results.counted.task == "binary":
            positives = self._sized("positives", "Examples that are truly positive.")
            alerts = self._sized("alerts", "Examples that are predicted positive.")
            sizes |= {positives: pl.col("tp") + pl.col("fn"), alerts: pl.col("tp") + pl.col("fp")}
        parts = [found.filter(slice=", ".join(names)) for names in plan.slices]
        # Small tables stay whole, and the others share what room is left.
        room, limit = MAX_SEGMENT_ROWS, 0
        for done, size in enumerate(sorted(map(len, parts))):
            limit = min(size, room // (len(parts) - done))
            room -= limit
        for names, part in zip(plan.slices, parts, strict=True):
            title = " and ".join(names)
            ordered = in_natural_order(self._limited(part, f"segments by {title}", limit), names)
            yield self._measured(ordered, names, sizes, self.results.counted.names, f"By {title}")

    @cached_property
    def weakest_classes(self) -> pl.DataFrame:
        found = self.results.tables["classes"]
        if len(found) > MAX_ROWS:
            self._note_cut("classes", len(found), "weakest", MAX_ROWS)
        return found.sort(CLASS_METRICS[0], nulls_last=True, maintain_order=True).head(MAX_ROWS)

    def classes(self) -> Table:
        found, sizes = self.weakest_classes, {self._sized("support"): pl.col("support")}
        table = self._measured(found, ["label"], sizes, CLASS_METRICS)
        if "confusion" not in self.results.tables:
            return table
        rows = zip(table.rows, found.iter_rows(named=True), strict=True)
        return Table(
            [*table.columns, Column("mistaken for", "prose")],
            [[*cells, Cell(", ".join(self.mistakes(row)))] for cells, row in rows],
        )

    def mistakes(self, of_class: Row) -> list[str]:
        """What a class is most often predicted as instead, and how much of it."""
        return self._mistakes.get((*self.group_of(of_class), str(of_class["label"])), [])

    @cached_property
    def _mistakes(self) -> dict[tuple[object, ...], list[str]]:
        place = pl.int_range(pl.len()).over("y_true", *map(named, self.groups))
        found: dict[tuple[object, ...], list[str]] = {}
        for row in self.errors.filter(place < MISTAKES_OF_A_CLASS).iter_rows(named=True):
            text = f"{formatting.text(row['y_pred'])} ({formatting.percent(row['share'])})"
            found.setdefault((*self.group_of(row), str(row["y_true"])), []).append(text)
        return found

    @cached_property
    def errors(self) -> pl.DataFrame:
        """The cells off the matrices' diagonals, the largest first."""
        errors = self.results.tables["confusion"].filter(
            is_complete(), pl.col("y_true") != pl.col("y_pred"), pl.col("n") > 0
        )
        return errors.sort(self.size, "share", descending=True, maintain_order=True)

    def confused_pairs(self) -> Table:
        if len(self.errors) > CONFUSED_PAIRS:
            self._note_cut("confused pairs", len(self.errors), "largest", CONFUSED_PAIRS)
        rows = [
            [
                *self._group_cells(row),
                *(Cell(formatting.text(row[side])) for side in ("y_true", "y_pred")),
                Cell(amount(row[self.size])),
                Cell(number(row["share"])),
            ]
            for row in self.errors.head(CONFUSED_PAIRS).iter_rows(named=True)
        ]
        columns = [*_keys([*self.groups, "true", "predicted"]), self._sized("n")]
        return Table([*columns, Column("share of true")], rows, "Most confused pairs")

    def operating_points(self) -> Table:
        """Thresholds that one might choose: by a goal, or by how many alerts can be handled."""
        curve, gains = self.drawn("curve"), self.drawn("gains")
        is_first = pl.struct("goal", *map(named, self.groups)).is_first_distinct()
        chosen = [
            curve.filter(floor, pl.col(metric).is_not_null())
            .sort(metric, descending=True, maintain_order=True)
            .with_columns(goal=pl.lit(goal), share="selection_rate")
            .filter(is_first)
            for goal, (floor, metric) in GOALS.items()
        ]
        for share in LISTED_SHARES:
            top = gains.filter((pl.col("share") - share).abs() < 1e-9)
            chosen.append(top.with_columns(goal=pl.lit(f"top {share:.0%}")))
        rows = [
            [
                *(Cell(row["goal"]), *self._group_cells(row)),
                Cell(formatting.precise(row["threshold"], 6)),
                Cell(amount(row["tp"] + row["fp"])),
                Cell(number(row["share"])),
                *(measured(row, name) for name in ("precision", "recall")),
            ]
            for part in chosen
            for row in in_natural_order(part, self.groups, self.results.plan.model).rows(named=True)
        ]
        columns = [
            *(*_keys(["goal", *self.groups]), Column("threshold")),
            *(self._sized("alerts"), Column("share of all")),
            *map(_metric, ("precision", "recall")),
        ]
        return Table(columns, rows, "Operating points")

    def drawn(self, name: str) -> pl.DataFrame:
        """A result's rows for the groups that have a colour."""
        rows, groups = self.results.tables[name], self.groups
        if not groups:
            return rows
        shown = self.largest_groups.select(groups)
        return rows.join(shown, on=groups, how="semi", nulls_equal=True, maintain_order="left")

    def _measured(
        self,
        found: pl.DataFrame,
        keys: list[str],
        sizes: Mapping[Column, pl.Expr],
        names: list[str],
        title: str = "",
    ) -> Table:
        """A row for each segment or class, with a bar for the leading metric."""
        lead, *others = names
        data = found.rows(named=True)
        counts = found.select(size.alias(column.title) for column, size in sizes.items())
        scale = Scale.around(end for row in data for end in formatting.ends(row, lead))
        rows = [
            [
                *(Cell(formatting.text(row[key])) for key in keys),
                *self._group_cells(row),
                *(Cell(amount(count)) for count in own),
                measured(row, lead, scale),
                *(Cell(number(row[name])) for name in others),
            ]
            for row, own in zip(data, counts.iter_rows(), strict=True)
        ]
        columns = [*_keys([*keys, *self.groups]), *sizes, _metric(lead, "interval")]
        return Table([*columns, *map(_metric, others)], rows, title)

    def _group_cells(self, row: Row) -> list[Cell]:
        place = self.colours.get(self.group_of(row))
        tones = ["g" if place is None else f"g g{place}", *[""] * len(self.groups)]
        return [
            Cell(formatting.text(row[key]), tone=tone)
            for key, tone in zip(self.groups, tones, strict=False)
        ]

    def _limited(self, rows: pl.DataFrame, what: str, limit: int = MAX_ROWS) -> pl.DataFrame:
        if len(rows) > limit:
            self._note_cut(what, len(rows), "largest", limit)
        return _largest(rows, limit)

    def _note_cut(self, what: str, count: int, which: str, limit: int) -> None:
        self.results.left_out.append(f"Of {count:,} {what}, only the {which} {limit:,} are listed.")


def _largest(rows: pl.DataFrame, limit: int) -> pl.DataFrame:
    return rows.filter(pl.col("n").rank("ordinal", descending=True) <= limit)


def _keys(names: Sequence[str]) -> list[Column]:
    return [Column(name, "text") for name in names]


def _metric(name: str, kind: str = "number") -> Column:
    return Column(name, kind, meaning(name))


def meaning(name: str) -> str:
    """A metric in a sentence or two."""
    first, _, _ = facts(name).help.partition(". ")
    average = AVERAGES.get(name.rpartition("_")[2])
    return f"{first.rstrip('.')}. {average.__doc__ if average else ''}".strip()
