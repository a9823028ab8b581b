-- Curves over thresholds, and the best point on one -----------------------------------------------

CREATE OR REPLACE TEMP MACRO cm_curve(
    source, y_true := 'y_true', score := 'score', positive := NULL, thresholds := NULL,
    metrics := NULL, beta := NULL, params := NULL, zero_division := NULL,
    confidence := NULL, interval_method := 'wilson',
    "by" := NULL, slices := NULL, date := NULL, every := '1d', timezone := 'UTC', rolling := NULL,
    weight := NULL, count := NULL, "where" := NULL, encoding := NULL, date_format := NULL
) AS TABLE
    WITH _cm_counted AS MATERIALIZED (FROM _cm_levels(
        source,
        _cm_segments("by", slices, date, every, timezone, rolling),
        _cm_reading(weight, count, "where", encoding, date_format),
        y_true, score, positive, _cm_threshold_edges(thresholds), false
    )), _cm_points AS (FROM _cm_sweep(
        '_cm_counted', _cm_segments("by", slices, date, every, timezone, rolling),
        _cm_threshold_edges(thresholds), weight IS NOT NULL
    ))
    FROM _cm_binary_result(
        'FROM _cm_points',
        _cm_segments("by", slices, date, every, timezone, rolling),
        _cm_columns(['threshold']) || _cm_count_columns(['tp', 'fp', 'fn', 'tn'], weight),
        metrics,
        _cm_settings(beta, params, zero_division, confidence, interval_method, false, weight),
        ['threshold DESC']
    );
COMMENT ON MACRO TABLE cm_curve IS
    'Binary confusion counts and metrics at each threshold: one row per group and threshold.';

-- The floors or ceilings of `_option`, each as {name, test}. With `_confident`, the interval's
-- end `_end` must pass the test, if the metric has an interval.
CREATE OR REPLACE TEMP MACRO _cm_limits(_option, _given, _end, _sign, _confident) AS [CASE
    WHEN isfinite(TRY_CAST(_limit['value'] AS DOUBLE)) THEN {
        'name': _limit['key'],
        'test': concat('_out_', _limit['key'],
            CASE WHEN _confident AND getvariable('_cm_binary')[_limit['key']]['has_interval']
                THEN _end END,
            _sign, _cm_double_sql(_limit['value']))
    }
    ELSE _cm_fail(concat(
        _option, ' is ', _given::VARCHAR,
        '. Give metrics with finite numbers: {''precision'': 0.9}.'))
END FOR _limit IN CASE WHEN _given IS NULL THEN []
    ELSE map_entries(coalesce(TRY_CAST(_given AS MAP(VARCHAR, VARCHAR)), MAP {'': NULL})) END];

-- What best_threshold looks for: the metrics that it reads, and SQL for a point's merit, which is
-- NULL where the point is not feasible. The names are checked before any query holds them.
CREATE OR REPLACE TEMP MACRO _cm_goal(
    _maximize, _minimize, _at_least, _at_most, _confident
) AS [CASE
    WHEN (_maximize IS NULL) = (_minimize IS NULL)
        OR typeof(_maximize) LIKE '%]' OR typeof(_minimize) LIKE '%]'
    THEN _cm_fail('Name one metric as either maximize or minimize, such as maximize := ''f1''.')
    ELSE {
        'names': [
            CASE WHEN _read = 'all' THEN _cm_unknown_metric(_read, []::VARCHAR[]) ELSE _read END
            FOR _read IN [concat(_maximize::VARCHAR, _minimize::VARCHAR)]
                || [_l['name'] FOR _l IN _limits]
        ],
        'merit': format('CASE WHEN {} THEN {} END',
            _cm_join(['true'] || [_l['test'] FOR _l IN _limits], ' AND '),
            concat('_out_' || _maximize::VARCHAR, '-_out_' || _minimize::VARCHAR))
    }
END FOR _limits IN [
    _cm_limits('at_least', _at_least, '_low', ' >= ', _confident)
    || _cm_limits('at_most', _at_most, '_high', ' <= ', _confident)
]][1];

