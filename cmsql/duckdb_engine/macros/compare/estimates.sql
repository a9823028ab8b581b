-- Estimates ---------------------------------------------------------------------------------------
-- Each metric on the cells of some confusion matrices, one for each key. A table of estimates has
-- key, y_true, y_pred, metric, and the parts value, centre, slope, added and fallback.
-- A cell without a prediction counts as wrong.

-- In and out: any table, but with a row for each of its structs estimate_NAME, and their fields.
CREATE OR REPLACE TEMP MACRO _cm_by_metric(_found) AS TABLE
    SELECT COLUMNS('^(key|y_true|y_pred|part|label|.*_labels)$'),
        unnest(list_value(*COLUMNS('^estimate_')), recursive := true)
    FROM query_table(_found);

-- In: cells with boolean labels. Out: estimates of the binary metrics `_names`.
CREATE OR REPLACE TEMP MACRO _cm_binary_estimates(_cells, _names, _call, _weighted) AS TABLE
    WITH _cm_answered AS (FROM _cm_as_wrong(_cells, true)), _cm_outcomes AS (
        SELECT *, y_true::DOUBLE AS actual, coalesce(y_pred, NOT y_true)::DOUBLE AS predicted
        FROM _cm_four_counts('_cm_answered'), (VALUES (true), (false)) AS _cm_truths(y_true),
            (VALUES (true), (false), (NULL)) AS _cm_guesses(y_pred)
    ), _cm_found AS (
        FROM _cm_with_metrics('_cm_outcomes', _cm_steps_for(_call, [
            {'asked': _n, 'metric': _cm_metric('binary', _n),
                'value': 'binary estimate', 'interval': NULL}
            FOR _n IN _names
        ], _weighted))
    )
    FROM _cm_by_metric('_cm_found');

-- In: cells. Out: estimates of the whole-matrix metrics and averages `_names`.
-- A cell's slope is its own part, and a part from each class that it is a tp, fp or fn of.
CREATE OR REPLACE TEMP MACRO _cm_overall_estimates(_cells, _names, _call, _weighted) AS TABLE
    WITH _cm_table AS (
        FROM _cm_ordered_classes(_cells, struct_update(_call, missing_pred := 'wrong'))
    ),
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
            AND _cm_class.metric = _cm_cell.metric AND _cm_class.part <> 'cell'
            AND _cm_class.label IS NOT DISTINCT FROM _cm_cell.label
    )
    GROUP BY key, metric, true_labels, predicted_labels;

CREATE OR REPLACE TEMP MACRO _cm_score_estimate_requests(_names, _of_classes) AS list_transform(
    [{'asked': _n, 'metric': _cm_score_entry(_n, _of_classes)} FOR _n IN _names],
    lambda _r: struct_insert(_r, "interval" := NULL, value := CASE
        WHEN list_contains(_cm_tested_scores(), _r['metric']['name']) IS NOT true
        THEN _cm_fail(_cm_say_no_test_of_scores(_r['asked']))
        WHEN _of_classes = (_r['asked'] LIKE '%macro' OR _r['metric']['name'] LIKE 'multiclass%')
        THEN concat('score ', _r['metric']['name'], ' estimate')
        WHEN _of_classes THEN _cm_fail(_cm_say_score_metric_needs_average(_r['asked']))
        ELSE _cm_fail(_cm_say_score_metric_of_classes(_r['asked']))
    END));

-- In: cells whose y_pred is a score. Out: estimates of the score metrics `_names`, or with
-- `_of_classes` of one class's part in them. A missing score counts as the worst there is.
CREATE OR REPLACE TEMP MACRO _cm_score_estimates(_cells, _names, _call, _of_classes := false)
AS TABLE
    WITH _cm_levels AS (
        SELECT key, coalesce(y_pred, CASE WHEN y_true THEN lowest ELSE highest END) AS score,
            bool_or(y_pred IS NULL) AS has_missing,
            sum(y_true::INTEGER * weight) AS positives,
            sum(y_true::INTEGER * weight_sq) AS positives_sq,
            sum((NOT y_true)::INTEGER * weight) AS negatives,
            sum((NOT y_true)::INTEGER * weight_sq) AS negatives_sq
        FROM query_table(_cells), (
            SELECT least(min(y_pred), 0) AS lowest, greatest(max(y_pred), 1) AS highest
            FROM query_table(_cells)
        )
        GROUP BY key, score
        HAVING _cm_unless(CASE WHEN _cm_is_no_probability(score) THEN [
            _cm_say_not_probabilities(_n) FOR _n IN _names
            IF _cm_score_entry(_n, false)['better'] = 'lower'
        ][1] END)
    ), _cm_found AS (
        SELECT *, unnest(CASE WHEN has_missing AND y_true = (score <= 0)
            THEN [score, NULL] ELSE [score] END)
            AS y_pred
        FROM _cm_with_metrics(
                '_cm_levels',
                _cm_steps_for(_call, _cm_score_estimate_requests(_names, _of_classes))),
            (VALUES (true), (false)) AS _cm_both(y_true)
        WHERE CASE WHEN y_true THEN positives ELSE negatives END > 0
    )
    SELECT * EXCLUDE (of_negative)
        REPLACE (CASE WHEN y_true THEN slope ELSE of_negative END AS slope)
    FROM _cm_by_metric('_cm_found');

