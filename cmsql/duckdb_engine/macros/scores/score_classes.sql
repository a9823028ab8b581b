-- Scores for several classes, as binary tasks whose results are then averaged ---------------------
-- With one true class per example, both forms are first read as examples: rows with the lists
-- `classes` and `scores`, and a `truth` that is NULL if anything is missing.

CREATE OR REPLACE TEMP MACRO _cm_wide_examples(_call) AS TABLE
    WITH _cm_columns AS (FROM _cm_scored_rows(_call, _cm_class_inputs(_call)))
    SELECT * EXCLUDE (y_true), CASE WHEN scores IS NOT NULL THEN y_true END AS truth
    FROM _cm_class_scores('_cm_columns', _call);

-- Out: long-form rows of the call's labels, with label, example, y_true and score. Without a label,
-- a row is missing.
CREATE OR REPLACE TEMP MACRO _cm_long_scores(_call) AS TABLE
    SELECT * REPLACE (CASE WHEN label IS NOT NULL THEN score END AS score)
    FROM _cm_scored_rows(_call, [
        _cm_input('score', 'number', _call['score'][1]),
        _cm_input('label', 'id', _call['label']),
        _cm_input('example', 'id', _call['example'])
    ])
    WHERE label IS NULL OR _call['labels'] IS NULL
        OR list_contains(cast_to_type(_call['labels']::VARCHAR[], [label]), label);

-- Examples from long-form rows, of which exactly one must be true.
CREATE OR REPLACE TEMP MACRO _cm_long_examples(_call) AS TABLE
    WITH _cm_flagged AS (
        SELECT *, _cm_is_positive(y_true, _call['positive']) AS is_true
        FROM _cm_long_scores(_call)
        WHERE _cm_unless(_cm_binary_fault(y_true, _call['positive'], _call['y_true']))
    ), _cm_gathered AS (
        SELECT key, example,
            max(COLUMNS('^(n|slice_marks|weight|weight_sq|cluster|made_with|is_binned|mean_.*)$')),
            list(struct_pack(label, score)) AS own_rows,
            max(label) FILTER (is_true) AS truth, count(*) FILTER (is_true) AS truths,
            bool_and(is_true IS NOT NULL AND score IS NOT NULL) AS complete
        FROM _cm_flagged
        GROUP BY key, example
    )
    SELECT * REPLACE (CASE WHEN complete THEN truth END AS truth),
        [_row['label'] FOR _row IN own_rows] AS classes,
        [_row['score'] FOR _row IN own_rows] AS scores
    FROM _cm_gathered
    WHERE _cm_unless(CASE
        WHEN example IS NULL OR complete AND (truths <> 1 OR list_unique(classes) < len(classes))
        THEN _cm_say_not_one_true_class()
    END);

CREATE OR REPLACE TEMP MACRO _cm_class_examples
    (_call, _absent UUID) AS TABLE (FROM _cm_wide_examples(_call)),
    (_call, _label) AS TABLE (FROM _cm_long_examples(_call));

-- Out: a row for each example and label, with y_true, score and, if there is just one, the truth.
CREATE OR REPLACE TEMP MACRO _cm_scores_by_class
    (_call, _absent UUID) AS TABLE (SELECT *, label AS truth FROM _cm_long_scores(_call)),
    (_call, _is_multiclass) AS TABLE (
        SELECT * EXCLUDE (class), _cm_exact(class) AS label, _cm_exact(class) = truth AS y_true
        FROM (
            SELECT *, unnest(classes) AS class, unnest(scores) AS score
            FROM _cm_class_examples(_call, _call['label'])
        )
    );

-- Out: the rows that `n` counts. Examples have the columns that multiclass formulas read.
CREATE OR REPLACE TEMP MACRO _cm_whole_examples
    (_call, _absent UUID) AS TABLE (SELECT *, NULL::INTEGER AS task FROM _cm_long_scores(_call)),
    (_call, _is_multiclass) AS TABLE (
        SELECT *, NULL::INTEGER AS task, truth IS NOT NULL AS y_true,
            len([1 FOR _other IN scores IF _other > score])::DOUBLE AS higher,
            len([1 FOR _other IN scores IF _other = score])::DOUBLE AS tied,
            list_sum([_other::DOUBLE * _other FOR _other IN scores]) AS squares,
            list_min(scores)::DOUBLE AS lowest, list_max(scores)::DOUBLE AS highest
        FROM (
            SELECT *,
                CASE WHEN truth IS NOT NULL THEN scores[list_position(classes, truth)] END AS score
            FROM _cm_class_examples(_call, _call['label'])
        )
    );

