"""The slopes of metrics of order, against scikit-learn with one example's weight nudged."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.metrics import average_precision_score, roc_auc_score

from cmsql.catalogue.ranking import Ranks, average_precision, partial_auc
from cmsql.formula import NULL
from cmsql.inference.delong import rank_estimate
from cmsql.polars_engine.render import evaluate

PEERS = {
    "average_precision": (average_precision(Ranks()), average_precision_score),
    "partial_auc": (partial_auc(Ranks(), max_fpr=0.3), partial(roc_auc_score, max_fpr=0.3)),
}


@pytest.mark.parametrize("name", PEERS)
def test_slopes_are_those_of_a_nudged_weight(name):
    (formula, peer), random = PEERS[name], np.random.default_rng(0)
    actual, weights = random.random(40) < 0.4, random.uniform(0.5, 2, 40)
    scores = np.round(3 * random.normal(actual))
    rows = pl.DataFrame({"actual": actual, "score": scores, "w": weights})
    # Squared weights of 0 leave out the correction for a small class.
    levels = rows.group_by("score").agg(
        positives=pl.col("w").filter("actual").sum(),
        negatives=pl.col("w").filter(~pl.col("actual")).sum(),
        positives_sq=0,
        negatives_sq=0,
    )
    estimate, of_negative = rank_estimate(formula, NULL)
    slopes = evaluate(levels.lazy(), {"positive": estimate.slope, "negative": of_negative})
    found = rows.join(slopes.collect(), on="score", maintain_order="left")
    nudged = [peer(actual, scores, sample_weight=weights + step) for step in 1e-6 * np.eye(40)]
    expected = (np.array(nudged) - peer(actual, scores, sample_weight=weights)) / 1e-6
    assert np.where(actual, found["positive"], found["negative"]) == approx(expected, abs=1e-6)
