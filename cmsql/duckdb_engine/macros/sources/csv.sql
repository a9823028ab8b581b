-- CSV and TSV -------------------------------------------------------------------------------------

-- Options of read_csv. Left to guess, the sniffer may take ' for a quote and drop rows that start
-- with #. `_layout` has further options, or is NULL to leave the layout to the sniffer.
CREATE OR REPLACE TEMP MACRO _cm_dialect_sql(_encoding, _layout) AS concat(
    $$quote = '"', escape = '"', comment = '', encoding = $$,
    _cm_literal(_cm_encoding(_encoding)),
    ', ' || _layout
);

-- A read of CSV files, for a FROM clause. `_options` add to those of `_dialect`.
CREATE OR REPLACE TEMP MACRO _cm_read_csv_sql(_paths, _dialect, _options) AS format(
    'query(_cm_files_sql(''read_csv'', {}, {}))',
    _cm_list_sql(_paths), _cm_literal(_dialect || ', ' || _options)
);

-- Whether files may differ in their columns, which takes a look at each. Python shadows this macro
-- for files that it knows to be alike.
CREATE OR REPLACE TEMP MACRO _cm_csv_files_differ() AS true;

-- Every cell as text. A CTE of this that is read twice would be held in memory.
CREATE OR REPLACE TEMP MACRO _cm_csv_cells_sql(_paths, _dialect) AS _cm_read_csv_sql(
    _paths, _dialect,
    'header = true, all_varchar = true, files_to_sniff = 1, union_by_name = '
        || _cm_csv_files_differ()
);

-- No rows, in the types that fit every value of the files. This reads them whole while the query
-- is bound, so Python keeps the answer and shadows this macro.
CREATE OR REPLACE TEMP MACRO _cm_csv_types(_paths, _dialect) AS TABLE
    SELECT * EXCLUDE (_cm_file)
    FROM query(_cm_files_sql('read_csv', _paths, _dialect || $$,
        header = true, union_by_name = true, sample_size = -1, nullstr = _cm_missing_words(),
        auto_type_candidates = ['BOOLEAN', 'BIGINT', 'DOUBLE', 'DATE', 'TIMESTAMP'],
        dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%d %H:%M:%S'
    $$))
    LIMIT 0;

-- A subquery whose type shows whether `_label` starts empty. The sniffer calls an empty column
-- text, like one of words. With the header as data and its name as the date format, it is a DATE.
CREATE OR REPLACE TEMP MACRO _cm_emptiness_sql(_paths, _dialect, _label) AS format(
    '(SELECT _cm_row FROM {} AS _cm_row LIMIT 0)',
    _cm_read_csv_sql(_paths, _dialect, format(
        $$header = false, files_to_sniff = 1, nullstr = _cm_missing_words(),
        auto_type_candidates = ['DATE'], dateformat = {}$$,
        _cm_literal(replace(_label, '%', '%%'))
    ))
);

CREATE OR REPLACE TEMP MACRO _cm_is_empty(_typed, _emptiness) AS
    typeof(_typed) = 'VARCHAR' AND regexp_matches(typeof(_emptiness), 'column\d+ DATE');

-- Over the first rows of a label column: one of its values if all are words, else NULL.
CREATE OR REPLACE TEMP MACRO _cm_only_words(_text) AS CASE
    WHEN count(TRY_CAST(_text AS DOUBLE)) + count(TRY_CAST(trim(_text) AS BOOLEAN)) > 0 THEN NULL
    -- A long file that is sorted by label may have its numbers further down.
    WHEN count(*) < 20000 OR min(_text) < max(_text) THEN min(_cm_unless_missing(_text))
END;

-- Over the first column: whether its last cell, and no other, reads Total.
CREATE OR REPLACE TEMP MACRO _cm_ends_in_total(_text) AS
    lower(last(_text)) IN ('total', 'totals', 'grand total')
    AND count_if(_text ILIKE '%total%') = 1;

-- `_template` filled in with the text of each named column, and with its name.
CREATE OR REPLACE TEMP MACRO _cm_each_text_sql(_template, _names) AS [
    format(_template, _cm_name(_name) || '::VARCHAR', _cm_literal(_name))
    FOR _name IN _names
];

