-- Cells of text files -----------------------------------------------------------------------------
-- Each cell is read as text, so that no reader rounds or reorders it. _cm_<kind>_cell gives its
-- value, or fails. `_file` is what the first rows show. Most try the usual spelling first.

-- How R, pandas, databases and spreadsheets write a missing number.
CREATE OR REPLACE TEMP MACRO _cm_missing_words() AS
    ['', ' ', 'NA', ' NA', 'N/A', 'n/a', 'na', '#N/A', '<NA>', 'NULL', 'null', 'None', '\N'];

-- With IN or list_contains the optimizer would plan a join for each column.
CREATE OR REPLACE TEMP MACRO _cm_is_filled(_text) AS
    list_position(_cm_missing_words(), coalesce(trim(_text), '')) IS NULL;

CREATE OR REPLACE TEMP MACRO _cm_or_misfit(_value, _text, _column) AS coalesce(_value, CASE
    WHEN _cm_is_filled(_text) THEN _cm_fail(_cm_say_misfit_cell(_column, _text, typeof(_value)))
END);

CREATE OR REPLACE TEMP MACRO _cm_boolean_cell(_text, _column, _file) AS _cm_or_misfit(
    coalesce(TRY_CAST(_text AS BOOLEAN), TRY_CAST(trim(_text) AS BOOLEAN)), _text, _column);

-- A cast would round 0.7.
CREATE OR REPLACE TEMP MACRO _cm_bigint_cell(_text, _column, _file) AS _cm_or_misfit(CASE
    WHEN strlen(_text) = 1 OR coalesce(TRY_CAST(_text AS DOUBLE) % 1, 0) = 0
    THEN TRY_CAST(_text AS BIGINT)
END, _text, _column);

CREATE OR REPLACE TEMP MACRO _cm_hugeint_cell(_text, _column, _file) AS
    _cm_or_misfit(TRY_CAST(regexp_extract(_text, '^-?\d+$') AS HUGEINT), _text, _column);

CREATE OR REPLACE TEMP MACRO _cm_double_cell(_text, _column, _file) AS
    _cm_or_misfit(TRY_CAST(_text AS DOUBLE), _text, _column);

-- As numbers, the keys 0x10 and 16 would be one group, and labels of 20 digits one class.
CREATE OR REPLACE TEMP MACRO _cm_id_cell(_text, _column, _file) AS _cm_or_misfit(CASE
    WHEN TRY_CAST(_text AS BIGINT)::VARCHAR = trim(_text) THEN TRY_CAST(_text AS BIGINT)
END, _text, _column);

CREATE OR REPLACE TEMP MACRO _cm_class_cell(_text, _column, _file) AS _cm_or_misfit(CASE
    WHEN strlen(_text) < 16 OR abs(TRY_CAST(_text AS DOUBLE)) < pow(2, 53)
    THEN TRY_CAST(_text AS DOUBLE)
END, _text, _column);

-- 1,234 and 1.234 are a thousand or so in one country and one or so in another.
CREATE OR REPLACE TEMP MACRO _cm_is_ambiguous_number(_text) AS
    regexp_full_match(_text, ' *[+-]?[1-9]\d{0,2}[.,]\d{3} *');

CREATE OR REPLACE TEMP MACRO _cm_proves_decimal_comma(_text) AS
    regexp_full_match(_text, ' *[+-]?\d[\d.\pZ]*,\d+([eE][+-]?\d+)? *')
    AND NOT _cm_is_ambiguous_number(_text);

CREATE OR REPLACE TEMP MACRO _cm_number_cell(_text, _column, _file) AS coalesce(
    CASE WHEN NOT _file['commas'] THEN TRY_CAST(_text AS DOUBLE) END,
    CASE
        WHEN NOT _cm_is_filled(_text) THEN NULL
        WHEN contains(_text, if(_file['commas'], '.', ',')) AND _cm_is_ambiguous_number(_text)
            THEN _cm_fail(_cm_say_ambiguous_number(_column, _text))
        WHEN TRY_CAST(replace(_text, ',', '.') AS DOUBLE) IS NOT NULL THEN replace(_text, ',', '.')
        WHEN regexp_full_match(trim(_text), '[+-]?\d{1,3}([,''\pZ]\d{3})+(\.\d+)?')
            THEN regexp_replace(_text, '[,''\pZ]', '', 'g')
        WHEN regexp_full_match(trim(_text), '[+-]?\d{1,3}([.\pZ]\d{3})+(,\d+)?')
            THEN replace(regexp_replace(_text, '[.\pZ]', '', 'g'), ',', '.')
        ELSE _cm_fail(_cm_say_not_a_number(_column, _text))
    END::DOUBLE
);

