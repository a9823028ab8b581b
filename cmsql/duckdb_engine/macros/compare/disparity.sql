-- How far a metric differs between groups ---------------------------------------------------------

-- What is asked for as {metric, part}: a fairness criterion has the metrics that it is the gap of.
CREATE OR REPLACE TEMP MACRO _cm_parts(_asked) AS flatten([
    [
        {'metric': _whole, 'part': _part}
        FOR _part IN coalesce(getvariable('_cm_criteria')[_whole], [_whole])
    ]
    FOR _whole IN _cm_names_of(_asked, getvariable('_cm_default_criteria'))
]);

CREATE OR REPLACE TEMP MACRO _cm_part_families(_asked, _score, _threshold, _positive) AS [
    _cm_families(
        _needed,
        _cm_says_binary(_positive, _score, _threshold),
        map_keys(getvariable('_cm_criteria'))
    )
    FOR _needed IN [_cm_distinct([_p['part'] FOR _p IN _cm_parts(_asked)])]
][1];

CREATE OR REPLACE TEMP MACRO _cm_across(_across, _by) AS CASE
    WHEN _across IS NULL OR typeof(_across) LIKE '%]'
    THEN _cm_fail('Give across: the one column whose groups are compared.')
    ELSE [_across::VARCHAR] || _cm_list(_by)
END;

-- In: the keys, member, metric, part_at and value. Out: what the program 'gaps' reads.
CREATE OR REPLACE TEMP MACRO _cm_ends(_values, _reference) AS TABLE
    WITH _cm_checked AS (
        SELECT *, coalesce(_cm_is_positive(member, _reference), false) AS is_reference,
            CASE WHEN value IS NOT NULL
                THEN {'value': value, 'is_null': member IS NULL, 'member': member} END AS placed
        FROM query_table(_values)
        QUALIFY _cm_not_absent(
            _reference IS NULL OR bool_or(is_reference) OVER (),
            min(member::VARCHAR) OVER (), 'reference', _reference)
    )
    SELECT
        COLUMNS('^key_'), metric, part_at, min(value) AS lowest, max(value) AS highest,
        max(value) FILTER (_reference IS NULL OR is_reference) AS top,
        min(value) FILTER (_reference IS NULL OR is_reference) AS bottom,
        min(placed)['member'] AS min_group, max(placed)['member'] AS max_group,
        count(value) AS n_groups, count(*) - count(value) AS n_undefined
    FROM _cm_checked
    GROUP BY ALL;

-- In: those with difference and ratio. Out: of each metric, the part with the widest gap.
CREATE OR REPLACE TEMP MACRO _cm_widest(_gaps) AS TABLE
    SELECT * REPLACE (CASE WHEN difference IS NOT NULL THEN least_ratio END AS ratio),
        lowest AS min, highest AS max, top AS reference_value
    FROM (
        SELECT *, min(ratio) OVER _parts AS least_ratio,
            row_number() OVER (_parts ORDER BY difference DESC NULLS FIRST, part_at ASC) AS place
        FROM query_table(_gaps)
        WINDOW _parts AS (PARTITION BY row(*COLUMNS('^key_')), metric)
    )
    WHERE place = 1;

-- Each family's values are in the table named after it, with the column `across` first.
CREATE OR REPLACE TEMP MACRO _cm_disparity_sql(
    _segments, _parts, _families, _reference
) AS _cm_finish_sql(
    format(
        $$WITH _cm_values AS ({0}), _cm_gaps AS ({1}) FROM _cm_widest('_cm_gaps')$$,
        _cm_join([
            format(
                $$SELECT 0 AS key_0, {1}, unnest([{2}], recursive := true)
                FROM _cm_{0}_values AS _cm_named({1})$$,
                _family['key'],
                _cm_join(['member'] || _segments['keys']),
                _cm_join([
                    format($$struct_pack(metric := '{}', part_at := {}, value := "{}"::DOUBLE)$$,
                        _p['metric'], _p_at, _p['part'])
                    FOR _p, _p_at IN _parts IF list_contains(_family['value'], _p['part'])
                ]))
            FOR _family IN map_entries(_families::MAP(VARCHAR, VARCHAR[]))
            IF len(_family['value']) > 0
        ], ' UNION ALL '),
        _cm_evaluate_sql(
            format($$FROM _cm_ends('_cm_values', {})$$, _cm_literal(_reference)),
            getvariable('_cm_programs')['gaps'].replace('{name}', ''), _segments)
    ),
    _segments,
    _cm_columns([
        'metric', 'min', 'max', 'difference', 'ratio', 'min_group', 'max_group',
        'n_groups', 'n_undefined'
    ] || CASE WHEN _reference IS NULL THEN [] ELSE ['reference_value'] END),
    ['part_at ASC']
);

-- DuckDB binds only those of the three tables that the query reads.
CREATE OR REPLACE TEMP MACRO cm_disparity(
    source, across := NULL, reference := NULL, metrics := NULL,
    y_true := 'y_true', y_pred := 'y_pred', score := NULL, threshold := NULL, positive := NULL,
    labels := NULL, skip_undefined := false, beta := NULL, params := NULL,
    "by" := NULL, slices := NULL, date := NULL, every := '1d', timezone := 'UTC', rolling := NULL,
    weight := NULL, count := NULL, "where" := NULL, encoding := NULL, date_format := NULL
) AS TABLE
    WITH _cm_binary_values AS (FROM cm_metrics(
        source, metrics := _cm_part_families(metrics, score, threshold, positive)['binary'],
        y_true := y_true, y_pred := y_pred,
        score := score, threshold := threshold, positive := positive,
        beta := beta, params := params,
        "by" := _cm_across(across, "by"), slices := slices,
        date := date, every := every, timezone := timezone, rolling := rolling,
        weight := weight, count := count, "where" := "where",
        encoding := encoding, date_format := date_format
    )), _cm_overall_values AS (FROM cm_overall_metrics(
        source, metrics := _cm_part_families(metrics, score, threshold, positive)['overall'],
        y_true := y_true, y_pred := y_pred, score := score, threshold := threshold,
        labels := labels, skip_undefined := skip_undefined, beta := beta, params := params,
        "by" := _cm_across(across, "by"), slices := slices,
        date := date, every := every, timezone := timezone, rolling := rolling,
        weight := weight, count := count, "where" := "where",
        encoding := encoding, date_format := date_format
    )), _cm_scores_values AS (FROM cm_score_metrics(
        source, metrics := _cm_part_families(metrics, score, threshold, positive)['scores'],
        y_true := y_true, score := coalesce(score::VARCHAR, 'score'), positive := positive,
        "by" := _cm_across(across, "by"), slices := slices,
        date := date, every := every, timezone := timezone, rolling := rolling,
        weight := weight, count := count, "where" := "where",
        encoding := encoding, date_format := date_format
    ))
    FROM query([
        _cm_disparity_sql(_call['segments'], _call['parts'], _call['families'], reference)
        FOR _call IN [{
            'segments': _cm_segments("by", slices, date, every, timezone, rolling),
            'parts': _cm_parts(metrics),
            'families': _cm_part_families(metrics, score, threshold, positive)
        }]
    ][1]);
COMMENT ON MACRO TABLE cm_disparity IS
    'The gap in each metric between the groups of a column, or from a reference group: one row per group and metric.';
