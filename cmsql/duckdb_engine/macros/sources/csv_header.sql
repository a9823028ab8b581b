-- Finding the header of CSV files -----------------------------------------------------------------

-- The sniffer misses it below a title that a spreadsheet padded with separators, in a file with
-- short rows, and where cells hold more commas than there are separators. Then the first of these
-- layouts in which the header has an asked column is right.
-- query() cannot look at a file, but the choice of an overload can.
CREATE OR REPLACE TEMP MACRO _cm_csv_layouts() AS [
    'null_padding = true, parallel = false' || _option  -- else a quoted line break is an error
    FOR _option IN [$$, delim = ';'$$, $$, delim = '\t'$$, '']
        || [', skip = ' || _lines FOR _lines IN range(1, 8)]
];

-- A subquery that is text if the header of `_layout` has an asked column, else a boolean.
CREATE OR REPLACE TEMP MACRO _cm_header_probe_sql(_paths, _roles, _encoding, _layout) AS format(
    '(SELECT {0} FROM (FROM {1} UNION ALL BY NAME SELECT true AS {0}))',
    _cm_name(coalesce(_cm_asked(_roles)[1]['name'], '_cm_file')),
    _cm_read_csv_sql(_paths, _cm_dialect_sql(_encoding, _layout), CASE
        -- The first file is enough to confirm the sniffer. A search must weigh them all, and a
        -- layout that does not fit must not end it.
        WHEN _layout IS NULL THEN 'files_to_sniff = 1'
        ELSE 'union_by_name = true, ignore_errors = true, strict_mode = '
            || (NOT contains(_layout, 'delim'))
    END || ', header = true, all_varchar = true')
);

CREATE OR REPLACE TEMP MACRO _cm_csv_in_layout(_arguments, _layout) AS TABLE
    FROM query(_cm_reader_sql('csv_rows', _arguments || ', ' || _cm_literal(_layout)));

-- The rows in the layout that the size of `_choice` gives. If none fits, the sniffer's makes for
-- the best error.
CREATE OR REPLACE TEMP MACRO _cm_csv_by_choice
    (_choice INT[1], _call) AS TABLE (FROM _cm_csv_in_layout(_call, _cm_csv_layouts()[1])),
    (_choice INT[2], _call) AS TABLE (FROM _cm_csv_in_layout(_call, _cm_csv_layouts()[2])),
    (_choice INT[3], _call) AS TABLE (FROM _cm_csv_in_layout(_call, _cm_csv_layouts()[3])),
    (_choice INT[4], _call) AS TABLE (FROM _cm_csv_in_layout(_call, _cm_csv_layouts()[4])),
    (_choice INT[5], _call) AS TABLE (FROM _cm_csv_in_layout(_call, _cm_csv_layouts()[5])),
    (_choice INT[6], _call) AS TABLE (FROM _cm_csv_in_layout(_call, _cm_csv_layouts()[6])),
    (_choice INT[7], _call) AS TABLE (FROM _cm_csv_in_layout(_call, _cm_csv_layouts()[7])),
    (_choice INT[8], _call) AS TABLE (FROM _cm_csv_in_layout(_call, _cm_csv_layouts()[8])),
    (_choice INT[9], _call) AS TABLE (FROM _cm_csv_in_layout(_call, _cm_csv_layouts()[9])),
    (_choice INT[10], _call) AS TABLE (FROM _cm_csv_in_layout(_call, _cm_csv_layouts()[10])),
    (_choice BOOLEAN, _call) AS TABLE (FROM _cm_csv_in_layout(_call, NULL));

CREATE OR REPLACE TEMP MACRO _cm_csv_search_sql(_paths, _roles, _encoding, _date_format) AS format(
    'FROM _cm_csv_by_choice({} true {}, {})',
    _cm_join([
        format(
            '_cm_either(typeof({}) = ''VARCHAR'', NULL::INT[{}],',
            _cm_header_probe_sql(_paths, _roles, _encoding, _layout), _index
        )
        FOR _layout, _index IN _cm_csv_layouts()
    ], ' '),
    repeat(')', len(_cm_csv_layouts())),
    _cm_literal(_cm_reader_arguments_sql(_paths, _roles, _encoding, _date_format))
);

CREATE OR REPLACE TEMP MACRO _cm_csv_by_probe
    (_probe VARCHAR, _call) AS TABLE (FROM _cm_csv_in_layout(_call, NULL)),
    (_probe INT, _call) AS TABLE (FROM _cm_csv_in_layout(_call, $$delim = ', '$$)),
    (_probe BOOLEAN, _call) AS TABLE (FROM query(_cm_reader_sql('csv_search', _call)));

-- The sniffer sees through a space after each comma, except before a boolean. So if the labels are
-- booleans when the space counts as part of the separator, it does.
CREATE OR REPLACE TEMP MACRO _cm_csv_sql(_paths, _roles, _encoding, _date_format) AS format($$
    FROM _cm_csv_by_probe(
        _cm_either(
            typeof((SELECT [{0}] FROM (FROM {1} UNION ALL BY NAME SELECT NULL AS {0})))
                = 'BOOLEAN[]',
            NULL::INT,
            {2}
        ),
        {3}
    )
    $$,
    _cm_name(coalesce(_roles['labels'][1], '_cm_file')),
    _cm_read_csv_sql(_paths, 'encoding = ' || _cm_literal(_cm_encoding(_encoding)), $$
        delim = ', ', quote = '', comment = '', header = true, nullstr = _cm_missing_words(),
        files_to_sniff = 1, ignore_errors = true, strict_mode = false
    $$),
    _cm_header_probe_sql(_paths, _roles, _encoding, NULL),
    _cm_literal(_cm_reader_arguments_sql(_paths, _roles, _encoding, _date_format))
);
