-- Superseded text builders ------------------------------------------------------------------------
-- For the table macros that do not yet take a `_call`. Nothing new may use them.

-- The table `_counts` with label columns replaced by booleans.
-- _labels: a list of {name, column}, our name and the source's.
-- A misspelt positive label would make every row a true negative, so it must occur somewhere.
CREATE OR REPLACE TEMP MACRO _cm_to_binary_sql(_counts, _labels, _positive) AS [format(
    $$SELECT * REPLACE ({1}) FROM {0} AS _cm_counts WHERE {2} {3}$$,
    _counts,
    _cm_join([format('_cm_is_positive({0}, {1}) AS {0}', _l['name'], _p) FOR _l IN _labels]),
    _cm_join([
        format('_cm_unless(_cm_binary_fault({}, {}, {}))',
            _l['name'], _p, _cm_literal(_l['column']))
        FOR _l IN _labels
    ], ' AND '),
    CASE WHEN _positive IS NULL THEN '' ELSE format(
        $$QUALIFY _cm_positive_occurs(
            {0}, bool_or({1}) OVER (), min(least({2})) OVER (), max(greatest({2})) OVER ())$$,
        _p,
        _cm_join([
            format('_cm_is_positive(_cm_counts.{}, {})', _l['name'], _p) FOR _l IN _labels
        ], ' OR '),
        _cm_join([format('_cm_label_text(_cm_counts.{})', _l['name']) FOR _l IN _labels])
    ) END
) FOR _p IN [_cm_value_sql(_positive)]][1];

-- SQL for the start of a row's period: a date, or for hours an instant.
CREATE OR REPLACE TEMP MACRO _cm_period_sql(_moment, _segments) AS format(
    CASE _segments['unit']
        WHEN 'hour' THEN '_cm_hour({0}, {1}, {2})'
        WHEN 'day' THEN '_cm_day({0}, {1}, {2})'
        ELSE 'date_trunc(''{3}'', _cm_day({0}, {1}, {2}))::DATE'
    END,
    _moment, _cm_literal(_segments['timezone']), _cm_literal(_segments['date']), _segments['unit']
);

-- The distinct column sets of `slices`. A flat list means the total and each name alone.
CREATE OR REPLACE TEMP MACRO _cm_slice_sets(_slices) AS [CASE
    WHEN len(_sets) > 256
    THEN _cm_fail(concat('There are ', len(_sets), ' slices. Give at most 256 in one call.'))
    ELSE [
        _cm_distinct(_set) FOR _set, _set_at IN _sets
        IF list_position(
            [list_sort(list_distinct(_s)) FOR _s IN _sets], list_sort(list_distinct(_set))
        ) = _set_at
    ]
END FOR _sets IN [CASE
    WHEN _slices IS NULL OR _slices::VARCHAR = '[]' THEN []
    WHEN typeof(_slices) LIKE '%][]' THEN TRY_CAST(_slices AS VARCHAR[][])
    ELSE list_concat([[]::VARCHAR[]], [[_alone] FOR _alone IN _cm_list(_slices)])
END]][1];

