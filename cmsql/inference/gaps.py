"""How far apart a metric is across groups, as formulas."""

from cmsql.formula import Term, coalesce, column, greatest, least, when


def gaps() -> dict[str, Term]:
    """From the `lowest` and `highest` of `n_groups` values, measured against `top` and `bottom`.

    Those two are the reference's value or, without a reference, the highest and the lowest.
    """
    lowest, highest, top, bottom = map(column, ("lowest", "highest", "top", "bottom"))
    has_two = column("n_groups") > 1
    ratio = least(coalesce(lowest / top, 1), bottom / highest)
    return {
        "difference": when(has_two, greatest(top - lowest, highest - bottom)),
        "ratio": when(has_two & (lowest >= 0), ratio),
    }
