-- Counting rows, for single metrics ---------------------------------------------------------------

-- A quoted name in place of a column would be compared as text, and every row would agree or not.
CREATE OR REPLACE TEMP MACRO _cm_row_fault(_true, _predicted, _positive) AS coalesce(
    CASE WHEN starts_with(alias(_true), '''') OR starts_with(alias(_predicted), '''')
        THEN 'A single metric takes columns, not their quoted names: cm_f1(y_true, y_pred).' END,
    _cm_kind_fault(_true, _predicted, alias(_true), alias(_predicted)),
    _cm_fraction_fault(_true, alias(_true)),
    _cm_fraction_fault(_predicted, alias(_predicted)),
    _cm_binary_fault(_true, _positive, alias(_true)),
    _cm_binary_fault(_predicted, _positive, alias(_predicted))
);

-- The four sums of `_size`, in its type.
CREATE OR REPLACE TEMP MACRO _cm_tally(_actual, _predicted, _size) AS {
    'tp': coalesce(sum(_size * (_actual AND _predicted)::TINYINT), 0),
    'fp': coalesce(sum(_size * (NOT _actual AND _predicted)::TINYINT), 0),
    'fn': coalesce(sum(_size * (_actual AND NOT _predicted)::TINYINT), 0),
    'tn': coalesce(sum(_size * (NOT _actual AND NOT _predicted)::TINYINT), 0)
};

CREATE OR REPLACE TEMP MACRO _cm_checked_tally(_true, _predicted, _positive, _size) AS CASE
    WHEN _cm_unless(any_value(_cm_row_fault(_true, _predicted, _positive)))
    THEN _cm_tally(_cm_is_positive(_true, _positive), _cm_is_positive(_predicted, _positive), _size)
END;

CREATE OR REPLACE TEMP MACRO cm_counts
    (y_true, y_pred, positive := NULL) AS
        _cm_checked_tally(y_true, y_pred, positive, 1)
            ::STRUCT(tp BIGINT, fp BIGINT, fn BIGINT, tn BIGINT),
    (y_true, y_pred, weight, positive := NULL) AS
        _cm_checked_tally(
            y_true, y_pred, positive, _cm_weight(_cm_number(weight, 'weight'), 'weight'));
COMMENT ON MACRO cm_counts IS 'Aggregate rows to a struct of tp, fp, fn and tn.';
