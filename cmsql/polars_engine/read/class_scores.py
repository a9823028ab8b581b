"""A score for each class: in several columns, or in one column of lists or vectors."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from cmsql.errors import CmsqlError
from cmsql.guards import unless
from cmsql.messages import shapes as say
from cmsql.messages.labels import LISTS_ARE_NOT_BINARY
from cmsql.messages.scores import (
    CLASS_WITHOUT_SCORE,
    SCORES_AND_LABELS_DIFFER,
    SCORES_IN_OTHER_ORDER,
)
from cmsql.options import Label, Options
from cmsql.polars_engine.read.labels import as_labels, is_list, is_text, plain_type
from cmsql.polars_engine.read.rows import Rows, float_type, read_rows
from cmsql.polars_engine.read.vectors import names_classes
from cmsql.request.score_outputs import NUMBER_IN_NAME
from cmsql.signatures import listed
from cmsql.sources import Source

SCORES, TRUTH = pl.col("scores"), pl.col("y_true")


def has_class_scores(options: Options) -> bool:
    """Whether `score` is several columns, or one whose `labels` are not those of a binary task."""
    columns = len(listed(options.score))
    return columns > 1 or (columns == 1 and names_classes(options))


def scores_each_class(options: Options) -> bool:
    """Whether a call reads every class's score. Of a list, `positive` picks one."""
    if options.models or len(listed(options.score)) == 1:
        return names_classes(options) and options.positive is None
    return has_class_scores(options)


def read_class_scores(
    source: Source,
    options: Options,
    *,
    ids: Mapping[str, str] | None = None,
    stored: Sequence[str] = (),
    notes: Sequence[str] = (),
    decides: bool = False,
) -> tuple[Rows, pl.Series]:
    """Rows with `y_true` and the list `scores`, and the classes of those.

    The scores are also `score_0`, `score_1` and so on, and all null if one is missing. `top` is the
    first place of the highest. There are no classes if lists come without `labels`: their places
    are then the labels. If only the highest class `decides`, the scores can come from Spark.
    """
    columns, labels = listed(options.score), listed(options.labels) or None
    numbers = {f"score_{at}": name for at, name in enumerate(columns) if len(columns) != 1}
    rows = read_rows(
        source,
        options,
        labels={"y_true": options.y_true},
        numbers=numbers,
        lists={"scores": columns[0]} if len(columns) == 1 else {},
        ids=ids,
        stored=stored,
        notes=notes,
        decides=decides,
    )
    dtype = plain_type(rows.dtypes["y_true"])
    if is_list(dtype):
        raise CmsqlError(LISTS_ARE_NOT_BINARY, name=options.y_true)
    if dtype == pl.Null:
        dtype = pl.Int64() if labels is None and not numbers else pl.String()
    frame, size = rows.frame.with_columns(TRUTH.cast(dtype)), SCORES.list.len()
    if len(columns) != 1:
        classes = classes_of(columns, labels, dtype)
        types = {rows.dtypes[ours] for ours in numbers}
        item = types.pop() if len(types) == 1 else pl.Float64()
        is_complete = pl.all_horizontal(pl.col(*numbers).is_not_null())
        frame = frame.with_columns(
            pl.when(is_complete).then(pl.col(*numbers).cast(float_type(item)))
        )
        frame = frame.with_columns(
            scores=pl.when(is_complete).then(pl.concat_list(*numbers)),
            top=pl.max_horizontal(*numbers),
        )
        # Ten times as fast as looking through the list.
        tops = (pl.when(pl.col(name) == pl.col("top")).then(at) for at, name in enumerate(numbers))
        frame = frame.with_columns(top=pl.min_horizontal(tops))
    else:
        classes = pl.Series(dtype=dtype) if labels is None else as_labels(labels, dtype)
        item, values = rows.dtypes["scores"], {"name": columns[0], "size": size}
        if labels is None:
            fits = unless(
                size.is_not_null() & is_text(dtype), say.SCORE_LIST_NEEDS_LABELS, **values
            )
        else:
            fits = unless(
                size != len(classes), say.SCORE_LIST_LENGTH, classes=len(classes), **values
            )
        each = {f"score_{at}": SCORES.list.get(at, null_on_oob=True) for at in range(len(classes))}
        frame = frame.filter(fits).with_columns(**each, top=SCORES.list.arg_max())
    place = TRUTH.cast(pl.Float64, strict=False)
    is_stray = ~TRUTH.is_in(classes.implode()) if len(classes) else (place < 0) | (place >= size)
    frame = frame.filter(unless(is_stray, CLASS_WITHOUT_SCORE, name=options.y_true, label=TRUTH))
    dtypes = {**rows.dtypes, "scores": item}
    return replace(rows, frame=frame, dtypes=dtypes), classes


def highest_class(classes: pl.Series) -> pl.Expr:
    """The class with the highest of `scores`. Of several, it is the first."""
    return pl.lit(classes).gather("top") if len(classes) else pl.col("top").cast(classes.dtype)


def once_for_each_class(rows: pl.LazyFrame, classes: pl.Series) -> pl.LazyFrame:
    """Each row of `read_class_scores` with each class's `position`, `label` and `score`."""
    names = [f"score_{at}" for at in range(len(classes))]
    rows = rows.drop("scores", "top")
    tasks = [pl.Series("position", range(len(classes)), pl.Int32), classes.alias("label")]

    # Stacking a batch copies nothing, where exploding its lists copies every column.
    def stacked(batch: pl.DataFrame) -> pl.DataFrame:
        shared = [column for column in batch if column.name not in names]
        return pl.concat(
            pl.DataFrame([*shared, batch[name].alias("score")]).hstack(
                [each.new_from_index(at, len(batch)) for each in tasks]
            )
            for at, name in enumerate(names)
        )

    schema = stacked(pl.DataFrame(schema=rows.collect_schema())).schema
    return rows.map_batches(stacked, schema=schema, streamable=True, projection_pushdown=False)


def classes_of(
    columns: Sequence[str], labels: Sequence[Label] | None, dtype: pl.DataType
) -> pl.Series:
    """The class of each score column: the labels, else their names or the numbers that those end
    in, else 0, 1, 2 and so on."""
    if labels is None:
        numbers = [_number_in(name) for name in columns]
        are_numbered = len(set(numbers) - {""}) == len(columns)
        labels = columns if dtype == pl.String else numbers if are_numbered else range(len(columns))
    if len(labels) != len(columns) or len(columns) < 2:
        raise CmsqlError(SCORES_AND_LABELS_DIFFER, columns=len(columns), labels=len(labels))
    are_named = all(any(_names_class(name, label) for name in columns) for label in labels)
    if are_named and not all(map(_names_class, columns, labels)):
        listed = {"columns": ", ".join(columns), "labels": ", ".join(map(str, labels))}
        raise CmsqlError(SCORES_IN_OTHER_ORDER, **listed)
    return as_labels(labels, dtype)


def _number_in(name: str) -> str:
    found = re.search(NUMBER_IN_NAME, name.lower())
    return found[1].lstrip("_") if found else ""


def _names_class(name: str, label: Label) -> bool:
    whole, ending = (re.sub(r"\W", "_", f"_{text}".lower()) for text in (name, label))
    return _number_in(name) == str(label).lower() or whole.endswith(ending)