-- strptime takes 01/02/24 for a day in the year 1.
CREATE OR REPLACE TEMP MACRO _cm_parsed_date(_text, _formats) AS
    [_date FOR _date IN [try_strptime(trim(_text), _formats)] IF year(_date) >= 1000][1];

-- ISO 8601 text from any spelling that leaves no doubt about the order of day and month.
CREATE OR REPLACE TEMP MACRO _cm_iso_cell(_text, _column, _file) AS CASE
    WHEN regexp_matches(_text, '^ *\d{4}-\d\d-\d\d($|[T ]\d)') THEN trim(_text)
    WHEN _cm_is_filled(_text) THEN coalesce(
        _cm_parsed_date(regexp_replace(_text, '^ *(\d{4})(\d\d)(\d\d) *$', '\1-\2-\3'), [
            '%Y-%m-%d', '%Y/%m/%d', '%Y.%m.%d', '%d %b %Y', '%d-%b-%Y', '%d %B %Y', '%b %d, %Y',
            '%B %d, %Y'
        ])::DATE::VARCHAR,
        _cm_parsed_date(_text, [
            '%Y-%m-%d %H:%M:%S', '%Y-%m-%d %H:%M', '%Y/%m/%d %H:%M:%S', '%Y/%m/%d %H:%M',
            '%d %b %Y %H:%M:%S', '%d %b %Y %H:%M'
        ])::VARCHAR,
        _cm_fail(_cm_say_doubtful_date(_column, _text))
    )
END;

-- A cast would drop a time of day, or an offset.
CREATE OR REPLACE TEMP MACRO _cm_date_cell(_text, _column, _file) AS _cm_or_misfit(coalesce(
    CASE WHEN strlen(_text) = 10 THEN TRY_CAST(_text AS DATE) END,
    TRY_CAST(regexp_extract(_cm_iso_cell(_text, _column, _file), '^.{10}$') AS DATE)
), _text, _column);

CREATE OR REPLACE TEMP MACRO _cm_timestamp_cell(_text, _column, _file) AS _cm_or_misfit(CASE
    WHEN _text LIKE '____-__-_____:__:__' THEN TRY_CAST(_text AS TIMESTAMP)
    WHEN regexp_matches(_text, ':[\d.]+(Z| \pL|[+-]\d)') THEN make_timestamp(epoch_us(
        TRY_CAST(regexp_replace(_text, '^(.{16})([Z+-])', '\1:00\2') AS TIMESTAMPTZ)))
    ELSE TRY_CAST(_cm_iso_cell(_text, _column, _file) AS TIMESTAMP)
END, _text, _column);

-- Text in a condition on dates, unless it is a date that would be compared letter by letter.
CREATE OR REPLACE TEMP MACRO _cm_undated_cell(_text, _column, _file) AS CASE
    WHEN regexp_matches(_text, '^(\d\d?[-/. ]\w+|\pL{3,9} \d\d?,)[-/. ]\d{4}')
        OR regexp_matches(_text, '^\d{4}([/.]\d\d[/.]\d|-\d\d-\d\dT)')
    THEN _cm_fail(_cm_say_date_as_text(_column, _text))
    ELSE _text
END;

-- `_then` or `_else` in its own type, by a condition that is known when the query is bound.
-- The list around `_then`, if that is a parameter, keeps DuckDB 1.5 from checking this at creation.
CREATE OR REPLACE TEMP MACRO _cm_either(_condition, _then, _else) AS struct_extract(
    {a: [_then][1], b: _else}, CASE WHEN _condition THEN 'a' ELSE 'b' END
);

CREATE OR REPLACE TEMP MACRO _cm_is_temporal(_value) AS
    regexp_matches(typeof(_value), '^(DATE|TIMESTAMP)');