-- In: cells whose y_pred is a list of scores, and whose y_true is a place in it. Out: estimates.
-- Each class is a binary task. A macro average is their mean, and any other metric their sum.
CREATE OR REPLACE TEMP MACRO _cm_class_score_estimates(_cells, _names, _call) AS TABLE
    WITH _cm_numbered AS MATERIALIZED (
        SELECT *, row_number() OVER () AS cell FROM query_table(_cells)),
    _cm_each_class AS MATERIALIZED (
        SELECT {'side': key, 'class': class} AS key, cell, weight, weight_sq,
            y_true = class AS y_true, y_pred[class] AS y_pred
        FROM _cm_numbered,
            (SELECT unnest(range(1, max(len(y_pred)) + 1)) AS class FROM _cm_numbered)
    ), _cm_defined AS MATERIALIZED (
        FROM _cm_score_estimates(
            '_cm_each_class', _names, struct_update(_call, zero_division := NULL), true)
        WHERE value IS NOT NULL
    ), _cm_wholes AS (
        SELECT key.side AS side, metric,
            CASE WHEN metric LIKE '%macro' THEN 1e0 / count(*) ELSE 1 END AS share,
            sum(part) AS summed, sum(fallback) AS fallback, count(centre) = count(*) AS is_tested
        FROM (
            SELECT key, metric, max(value) AS part, max(centre) AS centre, max(fallback) AS fallback
            FROM _cm_defined GROUP BY ALL
        )
        GROUP BY key.side, metric
    ), _cm_cell_slopes AS (
        SELECT cell, metric, sum(slope) AS slope
        FROM _cm_each_class AS _cm_class JOIN _cm_defined
            ON _cm_class.key IS NOT DISTINCT FROM _cm_defined.key
            AND _cm_class.y_true = _cm_defined.y_true
            AND _cm_class.y_pred IS NOT DISTINCT FROM _cm_defined.y_pred
        GROUP BY ALL
    )
    SELECT key, y_true, y_pred, metric, summed * share AS value,
        CASE WHEN is_tested THEN value END AS centre, slope * share AS slope, 0e0 AS added,
        fallback * share * share AS fallback
    FROM _cm_numbered JOIN _cm_wholes ON key IS NOT DISTINCT FROM side
    LEFT JOIN _cm_cell_slopes USING (cell, metric);

-- In: key, y_true, y_pred, n, weight, weight_sq. Out: estimates of the metrics that are `_asked`.
-- `_weighted` overrides whether the call has weights.
CREATE OR REPLACE TEMP MACRO _cm_estimates(_cells, _asked, _call, _weighted := NULL) AS TABLE
    WITH _cm_by_counts AS (FROM _cm_binary_estimates(_cells, _asked['metrics'], _call, _weighted)),
        _cm_by_matrix AS (
            FROM _cm_overall_estimates(_cells, _asked['overall_metrics'], _call, _weighted)),
        _cm_by_scores AS (FROM _cm_score_estimates(_cells, _asked['score_metrics'], _call)),
        _cm_by_classes AS (FROM _cm_class_score_estimates(_cells, _asked['score_metrics'], _call))
    FROM _cm_needed({
        _cm_by_counts: _asked['metrics'],
        _cm_by_matrix: _asked['overall_metrics'],
        _cm_by_scores: CASE WHEN NOT _call['asked']['class_scores']
            THEN _asked['score_metrics'] END,
        _cm_by_classes: CASE WHEN _call['asked']['class_scores'] THEN _asked['score_metrics'] END
    });
