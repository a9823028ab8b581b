-- The four counts at each threshold ---------------------------------------------------------------
-- Scores are counted once, then summed from the top down.

-- Out: rows with y_true, score and the weighted score_sum. In stored score counts a score is only
-- its bin's edge, and the mean gap to the label gives the rest.
CREATE OR REPLACE TEMP MACRO _cm_read_scores(_call) AS TABLE
    SELECT * REPLACE (CASE WHEN weight IS NOT NULL THEN score END AS score),
        weight * coalesce(TRY_CAST(y_true AS DOUBLE) - mean_gap, score) AS score_sum
    FROM _cm_scan(_call, [
        _cm_input('y_true', 'label', _call['y_true']),
        _cm_input('score', 'number', _call['score'][1]),
        _cm_input('mean_gap', 'stored', 'mean_expected_calibration_error')
    ]);

-- In: such rows with a level. Out: key, level, a boolean y_true, n, weight, weight_sq and the
-- `_sums`. Missing rows have a NULL in level or y_true.
CREATE OR REPLACE TEMP MACRO _cm_count_levels(_rows, _call, _sums := NULL) AS TABLE
    WITH _cm_by_level AS (
        SELECT *, NULL AS y_pred FROM _cm_summed(_rows, _call, ['level', 'y_true'], _sums)
    )
    FROM _cm_as_binary('_cm_by_level', _call['positive'], _call['y_true'], NULL);

-- In: such counts. Out: key, level and the amount of each class there.
CREATE OR REPLACE TEMP MACRO _cm_by_class(_levels) AS TABLE
    SELECT key, level,
        sum(CASE WHEN y_true THEN weight ELSE 0 END) AS positives,
        sum(CASE WHEN NOT y_true THEN weight ELSE 0 END) AS negatives,
        sum(CASE WHEN y_true THEN weight_sq ELSE 0 END) AS positives_sq,
        sum(CASE WHEN NOT y_true THEN weight_sq ELSE 0 END) AS negatives_sq
    FROM query_table(_levels)
    GROUP BY key, level;

-- In: such amounts. Out: the same with the four counts at each level, and their squares. Those
-- below are summed from the bottom: a difference of large sums of weights loses the small ones.
CREATE OR REPLACE TEMP MACRO _cm_summed_down(_amounts) AS TABLE
    SELECT *,
        sum(positives) OVER above AS tp, coalesce(sum(positives) OVER below, 0) AS fn,
        sum(negatives) OVER above AS fp, coalesce(sum(negatives) OVER below, 0) AS tn,
        sum(positives_sq) OVER above AS tp_sq, coalesce(sum(positives_sq) OVER below, 0) AS fn_sq,
        sum(negatives_sq) OVER above AS fp_sq, coalesce(sum(negatives_sq) OVER below, 0) AS tn_sq
    FROM query_table(_amounts)
    WINDOW down AS (PARTITION BY key ORDER BY level DESC NULLS LAST),
        above AS (down ROWS UNBOUNDED PRECEDING),
        below AS (down ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING);

-- True, or an error if the `_size` items of `_option` for each of `_groups` are too many.
CREATE OR REPLACE TEMP MACRO _cm_few_points(_groups, _size, _option) AS _cm_unless(
    CASE WHEN _groups * _size > 5e7 THEN _cm_say_too_many_points(_size, _option, 50000000) END);

-- Out: key, threshold and the four counts with their squares, at each of `_edges` in every group.
CREATE OR REPLACE TEMP MACRO _cm_at_edges(_call, _edges) AS TABLE
    WITH _cm_rows AS (FROM _cm_read_scores(_call)),
        _cm_placed AS (FROM _cm_edges_reached('_cm_rows', _edges)),
        _cm_levels AS MATERIALIZED (FROM _cm_count_levels('_cm_placed', _call)),
        _cm_every_level AS (
            FROM _cm_levels WHERE level IS NOT NULL
            UNION ALL BY NAME
            FROM (
                SELECT key FROM _cm_levels GROUP BY key
                QUALIFY _cm_few_points(count(*) OVER (), len(_edges), 'thresholds')
            ), range(1, len(_edges) + 1) AS _cm_places(level)
        ),
        _cm_amounts AS (FROM _cm_by_class('_cm_every_level'))
    SELECT *, _edges[level] AS threshold FROM _cm_summed_down('_cm_amounts') WHERE level > 0;

-- Out: the same at each distinct score of a group. A group without one has a NULL threshold.
-- -0.0 and 0.0 are one threshold.
CREATE OR REPLACE TEMP MACRO _cm_at_each_score(_call) AS TABLE
    WITH _cm_rows AS (SELECT *, score AS level FROM _cm_read_scores(_call)),
        _cm_levels AS (
            SELECT * REPLACE (
                CASE WHEN y_true IS NOT NULL THEN level END AS level,
                CASE WHEN level IS NOT NULL THEN y_true END AS y_true)
            FROM _cm_count_levels('_cm_rows', _call)
        ),
        _cm_amounts AS (FROM _cm_by_class('_cm_levels'))
    SELECT *, CASE WHEN level = 0 THEN 0 ELSE level::DOUBLE END AS threshold
    FROM _cm_summed_down('_cm_amounts');