-- How a call divides its rows. `columns` are the source's key columns; `row_keys` our names for
-- them and the period; `keys` and `names` the result's key columns, by our names and the user's.
CREATE OR REPLACE TEMP MACRO _cm_segments(
    _by, _slices, _date, _every, _timezone, _rolling
) AS [[CASE
    WHEN list_count(_given['by'] || _sliced) < len(_given['by'] || _sliced)
    THEN _cm_fail('Expected the name of a column, but got NULL.')
    WHEN _date IS NULL AND (_rolling IS NOT NULL OR _every <> '1d' OR _timezone <> 'UTC')
    THEN _cm_fail('every, timezone and rolling need date, the column of dates or times.')
    WHEN _rolling::DOUBLE NOT BETWEEN 1 AND 10000 OR _rolling::DOUBLE % 1 <> 0
    THEN _cm_fail(concat('rolling is ', _rolling, '. Give a number of periods, 1 to 10000.'))
    WHEN list_unique([_cm_slice_title(_titled) FOR _titled IN _given['slices']])
        < len(_given['slices'])
    THEN _cm_fail('Two slices would have the same title. Rename a column.')
    ELSE {
        'columns': _given['by'] || _sliced,
        'by_count': len(_given['by']),
        'slices': _given['slices'],
        'sliced': _sliced,
        'date': _date::VARCHAR,
        'unit': _cm_unit(_every),
        'timezone': _timezone::VARCHAR,
        'rolling': coalesce(_rolling::INTEGER, 1),
        'row_keys': list_concat(
            ['key_' || _i FOR _i IN range(1, len(_given['by'] || _sliced) + 1)],
            CASE WHEN _date IS NOT NULL THEN ['key_period'] END),
        'keys': list_concat(
            ['key_' || _i FOR _i IN range(1, len(_given['by']) + 1)],
            CASE WHEN len(_given['slices']) > 0 THEN ['key_slice'] END,
            ['key_' || (len(_given['by']) + _i) FOR _i IN range(1, len(_sliced) + 1)],
            CASE WHEN _date IS NOT NULL THEN ['key_period'] END),
        'names': list_concat(
            _given['by'],
            CASE WHEN len(_given['slices']) > 0 THEN ['slice'] END,
            _sliced,
            CASE WHEN _date IS NOT NULL THEN ['period'] END)
    }
END
    FOR _sliced IN [_cm_distinct(flatten(_given['slices']))]][1]
    FOR _given IN [{'by': _cm_list(_by), 'slices': _cm_slice_sets(_slices)}]][1];

CREATE OR REPLACE TEMP MACRO _cm_grouped_sql(_rows, _columns, _sums) AS
    format($$SELECT {1}, {2} FROM ({0}) GROUP BY {1}$$, _rows, _cm_join(_columns), _sums);

CREATE OR REPLACE TEMP MACRO _cm_sliced_key(_column, _segments) AS
    'key_' || (_segments['by_count'] + list_position(_segments['sliced'], _column));

-- Counting once by all slice columns and rolling up is fastest, but that table can near the number
-- of rows as columns are added. Past three, each slice is counted by itself in the same scan.
CREATE OR REPLACE TEMP MACRO _cm_sliced_sql(_rows, _segments, _dimensions, _sums) AS format(
    $$SELECT {1}, CASE {2} END AS key_slice, {3} FROM ({0}) GROUP BY {4}, GROUPING SETS ({5})$$,
    CASE WHEN len(_segments['sliced'])
            <= greatest(3, list_max([len(_set) FOR _set IN _segments['slices']]))
        THEN _cm_grouped_sql(_rows, _segments['row_keys'] || _dimensions, _sums) ELSE _rows END,
    _cm_join(_segments['row_keys'] || _dimensions),
    _cm_join([format('WHEN true{} THEN {}',
        _cm_join([
            format(' AND grouping({}) = {}',
                _cm_sliced_key(_c, _segments), (NOT list_contains(_set, _c))::INTEGER)
            FOR _c IN _segments['sliced']
        ], ''),
        _cm_literal(_cm_slice_title(_set))
    ) FOR _set IN _segments['slices']], ' '),
    _sums,
    _cm_join([
        _key FOR _key, _key_at IN _segments['row_keys']
        IF _key_at <= _segments['by_count'] OR _key = 'key_period'
    ] || _dimensions),
    _cm_join([
        '(' || _cm_join([_cm_sliced_key(_c, _segments) FOR _c IN _set]) || ')'
        FOR _set IN _segments['slices']
    ])
);

