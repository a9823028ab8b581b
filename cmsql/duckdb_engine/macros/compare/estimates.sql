-- Estimates ---------------------------------------------------------------------------------------
-- Each model's metrics on its own cells, and from those the spread of their difference. A table of
-- estimates has the keys with model and side, y_true, the prediction guess, metric, and the parts
-- value, centre, slope, added and fallback. The builders read the cells in _cm_side_cells.

-- For `_requests` of one family, which is not that of the scores.
CREATE OR REPLACE TEMP MACRO _cm_label_estimates_sql(_requests, _call) AS format(
    $$SELECT COLUMNS('^key_'), y_true, y_pred AS guess, unnest([{1}], recursive := true)
    FROM (WITH _cm_table AS (FROM _cm_one_against_rest('_cm_side_cells', {2})) {0})
    WHERE cell IS NOT NULL$$,
    _cm_evaluate_sql(
        CASE WHEN _requests[1]['value'] = 'binary' THEN
            $$SELECT *, y_true::DOUBLE AS actual, y_pred::DOUBLE AS predicted, 1 AS cell
            FROM _cm_four_counts('_cm_side_cells'),
                (VALUES (true, true), (false, true), (true, false), (false, false))
                    AS _cm_four(y_true, y_pred)$$
        ELSE $$FROM _cm_table WHERE part <> 'cell'$$ END,
        _cm_join([_cm_steps(CASE
            WHEN _r['value'] = 'binary' THEN ['binary estimate']
            WHEN _r['value'] LIKE 'matrix %' AND NOT _r['metric']['has_interval']
            THEN _cm_fail(concat(
                '''', _r['asked'], ''' has no test. Get its values from overall_metrics.'))
            ELSE [_r['value'] || ' slopes', 'matrix estimate']
        END, _r, _call['settings']) FOR _r IN _requests], ''),
        {'keys': _call['segments']['keys'] || ['key_model', 'key_side']}
    ),
    _cm_join([
        format($$struct_pack(
            metric := '{0}', value := _out_{0}_value, centre := _out_{0}_centre,
            slope := _out_{0}_slope, added := _out_{0}_added, fallback := _out_{0}_fallback
        )$$, _each['asked'])
        FOR _each IN _requests
    ]),
    _cm_list_sql(_call['labels'])
);

-- For ROC AUC under each of its `_names`, from cells whose y_pred is a score.
CREATE OR REPLACE TEMP MACRO _cm_rank_estimates_sql(_names, _call) AS format(
    $$SELECT COLUMNS('^key_'), y_true, score AS guess, metric, value, centre, added, fallback,
        CASE WHEN y_true THEN slope ELSE of_negative END AS slope
    FROM ({0}), unnest({1}) AS _cm_names(metric), (VALUES (true), (false)) AS _cm_both(y_true)
    WHERE CASE WHEN y_true THEN positives ELSE negatives END > 0$$,
    _cm_evaluate_sql(
        $$SELECT COLUMNS('^key_'), y_pred AS score,
            sum(y_true::INTEGER * weight) AS positives,
            sum(y_true::INTEGER * weight_sq) AS positives_sq,
            sum((NOT y_true)::INTEGER * weight) AS negatives,
            sum((NOT y_true)::INTEGER * weight_sq) AS negatives_sq
        FROM _cm_side_cells GROUP BY ALL$$,
        getvariable('_cm_programs')['auc estimate']
            .replace('{name}', '').replace('{zero_division}', _call['settings']['zero_division']),
        {'keys': _call['segments']['keys'] || ['key_model', 'key_side']}
    ),
    _cm_list_sql([
        CASE WHEN getvariable('_cm_score')[_ranked]['name'] = 'roc_auc' THEN _ranked
            ELSE _cm_fail(concat(
                '''', _ranked, ''' has no test. Among score metrics, compare takes roc_auc.'))
        END
        FOR _ranked IN _names
    ])
);

-- A row for each segment, challenger and metric in `_names`, even without an estimate: the totals,
-- the two values, and what the program 'difference' reads.
CREATE OR REPLACE TEMP MACRO _cm_spread_sql(_estimates, _names, _call) AS format(
    $$WITH _cm_outcome_counts AS ({0}),
    _cm_paired AS MATERIALIZED (FROM _cm_pairs('_cm_outcome_counts', {3})),
    _cm_both_sides AS (FROM _cm_sides_of('_cm_paired', {4})),
    _cm_side_cells AS (
        SELECT COLUMNS('^key_'), y_true, guess AS y_pred,
            sum(n)::BIGINT AS n, sum(weight) AS weight, sum(weight_sq) AS weight_sq
        FROM _cm_both_sides GROUP BY ALL
    ),
    _cm_estimates AS MATERIALIZED ({1}),
    _cm_gaps AS (
        SELECT {6}, metric, max(weight_sq) AS square, sum(_cm_left.key_side * slope) AS gap
        FROM _cm_both_sides AS _cm_left JOIN (
            SELECT COLUMNS('^(key_.*|y_true|guess|metric|slope)$') FROM _cm_estimates
        ) AS _cm_right ON {5}
        GROUP BY {6}, metric, _cm_left.y_true, y_base, y_pred, own
    )
    SELECT {7}, metric, max(COLUMNS(* EXCLUDE ({7}, metric)))
    FROM (
        FROM _cm_pair_totals('_cm_paired', {4} AND NOT {8}), unnest({2}) AS _cm_names(metric)
        UNION ALL BY NAME
        SELECT {7}, metric, sum(square * gap * gap) AS variance FROM _cm_gaps GROUP BY ALL
        UNION ALL BY NAME
        SELECT {7}, metric,
            max(value) FILTER (key_side < 0) AS baseline_value,
            max(value) FILTER (key_side > 0) AS value,
            max(centre) FILTER (key_side > 0) - max(centre) FILTER (key_side < 0) AS shift,
            max(added) FILTER (key_side > 0) + max(added) FILTER (key_side < 0) AS added,
            max(fallback) FILTER (key_side > 0) + max(fallback) FILTER (key_side < 0) AS fallback
        FROM _cm_estimates GROUP BY ALL
    )
    GROUP BY ALL$$,
    _cm_deferred_sql('_cm_outcomes_sql', _call),
    _estimates,
    _cm_list_sql(_names),
    _cm_literal(_call['baseline']),
    _call['example'] IS NOT NULL,
    _cm_same_sql(_call['segments']['keys'] || ['key_model', 'key_side', 'y_true', 'guess']),
    _cm_join(['_cm_left.' || _k FOR _k IN ['key_0', 'key_model'] || _call['segments']['keys']]),
    _cm_join(['key_0', 'key_model'] || _call['segments']['keys']),
    _call['is_ranked']
);
