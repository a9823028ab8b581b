-- Multilabel rows in long form --------------------------------------------------------------------

-- Rows of the given labels. Those without a label count as missing.
CREATE OR REPLACE TEMP MACRO _cm_labelled_rows_sql(_rows, _labels) AS format(
    $$SELECT * REPLACE (CASE WHEN label IS NOT NULL THEN y_pred END AS y_pred)
    FROM ({0}) WHERE {1}$$,
    _rows,
    CASE WHEN len(_labels) = 0 THEN 'true' ELSE format(
        'label IS NULL OR list_contains(cast_to_type({}, [label]), label)', _cm_list_sql(_labels)
    ) END
);

-- How many examples have each combination of counts.
-- Out: the keys, example_tp, example_fp, example_fn, example_tn, n, weight, weight_sq.
CREATE OR REPLACE TEMP MACRO _cm_examples_sql(
    _rows, _segments, _predictions, _reading, _positive
) AS _cm_summed_sql(
    format(
        $$SELECT {1}, max(COLUMNS('^(n|slice_marks|weight|weight_sq)$')),
            count(*) FILTER (actual AND predicted) AS example_tp,
            count(*) FILTER (NOT actual AND predicted) AS example_fp,
            count(*) FILTER (actual AND NOT predicted) AS example_fn,
            count(*) FILTER (NOT actual AND NOT predicted) AS example_tn
        FROM (
            SELECT *,
                _cm_is_positive(y_true, {2}) AS actual, _cm_is_positive(y_pred, {3}) AS predicted
            FROM ({0})
        )
        WHERE actual IS NOT NULL AND predicted IS NOT NULL AND _cm_unless(
            CASE WHEN example IS NULL THEN 'The example column has a null. Give each an id.' END)
        GROUP BY {1}$$,
        _rows,
        _cm_join(_segments['row_keys'] || ['example']),
        _cm_value_sql(_positive),
        CASE WHEN _predictions['score'] IS NULL THEN _cm_value_sql(_positive) ELSE 'NULL' END
    ),
    _segments, ['example_tp', 'example_fp', 'example_fn', 'example_tn'], _reading
);

-- In: cells with a label and boolean y_true and y_pred; examples as above, or none.
-- Out: the table that matrix formulas read.
CREATE OR REPLACE TEMP MACRO _cm_long_form(_cells, _examples, _labels, _has_examples) AS TABLE
    WITH _cm_by_label AS (
        FROM _cm_four_counts(_cells)
    ), _cm_cell_rows AS (
        SELECT
            COLUMNS('^key_'), COLUMNS('^example_')::DOUBLE,
            n AS example_count, weight AS cell, weight_sq AS cell_sq
        FROM query_table(_examples) WHERE n > 0
    ), _cm_sides AS (
        SELECT * EXCLUDE (n, n_missing) FROM _cm_by_label WHERE n > 0
        UNION ALL BY NAME
        SELECT COLUMNS('^key_'), sum(n) AS n, sum(n_missing) AS n_missing, 1 AS multilabel
        FROM _cm_by_label GROUP BY ALL
    ), _cm_classes AS (
        SELECT * REPLACE (CASE WHEN _has_examples THEN 0 ELSE n END AS n),
            0e0 AS examples, 0e0 AS examples_sq, 0e0 AS correct, 0e0 AS correct_sq
        FROM _cm_with_positions('_cm_sides', _labels)
    )
    SELECT * REPLACE (
        coalesce(example_count, n) AS n,
        coalesce(cell, examples) AS examples,
        coalesce(cell_sq, examples_sq) AS examples_sq,
        coalesce(cell * agrees, correct) AS correct,
        coalesce(cell_sq * agrees, correct_sq) AS correct_sq
    )
    FROM (
        SELECT *, count(tp) OVER (PARTITION BY row(*COLUMNS('^key_'))) AS label_count
        FROM _cm_stacked('_cm_classes', '_cm_cell_rows')
    )
    -- An example with more rows than there are labels is several examples under one id.
    WHERE _cm_unless(CASE
        WHEN example_tp + example_fp + example_fn + example_tn > label_count
        THEN 'An example has the same label more than once. '
            || 'Add what tells them apart, such as the model, to by.'
    END);

-- The table that matrix formulas read, for the `_call` of _cm_read_matrix. Its ids are the label
-- and maybe the example.
CREATE OR REPLACE TEMP MACRO _cm_long_form_sql(_call) AS [format(
    $$WITH _cm_labelled_cells AS ({0}), _cm_examples AS ({1})
    FROM _cm_long_form('_cm_labelled_cells', '_cm_examples', {2}, {3})$$,
    _cm_to_binary_sql(
        '(' || _cm_cells_sql(
            _rows, _call['segments'], _call['predictions'], ['label'], _call['reading'], true
        ) || ')',
        _call['predictions']['labels'], _call['positive']),
    CASE WHEN len(_call['ids']) = 2
        THEN _cm_examples_sql(
            _rows, _call['segments'], _call['predictions'], _call['reading'], _call['positive'])
        ELSE $$SELECT COLUMNS('^key_'),
            0 AS example_tp, 0 AS example_fp, 0 AS example_fn, 0 AS example_tn, n, weight, weight_sq
        FROM _cm_labelled_cells LIMIT 0$$
    END,
    _cm_list_sql(_call['labels']),
    len(_call['ids']) = 2
) FOR _rows IN [_cm_labelled_rows_sql(
    _cm_prediction_rows_sql(
        _call['source'], _call['segments'], _call['predictions'], _call['ids'], _call['reading']),
    _call['labels']
)]][1];
