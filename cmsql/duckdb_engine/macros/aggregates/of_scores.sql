-- Reading a row, for single score metrics ---------------------------------------------------------

CREATE OR REPLACE TEMP MACRO _cm_is_plain_truth(_true, _positive) AS
    _positive IS NULL AND regexp_matches(typeof(_true), '^(BOOLEAN|U?\w*INT(EGER)?)$')
    AND TRY_CAST(_true AS TINYINT) BETWEEN 0 AND 1;

-- Whether a row is a positive, once its label is checked. It stands inside an aggregate. The first
-- case only spares the usual labels the cost of the others.
CREATE OR REPLACE TEMP MACRO _cm_checked_truth(_true, _positive) AS CASE
    WHEN _cm_is_plain_truth(_true, _positive) THEN TRY_CAST(_true AS BOOLEAN)
    WHEN _cm_is_quoted(_true) THEN _cm_refuse_quoted()
    WHEN _cm_unless(coalesce(
        _cm_fraction_fault(CASE WHEN NOT _cm_is_nan(_true) THEN _true END, alias(_true)),
        _cm_binary_fault(_true, _positive, alias(_true)),
        CASE WHEN _cm_kind(typeof(_true)) = 'text' AND NOT _cm_is_positive(_true, _positive)
            AND _cm_loosely(_true::VARCHAR) = _cm_loosely(_positive::VARCHAR)
        THEN _cm_say_almost_a_label('positive', _positive, _true) END
    ))
    THEN _cm_is_positive(_true, _positive)
END;

CREATE OR REPLACE TEMP MACRO _cm_one_score_fault(_score, _positive, _labels, _name) AS CASE
    WHEN NOT regexp_matches(typeof(_score), '^STRUCT|\]$')
    THEN _cm_say_labels_without_score_list('score')
    WHEN _positive IS NULL AND _cm_names_classes(_labels, NULL)
    THEN _cm_say_one_class_of_several(_name)
END;

CREATE OR REPLACE TEMP MACRO _cm_unless_nan(_score) AS
    CASE WHEN NOT _cm_float_is_nan(_score) THEN _score END;

-- The positive label's score, from a number or from a list with one for each class. The first
-- two overloads only spare plain numbers the time to bind the others.
CREATE OR REPLACE TEMP MACRO _cm_one_score
    (_score FLOAT, _true, _positive, _labels UUID, _name) AS _cm_unless_nan(_score),
    (_score DOUBLE, _true, _positive, _labels UUID, _name) AS _cm_unless_nan(_score),
    (_score, _true, _positive, _labels UUID, _name) AS _cm_once_typed(_score, _cm_number(
        _cm_positive_score(_score, 'score', NULL, _true, 'y_true', _positive, false), 'score')),
    (_score, _true, _positive, _labels, _name) AS CASE
        WHEN _cm_unless(_cm_one_score_fault(_score, _positive, _labels, _name)) THEN _cm_number(
            _cm_positive_score(_score, 'score', _labels, _true, 'y_true', _positive, false), 'score')
    END;
