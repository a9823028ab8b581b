-- Counting rows, for single metrics ---------------------------------------------------------------
-- A group's rows become a list of cells, {y_true, y_pred, weight}, and the rest works on that list.

CREATE OR REPLACE TEMP MACRO _cm_cell(_true, _predicted) AS CASE
    WHEN _cm_is_quoted(_true) OR _cm_is_quoted(_predicted) THEN _cm_refuse_quoted()
    WHEN _cm_unless(coalesce(
        CASE WHEN typeof(_true) NOT LIKE '%]'
            AND regexp_matches(typeof(_predicted), '^(FLOAT|DOUBLE)\[|^STRUCT.* indices ')
        THEN _cm_say_scores_are_not_labels(alias(_predicted)) END,
        _cm_kind_fault(_true, alias(_true), _predicted, alias(_predicted))
    ))
    THEN {
        'y_true': _cm_label(_true, alias(_true)), 'y_pred': _cm_label(_predicted, alias(_predicted))
    }
END;

CREATE OR REPLACE TEMP MACRO _cm_counted(_histogram) AS [
    struct_insert(_entry['key'], weight := _entry['value']::DOUBLE)
    FOR _entry IN map_entries(_histogram)
];

-- 2 for a positive truth plus 1 for a positive prediction.
CREATE OR REPLACE TEMP MACRO _cm_outcome(_true, _predicted, _positive) AS
    2 * _cm_is_positive(_true, _positive)::TINYINT + _cm_is_positive(_predicted, _positive)::TINYINT;

-- The same, but NULL for labels that are more than two classes.
CREATE OR REPLACE TEMP MACRO _cm_binary_outcome(_true, _predicted, _positive) AS CASE
    WHEN _positive IS NOT NULL OR _cm_kind(typeof(_true)) = 'number'
        AND TRY_CAST(_true AS DOUBLE) BETWEEN 0 AND 1 AND TRY_CAST(_predicted AS DOUBLE) BETWEEN 0 AND 1
    THEN _cm_outcome(_true, _predicted, _positive)
END;

-- Whether a row has both labels, and they are not those of a binary task.
CREATE OR REPLACE TEMP MACRO _cm_is_of_classes(_true, _predicted, _positive) AS
    NOT _cm_is_nan(_true) AND NOT _cm_is_nan(_predicted) AND _true IS NOT NULL
    AND _predicted IS NOT NULL AND _cm_binary_outcome(_true, _predicted, _positive) IS NULL;

-- A pair of labels as bytes, which no collation compares in its own way.
CREATE OR REPLACE TEMP MACRO _cm_cell_key(_true, _predicted) AS
    create_sort_key(_true, 'ASC NULLS LAST', _predicted, 'ASC NULLS LAST');

-- In: counted cells, and the weights' sums by outcome. Each goes to the first cell that has it.
CREATE OR REPLACE TEMP MACRO _cm_weighed_by_outcome(_cells, _sums, _positive) AS [
    [
        struct_update(_cell, weight := coalesce(
            CASE WHEN list_position(_outcomes, _outcomes[_at]) = _at
                THEN _sums[_outcomes[_at] + 1] END, 0))
        FOR _cell, _at IN _cells
    ]
    FOR _outcomes IN [[_cm_binary_outcome(_c['y_true'], _c['y_pred'], _positive) FOR _c IN _cells]]
][1];

-- In: counted cells, and the weights of their rows in the order of the cells' keys.
CREATE OR REPLACE TEMP MACRO _cm_weighed_in_order(_cells, _weights) AS [
    [
        [
            struct_update(_cell, weight := coalesce(
                list_sum(list_select(_weights, generate_series(_ends[_at] + 1, _ends[_at + 1]))), 0))
            FOR _cell, _at IN _sorted
        ]
        FOR _ends IN [_cm_running_sums([_c['weight'] FOR _c IN _sorted])::BIGINT[]]
    ][1]
    FOR _sorted IN [list_select(_cells, list_grade_up(
        [_cm_cell_key(_c['y_true'], _c['y_pred']) FOR _c IN _cells], 'ASC', 'NULLS LAST'))]
][1];

-- No aggregate sums weights by cell. A binary task has four sums, and any other keeps each weight.
CREATE OR REPLACE TEMP MACRO _cm_summed_or_listed(_true, _predicted, _outcome, _weight, _positive)
AS [
    _cm_weighed_by_outcome(_all['cells'], _all['sums'], _positive) || _cm_weighed_in_order(
        [_c FOR _c IN _all['cells'] IF _cm_is_of_classes(_c['y_true'], _c['y_pred'], _positive)],
        _all['weights'])
    FOR _all IN [{
        'cells': _cm_counted(histogram(_cm_cell(_true, _predicted))),
        'sums': [
            sum(_weight * (_outcome = 0)::TINYINT), sum(_weight * (_outcome = 1)::TINYINT),
            sum(_weight * (_outcome = 2)::TINYINT), sum(_weight * (_outcome = 3)::TINYINT)
        ],
        'weights': list(_weight ORDER BY _cm_cell_key(_true, _predicted) ASC)
            FILTER (_cm_is_of_classes(_true, _predicted, _positive))
    }]
][1];

