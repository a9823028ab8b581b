-- Table macros that sum scores up -----------------------------------------------------------------

-- A call's options. Its task is 'binary', 'multilabel' or, with one true class each, 'multiclass'.
CREATE OR REPLACE TEMP MACRO _cm_score_call(
    _source, _segments, _reading, _y_true, _score, _positive, _labels, _label, _example,
    _bins, _max_fpr, _top_k, _calibration_bins, _zero_division, _confidence
) AS {
    'source': _cm_list(_source), 'segments': _segments, 'reading': _reading,
    'y_true': _y_true::VARCHAR, 'scores': _cm_list(_score), 'positive': _positive,
    'labels': _cm_labels(_labels), 'label': _label::VARCHAR, 'example': _example::VARCHAR,
    'task': CASE
        WHEN len(_cm_list(_score)) <> 1
            AND coalesce(_positive::VARCHAR, _label::VARCHAR, _example::VARCHAR) IS NOT NULL
        THEN _cm_fail('positive, label and example need a single score column.')
        WHEN len(_cm_list(_score)) <> 1 OR _label IS NOT NULL AND _example IS NOT NULL
        THEN 'multiclass'
        WHEN _label IS NOT NULL THEN 'multilabel'
        WHEN _labels IS NULL AND _example IS NULL THEN 'binary'
        ELSE _cm_fail(
            'labels and example are for several classes. Give a score column for each class, '
            || 'or name the class column of long-form rows with label.')
    END,
    'bins': CASE WHEN _bins IS NOT NULL
        THEN _cm_whole_number('bins', _bins, getvariable('_cm_max_bins')) END,
    'band_edges': _cm_even_edges(
        _cm_whole_number('calibration_bins', _calibration_bins, 1000))[2:-2] || [2e0],
    'settings': _cm_settings(
        NULL,
        MAP {
            'max_fpr': _max_fpr::VARCHAR::DOUBLE,
            'top_k': _cm_whole_number('top_k', _top_k, getvariable('_cm_max_bins'))
        },
        _zero_division, _confidence, 'wilson', false, NULL)
};

-- A name as {name, metric, reads, by_band, average, is_named}. A metric that a default or 'all'
-- brought is not named: it is NULL where it would be an error.
CREATE OR REPLACE TEMP MACRO _cm_score_request(_name, _task, _is_named) AS [[CASE
    WHEN _metric IS NULL AND getvariable('_cm_binary')[_name] IS NOT NULL
    THEN _cm_fail(format('''{}'' needs a threshold. Use metrics, curve or best_threshold.', _name))
    WHEN _metric IS NULL OR _average <> '' AND _metric['reads'] = 'classes'
    THEN _cm_unknown_metric(_name, getvariable('_cm_all_score')[_task])
    WHEN _task = 'binary' AND (_average <> '' OR _metric['reads'] = 'classes')
    THEN _cm_fail(format(
        '''{}'' is taken over several classes. Give score_metrics a score column for each '
        || 'class, or name the class column of long-form rows with label.', _name))
    WHEN _task = 'multilabel' AND (_average = 'hand_till' OR _metric['reads'] = 'classes')
    THEN _cm_fail(format(
        '''{}'' is taken over examples with one true class each. '
        || 'Name their id column with example.', _name))
    WHEN _task <> 'binary' AND _average = '' AND _metric['reads'] <> 'classes'
    THEN _cm_fail(format(
        '''{0}'' has a value for each class. Choose an average, such as {0}_macro, '
        || 'or use class_score_metrics.', _name))
    ELSE struct_insert(_metric, name := _name, average := _average, is_named := _is_named)
END FOR _metric IN [coalesce(
    CASE WHEN _task <> 'binary'
        THEN getvariable('_cm_score_facts')['multiclass_' || _name] END,
    getvariable('_cm_score_facts')[regexp_replace(_name, '_' || _average || '$', '')]
)]][1] FOR _average IN [regexp_extract(_name, '_(macro|weighted|micro|hand_till)$', 1)]][1];

