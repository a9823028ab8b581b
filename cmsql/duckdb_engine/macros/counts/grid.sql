-- The matrix as users see it ----------------------------------------------------------------------

-- In: cells. Out: each pair of labels once, without the empty row.
CREATE OR REPLACE TEMP MACRO _cm_merged(_cells) AS TABLE
    SELECT
        COLUMNS('^key_'), y_true, y_pred,
        sum(n)::BIGINT AS n, sum(weight) AS weight, sum(weight_sq) AS weight_sq
    FROM query_table(_cells)
    GROUP BY ALL;

-- In: cells. Out: every pair of `_labels` in every group, and the missing rows, with each label's
-- place as y_true_at and y_pred_at.
CREATE OR REPLACE TEMP MACRO _cm_fill_grid(_cells, _labels) AS TABLE
    WITH _cm_sample AS (
        SELECT any_value(label) AS label
        FROM (
            SELECT y_true AS label FROM query_table(_cells)
            UNION ALL
            SELECT y_pred FROM query_table(_cells)
        )
    ), _cm_listed AS (
        SELECT _cm_exact(_cm_as_label(wanted, label)) AS label, place
        FROM _cm_sample, unnest(_labels) WITH ORDINALITY AS _cm_wanted(wanted, place)
    ), _cm_groups AS (
        FROM (SELECT DISTINCT COLUMNS('^key_') FROM query_table(_cells))
        QUALIFY _cm_unless(CASE
            WHEN count(*) OVER () * len(_labels)::DOUBLE * len(_labels) > 1e8 THEN concat(
                'A grid of ', len(_labels), ' labels for every group has over 100000000 cells. ',
                'Leave out labels to get only the cells that occur.')
        END)
    ), _cm_filled AS (
        FROM query_table(_cells) WHERE n > 0
        UNION ALL BY NAME
        SELECT
            _cm_groups.*, truth.label AS y_true, prediction.label AS y_pred,
            0 AS n, 0 AS weight, 0 AS weight_sq
        FROM _cm_groups, _cm_listed AS truth, _cm_listed AS prediction
    )
    SELECT grid.*, truth.place AS y_true_at, prediction.place AS y_pred_at
    FROM _cm_merged('_cm_filled') AS grid
    LEFT JOIN _cm_listed AS truth ON y_true = truth.label
    LEFT JOIN _cm_listed AS prediction ON y_pred = prediction.label
    WHERE y_true IS NULL OR y_pred IS NULL
        OR truth.place IS NOT NULL AND prediction.place IS NOT NULL;

-- SQL for each cell's share of its row, column or matrix. Missing rows are part of none.
CREATE OR REPLACE TEMP MACRO _cm_share_sql(_normalize, _segments) AS format(
    $${0} / nullif(sum({0}) OVER (PARTITION BY {1}{2}), 0)$$,
    'CASE WHEN y_true IS NOT NULL AND y_pred IS NOT NULL THEN weight END',
    _cm_join(['key_0'] || _segments['keys']),
    CASE _normalize::VARCHAR
        WHEN 'true' THEN ', y_true'
        WHEN 'pred' THEN ', y_pred'
        WHEN 'all' THEN ''
        ELSE _cm_unknown('normalize value', _normalize::VARCHAR, ['true', 'pred', 'all'])
    END
);

-- The result of cm_matrix, from the table `_cells`. `_merge` says that a pair of labels may recur.
CREATE OR REPLACE TEMP MACRO _cm_matrix_sql(
    _cells, _segments, _labels, _normalize, _weight, _merge
) AS _cm_finish_sql(
    format($$SELECT *, {1} AS share FROM {0}$$,
        CASE
            WHEN len(_labels) > 0
            THEN format('_cm_fill_grid({}, {})', _cm_literal(_cells), _cm_list_sql(_labels))
            WHEN _merge THEN format('_cm_merged({}) WHERE n > 0', _cm_literal(_cells))
            ELSE _cells || ' WHERE n > 0'
        END,
        CASE WHEN _normalize IS NULL THEN 'NULL' ELSE _cm_share_sql(_normalize, _segments) END),
    _segments,
    _cm_columns(list_concat(['y_true', 'y_pred', 'n'],
        CASE WHEN _weight IS NOT NULL THEN ['weight', 'weight_sq'] END,
        CASE WHEN _normalize IS NOT NULL THEN ['share'] END)),
    list_concat(
        CASE WHEN len(_labels) > 0 THEN ['y_true_at ASC', 'y_pred_at ASC'] END,
        ['y_true ASC', 'y_pred ASC'])
);