-- `_value`, of any source, by the user's format: a DATE unless the format has a time of day.
CREATE OR REPLACE TEMP MACRO _cm_as_date(_value, _column, _format) AS cast_to_type(
    CASE
        WHEN _cm_is_temporal(_value) THEN _value::VARCHAR
        WHEN _cm_is_filled(_value::VARCHAR) THEN coalesce(
            _cm_parsed_date(_value::VARCHAR, _format)::VARCHAR,
            _cm_fail(_cm_say_misfit_date(_column, _value::VARCHAR, _format))
        )
    END,
    _cm_either(_cm_is_temporal(_value), _value, _cm_either(
        regexp_matches(_format, '%-?[HITXc]'), try_strptime('', _format), NULL::DATE
    ))
);

-- In CSV, without the apostrophe that keeps a spreadsheet from running a cell such as =1+1.
CREATE OR REPLACE TEMP MACRO _cm_varchar_cell(_text, _column, _file) AS nfc_normalize(CASE
    WHEN _text >= '0' OR NOT _file['is_csv'] THEN _text
    ELSE nullif(regexp_replace(
        if(_file['spaced'], ltrim(_text), _text), '^''(''*\s*[=+@-])', '\1'), '')
END);

-- A space that was typed around a key makes no group of its own.
CREATE OR REPLACE TEMP MACRO _cm_key_cell(_text, _column, _file) AS CASE
    WHEN _text >= '0' AND NOT suffix(_text, ' ') THEN nfc_normalize(_text)
    ELSE _cm_varchar_cell(trim(_text, ' '), _column, _file)
END;

CREATE OR REPLACE TEMP MACRO _cm_texts_cell(_texts, _column, _file) AS
    [nfc_normalize(_text) FOR _text IN _texts];

-- A word among numbers or booleans makes the labels text, but NA is still missing and 1.0 equals 1.
CREATE OR REPLACE TEMP MACRO _cm_label_cell(_text, _column, _file) AS CASE
    WHEN NOT _file['has_plain_labels'] THEN _cm_varchar_cell(_text, _column, _file)
    WHEN NOT _cm_is_filled(_text) OR lower(_text) = 'nan' THEN NULL
    WHEN _file['binary'] AND TRY_CAST(trim(_text) AS BOOLEAN) IS NOT NULL
        THEN trim(_text)::BOOLEAN::INT::VARCHAR
    WHEN _file['drops_point'] AND regexp_full_match(_text, ' *-?\d+\.0+')
        THEN split_part(trim(_text), '.', 1)
    ELSE _cm_varchar_cell(_text, _column, _file)
END;

-- Over the first rows of a label column: the widest type of its cells, and a word if all are words.
CREATE OR REPLACE TEMP MACRO _cm_label_survey(_text, _column) AS {
    'name': _column,
    'type': max(CASE
        WHEN regexp_full_match(_text, ' *-?\d+ *') THEN 'BIGINT'
        WHEN TRY_CAST(_text AS DOUBLE) IS NOT NULL THEN 'DOUBLE'
        WHEN TRY_CAST(trim(_text) AS BOOLEAN) IS NOT NULL THEN 'BOOLEAN'
        WHEN _cm_is_filled(_text) THEN 'VARCHAR'
    END),
    'has_integers': bool_or(regexp_full_match(_text, ' *-?\d+ *')),
    -- A long file that is sorted by label may have its numbers further down.
    'word': CASE
        WHEN count(TRY_CAST(_text AS DOUBLE)) + count(TRY_CAST(trim(_text) AS BOOLEAN)) = 0
            AND (count(*) < 20000 OR min(_text) < max(_text))
        THEN min(_text) FILTER (_cm_is_filled(_text))
    END
};

CREATE OR REPLACE TEMP MACRO _cm_has_several(_json) AS
    json_array_length(_json) > 1 OR json_type(_json) = 'OBJECT';

-- Whether some label column has no words. Fails if another one has nothing else.
CREATE OR REPLACE TEMP MACRO _cm_has_plain_labels(_columns) AS list_bool_or(flatten([[
    CASE
        WHEN coalesce(_plain['type'], 'VARCHAR') = 'VARCHAR' THEN false
        WHEN _other['word'] IS NULL THEN true
        ELSE _cm_fail(_cm_say_words_against_numbers(
            _other['name'], _other['word'], _plain['name'], _plain['type']))
    END
FOR _other IN _columns] FOR _plain IN _columns]));