-- A call's metrics. With bins, each ROC AUC brings its bounds.
CREATE OR REPLACE TEMP MACRO _cm_score_requests(_asked, _task, _bins) AS [
    _cm_score_request(_wanted, _task, list_contains(_cm_list(_asked), _wanted))
    FOR _wanted IN _cm_distinct(flatten([
        [_chosen] || [
            regexp_replace(_chosen, getvariable('_cm_auc_names'), _bound || '\2')
            FOR _bound IN ['roc_auc_min', 'roc_auc_max']
            IF _bins IS NOT NULL AND regexp_matches(_chosen, getvariable('_cm_auc_names'))
        ]
        FOR _chosen IN _cm_chosen(
            CASE WHEN _asked IS NULL THEN getvariable('_cm_score_defaults')[_task]
                ELSE _cm_list(_asked) END,
            getvariable('_cm_all_score')[_task])
    ]))
];

CREATE OR REPLACE TEMP MACRO _cm_score_columns(_requests, _call) AS
    _cm_metric_columns([_r['name'] FOR _r IN _requests], _call['settings']);

CREATE OR REPLACE TEMP MACRO _cm_binary_scores_sql(_call) AS
    _cm_scored_rows_sql(_call, _cm_inputs('number', {'score': _call['scores'][1]}), []);

CREATE OR REPLACE TEMP MACRO cm_score_metrics(
    source, y_true := 'y_true', score := 'score', positive := NULL,
    labels := NULL, label := NULL, example := NULL,
    metrics := NULL, bins := NULL, max_fpr := 0.1, top_k := 2, calibration_bins := 10,
    zero_division := NULL, confidence := NULL,
    "by" := NULL, slices := NULL, date := NULL, every := '1d', timezone := 'UTC', rolling := NULL,
    weight := NULL, count := NULL, "where" := NULL, encoding := NULL, date_format := NULL
) AS TABLE
    FROM query([[[
        _cm_finish_sql(
            _cm_deferred_sql(CASE _call['task']
                WHEN 'binary' THEN '_cm_measured_sql' ELSE '_cm_overall_scores_sql'
            END, {
                'rows': _cm_deferred_sql('_cm_binary_scores_sql', _call),
                'y_true': _call['y_true'], 'positive': _call['positive'], 'tasks': []::VARCHAR[],
                'requests': _requests, 'call': _call
            }),
            _call['segments'], _all, []::VARCHAR[])
        FOR _all IN [
            _cm_columns(['n', 'n_missing'], 'BIGINT') || _cm_score_columns(_requests, _call)
        ]][1]
        FOR _requests IN [_cm_score_requests(metrics, _call['task'], bins)]][1]
        FOR _call IN [_cm_score_call(
            source,
            _cm_segments("by", slices, date, every, timezone, rolling),
            _cm_reading(weight, count, "where", encoding, date_format),
            y_true, score, positive, labels, label, example,
            bins, max_fpr, top_k, calibration_bins, zero_division, confidence
        )]
    ][1]);
COMMENT ON MACRO TABLE cm_score_metrics IS
    'Metrics of scores, such as roc_auc and log_loss: one row per group.';

CREATE OR REPLACE TEMP MACRO cm_class_score_metrics(
    source, y_true := 'y_true', score := 'score', positive := NULL,
    labels := NULL, label := NULL,
    metrics := NULL, bins := NULL, max_fpr := 0.1, top_k := 2, calibration_bins := 10,
    zero_division := NULL, confidence := NULL,
    "by" := NULL, slices := NULL, date := NULL, every := '1d', timezone := 'UTC', rolling := NULL,
    weight := NULL, count := NULL, "where" := NULL, encoding := NULL, date_format := NULL
) AS TABLE
    FROM query([[[CASE
        WHEN _call['task'] = 'binary' THEN _cm_fail(
            'Give a score column for each class, or name the class column of '
            || 'long-form rows with label. For a binary task, use score_metrics.')
        ELSE _cm_finish_sql(
            format(
                $$SELECT *, key_label AS label,
                    list_position(TRY(cast_to_type({1}, [key_label])), key_label) AS position
                FROM ({0}) WHERE n + n_missing > 0$$,
                _cm_deferred_sql('_cm_measured_sql',
                    _cm_class_job(_call, _cm_by_class_sql(_call), ['key_label'], _requests)),
                _cm_list_sql(coalesce(
                    nullif(_call['labels'], []),
                    _call['scores'][:CASE WHEN label IS NULL THEN -1 ELSE 0 END]))
            ),
            _call['segments'], _all, ['position ASC', 'label ASC'])
    END
        FOR _all IN [list_concat(
            _cm_columns(['label']), _cm_columns(['n', 'n_missing'], 'BIGINT'),
            _cm_count_columns(['support'], weight), _cm_score_columns(_requests, _call)
        )]][1]
        FOR _requests IN [_cm_score_requests(metrics, 'binary', bins)]][1]
        FOR _call IN [_cm_score_call(
            source,
            _cm_segments("by", slices, date, every, timezone, rolling),
            _cm_reading(weight, count, "where", encoding, date_format),
            y_true, score, positive, labels, label, NULL,
            bins, max_fpr, top_k, calibration_bins, zero_division, confidence
        )]
    ][1]);
