-- Where each score stands -------------------------------------------------------------------------
-- Windows order the scores, since they spill to disk. They partition by a group's number, which
-- sorts several times faster than its keys. A group is a key and a `task`: a class, or NULL.

-- Numbering the groups takes one pass over the rows, and sorting them another. Local Parquet files
-- are read again faster than their rows can be kept. Any other source is read once: it may be slow,
-- or give other rows the next time, as may SQL that calls a function.
CREATE OR REPLACE TEMP MACRO _cm_can_read_again(_call) AS
    list_bool_and([
        _cm_source_format(_path) = 'parquet' AND NOT contains(_path, '://')
        FOR _path IN _cm_list(_call['source'])
    ])
    AND _call['derive'] IS NULL AND _call['truth'] IS NULL
    AND NOT contains(coalesce(_call['where'], ''), '(');

-- In: rows or sums with y_true and score. Out: the same with `missing`, which says that a score or
-- a weight is.
CREATE OR REPLACE TEMP MACRO _cm_with_missing(_rows) AS TABLE
    SELECT *, score IS NULL OR weight IS NULL AS missing FROM query_table(_rows);

-- In: rows with task, y_true and missing. Out: their sums by segment, task, y_true and the
-- `_dimensions`. y_true is a checked boolean, and NULL where anything is missing.
CREATE OR REPLACE TEMP MACRO _cm_score_cells(_rows, _call, _dimensions, _sums, _rolls := true)
AS TABLE
    WITH _cm_by_label AS (
        SELECT *, NULL AS y_pred
        FROM _cm_summed(
            _rows, _call, list_concat(['task', 'y_true', 'missing'], _dimensions), _sums,
            _rolls := _rolls)
    )
    SELECT * EXCLUDE (y_pred) REPLACE (CASE WHEN NOT missing THEN y_true END AS y_true)
    FROM _cm_as_binary('_cm_by_label', _call['positive'], _call['y_true'], NULL);

-- In: such cells. Out: key, task, their `number` in order, how many rows are complete and how many
-- are not, and the size of each class. Either all the numbers fit in two bytes, or none does.
CREATE OR REPLACE TEMP MACRO _cm_score_groups(_cells) AS TABLE
    SELECT key, task,
        (row_number() OVER (ORDER BY key ASC, task ASC) + if(count(*) OVER () < 65536, 0, 65535)
        )::INTEGER AS number,
        sum(CASE WHEN y_true IS NULL THEN 0 ELSE n END)::BIGINT AS n_complete,
        sum(CASE WHEN y_true IS NULL THEN n ELSE 0 END)::BIGINT AS n_missing,
        sum(CASE WHEN y_true THEN weight ELSE 0 END) AS positives_size,
        sum(CASE WHEN NOT y_true THEN weight ELSE 0 END) AS negatives_size,
        sum(CASE WHEN y_true THEN weight_sq ELSE 0 END) AS positives_sq_size,
        sum(CASE WHEN NOT y_true THEN weight_sq ELSE 0 END) AS negatives_sq_size
    FROM query_table(_cells)
    GROUP BY key, task;

-- In: sums by key and task, and their groups. Out: the same with the `number` in place of those.
CREATE OR REPLACE TEMP MACRO _cm_with_numbers(_sums, _groups) AS TABLE
    SELECT number, _cm_sum.* EXCLUDE (key, task)
    FROM query_table(_sums) AS _cm_sum JOIN query_table(_groups) AS _cm_group
        ON _cm_sum.key IS NOT DISTINCT FROM _cm_group.key
            AND _cm_sum.task IS NOT DISTINCT FROM _cm_group.task;

-- Out: the key and task of some `_rows`, with the number of each of the `_groups` that holds them.
CREATE OR REPLACE TEMP MACRO _cm_memberships
    (_rows, _groups, _call, _absent UUID) AS TABLE (
        SELECT key, task, number, n_complete FROM query_table(_groups)
    ),
    (_rows, _groups, _call, _overlap) AS TABLE (
        WITH _cm_owners AS (
            SELECT key, task, key AS own, 1 AS n, 1e0 AS weight, 1e0 AS weight_sq, 0 AS slice_marks
            FROM query_table(_rows) GROUP BY key, task
        )
        SELECT own AS key, _cm_group.task, number, n_complete
        FROM _cm_summed('_cm_owners', _call, ['task', 'own']) AS _cm_part
        JOIN query_table(_groups) AS _cm_group
            ON _cm_part.key IS NOT DISTINCT FROM _cm_group.key
                AND _cm_part.task IS NOT DISTINCT FROM _cm_group.task
    );

