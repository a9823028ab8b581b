"""What a report says first, and its summary in Markdown."""

from datetime import date, timedelta

import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint

import cmsql


def answers(right, wrong, unanswered=0, **keys):
    """Positive examples, of which `right` are found."""
    guesses = [1] * right + [0] * wrong + [None] * unanswered
    rows = pl.DataFrame({"y_true": 1, "y_pred": pl.Series(guesses, dtype=pl.Int64)})
    return rows.with_columns(**{name: pl.lit(value) for name, value in keys.items()})


def found(*parts, **options):
    return cmsql.report(pl.concat(parts), metrics="recall", **options).findings


def test_a_segment_that_got_worse_leads_although_the_model_is_better():
    findings = found(
        answers(700, 300, model="v9", site="a"),
        answers(297, 3, model="v9", site="b"),
        answers(830, 170, model="v10", site="a"),
        answers(249, 51, model="v10", site="b"),
    )
    assert (
        findings[0] == "v10 is worse than v9 where site = b. There recall is 0.830, against 0.990."
    )
    assert findings[1].startswith("v10 is better than v9 on recall, but not everywhere.")
    assert findings[2].startswith("v9 is weak where site = a.")


def test_a_weak_slice_has_the_baselines_value_beside_it():
    parts = [answers(90, 10, model=model, age=age + 0.5) for model in "ab" for age in (20, 30)]
    parts += [answers(88, 12, model="a", age=40.5), answers(40, 60, model="b", age=40.5)]
    first = found(*parts)[0]
    assert first.startswith("b is weak where age = 40.5. On those 100 examples recall is 0.400")
    assert first.endswith("There a has 0.880.")


def days(last_week):
    for at in range(28):
        day = date(2026, 3, 1) + timedelta(at)
        sites = last_week if at >= 21 else {"a": (81, 9), "b": (5, 5)}
        yield from (answers(*counts, site=site, day=day) for site, counts in sites.items())


@pytest.mark.parametrize(
    ("last_week", "now", "mix", "rate"),
    [({"a": (45, 5), "b": (25, 25)}, 0.7, -0.16, 0), ({"a": (45, 45), "b": (5, 5)}, 0.5, 0, -0.36)],
)
def test_a_drop_in_the_last_week_leads_with_its_mix_and_rate(last_week, now, mix, rate):
    first = found(*days(last_week))[0].replace("\N{MINUS SIGN}", "-")
    assert first.startswith(f"recall is worse since 2026-03-22. It went from 0.860 to {now:.3f}")
    assert f"By site, {mix:+.3f} comes from a changed mix of segments and {rate:+.3f} from" in first


def test_lag_says_which_periods_are_compared_and_a_rise_is_no_drop():
    worse = list(days({"a": (45, 45), "b": (5, 5)}))
    assert found(*worse, lag=7)[0].startswith(
        "recall is worse since 2026-03-28. It went from 0.860"
    )
    assert found(*worse, lag=1)[0].startswith("recall is 0.770")
    assert found(*days({"a": (90, 0), "b": (10, 0)}))[0].startswith("recall is 0.895")


def test_a_pass_says_what_went_unchecked():
    rows = [answers(90, 10, site=site) for site in "ab"]
    assert found(*rows, rules="recall > 0.5")[0] == (
        "Passed 1 of 1 check. Segments by site were not checked."
    )
    assert found(*rows, rules="recall > 0.5", slices="site")[0] == "Passed 3 of 3 checks."


def test_few_labels_are_no_all_clear():
    few, many = ([answers(9 * n, n, site=site) for site in "ab"] for n in (1, 50))
    assert found(*few)[1].startswith("Too few labels to rule out weak slices. In 2 of 2 segments")
    assert found(*many)[1] == "No slice stands out as weak. Searched: site."


def test_an_interval_without_0_is_never_called_not_clearly_different():
    rights = {"a": 800, "b": 840, "c": 801, "d": 802}
    findings = found(*(answers(n, 1000 - n, model=model) for model, n in rights.items()))
    assert findings[0].startswith("b may differ from a on recall. The difference is +0.040 (+0.0")
    assert findings[1].startswith("c is not clearly different from a")


def test_an_id_that_repeats_is_the_cluster_or_the_page_says_that_it_is_not():
    once = answers(40, 10).with_row_index("id")
    rows = pl.concat([once] * 10)
    (sound,) = (
        cmsql.metrics(rows, metrics="recall", cluster="id", confidence=0.95).collect().to_dicts()
    )
    low, high = proportion_confint(400, 500, method="wilson")
    assert sound["recall_low"] < low - 0.05
    value, said = found(rows)
    assert value == f"recall is 0.800 ({sound['recall_low']:.3f} to {sound['recall_high']:.3f})."
    assert said.startswith("Rows with the same id count as one cluster.")
    users = rows.rename({"id": "user_id"})
    assert found(users, cluster="user_id") == [value]
    value, said = found(users)
    assert value == f"recall is 0.800 ({low:.3f} to {high:.3f})."
    assert said.startswith("Ids repeat in user_id, which was not used as the cluster.")
    assert len(found(once)) == 1


def test_the_weakest_class_and_what_it_is_mistaken_for():
    rows = pl.DataFrame({"y_true": list("aaaabbbbcccc"), "y_pred": list("aaaabbbbcaab")})
    weakest = cmsql.report(rows).findings[1]
    assert weakest.startswith("The weakest class is c. Its f1 is 0.400")
    assert weakest.endswith("mistaken for a (50%).")


def test_the_summary_has_a_verdict_and_rounded_numbers_and_labels_stay_text(cli_engine, tmp_path):
    answers(2, 1, model="<b>|*x*\n# [y](z)").write_parquet(tmp_path / "rows.parquet")
    flags = ["--metrics", "recall", "--rule", "recall >= 0.9", "-o", "summary.md"]
    process = cli_engine.start("report", "rows.parquet", *flags, cwd=tmp_path)
    process.communicate()
    assert process.returncode == 1
    lines = (tmp_path / "summary.md").read_text("utf-8").splitlines()
    assert lines[:3] == ["# Evaluation of rows.parquet", "", "**Verdict: failed.**"]
    assert r"| \<b>\|\*x\* \# \[y\](z) | 0.667 (0.208 to 0.939) | 3 |" in lines


def test_a_model_that_skips_the_hard_examples_is_not_called_better():
    rows = [answers(800, 200, model="a"), answers(780, 120, 100, model="b")]
    first = found(*rows)[0]
    assert first.startswith("b cannot be ranked against a on recall. The difference is +0.067")
    assert first.endswith("With those as wrong, it is \N{MINUS SIGN}0.020.")
    assert found(*rows, missing_pred="wrong")[0].startswith("b is not clearly different from a")
    assert found(rows[0], answers(950, 49, 1, model="b"))[0].startswith("b is better than a")
