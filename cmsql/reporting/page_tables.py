"""The tables of the page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from cmsql.catalogue.averages import AVERAGES
from cmsql.plot.images import PALETTE
from cmsql.plot.points import titled
from cmsql.polars_engine.counts.cells import is_complete
from cmsql.polars_engine.read.rows import named
from cmsql.reporting import formatting
from cmsql.reporting.evaluation import Results
from cmsql.reporting.formatting import Cell, Column, Row, Scale, Table, number
from cmsql.reporting.plan import facts
from cmsql.reporting.tallies import CLASS_METRICS

# What keeps a page light: the rows of all segment tables together, and of any other table.
MAX_SEGMENT_ROWS, MAX_ROWS = 5000, 1200
CONFUSED_PAIRS = 50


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
    def headline_names(self) -> list[str]:
        results = self.results
        return results.plan.asked or [*results.counted.names, *results.score_names]

    @cached_property
    def headline_rows(self) -> list[Row]:
        tables = self.results.tables
        rows = tables["headline"]
        if "scores" in tables:
            scores = tables["scores"].drop("n", "n_missing")
            on = {"on": self.groups, "nulls_equal": True} if self.groups else {"how": "cross"}
            rows = rows.join(scores, maintain_order="left", **{"how": "left", **on})  # type: ignore[arg-type]
        return list(self._limited(rows, "groups").iter_rows(named=True))

    def headline(self) -> Table:
        names = self.headline_names
        rows = [
            [
                *self._group_cells(row),
                *(Cell(number(row[name]), formatting.interval(row, name)) for name in names),
                Cell(number(row["n"])),
            ]
            for row in self.headline_rows
        ]
        columns = [*_keys(self.groups), *map(_metric, names), Column("n")]
        return Table(columns, rows, style="headline" if len(rows) <= len(PALETTE) else "stacked")

    def comparison_rows(self) -> list[Row]:
        """The rows of `compare`, each with its `verdict` and the model under its own name."""
        model, alpha = self.groups[0], 1 - self.results.plan.confidence
        rows: list[Row] = []
        for row in self.results.tables["comparison"].iter_rows(named=True):
            verdict, better = "unclear", facts(row["metric"]).better
            if row["p_adjusted"] is None:
                verdict = "untested"
            elif row["p_adjusted"] <= alpha:
                side = "higher" if row["delta"] > 0 else "lower"
                verdict = side if better is None else "better" if side == better else "worse"
            rows.append({**row, model: row["model"], "verdict": verdict})
        return rows

    def comparison(self) -> Table:
        found = self.comparison_rows()
        if len(found) > MAX_ROWS:
            self._note_cut("differences", len(found), "first", MAX_ROWS)
        reach = max(
            (abs(end or 0) for row in found for end in formatting.ends(row, "delta")), default=0
        )
        scale, tones = Scale(-reach, reach), {"better": "good", "worse": "bad"}
        rows = [
            [
                *self._group_cells(row),
                Cell(row["metric"]),
                *(Cell(number(row[name])) for name in ("baseline_value", "value")),
                Cell(
                    number(row["delta"], signed=True),
                    formatting.interval(row, "delta", signed=True),
                    tones.get(row["verdict"], ""),
                    scale.bar(*formatting.ends(row, "delta")),
                ),
                Cell(formatting.p_value(row["p_adjusted"])),
                Cell(row["verdict"], tone=f"chip {tones.get(row['verdict'], '')}"),
            ]
            for row in found[:MAX_ROWS]
        ]
        columns = [
            *_keys([*self.groups, "metric"]),
            *map(Column, ("baseline", "value")),
            Column("difference", "interval"),
            Column("p", help="Adjusted by Holm's method for all rows of this table."),
            Column("verdict", "text"),
        ]
        return Table(columns, rows, style="differences")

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
        keys = verdicts.columns[: verdicts.columns.index("rule")]
        named_rows = failures.head(MAX_ROWS).select("rule", "reason", "value", where=titled(keys))
        rows = [
            [
                *(Cell(rule), Cell(where), Cell(reason, tone="bad")),
                Cell(formatting.UNDEFINED if value is None else f"{value:,.6g}"),
            ]
            for rule, reason, value, where in named_rows.iter_rows()
        ]
        if rows:
            yield Table([*_keys(["rule", "where", "reason"]), Column("value")], rows, "Failures")

    def worst(self) -> Table:
        found = self._limited(self.results.tables["worst"], "weak slices")
        metric = self.results.searched_metric
        rows = [
            [
                *self._group_cells(row),
                Cell(row["slice"]),
                Cell(number(row["n"])),
                Cell(number(row[metric]), formatting.interval(row, metric)),
                Cell(number(row["overall"])),
                Cell(number(row["delta"], signed=True), tone="bad"),
                Cell(formatting.p_value(row["p_adjusted"])),
            ]
            for row in found.iter_rows(named=True)
        ]
        columns = [
            *(*_keys([*self.groups, "slice"]), Column("n"), _metric(metric, "interval")),
            *map(Column, ("overall", "difference")),
            Column("p", help="Adjusted for the number of slices tried."),
        ]
        return Table(columns, rows)

    def segments(self) -> Iterator[Table]:
        plan, found = self.results.plan, self.results.tables["segments"]
        parts = [found.filter(slice=", ".join(names)) for names in plan.slices]
        # Small tables stay whole, and the others share what room is left.
        room, limit = MAX_SEGMENT_ROWS, 0
        for done, size in enumerate(sorted(map(len, parts))):
            limit = min(size, room // (len(parts) - done))
            room -= limit
        for names, part in zip(plan.slices, parts, strict=True):
            title = " and ".join(names)
            part = self._limited(part, f"segments by {title}", limit)
            ordered = part.sort(map(named, names), nulls_last=True, maintain_order=True)
            yield self._measured(ordered, names, "n", self.results.counted.names, f"By {title}")

    def classes(self) -> Table:
        found = self.results.tables["classes"]
        if len(found) > MAX_ROWS:
            self._note_cut("classes", len(found), "weakest", MAX_ROWS)
        weakest = found.sort(CLASS_METRICS[0], nulls_last=True, maintain_order=True).head(MAX_ROWS)
        return self._measured(weakest, ["label"], "support", CLASS_METRICS)

    @cached_property
    def confused(self) -> pl.DataFrame:
        """The most frequent errors."""
        errors = self.results.tables["confusion"].filter(
            is_complete(), pl.col("y_true") != pl.col("y_pred"), pl.col("n") > 0
        )
        return errors.sort("n", "share", descending=True, maintain_order=True).head(CONFUSED_PAIRS)

    def confused_pairs(self) -> Table:
        rows = [
            [
                *self._group_cells(row),
                *(Cell(formatting.text(row[side])) for side in ("y_true", "y_pred")),
                Cell(number(row["n"])),
                Cell(number(row["share"])),
            ]
            for row in self.confused.iter_rows(named=True)
        ]
        columns = [*_keys([*self.groups, "true", "predicted"]), Column("n")]
        return Table([*columns, Column("share of true")], rows, "Most confused pairs")

    def _measured(
        self, found: pl.DataFrame, keys: list[str], size: str, names: list[str], title: str = ""
    ) -> Table:
        """A row for each segment or class, with a bar for the leading metric."""
        lead, *others = names
        data = found.rows(named=True)
        scale = Scale.around(end for row in data for end in formatting.ends(row, lead))
        rows = [
            [
                *(Cell(formatting.text(row[key])) for key in keys),
                *self._group_cells(row),
                Cell(number(row[size])),
                Cell(
                    number(row[lead]),
                    formatting.interval(row, lead),
                    bar=scale.bar(*formatting.ends(row, lead)),
                ),
                *(Cell(number(row[name])) for name in others),
            ]
            for row in data
        ]
        columns = [*_keys([*keys, *self.groups]), Column(size), _metric(lead, "interval")]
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
