-- Gains -------------------------------------------------------------------------------------------
-- Amounts within 1e-12 of each other are equal on paper, as 7 is to 0.07 of 100.

-- The ascending values of `top` or else of `shares`.
CREATE OR REPLACE TEMP MACRO _cm_cuts
    (_absent UUID, _shares) AS [
        CASE WHEN _cut > 0 AND _cut <= 1 THEN _cut ELSE _cm_fail(_cm_say_bad_share(_cut)) END
        FOR _cut IN CASE WHEN _shares IS NULL THEN _cm_even_edges(10)[2:]
            ELSE _cm_threshold_edges(_cm_list(_shares), 'shares') END
    ],
    (_top, _shares) AS [
        CASE
            WHEN _shares IS NOT NULL THEN _cm_fail(_cm_say_top_and_shares())
            WHEN _cut >= 1 AND isfinite(_cut) AND _cut = floor(_cut) THEN _cut
            ELSE _cm_fail(_cm_say_bad_top(_cut))
        END
        FOR _cut IN _cm_threshold_edges(_cm_list(_top), 'top')
    ];

-- In: the counts at each score. Out: key, top, share and the group's size, for each of the `_cuts`.
CREATE OR REPLACE TEMP MACRO _cm_group_cuts(_levels, _cuts, _option) AS TABLE
    SELECT key, number, size,
        CASE
            WHEN _option = 'top' THEN cut
            WHEN abs(cut * size - round(cut * size)) <= 1e-12 * cut * size THEN round(cut * size)
            ELSE cut * size
        END AS top,
        CASE WHEN _option = 'shares' THEN cut WHEN size > 0 THEN least(cut / size, 1) END AS share
    FROM (
        SELECT number, any_value(key) AS key, max(positives_size + negatives_size) AS size
        FROM query_table(_levels)
        GROUP BY number
        QUALIFY _cm_few_points(count(*) OVER (), len(_cuts), _option)
    ), unnest(_cuts) AS _cm_given(cut);

-- In: both of those. Out: each cut with the level that it falls in, whose examples are `tied`, and
-- the places that it leaves them, as `taken`. A cut past a group's end falls in its last level.
CREATE OR REPLACE TEMP MACRO _cm_at_cuts(_levels, _cuts) AS TABLE
    SELECT _cm_cut.key, top, share, _cm_level.* EXCLUDE (key, number), positives + negatives AS tied,
        CASE WHEN top >= reached * (1 - 1e-12) THEN tied
            ELSE top - (positives_above + negatives_above) END AS taken
    FROM query_table(_cuts) AS _cm_cut
    ASOF LEFT JOIN (
        SELECT *, tp + fp AS reached FROM query_table(_levels) WHERE threshold IS NOT NULL
    ) AS _cm_level
        ON _cm_cut.number = _cm_level.number AND least(top, size) * (1 - 1e-12) <= reached;

-- In: those cuts, and the rows. Out: key, top, share, threshold, and the four counts with their
-- squares, when the tied examples share their places. Clusters take a second pass over the rows.
CREATE OR REPLACE TEMP MACRO _cm_shared_counts
    (_cuts, _rows, _call, _absent UUID) AS TABLE (
        SELECT key, top, share, threshold,
            positives_above + positives * taken / tied AS tp,
            negatives_above + negatives * taken / tied AS fp,
            fn + positives * (tied - taken) / tied AS fn,
            tn + negatives * (tied - taken) / tied AS tn,
            positives_sq_above + positives_sq * taken / tied AS tp_sq,
            negatives_sq_above + negatives_sq * taken / tied AS fp_sq,
            fn_sq + positives_sq * (tied - taken) / tied AS fn_sq,
            tn_sq + negatives_sq * (tied - taken) / tied AS tn_sq
        FROM query_table(_cuts)
    ),
    (_cuts, _rows, _call, _cluster) AS TABLE (
        WITH _cm_by_score AS (SELECT *, score AS level FROM query_table(_rows)),
            _cm_parts AS (
                SELECT {'of': _cm_cut.key, 'cluster': cluster} AS key, top, share, threshold,
                    CASE WHEN level::DOUBLE = threshold THEN taken / tied
                        ELSE (level::DOUBLE > threshold)::DOUBLE END AS part,
                    y_true::INTEGER AS actual, weight, weight_sq
                FROM query_table(_cuts) AS _cm_cut
                LEFT JOIN _cm_count_levels('_cm_by_score', _call) AS _cm_level
                    ON _cm_cut.key IS NOT DISTINCT FROM _cm_level.key
            )
        SELECT key, top, share, threshold,
            sum(COLUMNS('^weight(.*)') * actual * part) AS 'tp\1',
            sum(COLUMNS('^weight(.*)') * (1 - actual) * part) AS 'fp\1',
            sum(COLUMNS('^weight(.*)') * actual * (1 - part)) AS 'fn\1',
            sum(COLUMNS('^weight(.*)') * (1 - actual) * (1 - part)) AS 'tn\1'
        FROM _cm_parts
        GROUP BY key, top, share, threshold
    );

-- Counts and metrics among the highest scores: one row per group and cut.
CREATE OR REPLACE TEMP MACRO _cm_gains(_call) AS TABLE
    WITH _cm_rows AS (FROM _cm_read_scores(_call)),
        _cm_swept AS MATERIALIZED (FROM _cm_at_each_score('_cm_rows', _call)),
        _cm_wanted AS (FROM _cm_group_cuts('_cm_swept', _cm_cuts(_call['top'], _call['shares']),
            CASE WHEN _call['top'] IS NULL THEN 'shares' ELSE 'top' END)),
        _cm_found AS (FROM _cm_at_cuts('_cm_swept', '_cm_wanted')),
        _cm_shared AS (
            SELECT key, top, share, threshold, coalesce(COLUMNS('^(tp|fp|fn|tn)(_sq)?$'), 0)
            FROM _cm_shared_counts('_cm_found', '_cm_rows', _call, _call['cluster'])
        ),
        _cm_counts AS (FROM _cm_pooled('_cm_shared', _call['cluster'], '^(top|share|threshold)$')),
        _cm_measured AS (FROM _cm_at_thresholds(
            '_cm_counts', _call, _cm_shown_requests(_call, ['precision', 'recall', 'lift'])))
    FROM _cm_class_result('_cm_measured', _call, ['top', 'share'] || _cm_curve_columns(_call),
        ['top ASC', 'share ASC'], _counts := []);
