-- Checks on counted labels ------------------------------------------------------------------------
-- For columns that would be compared to no purpose. Each check looks at the whole input, since one
-- group may lack a class by chance. That keeps an outer WHERE from pruning files.

-- A label, or a list of them, as a list of text without the missing ones. 1, 1.0 and true are '1'.
CREATE OR REPLACE TEMP MACRO _cm_label_texts(_labels) AS CASE
    WHEN _cm_kind(typeof(_labels)) LIKE 'number%' THEN [
        CASE _text WHEN 'true' THEN '1' WHEN 'false' THEN '0'
            ELSE regexp_replace(_text, '\.0+$', '') END
        FOR _text IN _cm_list(_labels) IF _text NOT LIKE '%nan'
    ]
    ELSE [_text COLLATE "binary" FOR _text IN _cm_list(_labels) IF _text IS NOT NULL]
END;

-- What is wrong with such a list, or NULL.
CREATE OR REPLACE TEMP MACRO _cm_list_fault(_texts, _type, _column) AS CASE
    WHEN _type NOT LIKE '%]' THEN NULL
    WHEN regexp_matches(_type, '^(FLOAT|DOUBLE|DECIMAL)')
        AND regexp_matches(_cm_join(_texts), '\.\d+(,|$)|e-')
    THEN _cm_say_fractional_label(
        _column, _type, [_text FOR _text IN _texts IF regexp_matches(_text, '\.|e-')][1])
    WHEN list_unique(_texts) < len(_texts) THEN _cm_say_not_a_set(_column)
END;

-- The length of such a list if it holds only 0s and 1s, else 0.
CREATE OR REPLACE TEMP MACRO _cm_flag_count(_texts) AS
    CASE WHEN list_has_all(['0', '1'], _texts) THEN len(_texts) ELSE 0 END;

-- In and out: sums with y_true and y_pred. It is an error if they spell the same classes
-- differently, share none, or hold lists that are not sets.
CREATE OR REPLACE TEMP MACRO _cm_checked_labels(_sums, _true_column, _predicted_column, _labels)
AS TABLE
    WITH _cm_unchecked AS MATERIALIZED (
        FROM query_table(_sums)
    ), _cm_label_lists AS MATERIALIZED (
        FROM (
            SELECT 'true' AS side, _true_column AS name, typeof(y_true) AS type,
                _cm_label_texts(y_true) AS texts
            FROM (SELECT DISTINCT y_true FROM _cm_unchecked WHERE y_true IS NOT NULL)
            UNION ALL
            SELECT 'predicted', _predicted_column, typeof(y_pred), _cm_label_texts(y_pred)
            FROM (SELECT DISTINCT y_pred FROM _cm_unchecked WHERE y_pred IS NOT NULL)
        )
        WHERE _predicted_column IS NOT NULL
    ), _cm_seen AS (
        SELECT label, _cm_loosely(label) AS alike, bool_or(is_text) AS is_text,
            bool_or(side = 'true') AS is_true, bool_or(side = 'predicted') AS is_predicted,
            bool_or(side = 'named') AS is_named
        FROM (
            SELECT unnest(texts) AS label, side, type LIKE 'VARCHAR%' AS is_text
            FROM _cm_label_lists
            UNION ALL
            SELECT unnest(_cm_exact(_labels::VARCHAR[])), 'named', false
        )
        GROUP BY label
    ), _cm_twins AS (
        SELECT *,
            min(label) FILTER (is_true AND is_text) OVER _alike AS in_truth,
            min(label) FILTER (NOT is_named AND is_text) OVER _alike AS unnamed,
            bool_or(is_true AND is_named) OVER _alike AND is_named AS both_named,
            bool_or(is_named) OVER _alike AS is_like_named
        FROM _cm_seen
        WINDOW _alike AS (PARTITION BY alike)
    ), _cm_label_faults AS (
        -- One pair may be the labels 0 and 1, but not every pair.
        SELECT 1 AS place, CASE
            WHEN bool_and(type LIKE 'BOOLEAN[%') OR bool_or(_cm_kind(type) = 'number list')
                AND (max(_cm_flag_count(texts)) > 2 OR bool_and(_cm_flag_count(texts) = 2))
            THEN _cm_say_indicator_vectors()
            ELSE arg_max(_cm_list_fault(texts, type, name), side)
        END AS fault
        FROM _cm_label_lists
        UNION ALL
        SELECT 2, coalesce(
            min(_cm_say_look_alikes(_predicted_column, label, _true_column, in_truth))
                FILTER (is_predicted AND NOT is_true AND in_truth IS NOT NULL AND NOT both_named),
            min(_cm_say_almost_a_label('labels', label, unnamed))
                FILTER (NOT is_predicted AND NOT is_true AND unnamed IS NOT NULL),
            CASE WHEN count_if(is_true) > 1 AND count_if(is_predicted) > 1
                AND NOT bool_or(is_true AND is_predicted)
                AND NOT (
                    bool_or(is_true AND is_like_named) AND bool_or(is_predicted AND is_like_named))
            THEN _cm_say_no_shared_label(_true_column, _predicted_column,
                min(label) FILTER (is_true), min(label) FILTER (is_predicted))
            END)
        FROM _cm_twins
    )
    FROM _cm_unchecked WHERE (SELECT _cm_unless(arg_min(fault, place)) FROM _cm_label_faults);

-- True, or an error if a label is a list of labels, as a CSV file would hold it.
-- [CLS] is none, and nor is an interval such as [0, 1,000].
CREATE OR REPLACE TEMP MACRO _cm_no_written_list(_label) AS _cm_unless(CASE
    WHEN regexp_full_match(
        _label::VARCHAR, '\[(|[''"].*[''"]|\pL[^\]]*, \pL[^\]]*|\d+(, | )\d+(, | )[\d, ]+)\]')
    THEN _cm_say_written_list(_label)
END);
