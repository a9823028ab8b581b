-- Columns with an item for each class -------------------------------------------------------------
-- Lists of scores, Spark ML vectors and indicator vectors. Where a macro has an overload for UUID,
-- that is for a column without a type.

-- A label as 0 or 1, or NULL if it is neither those nor a boolean.
CREATE OR REPLACE TEMP MACRO _cm_as_flag(_text) AS CASE
    WHEN regexp_full_match(lower(_text), '0(\.0)?|false') THEN 0
    WHEN regexp_full_match(lower(_text), '1(\.0)?|true') THEN 1
END;

-- Whether `_labels` are those of a call's scores, and not those of a binary task.
CREATE OR REPLACE TEMP MACRO _cm_names_classes
    (_absent UUID, _label) AS false,
    (_labels, _label) AS _label IS NULL AND NOT regexp_full_match(
        lower(_cm_join(_labels, chr(31))), '(([01](\.0)?|true|false)(\x1f|$))*');

CREATE OR REPLACE TEMP MACRO _cm_if_complete(_scores) AS
    CASE WHEN list_count(_scores) = len(_scores) AND NOT isnan(list_max(_scores)) THEN _scores END;

-- A list of floats, which is NULL if one of them is missing. A sparse vector has a size, and lists
-- only the places of the values that are not 0.
CREATE OR REPLACE TEMP MACRO _cm_score_list
    (_value UUID, _column) AS NULL::DOUBLE[],
    (_value FLOAT[], _column) AS _cm_if_complete(_value),
    (_value DOUBLE[], _column) AS _cm_if_complete(_value),
    (_value STRUCT("type" BIGINT, size BIGINT, indices BIGINT[], "values" DOUBLE[]), _column) AS
        _cm_if_complete(CASE WHEN _value['size'] IS NULL THEN _value['values'] ELSE [
            coalesce(_value['values'][list_position(_value['indices'], _place)], 0)
            FOR _place IN range(_value['size'])
        ] END),
    (_value, _column) AS CASE WHEN _value IS NOT NULL
        THEN _cm_fail(_cm_say_not_a_score_list(_column, typeof(_value))) END::DOUBLE[];

-- The place of the highest score. Of several, it is the first.
CREATE OR REPLACE TEMP MACRO _cm_highest(_scores) AS list_position(_scores, list_max(_scores));

CREATE OR REPLACE TEMP MACRO _cm_class_key(_text) AS
    coalesce(_cm_as_flag(_text)::VARCHAR, regexp_replace(_text, '\.0$', '')) COLLATE "binary";

-- The place of the positive label among the `_labels`, which are text, or else among 0 and 1.
CREATE OR REPLACE TEMP MACRO _cm_positive_place(_positive, _labels) AS coalesce(
    list_position(_labels::VARCHAR[], _positive::VARCHAR COLLATE "binary"),
    list_position(
        [_cm_class_key(_text) FOR _text IN coalesce(_labels::VARCHAR[], ['0', '1'])],
        _cm_class_key(coalesce(_positive::VARCHAR, '1')))
);

-- True, or an error unless lists of `_size` scores fit the `_labels` and the true label.
CREATE OR REPLACE TEMP MACRO _cm_scores_fit(_size, _column, _labels, _truth, _y_true) AS
_cm_unless(CASE
    WHEN typeof(_truth) LIKE '%]' THEN _cm_say_lists_are_not_binary(_y_true)
    WHEN _labels IS NULL THEN CASE
        WHEN _size <> 2 THEN _cm_say_score_list_needs_labels(_column, _size)
        WHEN _cm_flag_fault(_truth, _y_true) IS NOT NULL
        THEN _cm_say_score_list_of_other_labels(_y_true, _truth)
    END
    WHEN _size <> len(_labels::VARCHAR[])
    THEN _cm_say_score_list_length(_column, _size, len(_labels::VARCHAR[]))
    WHEN _truth IS NULL OR _cm_is_nan(_truth) THEN NULL
    WHEN TRY(cast_to_type(_labels, [_cm_exact(_truth)])) IS NULL
    THEN _cm_say_label_of_another_type('labels', _labels, typeof(_truth))
    WHEN NOT list_contains(TRY(cast_to_type(_labels, [_cm_exact(_truth)])), _cm_exact(_truth))
    THEN _cm_say_class_without_score(_y_true, _truth)
END);

-- From lists with a score for each class, that of the positive label. If the highest class
-- `_decides`, it is 1 where that is the positive one, and else 0.
CREATE OR REPLACE TEMP MACRO _cm_score_of_class(
    _scores, _column, _labels, _truth, _y_true, _positive, _decides
) AS [
    CASE
        WHEN _cm_positive_place(_positive, _labels) IS NULL THEN _cm_fail(CASE
            WHEN _labels IS NULL THEN _cm_say_positive_needs_labels(_positive)
            ELSE _cm_say_positive_has_no_score(_cm_join(_labels::VARCHAR[])) END)
        WHEN NOT _cm_scores_fit(len(_each), _column, _labels, _truth, _y_true) THEN NULL
        WHEN _decides THEN (_cm_highest(_each) = _cm_positive_place(_positive, _labels))::FLOAT
        ELSE _each[_cm_positive_place(_positive, _labels)]
    END
    FOR _each IN [_scores]
][1];