-- Add each period's sums to the windows that it is part of. Unlike a running sum that is later
-- subtracted, this leaves no rounding behind. Only periods that have rows of their own are kept.
CREATE OR REPLACE TEMP MACRO _cm_rolled_sql(_summed, _segments, _dimensions, _sums) AS format(
    $$SELECT {1}, {2}
    FROM (
        SELECT * REPLACE (
            cast_to_type(key_period + shift * INTERVAL '1 {3}', key_period) AS key_period
        )
        FROM ({0}), range({4}) AS _cm_shifts(shift)
        WHERE shift = 0 OR key_period IS NOT NULL
    )
    GROUP BY {1}
    QUALIFY min(min(shift)) OVER (PARTITION BY {5}) = 0$$,
    _summed, _cm_join(_segments['keys'] || _dimensions), _sums,
    _segments['unit'], _segments['rolling'], _cm_join(_segments['keys'])
);

CREATE OR REPLACE TEMP MACRO _cm_slices_sql(_a) AS
    _cm_sliced_sql(_a['rows'], _a['segments'], _a['dimensions'], _a['sums']);

CREATE OR REPLACE TEMP MACRO _cm_windows_sql(_a) AS _cm_rolled_sql(
    CASE WHEN len(_a['segments']['slices']) = 0
        THEN _cm_grouped_sql(_a['rows'], _a['segments']['keys'] || _a['dimensions'], _a['sums'])
        ELSE _cm_deferred_sql('_cm_slices_sql', _a) END,
    _a['segments'], _a['dimensions'], _a['sums']
);

-- Sum the query `_rows` for each segment and each combination of `_dimensions` that occurs.
-- _sums: aggregates that keep their columns' names, such as 'sum(n)::BIGINT AS n'.
CREATE OR REPLACE TEMP MACRO _cm_segmented_sql(_rows, _segments, _dimensions, _sums) AS [
    CASE WHEN _segments['rolling'] = 1 AND len(_segments['slices']) = 0
        THEN _cm_grouped_sql(
            _summing['rows'], _segments['keys'] || _summing['dimensions'], _summing['sums'])
        ELSE _cm_deferred_sql(
            CASE _segments['rolling'] WHEN 1 THEN '_cm_slices_sql' ELSE '_cm_windows_sql' END,
            _summing)
    END
    FOR _summing IN [{
        'rows': _rows, 'segments': _segments, 'dimensions': _dimensions::VARCHAR[], 'sums': _sums
    }]
][1];

-- Result columns, each as {name, sql}. Counts are doubles inside a query, and stay so if weighted.
CREATE OR REPLACE TEMP MACRO _cm_columns(_names, _type := NULL) AS
    [{'name': _column, 'sql': concat(_column, '::' || _type)} FOR _column IN _names];

CREATE OR REPLACE TEMP MACRO _cm_count_columns(_names, _weight) AS
    _cm_columns(_names, CASE WHEN _weight IS NULL THEN 'BIGINT' END);

