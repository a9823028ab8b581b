-- Metrics of any kind in one call -----------------------------------------------------------------

-- Whether a call's options make its task binary.
CREATE OR REPLACE TEMP MACRO _cm_is_binary(_call) AS
    _call['positive'] IS NOT NULL OR _call['score'] IS NOT NULL OR _call['threshold'] IS NOT NULL;

-- The distinct names asked for, where 'all' is every binary metric.
CREATE OR REPLACE TEMP MACRO _cm_names_of(_asked, _default) AS [
    CASE WHEN len(_names) = 0 THEN _cm_fail('metrics is empty. Name at least one.') ELSE _names END
    FOR _names IN [_cm_chosen(
        CASE WHEN _asked IS NULL THEN _default ELSE _cm_list(_asked) END,
        _cm_all_binary()
    )]
][1];

-- Metric names as {binary, overall, scores}, by the table macro that knows them. A name such as mcc
-- is a binary metric if the call or another name says that the task is.
CREATE OR REPLACE TEMP MACRO _cm_families(_names, _is_binary, _others) AS [[{
    'binary': [_b FOR _b, _b_at IN _names IF _kinds[_b_at] = 'binary'],
    'overall': [_o FOR _o, _o_at IN _names IF _kinds[_o_at] = 'overall'],
    'scores': [_s FOR _s, _s_at IN _names IF _kinds[_s_at] = 'scores']
} FOR _kinds IN [[CASE
    WHEN list_contains(_known['binary'], _one) AND (
        _is_binary OR NOT list_has_all(_known['matrix'], list_intersect(_names, _known['binary']))
    ) THEN 'binary'
    WHEN list_contains(_known['matrix'], _one) THEN 'overall'
    WHEN list_contains(_known['scores'], _one) THEN 'scores'
    WHEN list_contains(_known['binary'], regexp_replace(_one, '_[^_]*$', '')) THEN 'overall'
    ELSE _cm_unknown_metric(
        _one, list_concat(_known['binary'], _known['matrix'], _known['scores'], _others))
END FOR _one IN _names]]][1] FOR _known IN [{
    'binary': _cm_metric_names('binary'),
    'matrix': _cm_metric_names('matrix'),
    'scores': _cm_metric_names('score')
}]][1];

-- True, or an error if there are rows but the `_choice` of an option is on none of them.
CREATE OR REPLACE TEMP MACRO _cm_not_absent(_found, _example, _option, _choice) AS _cm_unless(CASE
    WHEN NOT _found THEN concat(
        _option, ' is ''', _choice::VARCHAR, ''', which never occurs. The values include ''',
        coalesce(_example, 'null'), '''.')
END);
