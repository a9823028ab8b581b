"""Made-up predictions to try things on, the same on every machine."""

import math
from datetime import date, timedelta
from random import Random
from statistics import NormalDist

import polars as pl

EXAMPLES, DAYS, FIRST_DAY = 8000, 28, date(2026, 3, 2)
PREVALENCE = 0.3
REGIONS = ("north", "south", "east", "west")
DEVICES = ("phone", "phone", "desktop", "desktop", "tablet")
# How many standard deviations apart a model puts the two classes.
SKILLS = {"v1": 2.0, "v2": 2.3, "v3": 2.7}
WEAK_SLICE, WEAK_SKILL = ("v3", "south", "tablet"), 0.5


def predictions(seed: int = 7) -> pl.DataFrame:
    """Three models' scores for the same examples. Each beats the last, but v3 has a weak slice."""
    # Of all its methods, only random() is promised to stay the same in later Pythons.
    draw, normal = Random(seed).random, NormalDist().inv_cdf
    rows = []
    for example in range(EXAMPLES):
        region, device = (names[int(draw() * len(names))] for names in (REGIONS, DEVICES))
        day = FIRST_DAY + timedelta(example * DAYS // EXAMPLES)
        truth, luck = int(draw() < PREVALENCE), normal(draw())
        for model, skill in SKILLS.items():
            actual = WEAK_SKILL if (model, region, device) == WEAK_SLICE else skill
            # Models tend to find the same examples hard, which is what pairing gains from.
            evidence = actual * (truth - 0.5) + 0.8 * luck + 0.6 * normal(draw())
            odds = PREVALENCE / (1 - PREVALENCE) * math.exp(skill * evidence)
            score = round(odds / (1 + odds), 5)
            rows.append((example, model, region, device, day, truth, int(score >= 0.5), score))
    names = ["example", "model", "region", "device", "day", "y_true", "y_pred", "score"]
    return pl.DataFrame(rows, schema=names, orient="row")
