"""Rules such as `recall >= 0.8`: what each one reads, and when it holds."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import polars as pl

from cmsql.catalogue.missing import MISSING_RATE
from cmsql.catalogue.registry import SHELVES, Metric
from cmsql.errors import CmsqlError, unknown
from cmsql.formula import column
from cmsql.polars_engine.render import render
from cmsql.request.names import SEE_CATALOGUE
from cmsql.request.tasks import facts_of

MISSING = ("n_missing", MISSING_RATE.name)
SIZES = ("n", *MISSING)
PAIR_SIZES = ("n_paired", "n_unpaired", "n_fixed", "n_broken")
# 0.80 - 0.79 is a little over 0.01 in floats. This close to its limit, a value is on it.
TIE = 1e-13
_RULE = re.compile(
    r"(?P<name>\w+)\s*(?P<relation>[<>=]=?)\s*"
    r"(?P<number>[+-]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?)\s*(?P<percent>%?)",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?P<metric>\w+?)(?P<drop>_drop)?(?P<end>_low|_high)?")
_OTHER_END = {"": "", "_low": "_high", "_high": "_low"}


@dataclass(frozen=True)
class Rule:
    text: str
    subject: str
    """A metric's name, or a size such as `n`."""
    is_drop: bool
    end: str
    """`_low` or `_high` for an end of the interval."""
    relation: str
    limit: float

    @classmethod
    def parse(cls, given: str) -> "Rule":
        """
        >>> rule = Rule.parse("f1_macro_drop_high<=2%")
        >>> rule.text, rule.subject, rule.is_drop, rule.end, rule.limit
        ('f1_macro_drop_high <= 2%', 'f1_macro', True, '_high', 0.02)
        """
        found = _RULE.fullmatch(given.strip()) if isinstance(given, str) else None
        if not found:
            raise CmsqlError(
                "Cannot read the rule {given!r}. Write a name, one of >= > <= < == and a number, "
                "such as 'recall >= 0.8'. In a shell, put it in quotes.",
                given=given,
            )
        name, relation, number, percent = found.groups()
        # A metric of the user's own may be called anything.
        parts = None if facts_of(name) else _NAME.fullmatch(name)
        subject, drop, end = parts.groups("") if parts else (name, "", "")
        limit = float(Decimal(number) / (100 if percent else 1))
        rule = cls(
            f"{name} {relation} {number}{percent}", subject, bool(drop), end, relation, limit
        )
        rule._check()
        return rule

    @property
    def is_size(self) -> bool:
        return self.subject in (*SIZES, *PAIR_SIZES, "support")

    @property
    def is_comparison(self) -> bool:
        return self.is_drop or self.subject in PAIR_SIZES

    @property
    def value(self) -> pl.Expr:
        """What is held against the limit, from the table that has it."""
        if self.subject == MISSING_RATE.name:
            rate = MISSING_RATE((column("n"), column("n_missing")))
            return render(rate, lambda name: pl.col(name).cast(pl.Float64))
        if not self.is_drop:
            return pl.col(self.subject + self.end).cast(pl.Float64)
        if self._facts().better == "lower":
            return pl.col(f"delta{self.end}")
        return -pl.col(f"delta{_OTHER_END[self.end]}").replace(0.0, -0.0)  # No drop is 0, not -0.

    @property
    def value_if_wrong(self) -> pl.Expr:
        """A drop with unanswered examples counted as wrong, where that makes it larger.

        If the metric has no such value, their share of the examples stands in for the change.
        """
        if not self.is_drop:
            return self.value
        gain = pl.col("delta_if_wrong") - pl.col("delta")
        share = pl.col("unanswered") / (pl.col("n_paired") + pl.col("n_unpaired"))
        loss = gain if self._facts().better == "lower" else -gain
        return self.value + loss.fill_null(share).clip(0)

    def holds(self, value: pl.Expr) -> pl.Expr:
        """Null where the value is."""
        excess = value - self.limit
        return {
            ">=": excess >= -TIE,
            ">": excess > TIE,
            "<=": excess <= TIE,
            "<": excess < -TIE,
        }.get(self.relation, excess.abs() <= TIE)

    def _facts(self) -> Metric[Any]:
        if facts := facts_of(self.subject):
            return facts
        names = [name for shelf in SHELVES.values() for name in shelf.by_name]
        raise unknown("metric", self.subject, [*names, *SIZES, *PAIR_SIZES], see=SEE_CATALOGUE)

    def _check(self) -> None:
        if self.is_size:
            problem = "is a plain count" if self.is_drop or self.end else None
        elif self.end and not self._facts().has_interval:
            problem = "has no interval"
        elif self._facts().better is None and self.is_drop:
            problem = "is no better when higher or lower, so it has no drop"
        else:
            problem = None
        if problem:
            raise CmsqlError(
                "Cannot check {text!r}: {subject} {problem}.",
                text=self.text,
                subject=self.subject,
                problem=problem,
            )
