-- Rows --------------------------------------------------------------------------------------------

-- The columns to read, each as {name, column, role}: our name, the source's, and 'label', 'number',
-- 'id' or 'stored'. Those whose column is NULL are left out.
CREATE OR REPLACE TEMP MACRO _cm_inputs(_role, _columns) AS [
    {'name': _entry['key'], 'column': _entry['value'], 'role': _role}
    FOR _entry IN map_entries(_columns::MAP(VARCHAR, VARCHAR)) IF _entry['value'] IS NOT NULL
];

-- The options about rows that every table macro takes. A count of 1 means plain rows.
CREATE OR REPLACE TEMP MACRO _cm_reading(_weight, _count, _where, _encoding, _date_format) AS {
    'weight': _weight::VARCHAR,
    'count': nullif(_count::VARCHAR, '1'),
    'may_be_stored': _count IS NULL,
    'where': _where::VARCHAR,
    'encoding': _encoding::VARCHAR,
    'date_format': _date_format::VARCHAR
};

CREATE OR REPLACE TEMP MACRO _cm_count(_count, _column) AS CASE
    WHEN _count >= 0 AND isfinite(_count) AND _count = floor(_count)
        AND _cm_not_rounded(_count, _column)
    THEN _count::BIGINT
    ELSE _cm_fail(concat('Column ''', _column, ''' has a missing, negative or fractional count. ',
        'Counts are whole numbers; for anything else use weight.'))
END;

-- Unqualified, a missing column such as "user" would be taken for a function.
CREATE OR REPLACE TEMP MACRO _cm_read_sql(_template, _column) AS
    format(_template, '_cm_source.' || _cm_name(_column), _cm_literal(_column));

CREATE OR REPLACE TEMP MACRO _cm_in_role(_inputs, _role) AS
    [_input['column'] FOR _input IN _inputs IF _input['role'] = _role];

-- The source's columns that a call reads, by what they hold.
CREATE OR REPLACE TEMP MACRO _cm_roles(_segments, _inputs, _reading) AS {
    'keys': _segments['columns'] || _cm_in_role(_inputs, 'id'),
    'labels': _cm_in_role(_inputs, 'label'),
    'numbers': _cm_in_role(_inputs, 'number')
        || [_c FOR _c IN [_reading['weight'], _reading['count']] IF _c IS NOT NULL],
    'dates': [_c FOR _c IN [_segments['date']] IF _c IS NOT NULL]
};

-- These three list a SELECT's items, under our names with a _ in front. NULL items are skipped.
CREATE OR REPLACE TEMP MACRO _cm_key_items(_segments) AS list_append(
    [
        _cm_read_sql('_cm_exact({0}) AS _key_' || _c_at, _c)
        FOR _c, _c_at IN _segments['columns']
    ],
    _cm_period_sql('_cm_source.' || _cm_name(_segments['date']), _segments) || ' AS _key_period'
);

CREATE OR REPLACE TEMP MACRO _cm_input_items(_inputs, _reading) AS [
    _cm_read_sql(CASE _i['role']
        WHEN 'label' THEN '_cm_exact(_cm_label({0}, {1}))'
        WHEN 'number' THEN '_cm_number({0}, {1})'
        WHEN 'id' THEN '_cm_exact({0})'
        ELSE CASE WHEN _reading['count'] IS NULL THEN 'NULL' ELSE _i['name'] END || '::DOUBLE'
    END || ' AS _' || _i['name'], _i['column'])
    FOR _i IN _inputs
];

CREATE OR REPLACE TEMP MACRO _cm_measure_items(_reading) AS [
    _cm_read_sql('_cm_weight(_cm_number({0}, {1}), {1}) AS _weight', _reading['weight']),
    CASE WHEN _reading['count'] IS NULL THEN '1 AS _n, NULL AS _squares' ELSE format(
        $${0} AS _n, NULL AS {1}, {1} AS _squares,
        _cm_slice_mark(_stored_slice::VARCHAR, typeof(_cm_source)) AS _mark$$,
        _cm_read_sql('_cm_count(_cm_number({0}, {1}), {1})', _reading['count']),
        _cm_name(concat(_reading['weight'], '_sq'))
    ) END
];

-- Which rows to keep. Stored counts that were passed as plain rows fail here.
CREATE OR REPLACE TEMP MACRO _cm_kept_sql(_roles, _reading) AS concat(
    '_n <> 0',
    CASE WHEN len(_roles['labels']) = 2 THEN ' AND _same_kind' END,
    CASE WHEN _reading['weight'] IS NOT NULL THEN ' AND _weight IS DISTINCT FROM 0' END,
    CASE WHEN _reading['may_be_stored'] THEN format(
        ' AND (NOT ({} OR _has_means) OR _stored_n IS NULL OR _cm_refuse_stored(_stored_n))',
        list_has_all(_roles['labels'], ['y_true', 'y_pred'])
    ) END
);

-- Out: the row keys, the inputs, and the measures. n is the number of examples that a row stands
-- for. With weights, weight and weight_sq are the sums over those examples, and NULL where the
-- weight is missing. Rows that weigh 0 are gone.
--
-- A real column wins over an alias of the same name: that is how columns that only stored counts
-- have are read. The test in the inner WHERE is never run. It makes DuckDB suggest a better name.
CREATE OR REPLACE TEMP MACRO _cm_rows_sql(_source, _segments, _inputs, _reading) AS [format(
    $$SELECT {2}, _n AS n {3}
    FROM (
        SELECT NULL AS n, n AS _stored_n, NULL AS slice, slice AS _stored_slice,
            NULL AS mean_log_loss, NULL AS mean_brier, NULL AS mean_expected_calibration_error,
            NULL AS mean_log_loss_first, NULL AS mean_log_loss_second,
            NULL AS mean_brier_first, NULL AS mean_brier_second,
            typeof(mean_brier) = 'DOUBLE' AS _has_means, {1}
        FROM ({0}) AS _cm_source
        WHERE true {4}
    )
    WHERE {5}$$,
    _cm_source_sql(_source, _roles, _reading),
    _cm_join(list_concat(
        _cm_key_items(_segments), _cm_input_items(_inputs, _reading), _cm_measure_items(_reading),
        -- Labels are compared as the source has them: _cm_exact makes text of one without a type.
        [_cm_read_sql('_cm_unless(_cm_kind_fault({0}, {1}, ', _roles['labels'][1])
            || _cm_read_sql('{0}, {1})) AS _same_kind', _roles['labels'][2])]
    )),
    _cm_join([
        format('_{0} AS {0}', _n)
        FOR _n IN _segments['row_keys'] || [_i['name'] FOR _i IN _inputs]
    ]),
    concat(
        CASE WHEN _reading['weight'] IS NOT NULL THEN $$, _weight AS weight,
            coalesce(_squares::DOUBLE, _weight * _weight / _n) AS weight_sq$$ END,
        CASE WHEN _reading['count'] IS NOT NULL THEN ', _n * _mark AS slice_marks' END
    ),
    _cm_join([
        ' OR ' || _cm_name(_c) || ' IS NULL'
        FOR _c IN list_concat(_roles['keys'], _roles['labels'], _roles['numbers'], _roles['dates'])
    ], ''),
    _cm_kept_sql(_roles, _reading)
) FOR _roles IN [_cm_roles(_segments, _inputs, _reading)]][1];

CREATE OR REPLACE TEMP MACRO _cm_refuse_stored(_n) AS _cm_unless(CASE WHEN _n IS NOT NULL THEN
    'The source has n beside its labels, like a stored matrix or stored score counts. '
    || 'Pass count := ''n'' to use its counts, or count := 1 if each row is one example.'
END);

-- The root of a whole number for each slice's title. The mean of different marks is not such a
-- root, so a sum shows whether it mixed slices. A user's own `slice` names no column: it gets 0.
CREATE OR REPLACE TEMP MACRO _cm_slice_mark(_title, _row_type) AS CASE
    WHEN _title = 'overall'
        OR contains(translate(_row_type, '("', ' '), ' ' || split_part(_title, ', ', 1) || ' ')
    THEN sqrt(hash(_title) % 1000000 + 1)
    ELSE 0
END;

CREATE OR REPLACE TEMP MACRO _cm_counted_once(_marks, _n) AS _cm_unless(CASE
    WHEN abs(pow(_marks / _n, 2) - round(pow(_marks / _n, 2))) > 1e-4
    THEN 'The stored counts hold several slices of the same rows. '
        || 'Add slice to by, or keep one slice with "where".'
END);

-- Sum such rows by segment and `_dimensions`. `_also` names further columns to sum.
-- Out: key_0, the keys, the dimensions, n, and the doubles weight and weight_sq (n, if unweighted).
-- Without keys there is always a group, so an empty row stands for it: it has n = 0.
CREATE OR REPLACE TEMP MACRO _cm_summed_sql(
    _rows, _segments, _dimensions, _reading, _also := NULL
) AS format(
    $$SELECT 0 AS key_0, {1}, n, {2} FROM ({0}) {3} {4}$$,
    _cm_segmented_sql(_rows, _segments, _dimensions, concat(
        'sum(n)::BIGINT AS n',
        _cm_join([format(', sum({0}) AS {0}', _further) FOR _further IN _cm_list(_also)], ''),
        CASE WHEN _reading['weight'] IS NOT NULL
            THEN ', sum(weight) AS weight, sum(weight_sq) AS weight_sq' END,
        CASE WHEN _reading['count'] IS NOT NULL THEN ', sum(slice_marks) AS slice_marks' END
    )),
    _cm_join(_segments['keys'] || _dimensions || _cm_list(_also)),
    CASE WHEN _reading['weight'] IS NULL
        THEN 'n::DOUBLE AS weight, n::DOUBLE AS weight_sq' ELSE 'weight, weight_sq' END,
    CASE WHEN _reading['count'] IS NULL THEN '' ELSE 'WHERE _cm_counted_once(slice_marks, n)' END,
    CASE WHEN len(_segments['keys']) > 0
        THEN '' ELSE 'UNION ALL BY NAME SELECT 0 AS key_0, 0 AS n' END
);
