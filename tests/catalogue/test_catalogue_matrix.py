"""Every metric of a whole matrix against an outside answer, on both engines."""

import functools
import itertools
from decimal import Context, Decimal, localcontext

import imblearn.metrics
import numpy as np
import polars as pl
import pytest
from peers import answer, disagreements, each, in_pycm, in_sklearn, plain_rows
from scipy import stats

from cmsql.catalogue import BINARY, CLASS, MATRIX
from cmsql.catalogue.reference import PYCM_AVERAGES

TRILLION = 10**12
LN_2 = Decimal(2).ln(Context(prec=60))


def frozen(cells):
    return tuple(map(tuple, np.asarray(cells).tolist()))


def sparse(seed):
    """Three to five classes, often with one that is never true or never predicted."""
    random = np.random.default_rng(seed)
    size = (3 + seed % 3,) * 2
    cells = random.integers(1, 9, size) * (random.random(size) < 0.5)
    cells[np.diag_indices_from(cells)] += cells.sum(0) + cells.sum(1) == 0
    return cells


SMALL = [
    *(((a, b), (c, d)) for a, b, c, d in itertools.product((11, 0), (3, 0), (2, 0), (7, 0))),
    *(frozen(sparse(seed)) for seed in range(12)),
    ((9, 2, 1), (3, 8, 4), (1, 2, 6)),
    ((1, 0), (0, 0)),
    ((1, 0), (0, 1)),
]
HUGE = [
    *(frozen(np.array(cells) * (TRILLION + 7)) for cells in SMALL[:20] if np.any(cells)),
    frozen(np.full((3, 3), TRILLION)),
]
LOPSIDED = [
    ((TRILLION, 3), (2, 7)),
    ((5, 1, 0), (2, 4, 3), (0, 1, TRILLION)),
    ((TRILLION, 0, 1), (2, TRILLION, 0), (0, 3, 1)),
    ((TRILLION + 10**6, TRILLION), (TRILLION, TRILLION)),
]
CASES = SMALL + HUGE + LOPSIDED


class Textbook:
    """Definitions as books give them, over the whole grid of the classes that occur.

    They decide where a peer is wrong or has no answer. Each method is named after a metric.
    """

    def __init__(self, matrix):
        grid = np.array([[Decimal(cell) for cell in row] for row in matrix])
        occurs = grid.sum(0) + grid.sum(1) > 0
        self.grid, self.n = grid[occurs][:, occurs], grid.sum()
        self.rows, self.columns = self.grid.sum(1), self.grid.sum(0)
        self.k, self.r, self.c = map(count_nonzero, (occurs, self.rows, self.columns))
        places = np.arange(len(self.grid))
        self.steps = abs(np.subtract.outer(places, places)).astype(object)
        self.expected = np.outer(self.rows, self.columns) / self.n
        self.right = self.grid.trace() / self.n
        self.pooled = (self.rows + self.columns) / (2 * self.n)

    def _beyond(self, chance):
        return (self.right - chance) / (1 - chance)

    def _weighted_kappa(self, weights):
        return 1 - (weights * self.grid).sum() / (weights * self.expected).sum()

    def _entropy(self, counts):
        return -sum(n / self.n * (n / self.n).ln() for n in counts.flat if n) / LN_2

    def _pairs(self):
        """The pairs of examples in all, and those joined by both, by truth and by prediction."""
        parts = np.array([self.n]), self.grid, self.rows, self.columns
        return [(part * (part - 1) / 2).sum() for part in parts]

    def _recalls(self):
        return self.grid.diagonal()[self.rows > 0] / self.rows[self.rows > 0]

    def error_rate(self):
        return 1 - self.right

    def balanced_accuracy(self):
        return self._recalls().sum() / self.r

    def adjusted_balanced_accuracy(self):
        return (self.balanced_accuracy() - 1 / self.r) / (1 - 1 / self.r)

    def geometric_mean(self):
        return self._recalls().prod() ** (1 / self.r)

    def accuracy_p_value(self):
        """By scipy, from the side on which the chance keeps its digits."""
        n, right, most = int(self.n), int(self.grid.trace()), int(self.rows.max())
        if 2 * most < n:
            return stats.binom.sf(right - 1, n, most / n)
        return stats.binom.cdf(n - right, n, (n - most) / n)

    def macro_mae(self):
        errors = (self.grid * self.steps).sum(1)
        return (errors[self.rows > 0] / self.rows[self.rows > 0]).sum() / self.r

    def kappa(self):
        return self._beyond(self.expected.trace() / self.n)

    def kappa_linear(self):
        return self._weighted_kappa(self.steps)

    def kappa_quadratic(self):
        return self._weighted_kappa(self.steps**2)

    def kappa_standard_error(self):
        return (self.right * (1 - self.right) / self.n).sqrt() / (
            1 - self.expected.trace() / self.n
        )

    def mcc(self):
        spreads = (self.n**2 - self.rows @ self.rows) * (self.n**2 - self.columns @ self.columns)
        return (self.grid.trace() * self.n - self.rows @ self.columns) / spreads.sqrt()

    def scott_pi(self):
        return self._beyond(self.pooled @ self.pooled)

    def krippendorff_alpha(self):
        labels = self.rows + self.columns
        return self._beyond(labels @ (labels - 1) / (2 * self.n * (2 * self.n - 1)))

    def gwet_ac1(self):
        return self._beyond(self.pooled @ (1 - self.pooled) / (self.k - 1))

    def bennett_s(self):
        return self._beyond(1 / self.k)

    def phi_squared(self):
        some = self.expected > 0
        return ((self.grid - self.expected)[some] ** 2 / self.expected[some]).sum() / self.n

    def chi_squared(self):
        return self.phi_squared() * self.n

    def chi_squared_df(self):
        return (self.r - 1) * (self.c - 1) if self.n else None

    def cramers_v(self):
        return (self.phi_squared() / (min(self.r, self.c) - 1)).sqrt()

    def contingency_coefficient(self):
        return (self.phi_squared() / (1 + self.phi_squared())).sqrt()

    def rand_index(self):
        every, both, truth, prediction = self._pairs()
        return (every + 2 * both - truth - prediction) / every

    def adjusted_rand_index(self):
        every, both, truth, prediction = self._pairs()
        chance = truth * prediction / every
        return (both - chance) / ((truth + prediction) / 2 - chance)

    def pairwise_fowlkes_mallows(self):
        _, both, truth, prediction = self._pairs()
        return both / (truth * prediction).sqrt()

    def label_cross_entropy(self):
        pairs = zip(self.rows, self.columns, strict=True)
        return sum(row * (self.n / column).ln() for row, column in pairs if row) / self.n / LN_2

    def kl_divergence(self):
        return self.label_cross_entropy() - self._entropy(self.rows)

    def mutual_information(self):
        return self._entropy(self.rows) + self._entropy(self.columns) - self._entropy(self.grid)

    def mutual_information_nats(self):
        return self.mutual_information() * LN_2

    def homogeneity(self):
        return self.mutual_information() / self._entropy(self.rows)

    def completeness(self):
        return self.mutual_information() / self._entropy(self.columns)

    def normalized_mutual_information(self):
        entropies = self._entropy(self.rows) + self._entropy(self.columns)
        return 2 * self.mutual_information() / entropies


