-- Whether a model differs from a baseline ---------------------------------------------------------

-- The spreads of metrics of predicted labels, with what the tests need to know of each.
CREATE OR REPLACE TEMP MACRO _cm_label_spreads_sql(_call) AS [[format(
    $$FROM ({}) JOIN (VALUES {}) AS _cm_facts(metric, span, has_interval) USING (metric)$$,
    _cm_spread_sql(_found, _call['families']['binary'] || _call['families']['overall'], _call),
    _cm_join([
        format('({}, {}, {})',
            _cm_literal(_f['asked']),
            _cm_double_sql(_f['metric']['max'] - _f['metric']['min']),
            _f['metric']['has_interval']::INTEGER)
        FOR _f IN flatten(_by_family)
    ])
)
    FOR _found IN [_cm_join([
        CASE WHEN len(_family) > 0 THEN _cm_label_estimates_sql(_family, _call) END
        FOR _family IN _by_family
    ], ' UNION ALL BY NAME ')]][1]
    FOR _by_family IN [[
        _cm_binary_requests(_call['families']['binary'], []::VARCHAR[]),
        _cm_overall_requests(_call['families']['overall'])
    ]]
][1];

-- The same for ROC AUC.
CREATE OR REPLACE TEMP MACRO _cm_rank_spreads_sql(_call) AS [format(
    $$SELECT *, 1e0 AS span, 1 AS has_interval FROM ({})$$,
    _cm_spread_sql(_found, _call['families']['scores'], _call)
) FOR _found IN [_cm_rank_estimates_sql(_call['families']['scores'], _call)]][1];

-- Add p_adjusted: Holm's (1979) method, over the rows that have a p-value.
CREATE OR REPLACE TEMP MACRO _cm_with_holm(_tests) AS TABLE
    SELECT *,
        CASE WHEN p_value IS NOT NULL THEN least(max(scaled) OVER _rising, 1) END AS p_adjusted
    FROM (
        SELECT *,
            p_value * (count(p_value) OVER () + 1 - rank() OVER (ORDER BY p_value ASC NULLS LAST))
                AS scaled
        FROM query_table(_tests)
    )
    WINDOW _rising AS (ORDER BY p_value ASC NULLS LAST);

-- _exact: the names that get McNemar's test.
CREATE OR REPLACE TEMP MACRO _cm_compare_sql(
    _spreads, _names, _exact, _call
) AS _cm_finish_sql(
    format(
        $$WITH _cm_tests AS (
            SELECT *, key_model AS model, list_position({1}, metric) AS position, {2} AS p_value
            FROM ({0})
        )
        FROM _cm_with_holm('_cm_tests')$$,
        _cm_evaluate_sql(
            _spreads,
            concat(
                getvariable('_cm_programs')['difference'],
                CASE WHEN len(_exact) > 0 THEN getvariable('_cm_programs')['mcnemar'] END
            ).replace('{name}', '').replace('{z}', _call['settings']['z']),
            _call['segments']),
        _cm_list_sql(_names),
        CASE WHEN len(_exact) = 0 THEN 'by_slopes' ELSE format(
            'CASE WHEN list_contains({}, metric) AND n_paired > 0 THEN exact ELSE by_slopes END',
            _cm_list_sql(_exact)
        ) END
    ),
    _call['segments'],
    list_concat(
        _cm_columns(['model', 'metric']),
        _cm_columns([
            'baseline_value', 'value', 'delta', 'delta_low', 'delta_high', 'p_value', 'p_adjusted'
        ], 'DOUBLE'),
        _cm_columns(['n_paired', 'n_unpaired', 'n_fixed', 'n_broken'], 'BIGINT')),
    ['model ASC', 'position ASC']
);

CREATE OR REPLACE TEMP MACRO cm_compare(
    source, model := 'model', baseline := NULL, example := NULL,
    y_true := 'y_true', y_pred := 'y_pred', score := NULL, threshold := NULL, positive := NULL,
    labels := NULL, skip_undefined := false,
    metrics := NULL, beta := NULL, params := NULL, zero_division := NULL, confidence := NULL,
    "by" := NULL, slices := NULL, date := NULL, every := '1d', timezone := 'UTC', rolling := NULL,
    weight := NULL, count := NULL, "where" := NULL, encoding := NULL, date_format := NULL
) AS TABLE
    FROM query([[[[
        _cm_compare_sql(_spreads, _asked, [
            _e FOR _e IN _asked
            IF getvariable('_cm_matrix')[_e]['name'] = 'accuracy' AND example IS NOT NULL
        ], _call)
        FOR _spreads IN [_cm_join([
            CASE WHEN len(_call['families']['scores']) < len(_asked)
                THEN _cm_deferred_sql('_cm_label_spreads_sql', _call) END,
            CASE WHEN len(_call['families']['scores']) > 0
                THEN _cm_deferred_sql('_cm_rank_spreads_sql', struct_update(
                    _call,
                    predictions := _cm_predictions(y_true, y_pred, score, 0),
                    is_binary := true,
                    is_ranked := true
                )) END
        ], ' UNION ALL BY NAME ')]][1]
        FOR _call IN [{
            'source': _cm_list(source),
            'segments': _cm_segments("by", slices, date, every, timezone, rolling),
            'predictions': _cm_predictions(y_true, y_pred, score, threshold),
            'reading': _cm_reading(weight, count, "where", encoding, date_format),
            'settings': _cm_settings(beta, params, zero_division,
                coalesce(confidence, getvariable('_cm_default_confidence')),
                'wilson', skip_undefined, weight),
            'model': model::VARCHAR,
            'baseline': coalesce(baseline::VARCHAR, _cm_fail(concat(
                'Give baseline: the value of ''', model, ''' to compare the others with.'))),
            'example': example::VARCHAR,
            'positive': positive,
            'labels': _cm_labels(labels),
            'families': _kinds,
            'is_binary': _cm_says_binary(positive, score, threshold)
                OR len(_kinds['binary']) > 0,
            'is_ranked': false
        }]][1]
        FOR _kinds IN [_cm_families(
            _asked,
            _cm_says_binary(positive, score, threshold),
            []::VARCHAR[]
        )]][1]
        FOR _asked IN [_cm_names_of(metrics, getvariable('_cm_default_compared'))]
    ][1]);
COMMENT ON MACRO TABLE cm_compare IS
    'Each model against a baseline, with intervals and p-values: one row per group, other model and metric.';
