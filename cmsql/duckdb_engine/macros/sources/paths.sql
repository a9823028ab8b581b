-- Sources -----------------------------------------------------------------------------------------
-- Every table macro expands _cm_source_sql, so it only names each format's reader in the query that
-- it writes: a call on a table or on Parquet never pays for binding the readers of text files.

-- The reader for a source. A bare word is a table, so a folder needs a slash.
CREATE OR REPLACE TEMP MACRO _cm_source_format(_path) AS CASE
    WHEN regexp_matches(_path, '(?i)\.(csv|tsv|tab|txt)(\.gz|\.zst)?(/|\?.*)?$') THEN 'csv'
    WHEN regexp_matches(_path, '(?i)\.(jsonl?|ndjson)(\.gz|\.zst)?(/|\?.*)?$') THEN 'json'
    WHEN regexp_matches(_path, '(?i)[*?]|\.(parquet|parq|pq)$') THEN 'parquet'
    WHEN regexp_matches(_path, '[/\\]|^\.+$') THEN 'folder'
    ELSE 'table'
END;

-- The arguments of a reader (_paths, _roles, _encoding, _date_format), written out as SQL.
CREATE OR REPLACE TEMP MACRO _cm_reader_arguments_sql(_paths, _roles, _encoding, _date_format) AS
format(
    '{}, {}::STRUCT(keys VARCHAR[], labels VARCHAR[], numbers VARCHAR[], dates VARCHAR[]), {}, {}',
    _cm_list_sql(_paths), _cm_literal(_roles), _cm_literal(_encoding), _cm_literal(_date_format)
);

CREATE OR REPLACE TEMP MACRO _cm_reader_sql(_reader, _arguments) AS
    format('FROM query(_cm_{}_sql({}))', _reader, _arguments);

-- How many parts of a path are hidden, like _temporary or .cache but not _day=1 or "..".
CREATE OR REPLACE TEMP MACRO _cm_hidden_parts(_path) AS
    len([_part FOR _part IN parse_path(_path) IF regexp_full_match(_part, '[._][^=.][^=]*')]);

-- The files' rows, and `_cm_file`. A final * does not match _SUCCESS or .crc files, and hidden
-- folders are left out unless a path spells them.
CREATE OR REPLACE TEMP MACRO _cm_files_sql(_reader, _paths, _options) AS format($$
    FROM {}({}, filename = '_cm_file', {})
    WHERE _cm_hidden_parts(_cm_file) <= {}
    $$,
    _reader,
    _cm_list_sql([
        regexp_replace(regexp_replace(_path, '\*\*$', '**/*'), '(^|[/\\])\*$', '\1[!._]*')
        FOR _path IN _paths
    ]),
    _options,
    list_max([_cm_hidden_parts(_path) FOR _path IN _paths])
);

-- Each reader takes the same arguments and writes a SELECT of every column.

