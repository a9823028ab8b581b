"""The catalogue as a table, for `list_metrics` in every door."""

from typing import NamedTuple

from cmsql.catalogue.registry import SHELVES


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
        for kind, shelf in SHELVES.items()
        for metric in shelf.metrics
    ]
