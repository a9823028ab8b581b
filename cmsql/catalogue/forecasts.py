"""Metrics of scores that are means over examples. Most formulas give one example's."""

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


class Means(NamedTuple):
    """What a group's examples come to. A formula reads `prevalence` and one of the others."""

    prevalence: Term = column("prevalence")
    probability: Term = column("probability")
    brier: Term = column("brier")
    slope: Term = column("fitted_slope")
    """Of a logistic fit of the truth on the score's logit."""
    shift: Term = column("fitted_shift")
    """The intercept of such a fit whose slope is 1."""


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


@score_metric("means", bounds=(0, math.inf), interval=False, notation="Σ y / Σ p")
def observed_expected(m: Means) -> Term:
    """Positives over the sum of the probabilities. 1 is right, and above it the model predicts too
    few. Null when every probability is 0."""
    return m.prevalence / m.probability


@score_metric(
    "means",
    bounds=(-math.inf, 1),
    better="higher",
    aliases=("brier_skill",),
    interval=False,
    notation="1 - brier / (prevalence * (1 - prevalence))",
)
def scaled_brier(m: Means) -> Term:
    """1 less the Brier score over that of always predicting the prevalence, which so scores 0.
    Null unless both classes occur."""
    return 1 - m.brier / (m.prevalence * (1 - m.prevalence))


@score_metric("means", interval=False, notation="b in logit(P(y = 1)) = a + b * logit(p)")
def calibration_slope(m: Means) -> Term:
    """Slope of a logistic fit of the truth on the score's logit (Cox, 1958). 1 is right, and below
    it the model is too sure. Null if a class is absent or the scores separate the classes."""
    return m.slope


@score_metric("means", interval=False, notation="a in logit(P(y = 1)) = a + logit(p)")
def calibration_intercept(m: Means) -> Term:
    """Intercept of a logistic fit of the truth on the score's logit, with the slope fixed at 1.
    0 is right, and above it the probabilities are too low. Null unless both classes occur."""
    return m.shift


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


@score_metric(
    "classes",
    by_band=True,
    bounds=(0, 1),
    better="lower",
    aliases=("multiclass_ece", "multiclass_expected_calibration_error"),
    interval=False,
    notation="Σ over bands abs(Σ (highest is true - highest p)) / n",
)
def top_label_calibration_error(f: ClassForecast) -> Term:
    """Calibration error of each example's highest probability, against whether its class is the
    true one. Classes that tie share that. With several classes, `ece` means this."""
    return f.if_probabilities(top_k_accuracy(f, top_k=1) - clip(f.highest, high=1))
