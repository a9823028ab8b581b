-- Pairs -------------------------------------------------------------------------------------------
-- Each challenger's predictions beside the baseline's, counted.

-- A join condition between _cm_left and _cm_right in which NULL equals NULL.
CREATE OR REPLACE TEMP MACRO _cm_same_sql(_columns) AS
    _cm_join([
        format('_cm_left.{0} IS NOT DISTINCT FROM _cm_right.{0}', _same) FOR _same IN _columns
    ], ' AND ');

CREATE OR REPLACE TEMP MACRO _cm_is_one_example(_example, _times) AS _cm_unless(CASE
    WHEN _example IS NULL THEN 'The example column has a null. Give each an id.'
    WHEN _times > 1 THEN concat(
        'Example ''', _example::VARCHAR, ''' occurs more than once for a model. ',
        'Give each example its own id, or add what tells them apart to by.')
END);

-- Add to rows with a model: own, true for the baseline's; and on the others y_base, the baseline's
-- prediction, and matched, whether it has a row for the example. The last branch only checks ids.
CREATE OR REPLACE TEMP MACRO _cm_beside_baseline_sql(_rows, _call) AS format(
    CASE WHEN _call['example'] IS NULL
    THEN $$SELECT *, CASE WHEN false THEN y_pred END AS y_base, false AS matched FROM ({0})$$
    ELSE $$WITH _cm_rows AS ({0})
        SELECT _cm_left.*,
            CASE WHEN _cm_right.y_true IS NOT NULL THEN _cm_right.y_pred END AS y_base,
            _cm_right.n IS NOT NULL AS matched
        FROM (FROM _cm_rows WHERE NOT own) AS _cm_left
        LEFT JOIN (
            SELECT {1}, any_value(COLUMNS('^(y_true|y_pred|n|weight)$')) FROM _cm_rows WHERE own
            GROUP BY {1} HAVING _cm_is_one_example(example, count(*))
        ) AS _cm_right ON {2}
        WHERE _cm_unless(CASE
            WHEN _cm_left.y_true <> _cm_right.y_true OR _cm_left.n <> _cm_right.n {3} THEN concat(
                'Example ''', _cm_left.example::VARCHAR,
                ''' has a different true label, weight or count for two models. ',
                'Check that the ids mean the same for each.')
        END)
        UNION ALL BY NAME
        SELECT *, false AS matched FROM _cm_rows WHERE own
        UNION ALL BY NAME
        SELECT model FROM _cm_rows WHERE NOT own
        GROUP BY model, {1} HAVING NOT _cm_is_one_example(example, count(*))$$
    END,
    format('SELECT *, coalesce(_cm_is_positive(model, {}), false) AS own FROM ({})',
        _cm_literal(_call['baseline']), _rows),
    _cm_join(_call['segments']['row_keys'] || ['example']),
    _cm_same_sql(_call['segments']['row_keys'] || ['example']),
    CASE WHEN _call['reading']['weight'] IS NULL THEN ''
        ELSE 'OR _cm_left.weight <> _cm_right.weight' END
);

-- Out: the keys, model, own, matched, y_true, y_base, y_pred, n, weight, weight_sq.
-- With `is_ranked`, the predictions are the scores themselves.
CREATE OR REPLACE TEMP MACRO _cm_outcomes_sql(_call) AS [[[
    CASE WHEN _call['is_binary'] THEN _cm_to_binary_sql(
        '(' || _counted || ')',
        _call['predictions']['labels'] || [
            {'name': 'y_base', 'column': _p['column'], 'role': 'label'}
            FOR _p IN _call['predictions']['labels'] IF _p['name'] = 'y_pred'
        ],
        _call['positive']
    ) ELSE _counted END
    FOR _counted IN [_cm_cells_sql(
        _beside, _call['segments'], _call['predictions'],
        ['model', 'own', 'matched', 'y_base'], _call['reading'], true
    )]][1]
    FOR _beside IN [_cm_beside_baseline_sql(CASE WHEN _call['is_ranked']
        THEN format(
            'SELECT * REPLACE (CASE WHEN y_pred IS NOT NULL THEN ranked END AS y_pred) FROM ({})',
            _read)
        ELSE _read END, _call)]][1]
    FOR _read IN [_cm_prediction_rows_sql(
        _call['source'], _call['segments'], _call['predictions'],
        _cm_inputs('id', {'model': _call['model'], 'example': _call['example']})
            || _cm_inputs('number', {
                'ranked': CASE WHEN _call['is_ranked'] THEN _call['predictions']['score'] END
            }),
        _call['reading']
    )]
][1];

-- In: such outcomes. Out: the same with the challenger as key_model, and the baseline's own rows
-- once for each challenger.
CREATE OR REPLACE TEMP MACRO _cm_pairs(_outcomes, _baseline) AS TABLE
    WITH _cm_checked AS (
        FROM query_table(_outcomes)
        WHERE n > 0 AND _cm_unless(CASE WHEN typeof(y_true) LIKE '%]' AND y_true IS NOT NULL
            THEN 'The labels are lists. compare needs one label an example.' END)
        QUALIFY _cm_not_absent(
            bool_or(own) OVER (), min(model::VARCHAR) OVER (), 'baseline', _baseline)
    )
    SELECT *, model AS key_model FROM _cm_checked WHERE NOT own
    UNION ALL
    FROM _cm_checked, (SELECT DISTINCT model AS key_model FROM _cm_checked WHERE NOT own)
    WHERE own;

-- In: pairs. Out: a row for each outcome and model that is compared on it, with its prediction
-- guess. key_side is -1 for the baseline and 1 for the challenger.
CREATE OR REPLACE TEMP MACRO _cm_sides_of(_pairs, _is_paired) AS TABLE
    SELECT *, CASE WHEN _is_paired AND key_side < 0 THEN y_base ELSE y_pred END AS guess
    FROM query_table(_pairs), (VALUES (-1), (1)) AS _cm_both(key_side)
    WHERE y_true IS NOT NULL AND y_pred IS NOT NULL
        AND CASE WHEN _is_paired THEN y_base IS NOT NULL ELSE own = (key_side < 0) END;

-- In: pairs.
-- Out, by segment and challenger: the numbers of examples, and what McNemar's test reads.
CREATE OR REPLACE TEMP MACRO _cm_pair_totals(_pairs, _has_changes) AS TABLE
    WITH _cm_judged AS (
        SELECT *,
            y_true IS NOT NULL AND y_base IS NOT NULL AND y_pred IS NOT NULL AS is_paired,
            is_paired AND y_base <> y_true AND y_pred = y_true AS is_fixed,
            is_paired AND y_base = y_true AND y_pred <> y_true AS is_broken
        FROM query_table(_pairs)
    )
    SELECT
        COLUMNS('^key_'),
        sum(CASE WHEN is_paired THEN n ELSE 0 END) AS n_paired,
        sum(CASE WHEN matched THEN 0 ELSE n END - CASE WHEN is_paired THEN n ELSE 0 END)
            AS n_unpaired,
        sum(CASE WHEN _has_changes THEN is_fixed::INTEGER * n END) AS n_fixed,
        sum(CASE WHEN _has_changes THEN is_broken::INTEGER * n END) AS n_broken,
        sum(CASE WHEN is_fixed THEN weight ELSE 0 END) AS fixed,
        sum(CASE WHEN is_broken THEN weight ELSE 0 END) AS broken,
        sum(CASE WHEN is_fixed OR is_broken THEN weight_sq ELSE 0 END) AS changed_sq
    FROM _cm_judged
    GROUP BY ALL;
