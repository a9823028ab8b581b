"""From the results on many samples to a table of coverage and width."""

from collections.abc import Iterable, Iterator, Mapping

import polars as pl

SAMPLES = 2000


def covered(found: pl.DataFrame, truth: Mapping[str, float]) -> pl.DataFrame:
    """A row for each metric of one setting. `found` has a row for each sample.

    `spread` is the width of the middle 95% of the samples' values: what an interval would need if
    it knew the population. Samples without a value do not count, and a missing interval is a miss.
    """
    rows = []
    for name, value in truth.items():
        low, high, own = pl.col(f"{name}_low"), pl.col(f"{name}_high"), pl.col(name)
        figures = found.drop_nulls(name).select(
            metric=pl.lit(name),
            coverage=pl.lit(value).is_between(low, high).fill_null(False).mean(),
            width=(high - low).mean(),
            spread=own.quantile(0.975) - own.quantile(0.025),
        )
        rows.append(figures)
    return pl.concat(rows)


def table(studies: Iterable[tuple[str, Iterable[pl.DataFrame]]]) -> Iterator[str]:
    """Markdown with a row for each study and metric, over the study's settings."""
    yield "| Samples | Metric | Mean | Lowest | Width | Spread |\n|---|---|--:|--:|--:|--:|"
    for title, settings in studies:
        figures = pl.concat(settings).group_by("metric", maintain_order=True)
        rows = figures.agg(pl.all().mean(), lowest=pl.col("coverage").min()).rows()
        for name, mean, width, spread, lowest in rows:
            yield f"| {title} | `{name}` | {mean:.1%} | {lowest:.1%} | {width:.3f} | {spread:.3f} |"
