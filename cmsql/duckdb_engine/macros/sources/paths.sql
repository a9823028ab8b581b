-- Sources -----------------------------------------------------------------------------------------
-- What a call reads travels as the struct `_read`. `used` has the columns' names in lower case, and
-- `filters` says whether a reader of text is to apply `where`, or only to type what it names.
CREATE OR REPLACE TEMP MACRO _cm_read_of(_source, _roles, _call) AS [from_json(_call, '{
    "where": "TEXT", "encoding": "TEXT", "date_format": "TEXT", "csv_options": "JSON",
    "function": "TEXT", "positive": "TEXT", "count": "TEXT", "score": "JSON"
}')].list_transform(lambda _given: {
    'paths': _source::VARCHAR[],
    'format': NULL::VARCHAR,
    'roles': _roles::JSON::STRUCT(keys TEXT[], labels TEXT[], numbers TEXT[], dates TEXT[]),
    'used': [
        lower(replace(trim(_word, '"'), '""', '"'))
        FOR _word IN list_concat(
            json_extract_string(_roles::JSON, '$.*[*]'),
            regexp_extract_all(
                regexp_replace(_given['where'], $$'[^']*'$$, '', 'g'), '("[^"]*")+|[\pL\d_]+'))
    ],
    'where': _given['where'],
    'filters': true,
    'encoding': _given['encoding'],
    'date_format': _given['date_format'],
    'csv_options': _given['csv_options']::VARCHAR,
    'keys': []::VARCHAR[],
    'whole': _given['count'] IS NOT NULL,
    'binary': coalesce(_given['positive'] IS NULL AND (
        _given['function'] IN ('metrics', 'curve', 'best_threshold', 'calibration')
        OR json_array_length(_given['score']) = 1), false)
})[1];

-- Why SQL cannot read a path, or NULL. A wildcard matches a regular file but no pipe.
CREATE OR REPLACE TEMP MACRO _cm_path_fault(_path) AS CASE
    WHEN regexp_matches(_path, '(?i)\.(arrows?|feather|ipc|xls[xmb]?|ods|duckdb|ddb|db)(:.*)?$')
        THEN concat('In SQL, cmsql reads Parquet, CSV and JSON Lines files. Make a view of ''',
            _path, ''' with ATTACH, read_xlsx or read_arrow, and pass its name.')
    WHEN regexp_matches(_path, '(?i)\.(avro|orc|lance|pkl|pickle|joblib|np[yz]|pt|safetensors|h5'
        || '|hdf5?|sqlite3?|rds|rdata|sav|dta|sas7bdat|mat|arff|xml|html?|zip|7z|tar|tgz|bz2|xz)$')
        THEN _cm_say_foreign_format(_path, 'a ' || regexp_extract(_path, '\.\w+$') || ' file')
    WHEN regexp_matches(_path, '^[^*?[:]*\w$') AND [
        _cm_matches(_tried) FOR _tried IN [_path, regexp_replace(_path, '(.)$', '[\1]')]
    ] = [true, false] THEN concat('''', _path, ''' is a named pipe, which can be read only once. ',
        'Make a table of it, and pass its name.')
END;

-- A source as {given, globs}: the glob that it stands for, and those to read. A table has no glob.
CREATE OR REPLACE TEMP MACRO _cm_listed(_path) AS [
    CASE
        WHEN _cm_unless(_cm_path_fault(_glob)) AND contains(_glob, '*')
            THEN {'given': _glob, 'globs': _cm_visible_globs(_glob)}
        ELSE {'given': _glob, 'globs': [coalesce(_glob, _path, _cm_fail(_cm_say_no_source()))]}
    END
    FOR _glob IN [CASE WHEN _cm_source_format(_path) <> 'table' THEN _cm_glob(_path) END]
][1];

CREATE OR REPLACE TEMP MACRO _cm_table_sql(_read) AS
    _cm_filtered_sql('FROM query_table(' || _cm_literal(_read['paths'][1]) || ') WHERE true', _read);

-- `_read` with the keys that override a text file's own columns.
CREATE OR REPLACE TEMP MACRO _cm_with_keys(_read) AS struct_update(_read, keys := [
    lower(_key['name']) FOR _key IN _cm_keys_of(_read['paths'])
    IF NOT _cm_is_above(_key['name'], _read['paths'])
]);

-- True, unless a union has given `_value` another kind of type than it had in its own part.
CREATE OR REPLACE TEMP MACRO _cm_kept_type(_value, _own, _column, _part) AS _cm_unless(CASE
    WHEN _value IS NOT NULL AND (
        _cm_type_kind(_own) <> _cm_type_kind(typeof([_value]))
        OR typeof(_value) = 'FLOAT' AND _own <> 'FLOAT[]' AND abs(TRY_CAST(_value AS FLOAT)) >= 16777216)
    THEN _cm_say_unrelated_types(_column, _own[:-3], _part, typeof(_value), 'another source')
END);

-- A SELECT of every column of any sources. Each format, and each table, is one part of a union.
-- The readers are only named here, so that a call binds just those that it needs.
CREATE OR REPLACE TEMP MACRO _cm_sources_sql(_read) AS [
    [_cm_listed(_path) FOR _path IN if(len(_read['paths']) > 0, _read['paths'], [NULL])]
].list_transform(lambda _listed: {
    'given': [_each['given'] FOR _each IN _listed IF _each['given'] IS NOT NULL],
    'tables': [_each['globs'][1] FOR _each IN _listed IF _each['given'] IS NULL],
    'globs': flatten([_each['globs'] FOR _each IN _listed IF _each['given'] IS NOT NULL])
}).list_transform(lambda _s: struct_insert(_s, parts := [
    {'reader': 'table', 'format': 'table', 'paths': [_table]} FOR _table IN _s['tables']
] || [
    {
        'reader': if(_format = 'parquet', 'parquet', 'text'),
        'format': _format,
        'paths': [_glob FOR _glob IN _s['globs'] IF _cm_source_format(_glob) = _format]
    }
    FOR _format IN ['parquet', 'csv', 'json']
].list_filter(lambda _part: len(_part['paths']) > 0))).list_transform(lambda _s: _cm_fill($$
    SELECT COLUMNS(lambda _column: NOT starts_with(_column, '_cm_'))
    FROM ({parts})
    WHERE true {checked} {alike} {where}$$, {
    'parts': _cm_join([
        concat(
            'SELECT *',
            CASE WHEN len(_s['parts']) > 1 THEN concat($$, typeof([COLUMNS(*)]) AS '_cm_type_\0', $$,
                _cm_literal(_part['paths'][1]), ' AS _cm_part') END,
            ' FROM query([_cm_', _part['reader'], '_sql(',
            if(_part['reader'] = 'text', '_cm_with_keys(_given)', '_given'), ') FOR _given IN [',
            _cm_literal(json_merge_patch(
                to_json(_read), to_json(_part), to_json({'filters': len(_s['parts']) = 1}))),
            '.from_json(', _cm_literal(to_json(typeof(_read))), ')]][1])'
        )
        FOR _part IN _s['parts']
    ], ' UNION ALL BY NAME '),
    'checked': CASE WHEN len(_s['given']) > 1 OR contains(_s['given'][1], '*') THEN concat(
        'AND (FROM _cm_checked_files(', _cm_literal(_s['given']), '::VARCHAR[], ',
        _cm_literal(_s['globs']), '::VARCHAR[]))')
    END,
    'alike': CASE WHEN len(_s['parts']) > 1 THEN _cm_each(
        $$ AND _cm_kept_type("{text}", "_cm_type_{text}", alias("{text}"), _cm_part)$$,
        json_extract_string(to_json(_read['roles']), '$.*[*]'))
    END,
    'where': CASE WHEN len(_s['parts']) > 1 THEN 'AND (' || _read['where'] || E'\n)' END
}))[1];

-- A SELECT of every column of `_source`: a path, glob, folder, table name or list of them.
-- _roles: {keys, labels, numbers, dates}, each a list of column names.
-- Every call binds this, so it reads only one table or Parquet file itself.
CREATE OR REPLACE TEMP MACRO _cm_source_sql(_source, _roles, _call) AS CASE
    WHEN _call['date_format'] IS NULL
        AND regexp_full_match(to_json(_source), '\["(\w+|[^"*?=\\]+\.parquet)"\]')
    THEN concat(
        if(contains(_source::VARCHAR, '.'), 'FROM read_parquet', 'FROM query_table'),
        '(', _cm_literal(_source), '::VARCHAR[]',
        if(contains(_source::VARCHAR, '.'), ', can_have_nan = true', ''),
        ') WHERE (', coalesce(_call['where'], 'true'), E'\n)')
    ELSE concat(
        'FROM query([_cm_sources_sql(_given) FOR _given IN [_cm_read_of(',
        _cm_texts_sql(_source), ', ', _cm_literal(to_json(_roles)), ', ',
        _cm_literal(to_json(_call)), ')]][1])')
END;
