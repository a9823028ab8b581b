-- Fields of text files ----------------------------------------------------------------------------
-- A field is {text, typed}: what the file says, and a NULL of the type that its column should get.
-- DuckDB's sniffer proposes that type. The macro for each role corrects it, cleans the text and
-- returns a field again; _cm_field_value then casts. Conditions on typeof() cost nothing per row.

-- `_then` or `_else` in its own type, by a condition that is known when the query is bound.
-- The list around `_then`, if that is a parameter, keeps DuckDB 1.5 from checking this at creation.
CREATE OR REPLACE TEMP MACRO _cm_either(_condition, _then, _else) AS struct_extract(
    {a: [_then][1], b: _else}, CASE WHEN _condition THEN 'a' ELSE 'b' END
);

CREATE OR REPLACE TEMP MACRO _cm_is_temporal(_value) AS
    regexp_matches(typeof(_value), '^(DATE|TIMESTAMP)');

-- How R, pandas, databases and spreadsheets write a missing number.
CREATE OR REPLACE TEMP MACRO _cm_missing_words() AS
    ['', ' ', 'NA', ' NA', 'N/A', 'n/a', 'na', '#N/A', '<NA>', 'NULL', 'null', 'None', '\N'];

-- With IN or list_contains the optimizer would plan a join for each column.
CREATE OR REPLACE TEMP MACRO _cm_unless_missing(_text) AS
    CASE WHEN list_position(_cm_missing_words(), _text) IS NULL THEN _text END;

-- In a column of text NA stays text: it may be Namibia.
CREATE OR REPLACE TEMP MACRO _cm_field_value(_field) AS cast_to_type(
    CASE
        WHEN typeof(struct_extract(_field, 'typed')) = 'VARCHAR' THEN struct_extract(_field, 'text')
        ELSE _cm_unless_missing(struct_extract(_field, 'text'))
    END,
    struct_extract(_field, 'typed')
);

