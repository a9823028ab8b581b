-- Classes -----------------------------------------------------------------------------------------
-- The table that matrix formulas read. Its parts are stacked, and `part` tells them apart:
--   'class'  label, position, tp, fp, fn, tn
--   'total'  one row a group: n, n_missing, examples, correct, multilabel
--   'cell'   y_true, y_pred, cell, agrees, and the counts of one example: example_tp and so on
-- The work follows the cells that occur, never the number of classes squared.

CREATE OR REPLACE TEMP MACRO _cm_as_set(_items, _labels) AS [
    _item FOR _item IN list_distinct(_items)
    IF NOT _cm_is_nan(_item)
        AND (len(_labels) = 0 OR list_contains(cast_to_type(_labels, _items), _item))
];

CREATE OR REPLACE TEMP MACRO _cm_set_outcomes(_true, _predicted, _labels) AS {
    'y_true': NULL,
    'y_pred': NULL,
    'tp': [_t FOR _t IN _cm_as_set(_true, _labels) IF list_contains(_predicted, _t)],
    'fp': [_p FOR _p IN _cm_as_set(_predicted, _labels) IF NOT list_contains(_true, _p)],
    'fn': [_t FOR _t IN _cm_as_set(_true, _labels) IF NOT list_contains(_predicted, _t)]
};

-- The classes for which a cell is a tp, an fp and an fn. Its labels are single values or lists.
CREATE OR REPLACE TEMP MACRO _cm_outcomes
    (_true VARCHAR[], _predicted VARCHAR[], _labels) AS
        _cm_set_outcomes(_true, _predicted, _labels),
    (_true BIGINT[], _predicted BIGINT[], _labels) AS
        _cm_set_outcomes(_true, _predicted, _labels),
    (_true DOUBLE[], _predicted DOUBLE[], _labels) AS
        _cm_set_outcomes(_true, _predicted, _labels),
    (_true, _predicted, _labels) AS {
        'y_true': _true,
        'y_pred': _predicted,
        'tp': CASE WHEN _true = _predicted THEN [_true] ELSE [] END,
        'fp': CASE WHEN _true = _predicted THEN [] ELSE [_predicted] END,
        'fn': CASE WHEN _true = _predicted THEN [] ELSE [_true] END
    };

-- The length of a list that holds only 0s and 1s, else 0. NULL for no list.
CREATE OR REPLACE TEMP MACRO _cm_flag_count(_items) AS [
    list_has_all([0, 1], _numbers)::INTEGER * len(_numbers)
    FOR _numbers IN [TRY_CAST(_items AS DOUBLE[])]
][1];

CREATE OR REPLACE TEMP MACRO _cm_is_long_vector(_items) AS typeof(_items) LIKE 'BOOLEAN%'
    OR _cm_flag_count(_items) > 2 AND list_min(TRY_CAST(_items AS DOUBLE[])) = 0;

-- For QUALIFY: true, or an error if lists of numbers look like indicator vectors.
-- One pair may be the labels 0 and 1, but not every pair.
CREATE OR REPLACE TEMP MACRO _cm_not_flags(_true, _predicted) AS _cm_unless(CASE
    WHEN _cm_kind(typeof(_true)) = 'number list' AND (
        _cm_is_long_vector(_true) OR _cm_is_long_vector(_predicted)
        OR bool_and(_cm_flag_count(_true) = 2 AND _cm_flag_count(_predicted) = 2) OVER ()
    )
    THEN 'The labels are lists of 0s and 1s, one for each class. '
        || 'List the labels that apply, or use the long form with label.'
END);

