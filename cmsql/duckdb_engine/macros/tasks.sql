-- What task a call is about, and which table macro computes a metric for it -----------------------

-- Whether a call's options make each row one label against the rest.
CREATE OR REPLACE TEMP MACRO _cm_is_binary(_call) AS
    _call['positive'] IS NOT NULL OR _call['threshold'] IS NOT NULL
    OR _call['y_pred'] IS NULL AND coalesce(len(_call['score']::VARCHAR[]), 0) = 1
        AND (_call['label'] IS NOT NULL OR _call['labels'] IS NULL);

-- The task of predicted labels, by the call's options and the metrics that it names.
CREATE OR REPLACE TEMP MACRO _cm_task_of(_call, _names) AS CASE
    WHEN _call['label'] IS NOT NULL THEN 'multilabel'
    WHEN _cm_is_binary(_call) OR NOT list_has_all(
        _cm_metric_names('matrix'), list_intersect(_names::VARCHAR[], _cm_metric_names('binary')))
    THEN 'binary'
    ELSE 'multiclass'
END;

-- The task of scores. In long form, `example` says that each example has one true class.
CREATE OR REPLACE TEMP MACRO _cm_score_task(_call) AS CASE
    WHEN _call['label'] IS NOT NULL AND _call['example'] IS NULL THEN 'multilabel'
    WHEN _call['label'] IS NOT NULL OR _call['labels'] IS NOT NULL AND _call['positive'] IS NULL
        OR len(_call['score']::VARCHAR[]) > 1
    THEN 'multiclass'
    ELSE 'binary'
END;

-- The function that computes a metric. `_task` settles a name such as mcc, which fits any.
-- `_others` are the further names that the caller knows, to suggest for a misspelt one.
CREATE OR REPLACE TEMP MACRO _cm_function_of(_name, _task, _others := NULL) AS CASE
    WHEN _cm_is_metric('binary', _name) AND NOT _cm_is_metric('matrix', _name) THEN 'metrics'
    WHEN _task = 'binary' AND (_cm_is_metric('binary', _name) OR _name = 'missing_rate')
    THEN 'metrics'
    WHEN list_contains(_cm_score_names(), _name) THEN 'score_metrics'
    WHEN list_has_any(
        _cm_metric_names('\w+'),
        [_name, regexp_replace(_name, '_(macro|micro|weighted|samples)$', '')])
    THEN 'overall_metrics'
    ELSE _cm_unknown_metric(_name, list_concat(_cm_metric_names('\w+'), _others))
END;

-- `_names` in their order, under each function: {metrics, overall_metrics, score_metrics}.
CREATE OR REPLACE TEMP MACRO _cm_by_function(_names, _task, _others := NULL) AS list_transform(
    [[{'name': _one, 'function': _cm_function_of(_one, _task, _others)} FOR _one IN _names]],
    lambda _sorted: {
        'metrics': [_m['name'] FOR _m IN _sorted IF _m['function'] = 'metrics'],
        'overall_metrics': [_m['name'] FOR _m IN _sorted IF _m['function'] = 'overall_metrics'],
        'score_metrics': [_m['name'] FOR _m IN _sorted IF _m['function'] = 'score_metrics']
    }
)[1];

-- The distinct names asked for, where 'all' is every binary metric.
CREATE OR REPLACE TEMP MACRO _cm_names_of(_asked, _default) AS [
    CASE WHEN len(_names) = 0 THEN _cm_fail(_cm_say_no_metrics()) ELSE _names END
    FOR _names IN [_cm_chosen(
        CASE WHEN _asked IS NULL THEN _default ELSE _cm_list(_asked) END,
        _cm_all_binary()
    )]
][1];

-- True, or an error if there are rows but the `_choice` of an option is on none of them.
CREATE OR REPLACE TEMP MACRO _cm_not_absent(_found, _example, _option, _choice) AS _cm_unless(CASE
    WHEN NOT _found THEN concat(
        _option, ' is ''', _choice::VARCHAR, ''', which never occurs. The values include ''',
        coalesce(_example, 'null'), '''.')
END);
