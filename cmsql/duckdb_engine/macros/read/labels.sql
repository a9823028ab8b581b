-- Labels and numbers ------------------------------------------------------------------------------
-- Tests of typeof() are settled when a query is planned, so they cost nothing per row.

-- Text that is grouped, compared and sorted by its bytes, whatever default_collation says.
CREATE OR REPLACE TEMP MACRO _cm_exact
    (_value VARCHAR) AS _value COLLATE "binary",
    (_value VARCHAR[]) AS [_item COLLATE "binary" FOR _item IN _value],
    (_value) AS _value;

-- Labels can be equal only if their types are of one kind.
CREATE OR REPLACE TEMP MACRO _cm_kind(_type) AS regexp_replace(regexp_replace(regexp_replace(_type,
    '^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)|BOOLEAN)', 'number'),
    '^(VARCHAR|ENUM\(.*\))', 'text'),
    '\[\d*\]$', ' list');

-- DuckDB 2.0.1 answers isnan() from a Parquet file's statistics, which do not show NaN.
CREATE OR REPLACE TEMP MACRO _cm_float_is_nan(_value) AS NOT isfinite(_value) AND NOT isinf(_value);

CREATE OR REPLACE TEMP MACRO _cm_is_nan(_value) AS
    typeof(_value) IN ('FLOAT', 'DOUBLE') AND _cm_float_is_nan(TRY_CAST(_value AS DOUBLE));

