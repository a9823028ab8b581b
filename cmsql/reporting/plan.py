"""What a report is about: the options as given, and the rest inferred from the columns."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from cmsql.catalogue.registry import SHELVES, Metric, ScoreMetric
from cmsql.errors import CmsqlError, unknown
from cmsql.gate.rule_file import with_rule_file
from cmsql.options import DEFAULT_CONFIDENCE, Options
from cmsql.polars_engine.counts.cells import DEFAULT_THRESHOLD
from cmsql.polars_engine.read.labels import is_text
from cmsql.polars_engine.read.rows import Renamed, named
from cmsql.polars_engine.read.segments import slice_sets
from cmsql.request.names import SEE_CATALOGUE, chosen, overall_names
from cmsql.request.tasks import facts_of
from cmsql.signatures import listed
from cmsql.sources import Source
from cmsql.sources.arguments import plain_call
from cmsql.sources.preview import opened
from cmsql.sources.shaping import Shaped

SAMPLE_ROWS = 10_000
# Limits on what is sliced by unasked: columns, the values of one, and their combinations.
MAX_COLUMNS, MAX_VALUES, MAX_COMBINATIONS = 6, 60, 100_000
MAX_NUMBER_COLUMNS = 3
EXAMPLE_NAMES = ("example", "example_id", "id")
# Columns that describe the prediction or the row, not the example.
NO_FEATURE = re.compile(r"(?i)(.*[_ ])?(id|row|index|weight|sq|score|logit|prob\w*|pred\w*|true)|n")
# The other columns of the results that a report is made of, and what polars takes for a pattern.
TAKEN = re.compile(
    r"(?i)n|y_true|y_pred|weight|label|support|share|threshold|metric|value|delta|rule|passed|reason"
    r"|overall|significant|condition|verdict|baseline_value|mean_score|positive_rate"
    r"|[np]_.*|.*_(low|high|sq)|\*|\^.*\$"
)
OPENING = ("where", "encoding", "csv_options", "storage_options")
READING = ("y_true", "weight", "count", "date_format", *OPENING)
MEASURING = ("beta", "params", "zero_division", "interval_method")


@dataclass(frozen=True)
class Plan:
    source: Source
    name: str | None
    """What the source's files are called."""
    options: Mapping[str, Any]
    model: str | None
    by: list[Any]
    """The model column and `by`, for calls on the source: different groups are never pooled."""
    slices: list[list[str]]
    searched: list[str]
    date: str | None
    score: str | Sequence[str] | None
    label: str | None
    example: str | None
    prediction: dict[str, Any]
    """The options that say where predictions come from."""
    unused: list[str]

    @classmethod
    def of(cls, source: Source, given: Mapping[str, Any]) -> "Plan":
        name, options = _name(source), with_rule_file(given)
        source, plain = plain_call("report", source, Options(**options, given=options))
        options = dict(plain.given)  # A rule file may derive columns too.
        source, rows = opened(source, plain)
        schema = rows.collect_schema()

        # A text file's headers match in any case, so a column may be named in two spellings.
        spelt = {name.lower(): name for name in schema} | {name: name for name in schema}

        def column(option: str, *usual: str) -> Any:
            return options.get(option) or next(filter(None, map(spelt.get, usual)), None)

        has_scores = "score" in spelt and schema[spelt["score"]].is_numeric()
        model, score = column("model", "model"), column("score", *["score"] * has_scores)
        label, example = column("label", "label"), column("example", *EXAMPLE_NAMES)
        y_pred, threshold = column("y_pred", "y_pred"), options.get("threshold")
        prediction: dict[str, Any] = {"y_pred": y_pred or "y_pred"}
        if threshold is not None or (score and not y_pred):
            cut = DEFAULT_THRESHOLD if threshold is None else threshold
            prediction = {"score": score or "score", "threshold": cut}
        if options.get("baseline") is not None and not model:
            raise CmsqlError("baseline needs `model`, the column that names each row's model.")
        groups = list(dict.fromkeys([*filter(None, [model]), *_names(options.get("by"))]))
        roles = [options.get("y_true", "y_true"), y_pred, *_names(score), *groups]
        roles += [options.get("weight"), options.get("count"), example]
        sample = rows.head(SAMPLE_ROWS).collect()
        if label and not options.get("label"):
            ids = {spelt.get(name, name) for name in (*groups, example)}
            is_long = example and label not in roles and _is_long_form(sample, roles[0], ids)
            label = label if is_long else None

        taken = {name.lower() for name in (*roles, label, options.get("date")) if name}
        free = [name for name in schema if name.lower() not in taken]
        date = column("date", *(name for name in free if schema[name] in (pl.Date, pl.Datetime)))
        free = [name for name in free if name != date]
        within = (
            [n for n in names if n not in groups] for names in slice_sets(options.get("slices"))
        )
        slices = [list(names) for names in slice_sets(list(within)) if names]
        searched = list(dict.fromkeys(name for names in slices for name in names))
        if options.get("slices") is None:
            categories, numbers = _features(rows, sample, free)
            slices, searched = [[name] for name in categories], [*categories, *numbers]
        used = {*searched}
        if options.get("columns") is not None:
            searched = _names(options.get("columns"))
        unused = [name for name in free if name not in (*used, *searched, "weight_sq")]
        by = [key if key == model else _as_key(key) for key in groups]
        return cls(
            *(source, name, options, model, by, slices, searched),
            *(date, score, label, example, prediction),
            unused if options.get("slices") is None else [],
        )

    @property
    def groups(self) -> list[str]:
        """What results call the columns of `by`."""
        return [key.name if isinstance(key, Renamed) else key for key in self.by]

    @property
    def sliced(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.slices for name in names))

    @property
    def asked(self) -> list[str]:
        """The metrics that the user named."""
        names = list(dict.fromkeys(chosen(self.options.get("metrics"), (), ["all"])))
        if "all" in names:
            raise CmsqlError("A report has no room for all metrics. Name those that matter.")
        return names

    @property
    def asked_of_scores(self) -> list[str]:
        return [name for name in self.asked if isinstance(facts(name), ScoreMetric)]

    @property
    def asked_of_counts(self) -> list[str]:
        return [name for name in self.asked if name not in self.asked_of_scores]

    @property
    def confidence(self) -> float:
        given = self.options.get("confidence")
        return DEFAULT_CONFIDENCE if given is None else given

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these options that the user gave."""
        return {name: value for name in names if (value := self.options.get(name)) is not None}

    @property
    def reading(self) -> dict[str, Any]:
        """The options for a call that reads the source's rows."""
        return self.given(*READING)

    @property
    def measuring(self) -> dict[str, Any]:
        return {**self.given(*MEASURING), "confidence": self.confidence}