-- The score of the positive label, from a column of numbers or of such lists.
CREATE OR REPLACE TEMP MACRO _cm_positive_score
    (_value UUID, _column, _labels, _truth, _y_true, _positive, _decides) AS _value,
    (_value FLOAT[], _column, _labels, _truth, _y_true, _positive, _decides) AS _cm_score_of_class(
        _cm_score_list(_value, _column), _column, _labels, _truth, _y_true, _positive, _decides),
    (_value DOUBLE[], _column, _labels, _truth, _y_true, _positive, _decides) AS _cm_score_of_class(
        _cm_score_list(_value, _column), _column, _labels, _truth, _y_true, _positive, _decides),
    (
        _value STRUCT("type" BIGINT, size BIGINT, indices BIGINT[], "values" DOUBLE[]),
        _column, _labels, _truth, _y_true, _positive, _decides
    ) AS _cm_score_of_class(
        _cm_score_list(_value, _column), _column, _labels, _truth, _y_true, _positive, _decides),
    (_value, _column, _labels, _truth, _y_true, _positive, _decides) AS _value;

-- The class with the highest of such scores, in the type of the true label. Beside true labels that
-- are lists, `_value` is an indicator vector, and stays.
CREATE OR REPLACE TEMP MACRO _cm_top_class
    (_value, _scores, _column, _labels, _truth, _y_true, _absent UUID) AS _value,
    (_value, _scores, _column, _labels, _truth, _y_true, _has_one_class) AS [
        CASE WHEN _cm_scores_fit(len(_each), _column, _labels, _truth, _y_true) THEN TRY(
            cast_to_type(coalesce(_labels, ['0', '1']), [_cm_exact(_truth)]))[_cm_highest(_each)]
        END
        FOR _each IN [_scores]
    ][1];

-- The labels in a column of `models`. Lists of floats and Spark ML vectors give the highest class.
CREATE OR REPLACE TEMP MACRO _cm_model_label
    (_value UUID, _column, _labels, _truth, _y_true, _has_one_class) AS _value,
    (_value BIGINT[], _column, _labels, _truth, _y_true, _has_one_class) AS _value,
    (_value DOUBLE[], _column, _labels, _truth, _y_true, _has_one_class) AS _cm_top_class(
        _value, _cm_score_list(_value, _column), _column, _labels, _truth, _y_true, _has_one_class),
    (
        _value STRUCT("type" BIGINT, size BIGINT, indices BIGINT[], "values" DOUBLE[]),
        _column, _labels, _truth, _y_true, _has_one_class
    ) AS _cm_top_class(
        _value, _cm_score_list(_value, _column), _column, _labels, _truth, _y_true, _has_one_class),
    (_value, _column, _labels, _truth, _y_true, _has_one_class) AS _value;

CREATE OR REPLACE TEMP MACRO _cm_is_indicator(_items, _labels) AS
    len(_items) = len(_labels) AND list_count(_items) = len(_items)
    AND list_has_all([0, 1], _items);

CREATE OR REPLACE TEMP MACRO _cm_indicated(_items, _labels, _column) AS CASE
    WHEN _cm_is_indicator(_items, _labels) THEN list_where(_labels, _items::BOOLEAN[])
    WHEN _items IS NOT NULL THEN _cm_fail(_cm_say_not_an_indicator_vector(_column, len(_labels)))
END;

-- Under the labels 0 and 1 alone, a list could be either.
CREATE OR REPLACE TEMP MACRO _cm_indicated_or_set(_items, _labels) AS CASE
    WHEN _cm_is_indicator(_items, _labels) AND NOT list_has_all([0, 1], _labels)
    THEN list_where(_labels, _items::BOOLEAN[])
    ELSE _items
END;

-- Indicator vectors, with a 0 or a 1 for each of `_labels`, as lists of the labels that apply. If
-- the labels are whole numbers, any other list of numbers is a set of them already.
CREATE OR REPLACE TEMP MACRO _cm_flagged_labels
    (_items UUID, _labels, _column) AS _items,
    (_items BOOLEAN[], _labels, _column) AS _cm_indicated(_items::INTEGER[], _labels, _column),
    (_items DOUBLE[], _labels VARCHAR[], _column) AS _cm_indicated(_items, _labels, _column),
    (_items BIGINT[], _labels BIGINT[], _column) AS _cm_indicated_or_set(_items, _labels),
    (_items DOUBLE[], _labels BIGINT[], _column) AS _cm_indicated_or_set(_items, _labels),
    (_items, _labels, _column) AS _items;
