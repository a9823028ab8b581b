-- JSON Lines --------------------------------------------------------------------------------------

-- The reader's types for a column of mixed values or none. typeof() of a bare NULL is not constant.
CREATE OR REPLACE TEMP MACRO _cm_is_untyped(_value) AS
    typeof([_value]) IN ('JSON[]', '"NULL"[]');

CREATE OR REPLACE TEMP MACRO _cm_json_value(_value) AS
    _cm_either(NOT _cm_is_untyped(_value), _value, to_json(_value) ->> '$');

-- What replaces one asked column of `_cm_records`.
CREATE OR REPLACE TEMP MACRO _cm_json_field_sql(_column, _labels, _date_format) AS format(
    CASE
        WHEN _column['role'] = 'label' THEN
            $$cast_to_type({0}, _cm_either(
                _cm_is_untyped({2}) OR typeof([{2}]) IN ('JSON[][]', '"NULL"[][]'),
                _cm_json_value({3}),
                {0}
            ))$$
        WHEN _column['role'] = 'number' THEN
            '_cm_field_value(_cm_number_field({0}::VARCHAR, {0}, {1}, false))'
        WHEN _column['role'] = 'date' AND _date_format IS NULL THEN
            '_cm_field_value(_cm_date_field({0}::VARCHAR, {0}, {1}))'
        ELSE $$_cm_either(
            typeof({0}) = 'DATE',
            _cm_iso_date(CASE WHEN typeof({0}) = 'DATE' THEN {0}::VARCHAR END, {1})::DATE,
            {0}
        )$$
    END,
    '_cm_json_value(_cm_records.' || _cm_name(_column['name']) || ')',
    _cm_literal(_column['name']),
    '_cm_records.' || _cm_name(_column['name']),
    '_cm_records.' || _cm_name(_cm_other_label(_column['name'], _labels))
) || ' AS ' || _cm_name(_column['name']);

-- The typed rows of JSON files. Formats that match nothing keep the reader from guessing at dates.
CREATE OR REPLACE TEMP MACRO _cm_json_sql(_paths, _roles, _encoding, _date_format) AS CASE
    WHEN _cm_encoding(_encoding) <> 'utf-8'
        THEN _cm_fail('JSON is always UTF-8. Leave out encoding, or convert the file.')
    ELSE format(
        'SELECT * EXCLUDE (_cm_file) {} FROM ({}) AS _cm_records',
        _cm_replace_sql([
            _cm_json_field_sql(_column, _roles['labels'], _date_format)
            FOR _column IN _cm_asked(_roles)
        ]),
        _cm_files_sql('read_json', _paths, format(
            $$union_by_name = true, sample_size = -1, map_inference_threshold = -1,
            field_appearance_threshold = 0, timestampformat = 'none', dateformat = '{}'$$,
            CASE WHEN _date_format IS NULL THEN '%Y-%m-%d' ELSE 'none' END
        ))
    )
END;
