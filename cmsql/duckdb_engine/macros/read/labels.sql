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

-- A text label without its case, its outer spaces and its spelling of accents or a number. Doubles
-- tell whole numbers apart up to 1e15, so longer ids are not taken for one number.
CREATE OR REPLACE TEMP MACRO _cm_loosely(_label) AS [
    CASE WHEN abs(TRY_CAST(_trimmed AS DOUBLE)) < 1e15 AND NOT contains(_trimmed, '_')
        THEN TRY_CAST(_trimmed AS DOUBLE)::VARCHAR ELSE _trimmed END
    FOR _trimmed IN [nfc_normalize(lower(regexp_replace(_label, '^[\s\pZ]+|[\s\pZ]+$', '', 'g')))]
][1] COLLATE "binary";

-- What is wrong with a label, or NULL. Fractions are scores.
CREATE OR REPLACE TEMP MACRO _cm_fraction_fault(_label, _column) AS CASE
    WHEN regexp_matches(typeof(_label), '^(FLOAT|DOUBLE|DECIMAL)')
        AND TRY_CAST(_label AS DOUBLE) <> floor(TRY_CAST(_label AS DOUBLE))
    THEN _cm_say_fractional_label(_column, typeof(_label), _label)
END;

-- A column without a type, as opposed to one without values, fits any other.
CREATE OR REPLACE TEMP MACRO _cm_kind_fault(
    _true, _true_column, _predicted, _predicted_column
) AS CASE
    WHEN _cm_kind(typeof(_true)) <> _cm_kind(typeof(_predicted))
        AND NOT contains(typeof(_true) || typeof(_predicted), '"NULL"')
    THEN _cm_say_different_kinds(
        _true_column, typeof(_true), _predicted_column, typeof(_predicted))
END;

-- What keeps a label from being 0 or 1, or NULL.
CREATE OR REPLACE TEMP MACRO _cm_flag_fault(_label, _column) AS CASE
    WHEN _label IS NULL OR _cm_is_nan(_label) THEN NULL
    WHEN typeof(_label) LIKE '%]' THEN _cm_say_lists_are_not_binary(_column)
    WHEN CASE WHEN _cm_kind(typeof(_label)) = 'number' THEN TRY_CAST(_label AS DOUBLE) NOT IN (0, 1)
        ELSE lower(_label::VARCHAR) NOT IN ('0', '0.0', 'false', '1', '1.0', 'true') END
    THEN _cm_say_not_binary(_column, _label)
END;

CREATE OR REPLACE TEMP MACRO _cm_means_one(_label) AS CASE
    WHEN _cm_is_nan(_label) THEN NULL
    WHEN _cm_kind(typeof(_label)) = 'number' THEN TRY_CAST(_label AS DOUBLE) = 1
    ELSE lower(_label::VARCHAR) IN ('1', '1.0', 'true')
END;

-- What keeps a label from being compared with `_positive`, or NULL.
CREATE OR REPLACE TEMP MACRO _cm_binary_fault(_label, _positive, _column) AS CASE
    WHEN _positive IS NULL OR typeof(_label) LIKE '%]' THEN _cm_flag_fault(_label, _column)
    WHEN _label IS NULL OR _cm_is_nan(_label) THEN NULL
    WHEN (
        TRY(cast_to_type(_positive, _cm_exact(_label))) IS NULL
        OR _cm_kind(typeof(_label)) = 'number'
            AND TRY_CAST(_positive AS DOUBLE) IS DISTINCT FROM NULL
            AND TRY_CAST(_positive AS DOUBLE)
                <> TRY_CAST(TRY(cast_to_type(_positive, _cm_exact(_label))) AS DOUBLE)
    )
    THEN _cm_say_label_of_another_type('positive', _positive, typeof(_label))
END;

-- True, or an error if there is a fault. _cm_fail cannot do this: it fails on NULL too.
CREATE OR REPLACE TEMP MACRO _cm_unless(_fault) AS error('cmsql: ' || _fault) IS NULL;

CREATE OR REPLACE TEMP MACRO _cm_label(_label, _column) AS CASE
    WHEN regexp_matches(typeof(_label), '^(STRUCT|MAP|UNION)|\]\[\d*\]$')
    THEN _cm_fail(_cm_say_nested_labels(_column, typeof(_label)))
    WHEN _cm_is_nan(_label) THEN NULL
    WHEN NOT regexp_matches(typeof(_label), '^(FLOAT|DOUBLE|DECIMAL)') THEN _label
    WHEN _cm_unless(_cm_fraction_fault(_label, _column)) THEN _label
END;

-- True for the positive label, false for any other, NULL for none.
CREATE OR REPLACE TEMP MACRO _cm_is_positive(_label, _positive) AS CASE
    WHEN _positive IS NULL THEN _cm_means_one(_label)
    WHEN _cm_is_nan(_label) THEN NULL
    ELSE _cm_exact(_label) = TRY(cast_to_type(_positive, _cm_exact(_label)))
END;

-- A score or weight as floats, with NULL for NaN. FLOAT stays as it is.
CREATE OR REPLACE TEMP MACRO _cm_number
    (_value FLOAT, _column) AS CASE WHEN NOT _cm_float_is_nan(_value) THEN _value END,
    (_value DOUBLE, _column) AS CASE WHEN NOT _cm_float_is_nan(_value) THEN _value END,
    (_value BOOLEAN, _column) AS _value::DOUBLE,
    (_value, _column) AS CASE WHEN _value IS NOT NULL THEN
        _cm_fail(_cm_say_not_numbers(_column, typeof(_value)))
    END::DOUBLE;

