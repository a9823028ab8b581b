-- Clusters ----------------------------------------------------------------------------------------
-- From counts by cluster to n_clusters, and to the widening of each interval: the factor on its
-- variance, as the column widening_<metric>. Without a cluster, each step hands its table on.

-- In and out: _cm_four_counts. Without weights, half of its sums follow from the others. DuckDB
-- then leaves them out, which tells when there are many clusters.
CREATE OR REPLACE TEMP MACRO _cm_without_squares
    (_counts, _absent UUID) AS TABLE (
        SELECT * REPLACE (
            (tp + fp + fn + tn)::BIGINT AS n, tp AS tp_sq, fp AS fp_sq, fn AS fn_sq, tn AS tn_sq)
        FROM query_table(_counts)
    ),
    (_counts, _weight) AS TABLE (FROM query_table(_counts));

-- In: keys and the four counts, for each cluster. Out: their sums by the keys, n_clusters, and the
-- sum of each product of two counts, such as tp_fn.
CREATE OR REPLACE TEMP MACRO _cm_cluster_products(_clusters) AS TABLE
    SELECT
        COLUMNS('^key|^label$'),
        sum(COLUMNS('^(n|n_missing)$'))::BIGINT, sum(COLUMNS('^(tp|fp|fn|tn)(_sq)?$')),
        count(*) FILTER (n > 0) AS n_clusters,
        sum(tp * COLUMNS('^(tp|fp|fn|tn)$')) AS 'tp_\0',
        sum(fp * COLUMNS('^(fp|fn|tn)$')) AS 'fp_\0',
        sum(fn * COLUMNS('^(fn|tn)$')) AS 'fn_\0',
        sum(tn * tn) AS tn_tn
    FROM query_table(_clusters)
    GROUP BY ALL;

-- In: such sums. Out: the same with the widenings of the binary metrics among the `_requests`.
CREATE OR REPLACE TEMP MACRO _cm_widen_binary(_products, _call, _requests, _per_row := '') AS TABLE
    FROM _cm_with_cluster_step(_products, _call, [
        struct_update(_binary, value := CASE WHEN _binary['interval'] LIKE 'interval %'
            THEN 'widening by slopes' ELSE 'widening of a proportion' END)
        FOR _binary IN _requests
    ], _per_row := _per_row);

-- In: the table that matrix formulas read, by cluster. Out: key, n_clusters, and `whole`, the sum
-- of the clusters' squared sizes.
CREATE OR REPLACE TEMP MACRO _cm_cluster_counts(_clusters) AS TABLE
    SELECT key['of'] AS key, count(*) FILTER (n > 0) AS n_clusters, sum(size * size) AS whole
    FROM (SELECT key, sum(n) AS n, sum(examples) AS size FROM query_table(_clusters) GROUP BY key)
    GROUP BY ALL;

-- In: the groups' classes, and the table by cluster. Out: the classes with their widenings.
-- In a cluster that lacks a class, all examples are its true negatives. The long form lists them.
CREATE OR REPLACE TEMP MACRO _cm_widen_classes(_classes, _clusters, _call, _requests) AS TABLE
    WITH _cm_present AS (
        SELECT key['of'] AS key, label, 1 AS n, tp, fp, fn, tn
        FROM query_table(_clusters) WHERE part = 'class'
    ), _cm_met AS (
        SELECT key, label, sum((tp + fp + fn + tn) ** 2) AS met FROM _cm_present GROUP BY ALL
    ), _cm_joined AS (
        SELECT _cm_own.*, _cm_whole.n_clusters,
            coalesce(COLUMNS('^(tp|fp|fn)_(tp|fp|fn|tn)$'), 0) AS '\0',
            coalesce(tn_tn, 0) + CASE WHEN _call['label'] IS NULL
                THEN whole - coalesce(met, 0) ELSE 0 END AS tn_tn
        FROM query_table(_classes) AS _cm_own
        JOIN _cm_cluster_counts(_clusters) AS _cm_whole USING (key)
        LEFT JOIN _cm_cluster_products('_cm_present') USING (key, label)
        LEFT JOIN _cm_met USING (key, label)
    )
    FROM _cm_widen_binary('_cm_joined', _call, _requests);

-- In: the table that matrix formulas read, for the groups and by cluster.
-- Out: rows to stack on the groups' table, with n_clusters and the widenings.
CREATE OR REPLACE TEMP MACRO _cm_matrix_widenings(_groups, _clusters, _call, _requests) AS TABLE
    WITH _cm_group_classes AS (FROM query_table(_groups) WHERE part <> 'cell'),
    _cm_group_cells AS (FROM query_table(_groups) WHERE part = 'cell'),
    _cm_slopes AS (
        SELECT DISTINCT ON (key, place) COLUMNS('^key$|_of_'),
            (y_true, y_pred, example_tp, example_fp, example_fn, example_tn) AS place
        FROM _cm_with_cluster_step('_cm_group_classes', _call, [
            struct_update(_sloped, value := 'clusters of ' || _sloped['value'])
            FOR _sloped IN _requests
        ], '_cm_group_cells')
        WHERE part <> 'total'
    ), _cm_parts AS (
        -- With one label an example, the cells say it all.
        SELECT key, tp, fp, fn, CASE WHEN _call['label'] IS NOT NULL THEN tn END AS tn, cell,
            (y_true, y_pred, example_tp, example_fp, example_fn, example_tn) AS place
        FROM query_table(_clusters)
        WHERE part = 'cell'
            OR part = 'class' AND (SELECT max(multilabel) > 0 FROM query_table(_groups))
    ), _cm_sloped_parts AS (
        SELECT _cm_parts.*, _cm_slopes.* EXCLUDE (key)
        FROM _cm_parts JOIN _cm_slopes
            ON _cm_parts.key['of'] = _cm_slopes.key AND _cm_parts.place = _cm_slopes.place
    ), _cm_cluster_sums AS (
        SELECT key['of'] AS key, COLUMNS('_of_|^_cm_none$')
        FROM _cm_with_cluster_step('_cm_sloped_parts', _call,
            [struct_update(_summed, value := 'cluster sums') FOR _summed IN _requests])
        UNION ALL BY NAME
        FROM _cm_slopes
    )
    SELECT COLUMNS('^key$|^widening_|^_cm_none$')
    FROM _cm_with_cluster_step('_cm_cluster_sums', _call,
        [struct_update(_ended, value := 'matrix widening') FOR _ended IN _requests])
    UNION ALL BY NAME
    SELECT key, n_clusters FROM _cm_cluster_counts(_clusters);
