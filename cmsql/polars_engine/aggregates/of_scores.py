"""Single score metrics: aggregate expressions for `agg`, `select` and `over`."""

import polars as pl

from cmsql.catalogue import ScoreMetric
from cmsql.guards import unless
from cmsql.messages.scores import NOT_PROBABILITIES
from cmsql.options import Label
from cmsql.polars_engine.aggregates.of_labels import Column, typed
from cmsql.polars_engine.read.labels import clean_label, is_positive
from cmsql.polars_engine.read.rows import checked_weight, number
from cmsql.polars_engine.render import render, summarize
from cmsql.polars_engine.scores.ranks import new_ordering, rank_rows
from cmsql.request.score_outputs import Request
from cmsql.request.settings import Settings, check_parameters


class SingleScoreMetric:
    """A metric of scores as a polars expression over rows."""

    def __init__(self, metric: ScoreMetric, name: str) -> None:
        self.request = Request(name, metric)
        self.__name__ = name
        self.__doc__ = metric.help

    def __repr__(self) -> str:
        return f"<cmsql score metric {self.__name__}>"

    def __call__(
        self,
        y_true: Column = "y_true",
        score: Column = "score",
        *,
        positive: Label | None = None,
        weight: Column | None = None,
        **parameters: float,
    ) -> pl.Expr:
        """Aggregate rows. Rows with a null or NaN are left out; an undefined value is null."""
        metric = self.request.metric
        check_parameters(parameters, [metric])
        settings = Settings(tuple(parameters.items()))

        def build(columns: list[tuple[pl.Expr, pl.DataType, str]]) -> pl.Expr:
            actual = is_positive(clean_label(*columns[0]), *columns[0][1:], positive)
            scores = number(*columns[1])
            weights = None if weight is None else checked_weight(*columns[2])
            counts = (
                scores.is_not_null() if weights is None else scores.is_not_null() & (weights > 0)
            )
            compute = self._from_ranks if metric.reads == "ranks" else self._mean
            return compute(pl.when(counts).then(actual), scores, weights, settings)

        given = [y_true, score] if weight is None else [y_true, score, weight]
        return typed(given, build).alias(self.__name__)

    def _from_ranks(
        self, actual: pl.Expr, score: pl.Expr, weight: pl.Expr | None, settings: Settings
    ) -> pl.Expr:
        value = {"value": self.request.value(settings)}

        # Within an aggregate polars would sort again for each use, so the groups become a table.
        def of_groups(listed: pl.Series) -> pl.Series:
            lists = listed.struct.unnest().with_row_index("group").cast({"group": pl.UInt32})
            rows = lists.lazy().explode(lists.columns[1:]).drop_nulls()
            with new_ordering() as ordering:
                ordering.add(rows, lists.select("group"), is_alone=True)
                ranks = rank_rows(ordering, weight is not None, value)
                every_group = pl.concat([lists.lazy().select("group"), ranks], how="diagonal")
                return summarize(every_group, value, ["group"]).sort("group").collect()["value"]

        kept = {"score": score, "y_true": actual} | ({} if weight is None else {"weight": weight})
        lists = pl.struct(each.implode().alias(name) for name, each in kept.items())
        return lists.map_batches(of_groups, pl.Float64, is_elementwise=True)

    def _mean(
        self, actual: pl.Expr, score: pl.Expr, weight: pl.Expr | None, settings: Settings
    ) -> pl.Expr:
        columns = {"actual": actual, "forecast": score}
        value = render(self.request.formula(settings), lambda name: columns[name].cast(pl.Float64))
        size = pl.when(actual.is_not_null()).then(1.0 if weight is None else weight)
        are_probabilities = unless(
            (actual.is_not_null() & value.is_null()).any(), NOT_PROBABILITIES, name=self.__name__
        )
        return pl.when(are_probabilities).then((size * value).sum() / size.sum().replace(0.0, None))
