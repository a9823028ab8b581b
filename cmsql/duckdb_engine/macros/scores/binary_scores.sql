-- Score metrics of binary tasks, from one pass over the rows --------------------------------------
-- A job is {rows, y_true, positive, tasks, requests, call}: SQL for rows with y_true and score;
-- what the source calls y_true; the positive label; further keys, each combination of which is a
-- binary task of its own; the metrics, as _cm_score_requests gives them; and the call's options.

-- The steps for `_requests`. Stage 00 holds the measures, computed on each row and then summed.
CREATE OR REPLACE TEMP MACRO _cm_score_outputs(_requests, _settings) AS [[{
    'steps': regexp_replace(_filled, '(?m)^ *00 .*$', '', 'g'),
    'measures': regexp_extract_all(_filled, '(?m)^ *00 (.*)$', 1),
    'measure_names': regexp_extract_all(_filled, '(?m)^ *00 .* AS (\w+)$', 1)
} FOR _filled IN [list_reduce(
    [
        _given['key'] || ' ' || _cm_double_sql(_given['value'])
        FOR _given IN _settings['parameters']
    ],
    lambda _text, _pair:
        replace(_text, '{' || split_part(_pair, ' ', 1) || '}', split_part(_pair, ' ', 2)),
    _planned['steps']
)]][1] FOR _planned IN [_cm_outputs([{
    'asked': _asked['name'],
    'metric': getvariable('_cm_score')[_asked['metric']],
    'value': 'score ' || _asked['metric'],
    'interval': CASE WHEN _asked['average'] = '' THEN 'score ' || _asked['metric'] || ' interval'
        ELSE 'no interval' END
} FOR _asked IN _requests], _settings)]][1];

-- Add the `_measures`, missing, and the doubles weight and weight_sq (n, if unweighted).
-- With `_bins`, score becomes its bin.
CREATE OR REPLACE TEMP MACRO _cm_with_measures_sql(
    _rows, _positive, _measures, _reading, _bins
) AS format(
    $$SELECT * REPLACE ({3} AS score), score IS NULL OR weight IS NULL AS missing {4}
    FROM (
        SELECT *, _cm_is_positive(y_true, {1})::DOUBLE AS actual, score::DOUBLE AS forecast {2}
        FROM ({0})
    )$$,
    _rows,
    _cm_value_sql(_positive),
    CASE WHEN _reading['weight'] IS NULL THEN ', n::DOUBLE AS weight, n::DOUBLE AS weight_sq'
        ELSE '' END,
    coalesce(format(
        '_cm_bin_start(forecast, {}, pow(2, {}) + 1)', _bins, 53 - length(bin(_bins::BIGINT))
    ), 'score'),
    _cm_join([', ' || _measure FOR _measure IN _measures], '')
);

-- In: rows with measures. Out: by `_keys`, the sums of `_summed`, and a list of what is `_kept`.
CREATE OR REPLACE TEMP MACRO _cm_runs_sql(
    _rows, _keys, _summed, _kept, _binned
) AS [_cm_grouped_sql(
    CASE WHEN _binned THEN _cm_grouped_sql(_rows, _keys || ['score'], _sums) ELSE _rows END,
    _keys,
    concat(_sums, ', list(' || _kept || ') AS kept')
) FOR _sums IN [_cm_join([format('sum({0}) AS {0}', _measure) FOR _measure IN _summed])]][1];

-- In: the table _cm_score_cells.
-- Out: each band's n, n_missing, support, size, size_sq and measures.
CREATE OR REPLACE TEMP MACRO _cm_score_bands_sql(_measures, _requests) AS format(
    $$FROM (
        SELECT
            COLUMNS('^key_'), level,
            sum(n) FILTER (y_true IS NOT NULL) AS n,
            sum(n) FILTER (y_true IS NULL) AS n_missing,
            sum(weight) FILTER (y_true) AS support,
            sum(weight) FILTER (y_true IS NOT NULL) AS size,
            sum(weight_sq) FILTER (y_true IS NOT NULL) AS size_sq {0}
        FROM _cm_score_cells
        GROUP BY ALL
    ) WHERE true {1}$$,
    _cm_join([
        format(', sum({0}) FILTER (y_true IS NOT NULL) AS {0}', _measure) FOR _measure IN _measures
    ], ''),
    _cm_join([
        format($$ AND _cm_unless(
            CASE WHEN {0}_unfit > 0 THEN format(getvariable('_cm_not_probabilities'), '{0}') END
        )$$, _asked['name'])
        FOR _asked IN _requests IF _asked['is_named'] AND _asked['reads'] <> 'ranks'
    ], '')
);

