-- Rows whose examples were sampled together -------------------------------------------------------
-- If a call names a cluster, _cm_scan gives the column `cluster`. It is summed by like a label.

CREATE OR REPLACE TEMP MACRO _cm_and_cluster(_call, _dimensions) AS
    list_concat(_dimensions, CASE WHEN _call['cluster'] IS NOT NULL THEN ['cluster'] END);

CREATE OR REPLACE TEMP MACRO _cm_and_n_clusters(_call, _columns) AS
    list_concat(_columns, CASE WHEN _call['cluster'] IS NOT NULL THEN ['n_clusters'] END);

-- The parameters that _cm_steps_for is to read from columns.
CREATE OR REPLACE TEMP MACRO _cm_widenings(_call) AS
    CASE WHEN _call['cluster'] IS NULL THEN '' ELSE 'widening_\w+' END;

-- The steps that take each key's n_clusters and widenings from whichever of its rows has them.
CREATE OR REPLACE TEMP MACRO _cm_cluster_totals(_call) AS CASE WHEN _call['cluster'] IS NOT NULL
    THEN E'50 coalesce(max(n_clusters), 0) AS n_clusters\n'
        || E'50 max(COLUMNS(''^widening_|^_cm_none$''))\n'
END;

-- In: key, and cluster if the call names one.
-- Out: each cluster as a group of its own, whose key['of'] is that key.
CREATE OR REPLACE TEMP MACRO _cm_by_cluster
    (_table, _absent UUID) AS TABLE (FROM query_table(_table)),
    (_table, _cluster) AS TABLE (
        SELECT * EXCLUDE (cluster) REPLACE ({'of': key, 'cluster': cluster} AS key)
        FROM query_table(_table)
    );

-- In: the columns that the `_requests` read. Only those that are to have an interval are run.
-- Out: as _cm_with_metrics, with each result as a column.
CREATE OR REPLACE TEMP MACRO _cm_with_cluster_step(
    _table, _call, _requests, _cells := NULL, _per_row := ''
) AS TABLE
    SELECT * EXCLUDE (metrics), metrics.*
    FROM _cm_with_metrics(_table, concat(_cm_steps_for(_call, [
        struct_update(_widened, "interval" := NULL::VARCHAR) FOR _widened IN _requests
        IF _widened['metric']['has_interval'] AND _call['confidence'] IS NOT NULL
    ], _per_row := _per_row)), _cells);
