"""What task a call is about, and which table function computes a metric for it."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from cmsql.catalogue import BINARY, CLASS, MATRIX, SCORE
from cmsql.catalogue.averages import AVERAGES
from cmsql.catalogue.missing import MISSING_RATE
from cmsql.catalogue.registry import SHELVES, Metric, ScoreMetric
from cmsql.errors import CmsqlError, unknown
from cmsql.messages import names as say
from cmsql.options import Options
from cmsql.request.names import SEE_CATALOGUE, Asked, chosen
from cmsql.signatures import listed

Task = Literal["binary", "multiclass", "multilabel"]
Function = Literal[
    "metrics", "class_metrics", "overall_metrics", "score_metrics", "class_score_metrics"
]

SCORE_AVERAGES = ("macro", "weighted", "micro", "hand_till")


def predicts_from_score(options: Options) -> bool:
    """Whether a call's predicted labels are made from its scores."""
    return options.y_pred is None and not options.given.keys().isdisjoint({"score", "threshold"})


def says_binary(options: Options) -> bool:
    """Whether a call's options make each row one label against the rest."""
    has_one_score = len(listed(options.score)) == 1 and (options.label or options.labels is None)
    is_cut = options.threshold is not None or (predicts_from_score(options) and has_one_score)
    return options.positive is not None or bool(is_cut)


def task_of(
    options: Options, names: Iterable[str] = (), *, lists: bool = False, flags: bool | None = None
) -> Task:
    """The task of predicted labels, by the call's options and the metrics that it names.

    A caller that has seen the labels says whether they are `lists`, or `flags`: all 0 or 1.
    """
    if options.label is not None or lists:
        return "multilabel"
    if options.per_class:
        return "multiclass"
    if says_binary(options):
        return "binary"
    of_counts = [name for name in names if not is_of_scores(name) and name != MISSING_RATE.name]
    if flags is None:
        is_binary = any(name in BINARY.by_name and name not in MATRIX.by_name for name in of_counts)
    else:
        is_binary = flags and options.labels is None and set(of_counts) <= set(BINARY.by_name)
    return "binary" if is_binary else "multiclass"


def score_task(options: Options) -> Task:
    """The task of scores. In long form, `example` says that each example has one true class."""
    if options.label is not None:
        return "multilabel" if options.example is None else "multiclass"
    has_one_class = options.labels is None or options.positive is not None
    return "binary" if len(listed(options.score)) <= 1 and has_one_class else "multiclass"


def facts_of(name: str) -> Metric[Any] | None:
    """The catalogue's entry for a metric, or for the one that `name` averages."""
    if name == MISSING_RATE.name:
        return MISSING_RATE
    for average in ("", *AVERAGES, *SCORE_AVERAGES):
        candidate = name.removesuffix(f"_{average}")
        for shelf in SHELVES.values():
            if candidate in shelf.by_name:
                return shelf.by_name[candidate]
    return None


def score_names() -> list[str]:
    """Every name of a metric of scores, with and without an average."""
    endings = ["", *(f"_{average}" for average in SCORE_AVERAGES)]
    return [name + ending for name in SCORE.by_name for ending in endings]


def is_of_scores(name: str) -> bool:
    return isinstance(facts_of(name), ScoreMetric)


def needs_examples(name: str) -> bool:
    """Whether a metric of scores reads each example's classes together, not each class alone."""
    return not name.endswith(("_macro", "_micro", "_weighted"))


def function_of(
    name: str, task: Task, *, per_class: bool = False, others: Sequence[str] = ()
) -> Function:
    """The function that computes a metric. `task` settles a name such as `mcc`, which fits any.

    `others` are the further names that the caller knows, to suggest for a misspelt one.
    """
    if (facts := facts_of(name)) is None:
        known = [*(each for shelf in SHELVES.values() for each in shelf.by_name), *others]
        raise unknown("metric", name, [*known, MISSING_RATE.name], see=SEE_CATALOGUE)
    if isinstance(facts, ScoreMetric):
        return "class_score_metrics" if per_class and name in facts.names else "score_metrics"
    if per_class and name in CLASS.by_name:
        return "class_metrics"
    if name in MATRIX.by_name and name not in BINARY.by_name:
        return "overall_metrics"
    if name in MATRIX.by_name or facts is MISSING_RATE:
        return "metrics" if task == "binary" else "overall_metrics"
    if name in BINARY.by_name:
        return "class_metrics" if per_class else "metrics"
    return "overall_metrics"


def by_function(
    names: Iterable[str], task: Task, *, others: Sequence[str] = ()
) -> dict[Function, list[str]]:
    """`names` in their order, under each function that computes some of them."""
    sorted_out: dict[Function, list[str]] = {}
    for name in names:
        sorted_out.setdefault(function_of(name, task, others=others), []).append(name)
    return sorted_out


def names_of(asked: Asked, default: Sequence[str]) -> list[str]:
    """The distinct names asked for, where `all` is every binary metric."""
    names = list(dict.fromkeys(chosen(asked, default, [each.name for each in BINARY.metrics])))
    if not names:
        raise CmsqlError(say.NO_METRICS)
    return names