def count_nonzero(values):
    return Decimal(int(np.count_nonzero(values)))


def by_hand(name, matrix):
    with localcontext(prec=60):
        return answer(lambda: getattr(Textbook(matrix), name)()) if np.any(matrix) else None


def cells_of(cases):
    cells = [
        (case, true, predicted, count)
        for case, matrix in enumerate(cases)
        for true, row in enumerate(matrix)
        for predicted, count in enumerate(row)
        if count
    ]
    # A missing row keeps the group of an empty matrix.
    cells += [(case, None, None, 1) for case in range(len(cases))]
    return pl.DataFrame(cells, schema=["case", "y_true", "y_pred", "n"], orient="row")


@pytest.fixture(scope="module", params=["polars", "duckdb"])
def values(request):
    """Under each name of each metric, its value for each case."""
    engine = request.getfixturevalue(f"{request.param}_engine")
    table = engine.overall_metrics(
        cells_of(CASES), by="case", count="n", metrics=list(MATRIX.by_name)
    )
    return {name: dict(zip(CASES, table[name], strict=True)) for name in MATRIX.by_name}


def assert_agree(values, cases, peer, tolerance=1e-11):
    assert cases
    ours = [values[case] for case in cases]
    assert not disagreements(cases, ours, list(map(peer, cases)), tolerance)


def tolerance_of(metric):
    """A binomial tail is a quadrature."""
    return 1e-8 if metric.name == "accuracy_p_value" else 1e-11


def has_every_class(matrix):
    return np.all(np.sum(matrix, 0)) and np.all(np.sum(matrix, 1))


@each(MATRIX.metrics)
def test_has_an_outside_answer_under_every_name(values, metric):
    for name in metric.names:
        if hasattr(Textbook, metric.name):
            peer = functools.partial(by_hand, metric.name)
            assert_agree(values[name], CASES, peer, tolerance_of(metric))
        else:
            assert_agree(values[name], CASES, functools.partial(from_pycm, metric.pycm))


def from_pycm(key, matrix):
    peer = in_pycm(matrix)
    return answer(lambda: peer.overall_stat[key])


