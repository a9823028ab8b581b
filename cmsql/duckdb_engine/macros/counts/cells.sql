-- Cells -------------------------------------------------------------------------------------------
-- The one pass over the rows: how often each pair of labels occurs in each segment.

-- The column of predicted labels, or NULL if a call predicts from a score.
CREATE OR REPLACE TEMP MACRO _cm_predicted_column(_call) AS
    coalesce(_call['y_pred']::VARCHAR,
        CASE WHEN _call['score'] IS NULL AND _call['threshold'] IS NULL THEN 'y_pred' END);

-- Out: rows with y_true, y_pred and the further `_inputs`. A missing weight makes y_pred NULL.
-- A named y_pred gives the predictions. Beside it, score is for a call that `_reads_scores`.
CREATE OR REPLACE TEMP MACRO _cm_predicted_rows(
    _call, _inputs := NULL, _flat := false, _reads_scores := false
) AS TABLE
    SELECT * REPLACE (
        CASE WHEN _call['weight'] IS NULL OR weight IS NOT NULL THEN y_pred END AS y_pred)
    FROM _cm_scan(_call, list_concat([
        _cm_input('y_true', 'label', _call['y_true']),
        CASE
            WHEN _call['y_pred'] IS NOT NULL AND _call['threshold'] IS NOT NULL
            THEN _cm_fail(_cm_say_y_pred_beside_score('threshold'))
            WHEN _call['y_pred'] IS NOT NULL AND _call['score'] IS NOT NULL AND NOT _reads_scores
            THEN _cm_fail(_cm_say_y_pred_beside_score('score'))
            WHEN _call['y_pred'] IS NULL AND len(_call['score']::VARCHAR[]) <> 1
            THEN _cm_fail('A threshold needs a single score column.')
            WHEN _cm_predicted_column(_call) IS NULL
            THEN _cm_input('y_pred', 'predicted', coalesce(_call['score'][1], 'score'))
            ELSE _cm_input('y_pred', 'label', coalesce(_call['y_pred'], 'y_pred'))
        END
    ], _inputs), _flat := _flat);

-- In: sums with y_true and y_pred. Out: the same with booleans for labels. These need no comparing
-- with each other, unless `positive` names one.
CREATE OR REPLACE TEMP MACRO _cm_binary_labels
    (_sums, _absent UUID, _call) AS TABLE (
        FROM _cm_as_binary(_sums, NULL, _call['y_true'], _cm_predicted_column(_call))
    ),
    (_sums, _positive, _call) AS TABLE (
        WITH _cm_spelt AS (
            FROM _cm_checked_labels(_sums, _call['y_true'], _cm_predicted_column(_call), NULL)
        )
        FROM _cm_as_binary('_cm_spelt', _positive, _call['y_true'], _cm_predicted_column(_call))
    );

-- Out: key, y_true, y_pred, n, weight, weight_sq, and cluster if the call names one.
CREATE OR REPLACE TEMP MACRO _cm_cells(_call) AS TABLE
    WITH _cm_rows AS (FROM _cm_predicted_rows(_call)),
        _cm_sums AS (FROM _cm_summed(
            '_cm_rows', _call, _cm_and_cluster(_call, ['y_true', 'y_pred'])))
    FROM _cm_checked_labels(
        '_cm_sums', _call['y_true'], _cm_predicted_column(_call), _call['labels']);

-- Out: one row, whose `scale` is the type of the labels. An ENUM's lists its classes in order.
-- Only a metric of ordered classes has the source opened for that.
CREATE OR REPLACE TEMP MACRO _cm_label_scale
    (_call, _absent UUID) AS TABLE (SELECT NULL::VARCHAR AS scale),
    (_call, _is_needed) AS TABLE (
        SELECT min(least(true_type, predicted_type)) AS scale
        FROM (
            FROM _cm_predicted_rows(_call, [
                _cm_input('true_type', 'type', _call['y_true']),
                _cm_input('predicted_type', 'type', _cm_predicted_column(_call))
            ])
            LIMIT 1
        )
    );

-- Out: the same with booleans for labels. A pair of them may recur.
CREATE OR REPLACE TEMP MACRO _cm_binary_cells(_call, _flat := false) AS TABLE
    WITH _cm_rows AS (FROM _cm_predicted_rows(_call, _flat := _flat)),
        _cm_sums AS (FROM _cm_summed(
            '_cm_rows', _call, _cm_and_cluster(_call, ['y_true', 'y_pred']), _flat := _flat))
    FROM _cm_binary_labels('_cm_sums', _call['positive'], _call);

-- In: cells with boolean labels. Out: n, n_missing and the four counts, by keys, and by
-- label and cluster if there are such.
CREATE OR REPLACE TEMP MACRO _cm_four_counts(_cells) AS TABLE
    SELECT
        COLUMNS('^key|^label$|^cluster$'),
        sum(CASE WHEN y_true IS NULL OR y_pred IS NULL THEN 0 ELSE n END)::BIGINT AS n,
        sum(CASE WHEN y_true IS NULL OR y_pred IS NULL THEN n ELSE 0 END)::BIGINT AS n_missing,
        sum(CASE WHEN y_true AND y_pred THEN weight ELSE 0 END) AS tp,
        sum(CASE WHEN NOT y_true AND y_pred THEN weight ELSE 0 END) AS fp,
        sum(CASE WHEN y_true AND NOT y_pred THEN weight ELSE 0 END) AS fn,
        sum(CASE WHEN NOT y_true AND NOT y_pred THEN weight ELSE 0 END) AS tn,
        sum(CASE WHEN y_true AND y_pred THEN weight_sq ELSE 0 END) AS tp_sq,
        sum(CASE WHEN NOT y_true AND y_pred THEN weight_sq ELSE 0 END) AS fp_sq,
        sum(CASE WHEN y_true AND NOT y_pred THEN weight_sq ELSE 0 END) AS fn_sq,
        sum(CASE WHEN NOT y_true AND NOT y_pred THEN weight_sq ELSE 0 END) AS tn_sq
    FROM query_table(_cells)
    GROUP BY ALL;
