-- Sorting rows, for single metrics of order -------------------------------------------------------
-- An aggregate cannot use a window, so each class's scores are sorted as a list, and then searched.
-- A list_reduce here starts from its list's first item. Given an initial value, DuckDB 1.5 reads
-- the wrong row's columns when the lists differ in length.

-- In: a group's rows, each {actual, score}, and maybe a weight. Out: those of one class.
CREATE OR REPLACE TEMP MACRO _cm_rows_of_class(_rows, _actual) AS
    list_filter(_rows, lambda _row: _row['actual'] = _actual AND _row['score'] IS NOT NULL);

-- A side is one class by descending score. If it has weights, `running` sums them 16 at a time.
CREATE OR REPLACE TEMP MACRO _cm_plain_side(_rows, _actual) AS {
    'scores': list_sort([_row['score'] FOR _row IN _cm_rows_of_class(_rows, _actual)], 'DESC'),
    'weights': NULL::DOUBLE[], 'running': NULL::DOUBLE[]
};

CREATE OR REPLACE TEMP MACRO _cm_weighted_side(_rows, _actual) AS [{
    'scores': [_row['score'] FOR _row IN _ordered],
    'weights': [_row['weight'] FOR _row IN _ordered],
    'running': _cm_running_sums([
        list_sum([_ordered[_at]['weight'] FOR _at IN range(_start, _start + 16)])
        FOR _start IN generate_series(1, len(_ordered), 16)
    ])
} FOR _ordered IN [
    list_select(_kept, list_grade_up([_row['score'] FOR _row IN _kept], 'DESC'))
    FOR _kept IN [list_filter(_cm_rows_of_class(_rows, _actual), lambda _row: _row['weight'] > 0)]
]][1];

-- In: a search, which is a count to start from and the `_cm_strides` that may be added to it.
-- Out: how many of a side's scores are higher than `_score`, found a bit at a time.
CREATE OR REPLACE TEMP MACRO _cm_higher(_side, _search, _score) AS list_reduce(
    _search,
    lambda _found, _stride: CASE WHEN _side['scores'][_found + _stride] > _score
        THEN _found + _stride ELSE _found END
);

CREATE OR REPLACE TEMP MACRO _cm_not_lower(_side, _search, _score) AS list_reduce(
    _search,
    lambda _found, _stride: CASE WHEN _side['scores'][_found + _stride] >= _score
        THEN _found + _stride ELSE _found END
);

-- For every 32 of the descending `_scores`, a search of the part of a side that they lie in.
CREATE OR REPLACE TEMP MACRO _cm_searches(_side, _scores) AS [
    CASE WHEN len(_scores) <= 32 THEN [_whole] ELSE [
        [_ends[1]] || _cm_strides(_ends[2] - _ends[1])
        FOR _ends IN [
            [
                _cm_higher(_side, _whole, _scores[_first]),
                _cm_not_lower(_side, _whole, coalesce(_scores[_first + 31], _scores[-1]))
            ]
            FOR _first IN generate_series(1, len(_scores), 32)
        ]
    ] END
    FOR _whole IN [[0] || _cm_strides(len(_side['scores']))]
][1];

-- What a side's first `_count` examples weigh.
CREATE OR REPLACE TEMP MACRO _cm_first(_side, _count) AS CASE
    WHEN _side['weights'] IS NULL THEN coalesce(_count, 0)::DOUBLE
    ELSE _side['running'][(_count >> 4) + 1] + coalesce(
        list_sum(list_select(_side['weights'], generate_series((_count & ~15) + 1, _count))), 0)
END;

CREATE OR REPLACE TEMP MACRO _cm_side_size(_side) AS _cm_first(_side, len(_side['scores']));

-- Where the positive `_at` a place stands in one side of its group: {above, reached}.
-- Only a tie needs a second search.
CREATE OR REPLACE TEMP MACRO _cm_standing(_side, _searches, _score, _at) AS [{
    'above': _cm_first(_side, _count),
    'reached': _cm_first(_side, CASE WHEN _side['scores'][_count + 1] = _score
        THEN _cm_not_lower(_side, _searches[(_at + 31) >> 5], _score) ELSE _count END)
} FOR _count IN [_cm_higher(_side, _searches[(_at + 31) >> 5], _score)]][1];

CREATE OR REPLACE TEMP MACRO _cm_plain_sides(_rows) AS {
    'positives': _cm_plain_side(_rows, true), 'negatives': _cm_plain_side(_rows, false)
};

CREATE OR REPLACE TEMP MACRO _cm_weighted_sides(_rows) AS {
    'positives': _cm_weighted_side(_rows, true), 'negatives': _cm_weighted_side(_rows, false)
};