CREATE OR REPLACE TEMP MACRO _cm_weighed_cell(_true, _predicted, _weight) AS
    struct_insert(_cm_cell(_true, _predicted), weight := _cm_row_weight(_weight));

-- `_rows` is a list of weighed cells, as over.sql describes.
CREATE OR REPLACE TEMP MACRO _cm_weighed(_rows, _true, _predicted, _weight, _positive) AS
    _cm_window_or_group(_rows, _rows, _cm_summed_or_listed(
        _true, _predicted, _cm_binary_outcome(_true, _predicted, _positive),
        _cm_row_weight(_weight), _positive));

-- The distinct true labels of cells, and the distinct predicted ones.
CREATE OR REPLACE TEMP MACRO _cm_labels_in(_cells) AS {
    'y_true': list_distinct([_cell['y_true'] FOR _cell IN _cells]),
    'y_pred': list_distinct([_cell['y_pred'] FOR _cell IN _cells])
};

-- What keeps a column's distinct `_labels` from being binary, or NULL.
CREATE OR REPLACE TEMP MACRO _cm_third_label_fault(_labels, _positive, _name) AS list_any_value([
    CASE WHEN _positive IS NULL THEN _cm_say_needs_average(_name, _bad['label']) ELSE _bad['fault'] END
    FOR _bad IN [{'label': _l, 'fault': _cm_binary_fault(_l, _positive, _name)} FOR _l IN _labels]
    IF _bad['fault'] IS NOT NULL
]);

-- The first of `_labels` that is `_positive` but for its spelling.
CREATE OR REPLACE TEMP MACRO _cm_almost(_labels, _positive) AS list_any_value([
    _label::VARCHAR FOR _label IN _labels
    IF _cm_kind(typeof(_label)) = 'text' AND NOT _cm_is_positive(_label, _positive)
        AND _cm_loosely(_label::VARCHAR) = _cm_loosely(_positive::VARCHAR)
]);

-- Such a label is a class of its own only if both columns have both spellings.
CREATE OR REPLACE TEMP MACRO _cm_almost_fault(_seen, _positive) AS [
    CASE WHEN list_count(_near) = 1 OR list_count(_near) = 2 AND NOT (
        list_contains(_seen['y_true']::VARCHAR[], _positive::VARCHAR)
        AND list_contains(_seen['y_pred']::VARCHAR[], _positive::VARCHAR)
    ) THEN _cm_say_almost_a_label('positive', _positive, list_any_value(_near)) END
    FOR _near IN [[_cm_almost(_seen['y_true'], _positive), _cm_almost(_seen['y_pred'], _positive)]]
][1];

CREATE OR REPLACE TEMP MACRO _cm_are_binary(_cells, _positive) AS [
    _cm_refuse(coalesce(
        _cm_third_label_fault(_seen['y_true'], _positive, 'y_true'),
        _cm_third_label_fault(_seen['y_pred'], _positive, 'y_pred'),
        CASE WHEN _positive IS NOT NULL THEN _cm_almost_fault(_seen, _positive) END
    ))
    FOR _seen IN [_cm_labels_in(_cells)]
][1];

-- In: cells with their `outcome`.
CREATE OR REPLACE TEMP MACRO _cm_weight_of(_cells, _outcome) AS
    coalesce(list_sum([_cell['weight'] * (_cell['outcome'] = _outcome)::INT FOR _cell IN _cells]), 0);

-- In: cells. Out: {tp, fp, fn, tn}.
CREATE OR REPLACE TEMP MACRO _cm_four_of(_cells, _positive) AS [
    {
        'tp': _cm_weight_of(_judged, 3), 'fp': _cm_weight_of(_judged, 1),
        'fn': _cm_weight_of(_judged, 2), 'tn': _cm_weight_of(_judged, 0)
    }
    FOR _judged IN [
        CASE WHEN _cm_are_binary(_given, _positive) THEN [
            {
                'weight': _cell['weight'],
                'outcome': _cm_outcome(_cell['y_true'], _cell['y_pred'], _positive)
            }
            FOR _cell IN _given
        ] END
        FOR _given IN [_cells]
    ]
][1];

CREATE OR REPLACE TEMP MACRO cm_counts
    (y_true, y_pred, positive := NULL) AS
        _cm_four_of(_cm_counted(histogram(_cm_cell(y_true, y_pred))), positive)
            ::STRUCT(tp BIGINT, fp BIGINT, fn BIGINT, tn BIGINT),
    (y_true, y_pred, weight, positive := NULL) AS
        _cm_four_of(_cm_weighed(
            list(_cm_unless_probed(_cm_weighed_cell(y_true, y_pred, weight), _cm_probe)) EXPORT_STATE,
            y_true, y_pred, weight, positive), positive);
COMMENT ON MACRO cm_counts IS 'Aggregate rows to a struct of tp, fp, fn and tn.';
