-- Counting rows, for single metrics ---------------------------------------------------------------

-- What is wrong with a column of labels. Its least and greatest tell, far cheaper than each row.
-- A quoted name in place of a column would be compared as text, and every row would agree or not.
CREATE OR REPLACE TEMP MACRO _cm_column_fault(_label, _positive) AS [
    CASE WHEN starts_with(_seen['name'], '''')
        THEN 'A single metric takes columns, not their quoted names: cm_f1(y_true, y_pred).'
        ELSE list_any_value([
            _cm_binary_fault(_end, _positive, _seen['name']) FOR _end IN _seen['ends']
        ])
    END
    FOR _seen IN [{
        'name': any_value(alias(_label)),
        'ends': [min(_cm_label(_label, alias(_label))), max(_cm_label(_label, alias(_label)))]
    }]
][1];

-- The four sums of `_size`, in its type.
CREATE OR REPLACE TEMP MACRO _cm_tally(_actual, _predicted, _size) AS {
    'tp': coalesce(sum(_size * (_actual AND _predicted)::TINYINT), 0),
    'fp': coalesce(sum(_size * (NOT _actual AND _predicted)::TINYINT), 0),
    'fn': coalesce(sum(_size * (_actual AND NOT _predicted)::TINYINT), 0),
    'tn': coalesce(sum(_size * (NOT _actual AND NOT _predicted)::TINYINT), 0)
};

CREATE OR REPLACE TEMP MACRO _cm_checked_tally(_true, _predicted, _positive, _size) AS CASE
    WHEN _cm_unless(coalesce(
        _cm_kind_fault(
            min(_true), any_value(alias(_true)), min(_predicted), any_value(alias(_predicted))),
        _cm_column_fault(_true, _positive),
        _cm_column_fault(_predicted, _positive)
    ))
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
