-- The last SELECT ---------------------------------------------------------------------------------

-- In: key and the `_columns`. Out: the keys under their own names, then the `_columns`, sorted by
-- the keys, unless `_keys_first` is false, and then by `_order`, such as ['threshold DESC'].
-- 'metrics' among the columns stands for the fields of that struct. The `_counts` are doubles inside
-- a query, and stay so only if weighted. `_flat` is as in _cm_scan.
CREATE OR REPLACE TEMP MACRO _cm_result(
    _table, _call, _columns, _order := NULL, _counts := ['support', 'tp', 'fp', 'fn', 'tn'],
    _flat := false, _keys_first := true
) AS TABLE FROM query([_cm_fill($$
    SELECT {keys} {columns} FROM query_table({table}) AS _cm_result {distinct} {order}$$, {
    'table': _cm_literal(_table),
    'keys': CASE WHEN _cm_are_distinct(_result['keys'] || _result['columns'])
        THEN _cm_each(_result['key'] || ' AS "{text}", ', _result['keys']) END,
    'columns': _cm_join([CASE
        WHEN _column = 'metrics' THEN 'metrics.* EXCLUDE (_cm_none)'
        WHEN _result['whole'] AND list_contains(_counts, _column)
        THEN concat('_cm_result.', _column, '::BIGINT AS ', _column)
        ELSE '_cm_result.' || _column
    END FOR _column IN _result['columns']]),
    'distinct': CASE WHEN len(_result['keys']) > 0 AND list_contains(_result['columns'], 'metrics')
        THEN concat('WHERE _cm_are_distinct(', _cm_literal(_result['keys']), $$::VARCHAR[]
            || regexp_extract_all(typeof(metrics), '[( ]"?(\pL\w*)"? DOUBLE', 1))$$) END,
    'order': 'ORDER BY ' || nullif(rtrim(concat(
        CASE WHEN _keys_first
            THEN _cm_each(_result['key'] || ' ASC NULLS LAST, ', _result['keys']) END,
        '_cm_result.' || list_aggregate(_order::VARCHAR[], 'string_agg', ' NULLS LAST, _cm_result.')
            || ' NULLS LAST'
    ), ', '), '')
}) FOR _result IN [{
    'keys': _cm_key_names(_call),
    'key': CASE WHEN _flat THEN '_cm_result."key {text}"' ELSE '_cm_result.key."{text}"' END,
    'columns': _columns,
    'whole': _call['weight'] IS NULL
}]][1]);