CREATE OR REPLACE TEMP MACRO _cm_weight(_weight, _column) AS CASE
    WHEN _weight >= 0 AND isfinite(_weight) THEN _weight::DOUBLE
    WHEN NOT _cm_float_is_nan(_weight) THEN _cm_fail(_cm_say_bad_weight(_column))
END;

-- Whether _score >= _threshold in the score's float type, so that a FLOAT 0.7 meets 0.7.
CREATE OR REPLACE TEMP MACRO _cm_reaches(_score, _threshold) AS
    _score >= cast_to_type(_threshold, _score);

CREATE OR REPLACE TEMP MACRO _cm_label_text(_label) AS CASE
    WHEN _cm_kind(typeof(_label)) = 'number' THEN TRY_CAST(_label AS HUGEINT)::VARCHAR
    ELSE _label::VARCHAR
END COLLATE "binary";

-- `_label` if it is `_positive` but for its spelling, else NULL.
CREATE OR REPLACE TEMP MACRO _cm_near_miss(_label, _positive) AS CASE
    WHEN typeof(_label) = 'VARCHAR' AND _cm_exact(_label::VARCHAR) <> _positive::VARCHAR
        AND _cm_loosely(_label::VARCHAR) = _cm_loosely(_positive::VARCHAR)
    THEN _label::VARCHAR
END;

-- One of the option `labels`, which are text, in the type of `_label`.
CREATE OR REPLACE TEMP MACRO _cm_as_label(_text, _label) AS coalesce(
    TRY(cast_to_type(_text, _label)),
    _cm_fail(_cm_say_label_of_another_type('labels', _text, typeof(_label)))
);

-- For a call without `positive`. Booleans and integers are spared binding the tests of other types.
CREATE OR REPLACE TEMP MACRO _cm_is_one
    (_label BOOLEAN) AS _label,
    (_label BIGINT) AS _label = 1,
    (_label) AS _cm_means_one(_label);

CREATE OR REPLACE TEMP MACRO _cm_is_flag
    (_label BOOLEAN, _column) AS true,
    (_label BIGINT, _column) AS
        _cm_unless(CASE WHEN _label NOT IN (0, 1) THEN _cm_say_not_binary(_column, _label) END),
    (_label, _column) AS _cm_unless(_cm_flag_fault(_label, _column));

-- In: sums with y_true, and y_pred, which may be all NULL or made from a score.
-- Out: the same with booleans for labels.
-- A misspelt positive label would make every row a true negative, so it must occur somewhere. That
-- check reads every row, which keeps an outer WHERE from pruning files, so it runs only if needed.
CREATE OR REPLACE TEMP MACRO _cm_as_binary
    (_sums, _absent UUID, _true_column, _predicted_column) AS TABLE (
        SELECT * REPLACE (_cm_is_one(y_true) AS y_true, _cm_is_one(y_pred) AS y_pred)
        FROM query_table(_sums) AS _cm_counts
        WHERE _cm_is_flag(_cm_counts.y_true, _true_column)
            AND _cm_is_flag(_cm_counts.y_pred, _predicted_column)
    ),
    (_sums, _positive, _true_column, _predicted_column) AS TABLE (
        WITH _cm_counts AS MATERIALIZED (
            SELECT *, CASE WHEN _predicted_column IS NOT NULL THEN y_pred END AS _label
            FROM query_table(_sums)
        ), _cm_spellings AS (
            SELECT
                bool_or(_cm_is_positive(y_true, _positive)) AS in_truth,
                bool_or(_cm_is_positive(_label, _positive)) AS in_predictions,
                min(_cm_near_miss(y_true, _positive)) AS almost_true,
                min(_cm_near_miss(_label, _positive)) AS almost_predicted,
                min(least(_cm_label_text(y_true), _cm_label_text(_label))) AS first,
                max(greatest(_cm_label_text(y_true), _cm_label_text(_label))) AS last
            FROM (SELECT DISTINCT y_true, _label FROM _cm_counts)
            WHERE _cm_unless(_cm_binary_fault(y_true, _positive, _true_column))
                AND _cm_unless(_cm_binary_fault(_label, _positive, _predicted_column))
        )
        -- A `_positive` of another type would make a label a constant NULL, and a later filter on
        -- that would remove the check with the rows.
        SELECT _cm_counts.* EXCLUDE (_label) REPLACE (
            CASE WHEN y_true IS NOT NULL THEN _cm_is_positive(y_true, _positive) IS true END
                AS y_true,
            CASE WHEN _predicted_column IS NULL THEN TRY_CAST(y_pred AS BOOLEAN)
                WHEN y_pred IS NOT NULL THEN _cm_is_positive(y_pred, _positive) IS true END
                AS y_pred)
        FROM _cm_counts
        WHERE (
            SELECT _cm_unless(CASE
                WHEN (in_truth OR in_predictions) IS NOT true AND first <> last
                THEN _cm_say_positive_never_occurs(_positive, first, last)
                -- Another spelling is a class of its own if truth and predictions have both.
                WHEN coalesce(almost_true, almost_predicted) IS NOT NULL AND (in_truth
                    AND in_predictions AND almost_true || almost_predicted IS NOT NULL) IS NOT true
                THEN _cm_say_almost_a_label(
                    'positive', _positive, coalesce(almost_true, almost_predicted))
            END)
            FROM _cm_spellings
        )
    );
