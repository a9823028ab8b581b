"""The columns that say what a row stands for, with and without weights."""

import polars as pl


class WithMeasures:
    """A table whose rows each stand for `n` examples.

    With weights, `weight` and `weight_sq` are the sums over those examples, and null where the
    weight is missing.
    """

    weighted: bool

    @property
    def measures(self) -> list[str]:
        return ["n", "weight", "weight_sq"] if self.weighted else ["n"]

    @property
    def sizes(self) -> dict[str, pl.Expr]:
        """What counts are sums of, by the suffix that they get: `tp`, and with weights `tp_sq`."""
        if self.weighted:
            return {"": pl.col("weight"), "_sq": pl.col("weight_sq")}
        return {"": pl.col("n")}

    @property
    def weights(self) -> tuple[pl.Expr, pl.Expr]:
        """A row's weight and squared weight, which without weights are its count."""
        sizes = self.sizes
        return sizes[""].cast(pl.Float64), sizes.get("_sq", sizes[""]).cast(pl.Float64)
