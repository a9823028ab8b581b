-- Calibration -------------------------------------------------------------------------------------

-- In: levels among the edges of `_bins` bins. Out: the keys, bin_low, bin_high, n, mean_score, tp
-- and fp.
-- At the threshold 0 there are only tp and fp, and precision is the share of positives.
CREATE OR REPLACE TEMP MACRO _cm_bands(_levels, _bins, _score) AS TABLE
    SELECT *,
        (level - 1) / _bins::DOUBLE AS bin_low, level / _bins::DOUBLE AS bin_high,
        0e0 AS fn, 0e0 AS tn, 0e0 AS fn_sq, 0e0 AS tn_sq
    FROM (
        SELECT
            COLUMNS('^key_'), level, sum(n)::BIGINT AS n,
            sum(score_sum) / sum(weight) AS mean_score,
            sum(CASE WHEN y_true THEN weight ELSE 0 END) AS tp,
            sum(CASE WHEN y_true THEN 0 ELSE weight END) AS fp,
            sum(CASE WHEN y_true THEN weight_sq ELSE 0 END) AS tp_sq,
            sum(CASE WHEN y_true THEN 0 ELSE weight_sq END) AS fp_sq
        FROM query_table(_levels)
        WHERE y_true IS NOT NULL AND level IS NOT NULL
        GROUP BY ALL
    )
    WHERE _cm_unless(CASE WHEN level IN (0, _bins::DOUBLE + 1) THEN concat(
        'Column ''', _score, ''' has scores outside 0 to 1, and calibration needs probabilities. ',
        'Convert them first, as a sigmoid does logits.') END);

-- Scores that are no probabilities fall outside the outer edges, where they cost no row a test.
-- Those edges leave room for rounding.
CREATE OR REPLACE TEMP MACRO cm_calibration(
    source, y_true := 'y_true', score := 'score', positive := NULL, bins := 10,
    confidence := NULL, interval_method := 'wilson',
    "by" := NULL, slices := NULL, date := NULL, every := '1d', timezone := 'UTC', rolling := NULL,
    weight := NULL, count := NULL, "where" := NULL, encoding := NULL, date_format := NULL
) AS TABLE
    WITH _cm_counted AS (FROM _cm_levels(
        source,
        _cm_segments("by", slices, date, every, timezone, rolling),
        _cm_reading(weight, count, "where", encoding, date_format),
        y_true, score, positive, list_concat([-1e-4], _cm_even_edges(bins)[2:-2], [1 + 1e-4]), true
    )), _cm_banded AS (FROM _cm_bands('_cm_counted', bins, score))
    FROM query([
        _cm_finish_sql(
            _cm_evaluate_sql('FROM _cm_banded', _call['outputs']['steps'], _call['segments']),
            _call['segments'],
            _cm_columns(['bin_low', 'bin_high', 'n', 'mean_score']) || _call['outputs']['columns'],
            ['bin_low ASC']
        )
        FOR _call IN _cm_with_outputs({
            'segments': _cm_segments("by", slices, date, every, timezone, rolling),
            'requests': [{
                'asked': 'positive_rate', 'metric': getvariable('_cm_binary')['precision'],
                'value': 'binary', 'interval': 'precision interval'
            }],
            'settings': _cm_settings(NULL, NULL, NULL, confidence, interval_method, false, weight)
        })
    ][1]);
COMMENT ON MACRO TABLE cm_calibration IS
    'The mean score and the share of positives in each band of scores: one row per group and bin.';
