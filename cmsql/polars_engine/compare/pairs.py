"""Each challenger's predictions beside the baseline's, counted."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from functools import reduce
from operator import xor

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.guards import unless
from cmsql.options import Label
from cmsql.polars_engine.counts.cells import Cells, label_type, sum_where
from cmsql.polars_engine.read.labels import (
    is_chosen,
    is_list,
    is_text,
    refuse_absent,
    refuse_look_alikes,
    to_binary,
)
from cmsql.polars_engine.read.rows import Rows
from cmsql.polars_engine.read.segments import Segments

MODEL, SIDE = "key_model", "key_side"
BASELINE, CHALLENGER = -1, 1
OUTCOME = ["y_true", "y_base", "y_pred"]
EXAMPLE = pl.col("example")


class _BySide(Segments):
    """Segments in which each side of each comparison is a group of its own."""

    @property
    def keys(self) -> list[str]:
        return [*super().keys, MODEL, SIDE]


@dataclass(frozen=True)
class Pairs:
    """The keys, the model, `y_true`, the baseline's `y_base`, `y_pred`, `matched` and the measures.

    `matched` says that the baseline has a row for the example. The baseline's own rows come once
    for each challenger, with `own` true and no `y_base`.
    """

    cells: Cells
    is_paired: bool

    @property
    def keys(self) -> list[str]:
        return [*self.cells.segments.keys, MODEL]

    def sides(self) -> pl.LazyFrame:
        """A row for each outcome and model that is compared on it, with its prediction `guess`."""
        frame = self.cells.frame.drop_nulls(OUTCOME if self.is_paired else ["y_true", "y_pred"])
        sizes = self.cells.sizes
        frame = frame.with_columns(square=sizes.get("_sq", sizes[""]))
        if not self.is_paired:
            side = pl.when("own").then(BASELINE).otherwise(CHALLENGER)
            return frame.with_columns(side.alias(SIDE), guess="y_pred")
        return pl.concat(
            frame.with_columns(pl.lit(side).alias(SIDE), guess=guess)
            for side, guess in ((BASELINE, "y_base"), (CHALLENGER, "y_pred"))
        )

    def cells_by_side(self) -> Cells:
        """Each model's own cells, on the examples that are compared."""
        segments = _BySide(*astuple(self.cells.segments))
        measures = pl.col("n", "weight", "weight_sq") if self.cells.weighted else pl.col("n")
        frame = self.sides().group_by(*segments.keys, "y_true", y_pred="guess").agg(measures.sum())
        return replace(self.cells, frame=frame.cache(), segments=segments)

    def totals(self, *, has_labels: bool) -> pl.LazyFrame:
        """By segment and challenger: the numbers of examples, and what McNemar's test reads."""
        n, sizes = pl.col("n"), self.cells.sizes
        true, base, predicted = map(pl.col, OUTCOME)
        paired = true.is_not_null() & base.is_not_null() & predicted.is_not_null()
        fixed = paired & (base != true) & (predicted == true) if has_labels else pl.lit(False)
        broken = paired & (base == true) & (predicted != true) if has_labels else pl.lit(False)
        is_counted = pl.lit(has_labels and self.is_paired)
        return self.cells.frame.group_by(self.keys).agg(
            n_paired=sum_where(paired, n),
            n_unpaired=sum_where(~pl.col("matched"), n) - sum_where(paired, n),
            n_fixed=pl.when(is_counted).then(sum_where(fixed, n)),
            n_broken=pl.when(is_counted).then(sum_where(broken, n)),
            fixed=sum_where(fixed, sizes[""]),
            broken=sum_where(broken, sizes[""]),
            changed_sq=sum_where(fixed | broken, sizes.get("_sq", n)),
        )