-- In: rows by class. Out: each class against each other class alone, as a task of its own.
CREATE OR REPLACE TEMP MACRO _cm_tasks_of_pairs
    (_rows, _absent UUID) AS TABLE (SELECT 0 AS n WHERE false),
    (_rows, _is_wanted) AS TABLE (
        SELECT * EXCLUDE (other), {'average': 'hand_till', 'label': label, 'other': other} AS task
        FROM (
            FROM query_table(_rows), (SELECT DISTINCT label AS other FROM query_table(_rows))
            WHERE y_true AND label <> other
            UNION ALL
            SELECT *, truth FROM query_table(_rows) WHERE NOT y_true
        )
    );

-- Out: one row per segment and task, for the `_part` that is averaged. A task is a struct of
-- the average that reads it, where 'macro' serves 'weighted' too, and of its classes.
CREATE OR REPLACE TEMP MACRO _cm_averaged_tasks
    (_call, _of_task, _part, _absent UUID) AS TABLE (
        SELECT {'average': ''} AS task, 0e0 AS support WHERE false
    ),
    (_call, _of_task, _part, _is_wanted) AS TABLE (
        WITH _cm_classes AS (
            FROM _cm_scores_by_class(_call, _cm_when(_cm_score_task(_call) = 'multiclass'))
        ), _cm_tasks AS (
            SELECT * EXCLUDE (average), {
                'average': average,
                'label': CASE WHEN average = 'macro' THEN label END,
                'other': CASE WHEN false THEN label END
            } AS task
            FROM _cm_classes, unnest(_part['averages']) AS _cm_averages(average)
            WHERE average <> 'hand_till'
            UNION ALL BY NAME
            FROM _cm_tasks_of_pairs('_cm_classes', _cm_when('hand_till' IN _part['averages']))
        )
        SELECT * EXCLUDE (n, n_missing) REPLACE (metrics::MAP(VARCHAR, DOUBLE) AS metrics)
        FROM _cm_measured_scores('_cm_tasks', _of_task, _part)
    );

-- Out: one row per segment, with n, n_missing and the metrics.
CREATE OR REPLACE TEMP MACRO _cm_overall_scores(_requests, _whole, _averaged, _of_task, _call)
AS TABLE
    WITH _cm_examples AS (
        FROM _cm_whole_examples(_call, _cm_when(_cm_score_task(_call) = 'multiclass'))
    ), _cm_parts AS (
        SELECT * REPLACE ({'average': ''} AS task, metrics::MAP(VARCHAR, DOUBLE) AS metrics)
        FROM _cm_measured_scores('_cm_examples', _of_task, _whole)
        UNION ALL BY NAME
        FROM _cm_averaged_tasks(
            _call, _of_task, _averaged, _cm_when(len(_averaged['averages']) > 0))
    )
    FROM _cm_with_metrics('_cm_parts', concat(
        '01 ', (_cm_score_task(_call) = 'multiclass')::INTEGER, E' AS is_multiclass\n',
        '01 ', (_call['cluster'] IS NOT NULL)::INTEGER, E' AS has_clusters\n',
        E'50 sum(n)::BIGINT AS n\n50 sum(n_missing)::BIGINT AS n_missing\n',
        CASE WHEN _call['cluster'] IS NOT NULL THEN E'50 max(n_clusters) AS n_clusters\n' END,
        _cm_steps_for(_call, [
            {
                'asked': _r['asked'],
                'metric': _cm_metric('score', _r['metric']),
                'value': trim(_r['average'] || ' mean of tasks'),
                'interval': CASE WHEN _cm_metric('score', _r['metric'])['has_interval']
                    THEN trim(_r['average'] || ' interval of tasks') ELSE 'no interval' END
            }
            FOR _r IN _requests
        ])
    ));
