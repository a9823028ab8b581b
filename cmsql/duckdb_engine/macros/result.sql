-- The last SELECT ---------------------------------------------------------------------------------

-- True, or an error if the struct `_metrics` has a field that is named like one of the `_keys`,
-- which is a pattern. It is settled when the query is planned.
CREATE OR REPLACE TEMP MACRO _cm_no_metric_is_key(_metrics, _keys) AS CASE
    WHEN NOT regexp_matches(typeof(_metrics), _keys) THEN true
    ELSE _cm_fail(_cm_say_key_twice(regexp_extract(typeof(_metrics), _keys, 1), 'the metrics'))
END;

CREATE OR REPLACE TEMP MACRO _cm_result_sql(_table, _keys, _key, _columns, _whole, _order) AS concat(
    'SELECT ',
    CASE WHEN _cm_are_distinct(_keys || _columns) THEN _cm_each(_key || ' AS "{text}", ', _keys) END,
    _cm_join([CASE
        WHEN _column = 'metrics' THEN 'metrics.* EXCLUDE (_cm_none)'
        WHEN list_contains(_whole, _column)
        THEN concat('_cm_result.', _column, '::BIGINT AS ', _column)
        ELSE '_cm_result.' || _column
    END FOR _column IN _columns]),
    ' FROM query_table(', _cm_literal(_table), ') AS _cm_result',
    CASE WHEN len(_keys) > 0 AND list_contains(_columns, 'metrics') THEN concat(
        ' WHERE _cm_no_metric_is_key(metrics, ',
        _cm_literal(concat(
            '(?i)[( ]"?(', _cm_join([regexp_escape(_k) FOR _k IN _keys], '|'), ')"? DOUBLE')), ')'
    ) END,
    CASE WHEN _order <> '' THEN ' ORDER BY ' || rtrim(_order, ', ') END
);

-- In: key and the `_columns`. Out: the keys under their own names, then the `_columns`, sorted by
-- the keys, unless `_keys_first` is false, and then by `_order`, such as ['threshold DESC'].
-- 'metrics' among the columns stands for the fields of that struct. The `_counts` are doubles inside
-- a query, and stay so only if weighted. `_flat` is as in _cm_scan.
CREATE OR REPLACE TEMP MACRO _cm_result(
    _table, _call, _columns, _order := NULL, _counts := ['support', 'tp', 'fp', 'fn', 'tn'],
    _flat := false, _keys_first := true
) AS TABLE FROM query(
    list_transform([_call], lambda _given: {
        'keys': _cm_key_names(_given),
        'key': CASE WHEN _flat THEN '_cm_result."key {text}"' ELSE '_cm_result.key."{text}"' END,
        'columns': _columns,
        'whole': CASE WHEN _given['weight'] IS NULL THEN _counts::VARCHAR[] END
    }).list_transform(lambda _shown: struct_insert(_shown, sorting := concat(
        CASE WHEN _keys_first
            THEN _cm_each(_shown['key'] || ' ASC NULLS LAST, ', _shown['keys']) END,
        '_cm_result.' || list_aggregate(_order::VARCHAR[], 'string_agg', ' NULLS LAST, _cm_result.')
            || ' NULLS LAST'
    ))).list_transform(lambda _shown: _cm_result_sql(
        _table, _shown['keys'], _shown['key'], _shown['columns'], _shown['whole'], _shown['sorting']
    ))[1]
);