@each(metric for metric in MATRIX.metrics if metric.pycm not in (None, "weighted_kappa"))
def test_equals_pycm(values, metric):
    """pycm loses digits on lopsided counts. Where a class is never true or never predicted, it
    has no chi-squared or divergence, and drops the infinite terms of the cross entropy."""
    cases = list(filter(has_every_class, SMALL if metric.pycm == "P-Value" else SMALL + HUGE))
    for key in metric.pycm.split(", "):
        peer = functools.partial(from_pycm, key)
        assert_agree(values[metric.name], cases, peer, tolerance_of(metric))


@each(CLASS.metrics)
def test_a_metric_of_one_class_equals_pycm(engine, metric):
    table = engine.class_metrics(cells_of(CASES), by="case", count="n", metrics=list(metric.names))
    found = [(CASES[case], label) for case, label in table.select("case", "label").rows()]
    assert len(found) == sum(int(Textbook(case).k) for case in CASES if np.any(case))
    theirs = [
        in_pycm(case).class_stat[metric.pycm][label] if Textbook(case).k > 1 else None
        for case, label in found
    ]
    for name in metric.names:
        assert not disagreements(found, table[name], theirs)


def test_labels_choose_the_classes_whose_confusion_is_shown(engine):
    matrix = ((9, 2, 1, 0), (3, 8, 4, 0), (1, 2, 6, 0), (0, 0, 0, 0))
    options = {"count": "n", "labels": [2, 3], "metrics": ["recall", "cen"], "confidence": 0.9}
    result = engine.class_metrics(cells_of([matrix]), **options)
    assert result["cen"].to_list() == [pytest.approx(in_pycm(matrix).CEN[2]), None]
    assert result["cen_low"].to_list() == [None, None]
    with engine.raises("'cen' is a metric of a whole matrix"):
        engine.metrics({"y_true": [1], "y_pred": [1]}, metrics="cen")


def test_every_number_that_pycm_lists_has_a_metric():
    peer = in_pycm(((9, 2, 1), (3, 8, 4), (1, 2, 6)))

    def numbers(statistics):
        return {key for key, value in statistics.items() if not isinstance(value, str)}

    def covered(*shelves):
        named = (metric.pycm for shelf in shelves for metric in shelf.metrics if metric.pycm)
        return {key for keys in named for key in keys.split(", ")}

    of_classes = {key: values[0] for key, values in peer.class_stat.items()}
    assert numbers(of_classes) - covered(BINARY, CLASS) == {"IBA"}  # IBA_alpha at 1
    averages = {f"{key} {average}" for key in covered(BINARY) for average in ("Macro", "Micro")}
    others = numbers(peer.overall_stat) - covered(MATRIX) - averages - {*PYCM_AVERAGES.values()}
    assert others == {"95% CI", "Kappa 95% CI"}  # confidence


@each(metric for metric in MATRIX.metrics if metric.sklearn)
def test_equals_scikit_learn_where_defined(values, metric):
    """Where a metric is undefined, scikit-learn puts a number in its place."""
    ours = values[metric.name]
    cases = [case for case in SMALL if np.any(case) and ours[case] is not None]
    for peer in map(in_sklearn, metric.sklearn.split(", ")):
        assert_agree(ours, cases, lambda case, peer=peer: answer(peer, *plain_rows(case)))


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("geometric_mean", imblearn.metrics.geometric_mean_score),
        ("macro_mae", imblearn.metrics.macro_averaged_mean_absolute_error),
    ],
)
def test_equals_imbalanced_learn(values, name, peer):
    """For a class that is predicted but never true, it takes a recall of 0 or raises an error."""
    cases = list(filter(has_every_class, SMALL))
    assert_agree(values[name], cases, lambda case: answer(peer, *plain_rows(case)))


def test_the_rest_of_pycms_statistics_are_averages(engine):
    matrix = ((9, 2, 1), (3, 8, 4), (1, 2, 6))
    result = engine.overall_metrics(cells_of([matrix]), count="n", metrics=list(PYCM_AVERAGES))
    for name, key in PYCM_AVERAGES.items():
        theirs = np.ravel(in_pycm(matrix).overall_stat[key])[-1]
        assert result[name].item() == pytest.approx(theirs, rel=1e-12), name


def test_labels_set_the_scale(engine):
    """A class that never occurs still counts among those to guess from, and in distances."""
    matrix = ((5, 0, 2), (0, 0, 0), (1, 0, 4))
    asked = {"bennett_s": "Bennett S", "gwet_ac1": "Gwet AC1"}
    result = engine.overall_metrics(
        cells_of([matrix]), count="n", labels=[0, 1, 2], metrics=[*asked, "macro_mae"]
    )
    for name, key in asked.items():
        assert result[name].item() == pytest.approx(from_pycm(key, matrix))
    assert result["macro_mae"].item() == pytest.approx((2 * 2 / 7 + 2 * 1 / 5) / 2)