-- Select the keys, under their names, and the columns `_result`. Sort by the keys, then `_order`.
CREATE OR REPLACE TEMP MACRO _cm_finish_sql(_query, _segments, _result, _order) AS [CASE
    WHEN list_unique([lower(_n) FOR _n IN _names]) < len(_names)
    THEN _cm_fail(concat('The key ''',
        [_n FOR _n IN _names IF len([1 FOR _m IN _names IF lower(_m) = lower(_n)]) > 1][1],
        ''' would appear twice among the result''s columns (', _cm_join(_names),
        '). Rename it, or give it once.'))
    ELSE format($$SELECT {1} FROM ({0}) AS _cm_result {2}$$,
        _query,
        _cm_join([
            format('_cm_result.{} AS {}', _sql, _cm_name(_names[_sql_at]))
            FOR _sql, _sql_at IN _segments['keys'] || [_c['sql'] FOR _c IN _result]
        ]),
        coalesce('ORDER BY ' || nullif(_cm_join([
            '_cm_result.' || _term || ' NULLS LAST'
            FOR _term IN [_k || ' ASC' FOR _k IN _segments['keys']] || _order
        ]), ''), '')
    )
END FOR _names IN [_segments['names'] || [_c['name'] FOR _c IN _result]]][1];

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

CREATE OR REPLACE TEMP MACRO _cm_settings(
    _beta, _params, _zero_division, _confidence, _interval_method, _skip_undefined, _weight
) AS [CASE
    WHEN _zero_division NOT IN (0, 1)
    THEN _cm_fail(concat('zero_division is ', _zero_division, '. Give 0 or 1, or leave it out.'))
    WHEN NOT (_confidence > 0 AND _confidence <= getvariable('_cm_max_confidence'))
    THEN _cm_fail(concat('confidence is ', _confidence, '. Give a level such as 0.95.'))
    WHEN NOT list_contains(getvariable('_cm_interval_methods'), _interval_method)
    THEN _cm_unknown('interval_method', _interval_method, getvariable('_cm_interval_methods'))
    ELSE {
        'parameters': [[CASE
            WHEN _range IS NULL
            THEN _cm_unknown('parameter', _p['key'], map_keys(getvariable('_cm_parameters')))
            WHEN isfinite(_p['value'])
                AND _p['value'] >= _range['low'] AND _p['value'] <= _range['high']
            THEN _p
            ELSE _cm_fail(concat(
                'Parameter ''', _p['key'], ''' is ', _p['value'], '. Give ', _range['wanted'], '.'))
        END FOR _range IN [getvariable('_cm_parameters')[_p['key']]]][1] FOR _p IN _parameters],
        'weighted': _weight IS NOT NULL,
        'zero_division': _cm_double_sql(_zero_division),
        'skip_undefined': coalesce(_skip_undefined, false)::BOOLEAN::VARCHAR,
        'interval_method': CASE WHEN _confidence IS NOT NULL
            THEN replace(_interval_method, 'exact', 'clopper_pearson') END,
        'confidence': _cm_double_sql(_confidence),
        'z': _cm_double_sql(
            [_cm_critical_value(_level) FOR _level IN [_confidence::VARCHAR::DOUBLE]][1])
    }
END FOR _parameters IN [map_entries(map_concat(
    coalesce(_params::MAP(VARCHAR, DOUBLE), MAP {}),
    CASE WHEN _beta IS NULL THEN MAP {} ELSE MAP {'beta': _beta::VARCHAR::DOUBLE} END
))]][1];

-- A program with its placeholders filled in for one metric. No text of the user's gets here:
-- `_asked` is a name from the catalogue and the rest are numbers.
CREATE OR REPLACE TEMP MACRO _cm_fill_in(_program, _asked, _metric, _settings) AS (_program)
    .replace('{name}', _asked)
    .replace('{metric}', 'cm_' || _metric['name'] || '_from_counts')
    .replace('{parameters}', _cm_join([
        format(', "{}" := {}', _p['key'], _cm_double_sql(_p['value']))
        FOR _p IN _settings['parameters'] IF contains(_metric['passed'], '"' || _p['key'] || '"')
    ], ''))
    .replace('{min}', _cm_double_sql(_metric['min']))
    .replace('{max}', _cm_double_sql(_metric['max']))
    .replace('{worst}', _cm_double_sql(_metric['worst']))
    .replace('{zero_division}', _settings['zero_division'])
    .replace('{skip_undefined}', _settings['skip_undefined'])
    .replace('{confidence}', _settings['confidence'])
    .replace('{z}', _settings['z']);

-- The steps of the programs `_names` and of those that they use, for one request.
CREATE OR REPLACE TEMP MACRO _cm_steps(_names, _request, _settings) AS _cm_fill_in(
    [[
        _own || _cm_join([_programs[_used] FOR _used IN regexp_extract_all(
            (_own).replace('{scale}', _request['metric']['scale'])
                .replace('{interval_method}', concat(_settings['interval_method'])),
            'uses (.*)', 1)], '')
        FOR _own IN [_cm_join([_programs[_named] FOR _named IN _names], '')]
    ][1] FOR _programs IN [CASE WHEN _settings['weighted']
        THEN map_concat(getvariable('_cm_programs'), getvariable('_cm_weighted_programs'))
        ELSE getvariable('_cm_programs')
    END]][1],
    _request['asked'], _request['metric'], _settings
);

-- The endings of the names of a metric's columns.
CREATE OR REPLACE TEMP MACRO _cm_endings(_settings) AS
    CASE WHEN _settings['interval_method'] IS NULL THEN [''] ELSE ['', '_low', '_high'] END;

-- The result columns of the metrics `_names`.
CREATE OR REPLACE TEMP MACRO _cm_metric_columns(_names, _settings) AS flatten([
    [
        {'name': _shown || _end, 'sql': '_out_' || _shown || _end || '::DOUBLE'}
        FOR _end IN _cm_endings(_settings)
    ]
    FOR _shown IN _names
]);

-- The steps and columns of a list of {asked, metric, value, interval}; the last two name programs.
CREATE OR REPLACE TEMP MACRO _cm_outputs(_requests, _settings) AS {
    'steps': _cm_join([_cm_steps([_r['value'], CASE
        WHEN _settings['interval_method'] IS NULL THEN NULL
        WHEN _r['metric']['has_interval'] THEN _r['interval']
        ELSE 'no interval'
    END], _r, _settings) FOR _r IN _requests], ''),
    'columns': _cm_metric_columns([_r['asked'] FOR _r IN _requests], _settings)
};

-- `_call` with the `outputs` of its `requests` and `settings`, as a list of one for a FOR.
CREATE OR REPLACE TEMP MACRO _cm_with_outputs(_call) AS [
    struct_insert(_given, outputs := _cm_outputs(_given['requests'], _given['settings']))
    FOR _given IN [_call]
];

-- Wrap `_query` in one SELECT for each stage of `_steps`, where a step that several metrics share
-- is taken once. Stage 20 adds the cell rows of _cm_table, which are many, so that only steps that
-- need them read them. Stage 50 sums each group's rows.
CREATE OR REPLACE TEMP MACRO _cm_evaluate_sql(_query, _steps, _segments) AS list_reduce(
    list_sort(list_distinct(regexp_extract_all(_steps, '(?m)^ *(\d\d) ', 1)), 'ASC'),
    lambda _inner, _stage: format(
        CASE
            WHEN _stage = '20'
            THEN $$FROM ({0}) UNION ALL BY NAME FROM _cm_table WHERE part = 'cell'$$
            WHEN _stage = '50' THEN $$SELECT {2}, {1} FROM ({0}) GROUP BY {2}$$
            WHEN _stage > '50' THEN $$SELECT *, {1} FROM ({0})$$
            ELSE $$SELECT *, {1} FROM ({0}) WINDOW _group AS (PARTITION BY {2}),
                _row AS (PARTITION BY {2}, y_true), _column AS (PARTITION BY {2}, y_pred)$$
        END,
        _inner,
        _cm_join(list_distinct(regexp_extract_all(_steps, '(?m)^ *' || _stage || ' (.*)$', 1))),
        _cm_join(['key_0'] || _segments['keys'])
    ),
    _query
);

-- The result for a table with tp, fp, fn and tn: the keys, the `_leading` columns and the metrics.
CREATE OR REPLACE TEMP MACRO _cm_binary_result(
    _query, _segments, _leading, _asked, _settings, _order, _of_classes := false
) AS TABLE
    FROM query([
        _cm_finish_sql(
            format('FROM ({}) WHERE {}',
                _cm_evaluate_sql(_query, _call['outputs']['steps'], _call['segments']),
                CASE WHEN _of_classes THEN $$part = 'class' AND position IS NOT NULL$$
                    ELSE 'true' END),
            _call['segments'], _call['leading'] || _call['outputs']['columns'], _order)
        FOR _call IN _cm_with_outputs({
            'segments': _segments,
            'leading': _leading,
            'settings': _settings,
            'requests': _cm_binary_requests(
                CASE WHEN _asked IS NULL
                    THEN getvariable('_cm_default_binary') ELSE _cm_list(_asked) END,
                [_c['name'] FOR _c IN _leading], _of_classes)
        })
    ][1]);