-- In: rows with task, y_true, score and missing, and their groups.
-- Out: each complete row, once for each group that holds it, with that group's number and
-- n_complete, and a boolean y_true.
CREATE OR REPLACE TEMP MACRO _cm_numbered_rows(_rows, _groups, _call) AS TABLE
    SELECT number, n_complete, _cm_row.* EXCLUDE (key, task)
        REPLACE (_cm_is_positive(y_true, _call['positive']) AS y_true)
    FROM query_table(_rows) AS _cm_row
    JOIN _cm_memberships(
        _rows, _groups, _call, _cm_when(_call['slices'] IS NOT NULL OR _call['rolling'] IS NOT NULL)
    ) AS _cm_group
        ON _cm_row.key IS NOT DISTINCT FROM _cm_group.key
            AND _cm_row.task IS NOT DISTINCT FROM _cm_group.task
    WHERE NOT missing AND y_true IS NOT NULL;

-- A level is the rows of one group that have one score. There are three ways to the levels. Each
-- takes numbered rows and their groups, and gives number, score and the columns of the group. For
-- each of the amounts positives, negatives, positives_sq and negatives_sq it says how much has
-- `_reached` the score, and how much lies `_below` it.

-- In: levels. Out: the same with the columns of their group, and a row without a score for each
-- group that has no complete row. DuckDB guesses that few levels pass the filters before this, and
-- would hash them all. With a row for each group among them, it sees that the groups are fewer.
CREATE OR REPLACE TEMP MACRO _cm_in_groups(_levels, _groups) AS TABLE
    FROM (FROM query_table(_levels) UNION ALL BY NAME SELECT number FROM query_table(_groups))
    JOIN query_table(_groups) USING (number)
    WHERE score IS NOT NULL OR n_complete = 0;

-- In: rows with a boolean y_true and weights. Out: the same with the four amounts.
CREATE OR REPLACE TEMP MACRO _cm_with_amounts(_rows) AS TABLE
    SELECT *,
        CASE WHEN y_true THEN COLUMNS('^weight(|_sq)$') ELSE 0 END AS 'positives\1',
        CASE WHEN NOT y_true THEN COLUMNS('^weight(|_sq)$') ELSE 0 END AS 'negatives\1'
    FROM query_table(_rows);

