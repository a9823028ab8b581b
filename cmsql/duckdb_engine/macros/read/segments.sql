-- Groups, slices and rolling windows --------------------------------------------------------------
-- Inside a query the keys are called key_1, key_2 and so on, so that no name of the user's can meet
-- one of ours. The constant key_0 lets COLUMNS('^key_') match when there are no others.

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

CREATE OR REPLACE TEMP MACRO _cm_slice_title(_set) AS
    CASE WHEN len(_set) = 0 THEN 'overall' ELSE _cm_join(_set) END;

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
