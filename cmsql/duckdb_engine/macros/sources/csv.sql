-- The layout of CSV files -------------------------------------------------------------------------
-- A layout is a MAP of read_csv's options, each written as SQL.

-- The encodings that DuckDB reads without an extension. Its latin-1 refuses the bytes in which
-- Windows-1252 differs, so that alias cannot misread.
CREATE OR REPLACE TEMP MACRO _cm_encoding(_encoding, _format) AS CASE
    WHEN _encoding IS NULL OR regexp_full_match(_encoding, '(?i)utf.?8(.sig)?|ascii') THEN 'utf-8'
    WHEN _format = 'json' THEN _cm_fail(_cm_say_json_with_encoding())
    WHEN regexp_full_match(_encoding, '(?i)utf.?16(.?le)?') THEN 'utf-16'
    WHEN regexp_full_match(_encoding, '(?i)latin.?1|iso.?8859.1|(cp|windows).?1252') THEN 'latin-1'
    ELSE _cm_unknown('encoding', _encoding, ['utf-8', 'utf-16', 'latin-1'])
END;

-- The user's csv_options, which arrive as JSON, as a layout.
CREATE OR REPLACE TEMP MACRO _cm_csv_options(_given) AS map_from_entries([
    (_name, CASE
        WHEN _name = 'names' AND NOT json_exists(_given, 'header')
            THEN _cm_fail(_cm_say_names_without_header())
        WHEN _name IN ('names', 'nullstr') THEN _cm_list_sql(CASE
            WHEN json_type(_given, _name) = 'ARRAY' THEN json_extract(_given, _name)::VARCHAR[]
            ELSE split(json_extract_string(_given, _name), ',')
        END)
        WHEN _name IN ('header', 'skip', 'delim', 'quote', 'escape', 'all_varchar')
            THEN _cm_literal(json_extract_string(_given, _name))
        ELSE _cm_unknown('CSV option', _name,
            ['header', 'names', 'skip', 'delim', 'quote', 'escape', 'nullstr', 'all_varchar'])
    END)
    FOR _name IN json_keys(coalesce(_given, '{}'))
]);

-- R quotes all text, so there a bare NA is a missing value in any column.
CREATE OR REPLACE TEMP MACRO _cm_has_bare_word(_line) AS
    regexp_replace(_line, '"[^"]*("|$)|\b(NA|NaN|TRUE|FALSE|Inf)\b', '', 'g') ~ '.*\b\pL.*';

-- The layouts to try, until one shows a column that the call names. The sniffer's, MAP {}, is
-- nearly always right. It misses a header above short rows, or below a title that a spreadsheet
-- padded with separators, and it takes a boolean after a space for a word.
CREATE OR REPLACE TEMP MACRO _cm_csv_layouts(_read) AS [
    map_concat(
        -- Left to guess, the sniffer may take ' for a quote and drop rows that start with #.
        MAP {'header': 'true', 'quote': $$'"'$$, 'escape': $$'"'$$, 'comment': $$''$$},
        MAP {'encoding': _read['charset'], 'buffer_size': '4000000'},
        if(_read['quotes_text'],
            MAP {'nullstr': $$['', 'NA']$$, 'allow_quoted_nulls': 'false'}, MAP {}),
        _layout,
        _read['options']
    )
    FOR _layout IN flatten([
        if(contains(_read['first_line'], ', '), [MAP {'delim': $$', '$$}], []),
        [MAP {}],
        -- In parallel, padding makes a quoted line break an error.
        [MAP {'skip': _n::TEXT, 'null_padding': 'true', 'parallel': 'false'} FOR _n IN range(8)],
        [MAP {}]  -- makes for the best error
    ])
];

-- `_found` is a layout with the columns that it gives.
CREATE OR REPLACE TEMP MACRO _cm_shows_header(_read, _found) AS len([
    _c FOR _c IN _found['columns'] IF CASE
        WHEN _found['layout']['delim'] = $$', '$$ AND _read['options']['delim'] IS NULL
            THEN _c['role'] = 'label' AND _c['type'] = 'BOOLEAN'
        ELSE _c['role'] <> 'other' OR _read['named'] = []
    END
]) > 0;

-- Whether `_text` is a whole header line, with the first column that the call names.
CREATE OR REPLACE TEMP MACRO _cm_is_header(_read, _text) AS regexp_matches(_text, '[,;\t]')
    AND regexp_matches(_text, '(?i)(^|[,;\t])[ "]*' || regexp_escape(_read['named'][1]['name'])
        || '[ "]*($|[,;\t])');

-- Whether a value in a column shows that the header does not describe its row.
CREATE OR REPLACE TEMP MACRO _cm_is_stray(_read, _column) AS
    _cm_is_header(_read, _column['name']) OR regexp_full_match(_column['name'], 'column0*[1-9]\d*')
    AND _read['layout']['header'] <> $$'false'$$;

-- TSV is often written without regard to quotes.
CREATE OR REPLACE TEMP MACRO _cm_may_hide_rows(_read) AS _read['options']['quote'] IS NULL
    AND NOT regexp_full_match(_read['first_line'], '".*"|([^\t]*,){2}[^\t]*');

-- Whether a cell holds whole rows of `_width` cells, as between two stray quotes in a TSV file.
CREATE OR REPLACE TEMP MACRO _cm_holds_rows(_text, _width) AS CASE
    WHEN contains(_text, E'\t') THEN NOT contains(_text, E'\n\t\t')
        AND len(split(_text, E'\t')) - 1 = (len(split(_text, E'\n')) - 1) * (_width - 1)
    ELSE false
END;

-- Over the first column: whether its last cell, and no other, reads Total.
CREATE OR REPLACE TEMP MACRO _cm_ends_in_total(_text) AS
    lower(last(_text)) IN ('total', 'totals', 'grand total')
    AND count(*) FILTER (_text ILIKE '%total%') = 1;