-- In: number, score and the amounts of each level. Out: levels, with the amounts `_above` too.
-- Nothing is subtracted: a difference of large sums of weights loses the small ones.
CREATE OR REPLACE TEMP MACRO _cm_between_levels(_own, _groups) AS TABLE
    WITH _cm_around AS (
        SELECT *, coalesce(sum(COLUMNS('^(.*tives.*)')) OVER higher, 0) AS "\1_above",
            coalesce(sum(COLUMNS('^(.*tives.*)')) OVER lower, 0) AS "\1_below"
        FROM query_table(_own)
        WINDOW by_score AS (PARTITION BY number ORDER BY score DESC),
            higher AS (by_score ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
            lower AS (by_score ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)
    )
    SELECT *,
        positives_above + positives AS positives_reached,
        negatives_above + negatives AS negatives_reached,
        positives_sq_above + positives_sq AS positives_sq_reached,
        negatives_sq_above + negatives_sq AS negatives_sq_reached
    FROM _cm_in_groups('_cm_around', _groups);

-- By sums, which serve any rows.
CREATE OR REPLACE TEMP MACRO _cm_summed_levels(_rows, _groups) AS TABLE
    WITH _cm_own AS (
        SELECT number, score, sum(COLUMNS('^(posi|nega)tives(|_sq)$'))
        FROM _cm_with_amounts(_rows)
        GROUP BY number, score
    )
    FROM _cm_between_levels('_cm_own', _groups);

-- In: levels of rows that are one example each. Out: the same with what is below, and the squares.
CREATE OR REPLACE TEMP MACRO _cm_of_examples(_levels) AS TABLE
    SELECT *, COLUMNS('^(.*tives)(|_above|_reached|_below)$') AS '\1_sq\2'
    FROM (
        SELECT *, positives_size - positives_reached AS positives_below,
            negatives_size - negatives_reached AS negatives_below
        FROM query_table(_levels)
    );

-- By counting along the sorted rows, which is three times as fast if each is one example.
CREATE OR REPLACE TEMP MACRO _cm_counted_levels(_rows, _groups) AS TABLE
    WITH _cm_last_of_ties AS (
        SELECT number, score,
            (count(nullif(y_true, false)) OVER so_far)::DOUBLE AS positives_reached,
            row_number() OVER so_far - positives_reached AS negatives_reached
        FROM query_table(_rows)
        WINDOW so_far AS (PARTITION BY number ORDER BY score DESC ROWS UNBOUNDED PRECEDING)
        QUALIFY lead(score) OVER so_far IS DISTINCT FROM score
    ), _cm_sized AS (FROM _cm_in_groups('_cm_last_of_ties', _groups))
    FROM _cm_of_examples('_cm_sized');

-- In: numbered rows. Out: each score of a positive, and maybe each group's `_highest`, with its
-- place among all rows and among those that are kept. The highest brings its negatives along.
CREATE OR REPLACE TEMP MACRO _cm_places(_rows, _highest) AS TABLE
    WITH _cm_among_all AS (
        SELECT number, score, y_true,
            rank() OVER all_down - 1 AS all_above, cume_dist() OVER all_down AS share_of_all
        FROM query_table(_rows)
        WINDOW all_down AS (PARTITION BY number ORDER BY score DESC)
        QUALIFY y_true OR _highest AND all_above = 0
    )
    SELECT number, score, all_above, share_of_all,
        rank() OVER kept_down - 1 AS kept_above, cume_dist() OVER kept_down AS share_of_kept,
        CASE WHEN _highest THEN count(nullif(y_true, true)) OVER (
            kept_down ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
        ) ELSE 0 END AS kept_negatives
    FROM _cm_among_all
    WINDOW kept_down AS (PARTITION BY number ORDER BY score DESC)
    QUALIFY row_number() OVER kept_down = kept_above + 1;

-- By ranks, which are faster again but give only those levels, with the columns that sums give.
-- A two-byte number and a FLOAT sort as one machine word, a quarter faster. One side has no rows.
CREATE OR REPLACE TEMP MACRO _cm_ranked_levels(_rows, _groups, _highest) AS TABLE
    WITH _cm_of_few AS (
        SELECT number::USMALLINT AS number, score, y_true
        FROM query_table(_rows) AS _cm_row WHERE _cm_row.number < 65536
    ), _cm_of_many AS (
        FROM query_table(_rows) WHERE number >= 65536
    ), _cm_placed AS (
        FROM _cm_places('_cm_of_few', _highest) UNION ALL FROM _cm_places('_cm_of_many', _highest)
    ), _cm_sized AS (
        SELECT *,
            greatest(kept_above - kept_negatives::DOUBLE, 0) AS positives_above,
            round(share_of_kept * (positives_size + kept_negatives)) - kept_negatives
                AS positives_reached,
            all_above - positives_above AS negatives_above,
            round(share_of_all * (positives_size + negatives_size)) - positives_reached
                AS negatives_reached,
            positives_reached - positives_above AS positives
        FROM _cm_in_groups('_cm_placed', _groups)
    )
    FROM _cm_of_examples('_cm_sized');

-- The levels, by the fastest way that suits the rows. `_wanted` is 'all', 'positives' for the
-- scores of positives, or 'highest' for each group's highest score as well.
CREATE OR REPLACE TEMP MACRO _cm_levels(_rows, _groups, _are_examples, _wanted) AS TABLE
    WITH _cm_by_sums AS (
            FROM _cm_summed_levels(_rows, _groups)
            WHERE _wanted = 'all' OR positives IS DISTINCT FROM 0
                OR _wanted = 'highest' AND positives_above + negatives_above = 0
        ),
        _cm_by_counts AS (FROM _cm_counted_levels(_rows, _groups)),
        _cm_by_ranks AS (FROM _cm_ranked_levels(_rows, _groups, _wanted = 'highest'))
    FROM query_table(CASE
        WHEN NOT _are_examples THEN '_cm_by_sums'
        WHEN _wanted = 'all' THEN '_cm_by_counts'
        ELSE '_cm_by_ranks'
    END);

CREATE OR REPLACE TEMP MACRO _cm_reads_examples(_call) AS
    _call['weight'] IS NULL AND coalesce(_call['count'], '1') = '1';
