-- Sources -----------------------------------------------------------------------------------------

-- A SELECT of every column of `_source`.
-- _roles: {keys, labels, numbers, dates}, each a list of column names.
-- _reading: {where, encoding, date_format}, each text or NULL.
CREATE OR REPLACE TEMP MACRO _cm_source_sql(_source, _roles, _reading) AS format(
    'FROM {}({}) WHERE ({})',
    CASE WHEN _source LIKE '%.parquet' THEN 'read_parquet' ELSE 'query_table' END,
    _cm_literal(_source),
    coalesce(_reading."where", 'true')
);
