-- Columns with an item for each class -------------------------------------------------------------
-- Lists of scores, Spark ML vectors and indicator vectors. Where a macro has an overload for UUID,
-- that is for a column without a type.

-- A label as 0 or 1, or NULL if it is neither those nor a boolean.
CREATE OR REPLACE TEMP MACRO _cm_as_flag(_text) AS CASE
    WHEN regexp_full_match(lower(_text), '0(\.0)?|false') THEN 0
    WHEN regexp_full_match(lower(_text), '1(\.0)?|true') THEN 1
END;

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

-- The place of the positive label among 0 and 1, which `_labels` may put in another order.
CREATE OR REPLACE TEMP MACRO _cm_positive_place(_positive, _labels) AS list_position(
    coalesce([_cm_as_flag(_text) FOR _text IN _labels::VARCHAR[]], [0, 1]),
    coalesce(_cm_as_flag(coalesce(_positive::VARCHAR, '1')), -1)
);

-- From lists of two scores, for the labels 0 and 1, that of the positive label. If the highest
-- class `_decides`, it is 1 where that is the positive one, and else 0.
CREATE OR REPLACE TEMP MACRO _cm_score_of_pair(_scores, _column, _positive, _labels, _decides) AS [
    CASE
        WHEN len(_pair) <> 2 OR _pair IS NOT NULL AND _cm_positive_place(_positive, _labels) IS NULL
        THEN _cm_fail(_cm_say_score_list_needs_labels(_column, len(_pair)))
        WHEN _decides THEN (_cm_highest(_pair) = _cm_positive_place(_positive, _labels))::FLOAT
        ELSE _pair[_cm_positive_place(_positive, _labels)]
    END
    FOR _pair IN [_scores]
][1];

-- The score of the positive label, from a column of numbers or of such lists.
CREATE OR REPLACE TEMP MACRO _cm_positive_score
    (_value UUID, _column, _positive, _labels, _decides) AS _value,
    (_value FLOAT[], _column, _positive, _labels, _decides) AS
        _cm_score_of_pair(_cm_score_list(_value, _column), _column, _positive, _labels, _decides),
    (_value DOUBLE[], _column, _positive, _labels, _decides) AS
        _cm_score_of_pair(_cm_score_list(_value, _column), _column, _positive, _labels, _decides),
    (
        _value STRUCT("type" BIGINT, size BIGINT, indices BIGINT[], "values" DOUBLE[]),
        _column, _positive, _labels, _decides
    ) AS _cm_score_of_pair(_cm_score_list(_value, _column), _column, _positive, _labels, _decides),
    (_value, _column, _positive, _labels, _decides) AS _value;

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
