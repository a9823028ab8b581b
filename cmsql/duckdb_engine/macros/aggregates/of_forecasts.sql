-- Summing rows, for single metrics of probabilities -----------------------------------------------

-- Whether a row is complete, once it is checked. The first case spares the usual rows the others.
CREATE OR REPLACE TEMP MACRO _cm_is_forecast(_true, _score, _positive, _name) AS CASE
    WHEN _cm_is_plain_truth(_true, _positive) AND _score BETWEEN 0 AND 1 THEN true
    WHEN _cm_checked_truth(_true, _positive) IS NULL OR _score IS NULL THEN false
    ELSE _cm_unless(CASE WHEN NOT _cm_is_within_0_and_1(_score::DOUBLE)
        THEN _cm_say_not_probabilities(_name) END)
END;

-- The place of a label among `_labels`. Without those, the labels are 0, 1, 2 and so on.
CREATE OR REPLACE TEMP MACRO _cm_place_of
    (_true, _labels UUID) AS CASE WHEN TRY_CAST(_true AS UINTEGER) = TRY_CAST(_true AS DOUBLE)
        THEN TRY_CAST(_true AS UINTEGER)::BIGINT + 1 END,
    (_true, _labels) AS _cm_once_typed(_true,
        list_position(TRY(cast_to_type(_labels, [_cm_exact(_true)])), _cm_exact(_true)));

-- The same as _cm_is_forecast, for a row with `_size` scores. DuckDB works out no constant within a
-- lambda beforehand, so this must not stand in one.
CREATE OR REPLACE TEMP MACRO _cm_is_class_forecast(_true, _size, _labels) AS CASE
    WHEN _cm_is_quoted(_true) THEN _cm_refuse_quoted()
    WHEN NOT _cm_unless(CASE
        WHEN _labels IS NULL AND _cm_kind(typeof(_true)) = 'text'
        THEN CASE WHEN _size IS NOT NULL THEN _cm_say_score_list_needs_labels('score', _size) END
        WHEN list_unique(_cm_list(_labels)) < len(_cm_list(_labels))
        THEN _cm_say_labels_repeated(_labels)
    END) THEN false
    WHEN CASE WHEN _labels IS NULL THEN _cm_place_of(_true, _labels) <= _size
        ELSE _cm_place_of(_true, _labels) > 0 AND len(_cm_list(_labels)) = _size END
    THEN true
    WHEN _size IS NULL THEN false
    WHEN _labels IS NOT NULL THEN NOT _cm_scores_fit(_size, 'score', _labels, _true, 'y_true')
    ELSE NOT _cm_unless(CASE WHEN _true IS NOT NULL AND NOT _cm_is_nan(_true)
        THEN _cm_say_class_without_score('y_true', _true) END)
END;

CREATE OR REPLACE TEMP MACRO _cm_calibration_band(_score, _bins) AS
    _cm_band(_score, _cm_whole_number('calibration_bins', _bins, 100000)::DOUBLE)::INTEGER;

CREATE OR REPLACE TEMP MACRO _cm_summand(_is_known, _label, _value, _weight) AS
    CASE WHEN _is_known THEN {'label': _label, 'size': _weight, 'summed': _weight * _value} END;

-- In: summands. Out: the same, added up to one for each label.
CREATE OR REPLACE TEMP MACRO _cm_sums_by_label(_rows) AS [
    {
        'label': _rows[_places[1]]['label'],
        'size': list_sum([_rows[_place]['size'] FOR _place IN _places]),
        'summed': list_sum([_rows[_place]['summed'] FOR _place IN _places])
    }
    FOR _places IN _cm_places_by_item([_row['label'] FOR _row IN _rows])
    IF _rows[_places[1]] IS NOT NULL
];

-- Out: {size, support, summed}. `_rows` lists the summands, as over.sql describes, with `_actual`
-- for their label.
CREATE OR REPLACE TEMP MACRO _cm_totals(_rows, _is_known, _actual, _value, _weight) AS
    _cm_window_or_group(
        _rows,
        [{
            'size': list_sum([_row['size'] FOR _row IN _all]),
            'support': list_sum([_row['size'] * _row['label']::INTEGER FOR _row IN _all]),
            'summed': list_sum([_row['summed'] FOR _row IN _all])
        } FOR _all IN [_rows]][1],
        {
            'size': sum(CASE WHEN _is_known THEN _weight END),
            'support': sum(CASE WHEN _actual THEN CASE WHEN _is_known THEN _weight END END),
            'summed': sum(CASE WHEN _is_known THEN _weight * _value END)
        });

-- In: summands of logits, whose label is odd for a positive. Out: {fitted_slope, fitted_shift}.
CREATE OR REPLACE TEMP MACRO _cm_fit_of(_rows) AS [
    CASE WHEN _fit['gain'] <= _cm_fit_tolerance()
        THEN {'fitted_slope': _fit['slope'], 'fitted_shift': _fit['shift']} END
    FOR _fit IN [
        list_reduce(
            list_resize([_cm_first_fit(_bins)], _cm_max_rounds()),
            lambda _last, _round: CASE WHEN _last['gain'] > _cm_fit_tolerance()
                THEN _cm_next_fit(_bins, _last['intercept'], _last['slope'], _last['shift'])
                ELSE _last END)
        FOR _bins IN [[
            {
                'actual': (_bin['label'] & 1)::DOUBLE, 'weight': _bin['size'],
                'logit': _bin['summed'] / _bin['size']
            }
            FOR _bin IN _cm_sums_by_label(_rows)
        ]]
    ]
][1];

-- Whether a label, a score or a list of either is missing.
CREATE OR REPLACE TEMP MACRO _cm_lacks
    (_value UUID) AS _value IS NULL,
    (_value BIGINT[]) AS _value IS NULL,
    (_value DOUBLE[]) AS _cm_score_list(_value, NULL) IS NULL,
    (_value STRUCT("type" BIGINT, size BIGINT, indices BIGINT[], "values" DOUBLE[])) AS
        _cm_score_list(_value, NULL) IS NULL,
    (_value) AS _value IS NULL OR _cm_is_nan(_value);

CREATE OR REPLACE TEMP MACRO _cm_is_incomplete(_true, _predicted) AS CASE
    WHEN _cm_is_quoted(_true) OR _cm_is_quoted(_predicted) THEN _cm_refuse_quoted()
    ELSE _cm_once_typed(_true, _cm_lacks(_true)) OR _cm_lacks(_predicted)
END;
