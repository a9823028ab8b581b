-- Metrics of counts, metrics of scores and missing_rate side by side in one result ----------------

-- Whether a call names a metric that the counts do not give.
CREATE OR REPLACE TEMP MACRO _cm_is_mixed(_call) AS
    list_has_any(_cm_score_names() || ['missing_rate'], _call['metrics']::VARCHAR[]);

-- The call for the counts, and that for the scores. `example` would make the scores' task
-- multiclass, so it is only for metrics that read each example's classes together.
CREATE OR REPLACE TEMP MACRO _cm_halves(_call, _names, _of_scores, _keeps_positive) AS {
    'counts': struct_update(_call,
        metrics := list_filter(
            _names, lambda _name: NOT list_contains(_of_scores || ['missing_rate'], _name)),
        score := CASE WHEN len(_of_scores) = 0 OR _call['y_pred'] IS NULL THEN _call['score'] END,
        positive := CASE WHEN len(_of_scores) = 0 OR _keeps_positive THEN _call['positive'] END),
    'scores': struct_update(_call,
        metrics := _of_scores,
        score := coalesce(_call['score'], ['score']),
        y_pred := NULL,
        threshold := NULL,
        example := CASE WHEN NOT list_bool_and([
            regexp_matches(_name, '_(macro|micro|weighted)$') FOR _name IN _of_scores
        ]) THEN _call['example'] END)
};

-- n and n_missing are those of the kind that lacks more.
CREATE OR REPLACE TEMP MACRO _cm_side_by_side_sql(_table_macro, _calls, _keys, _columns) AS
_cm_fill($$
    SELECT {columns}
    FROM (SELECT * {counts}) AS _cm_of_counts {scores},
        LATERAL (
            SELECT *, _cm_missing_rate(_cm_worse.n, _cm_worse.n_missing) AS missing_rate,
                NULL::DOUBLE AS missing_rate_low, NULL::DOUBLE AS missing_rate_high
            FROM (
                SELECT _cm_of_counts.n - {more} AS n, _cm_of_counts.n_missing + {more} AS n_missing
            ) AS _cm_worse
        ) AS _cm_sizes
    {order}$$, {
    'more': CASE WHEN len(_calls['scores']['metrics']) = 0 THEN '0' ELSE
        'least(greatest(_cm_of_scores.n_missing - _cm_of_counts.n_missing, 0), _cm_of_counts.n)' END,
    'counts': _cm_call_sql(_table_macro, _calls['counts']),
    'columns': CASE WHEN _cm_are_distinct(_keys || _columns) THEN _cm_join([
        CASE
            WHEN _column_at <= len(_keys) THEN '_cm_of_counts.'
            WHEN regexp_full_match(_column, 'n|n_missing|missing_rate.*') THEN '_cm_sizes.'
            WHEN list_contains(_cm_score_names(), regexp_replace(_column, '_(low|high)$', ''))
            THEN '_cm_of_scores.'
            ELSE '_cm_of_counts.'
        END || _cm_name(_column)
        FOR _column, _column_at IN _keys || _columns
    ]) END,
    'scores': CASE WHEN len(_calls['scores']['metrics']) > 0 THEN concat(
        'LEFT JOIN (', _cm_call_sql('_cm_score_metrics', _calls['scores']),
        ') AS _cm_of_scores ON true',
        _cm_each(' AND _cm_of_counts."{text}" IS NOT DISTINCT FROM _cm_of_scores."{text}"', _keys)
    ) END,
    'order': 'ORDER BY '
        || nullif(rtrim(_cm_each('_cm_of_counts."{text}" ASC NULLS LAST, ', _keys), ', '), '')
});

-- The result of `_table_macro`, whose columns before the metrics are the keys and `_leading`, with
-- the metrics that it does not know in their places. `_everything` is what 'all' stands for.
CREATE OR REPLACE TEMP MACRO _cm_mixed(_table_macro, _call, _leading, _everything, _keeps_positive)
AS TABLE FROM query(
    list_transform([_cm_chosen(_call['metrics'], _everything)], lambda _names: {
        'names': _names,
        'of_scores': [_name FOR _name IN _names IF list_contains(_cm_score_names(), _name)],
        'call': _call
    }).list_transform(lambda _asked: {
        'calls': _cm_halves(_asked['call'], _asked['names'], _asked['of_scores'], _keeps_positive),
        'keys': _cm_key_names(_asked['call']),
        'columns': _leading || flatten([
            [_name] || CASE WHEN _call['confidence'] IS NOT NULL
                THEN [_name || '_low', _name || '_high'] ELSE [] END
            FOR _name IN _asked['names'] IF NOT list_contains(_leading, _name)
        ])
    }).list_transform(lambda _plan:
        _cm_side_by_side_sql(_table_macro, _plan['calls'], _plan['keys'], _plan['columns'])
    )[1]
);
