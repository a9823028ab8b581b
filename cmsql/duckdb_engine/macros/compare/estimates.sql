-- Estimates ---------------------------------------------------------------------------------------
-- Each metric on the cells of some confusion matrices, one for each key. A table of estimates has
-- key, y_true, y_pred, metric, and the parts value, centre, slope, added and fallback.

-- In and out: any table, but with a row for each of its structs estimate_NAME, and their fields.
CREATE OR REPLACE TEMP MACRO _cm_by_metric(_found) AS TABLE
    SELECT COLUMNS('^(key|y_true|y_pred|part|label|.*_labels)$'),
        unnest(list_value(*COLUMNS('^estimate_')), recursive := true)
    FROM query_table(_found);

-- In: cells with boolean labels. Out: estimates of the binary metrics `_names`.
CREATE OR REPLACE TEMP MACRO _cm_binary_estimates(_cells, _names, _call, _weighted) AS TABLE
    WITH _cm_outcomes AS (
        SELECT *, y_true::DOUBLE AS actual, y_pred::DOUBLE AS predicted
        FROM _cm_four_counts(_cells),
            (VALUES (true, true), (false, true), (true, false), (false, false))
                AS _cm_four(y_true, y_pred)
    ), _cm_found AS (
        FROM _cm_with_metrics('_cm_outcomes', _cm_steps_for(_call, [
            {'asked': _n, 'metric': _cm_metric('binary', _n), 'value': 'binary estimate', 'interval': NULL}
            FOR _n IN _names
        ], _weighted))
    )
    FROM _cm_by_metric('_cm_found');

-- In: cells. Out: estimates of the whole-matrix metrics and averages `_names`.
-- A cell's slope is its own part, and a part from each class that it is a tp, fp or fn of.
CREATE OR REPLACE TEMP MACRO _cm_overall_estimates(_cells, _names, _call, _weighted) AS TABLE
    WITH _cm_table AS (FROM _cm_ordered_classes(_cells, _call)),
    _cm_classes AS (FROM _cm_table WHERE part <> 'cell'),
    _cm_cell_rows AS (FROM _cm_table WHERE part = 'cell'),
    _cm_found AS (
        FROM _cm_with_metrics('_cm_classes', _cm_steps_for(_call, [
            struct_update(_r, "interval" := NULL, value := CASE
                WHEN _r['metric']['kind'] = 'matrix' AND NOT _r['metric']['has_interval']
                THEN _cm_fail(_cm_say_no_test(_r['asked']))
                ELSE _r['value'] || ' estimate'
            END)
            FOR _r IN _cm_overall_requests(_names)
        ], _weighted), '_cm_cell_rows')
    ),
    _cm_each AS MATERIALIZED (FROM _cm_by_metric('_cm_found')),
    _cm_involved AS (
        SELECT key, metric, true_labels, predicted_labels,
            unnest(tp_labels || fp_labels || fn_labels) AS label,
            generate_subscripts(tp_labels || fp_labels || fn_labels, 1) AS place,
            len(tp_labels) AS hits, len(fp_labels) AS alarms
        FROM _cm_each WHERE part = 'cell'
    )
    SELECT key, metric, true_labels AS y_true, predicted_labels AS y_pred,
        max(COLUMNS('^(value|centre|added|fallback)$')), coalesce(sum(slope), 0) AS slope
    FROM (
        FROM _cm_each WHERE part = 'cell'
        UNION ALL BY NAME
        SELECT _cm_cell.*,
            CASE WHEN place <= hits THEN of_tp WHEN place <= hits + alarms THEN of_fp ELSE of_fn END
                AS slope
        FROM _cm_involved AS _cm_cell JOIN _cm_each AS _cm_class
            ON _cm_class.key IS NOT DISTINCT FROM _cm_cell.key
            AND _cm_class.metric = _cm_cell.metric AND _cm_class.label = _cm_cell.label
    )
    GROUP BY key, metric, true_labels, predicted_labels;

-- In: cells whose y_pred is a score. Out: estimates of the score metrics `_names`.
CREATE OR REPLACE TEMP MACRO _cm_score_estimates(_cells, _names, _call) AS TABLE
    WITH _cm_levels AS (
        SELECT key, y_pred AS score,
            sum(y_true::INTEGER * weight) AS positives,
            sum(y_true::INTEGER * weight_sq) AS positives_sq,
            sum((NOT y_true)::INTEGER * weight) AS negatives,
            sum((NOT y_true)::INTEGER * weight_sq) AS negatives_sq
        FROM query_table(_cells)
        GROUP BY key, y_pred
        HAVING _cm_unless(CASE WHEN _cm_is_no_probability(y_pred) THEN [
            _cm_say_not_probabilities(_n) FOR _n IN _names
            IF _cm_metric('score', _n)['better'] = 'lower'
        ][1] END)
    ), _cm_found AS (
        SELECT *, score AS y_pred
        FROM _cm_with_metrics('_cm_levels', _cm_steps_for(_call, [{
            'asked': _n,
            'metric': _cm_metric('score', _n),
            'value': CASE WHEN list_contains(_cm_tested_scores(), _cm_metric('score', _n)['name'])
                THEN concat('score ', _cm_metric('score', _n)['name'], ' estimate')
                ELSE _cm_fail(_cm_say_no_test_of_scores(_n)) END,
            'interval': NULL
        } FOR _n IN _names])), (VALUES (true), (false)) AS _cm_both(y_true)
        WHERE CASE WHEN y_true THEN positives ELSE negatives END > 0
    )
    SELECT * EXCLUDE (of_negative) REPLACE (CASE WHEN y_true THEN slope ELSE of_negative END AS slope)
    FROM _cm_by_metric('_cm_found');

-- In: key, y_true, y_pred, n, weight, weight_sq. Out: estimates of the metrics that are `_asked`.
-- `_weighted` overrides whether the call has weights.
CREATE OR REPLACE TEMP MACRO _cm_estimates(_cells, _asked, _call, _weighted := NULL) AS TABLE
    WITH _cm_by_counts AS (FROM _cm_binary_estimates(_cells, _asked['metrics'], _call, _weighted)),
        _cm_by_matrix AS (FROM _cm_overall_estimates(_cells, _asked['overall_metrics'], _call, _weighted)),
        _cm_by_scores AS (FROM _cm_score_estimates(_cells, _asked['score_metrics'], _call))
    FROM _cm_needed({
        _cm_by_counts: _asked['metrics'],
        _cm_by_matrix: _asked['overall_metrics'],
        _cm_by_scores: _asked['score_metrics']
    });
