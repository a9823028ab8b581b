"""How far prediction and truth depend on each other, whether or not their labels match."""

from math import inf

from cmsql.catalogue import overlap, rates, summaries
from cmsql.catalogue.confusion import Counts, Matrix
from cmsql.catalogue.correctness import IN_TRUTH
from cmsql.catalogue.registry import matrix_metric
from cmsql.formula import Term, clip, how_many, largest, least, sqrt, total, when
from cmsql.formula.term import Scope

ROWS = how_many(IN_TRUTH)
COLUMNS = how_many(Counts.columns().predicted_positives > 0)


@matrix_metric(
    bounds=(0, inf),
    aliases=("chi2",),
    interval=False,
    notation="Σ ((O - E)² / E)",
    pycm="Chi-Squared",
)
def chi_squared(m: Matrix) -> Term:
    """Pearson's statistic for independence, without Yates's correction; weights count as repeats.

    Null when there are no examples.
    """
    occurs = m.cell > 0
    expected = when(occurs, m.row_total * m.column_total / m.n)
    # An empty cell adds its expected count. Those of a row come from what its other cells leave.
    left = clip(m.n - total(when(occurs, m.column_total), "row"), low=0)
    empty = when(how_many(occurs, "row") < COLUMNS, m.classes.positives * left)
    return total((m.cell - expected) ** 2 / expected) + total(empty) / m.n


@matrix_metric(bounds=(0, inf), interval=False, notation="(r - 1) * (c - 1)", pycm="Chi-Squared DF")
def chi_squared_df(m: Matrix) -> Term:
    """Degrees of freedom of `chi_squared`. Null when there are no examples."""
    return when(m.n > 0, (ROWS - 1) * (COLUMNS - 1))


@matrix_metric(
    bounds=(0, inf), better="higher", interval=False, notation="chi_squared / n", pycm="Phi-Squared"
)
def phi_squared(m: Matrix) -> Term:
    """Chi-squared for each example. Null when there are none."""
    return chi_squared(m) / m.n


@matrix_metric(
    bounds=(0, 1),
    better="higher",
    aliases=("cramer_v",),
    interval=False,
    notation="sqrt(phi_squared / (min(r, c) - 1))",
    pycm="Cramer V",
)
def cramers_v(m: Matrix) -> Term:
    """Chi-squared on a scale from 0 to 1. Null when truth or prediction has one class."""
    return sqrt(phi_squared(m) / (least(ROWS, COLUMNS) - 1))


@matrix_metric(
    bounds=(0, 1),
    better="higher",
    aliases=("pearson_c",),
    interval=False,
    notation="sqrt(chi_squared / (chi_squared + n))",
    pycm="Pearson C",
)
def contingency_coefficient(m: Matrix) -> Term:
    """Pearson's C: chi-squared on a scale that stays below 1. Null when there are no examples."""
    return sqrt(chi_squared(m) / (chi_squared(m) + m.n))


def _errors_saved(m: Matrix, totals: Term, given: Scope) -> Term:
    """Goodman and Kruskal's lambda: guess the most common label, blindly and for each `given`."""
    blind, informed = largest(totals), total(m.on_classes(largest(m.cell, given)))
    return (informed - blind) / (m.n - blind)


@matrix_metric(
    bounds=(0, 1),
    better="higher",
    interval=False,
    notation="(Σ (largest O of each column) - max(R)) / (n - max(R))",
    pycm="Lambda A",
)
def lambda_a(m: Matrix) -> Term:
    """Share of errors in guessing the truth that knowing the prediction saves.

    Null when the truth has one class.
    """
    return _errors_saved(m, m.classes.positives, "column")


@matrix_metric(
    bounds=(0, 1),
    better="higher",
    interval=False,
    notation="(Σ (largest O of each row) - max(C)) / (n - max(C))",
    pycm="Lambda B",
)
def lambda_b(m: Matrix) -> Term:
    """Share of errors in guessing the prediction that knowing the truth saves.

    Null when the predictions have one class.
    """
    # m.n sums the weights in another order, which would leave rounding where 0 is due.
    return when(COLUMNS > 1, _errors_saved(m, m.classes.predicted_positives, "row"))


def _pairs(m: Matrix) -> Counts:
    """Ordered pairs of examples, where positive means that the two share a label.

    Weights below 1 can leave fewer than no pairs within the cells. `tp` is then null.
    """
    same_truth, same_prediction = m.row_total - m.cell, m.column_total - m.cell
    within = total(m.cell * (m.cell - 1))
    return Counts(
        tp=when(within >= 0, within),
        fp=total(m.cell * same_prediction),
        fn=total(m.cell * same_truth),
        tn=total(m.cell * (m.n - m.row_total - same_prediction)),
    )


@matrix_metric(
    bounds=(0, 1),
    better="higher",
    aliases=("rand", "rand_score"),
    interval=False,
    notation="accuracy(pairs)",
    sklearn="rand_score",
)
def rand_index(m: Matrix) -> Term:
    """Share of pairs of examples that truth and prediction both join or both part.

    Null with fewer than two examples.
    """
    return rates.accuracy(_pairs(m))


@matrix_metric(
    bounds=(-1, 1),
    better="higher",
    aliases=("adjusted_rand", "ari", "adjusted_rand_score"),
    interval=False,
    notation="kappa(pairs)",
    sklearn="adjusted_rand_score",
    pycm="ARI",
)
def adjusted_rand_index(m: Matrix) -> Term:
    """The Rand index beyond chance. Null when truth and prediction both join all pairs, or none."""
    return summaries.kappa(_pairs(m))


@matrix_metric(
    bounds=(0, 1),
    better="higher",
    interval=False,
    notation="fowlkes_mallows(pairs)",
    aliases=("fowlkes_mallows_score",),
    sklearn="fowlkes_mallows_score",
)
def pairwise_fowlkes_mallows(m: Matrix) -> Term:
    """Geometric mean of precision and recall over pairs of examples.

    Null when truth or prediction joins no pair.
    """
    return overlap.fowlkes_mallows(_pairs(m))