-- DuckDB combines integers and FLOAT into FLOAT, which cannot tell large integers apart.
CREATE OR REPLACE TEMP MACRO _cm_not_rounded(_value, _column) AS CASE
    WHEN typeof(_value) = 'FLOAT' AND abs(TRY_CAST(_value AS FLOAT)) BETWEEN 16777216 AND 2e19
    THEN _cm_fail(concat(
        'Column ''', _column, ''' is FLOAT in some file, which rounds whole numbers as large as ',
        _value::VARCHAR, '. Give it one type in all files, or use Python or the command line.'))
    ELSE true
END;

CREATE OR REPLACE TEMP MACRO _cm_parquet_sql(_paths, _roles, _encoding, _date_format) AS concat(
    'SELECT * EXCLUDE (_cm_file) ',
    _cm_files_sql('read_parquet', _paths, 'union_by_name = true'),
    CASE WHEN NOT regexp_full_match(_cm_join(_paths), '[^*?,]*\.parquet') THEN _cm_join([
        format(' AND _cm_not_rounded({}, {})', _cm_name(_exact), _cm_literal(_exact))
        FOR _exact IN _roles['keys'] || _roles['labels']
    ], '') END
);

-- query() cannot look into a folder, but the choice of an overload can.
CREATE OR REPLACE TEMP MACRO _cm_folder_by_probe
    (_probe VARCHAR, _arguments) AS TABLE (FROM query(_cm_reader_sql('parquet', _arguments))),
    (_probe BOOLEAN, _arguments) AS TABLE (FROM query(_cm_reader_sql('csv', _arguments)));

-- A folder's Parquet files, or else its .csv files. Before DuckDB 2.0 a search that finds nothing
-- is always an error.
CREATE OR REPLACE TEMP MACRO _cm_folder_sql(_paths, _roles, _encoding, _date_format) AS format(
    CASE WHEN version() LIKE 'v1.%' THEN $$FROM query(_cm_reader_sql('parquet', {1}))$$ ELSE $$
        FROM _cm_folder_by_probe(
            _cm_either(
                typeof((SELECT _cm_row FROM read_parquet({0}, allow_empty = true) AS _cm_row))
                    = typeof({{empty: true}}),
                false,
                NULL::VARCHAR
            ),
            {1}
        )
    $$ END,
    _cm_list_sql(_paths),
    _cm_literal(_cm_reader_arguments_sql(_paths, _roles, _encoding, _date_format))
);

CREATE OR REPLACE TEMP MACRO _cm_table_sql(_names, _roles, _encoding, _date_format) AS _cm_join(
    ['FROM query_table(' || _cm_literal(_table) || ')' FOR _table IN _names], ' UNION ALL BY NAME '
);

-- Any list: each format goes to its own reader.
CREATE OR REPLACE TEMP MACRO _cm_mixed_sql(_paths, _roles, _encoding, _date_format) AS CASE
    WHEN list_count(_paths) < greatest(len(_paths), 1)
        THEN _cm_fail('No source was given. Pass a path, a glob or the name of a table.')
    ELSE _cm_join([
        _cm_reader_sql(_format, _cm_reader_arguments_sql(
            [_path FOR _path IN _paths IF _cm_source_format(_path) = _format],
            _roles, _encoding, _date_format
        ))
        FOR _format IN list_sort(list_distinct([_cm_source_format(_path) FOR _path IN _paths]))
    ], ' UNION ALL BY NAME ')
END;

-- Any list, with `_date_format` applied to the date columns.
CREATE OR REPLACE TEMP MACRO _cm_dated_sql(_paths, _roles, _encoding, _date_format) AS format(
    'SELECT * REPLACE ({}) FROM ({})',
    _cm_join([
        format('_cm_as_date({0}, {1}, {2}) AS {0}',
            _cm_name(_date), _cm_literal(_date), _cm_literal(_date_format))
        FOR _date IN _roles['dates']
    ]),
    _cm_mixed_sql(_paths, _roles, _encoding, _date_format)
);

-- A SELECT of every column of `_source`: a path, glob, directory, table name or list of them.
-- _roles: {keys, labels, numbers, dates}, each a list of column names.
-- _reading: {where, encoding, date_format}, each text or NULL.
CREATE OR REPLACE TEMP MACRO _cm_source_sql(_source, _roles, _reading) AS [
    format(
        E'FROM query(_cm_{}_sql({})) WHERE ({}\n)',
        CASE
            WHEN _given['reading']['date_format'] IS NOT NULL AND len(_given['roles']['dates']) > 0
                THEN 'dated'
            WHEN len(_given['paths']) = 1 THEN _cm_source_format(_given['paths'][1])
            ELSE 'mixed'
        END,
        _cm_reader_arguments_sql(
            _given['paths'], _given['roles'],
            _given['reading']['encoding'], _given['reading']['date_format']
        ),
        coalesce(_given['reading']['where'], 'true')
    )
    FOR _given IN [{paths: _cm_list(_source), roles: _roles, reading: _reading}]
][1];
