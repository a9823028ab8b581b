-- The four counts at each threshold ---------------------------------------------------------------
-- Scores are counted once, then summed from the top down.

-- Out: the keys, a boolean y_true, level, n, weight, weight_sq; with `_sum_scores`, the weighted
-- score_sum. level is the score, or how many of `_edges` it reaches. Missing rows have a NULL in
-- y_true or level. In stored score counts a score is only its bin's edge, and the mean gap to the
-- label gives the rest.
CREATE OR REPLACE TEMP MACRO _cm_levels(
    _source, _segments, _reading, _y_true, _score, _positive, _edges, _sum_scores
) AS TABLE
    FROM query([[
        _cm_to_binary_sql('(' || _cm_summed_sql(
            format(
                $$SELECT * REPLACE (CASE WHEN {1} IS NOT NULL THEN level END AS level),
                    {1} * {2} AS score_sum
                FROM ({0})$$,
                CASE WHEN _call['edges'] IS NULL
                    THEN format('SELECT *, score AS level FROM ({})', _scored)
                    ELSE _cm_deferred_sql(
                        '_cm_edges_reached_sql', {'rows': _scored, 'edges': _call['edges']})
                END,
                CASE WHEN _call['reading']['weight'] IS NULL THEN 'n' ELSE 'weight' END,
                CASE WHEN _call['reading']['count'] IS NULL THEN 'score::DOUBLE' ELSE
                    'coalesce(TRY_CAST(y_true AS DOUBLE) - mean_expected_calibration_error, score)'
                END
            ),
            _call['segments'], ['level', 'y_true'], _call['reading'],
            CASE WHEN _sum_scores THEN 'score_sum' END
        ) || ')', _cm_inputs('label', {'y_true': _call['y_true']}), _positive)
        FOR _scored IN [
            _cm_scored_rows_sql(_call, _cm_inputs('number', {'score': _score::VARCHAR}), [])
        ]][1]
        FOR _call IN [{
            'source': _cm_list(_source),
            'segments': _segments,
            'reading': _reading,
            'y_true': _y_true::VARCHAR,
            'edges': _edges::DOUBLE[]
        }]
    ][1]);

-- A row for each edge in each group, so that a threshold that no score is near is kept.
CREATE OR REPLACE TEMP MACRO _cm_empty_levels(_levels, _edge_count) AS TABLE
    FROM (
        FROM (SELECT DISTINCT COLUMNS('^key_') FROM query_table(_levels))
        QUALIFY _cm_unless(CASE WHEN count(*) OVER () * _edge_count > 5e7 THEN concat(
            _edge_count, ' thresholds for every group make over 50000000 rows. ',
            'Give fewer thresholds, or fewer groups in one call.') END)
    ), range(1, _edge_count + 1) AS _cm_places(level);

-- In: the table `_levels`. Out: the keys, threshold and the four counts, at each of `_edges` or at
-- every distinct score. Weights are summed from the bottom too: a difference of large sums loses
-- small ones. -0.0 and 0.0 are one threshold.
CREATE OR REPLACE TEMP MACRO _cm_sweep(
    _levels, _segments, _edges, _weighted
) AS TABLE FROM query([format(
    $$SELECT {1}, {2} AS threshold, {5}
    FROM (
        SELECT {1}, level,
            sum(CASE WHEN y_true THEN weight ELSE 0 END) AS positives,
            sum(CASE WHEN NOT y_true THEN weight ELSE 0 END) AS negatives,
            sum(CASE WHEN y_true THEN weight_sq ELSE 0 END) AS positives_sq,
            sum(CASE WHEN NOT y_true THEN weight_sq ELSE 0 END) AS negatives_sq
        FROM (FROM {0} WHERE y_true IS NOT NULL AND level IS NOT NULL {3})
        GROUP BY ALL
    )
    WINDOW above AS (PARTITION BY {1} ORDER BY level DESC ROWS UNBOUNDED PRECEDING),
        below AS (
            PARTITION BY {1} ORDER BY level DESC ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING
        )
    {4}$$,
    _levels,
    _cm_join(['key_0'] || _segments['keys']),
    CASE WHEN _given IS NULL THEN 'CASE WHEN level = 0 THEN 0 ELSE level::DOUBLE END'
        ELSE format('({}::DOUBLE[])[level]', _cm_literal(_given)) END,
    CASE WHEN _given IS NULL THEN '' ELSE format(
        'UNION ALL BY NAME FROM _cm_empty_levels({}, {})', _cm_literal(_levels), len(_given)
    ) END,
    CASE WHEN _given IS NULL THEN '' ELSE 'QUALIFY level > 0' END,
    _cm_join([format(
        'sum({0}{3}) OVER above AS {1}{3}, ' || CASE
            WHEN _weighted THEN 'coalesce(sum({0}{3}) OVER below, 0)'
            ELSE 'sum({0}{3}) OVER (PARTITION BY {4}) - sum({0}{3}) OVER above'
        END || ' AS {2}{3}',
        _side[1], _side[2], _side[3], _side[4], _cm_join(['key_0'] || _segments['keys'])
    ) FOR _side IN [
        ['positives', 'tp', 'fn', ''], ['positives', 'tp', 'fn', '_sq'],
        ['negatives', 'fp', 'tn', ''], ['negatives', 'fp', 'tn', '_sq']
    ]])
) FOR _given IN [_edges]][1]);
