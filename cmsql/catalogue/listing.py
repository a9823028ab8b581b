"""The catalogue as a table, for `list_metrics` in every door."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cmsql.catalogue.missing import MISSING_RATE
from cmsql.catalogue.registry import SHELVES, Metric


class Listed(NamedTuple):
    name: str
    kind: str
    aliases: list[str]
    min: float | None
    max: float | None
    better: str | None
    parameters: list[str]
    has_interval: bool
    help: str


def listing() -> list[Listed]:
    kinds: dict[str, Sequence[Metric[Any]]] = {kind: each.metrics for kind, each in SHELVES.items()}
    kinds["rows"] = [MISSING_RATE]
    return [
        Listed(
            name=metric.name,
            kind=kind,
            aliases=list(metric.aliases),
            min=metric.limits[0].value,
            max=metric.limits[1].value,
            better=metric.better,
            parameters=list(metric.parameters),
            has_interval=metric.has_interval,
            help=metric.help,
        )
        for kind, metrics in kinds.items()
        for metric in metrics
    ]
