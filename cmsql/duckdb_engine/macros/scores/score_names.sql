-- The names of score metrics ----------------------------------------------------------------------

CREATE OR REPLACE TEMP MACRO _cm_top_k(_call) AS coalesce(_call['top_k'], _cm_default_top_k());

CREATE OR REPLACE TEMP MACRO _cm_lacks_top_k(_call, _name) AS
    _call['top_k'] IS NULL AND regexp_matches(_name, _cm_needs_top_k());

-- The names that a call asks for. With bins, each ROC AUC brings its bounds. Without top_k, 'all'
-- leaves out the metrics that need it.
CREATE OR REPLACE TEMP MACRO _cm_asked_of_scores(_call, _task) AS _cm_distinct(flatten([
    CASE WHEN _call['bins'] IS NULL THEN [_chosen] ELSE string_split(
        regexp_replace(_chosen, _cm_auc_names(), '\0 roc_auc_min\2 roc_auc_max\2'), ' ') END
    FOR _chosen IN _cm_chosen(
        coalesce(_call['metrics'], string_split(_cm_entry(_cm_score_defaults_text(), _task), ' ')),
        string_split(_cm_entry(_cm_score_names_text(), _task), ' '))
    IF NOT _cm_lacks_top_k(_call, _chosen) OR list_contains(_call['metrics']::VARCHAR[], _chosen)
]));

-- Each name as {asked, average, metric, reads, by_band, needs_probabilities}. The last four are
-- NULL if it is no metric's. With several classes, log_loss is multiclass_log_loss.
CREATE OR REPLACE TEMP MACRO _cm_score_requests(_call, _task) AS list_transform(
    _cm_asked_of_scores(_call, _task),
    lambda _name: struct_insert(
        coalesce(
            CASE WHEN _task <> 'binary'
                THEN _cm_entry(_cm_score_facts_text(), 'multiclass_' || _name) END,
            _cm_entry(_cm_score_facts_text(), regexp_replace(_name, _cm_score_averages(), '')),
            '{}'
        )::STRUCT(metric VARCHAR, reads VARCHAR, by_band BOOLEAN, needs_probabilities BOOLEAN),
        asked := _name, average := regexp_extract(_name, _cm_score_averages(), 1)
    )
);

-- What is wrong with the first of the `_requests` that does not suit the `_task`, or NULL.
CREATE OR REPLACE TEMP MACRO _cm_score_request_fault(_requests, _task) AS list_any_value([CASE
    WHEN _r['asked'] = 'missing_rate' THEN NULL
    WHEN _r['metric'] IS NULL AND _cm_is_metric('binary', _r['asked'])
    THEN _cm_say_score_metric_needs_threshold(_r['asked'])
    WHEN _r['metric'] IS NULL OR _r['average'] <> '' AND _r['reads'] IN ('classes', 'sizes')
    THEN _cm_unknown_metric(
        _r['asked'], string_split(_cm_entry(_cm_score_names_text(), _task), ' '))
    WHEN _task = 'binary' AND (_r['average'] <> '' OR _r['reads'] = 'classes')
    THEN _cm_say_score_metric_of_classes(_r['asked'])
    WHEN _task = 'multilabel' AND (_r['average'] = 'hand_till' OR _r['reads'] = 'classes')
    THEN _cm_say_score_metric_of_examples(_r['asked'])
    WHEN _task <> 'binary' AND _r['average'] = '' AND _r['reads'] <> 'classes'
    THEN _cm_say_score_metric_needs_average(_r['asked'])
END FOR _r IN _requests]);

-- The same for all the options of a call whose metrics are those of `_task`.
CREATE OR REPLACE TEMP MACRO _cm_score_call_fault(_call, _task, _requests) AS CASE
    WHEN (len(_call['score']) <> 1 OR _call['label'] IS NULL AND _cm_score_task(_call) <> 'binary')
        AND coalesce(_call['positive']::VARCHAR, _call['label'], _call['example']) IS NOT NULL
    THEN _cm_say_needs_one_score()
    WHEN _call['label'] IS NULL AND _call['example'] IS NOT NULL
    THEN _cm_say_needs_class_scores()
    WHEN len(_call['score']) = 0 THEN _cm_say_scores_and_labels_differ(0, 0)
    WHEN _cm_whole_number('bins', coalesce(_call['bins'], 1), _cm_max_bins())
        + _cm_whole_number('calibration_bins', _call['calibration_bins'], 1000)
        + _cm_whole_number('top_k', _cm_top_k(_call), _cm_max_top_k()) > 0
    THEN coalesce(_cm_score_request_fault(_requests, _task), [
        _cm_say_needs_top_k(_r['asked']) FOR _r IN _requests IF _cm_lacks_top_k(_call, _r['asked'])
    ][1])
END;

-- The steps of stage 00, which compute on each row the measures whose sums the `_requests` read.
CREATE OR REPLACE TEMP MACRO _cm_measure_steps(_call, _requests) AS _cm_join([
    _cm_join(regexp_extract_all(concat(
        _cm_program('score ' || _r['metric']),
        CASE WHEN _call['confidence'] IS NOT NULL
            THEN _cm_program('score ' || _r['metric'] || ' interval') END
    ), ' 00 .*\n'), '').replace('{name}', _r['asked'])
    FOR _r IN _requests
], '').replace('{top_k}', _cm_double_sql(_cm_top_k(_call)));

CREATE OR REPLACE TEMP MACRO _cm_measure_names(_steps) AS
    list_distinct(regexp_extract_all(_steps, '(?m) AS (\w+)$', 1));

-- What _cm_measured_scores needs to know of some requests. `strict` is a metric for which scores
-- that are no probabilities are an error, since the call named it.
CREATE OR REPLACE TEMP MACRO _cm_score_part(_call, _requests) AS {
    'requests': _requests,
    'measures': _cm_measure_steps(_call, _requests),
    'averages': list_distinct([replace(_r['average'], 'weighted', 'macro') FOR _r IN _requests]),
    'needs_ranks': 'ranks' IN [_r['reads'] FOR _r IN _requests],
    'needs_bands': true IN [_r['by_band'] FOR _r IN _requests],
    'strict': [
        _r['asked'] FOR _r IN _requests
        IF _r['needs_probabilities'] AND list_contains(_call['metrics']::VARCHAR[], _r['asked'])
    ][1]
};

CREATE OR REPLACE TEMP MACRO _cm_score_parameters(_call) AS
    MAP {'max_fpr': _call['max_fpr']::VARCHAR::DOUBLE, 'top_k': _cm_top_k(_call)};

-- The steps after the measures.
CREATE OR REPLACE TEMP MACRO _cm_score_steps(_call, _requests) AS regexp_replace(_cm_steps_for(
    _call,
    [
        struct_insert(_found,
            value := coalesce('score ' || _found['metric']['name'], 'missing_rate'),
            "interval" := coalesce(_found['metric']['interval'], 'no interval'))
        FOR _found IN [
            {'asked': _r['asked'], 'metric': _cm_metric('score', _r['metric'])} FOR _r IN _requests
        ]
    ],
    _params := _cm_score_parameters(_call), _per_row := _cm_widenings(_call)
), ' 00 .*\n', '', 'g');
