-- The logistic fits that give the calibration slope and intercept ---------------------------------

-- In: cells by logit_bin, with logit_sum, and their groups.
-- Out: a row for each group's number whose fit exists, with fitted_slope and fitted_shift.
CREATE OR REPLACE TEMP MACRO _cm_logistic_fits
    (_cells, _groups, _absent UUID) AS TABLE (SELECT 0 AS number WHERE false),
    (_cells, _groups, _is_wanted) AS TABLE (
        WITH RECURSIVE _cm_logits AS MATERIALIZED (
            SELECT number AS key, y_true::DOUBLE AS actual, sum(weight) AS weight,
                sum(logit_sum) / sum(weight) AS logit
            FROM _cm_with_numbers(_cells, _groups)
            WHERE y_true IS NOT NULL AND logit_bin IS NOT NULL
            GROUP BY number, y_true, logit_bin
        ), _cm_rounds AS (
            SELECT key, metrics AS fit, 1 AS round
            FROM _cm_with_metrics('_cm_logits', _cm_first_round())
            UNION ALL (
                WITH _cm_moving AS (
                    SELECT _cm_logits.*, fit.*, round FROM _cm_logits JOIN _cm_rounds USING (key)
                    WHERE fit.gain > _cm_fit_tolerance() AND round < _cm_max_rounds()
                )
                SELECT key, metrics, round
                FROM _cm_with_metrics(
                    '_cm_moving', _cm_next_round() || '50 max(round) + 1 AS round')
            )
        )
        SELECT key AS number, fit.slope AS fitted_slope, fit.shift AS fitted_shift
        FROM _cm_rounds
        WHERE fit.gain <= _cm_fit_tolerance()
    );
