"""What the columns that nobody named may be for, judged by their names and first rows."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from cmsql.polars_engine.read.labels import is_text
from cmsql.polars_engine.read.rows import named
from cmsql.polars_engine.read.vectors import score_type
from cmsql.request.tasks import facts_of

SAMPLE_ROWS = 10_000
# Limits on what is sliced by unasked: columns, the values of one, and their combinations.
MAX_COLUMNS, MAX_VALUES, MAX_COMBINATIONS = 6, 60, 100_000
MAX_NUMBER_COLUMNS = 3
EXAMPLE_NAMES = ("example", "example_id", "id")
ID = re.compile(r"(?i:(.*[_ .])?id)|.*[a-z]I[dD]")
# Columns that describe the prediction or the row, not the example.
NO_FEATURE = re.compile(r"(?i)(.*[_ ])?(row|index|weight|sq|score|logit|prob\w*|pred\w*|true)|n")
# The other columns of the results that a report is made of, and what polars takes for a pattern.
TAKEN = re.compile(
    r"(?i)n|y_true|y_pred|weight|label|support|share|threshold|metric|value|delta.*|rule|passed"
    r"|reason|overall|significant|condition|verdict|baseline_.*|mean_score|positive_rate|top|mix"
    r"|rate|contribution|unanswered|[np]_.*|.*_(low|high|sq)|\*|\^.*\$"
)


def key_name(name: str) -> str:
    """A space, which a page does not show, keeps a name from meeting ours or being a pattern."""
    return f"{name} " if _is_ours(name) or TAKEN.fullmatch(name) else name


def _is_ours(name: str) -> bool:
    name = name.lower()
    return name in ("slice", "period", "n_missing", "made_with") or bool(facts_of(name))


def are_flags(labels: pl.Series) -> bool:
    if is_text(labels.dtype):
        spelt = labels.drop_nulls().unique().cast(pl.String).str.to_lowercase()
        return spelt.is_in(["0", "1", "true", "false"]).all()
    is_number = labels.dtype.is_numeric() or labels.dtype == pl.Boolean
    return is_number and labels.cast(pl.Float64).drop_nans().drop_nulls().is_in([0.0, 1.0]).all()


def are_scores(values: pl.Series) -> bool:
    """Whether a column has fractions, or lists of them, which labels are not."""
    if values.dtype == pl.Struct:
        return score_type(values.dtype) is not None
    items = values.explode(empty_as_null=False) if values.dtype.is_nested() else values
    return items.dtype.is_float() and (items.drop_nans() % 1 != 0).any()


def class_count(scores: pl.Series) -> int:
    """How many classes a column has scores for. One of plain numbers has 1."""
    if scores.dtype == pl.Struct:
        sizes = scores.struct["size"].fill_null(scores.struct["values"].list.len())
    elif scores.dtype.is_nested():
        sizes = scores.cast(pl.List(pl.Float64)).list.len()
    else:
        return 1
    return int(next(iter(sizes.drop_nulls()), 1))


def repeats(rows: pl.LazyFrame, name: str, within: Iterable[str]) -> bool:
    """Whether an id occurs twice beside the same values of the columns `within`."""
    ids = pl.struct(map(named, dict.fromkeys([name, *within]))).hash()
    known = rows.filter(named(name).is_not_null())
    return bool(known.select(ids.n_unique() < pl.len()).collect().item())


def features(sample: pl.DataFrame, free: Sequence[str]) -> tuple[list[str], list[str]]:
    """Of the `free` columns: those that may be categories, and numbers to search as well."""
    names = [n for n in free if not (NO_FEATURE.fullmatch(n) or ID.fullmatch(n) or _is_ours(n))]
    if "mean_brier" in sample:  # Stored score counts: their means are of the scores.
        names = [name for name in names if not name.startswith("mean_")]
    limit = min(MAX_VALUES, len(sample) // 5)
    likely = [
        name
        for name in names
        if is_text(dtype := sample[name].dtype) or dtype.is_integer() or dtype == pl.Boolean
        if sample[name].n_unique() <= limit
    ]
    numbers = [name for name in names if name not in likely and _is_amount(sample[name])]
    return likely, numbers[:MAX_NUMBER_COLUMNS]


def _is_amount(values: pl.Series) -> bool:
    """Numbers from 0 to 1 are more likely a model's scores, and of course it errs near the cut."""
    return values.dtype.is_numeric() and not values.drop_nulls().is_between(0, 1.001).all()


def categories(rows: pl.LazyFrame, likely: Sequence[str]) -> list[str]:
    """Those of the `likely` columns that have few values in all rows."""
    if not likely:
        return []
    counts = rows.select(named(name).to_physical().approx_n_unique() for name in likely).collect()
    chosen: Sequence[str] = []
    combinations = 1
    for name, count in counts.row(0, named=True).items():
        if 1 < count <= MAX_VALUES and combinations * count <= MAX_COMBINATIONS:
            chosen, combinations = [*chosen, name], combinations * count
    return list(chosen[:MAX_COLUMNS])
