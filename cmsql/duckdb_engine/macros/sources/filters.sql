-- Filters -----------------------------------------------------------------------------------------

-- `_rows`, which end in a WHERE clause, with date_format and, if `_read` asks for it, `where`
-- applied. DuckDB skips the most files for a condition that stands right at the scan.
CREATE OR REPLACE TEMP MACRO _cm_filtered_sql(_rows, _read) AS concat(
    coalesce('FROM (SELECT * REPLACE (' || list_aggregate([
        format('_cm_as_date({0}, {1}, {2}) AS {0}',
            _cm_name(_date), _cm_literal(_date), _cm_literal(_read['date_format']))
        FOR _date IN _read['roles']['dates'] IF _read['date_format'] IS NOT NULL
    ], 'string_agg', ', ') || ') FROM (' || _rows || ')) WHERE true', _rows),
    CASE WHEN _read['filters'] THEN ' AND (' || _read['where'] || E'\n)' END
);