def facts(name: str) -> Metric[Any]:
    """The catalogue's entry for a metric that a report shows."""
    if (found := facts_of(name)) is None:
        known = [*(each for shelf in SHELVES.values() for each in shelf.by_name), *overall_names()]
        raise unknown("metric", name, known, see=SEE_CATALOGUE)
    return found


def _names(given: Any) -> list[str]:
    names = listed(given)
    if not all(isinstance(name, str) for name in names):
        raise CmsqlError("A report takes names of columns. Add an expression to the source first.")
    return names


def _name(source: Source) -> str | None:
    """Only the files' own names: a page gets passed on, and a path or URL can hold secrets."""
    source = source.source if isinstance(source, Shaped) else source
    paths: Iterable[Any] = source if isinstance(source, list | tuple) else [source]
    names = [
        re.split(r"[/\\@]", re.sub(r"(://.*?)[?#].*", r"\1", os.fspath(path)).rstrip("/\\"))[-1]
        for path in paths
        if isinstance(path, str | os.PathLike)
    ]
    return f"{names[0]} and {len(names) - 1} more" if len(names) > 1 else next(iter(names), None)


def are_flags(labels: pl.Series) -> bool:
    is_number = labels.dtype.is_numeric() or labels.dtype == pl.Boolean
    return is_number and labels.cast(pl.Float64).drop_nans().drop_nulls().is_in([0.0, 1.0]).all()


def _is_long_form(sample: pl.DataFrame, y_true: str, ids: Iterable[str]) -> bool:
    """A column called label proves nothing: an example also has several rows, of 0s and 1s."""
    return sample.select(map(named, ids)).is_duplicated().any() and are_flags(sample[y_true])


def _features(
    rows: pl.LazyFrame, sample: pl.DataFrame, free: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Of the `free` columns: the categories to slice by, and the numbers to search as well."""
    features = [name for name in free if not (NO_FEATURE.fullmatch(name) or _is_ours(name))]
    categories = _categories(rows, sample.select(map(named, features)))
    numbers = [name for name in features if name not in categories and _is_amount(sample[name])]
    return categories, numbers[:MAX_NUMBER_COLUMNS]


def _is_ours(name: str) -> bool:
    """Whether a key of this name could meet a column of a result."""
    name = name.lower()
    return name in ("slice", "period", "n_missing") or facts_of(name) is not None


def _as_key(name: str) -> str | Renamed:
    """A space, which a page does not show, keeps a name from meeting ours or being a pattern."""
    is_unsafe = _is_ours(name) or TAKEN.fullmatch(name)
    return Renamed(name, f"{name} ") if is_unsafe else name


def _categories(rows: pl.LazyFrame, sample: pl.DataFrame) -> list[str]:
    """The columns with few values, in the sample first so that most of the others go unread."""
    limit = min(MAX_VALUES, len(sample) // 5)
    likely = [
        values.name
        for values in sample
        if is_text(values.dtype) or values.dtype.is_integer() or values.dtype == pl.Boolean
        if values.n_unique() <= limit
    ]
    if not likely:
        return []
    counts = rows.select(named(name).to_physical().approx_n_unique() for name in likely).collect()
    chosen: Sequence[str] = []
    combinations = 1
    for name, count in counts.row(0, named=True).items():
        if 1 < count <= MAX_VALUES and combinations * count <= MAX_COMBINATIONS:
            chosen, combinations = [*chosen, name], combinations * count
    return list(chosen[:MAX_COLUMNS])


def _is_amount(values: pl.Series) -> bool:
    """Numbers from 0 to 1 are more likely a model's scores, and of course it errs near the cut."""
    return values.dtype.is_numeric() and not values.drop_nulls().is_between(0, 1.001).all()
