-- Score metrics of binary tasks -------------------------------------------------------------------

-- Out: rows with y_true, the means that stored score counts have, and the further `_inputs`.
CREATE OR REPLACE TEMP MACRO _cm_scored_rows(_call, _inputs) AS TABLE
    FROM _cm_scan(_call, list_concat(
        [_cm_input('y_true', 'label', _call['y_true'])], _inputs,
        [_cm_input(_mean, 'stored', _mean) FOR _mean IN _cm_stored_means()]));

-- Which of `_bands` equal parts of 0 to 1 holds a score, compared in its own float type.
CREATE OR REPLACE TEMP MACRO _cm_band(_score, _bands) AS [
    least(greatest(_near - (NOT _cm_reaches(_score, _near / _bands))::INTEGER, 0), _bands - 1)
    FOR _near IN [round(_score::DOUBLE * _bands)]
][1];

-- In: rows with y_true and score. Out: the same with `missing`, the measures that `_steps` compute,
-- and `bin`, which is NULL without bins.
CREATE OR REPLACE TEMP MACRO _cm_with_measures(_rows, _call, _steps) AS TABLE
    WITH _cm_forecasts AS (
        SELECT *,
            _cm_is_positive(y_true, _call['positive'])::DOUBLE AS actual, score::DOUBLE AS forecast
        FROM query_table(_rows)
    )
    SELECT *, CASE WHEN _call['bins'] IS NOT NULL THEN _cm_bin_start(
        forecast, _call['bins']::DOUBLE, pow(2, 53 - length(bin(_call['bins']::BIGINT))) + 1
    ) END AS bin
    FROM _cm_with_metrics('_cm_forecasts', _steps);

-- In: cells, and their groups. Out: a row for each group's number and band, with any measures of
-- its complete rows. `_strict` is a metric for which scores that are no probabilities are an error,
-- or NULL.
CREATE OR REPLACE TEMP MACRO _cm_score_bands
    (_cells, _groups, _strict, _absent UUID) AS TABLE (SELECT 0 AS number WHERE false),
    (_cells, _groups, _strict, _has_measures) AS TABLE (
        WITH _cm_bands AS (
            SELECT key, task, sum(COLUMNS('.*_(sum|unfit|first|second)$'))
            -- A `band` among the cells' columns wins over this one.
            FROM (SELECT *, NULL AS band FROM query_table(_cells) WHERE y_true IS NOT NULL)
            GROUP BY key, task, band
        )
        FROM _cm_with_numbers('_cm_bands', _groups)
        WHERE _cm_unless(CASE WHEN COLUMNS('_unfit$') > 0 AND _strict IS NOT NULL
            THEN _cm_say_not_probabilities(_strict) END)
    );

-- Out: the positives' levels among the rows or, with bins, of their cells by period.
CREATE OR REPLACE TEMP MACRO _cm_exact_or_binned
    (_rows, _cells, _groups, _call, _absent UUID) AS TABLE (
        WITH _cm_numbered AS NOT MATERIALIZED (FROM _cm_numbered_rows(_rows, _groups, _call))
        FROM _cm_levels('_cm_numbered', _groups, _cm_reads_examples(_call), 'positives')
    ),
    (_rows, _cells, _groups, _call, _bins) AS TABLE (
        WITH _cm_sides AS (FROM _cm_with_amounts(_cells)), _cm_bins AS (
            SELECT key, task, bin AS score, COLUMNS('^(posi|nega)tives(|_sq)$')
            FROM _cm_summed('_cm_sides', _call, ['task', 'bin'],
                ['positives', 'negatives', 'positives_sq', 'negatives_sq'], _again := true)
        ), _cm_numbered AS (FROM _cm_with_numbers('_cm_bins', _groups))
        FROM _cm_between_levels('_cm_numbered', _groups) WHERE positives IS DISTINCT FROM 0
    );

-- Out: the columns that formulas of ranks read, if the call has any.
CREATE OR REPLACE TEMP MACRO _cm_rank_rows
    (_rows, _cells, _groups, _call, _absent UUID) AS TABLE (SELECT 0 AS number WHERE false),
    (_rows, _cells, _groups, _call, _needs_ranks) AS TABLE (
        SELECT number, COLUMNS('_(above|reached|size)$'),
            positives AS own_weight, positives_sq AS own_weight_sq
        FROM _cm_exact_or_binned(_rows, _cells, _groups, _call, _call['bins'])
    );

