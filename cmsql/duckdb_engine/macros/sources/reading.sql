-- Reading files -----------------------------------------------------------------------------------
-- What the readers of every format share.

-- What binding `_query` shows: {columns: [{name, type}], error}. Unlike DESCRIBE, this can be asked
-- while a query is being written. It does not see the caller's CTEs.
CREATE OR REPLACE TEMP MACRO _cm_described(_query) AS [
    {
        'columns': list_zip(
            json_extract_string(_plan, '$..values[0][*].value'),
            json_extract_string(_plan, '$..values[1][*].value')
        )::STRUCT(name VARCHAR, type VARCHAR)[],
        'error': json_extract_string(_plan, '$.error_message')
    }
    FOR _plan IN [json_serialize_plan('FROM (DESCRIBE ' || _query || ')')]
][1];

-- How many parts of a path are hidden, like _temporary or .cache but not _day=1 or "..".
CREATE OR REPLACE TEMP MACRO _cm_hidden_parts(_path) AS
    len([_part FOR _part IN parse_path(_path) IF regexp_full_match(_part, '[._][^=.][^=]*')]);

-- The rows of files, with `_cm_file` and with the keys in their paths, unless `_options` say
-- otherwise. DuckDB would let a key above the source override a column, so that case goes apart.
CREATE OR REPLACE TEMP MACRO _cm_files_sql(_reader, _paths, _options) AS CASE
    WHEN contains(_options, 'hive_partitioning')
        OR NOT regexp_matches(_cm_join(_paths, chr(10)), '(?m)^[^*\n]*=[^*\n]*[/\\]')
    THEN concat(
        'FROM ', _reader, '(', _cm_list_sql(_paths), $$, filename = '_cm_file', $$, _options,
        ') WHERE _cm_hidden_parts(_cm_file) <= ',
        list_max([_cm_hidden_parts(_path) FOR _path IN _paths])
    )
    ELSE concat('FROM query(_cm_keyed_sql(',
        _cm_literal(_reader), ', ', _cm_list_sql(_paths), ', ', _cm_literal(_options),
        ')) WHERE true')
END;
