-- Keys in paths, such as day=2024-01-31/ ----------------------------------------------------------

-- The keys in the paths of the files, as {name, type}.
CREATE OR REPLACE TEMP MACRO _cm_keys_of(_globs) AS _cm_described(
    'FROM read_csv(' || _cm_list_sql(_globs) || $$, auto_detect = false, columns = {_: 'INT'})$$
)['columns'][2:];

-- Whether the key `_name` stands only in the start of `_globs` that has no wildcard.
CREATE OR REPLACE TEMP MACRO _cm_is_above(_name, _globs) AS list_bool_and([
    contains('/' || regexp_extract(replace(_glob, '\', '/'), '^[^*]*/'), '/' || _name || '=')
    FOR _glob IN _globs
]);

-- The rows of files with keys that are taken from each path here, and not by DuckDB.
CREATE OR REPLACE TEMP MACRO _cm_keyed_sql(_reader, _paths, _options) AS [
    _cm_files_sql(_reader, _paths, _options || ', hive_partitioning = false')
].list_transform(lambda _rows: {
    'rows': _rows,
    'own': [lower(_column['name']) FOR _column IN _cm_described(_rows)['columns']]
}).list_transform(lambda _read: struct_insert(_read, keys := [
    _key FOR _key IN _cm_keys_of(_paths)
    IF NOT (list_contains(_read['own'], lower(_key['name'])) AND _cm_is_above(_key['name'], _paths))
])).list_transform(lambda _read: concat(
    'SELECT COLUMNS(lambda _column: NOT list_contains(',
    _cm_list_sql([lower(_key['name']) FOR _key IN _read['keys']]), ', lower(_column)))',
    _cm_join([
        concat(', TRY_CAST(_cm_key_in(_cm_file, ', _cm_literal(_key['name']), ') AS ', _key['type'],
            ') AS ', _cm_name(_key['name']))
        FOR _key IN _read['keys']
    ], ''),
    ' ', _read['rows']
))[1];

CREATE OR REPLACE TEMP MACRO _cm_key_in(_file, _key) AS nullif(url_decode(regexp_extract(
    _file, '(?s)^(?:.*[/\\])?' || regexp_escape(_key) || '=([^/\\]*)[/\\]', 1
)), '__HIVE_DEFAULT_PARTITION__');
