"""Outside answers for the catalogue: other libraries, or a definition worked out by hand.

A matrix is a list of rows, one for each true class. None stands for undefined.
"""

import ast
import functools
import math
import warnings
from unittest import mock

import numpy as np
import pycm
import pytest
import sklearn.metrics


def each(metrics):
    """Run a test for each of `metrics`."""
    return pytest.mark.parametrize("metric", list(metrics), ids=lambda metric: metric.name)


def answer(compute, *arguments, **options):
    """What `compute` gives, with every way of saying "undefined" turned into None."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            value = compute(*arguments, **options)
        except (ArithmeticError, ValueError):
            return None
    return None if value in (None, "None") or not math.isfinite(value) else float(value)


@functools.cache
def in_pycm(matrix):
    table = {true: dict(enumerate(row)) for true, row in enumerate(matrix)}
    if np.sum(matrix) < 1000:
        return pycm.ConfusionMatrix(matrix=table)
    # Its p-value loops over the examples.
    with mock.patch("pycm.overall_funcs.p_value_calc"):
        return pycm.ConfusionMatrix(matrix=table)


def weighted_rows(matrix):
    """A matrix as the arguments of a scikit-learn metric, a row for each cell that occurs."""
    y_true, y_pred = np.nonzero(matrix)
    return (y_true, y_pred), {"sample_weight": np.array(matrix, dtype=float)[y_true, y_pred]}


def plain_rows(matrix):
    labels, options = weighted_rows(matrix)
    return [np.repeat(side, options["sample_weight"].astype(int)) for side in labels]


def in_sklearn(call):
    """The function for a name in the reference, such as `fbeta_score(beta=2)`."""
    node = ast.parse(call if "(" in call else f"{call}()", mode="eval").body
    options = {keyword.arg: keyword.value.value for keyword in node.keywords}
    return functools.partial(getattr(sklearn.metrics, node.func.id), **options)


def disagreements(cases, ours, theirs, tolerance=1e-11):
    """The cases in which two lists of values differ, with both values."""
    return [
        (case, a, b)
        for case, a, b in zip(cases, ours, theirs, strict=True)
        if (
            a is not b
            if None in (a, b)
            else not math.isclose(a, b, rel_tol=tolerance, abs_tol=1e-13)
        )
    ]
