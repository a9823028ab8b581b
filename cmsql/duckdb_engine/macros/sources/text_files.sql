-- Text files --------------------------------------------------------------------------------------
-- Python runs these macros too, so that no two doors read a file differently.

-- The columns that a call reads, each once, as {name, role}. The first one marks the header row.
CREATE OR REPLACE TEMP MACRO _cm_asked(_roles) AS [
    list_filter(_all, lambda _column, _position: _position = list_position(
        [lower(_other['name']) FOR _other IN _all], lower(_column['name'])
    ))
    FOR _all IN [flatten([
        [{name: _name, role: 'label'} FOR _name IN _roles['labels']],
        [{name: _name, role: 'number'} FOR _name IN _roles['numbers']],
        [{name: _name, role: 'date'} FOR _name IN _roles['dates']],
        [{name: _name, role: 'key'} FOR _name IN _roles['keys']]
    ])]
][1];

-- The label column that `_label` is compared with, or itself if it is alone.
CREATE OR REPLACE TEMP MACRO _cm_other_label(_label, _labels) AS
    coalesce([_other FOR _other IN _labels IF _other <> _label][1], _label);

-- A REPLACE clause, or nothing for no columns.
CREATE OR REPLACE TEMP MACRO _cm_replace_sql(_columns) AS
    coalesce('REPLACE (' || list_aggregate(_columns, 'string_agg', ', ') || ')', '');

-- The encodings that DuckDB reads without an extension. Its latin-1 refuses the bytes in which
-- Windows-1252 differs, so that alias cannot misread.
CREATE OR REPLACE TEMP MACRO _cm_encoding(_encoding) AS CASE
    WHEN _encoding IS NULL OR regexp_full_match(_encoding, '(?i)utf.?8(.sig)?|ascii') THEN 'utf-8'
    WHEN regexp_full_match(_encoding, '(?i)utf.?16(.?le)?') THEN 'utf-16'
    WHEN regexp_full_match(_encoding, '(?i)latin.?1|iso.?8859.1|(cp|windows).?1252') THEN 'latin-1'
    ELSE _cm_fail('Unknown encoding ''' || _encoding || '''. Available: utf-8, utf-16, latin-1.')
END;
