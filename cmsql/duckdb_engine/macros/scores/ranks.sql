-- Where each score stands -------------------------------------------------------------------------
-- Windows order the scores, since they spill to disk. They partition by a group's number, which
-- sorts several times faster than its keys. A group is a key and a `task`: a class, or NULL.

-- In: rows or sums with y_true and score. Out: the same with `missing`, which says that a score or
-- a weight is.
CREATE OR REPLACE TEMP MACRO _cm_with_missing(_rows) AS TABLE
    SELECT *, score IS NULL OR weight IS NULL AS missing FROM query_table(_rows);

-- In: rows with task, y_true and missing. Out: their sums by segment, task, y_true and the
-- `_dimensions`. y_true is a checked boolean, and NULL where anything is missing.
CREATE OR REPLACE TEMP MACRO _cm_score_cells(_rows, _call, _dimensions, _sums) AS TABLE
    WITH _cm_by_label AS (
        SELECT *, NULL AS y_pred
        FROM _cm_summed(
            _rows, _call, list_concat(['task', 'y_true', 'missing'], _dimensions), _sums)
    )
    SELECT * EXCLUDE (y_pred) REPLACE (CASE WHEN NOT missing THEN y_true END AS y_true)
    FROM _cm_as_binary('_cm_by_label', _call['positive'], _call['y_true'], NULL);

-- In: such cells. Out: key, task, their `number` in order, and the size of each class.
CREATE OR REPLACE TEMP MACRO _cm_score_groups(_cells) AS TABLE
    SELECT key, task, row_number() OVER (ORDER BY key ASC, task ASC)::INTEGER AS number,
        sum(CASE WHEN y_true THEN weight ELSE 0 END) AS positives_size,
        sum(CASE WHEN NOT y_true THEN weight ELSE 0 END) AS negatives_size,
        sum(CASE WHEN y_true THEN weight_sq ELSE 0 END) AS positives_sq_size,
        sum(CASE WHEN NOT y_true THEN weight_sq ELSE 0 END) AS negatives_sq_size
    FROM query_table(_cells)
    GROUP BY key, task;

-- Out: the key and task of some `_rows`, with the number of each of the `_groups` that holds them.
CREATE OR REPLACE TEMP MACRO _cm_memberships
    (_rows, _groups, _call, _absent UUID) AS TABLE (
        SELECT key, task, number FROM query_table(_groups)
    ),
    (_rows, _groups, _call, _overlap) AS TABLE (
        WITH _cm_owners AS (
            SELECT key, task, key AS own, 1 AS n, 1e0 AS weight, 1e0 AS weight_sq, 0 AS slice_marks
            FROM query_table(_rows) GROUP BY key, task
        )
        SELECT own AS key, _cm_group.task, number
        FROM _cm_summed('_cm_owners', _call, ['task', 'own']) AS _cm_part
        JOIN query_table(_groups) AS _cm_group
            ON _cm_part.key IS NOT DISTINCT FROM _cm_group.key
                AND _cm_part.task IS NOT DISTINCT FROM _cm_group.task
    );

-- In: rows with task, y_true, score and missing, and their groups.
-- Out: each complete row, once for each group that holds it, with `number` and a boolean y_true.
CREATE OR REPLACE TEMP MACRO _cm_numbered_rows(_rows, _groups, _call) AS TABLE
    SELECT number, _cm_row.* EXCLUDE (key, task)
        REPLACE (_cm_is_positive(y_true, _call['positive']) AS y_true)
    FROM query_table(_rows) AS _cm_row
    JOIN _cm_memberships(
        _rows, _groups, _call, _cm_when(_call['slices'] IS NOT NULL OR _call['rolling'] IS NOT NULL)
    ) AS _cm_group
        ON _cm_row.key IS NOT DISTINCT FROM _cm_group.key
            AND _cm_row.task IS NOT DISTINCT FROM _cm_group.task
    WHERE NOT missing AND y_true IS NOT NULL;

-- In: numbered rows. Out: a row for each number and score, with the `positives`
-- and `negatives` that have the score, their squared weights `positives_sq` and `negatives_sq`,
-- and how much of each is `_above` the score.
-- Where each row is one example and only the scores of positives and each group's highest are
-- wanted, ranks give the same several times faster than sums.
CREATE OR REPLACE TEMP MACRO _cm_levels
    (_rows, _absent UUID) AS TABLE (
        WITH _cm_sums AS (
            SELECT number, score,
                sum(CASE WHEN y_true THEN weight ELSE 0 END) AS positives,
                sum(CASE WHEN y_true THEN 0 ELSE weight END) AS negatives,
                sum(CASE WHEN y_true THEN weight_sq ELSE 0 END) AS positives_sq,
                sum(CASE WHEN y_true THEN 0 ELSE weight_sq END) AS negatives_sq
            FROM query_table(_rows)
            GROUP BY number, score
        )
        SELECT *, coalesce(sum(COLUMNS('^(.*tives.*)')) OVER (
            PARTITION BY number ORDER BY score DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ), 0) AS "\1_above"
        FROM _cm_sums
    ),
    (_rows, _by_rank) AS TABLE (
        WITH _cm_among_all AS (
            SELECT number, score, y_true, rank() OVER all_down - 1 AS all_above,
                cume_dist() OVER all_down AS share_of_all,
                count(*) OVER all_rows AS all_size
            FROM query_table(_rows)
            WINDOW all_down AS (PARTITION BY number ORDER BY score DESC),
                all_rows AS (all_down ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
            QUALIFY y_true OR all_above = 0
        ), _cm_among_kept AS (
            -- The highest score alone brings its negatives along, so they are counted out again.
            SELECT *, rank() OVER kept_down - 1 AS kept_above,
                count(*) OVER kept_rows AS kept_size, cume_dist() OVER kept_down AS share_of_kept,
                sum((NOT y_true)::INTEGER) OVER kept_rows AS highest_negatives
            FROM _cm_among_all
            WINDOW kept_down AS (PARTITION BY number ORDER BY score DESC),
                kept_rows AS (kept_down ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
            QUALIFY row_number() OVER kept_down = kept_above + 1
        )
        SELECT number, score,
            greatest(kept_above - highest_negatives::DOUBLE, 0) AS positives_above,
            all_above - positives_above AS negatives_above,
            round(share_of_kept * kept_size) - highest_negatives - positives_above AS positives,
            round(share_of_all * all_size) - all_above - positives AS negatives,
            positives AS positives_sq, negatives AS negatives_sq,
            positives_above AS positives_sq_above, negatives_above AS negatives_sq_above
        FROM _cm_among_kept
    );

-- In: numbered rows, and their groups. Out: the levels, with how much of each amount has `_reached`
-- the score, and the columns of their group. Without `_every_score`, only the highest and those of
-- positives. `_by_rank` says that each row is one example, and that those levels will do.
CREATE OR REPLACE TEMP MACRO _cm_standings_of(_rows, _groups, _by_rank, _every_score) AS TABLE
    SELECT *,
        positives_above + positives AS positives_reached,
        negatives_above + negatives AS negatives_reached,
        positives_sq_above + positives_sq AS positives_sq_reached,
        negatives_sq_above + negatives_sq AS negatives_sq_reached
    FROM _cm_levels(_rows, _cm_when(_by_rank))
    JOIN query_table(_groups) USING (number)
    WHERE _every_score OR positives > 0 OR positives_above + negatives_above = 0;

CREATE OR REPLACE TEMP MACRO _cm_reads_examples(_call) AS
    _call['weight'] IS NULL AND coalesce(_call['count'], '1') = '1';