-- One row of what the first rows of `_cells` show: a space after each separator, decimal commas,
-- label columns of words. Also `emptiness`, with a _cm_emptiness_sql for each label column.
CREATE OR REPLACE TEMP MACRO _cm_csv_survey_sql(_cells, _roles, _emptiness) AS format($$
    SELECT
        coalesce(bool_and(starts_with(#2::VARCHAR, ' ')), false) AS spaced,
        coalesce(bool_or(list_bool_or([{0}]::BOOLEAN[])), false) AS decimal_comma,
        [{1}]::VARCHAR[] AS words,
        {2} AS emptiness
    FROM (FROM {4} LIMIT 20000)
    HAVING CASE
        WHEN count(*) < 20000 AND _cm_ends_in_total(#1::VARCHAR) {3}
            THEN _cm_fail('File ''' || last(_cm_file) || ''' ends in a row of totals. Remove it.')
        ELSE true
    END
    $$,
    _cm_join(_cm_each_text_sql('_cm_proves_decimal_comma({0})', _roles['numbers'])),
    _cm_join(_cm_each_text_sql('_cm_only_words({0})', _roles['labels'])),
    format('row({})', CASE WHEN len(_emptiness) > 1 THEN _cm_join(_emptiness) ELSE 'false' END),
    -- Total may be a class.
    _cm_join(
        _cm_each_text_sql('AND last({0}) IS DISTINCT FROM last(#1)::VARCHAR', _roles['labels']), ' '
    ),
    _cells
);

-- Whether a column shows that the header does not describe a file: it has no name, or its name is a
-- whole header line that was not split.
CREATE OR REPLACE TEMP MACRO _cm_is_stray_column(_column, _asked_name) AS
    regexp_full_match(_column, 'column0*[1-9]\d*')
    OR contains(lower(_column), lower(_asked_name))
    AND regexp_matches(replace(lower(_column), lower(_asked_name), ''), '[,;\t]');

-- The rows of `_cells` that are not blank. Fails for a row with cells beyond the header, from a
-- file whose header was not found, or that is the header again. Unless short rows were `_padded`, a
-- value in one of `_names` is enough to pass, which spares most rows the other tests.
CREATE OR REPLACE TEMP MACRO _cm_csv_checked_sql(_cells, _names, _padded) AS format($$
    FROM (
        FROM {3}
        WHERE CASE
            WHEN {1} THEN _cm_fail(concat(
                'File ''', _cm_file, ''' repeats its header among the rows. Remove that line.'
            ))
            WHEN {0} OR {4} THEN true
            WHEN _cm_file = concat(*COLUMNS(
                lambda _column: _column = '_cm_file' OR _cm_is_stray_column(_column, {2})
            )) THEN true
            ELSE _cm_fail(concat(
                'File ''', _cm_file, ''' has a row that does not fit its header. Name each ',
                'column, quote cells that hold the separator, and lay out all files alike.'
            ))
        END
    )
    WHERE CASE WHEN {0} THEN true ELSE trim(concat(*COLUMNS(* EXCLUDE (_cm_file))), ' `') <> '' END
    $$,
    CASE
        WHEN _padded OR len(_names) = 0 THEN 'false'
        ELSE _cm_join(_cm_each_text_sql('{0} >= ''''', _names), ' OR ')
    END,
    CASE
        WHEN len(_names) < 2 THEN 'false'
        ELSE _cm_join(_cm_each_text_sql('{0} = {1}', _names), ' AND ')
    END,
    _cm_literal(coalesce(_names[1], '_cm_file')),
    _cells,
    len(_names) = 0 AND NOT _padded
);

-- What replaces the field of one asked column of `_cm_fields`.
CREATE OR REPLACE TEMP MACRO _cm_csv_field_sql(_column, _labels, _date_format) AS format(
    CASE
        WHEN _column['role'] = 'label' THEN $$_cm_label_field(
            _cm_unless_words({0}.text, {0}.typed, {1}, _cm_survey.words[{4}], {2}.typed, {3}),
            {0}.typed,
            {2}.typed,
            _cm_is_empty({0}.typed, _cm_survey.emptiness[{4}])
                OR _cm_is_empty({2}.typed, _cm_survey.emptiness[{5}])
        )$$
        WHEN _column['role'] = 'number' THEN
            '_cm_number_field({0}.text, {0}.typed, {1}, _cm_survey.decimal_comma)'
        WHEN _column['role'] = 'key' THEN '_cm_key_field({0}.text, {0}.typed, {1})'
        WHEN _date_format IS NULL THEN '_cm_date_field({0}.text, {0}.typed, {1})'
        ELSE '_cm_text_field({0}.text)'
    END,
    '_cm_fields.' || _cm_name(_column['name']),
    _cm_literal(_column['name']),
    '_cm_fields.' || _cm_name(_cm_other_label(_column['name'], _labels)),
    _cm_literal(_cm_other_label(_column['name'], _labels)),
    coalesce(list_position(_labels, _column['name']), 0),
    coalesce(list_position(_labels, _cm_other_label(_column['name'], _labels)), 0)
) || ' AS ' || _cm_name(_column['name']);

-- The typed rows of CSV files in `_layout`. Cells are read as text, so that none is changed on the
-- way in, and paired with the type that the sniffer finds in whole files.
CREATE OR REPLACE TEMP MACRO _cm_csv_rows_sql(_paths, _roles, _encoding, _date_format, _layout) AS [
    format($$
        WITH
            _cm_survey AS MATERIALIZED ({}),
            _cm_checked AS ({}),
            _cm_fields AS (
                SELECT {{text: CASE
                    WHEN _cm_survey.spaced
                        THEN ltrim(COLUMNS(_cm_checked.* EXCLUDE (_cm_file))::VARCHAR)
                    ELSE COLUMNS(_cm_checked.* EXCLUDE (_cm_file))::VARCHAR
                END}}
                FROM _cm_checked, _cm_survey
                UNION ALL
                SELECT {{typed: COLUMNS(*)}} FROM _cm_csv_types({}, {})
            )
        SELECT _cm_field_value(COLUMNS(*))
        FROM (SELECT _cm_fields.* {} FROM _cm_fields, _cm_survey)
        $$,
        _cm_csv_survey_sql(
            _cm_csv_cells_sql(_paths, _dialect),
            _roles,
            [_cm_emptiness_sql(_paths, _dialect, _label) FOR _label IN _roles['labels']]
        ),
        _cm_csv_checked_sql(
            _cm_csv_cells_sql(_paths, _dialect),
            _roles['labels'] || _roles['numbers'],
            _layout IS NOT NULL
        ),
        _cm_list_sql(_paths),
        _cm_literal(_dialect),
        _cm_replace_sql([
            _cm_csv_field_sql(_column, _roles['labels'], _date_format)
            FOR _column IN _cm_asked(_roles)
        ])
    )
    FOR _dialect IN [_cm_dialect_sql(_encoding, _layout)]
][1];
