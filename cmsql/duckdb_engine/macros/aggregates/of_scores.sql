-- Aggregating rows, for single score metrics ------------------------------------------------------

-- What _cm_ranks gives for one positive, from one side of its group: {above, reached, size}.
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
    format(getvariable('_cm_not_probabilities'), _name)
);