COMMENT ON MACRO TABLE cm_class_score_metrics IS
    'Metrics of each class''s scores against the rest: one row per group and class.';

-- All missing rows share a cell, without a weight: one of 0 would drop it when it is read again.
CREATE OR REPLACE TEMP MACRO _cm_score_counts_sql(_call) AS [format(
    $$SELECT COLUMNS('^key_'), y_true, score, sum(n)::BIGINT AS n, {1},
        sum(weight) FILTER (complete) AS weight, sum(weight_sq) FILTER (complete) AS weight_sq
    FROM (
        SELECT y_true IS NOT NULL AND NOT missing AS complete,
            * REPLACE (
                CASE WHEN complete THEN y_true END AS y_true,
                CASE WHEN complete THEN score END AS score
            )
        FROM ({0}) WHERE n > 0
    )
    GROUP BY ALL$$,
    _cm_to_binary_sql(
        '(' || _cm_summed_sql(
            _cm_with_measures_sql(
                _cm_binary_scores_sql(_call), _call['positive'], _o['measures'],
                _call['reading'], _call['bins']),
            _call['segments'], ['y_true', 'score', 'missing'], _call['reading'], _o['measure_names']
        ) || ')',
        [{'name': 'y_true', 'column': _call['y_true']}], _call['positive']),
    _cm_join([
        format($$CASE WHEN sum({0}_unfit) FILTER (complete) = 0
            THEN sum({0}_sum) / sum(weight) END AS mean_{0}$$, _mean[6:])
        FOR _mean IN getvariable('_cm_stored_means')
    ] || [
        format($$CASE WHEN sum({1}_unfit) FILTER (complete) = 0
            THEN sum({0}) / nullif(sum(weight_sq), 0) END AS mean_{0}$$,
            _moment[6:], regexp_extract(_moment, 'mean_(.*)_', 1))
        FOR _moment IN getvariable('_cm_stored_moments')
    ])
) FOR _o IN [_cm_score_outputs(
    [
        {'name': _mean[6:], 'metric': _mean[6:], 'average': ''}
        FOR _mean IN getvariable('_cm_stored_means')
    ],
    _call['settings']
)]][1];

-- Any level of confidence brings the moments.
CREATE OR REPLACE TEMP MACRO cm_score_counts(
    source, y_true := 'y_true', score := 'score', positive := NULL, bins := 1000,
    "by" := NULL, slices := NULL, date := NULL, every := '1d', timezone := 'UTC', rolling := NULL,
    weight := NULL, count := NULL, "where" := NULL, encoding := NULL, date_format := NULL
) AS TABLE
    FROM query([
        _cm_finish_sql(
            _cm_deferred_sql('_cm_score_counts_sql', _call), _call['segments'],
            _cm_columns(list_concat(
                ['y_true', 'score', 'n'],
                CASE WHEN weight IS NOT NULL THEN ['weight', 'weight_sq'] END,
                getvariable('_cm_stored_means'), getvariable('_cm_stored_moments'))),
            ['y_true ASC', 'score ASC'])
        FOR _call IN [_cm_score_call(
            source,
            _cm_segments("by", slices, date, every, timezone, rolling),
            _cm_reading(weight, count, "where", encoding, date_format),
            y_true, score::VARCHAR, positive, NULL, NULL, NULL,
            coalesce(bins::VARCHAR, 'NULL'), 0.1, 2, 10, NULL, 0.95
        )]
    ][1]);
COMMENT ON MACRO TABLE cm_score_counts IS
    'Binned scores, to store and merge: one row per group, true label and bin.';
