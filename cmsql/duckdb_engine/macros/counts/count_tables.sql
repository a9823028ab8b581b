-- Table macros over predicted labels --------------------------------------------------------------

CREATE OR REPLACE TEMP MACRO cm_matrix(
    source, y_true := 'y_true', y_pred := 'y_pred',
    score := NULL, threshold := NULL, positive := NULL,
    labels := NULL, normalize := NULL,
    "by" := NULL, slices := NULL, date := NULL, every := '1d', timezone := 'UTC', rolling := NULL,
    weight := NULL, count := NULL, "where" := NULL, encoding := NULL, date_format := NULL
) AS TABLE
    WITH _cm_counted AS (FROM _cm_cells(
        source,
        _cm_segments("by", slices, date, every, timezone, rolling),
        _cm_predictions(y_true, y_pred, score, threshold),
        _cm_reading(weight, count, "where", encoding, date_format),
        _cm_says_binary(positive, score, threshold),
        positive
    ))
    FROM query([
        _cm_matrix_sql(
            '_cm_counted', _call['segments'], _call['labels'], normalize, weight,
            positive IS NOT NULL
        )
        FOR _call IN [{
            'segments': _cm_segments("by", slices, date, every, timezone, rolling),
            'labels': _cm_labels(labels)
        }]
    ][1]);
COMMENT ON MACRO TABLE cm_matrix IS
    'The confusion matrix in long form: one row per group, true label and predicted label.';

CREATE OR REPLACE TEMP MACRO cm_metrics(
    source, y_true := 'y_true', y_pred := 'y_pred',
    score := NULL, threshold := NULL, positive := NULL,
    metrics := NULL, beta := NULL, params := NULL, zero_division := NULL,
    confidence := NULL, interval_method := 'wilson',
    "by" := NULL, slices := NULL, date := NULL, every := '1d', timezone := 'UTC', rolling := NULL,
    weight := NULL, count := NULL, "where" := NULL, encoding := NULL, date_format := NULL
) AS TABLE
    WITH _cm_counted AS (FROM _cm_cells(
        source,
        _cm_segments("by", slices, date, every, timezone, rolling),
        _cm_predictions(y_true, y_pred, score, threshold),
        _cm_reading(weight, count, "where", encoding, date_format),
        true,
        positive
    ))
    FROM _cm_binary_result(
        $$FROM _cm_four_counts('_cm_counted')$$,
        _cm_segments("by", slices, date, every, timezone, rolling),
        _cm_columns(['n', 'n_missing']) || _cm_count_columns(['tp', 'fp', 'fn', 'tn'], weight),
        metrics,
        _cm_settings(beta, params, zero_division, confidence, interval_method, false, weight),
        []::VARCHAR[]
    );
COMMENT ON MACRO TABLE cm_metrics IS 'Binary confusion counts and metrics: one row per group.';

-- The table that matrix formulas read, from a multiclass or multilabel source.
CREATE OR REPLACE TEMP MACRO _cm_read_matrix(
    _source, _segments, _predictions, _reading, _labels, _label, _example, _positive
) AS TABLE
    FROM query([CASE
        WHEN _label IS NOT NULL THEN _cm_deferred_sql('_cm_long_form_sql', _call)
        WHEN coalesce(_example::VARCHAR, _call['predictions']['score'], _positive::VARCHAR)
            IS NOT NULL
        THEN _cm_fail(
            'example, score, threshold and positive are for multilabel rows in long form. '
            || 'Name their class column with label, or use metrics for a binary task.'
        )
        ELSE format(
            $$WITH _cm_counted AS ({}) FROM _cm_one_against_rest('_cm_counted', {})$$,
            _cm_cells_sql(
                _cm_prediction_rows_sql(
                    _source, _call['segments'], _call['predictions'], [], _call['reading']),
                _call['segments'], _call['predictions'], []::VARCHAR[], _call['reading'], true),
            _cm_list_sql(_call['labels']))
    END FOR _call IN [{
        'source': _cm_list(_source),
        'positive': _positive,
        'segments': _segments,
        'predictions': _predictions,
        'reading': _reading,
        'labels': _cm_labels(_labels),
        'ids': _cm_inputs('id', {'label': _label::VARCHAR, 'example': _example::VARCHAR})
    }]][1]);

