-- The four counts at each threshold ---------------------------------------------------------------
-- Scores are counted once, then summed from the top down.

-- Out: rows with y_true, score and the weighted score_sum. In stored score counts a score is only
-- its bin's edge, and the mean gap to the label gives the rest.
CREATE OR REPLACE TEMP MACRO _cm_read_scores(_call) AS TABLE
    SELECT * REPLACE (CASE WHEN weight IS NOT NULL THEN score END AS score),
        weight * coalesce(TRY_CAST(y_true AS DOUBLE) - mean_expected_calibration_error, score)
            AS score_sum
    FROM _cm_scored_rows(_call, [_cm_input('score', 'number', _call['score'][1])]);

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
        _cm_uncut AS (FROM _cm_refuse_cut_bins('_cm_rows', _call, _edges, 'thresholds')),
        _cm_placed AS (FROM _cm_edges_reached('_cm_uncut', _edges)),
        _cm_counted AS MATERIALIZED (FROM _cm_count_levels('_cm_placed', _call)),
        _cm_every_level AS (
            FROM _cm_counted WHERE level IS NOT NULL
            UNION ALL BY NAME
            FROM (
                SELECT key FROM _cm_counted GROUP BY key
                QUALIFY _cm_few_points(count(*) OVER (), len(_edges), 'thresholds')
            ), range(1, len(_edges) + 1) AS _cm_places(level)
        ),
        _cm_amounts AS (FROM _cm_by_class('_cm_every_level'))
    SELECT *, _edges[level] AS threshold FROM _cm_summed_down('_cm_amounts') WHERE level > 0;

-- In: standings. Out: the same with fn, tn and their squares, as in _cm_summed_down.
CREATE OR REPLACE TEMP MACRO _cm_with_counts_below
    (_standings, _absent UUID) AS TABLE (
        SELECT *, positives_size - positives_reached AS fn, negatives_size - negatives_reached AS tn,
            fn AS fn_sq, tn AS tn_sq
        FROM query_table(_standings)
    ),
    (_standings, _weight) AS TABLE (
        SELECT *, sum(positives) OVER up AS fn, sum(negatives) OVER up AS tn,
            sum(positives_sq) OVER up AS fn_sq, sum(negatives_sq) OVER up AS tn_sq
        FROM query_table(_standings)
        WINDOW up AS (
            PARTITION BY number ORDER BY score ASC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    );

-- In: rows with y_true and score. Out: their standings, with each score as threshold and the four
-- counts there. A group without a complete row has one row, whose threshold is NULL.
CREATE OR REPLACE TEMP MACRO _cm_at_each_score(_rows, _call, _every_score := true) AS TABLE
    WITH _cm_ordered AS (FROM _cm_standings(_rows, _call, _every_score))
    SELECT * EXCLUDE (fn, tn, fn_sq, tn_sq), coalesce(COLUMNS('^[ft]n(_sq)?$'), 0),
        score AS threshold, positives_reached AS tp, negatives_reached AS fp,
        positives_sq_reached AS tp_sq, negatives_sq_reached AS fp_sq
    FROM _cm_with_counts_below('_cm_ordered', _call['weight']);