-- What is wrong with a label, or NULL. Fractions are scores.
CREATE OR REPLACE TEMP MACRO _cm_fraction_fault(_label, _column) AS CASE
    WHEN regexp_matches(typeof(_label), '^(FLOAT|DOUBLE|DECIMAL)')
        AND TRY_CAST(_label AS DOUBLE) <> floor(TRY_CAST(_label AS DOUBLE))
    THEN concat('Column ''', _column, ''' (', typeof(_label), ') has the fractional label ',
        _label::VARCHAR, '. If it holds scores, pass it as score, with a threshold.')
END;

-- A column without a type, as opposed to one without values, fits any other.
CREATE OR REPLACE TEMP MACRO _cm_kind_fault(
    _true, _true_column, _predicted, _predicted_column
) AS CASE
    WHEN _cm_kind(typeof(_true)) <> _cm_kind(typeof(_predicted))
        AND NOT contains(typeof(_true) || typeof(_predicted), '"NULL"')
    THEN concat('Labels of different kinds: ''', _true_column, ''' is ', typeof(_true), ' and ''',
        _predicted_column, ''' is ', typeof(_predicted), '. Cast one to the other''s type.')
END;

-- What keeps a label from being compared with `_positive`, or NULL.
CREATE OR REPLACE TEMP MACRO _cm_binary_fault(_label, _positive, _column) AS CASE
    WHEN _label IS NULL OR _cm_is_nan(_label) THEN NULL
    WHEN typeof(_label) LIKE '%]'
    THEN concat('Column ''', _column, ''' holds lists of labels. Use class_metrics.')
    WHEN _positive IS NULL
        AND (_cm_kind(typeof(_label)) <> 'number' OR TRY_CAST(_label AS DOUBLE) NOT IN (0, 1))
    THEN concat(
        'Column ''', _column, ''' has the label ''', _label::VARCHAR, ''', not 0, 1 or a boolean. ',
        'Name the positive label with positive, or use class_metrics for more than two classes.')
    WHEN _positive IS NOT NULL AND (
        TRY(cast_to_type(_positive, _cm_exact(_label))) IS NULL
        OR _cm_kind(typeof(_label)) = 'number'
            AND TRY_CAST(_positive AS DOUBLE) IS DISTINCT FROM NULL
            AND TRY_CAST(_positive AS DOUBLE)
                <> TRY_CAST(TRY(cast_to_type(_positive, _cm_exact(_label))) AS DOUBLE)
    )
    THEN concat(
        'positive has the label ''', _positive::VARCHAR,
        ''', but the labels are ', typeof(_label), '.')
END;

-- True, or an error if there is a fault. _cm_fail cannot do this: it fails on NULL too.
CREATE OR REPLACE TEMP MACRO _cm_unless(_fault) AS error('cmsql: ' || _fault) IS NULL;

CREATE OR REPLACE TEMP MACRO _cm_label(_label, _column) AS CASE
    WHEN _cm_is_nan(_label) THEN NULL
    WHEN NOT regexp_matches(typeof(_label), '^(FLOAT|DOUBLE|DECIMAL)') THEN _label
    WHEN _cm_unless(_cm_fraction_fault(_label, _column)) THEN _label
END;

-- True for the positive label, false for any other, NULL for none.
CREATE OR REPLACE TEMP MACRO _cm_is_positive(_label, _positive) AS CASE
    WHEN _cm_is_nan(_label) THEN NULL
    WHEN _positive IS NULL THEN _label = TRY(cast_to_type(1, _cm_exact(_label)))
    ELSE _cm_exact(_label) = TRY(cast_to_type(_positive, _cm_exact(_label)))
END;

-- A score or weight as floats, with NULL for NaN. FLOAT stays as it is.
CREATE OR REPLACE TEMP MACRO _cm_number
    (_value FLOAT, _column) AS CASE WHEN NOT _cm_float_is_nan(_value) THEN _value END,
    (_value DOUBLE, _column) AS CASE WHEN NOT _cm_float_is_nan(_value) THEN _value END,
    (_value BOOLEAN, _column) AS _value::DOUBLE,
    (_value, _column) AS CASE WHEN _value IS NOT NULL THEN
        _cm_fail(concat('Column ''', _column, ''' is ', typeof(_value), ', but must hold numbers.'))
    END::DOUBLE;

CREATE OR REPLACE TEMP MACRO _cm_weight(_weight, _column) AS CASE
    WHEN _weight >= 0 AND isfinite(_weight) THEN _weight::DOUBLE
    WHEN NOT _cm_float_is_nan(_weight) THEN _cm_fail(concat('Column ''', _column,
        ''' has a negative or infinite weight. Weights are finite and at least 0.'))
END;

-- Whether _score >= _threshold in the score's float type, so that a FLOAT 0.7 meets 0.7.
CREATE OR REPLACE TEMP MACRO _cm_reaches(_score, _threshold) AS
    _score >= cast_to_type(_threshold, _score);

CREATE OR REPLACE TEMP MACRO _cm_label_text(_label) AS CASE
    WHEN _cm_kind(typeof(_label)) = 'number' THEN TRY_CAST(_label AS HUGEINT)::VARCHAR
    ELSE _label::VARCHAR
END COLLATE "binary";

CREATE OR REPLACE TEMP MACRO _cm_positive_occurs(
    _positive, _found, _first, _last
) AS _cm_unless(CASE
    WHEN _found IS NOT true AND _first <> _last
    THEN concat('positive is ''', _positive::VARCHAR, ''', which never occurs. ',
        'The labels include ''', _first, ''' and ''', _last, '''.')
END);

-- The option `labels` as a list of text, which is empty if it was not given.
CREATE OR REPLACE TEMP MACRO _cm_labels(_labels) AS [CASE
    WHEN _labels IS NOT NULL AND (len(_given) = 0 OR list_unique(_cm_exact(_given)) < len(_given))
    THEN _cm_fail(concat(
        'labels is ', _given::VARCHAR, '. Give at least one label, and each only once.'))
    ELSE _given
END FOR _given IN [_cm_list(_labels)]][1];

-- One of those labels in the type of `_label`.
CREATE OR REPLACE TEMP MACRO _cm_as_label(_text, _label) AS coalesce(
    TRY(cast_to_type(_text, _label)),
    _cm_fail(concat(
        'labels has the label ''', _text, ''', but the labels are ', typeof(_label), '.'))
);

-- In: sums with y_true, and y_pred, which may be all NULL or made from a score.
-- Out: the same with booleans for labels.
-- A misspelt positive label would make every row a true negative, so it must occur somewhere. That
-- check reads every row, which keeps an outer WHERE from pruning files, so it runs only if needed.
CREATE OR REPLACE TEMP MACRO _cm_as_binary
    (_sums, _absent UUID, _true_column, _predicted_column) AS TABLE (
        SELECT * REPLACE (
            _cm_is_positive(y_true, NULL) AS y_true, _cm_is_positive(y_pred, NULL) AS y_pred)
        FROM query_table(_sums) AS _cm_counts
        WHERE _cm_unless(_cm_binary_fault(_cm_counts.y_true, NULL, _true_column))
            AND _cm_unless(_cm_binary_fault(_cm_counts.y_pred, NULL, _predicted_column))
    ),
    (_sums, _positive, _true_column, _predicted_column) AS TABLE (
        WITH _cm_counts AS (
            SELECT *, CASE WHEN _predicted_column IS NOT NULL THEN y_pred END AS _label
            FROM query_table(_sums)
        )
        SELECT * EXCLUDE (_label) REPLACE (
            _cm_is_positive(y_true, _positive) AS y_true,
            CASE WHEN _predicted_column IS NULL THEN TRY_CAST(y_pred AS BOOLEAN)
                ELSE _cm_is_positive(y_pred, _positive) END AS y_pred)
        FROM _cm_counts
        WHERE _cm_unless(_cm_binary_fault(_cm_counts.y_true, _positive, _true_column))
            AND _cm_unless(_cm_binary_fault(_label, _positive, _predicted_column))
        QUALIFY _cm_positive_occurs(
            _positive,
            bool_or(_cm_is_positive(_cm_counts.y_true, _positive)
                OR _cm_is_positive(_label, _positive)) OVER (),
            min(least(_cm_label_text(_cm_counts.y_true), _cm_label_text(_label))) OVER (),
            max(greatest(_cm_label_text(_cm_counts.y_true), _cm_label_text(_label))) OVER ())
    );