CREATE OR REPLACE TEMP MACRO cm_class_metrics(
    source, y_true := 'y_true', y_pred := 'y_pred',
    score := NULL, threshold := NULL, positive := NULL,
    labels := NULL, label := NULL,
    metrics := NULL, beta := NULL, params := NULL, zero_division := NULL,
    confidence := NULL, interval_method := 'wilson',
    "by" := NULL, slices := NULL, date := NULL, every := '1d', timezone := 'UTC', rolling := NULL,
    weight := NULL, count := NULL, "where" := NULL, encoding := NULL, date_format := NULL
) AS TABLE
    WITH _cm_table AS (FROM _cm_read_matrix(
        source,
        _cm_segments("by", slices, date, every, timezone, rolling),
        _cm_predictions(y_true, y_pred, score, threshold),
        _cm_reading(weight, count, "where", encoding, date_format),
        labels, label, NULL, positive
    ))
    FROM _cm_binary_result(
        $$SELECT *, tp + fn AS support FROM _cm_table WHERE part <> 'cell'$$,
        _cm_segments("by", slices, date, every, timezone, rolling),
        _cm_columns(['label']) || _cm_count_columns(['support', 'tp', 'fp', 'fn', 'tn'], weight),
        metrics,
        _cm_settings(beta, params, zero_division, confidence, interval_method, false, weight),
        ['position ASC'],
        _of_classes := true
    );
COMMENT ON MACRO TABLE cm_class_metrics IS
    'Counts and metrics of each class against the rest: one row per group and class.';

-- In long form the examples are counted on the cell rows.
CREATE OR REPLACE TEMP MACRO _cm_overall_sql(_segments, _outputs, _example) AS _cm_finish_sql(
    _cm_evaluate_sql(
        $$FROM _cm_table WHERE part <> 'cell'$$,
        concat(
            CASE WHEN _example IS NOT NULL THEN E'20 cells\n' END,
            E'50 coalesce(sum(n), 0) AS n, coalesce(sum(n_missing), 0) AS n_missing\n',
            _outputs['steps']),
        _segments
    ),
    _segments, _cm_columns(['n', 'n_missing'], 'BIGINT') || _outputs['columns'], []::VARCHAR[]
);

-- The requests for the metrics asked for, or for the default that suits the form of the data.
CREATE OR REPLACE TEMP MACRO _cm_overall_choice(_asked, _label, _example) AS _cm_overall_requests([
    CASE
        WHEN _label IS NOT NULL AND _example IS NULL
            AND regexp_matches(
                _choice, '^((subset_)?accuracy|error_(rate|count)|zero_one_loss)$|_samples$')
        THEN _cm_fail(concat(
            '''', _choice, ''' is taken over examples. Name their id column with example.'))
        ELSE _choice
    END
    FOR _choice IN CASE
        WHEN _asked IS NOT NULL THEN _cm_list(_asked)
        WHEN _example IS NOT NULL THEN getvariable('_cm_default_multilabel_examples')
        WHEN _label IS NOT NULL THEN getvariable('_cm_default_multilabel')
        ELSE getvariable('_cm_default_overall')
    END
]);

CREATE OR REPLACE TEMP MACRO cm_overall_metrics(
    source, y_true := 'y_true', y_pred := 'y_pred',
    score := NULL, threshold := NULL, positive := NULL,
    labels := NULL, label := NULL, example := NULL, skip_undefined := false,
    metrics := NULL, beta := NULL, params := NULL, zero_division := NULL,
    confidence := NULL, interval_method := 'wilson',
    "by" := NULL, slices := NULL, date := NULL, every := '1d', timezone := 'UTC', rolling := NULL,
    weight := NULL, count := NULL, "where" := NULL, encoding := NULL, date_format := NULL
) AS TABLE
    WITH _cm_table AS (FROM _cm_read_matrix(
        source,
        _cm_segments("by", slices, date, every, timezone, rolling),
        _cm_predictions(y_true, y_pred, score, threshold),
        _cm_reading(weight, count, "where", encoding, date_format),
        labels, label, example, positive
    ))
    FROM query([
        _cm_overall_sql(_call['segments'], _call['outputs'], example)
        FOR _call IN _cm_with_outputs({
            'segments': _cm_segments("by", slices, date, every, timezone, rolling),
            'requests': _cm_overall_choice(metrics, label, example),
            'settings': _cm_settings(
                beta, params, zero_division, confidence, interval_method, skip_undefined, weight)
        })
    ][1]);
COMMENT ON MACRO TABLE cm_overall_metrics IS
    'Multiclass and multilabel metrics, such as kappa and f1_macro: one row per group.';

CREATE OR REPLACE TEMP MACRO cm_list_metrics() AS TABLE
    SELECT * EXCLUDE ("interval", scale, worst)
    FROM (SELECT unnest(getvariable('_cm_catalogue'), recursive := true));
COMMENT ON MACRO TABLE cm_list_metrics IS
    'Every metric, with its aliases, bounds, direction and help.';