def count_pairs(rows: Rows, names: Mapping[str, str], baseline: Label) -> Pairs:
    """From rows with `model`, `y_true`, `y_pred` and, if they are to be paired, `example`."""
    for ours, name in names.items():
        if is_list(rows.dtypes[ours]):
            raise CmsqlError(
                "Column {name!r} holds lists. compare needs one label an example.", name=name
            )
    is_paired, dtype = "example" in rows.dtypes, rows.dtypes["model"]
    own = is_chosen(pl.col("model"), dtype, baseline, "baseline")
    if is_paired:
        summed = rows.sum(["model", *OUTCOME, "matched"], _beside_baseline(rows, own))
    else:
        no_base = pl.when(False).then("y_pred")
        summed = rows.sum(["model", "y_true", "y_pred"]).with_columns(y_base=no_base, matched=False)

    summed = refuse_absent(summed, pl.col("model"), own, "baseline", baseline)
    summed = summed.with_columns(own=own).rename({"model": MODEL}).cache()
    others = summed.filter(~pl.col("own"))
    copies = summed.filter("own").drop(MODEL).join(others.select(MODEL).unique(), how="cross")
    frame = pl.concat([others, copies], how="diagonal")
    if "y_pred" in names and is_text(rows.dtypes["y_pred"]):
        frame = frame.with_columns(pl.col(OUTCOME).cast(pl.String))
        frame = refuse_look_alikes(frame, names["y_true"], names["y_pred"])
    return Pairs(Cells(frame, rows.segments, rows.weighted, names), is_paired)


def with_classes(pairs: Pairs) -> Pairs:
    """With truth and predictions of one type."""
    frame = pairs.cells.frame.with_columns(pl.col(OUTCOME).cast(label_type(pairs.cells)))
    return replace(pairs, cells=replace(pairs.cells, frame=frame.cache()))


def with_booleans(pairs: Pairs, positive: Label | None) -> Pairs:
    """With booleans for labels."""
    names = dict(pairs.cells.names)
    if "y_pred" in names:
        names["y_base"] = names["y_pred"]
    frame = to_binary(pairs.cells.frame, names, positive)
    return replace(pairs, cells=replace(pairs.cells, frame=frame.cache()))


def _beside_baseline(rows: Rows, own: pl.Expr) -> pl.LazyFrame:
    on, same = [*rows.segments.row_keys, "example"], ["y_true", "weight", "n"]
    same = [
        name for name, used in zip(same, (True, rows.weighted, rows.counted), strict=True) if used
    ]
    # Waiting for the check keeps repeated ids from multiplying the rows of the join.
    checked = rows.frame.filter(own).join(_repeats(rows), on="example", how="anti")
    base = checked.select(*on, pl.col(same).name.prefix("base_"), y_base="y_pred", matched=True)
    agrees = unless(
        pl.any_horizontal(pl.col(name) != pl.col(f"base_{name}") for name in same),
        "Example '{example}' has a different true label, weight or count for two models. Check "
        "that the ids mean the same for each.",
        example=EXAMPLE,
    )
    joined = (
        rows.frame.filter(~own)
        .join(base, on=on, how="left", nulls_equal=True, build_side="force_right")
        .filter(agrees)
        .with_columns(
            pl.col("matched").fill_null(False),
            y_base=pl.when(pl.col("base_y_true").is_not_null()).then("y_base"),
        )
    )
    return pl.concat([joined, rows.frame.filter(own).with_columns(matched=False)], how="diagonal")


def _repeats(rows: Rows) -> pl.LazyFrame:
    """No rows, or an error. Sorting hashes finds the suspects far faster than grouping does."""
    keys, mark = [*rows.segments.row_keys, "model", "example"], pl.col("mark")
    has_id = unless(EXAMPLE.is_null(), "The example column has a null. Give each an id.")
    hashes = (pl.col(key).hash(seed) for seed, key in enumerate(keys))
    marked = rows.frame.filter(has_id).select(*keys, mark=reduce(xor, hashes))
    suspects = marked.select(mark).sort(mark).filter(mark == mark.shift())
    repeated = (
        marked.join(suspects, on="mark", how="semi").group_by(keys).len().filter(pl.col("len") > 1)
    )
    is_once = unless(
        EXAMPLE.is_not_null(),
        "Example '{example}' occurs more than once for a model. Give each example its own id, or "
        "add what tells them apart to `by`.",
        example=EXAMPLE,
    )
    return repeated.select(EXAMPLE).head(1).filter(is_once)
