-- Scores for several classes, as binary tasks whose results are then averaged ---------------------
-- With one true class per example, both forms are first read as examples: rows with the lists
-- `classes` and `scores`, and a `truth` that is NULL if anything is missing.

CREATE OR REPLACE TEMP MACRO _cm_wide_examples_sql(_call) AS [CASE
    WHEN len(_columns) < 2 OR len(_call['labels']) NOT IN (0, len(_columns)) THEN _cm_fail(concat(
        'There are ', len(_columns), ' score columns and ', len(_call['labels']), ' labels. ',
        'Give at least two columns, and a label for each in the same order.'))
    ELSE format(
        $$SELECT * EXCLUDE (y_true),
            CASE WHEN list_count(scores) = len(scores) THEN y_true END AS truth
        FROM (
            SELECT *, [{1}] AS scores, [
                _cm_as_label(_text, y_true)
                FOR _text IN CASE WHEN typeof(y_true) = 'VARCHAR' THEN {2} ELSE {3} END
            ] AS classes
            FROM ({0})
        )
        WHERE _cm_unless(CASE WHEN NOT list_contains(classes, y_true) THEN concat(
            'Column ''', {4}, ''' has the label ''', y_true, ''', which has no score column. ',
            'Name the class of each score column, in order, with labels.') END)$$,
        _cm_scored_rows_sql(_call, [
            {'name': 'score_' || _at, 'column': _column, 'role': 'number'}
            FOR _column, _at IN _columns
        ], []),
        _cm_join(['score_' || _at FOR _at IN range(1, len(_columns) + 1)]),
        _cm_list_sql(coalesce(nullif(_call['labels'], []), _columns)),
        _cm_list_sql(coalesce(nullif(_call['labels'], []), range(len(_columns))::VARCHAR[])),
        _cm_literal(_call['y_true']))
END FOR _columns IN [_call['scores']]][1];

-- Long-form rows of the given labels, with key_label and its position. Without a label, a row is
-- missing.
CREATE OR REPLACE TEMP MACRO _cm_long_scores_sql(_call) AS format(
    $$SELECT * REPLACE (CASE WHEN label IS NOT NULL THEN score END AS score), label AS key_label
    FROM ({0})
    WHERE label IS NULL OR len({1}) = 0 OR list_contains(cast_to_type({1}, [label]), label)$$,
    _cm_scored_rows_sql(_call,
        _cm_inputs('number', {'score': _call['scores'][1]}),
        _cm_inputs('id', {'label': _call['label'], 'example': _call['example']})),
    _cm_list_sql(_call['labels'])
);

-- Examples from long-form rows, of which exactly one must be true.
CREATE OR REPLACE TEMP MACRO _cm_long_examples_sql(_call) AS format(
    $$SELECT * REPLACE (CASE WHEN complete THEN truth END AS truth),
        [_row['label'] FOR _row IN own_rows] AS classes,
        [_row['score'] FOR _row IN own_rows] AS scores
    FROM (
        SELECT {1}, max(COLUMNS('^(n|slice_marks|weight|weight_sq|mean_.*)$')),
            list(struct_pack(label, score)) AS own_rows,
            max(label) FILTER (is_true) AS truth, count(*) FILTER (is_true) AS truths,
            bool_and(is_true IS NOT NULL AND score IS NOT NULL) AS complete
        FROM (
            SELECT *, _cm_is_positive(y_true, {2}) AS is_true FROM ({0})
            WHERE _cm_unless(_cm_binary_fault(y_true, {2}, {3}))
        )
        GROUP BY {1}
    )
    WHERE _cm_unless(CASE
        WHEN example IS NULL OR complete AND (truths <> 1 OR list_unique(classes) < len(classes))
        THEN 'Each example needs an id, each label at most once, and exactly one true class. '
            || 'Add what tells examples apart to by, or leave example out for multilabel data.'
    END)$$,
    _cm_deferred_sql('_cm_long_scores_sql', _call),
    _cm_join(_call['segments']['row_keys'] || ['example']),
    _cm_value_sql(_call['positive']),
    _cm_literal(_call['y_true'])
);

CREATE OR REPLACE TEMP MACRO _cm_class_examples_sql(_call) AS _cm_deferred_sql(
    CASE WHEN _call['label'] IS NULL THEN '_cm_wide_examples_sql' ELSE '_cm_long_examples_sql' END,
    _call
);

-- A row for each example and key_label, with y_true and score.
CREATE OR REPLACE TEMP MACRO _cm_by_class_sql(_call) AS CASE
    WHEN _call['task'] = 'multilabel' THEN _cm_deferred_sql('_cm_long_scores_sql', _call)
    ELSE format(
        $$SELECT * EXCLUDE (class),
            _cm_exact(class) AS key_label, _cm_exact(class) = truth AS y_true
        FROM (SELECT *, unnest(classes) AS class, unnest(scores) AS score FROM ({}))$$,
        _cm_class_examples_sql(_call))
END;

-- A row for each example, with the columns that the multiclass formulas read.
CREATE OR REPLACE TEMP MACRO _cm_class_forecasts_sql(_examples) AS format(
    $$SELECT *, truth IS NOT NULL AS y_true,
        len([1 FOR _other IN scores IF _other > score])::DOUBLE AS higher,
        len([1 FOR _other IN scores IF _other = score])::DOUBLE AS tied,
        list_sum([_other::DOUBLE * _other FOR _other IN scores]) AS squares,
        list_min(scores)::DOUBLE AS lowest, list_max(scores)::DOUBLE AS highest
    FROM (
        SELECT *,
            CASE WHEN truth IS NOT NULL THEN scores[list_position(classes, truth)] END AS score
        FROM ({})
    )$$,
    _examples
);

-- A task for each class against each other class alone, which is key_other.
CREATE OR REPLACE TEMP MACRO _cm_class_pairs_sql(_by_class) AS format(
    $$WITH _cm_by_class AS NOT MATERIALIZED ({})
    FROM _cm_by_class, (SELECT DISTINCT key_label AS key_other FROM _cm_by_class)
    WHERE y_true AND key_label <> key_other
    UNION ALL
    SELECT *, truth FROM _cm_by_class WHERE NOT y_true$$,
    _by_class
);

-- The job for `_requests` on such rows. Examples have boolean labels already.
CREATE OR REPLACE TEMP MACRO _cm_class_job(_call, _rows, _tasks, _requests) AS {
    'rows': _rows, 'y_true': _call['y_true'],
    'positive': CASE WHEN _call['task'] = 'multilabel' THEN _call['positive'] END,
    'tasks': _tasks::VARCHAR[], 'requests': _requests, 'call': _call
};

-- The mean of a column over the tasks on which it is defined.
CREATE OR REPLACE TEMP MACRO _cm_task_mean_sql(_column, _average, _fill) AS format(
    'coalesce(sum({1} * {0}) / nullif(sum({1}) FILTER ({0} IS NOT NULL), 0), {2}) AS {0}',
    '_out_' || _column, CASE WHEN _average = 'weighted' THEN 'support' ELSE '1e0' END, _fill
);

-- Out: one row per segment, with n, n_missing and the metrics.
CREATE OR REPLACE TEMP MACRO _cm_overall_scores_sql(_job) AS [[_cm_grouped_sql(
    _cm_join([
        format('SELECT * {} FROM ({})',
            CASE WHEN _part['averages'] = [''] THEN '' ELSE 'EXCLUDE (n, n_missing)' END,
            _cm_deferred_sql('_cm_measured_sql', _cm_class_job(
                struct_update(
                    _call, settings := struct_update(_call['settings'], zero_division := 'NULL')),
                _part['rows'], _part['tasks'],
                [_r FOR _r IN _job['requests'] IF list_contains(_part['averages'], _r['average'])]
            )))
        FOR _part IN [
            {'averages': [''], 'tasks': [], 'rows': CASE
                WHEN _call['task'] = 'multilabel' THEN _by_class
                ELSE _cm_class_forecasts_sql(_cm_class_examples_sql(_call))
            END},
            {'averages': ['micro'], 'tasks': [], 'rows': _by_class},
            {'averages': ['macro', 'weighted'], 'tasks': ['key_label'], 'rows': _by_class},
            {
                'averages': ['hand_till'], 'tasks': ['key_label', 'key_other'],
                'rows': _cm_class_pairs_sql(_by_class)
            }
        ] IF list_has_any(_part['averages'], [''] || [_r['average'] FOR _r IN _job['requests']])
    ], ' UNION ALL BY NAME '),
    ['key_0'] || _call['segments']['keys'],
    _cm_join(['sum(n) AS n', 'sum(n_missing) AS n_missing'] || flatten([
        [
            _cm_task_mean_sql(
                _r['name'] || _end, _r['average'],
                CASE _end WHEN '' THEN _call['settings']['zero_division'] ELSE 'NULL' END)
            FOR _end IN _cm_endings(_call['settings'])
        ] FOR _r IN _job['requests']
    ]))
) FOR _by_class IN [_cm_by_class_sql(_call)]][1] FOR _call IN [_job['call']]][1];
