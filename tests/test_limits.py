"""What could explode is refused."""

import polars as pl


def ids(rows):
    return pl.select(y_true=pl.int_range(rows), y_pred=0)


def test_a_million_classes_are_the_limit(engine):
    with engine.raises("over 1000000 classes.*ids"):
        engine.overall_metrics(ids(1_000_001))
    assert engine.class_metrics(ids(1_000_001), labels=[0])["tp", "fp"].row(0) == (1, 1_000_000)


def test_the_command_sees_ids_in_the_first_rows(cli_engine):
    with cli_engine.raises("'y_true' has 30,000 different labels.*ids"):
        cli_engine.matrix(ids(30_000))
    many_classes = ids(30_000).with_columns(y_pred="y_true")
    assert cli_engine.overall_metrics(many_classes)["accuracy"].item() == 1


def test_too_many_slices(engine):
    with engine.raises("at most 256"):
        engine.metrics(ids(1), slices=[f"column {i}" for i in range(300)])