-- In: points with the metrics of `_goal`. Out: the highest threshold of each group among those
-- that tie for the most merit. Values that are equal on paper can differ in their last digits.
CREATE OR REPLACE TEMP MACRO _cm_best_sql(_points, _keys, _goal) AS format(
    $$SELECT * EXCLUDE (merit) FROM (
        FROM (SELECT {1}, threshold, COLUMNS('^(tp|fp|fn|tn)(_sq)?$'), {2} AS merit FROM ({0}))
        WHERE merit IS NOT NULL
        QUALIFY max(merit) OVER (PARTITION BY {1}) - merit
            <= 1e-13 * CASE WHEN abs(merit) > 1 THEN abs(merit) ELSE 1 END
    )
    QUALIFY threshold = max(threshold) OVER (PARTITION BY {1})$$,
    _points, _keys, _goal['merit']
);

-- The result: each group of the table `_levels` with the best of its `_points`, or with NULLs.
-- `_read` are the outputs that the goal reads on every point, and `_shown` those of the best.
CREATE OR REPLACE TEMP MACRO _cm_best_threshold_sql(_levels, _points, _call, _read, _shown) AS
    _cm_finish_sql(
        format(
            $$FROM (FROM ({0}) UNION ALL BY NAME SELECT DISTINCT {2} FROM {1})
            QUALIFY row_number() OVER (PARTITION BY {2} ORDER BY threshold ASC NULLS LAST) = 1$$,
            _cm_evaluate_sql(
                _cm_best_sql(
                    _cm_evaluate_sql('FROM ' || _points, _read['steps'], _call['segments']),
                    _cm_join(['key_0'] || _call['segments']['keys']), _call['goal']),
                _shown['steps'], _call['segments']),
            _levels, _cm_join(['key_0'] || _call['segments']['keys'])),
        _call['segments'], _call['leading'] || _shown['columns'], []::VARCHAR[]);

-- `_call` with those two as `outputs`, as a list of one for a FOR.
CREATE OR REPLACE TEMP MACRO _cm_with_both_outputs(_call) AS [
    struct_insert(_given, outputs := [_cm_outputs(_wanted, _given['settings']) FOR _wanted IN [
        _cm_binary_requests(_asked, CASE WHEN _pass = 2 THEN ['tp', 'fp', 'fn', 'tn'] ELSE [] END)
        FOR _asked, _pass IN [_given['goal']['names'], coalesce(
            _given['metrics'], getvariable('_cm_default_binary') || _given['goal']['names'])]
    ]])
    FOR _given IN [_call]
];

CREATE OR REPLACE TEMP MACRO cm_best_threshold(
    source, y_true := 'y_true', score := 'score', positive := NULL,
    maximize := NULL, minimize := NULL, at_least := NULL, at_most := NULL, thresholds := NULL,
    metrics := NULL, beta := NULL, params := NULL, zero_division := NULL,
    confidence := NULL, interval_method := 'wilson',
    "by" := NULL, slices := NULL, date := NULL, every := '1d', timezone := 'UTC', rolling := NULL,
    weight := NULL, count := NULL, "where" := NULL, encoding := NULL, date_format := NULL
) AS TABLE
    WITH _cm_counted AS MATERIALIZED (FROM _cm_levels(
        source,
        _cm_segments("by", slices, date, every, timezone, rolling),
        _cm_reading(weight, count, "where", encoding, date_format),
        y_true, score, positive, _cm_threshold_edges(thresholds), false
    )), _cm_points AS (FROM _cm_sweep(
        '_cm_counted', _cm_segments("by", slices, date, every, timezone, rolling),
        _cm_threshold_edges(thresholds), weight IS NOT NULL
    ))
    FROM query([
        _cm_best_threshold_sql(
            '_cm_counted', '_cm_points', _job, _job['outputs'][1], _job['outputs'][2])
        FOR _job IN _cm_with_both_outputs({
            'segments': _cm_segments("by", slices, date, every, timezone, rolling),
            'goal': _cm_goal(maximize, minimize, at_least, at_most, confidence IS NOT NULL),
            'leading':
                _cm_columns(['threshold']) || _cm_count_columns(['tp', 'fp', 'fn', 'tn'], weight),
            'metrics': CASE WHEN metrics IS NOT NULL THEN _cm_list(metrics) END,
            'settings': _cm_settings(
                beta, params, zero_division, confidence, interval_method, false, weight)
        })
    ][1]);
COMMENT ON MACRO TABLE cm_best_threshold IS
    'The threshold that is best by one metric, within floors and ceilings on others: one row per group.';
