-- A score for each class: in several columns, or in one column of lists or vectors ----------------

-- Whether `score` is several columns, or one whose labels are not those of a binary task.
CREATE OR REPLACE TEMP MACRO _cm_has_class_scores
    (_absent UUID, _labels, _label) AS false,
    (_score, _labels, _label) AS len(_score) > 1 OR _cm_names_classes(_labels, _label);

-- Whether a call reads every class's score. Of a list, `positive` picks one.
CREATE OR REPLACE TEMP MACRO _cm_is_per_class(_call) AS
    coalesce(len(_call['score']::VARCHAR[]) > 1, false)
    OR (_call['score'] IS NOT NULL OR _call['models'] IS NOT NULL) AND _call['positive'] IS NULL
        AND _cm_names_classes(_call['labels'], NULL);

-- The whole number or boolean that a column's name ends in, or ''.
CREATE OR REPLACE TEMP MACRO _cm_number_in_name(_column) AS
    ltrim(regexp_extract(lower(_column), _cm_number_in_name_pattern(), 1), '_');

CREATE OR REPLACE TEMP MACRO _cm_names_class(_column, _label) AS
    _cm_number_in_name(_column) = lower(_label) OR ends_with(
        regexp_replace('_' || lower(_column), '[^\pL\pN]', '_', 'g'),
        regexp_replace('_' || lower(_label), '[^\pL\pN]', '_', 'g'));

-- The classes of score columns, as text: the labels, else their names or the numbers that those
-- end in, else 0, 1, 2 and so on.
CREATE OR REPLACE TEMP MACRO _cm_classes_of(_columns, _labels, _are_text) AS CASE
    WHEN _labels IS NOT NULL THEN _labels
    WHEN _are_text THEN _columns
    WHEN list_unique([nullif(_cm_number_in_name(_c), '') FOR _c IN _columns]) = len(_columns)
    THEN [_cm_number_in_name(_c) FOR _c IN _columns]
    ELSE range(len(_columns))::VARCHAR[]
END;

CREATE OR REPLACE TEMP MACRO _cm_score_columns_fault(_columns, _labels) AS CASE
    WHEN len(_columns) < 2 OR len(_labels) <> len(_columns)
    THEN _cm_say_scores_and_labels_differ(len(_columns), coalesce(len(_labels), len(_columns)))
    WHEN NOT list_bool_and([_cm_names_class(_c, _labels[_at]) FOR _c, _at IN _columns])
        AND list_bool_and([
            list_bool_or([_cm_names_class(_c, _l) FOR _c IN _columns]) FOR _l IN _labels
        ])
    THEN _cm_say_scores_in_other_order(_cm_join(_columns), _cm_join(_labels))
END;

-- The inputs of _cm_scan for a call's scores.
CREATE OR REPLACE TEMP MACRO _cm_class_inputs(_call) AS CASE
    WHEN len(_call['score']::VARCHAR[]) = 1 THEN [_cm_input('scores', 'scores', _call['score'][1])]
    ELSE [
        _cm_input('score_' || _at, 'number', _column) FOR _column, _at IN _call['score']::VARCHAR[]
    ]
END;

-- In: rows with y_true and those inputs. Out: the same with `scores` and the names of its classes.
CREATE OR REPLACE TEMP MACRO _cm_score_lists
    (_rows, _absent UUID, _call) AS TABLE (
        SELECT *, _call['labels']::VARCHAR[] AS class_names FROM query_table(_rows)
    ),
    (_rows, _are_columns, _call) AS TABLE (
        SELECT * EXCLUDE (_listed), _cm_if_complete(_listed) AS scores, _cm_classes_of(
            _call['score'], _call['labels']::VARCHAR[], typeof(y_true) = 'VARCHAR') AS class_names
        FROM (
            SELECT *, list_value(*COLUMNS('^score_\d+$')) AS _listed
            FROM _cm_refusing(
                _rows, _cm_score_columns_fault(_call['score'], _call['labels']::VARCHAR[]))
        )
    );

-- In: such rows. Out: the same with the lists `scores` and `classes`. The scores are NULL if one is
-- missing. If lists come without labels, their places are the labels.
CREATE OR REPLACE TEMP MACRO _cm_class_scores(_rows, _call) AS TABLE
    SELECT * EXCLUDE (class_names)
    FROM (
        SELECT *, CASE
            WHEN class_names IS NULL THEN TRY(cast_to_type(range(len(scores)), [y_true]))
            ELSE TRY(cast_to_type(class_names, [y_true]))
        END AS classes
        FROM _cm_score_lists(_rows, _cm_when(len(_call['score']) <> 1), _call)
    )
    WHERE _cm_unless(CASE
        WHEN typeof(y_true) LIKE '%]' THEN _cm_say_lists_are_not_binary(_call['y_true'])
        WHEN class_names IS NOT NULL AND classes IS NULL
        THEN _cm_say_label_of_another_type('labels', class_names, typeof(y_true))
        WHEN class_names IS NULL AND typeof(y_true) = 'VARCHAR' AND scores IS NOT NULL
        THEN _cm_say_score_list_needs_labels(_call['score'][1], len(scores))
        WHEN len(scores) <> len(classes)
        THEN _cm_say_score_list_length(_call['score'][1], len(scores), len(classes))
        WHEN NOT list_contains(classes, y_true)
        THEN _cm_say_class_without_score(_call['y_true'], y_true)
    END);
