-- Clusters in metrics of scores -------------------------------------------------------------------

-- In: the columns that the `_step` of the `_requests` reads. Out: as _cm_with_cluster_step.
CREATE OR REPLACE TEMP MACRO _cm_with_score_cluster_step(_table, _call, _requests, _step) AS TABLE
    FROM _cm_with_cluster_step(
        _table, struct_update(_call, params := _cm_score_parameters(_call)), [{
            'asked': _scored['asked'],
            'metric': _cm_metric('score', _scored['metric']),
            'value': concat('score ', _scored['metric'], ' cluster ', _step),
            'interval': NULL::VARCHAR
        } FOR _scored IN _requests]);

-- In: rows with their measures, and their groups.
-- Out: a row for each group's number, with n_clusters and the widening of each interval.
CREATE OR REPLACE TEMP MACRO _cm_score_widenings
    (_rows, _groups, _call, _part, _absent UUID) AS TABLE (SELECT 0 AS number WHERE false),
    (_rows, _groups, _call, _part, _cluster) AS TABLE (
        WITH _cm_levelled AS (
            SELECT *, CASE WHEN _part['needs_ranks'] THEN coalesce(bin, forecast) END AS level
            FROM query_table(_rows)
        ), _cm_cluster_cells AS (
            FROM _cm_score_cells(
                '_cm_levelled', _call, ['cluster', 'level'], _cm_measure_names(_part['measures']))
        ), _cm_numbered_parts AS (
            FROM _cm_with_numbers('_cm_cluster_cells', _groups)
        ), _cm_parts AS MATERIALIZED (
            SELECT number AS key, cluster, level AS score, weight AS size, weight_sq AS size_sq,
                COLUMNS('^weight$|_(sum|first|second)$|^(posi|nega)tives(|_sq)$')
            FROM _cm_with_amounts('_cm_numbered_parts')
            WHERE y_true IS NOT NULL
        ), _cm_by_score AS (
            SELECT key, score, sum(COLUMNS('^(positives|negatives)')) FROM _cm_parts GROUP BY ALL
        ), _cm_slopes AS MATERIALIZED (
            SELECT COLUMNS('^key$|^score$|_of_')
            FROM _cm_with_score_cluster_step('_cm_by_score', _call, _part['requests'], 'slopes')
        ), _cm_sloped_parts AS (
            SELECT {'of': _cm_parts.key, 'cluster': cluster} AS key, _cm_parts.* EXCLUDE (key),
                _cm_slopes.* EXCLUDE (key) RENAME (score AS level)
            FROM _cm_parts JOIN _cm_slopes
                ON _cm_parts.key = _cm_slopes.key
                    AND _cm_parts.score IS NOT DISTINCT FROM _cm_slopes.score
        ), _cm_cluster_sums AS (
            SELECT key['of'] AS key, COLUMNS('_of_|^_cm_none$')
            FROM _cm_with_score_cluster_step('_cm_sloped_parts', _call, _part['requests'], 'sums')
            UNION ALL BY NAME
            FROM _cm_slopes
        )
        SELECT key AS number, COLUMNS('^widening_|^_cm_none$')
        FROM _cm_with_score_cluster_step('_cm_cluster_sums', _call, _part['requests'], 'widenings')
        UNION ALL BY NAME
        SELECT key AS number, count(*) AS n_clusters
        FROM (SELECT DISTINCT key, cluster FROM _cm_parts) GROUP BY ALL
    );
