-- Where each positive stands ----------------------------------------------------------------------
-- Each class's scores are sorted alone, as a list, and then searched. That is several times faster
-- than a window over the rows.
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

-- What is kept of a row is its score, or {score, weight, weight_sq}. This gives the latter.
CREATE OR REPLACE TEMP MACRO _cm_with_weights
    (_kept FLOAT) AS {'score': _kept, 'weight': 1e0, 'weight_sq': 1e0},
    (_kept DOUBLE) AS {'score': _kept, 'weight': 1e0, 'weight_sq': 1e0},
    (_kept) AS _kept;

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

-- Scores are sorted in buckets, so that every thread has work. The buckets need only keep the
-- order.
CREATE OR REPLACE TEMP MACRO _cm_bucket(_score) AS
    floor(least(greatest(_score, -8), 8) * 32)::SMALLINT;

-- In: cells with a bucket. Out: for each place, a group's bucket, the weight of each class in the
-- group's higher buckets and in all of them.
CREATE OR REPLACE TEMP MACRO _cm_bucket_offsets(_cells) AS TABLE
    SELECT
        row(task, bucket) AS place,
        coalesce(sum(COLUMNS('^(.*tives.*)')) OVER higher, 0) AS "\1_before",
        sum(COLUMNS('^(.*tives.*)')) OVER (PARTITION BY task) AS "\1_size"
    FROM (
        SELECT
            row(*COLUMNS('^key_')) AS task, bucket,
            sum(CASE WHEN y_true THEN weight ELSE 0 END) AS positives,
            sum(CASE WHEN NOT y_true THEN weight ELSE 0 END) AS negatives,
            sum(CASE WHEN NOT y_true THEN weight_sq ELSE 0 END) AS negatives_sq
        FROM query_table(_cells)
        GROUP BY task, bucket
    )
    WINDOW higher AS (
        PARTITION BY task ORDER BY bucket DESC NULLS LAST
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    );

-- In: the keys, bucket, the sides `positives` and `negatives`, their offsets, and `kept` of the
-- positives.
-- Out: a row for each positive, with the columns that rank formulas read. DuckDB runs only the
-- sorts and searches whose columns are read.
CREATE OR REPLACE TEMP MACRO _cm_ranks(_sides) AS TABLE
    SELECT
        COLUMNS('^key_|_size$'),
        weight AS own_weight,
        weight_sq AS own_weight_sq,
        positives_before + _cm_first(positives['running'], positives_higher)
            AS positives_above,
        positives_before + _cm_first(positives['running'], positives_not_lower)
            AS positives_reached,
        negatives_before + _cm_first(negatives['running'], negatives_higher)
            AS negatives_above,
        negatives_before + _cm_first(negatives['running'], negatives_not_lower)
            AS negatives_reached,
        negatives_sq_before + _cm_first(negatives['running_sq'], negatives_higher)
            AS negatives_sq_above,
        negatives_sq_before + _cm_first(negatives['running_sq'], negatives_not_lower)
            AS negatives_sq_reached
    FROM (
        SELECT *,
            _cm_not_lower(positives, score, positives_higher) AS positives_not_lower,
            _cm_not_lower(negatives, score, negatives_higher) AS negatives_not_lower
        FROM (
            SELECT *,
                _cm_higher(positives, score) AS positives_higher,
                _cm_higher(negatives, score) AS negatives_higher
            FROM (
                SELECT *, unnest(_cm_with_weights(kept))
                FROM (SELECT * REPLACE (unnest(kept) AS kept) FROM query_table(_sides))
            )
        )
    );