-- True, or an error if a label is a list of labels, as a CSV file would hold it.
-- [CLS] is none, and nor is an interval such as [0, 1,000].
CREATE OR REPLACE TEMP MACRO _cm_no_written_list(_label) AS _cm_unless(CASE
    WHEN regexp_full_match(
        _label::VARCHAR, '\[(|[''"].*[''"]|\pL[^\]]*, \pL[^\]]*|\d+(, | )\d+(, | )[\d, ]+)\]')
    THEN concat('The label ''', _label::VARCHAR, ''' is a list written as text. ',
        'Keep lists in Parquet or JSON Lines. If it is one class, name the classes with labels.')
END);

-- In: keys, label, and counts, with one row a group whose label is NULL.
-- Out: the counts by label, and its position. Each group gets every one of `_labels`.
CREATE OR REPLACE TEMP MACRO _cm_with_positions(_counts, _labels) AS TABLE
    WITH _cm_listed AS (
        FROM query_table(_counts)
        UNION ALL BY NAME
        SELECT COLUMNS('^key'), _cm_as_label(wanted, label) AS label, place
        FROM query_table(_counts), unnest(_labels) WITH ORDINALITY AS _cm_wanted(wanted, place)
        WHERE label IS NULL
    ), _cm_label_sums AS (
        SELECT COLUMNS('^key'), _cm_exact(label) AS label,
            coalesce(sum(COLUMNS(lambda _c: _c NOT LIKE 'key%' AND _c <> 'label')), 0)
        FROM _cm_listed
        GROUP BY ALL
    )
    SELECT
        * EXCLUDE (place, _keys),
        CASE WHEN label IS NULL THEN 'total' ELSE 'class' END AS part,
        CASE
            WHEN len(_labels) > 0 THEN nullif(place, 0)
            WHEN part = 'class'
            THEN row_number() OVER (PARTITION BY _keys ORDER BY label ASC NULLS LAST)
        END::DOUBLE AS position
    FROM (SELECT *, row(*COLUMNS('^key')) AS _keys FROM _cm_label_sums);

-- In: classes and totals, and cells. Out: the whole table.
CREATE OR REPLACE TEMP MACRO _cm_stacked(_classes, _cells) AS TABLE
    SELECT
        COLUMNS('^key'), part, label, label AS y_true, label AS y_pred, position,
        CASE WHEN part = 'class' THEN COLUMNS('^(tp|fp|fn|tn)(_sq)?$') END AS '\0',
        n, n_missing, COLUMNS('^(examples|correct)(_sq)?$'), multilabel::DOUBLE AS multilabel
    FROM query_table(_classes)
    WHERE _cm_unless(CASE WHEN position > 1000000 THEN
        'A group has over 1000000 classes. Check that no label column holds ids, '
        || 'or name the classes with labels.'
    END)
    UNION ALL BY NAME
    SELECT *, 'cell' AS part, (example_fp + example_fn = 0)::DOUBLE AS agrees
    FROM query_table(_cells);

-- In: cells. Out: the whole table.
CREATE OR REPLACE TEMP MACRO _cm_one_against_rest(_cells, _labels) AS TABLE
    WITH _cm_compared AS (
        SELECT
            COLUMNS('^key'), n, weight, weight_sq,
            y_true IS NOT NULL AND y_pred IS NOT NULL AS complete,
            typeof(y_true) LIKE '%]' AS multilabel,
            _cm_outcomes(y_true, y_pred, _labels) AS outcome
        FROM query_table(_cells)
        QUALIFY _cm_not_flags(y_true, y_pred)
    ), _cm_sides AS (
        SELECT COLUMNS('^key'), unnest(outcome.tp) AS label,
            n AS involved, weight AS tp, weight_sq AS tp_sq
        FROM _cm_compared WHERE complete
        UNION ALL BY NAME
        SELECT COLUMNS('^key'), unnest(outcome.fp) AS label,
            n AS involved, weight AS fp, weight_sq AS fp_sq
        FROM _cm_compared WHERE complete
        UNION ALL BY NAME
        SELECT COLUMNS('^key'), unnest(outcome.fn) AS label,
            n AS involved, weight AS fn, weight_sq AS fn_sq
        FROM _cm_compared WHERE complete
        UNION ALL BY NAME
        SELECT
            COLUMNS('^key'),
            sum(n) FILTER (complete)::BIGINT AS n,
            sum(n) FILTER (NOT complete)::BIGINT AS n_missing,
            sum(weight) FILTER (complete) AS examples,
            sum(weight_sq) FILTER (complete) AS examples_sq,
            sum(weight) FILTER (complete AND is_right) AS correct,
            sum(weight_sq) FILTER (complete AND is_right) AS correct_sq,
            max(multilabel)::INTEGER AS multilabel
        FROM (SELECT *, len(outcome.fp) + len(outcome.fn) = 0 AS is_right FROM _cm_compared)
        GROUP BY ALL
    ), _cm_classes AS (
        -- Subtracting weights leaves rounding behind, so whole numbers decide if any is left.
        SELECT *,
            CASE WHEN sum(n) OVER _group > involved
                THEN greatest(sum(examples) OVER _group - (tp + fp + fn), 0) ELSE 0 END AS tn,
            CASE WHEN sum(n) OVER _group > involved
                THEN greatest(sum(examples_sq) OVER _group - (tp_sq + fp_sq + fn_sq), 0)
                ELSE 0 END AS tn_sq,
            sum(multilabel) OVER _group > 0 AS has_lists
        FROM _cm_with_positions('_cm_sides', _labels)
        WINDOW _group AS (PARTITION BY row(*COLUMNS('^key')))
    ), _cm_checked_classes AS (
        FROM _cm_classes WHERE len(_labels) > 0 OR has_lists OR _cm_no_written_list(label)
    ), _cm_cell_rows AS (
        SELECT
            COLUMNS('^key'),
            outcome.y_true,
            outcome.y_pred,
            weight AS cell,
            weight_sq AS cell_sq,
            len(outcome.tp)::DOUBLE AS example_tp,
            len(outcome.fp)::DOUBLE AS example_fp,
            len(outcome.fn)::DOUBLE AS example_fn,
            NULL::DOUBLE AS example_tn
        FROM _cm_compared WHERE complete
    )
    FROM _cm_stacked('_cm_checked_classes', '_cm_cell_rows');