CREATE OR REPLACE TEMP MACRO _cm_bad_value(_column, _text, _problem) AS
    _cm_fail(concat('Column ''', _column, ''' holds ''', _text, ''', ', _problem));

-- Numbers

-- 1,234 and 1.234 are a thousand or so in one country and one or so in another.
CREATE OR REPLACE TEMP MACRO _cm_is_ambiguous_number(_text) AS
    regexp_full_match(_text, ' *[+-]?[1-9]\d{0,2}[.,]\d{3} *');

CREATE OR REPLACE TEMP MACRO _cm_proves_decimal_comma(_text) AS
    regexp_full_match(_text, ' *[+-]?\d[\d.\pZ]*,\d+([eE][+-]?\d+)? *')
    AND NOT _cm_is_ambiguous_number(_text);

-- A number that DuckDB can cast, from one with a decimal comma or with marks between thousands.
CREATE OR REPLACE TEMP MACRO _cm_plain_number(_text, _column, _decimal_comma) AS CASE
    WHEN contains(_text, CASE WHEN _decimal_comma THEN '.' ELSE ',' END)
        AND _cm_is_ambiguous_number(_text)
        THEN _cm_bad_value(_column, _text,
            'whose mark may be a decimal mark or separate thousands. '
            || 'Save the file with decimal points and without thousands separators.')
    WHEN TRY_CAST(replace(_text, ',', '.') AS DOUBLE) IS NOT NULL THEN replace(_text, ',', '.')
    WHEN _cm_unless_missing(trim(_text)) IS NULL THEN NULL
    WHEN regexp_full_match(trim(_text), '[+-]?\d{1,3}([,''\pZ]\d{3})+(\.\d+)?')
        THEN regexp_replace(_text, '[,''\pZ]', '', 'g')
    WHEN regexp_full_match(trim(_text), '[+-]?\d{1,3}([.\pZ]\d{3})+(,\d+)?')
        THEN replace(regexp_replace(_text, '[.\pZ]', '', 'g'), ',', '.')
    ELSE _cm_bad_value(_column, _text, 'which is not a number. Correct it or leave it empty.')
END;

CREATE OR REPLACE TEMP MACRO _cm_number_field(_text, _typed, _column, _decimal_comma) AS {
    text: CASE
        WHEN typeof(_typed) IN ('BIGINT', 'DOUBLE') AND NOT _decimal_comma THEN _text
        ELSE _cm_plain_number(_text, _column, _decimal_comma)
    END,
    typed: _cm_either(typeof(_typed) = 'BIGINT', NULL::BIGINT, NULL::DOUBLE)
};

-- Dates

-- strptime takes 01/02/24 for a day in the year 1.
CREATE OR REPLACE TEMP MACRO _cm_parsed_date(_text, _formats) AS
    [_date FOR _date IN [try_strptime(trim(_text), _formats)] IF year(_date) >= 1000][1];

-- ISO 8601 text from any spelling that leaves no doubt about the order of day and month.
CREATE OR REPLACE TEMP MACRO _cm_iso_date(_text, _column) AS CASE
    WHEN regexp_matches(_text, '^[1-9]\d{3}-\d\d-\d\d($|[T ]\d)') THEN _text
    WHEN _cm_unless_missing(trim(_text)) IS NULL THEN NULL
    ELSE coalesce(
        CASE WHEN regexp_full_match(_text, '\d{8}') THEN _cm_parsed_date(_text, '%Y%m%d') END
            ::DATE::VARCHAR,
        _cm_parsed_date(_text, [
            '%Y-%m-%d', '%Y/%m/%d', '%Y.%m.%d', '%d %b %Y', '%d-%b-%Y', '%d %B %Y', '%b %d, %Y',
            '%B %d, %Y'
        ])::DATE::VARCHAR,
        _cm_parsed_date(_text, [
            '%Y-%m-%d %H:%M:%S', '%Y-%m-%d %H:%M', '%Y/%m/%d %H:%M:%S', '%Y/%m/%d %H:%M',
            '%d %b %Y %H:%M:%S', '%d %b %Y %H:%M'
        ])::VARCHAR,
        _cm_bad_value(_column, _text, CASE
            WHEN regexp_matches(_text, '^ *\d+[-/.]\d+[-/.]\d+')
                THEN 'where the order of day and month is not certain. '
            ELSE 'which is not a date in a known form. '
        END || 'Pass date_format, such as ''%d/%m/%Y'' or ''%m/%d/%Y'', '
            || 'or write dates as 2024-01-31.')
    )
END;

-- What the sniffer leaves as text, such as a time with an offset, stays ISO text.
CREATE OR REPLACE TEMP MACRO _cm_date_field(_text, _typed, _column) AS {
    text: _cm_iso_date(_text, _column),
    typed: _cm_either(_cm_is_temporal(_typed), _typed, NULL::VARCHAR)
};

-- `_value` read by the user's format: a DATE unless the format has a time of day.
CREATE OR REPLACE TEMP MACRO _cm_as_date(_value, _column, _format) AS cast_to_type(
    CASE
        WHEN _cm_is_temporal(_value) THEN _value::VARCHAR
        WHEN _cm_unless_missing(trim(_value::VARCHAR)) IS NOT NULL THEN coalesce(
            _cm_parsed_date(_value::VARCHAR, _format)::VARCHAR,
            _cm_bad_value(_column, _value, 'which does not fit date_format ''' || _format || '''.')
        )
    END,
    _cm_either(_cm_is_temporal(_value), _value, _cm_either(
        regexp_matches(_format, '%-?[HITXc]'), try_strptime('', _format), NULL::DATE
    ))
);

-- Keys and labels

CREATE OR REPLACE TEMP MACRO _cm_text_field(_text) AS {text: _text, typed: NULL::VARCHAR};

-- Without the apostrophe that keeps a spreadsheet from running a cell such as =1+1.
CREATE OR REPLACE TEMP MACRO _cm_cell_text(_text) AS CASE
    WHEN starts_with(_text, '''')
        THEN regexp_replace(nfc_normalize(_text), '^''(''*\s*[=+@-])', '\1')
    ELSE nfc_normalize(_text)
END;

-- Only whole numbers and ISO dates leave text: as numbers, versions 1.1 and 1.10 would be one
-- group, and as a boolean, Norway would be false. The sniffer itself keeps 007 as text.
CREATE OR REPLACE TEMP MACRO _cm_key_field(_text, _typed, _column) AS {
    text: CASE
        WHEN _cm_is_temporal(_typed) THEN _cm_iso_date(_text, _column)
        ELSE _cm_cell_text(_text)
    END,
    typed: _cm_either(typeof(_typed) = 'BIGINT' OR _cm_is_temporal(_typed), _typed, NULL::VARCHAR)
};

CREATE OR REPLACE TEMP MACRO _cm_is_plain_label(_typed) AS
    typeof(_typed) IN ('BOOLEAN', 'BIGINT', 'DOUBLE');

-- `_text`, unless its column holds only words such as `_word` and the other numbers or booleans.
CREATE OR REPLACE TEMP MACRO _cm_unless_words(_text, _typed, _column, _word, _other, _other_column)
AS
    CASE
        WHEN typeof(_typed) = 'VARCHAR' AND _cm_is_plain_label(_other) AND _word IS NOT NULL
            THEN _cm_bad_value(_column, _word, concat(
                'so its labels are text (VARCHAR), but those of ''', _other_column, ''' are ',
                typeof(_other), '. Write both columns in the same way.'
            ))
        ELSE _text
    END;

-- True and predicted labels are booleans or numbers only if both columns are. A column without
-- values takes the type of the other.
CREATE OR REPLACE TEMP MACRO _cm_label_field(_text, _typed, _other, _either_is_empty) AS {
    text: _cm_cell_text(_text),
    typed: _cm_either(
        _cm_is_plain_label(_typed) AND (_cm_is_plain_label(_other) OR _either_is_empty),
        _typed,
        _cm_either(_cm_is_plain_label(_other) AND _either_is_empty, _other, NULL::VARCHAR)
    )
};