-- What tells cells apart, beside their keys, task, y_true and bin.
CREATE OR REPLACE TEMP MACRO _cm_details(_part) AS list_concat(
    CASE WHEN _part['needs_bands'] THEN ['band'] END,
    CASE WHEN contains(_part['measures'], 'logit_sum') THEN ['logit_bin'] END);

-- In: cells, which with bins are not yet in rolling windows. Out: those of the result's segments.
-- Every bin in every window can be far more rows than the data has, so only the ranks roll them.
CREATE OR REPLACE TEMP MACRO _cm_without_bins
    (_cells, _call, _part, _absent UUID) AS TABLE (FROM query_table(_cells)),
    (_cells, _call, _part, _bins) AS TABLE (
        FROM _cm_summed(_cells, _call, list_concat(['task', 'y_true'], _cm_details(_part)),
            _cm_measure_names(_part['measures']), _again := true)
    );

-- In: rows with task, y_true and score, and maybe the columns of a multiclass example.
-- Out: one row per segment and task, with n, n_missing, support and the metrics of `_part`.
CREATE OR REPLACE TEMP MACRO _cm_measured_scores(_rows, _call, _part) AS TABLE
    WITH _cm_of_own_bins AS (
        FROM _cm_refuse_other_bins(_rows, _call, _part['needs_ranks'])
    ), _cm_in_own_bands AS (
        FROM _cm_refuse_cut_bins('_cm_of_own_bins', _call, CASE
            WHEN _part['needs_bands']
            THEN [_at / _call['calibration_bins']::DOUBLE
                FOR _at IN range(1, _call['calibration_bins']::BIGINT)]
        END, 'calibration_bins')
    ), _cm_scored AS NOT MATERIALIZED (
        FROM _cm_with_missing('_cm_in_own_bands')
    ), _cm_measures AS (
        SELECT *, _cm_logit_bin(logit_sum, weight, _call['bins']::DOUBLE) AS logit_bin,
            CASE WHEN _part['needs_bands']
                THEN _cm_band(cast_to_type(highest, score), _call['calibration_bins']::DOUBLE)
            END AS band
        FROM (
            -- These stand in where the rows have no such column: one that exists keeps its name.
            SELECT *, score AS highest, NULL::DOUBLE AS logit_sum
            FROM _cm_with_measures('_cm_scored', _call, _part['measures'])
        )
    ), _cm_counted AS (
        FROM _cm_score_cells('_cm_measures', _call,
            list_concat(_cm_details(_part), CASE WHEN _call['bins'] IS NOT NULL THEN ['bin'] END),
            _cm_measure_names(_part['measures']), _rolls := _call['bins'] IS NULL)
    ), _cm_cells AS (
        FROM _cm_without_bins('_cm_counted', _call, _part, _call['bins'])
    ), _cm_groups AS MATERIALIZED (
        FROM _cm_score_groups('_cm_cells')
    ), _cm_both AS (
        SELECT number AS key, * FROM (
            SELECT number, n_complete AS n, n_missing, positives_size AS support,
                positives_size + negatives_size AS size,
                positives_sq_size + negatives_sq_size AS size_sq
            FROM _cm_groups
            UNION ALL BY NAME
            FROM _cm_score_bands(
                '_cm_cells', '_cm_groups', _part['strict'], _cm_when(_part['measures'] <> ''))
            UNION ALL BY NAME
            FROM _cm_rank_rows('_cm_scored', '_cm_counted', '_cm_groups', _call,
                _cm_when(_part['needs_ranks']))
            UNION ALL BY NAME
            FROM _cm_logistic_fits(
                '_cm_cells', '_cm_groups', _cm_when(contains(_part['measures'], 'logit_sum')))
            UNION ALL BY NAME
            FROM _cm_score_widenings('_cm_measures', '_cm_groups', _call, _part, _call['cluster'])
        )
    )
    SELECT _cm_groups.key, task, _cm_summary.* EXCLUDE (key)
    FROM _cm_with_metrics('_cm_both', concat(
        E'50 max(n) AS n\n50 max(n_missing) AS n_missing\n50 max(support) AS support\n',
        _cm_cluster_totals(_call),
        _cm_score_steps(_call, _part['requests'])
    )) AS _cm_summary
    JOIN _cm_groups ON _cm_summary.key = number;
