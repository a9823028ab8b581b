"""Metrics of scores that are means over examples. Each formula gives one example's value."""

import math
import sys
from typing import NamedTuple

from cmsql.catalogue.registry import score_metric
from cmsql.formula import Term, clip, column, ln, when

# How far rounding may have carried a probability past 0 or 1.
OVERSHOOT = 1e-4


class Forecast(NamedTuple):
    """One example of a binary task."""

    actual: Term = column("actual")
    """1 or 0."""
    score: Term = column("forecast")

    @property
    def probability(self) -> Term:
        """The score, or null if it is no probability."""
        return _if_probabilities(self.score, self.score, clip(self.score, 0, 1))


class ClassForecast(NamedTuple):
    """One example of a multiclass task, with a score for each class."""

    score: Term = column("forecast")
    """The score of its true class."""
    higher: Term = column("higher")
    """How many classes score higher than that."""
    tied: Term = column("tied")
    """How many score the same, the true class included."""
    squares: Term = column("squares")
    lowest: Term = column("lowest")
    highest: Term = column("highest")
    """The sum of its squared scores, and their range."""

    def if_probabilities(self, value: Term) -> Term:
        return _if_probabilities(self.lowest, self.highest, value)


def _if_probabilities(lowest: Term, highest: Term, value: Term) -> Term:
    return when((lowest >= -OVERSHOOT) & (highest <= 1 + OVERSHOOT), value)


def _surprise(probability: Term) -> Term:
    return -ln(clip(probability, sys.float_info.epsilon))


@score_metric(
    "forecasts",
    bounds=(0, math.inf),
    better="lower",
    sklearn="log_loss",
    notation="mean(-y * ln(p) - (1 - y) * ln(1 - p))",
)
def log_loss(f: Forecast) -> Term:
    """Mean of minus the natural logarithm of the probability given to what happened. Probabilities
    below 2.2e-16 count as that, so the loss is finite."""
    return _surprise(abs(1 - f.actual - f.probability))


@score_metric(
    "forecasts",
    bounds=(0, 1),
    better="lower",
    aliases=("brier_score_loss",),
    sklearn="brier_score_loss",
    notation="mean((y - p)²)",
)
def brier(f: Forecast) -> Term:
    """Mean squared difference between the probability and the outcome, 1 or 0."""
    return (f.actual - f.probability) ** 2


@score_metric(
    "forecasts",
    by_band=True,
    bounds=(0, 1),
    better="lower",
    aliases=("ece",),
    interval=False,
    notation="Σ over bands abs(Σ (y - p)) / n",
)
def expected_calibration_error(f: Forecast) -> Term:
    """Gap between the share of positives and the mean probability in each of `calibration_bins`
    equal bands, averaged with the bands' sizes as weights."""
    return f.actual - f.probability


@score_metric(
    "classes",
    bounds=(0, math.inf),
    better="lower",
    sklearn="log_loss",
    notation="mean(-Σ over classes y * ln(p))",
)
def multiclass_log_loss(f: ClassForecast) -> Term:
    """Mean of minus the natural logarithm of the probability given to the true class. With several
    classes, `log_loss` means this."""
    return f.if_probabilities(_surprise(clip(f.score, high=1)))


@score_metric(
    "classes",
    bounds=(0, math.inf),
    better="lower",
    aliases=("multiclass_brier_score_loss",),
    sklearn="brier_score_loss",
    notation="mean(Σ over classes (y - p)²)",
)
def multiclass_brier(f: ClassForecast) -> Term:
    """Mean of the squared differences between probability and outcome, summed over the classes:
    0 to 2. With several classes, `brier` means this."""
    return f.if_probabilities(f.squares - 2 * f.score + 1)


@score_metric(
    "classes",
    bounds=(0, 1),
    better="higher",
    ranges={"top_k": (1, math.inf)},
    aliases=("top_k_accuracy_score",),
    sklearn="top_k_accuracy_score",
    notation="mean(clip((top_k - classes above) / classes tied, 0, 1))",
)
def top_k_accuracy(f: ClassForecast, top_k: Term | float = 2) -> Term:
    """Share of examples whose true class is among the `top_k` highest scores. Classes that tie at
    the cut share the places that are left."""
    return clip((top_k - f.higher) / f.tied, 0, 1)
