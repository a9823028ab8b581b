"""What sampling weights leave of a sample's size. They enter through the sums of their squares."""

from cmsql.catalogue import Counts
from cmsql.formula import Term, coalesce, constant, greatest, least


def typical_weights(squares: Counts) -> Counts:
    """What one more example in each cell would weigh.

    Weights may depend on the true class or on the prediction, so each cell has its own. A few light
    examples do not put it below both its row's and its column's. An empty cell takes its row's.
    """
    counts = Counts.columns()
    if squares == counts:
        return Counts(*[constant(1)] * 4)

    def typical(size: str) -> Term:
        return coalesce(getattr(squares, size) / getattr(counts, size), squares.n / counts.n)

    def of_cell(name: str, row: str, column: str) -> Term:
        own = getattr(squares, name) / getattr(counts, name)
        return coalesce(greatest(own, least(typical(row), typical(column))), typical(row))

    return Counts(
        of_cell("tp", "positives", "predicted_positives"),
        of_cell("fp", "negatives", "predicted_positives"),
        of_cell("fn", "positives", "predicted_negatives"),
        of_cell("tn", "negatives", "predicted_negatives"),
    )


def effective_size(share: Term, weight: Term, squares: Term, hit: Term, miss: Term) -> Term:
    """The number of unweighted trials whose `share` of hits would be as uncertain.

    Kish's size holds if weights have nothing to do with the outcome. Where the typical weights of a
    `hit` and a `miss` make the share vary more than that, they decide.
    """
    return weight / greatest(squares / weight, (1 - share) * hit + share * miss)


def size_of_cells(share: Term, hits: list[Term], misses: list[Term], squares: Counts) -> Term:
    """`effective_size` of a proportion among some of the four counts."""
    counts, units = Counts.columns(), typical_weights(squares)

    def summed(values: Counts, cells: list[Term]) -> Term:
        return sum((values[counts.index(cell)] for cell in cells), constant(0))

    def typical(cells: list[Term]) -> Term:
        unit = summed(units, cells) / len(cells)
        return _with_one_more(summed(counts, cells), summed(squares, cells), unit)

    weight = summed(counts, sorted(hits + misses, key=counts.index))
    if squares == counts:
        return weight
    total_sq = summed(squares, hits + misses)
    return effective_size(share, weight, total_sq, typical(hits), typical(misses))


def size_of_mean(share: Term, weight: Term, squares: Term, share_by_squares: Term) -> Term:
    """`effective_size` of a mean of values from 0 to 1, given the same mean by squared weights."""
    if squares is weight:
        return weight
    unit = squares / weight
    hit = _with_one_more(share * weight, share_by_squares * squares, unit)
    miss = _with_one_more((1 - share) * weight, (1 - share_by_squares) * squares, unit)
    return effective_size(share, weight, squares, hit, miss)


def _with_one_more(weight: Term, squares: Term, unit: Term) -> Term:
    """The typical weight among examples, which may be none, and one more that weighs `unit`."""
    return (squares + unit**2) / (weight + unit)
