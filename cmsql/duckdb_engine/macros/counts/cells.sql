-- Cells -------------------------------------------------------------------------------------------
-- The one pass over the rows: how often each pair of labels occurs in each segment.

-- Where truth and prediction come from. A prediction made from a score is not a label column.
CREATE OR REPLACE TEMP MACRO _cm_predictions(_y_true, _y_pred, _score, _threshold) AS {
    'labels': _cm_inputs('label', {
        'y_true': _y_true::VARCHAR,
        'y_pred': CASE WHEN _score IS NULL AND _threshold IS NULL THEN _y_pred::VARCHAR END
    }),
    'score': CASE WHEN _score IS NOT NULL OR _threshold IS NOT NULL
        THEN coalesce(_score::VARCHAR, 'score') END,
    'threshold': CASE WHEN isnan(_threshold::DOUBLE)
        THEN _cm_fail('threshold is NaN. Give a number.')
        ELSE coalesce(_threshold::VARCHAR, '0.5') END
};

-- Whether a call's options make its task binary.
CREATE OR REPLACE TEMP MACRO _cm_says_binary(_positive, _score, _threshold) AS
    coalesce(_positive::VARCHAR, _score::VARCHAR, _threshold::VARCHAR) IS NOT NULL;

-- Rows with y_true, y_pred and the inputs `_ids`. A missing weight makes y_pred NULL.
CREATE OR REPLACE TEMP MACRO _cm_prediction_rows_sql(
    _source, _segments, _predictions, _ids, _reading
) AS format(
    $$SELECT * EXCLUDE ({1}), CASE WHEN {2} THEN {3} END AS y_pred FROM ({0})$$,
    _cm_rows_sql(_source, _segments,
        _predictions['labels'] || _cm_inputs('number', {'score': _predictions['score']}) || _ids,
        _reading),
    CASE WHEN _predictions['score'] IS NULL THEN 'y_pred' ELSE 'score' END,
    CASE WHEN _reading['weight'] IS NULL THEN 'true' ELSE 'weight IS NOT NULL' END,
    CASE WHEN _predictions['score'] IS NULL THEN 'y_pred'
        ELSE format('_cm_reaches(score, {})', _cm_double_sql(_predictions['threshold'])) END
);

-- Text labels that never match, but would without regard to case and outer spaces.
CREATE OR REPLACE TEMP MACRO _cm_look_alike(_true, _predicted) AS CASE
    WHEN typeof(_true) = 'VARCHAR'
        AND lower(trim(_true::VARCHAR, E' \t\r\n')) = lower(trim(_predicted::VARCHAR, E' \t\r\n'))
    THEN concat('''', _true::VARCHAR, ''' and ''', _predicted::VARCHAR, '''')
END;

CREATE OR REPLACE TEMP MACRO _cm_no_look_alikes(
    _any_match, _pair, _true_column, _predicted_column
) AS
    _cm_unless(CASE WHEN NOT _any_match THEN
        'Columns ''' || _true_column || ''' and ''' || _predicted_column
        || ''' never match, but have labels such as '
        || _pair || ' that differ only in case or outer spaces. Spell them the same way.'
    END);

-- Out: the keys, the `_extra` columns, y_true, y_pred, n, weight, weight_sq.
-- The look-alike check reads every cell, which keeps an outer WHERE from pruning files. It is
-- skipped where text labels are an error anyway.
CREATE OR REPLACE TEMP MACRO _cm_cells_sql(
    _rows, _segments, _predictions, _extra, _reading, _may_be_text
) AS format(
    CASE
        WHEN _predictions['score'] IS NOT NULL OR NOT _may_be_text THEN '{0}'
        ELSE $$FROM ({0})
            QUALIFY _cm_no_look_alikes(
                bool_or(y_true::VARCHAR = _cm_exact(y_pred::VARCHAR)) OVER (),
                max(_cm_look_alike(y_true, y_pred)) OVER (), {1})$$
    END,
    _cm_summed_sql(_rows, _segments, _extra || ['y_true', 'y_pred'], _reading),
    _cm_join([_cm_literal(_l['column']) FOR _l IN _predictions['labels']])
);

-- The cells of a source. With `_binary`, their labels are booleans.
CREATE OR REPLACE TEMP MACRO _cm_cells(
    _source, _segments, _predictions, _reading, _binary, _positive
) AS TABLE
    FROM query([
        [CASE WHEN _binary
            THEN _cm_to_binary_sql('(' || _cells || ')', _call['predictions']['labels'], _positive)
            ELSE _cells
        END
        FOR _cells IN [_cm_cells_sql(
            _cm_prediction_rows_sql(
                _source, _call['segments'], _call['predictions'], [], _call['reading']),
            _call['segments'], _call['predictions'], []::VARCHAR[], _call['reading'],
            NOT _binary OR _positive IS NOT NULL
        )]][1]
        FOR _call IN [{'segments': _segments, 'predictions': _predictions, 'reading': _reading}]
    ][1]);

-- In: cells with boolean labels. Out: n, n_missing and the four counts, by keys and label if any.
CREATE OR REPLACE TEMP MACRO _cm_four_counts(_cells) AS TABLE
    SELECT
        COLUMNS('^key_|^label$'),
        sum(CASE WHEN y_true IS NULL OR y_pred IS NULL THEN 0 ELSE n END)::BIGINT AS n,
        sum(CASE WHEN y_true IS NULL OR y_pred IS NULL THEN n ELSE 0 END)::BIGINT AS n_missing,
        sum(CASE WHEN y_true AND y_pred THEN weight ELSE 0 END) AS tp,
        sum(CASE WHEN NOT y_true AND y_pred THEN weight ELSE 0 END) AS fp,
        sum(CASE WHEN y_true AND NOT y_pred THEN weight ELSE 0 END) AS fn,
        sum(CASE WHEN NOT y_true AND NOT y_pred THEN weight ELSE 0 END) AS tn,
        sum(CASE WHEN y_true AND y_pred THEN weight_sq ELSE 0 END) AS tp_sq,
        sum(CASE WHEN NOT y_true AND y_pred THEN weight_sq ELSE 0 END) AS fp_sq,
        sum(CASE WHEN y_true AND NOT y_pred THEN weight_sq ELSE 0 END) AS fn_sq,
        sum(CASE WHEN NOT y_true AND NOT y_pred THEN weight_sq ELSE 0 END) AS tn_sq
    FROM query_table(_cells)
    GROUP BY ALL;