-- In: the tables _cm_runs and _cm_score_cells. Out: a row for each positive.
CREATE OR REPLACE TEMP MACRO _cm_score_ranks_sql(_a) AS format(
    $$WITH _cm_ordered AS (
        FROM (
            SELECT 0 AS key_0, positives AS kept,
                * REPLACE ({1}(positives) AS positives, {1}(negatives) AS negatives)
            FROM ({0})
        )
        LEFT JOIN _cm_bucket_offsets('_cm_score_cells')
            ON row(row({2}), bucket) IS NOT DISTINCT FROM place
    )
    FROM _cm_ranks('_cm_ordered')$$,
    _cm_segmented_sql(
        $$SELECT *,
            CASE WHEN y_true THEN kept END AS positives,
            CASE WHEN NOT y_true THEN kept END AS negatives
        FROM _cm_runs$$,
        _a['segments'], _a['tasks'] || ['bucket'],
        'flatten(list(positives)) AS positives, flatten(list(negatives)) AS negatives'),
    CASE WHEN _a['weighted'] THEN '_cm_weighted_side' ELSE '_cm_plain_side' END,
    _cm_join(['key_0'] || _a['segments']['keys'] || _a['tasks'])
);

-- Out: one row per segment and task, with n, n_missing, support and the metrics.
CREATE OR REPLACE TEMP MACRO _cm_measured_sql(_job) AS [[format(
    $$WITH _cm_runs AS MATERIALIZED (
        SELECT * REPLACE (CASE WHEN NOT missing THEN y_true END AS y_true) FROM ({0})
    ), _cm_score_cells AS MATERIALIZED ({1})
    {2}$$,
    -- {0}: the one pass over the rows.
    _cm_to_binary_sql(
        '(' || _cm_runs_sql(
            format('SELECT *, {1} AS bucket FROM ({0})',
                _cm_with_measures_sql(
                    CASE WHEN _needs['bands']
                        THEN _cm_deferred_sql(
                            '_cm_edges_reached_sql',
                            {'rows': _job['rows'], 'edges': _call['band_edges']})
                        ELSE format('SELECT *, 0 AS level FROM ({})', _job['rows']) END,
                    _job['positive'], _needs['outputs']['measures'],
                    _call['reading'], _call['bins']),
                CASE WHEN _needs['ranks'] AND _call['bins'] IS NULL THEN '_cm_bucket(score)'
                    ELSE '0' END),
            _call['segments']['row_keys'] || _job['tasks']
                || ['y_true', 'missing', 'level', 'bucket'],
            list_concat(
                ['n'], _needs['outputs']['measure_names'],
                CASE WHEN _needs['weights'] THEN ['weight', 'weight_sq'] END,
                CASE WHEN _call['reading']['count'] IS NOT NULL THEN ['slice_marks'] END),
            CASE WHEN NOT _needs['ranks'] THEN NULL
                WHEN _needs['weights'] THEN 'struct_pack(score, weight, weight_sq)'
                ELSE 'score' END,
            _needs['ranks'] AND _call['bins'] IS NOT NULL
        ) || ')',
        [{'name': 'y_true', 'column': _job['y_true']}], _job['positive']),
    -- {1}: its sums by segment.
    _cm_summed_sql(
        'FROM _cm_runs', _call['segments'], _job['tasks'] || ['y_true', 'level', 'bucket'],
        _call['reading'], _needs['outputs']['measure_names']),
    -- {2}: the metrics, from the bands and the ranks.
    _cm_evaluate_sql(
        concat(
            _cm_score_bands_sql(_needs['outputs']['measure_names'], _job['requests']),
            CASE WHEN _needs['ranks'] THEN ' UNION ALL BY NAME (' || _cm_deferred_sql(
                '_cm_score_ranks_sql',
                {
                    'segments': _call['segments'], 'tasks': _job['tasks'],
                    'weighted': _needs['weights']
                }
            ) || ')' END),
        '50 coalesce(sum(n), 0) AS n, coalesce(sum(n_missing), 0) AS n_missing, '
            || E'coalesce(sum(support), 0) AS support\n'
            || _needs['outputs']['steps'],
        {'keys': _call['segments']['keys'] || _job['tasks']})
) FOR _needs IN [{
    'outputs': _cm_score_outputs(_job['requests'], _call['settings']),
    'ranks': list_contains([_r['reads'] FOR _r IN _job['requests']], 'ranks'),
    'bands': list_contains([_r['by_band'] FOR _r IN _job['requests']], true),
    'weights': coalesce(
        _call['reading']['weight'], _call['reading']['count'], _call['bins']::VARCHAR) IS NOT NULL
}]][1] FOR _call IN [_job['call']]][1];

-- Rows with y_true, score, the inputs `_ids`, and the means that stored score counts have.
CREATE OR REPLACE TEMP MACRO _cm_scored_rows_sql(_call, _scores, _ids) AS _cm_rows_sql(
    _call['source'], _call['segments'],
    list_concat(
        _cm_inputs('label', {'y_true': _call['y_true']}), _scores, _ids,
        [
            {'name': _mean, 'column': _mean, 'role': 'stored'}
            FOR _mean IN getvariable('_cm_stored_means') || getvariable('_cm_stored_moments')
        ]),
    _call['reading']
);
