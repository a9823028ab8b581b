-- Aggregating rows, for single score metrics ------------------------------------------------------
-- An aggregate cannot use a window, so each class's scores are sorted as a list, and then searched.
-- A list_reduce here starts from its list's first item. Given an initial value, DuckDB 1.5 reads
-- the wrong row's columns when the lists differ in length.

-- The powers of two, descending, that add up to any position in a list.
CREATE OR REPLACE TEMP MACRO _cm_strides(_items) AS
    [1::BIGINT << _bit FOR _bit IN range(length(bin(len(_items))) - 1, -1, -1)];

-- Running sums, from a leading 0. Lists have no such function, so each pass adds a shifted copy.
CREATE OR REPLACE TEMP MACRO _cm_running_sums(_values) AS list_prepend(0, list_reduce(
    [_values] || [[_stride::DOUBLE] FOR _stride IN _cm_strides(_values)],
    lambda _sums, _shift: [
        _pair[1] + coalesce(_pair[2], 0)
        FOR _pair IN list_zip(_sums, list_resize([]::DOUBLE[], _shift[1]::BIGINT) || _sums, true)
    ]
));

-- A side is one class by descending score, with the running sums of its weights if it has any.
CREATE OR REPLACE TEMP MACRO _cm_plain_side(_scores) AS {
    'scores': list_sort(_scores, 'DESC'), 'strides': [0] || _cm_strides(_scores),
    'weights': NULL::DOUBLE[], 'running': NULL::DOUBLE[], 'running_sq': NULL::DOUBLE[]
};

CREATE OR REPLACE TEMP MACRO _cm_weighted_side(_kept) AS [{
    'scores': [_row['score'] FOR _row IN _ordered], 'strides': [0] || _cm_strides(_ordered),
    'weights': [_row['weight'] FOR _row IN _ordered],
    'running': _cm_running_sums([_row['weight'] FOR _row IN _ordered]),
    'running_sq': _cm_running_sums([_row['weight_sq'] FOR _row IN _ordered])
} FOR _ordered IN [list_sort(_kept, 'DESC')]][1];

-- How many of a side's scores are higher than `_score`: a binary search, a bit at a time.
CREATE OR REPLACE TEMP MACRO _cm_higher(_side, _score) AS list_reduce(
    _side['strides'],
    lambda _found, _stride: CASE WHEN _side['scores'][_found | _stride] > _score
        THEN _found | _stride ELSE _found END
);

-- How many are at least as high. Only a tie needs a second search.
CREATE OR REPLACE TEMP MACRO _cm_not_lower(_side, _score, _higher) AS CASE
    WHEN _side['scores'][_higher + 1] = _score THEN list_reduce(
        _side['strides'],
        lambda _found, _stride: CASE WHEN _side['scores'][_found | _stride] >= _score
            THEN _found | _stride ELSE _found END)
    ELSE _higher
END;

-- What a side's first `_count` examples weigh.
CREATE OR REPLACE TEMP MACRO _cm_first(_running, _count) AS
    coalesce(_running[_count + 1], _count, 0);

-- Where one positive stands in one side of its group: {above, reached, size}.
CREATE OR REPLACE TEMP MACRO _cm_standing(_side, _score) AS [{
    'above': _cm_first(_side['running'], _count),
    'reached': _cm_first(_side['running'], _cm_not_lower(_side, _score, _count)),
    'size': _cm_first(_side['running'], len(_side['scores']))
} FOR _count IN [_cm_higher(_side, _score)]][1];

-- Aggregate rows to a list of what is `_kept` of the positives, and one of the negatives.
CREATE OR REPLACE TEMP MACRO _cm_both_classes(_true, _positive, _kept, _counts) AS CASE
    WHEN _cm_unless(_cm_column_fault(_true, _positive)) THEN [
        list(_kept) FILTER (_counts AND _cm_is_positive(_true, _positive)),
        list(_kept) FILTER (_counts AND NOT _cm_is_positive(_true, _positive))
    ]
END;

CREATE OR REPLACE TEMP MACRO _cm_sides
    (_true, _positive, _score) AS [
        _cm_plain_side(_class)
        FOR _class IN _cm_both_classes(_true, _positive, _score, _score IS NOT NULL)
    ],
    (_true, _positive, _score, _weight) AS [
        _cm_weighted_side(_class) FOR _class IN _cm_both_classes(
            _true, _positive, {'score': _score, 'weight': _weight, 'weight_sq': 0e0},
            _score IS NOT NULL AND _weight > 0)
    ];

-- The weighted mean of `_value`, which is NULL where a score is no probability.
CREATE OR REPLACE TEMP MACRO _cm_checked_mean(_value, _size, _label_fault, _fault) AS CASE
    WHEN _cm_unless(coalesce(
        _label_fault, CASE WHEN bool_or(_value IS NULL AND _size > 0) THEN _fault END))
    THEN sum(_size * _value) / nullif(sum(_size), 0)
END;

CREATE OR REPLACE TEMP MACRO _cm_mean_over_rows(
    _true, _positive, _score, _weight, _value, _name
) AS _cm_checked_mean(
    _value,
    CASE WHEN _cm_is_positive(_true, _positive) IS NOT NULL AND _score IS NOT NULL
        THEN _weight END,
    _cm_column_fault(_true, _positive),
    _cm_say_not_probabilities(_name)
);
