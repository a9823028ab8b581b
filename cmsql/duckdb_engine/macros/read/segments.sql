-- Groups, slices and rolling windows --------------------------------------------------------------
-- The keys are the fields of the struct `key`, so that no name of the user's can meet one of ours.
-- Its field _cm_all keeps it from being empty. To group by, they are the columns "key <name>".

CREATE OR REPLACE TEMP MACRO _cm_slice_title(_set) AS
    CASE WHEN len(_set) = 0 THEN 'overall' ELSE _cm_join(_set) END;

-- The sets of columns that differ in more than their order.
CREATE OR REPLACE TEMP MACRO _cm_distinct_sets(_sets) AS [
    _cm_distinct(_set) FOR _set, _set_at IN _sets
    IF list_position(
        [list_sort(list_distinct(_other_set)) FOR _other_set IN _sets],
        list_sort(list_distinct(_set))
    ) = _set_at
];

-- SQL for the option `slices` as such sets, or NULL. A flat list is the total and each name alone.
CREATE OR REPLACE TEMP MACRO _cm_sets_sql
    (_absent UUID) AS 'NULL',
    (_slices) AS list_transform(
        [CASE
            WHEN typeof(_slices) LIKE '%][]' THEN TRY_CAST(_slices AS VARCHAR[][])
            ELSE list_concat([[]::VARCHAR[]], [[_alone] FOR _alone IN _cm_list(_slices)])
        END],
        lambda _listed: _cm_distinct_sets(_listed)
    ).list_transform(lambda _unique: CASE
        WHEN _slices IS NULL OR _slices::VARCHAR = '[]' THEN 'NULL'
        WHEN len(_unique) > 256
        THEN _cm_fail(_cm_say_too_many_slices(len(_unique), 256))
        WHEN list_unique([_cm_slice_title(_titled) FOR _titled IN _unique]) < len(_unique)
        THEN _cm_fail(_cm_say_same_slice_title(
            list_aggregate([_cm_slice_title(_titled) FOR _titled IN _unique], 'mode')))
        ELSE _cm_literal(_unique) || '::VARCHAR[][]'
    END)[1];

CREATE OR REPLACE TEMP MACRO _cm_sliced_columns
    (_absent UUID) AS NULL::VARCHAR[],
    (_sets) AS _cm_distinct(flatten(_sets));

-- The names of a result's keys. Rows have no slice's title yet.
CREATE OR REPLACE TEMP MACRO _cm_key_names(_call, _titled := true) AS list_concat(
    _call['by']::VARCHAR[],
    CASE WHEN _call['models'] IS NOT NULL AND _call['baseline'] IS NULL THEN ['model'] END,
    CASE WHEN _titled AND _call['slices'] IS NOT NULL THEN ['slice'] END,
    _cm_sliced_columns(_call['slices']),
    CASE WHEN _call['date'] IS NOT NULL THEN ['period'] ELSE [] END
);

-- True, or an error if a result cannot have columns of these names. DuckDB ignores their case.
CREATE OR REPLACE TEMP MACRO _cm_are_distinct(_names) AS [_cm_unless(CASE
    WHEN list_unique(_both[2]) < list_count(_both[2]) THEN _cm_say_key_twice(
        _both[1][list_position(_both[2], list_aggregate(_both[2], 'mode'))], _cm_join(_both[1]))
END) FOR _both IN [[_given, [lower(_name) FOR _name IN _given]] FOR _given IN [_names]]][1];

-- A window ends in each period in which its group has rows. Groups that are compared, those of the
-- first key, have the same windows. Rows without a period stay as they are.
-- DuckDB sums a frame from a tree of partial sums: the cost hardly grows with the window, and
-- nothing is subtracted, which would leave rounding behind.
-- A cell's sums change only where one of its rows enters the window or leaves it. They are taken
-- there, and repeated for the windows up to the next change, which are numbered by `_place`.
CREATE OR REPLACE TEMP MACRO _cm_by_window_sql
    (_absent UUID, _job, _query) AS _query,
    (_rolling, _job, _query) AS _cm_fill(CASE WHEN NOT _job['rolls'] THEN '{query}' ELSE $$
        WITH _cm_periods AS MATERIALIZED (
            SELECT *, coalesce(_cm_period_number("key period", {every}), 1::BIGINT << 62) AS _step,
                row({listed} 0) AS _listed
            FROM ({query})
        ), _cm_ends AS MATERIALIZED (
            SELECT *, row_number() OVER (ORDER BY _listed ASC, _step ASC) AS _place,
                count(*) OVER (PARTITION BY _listed ORDER BY _step ASC
                    RANGE BETWEEN CURRENT ROW AND {rolling} - 1 FOLLOWING) AS _windows
            FROM (SELECT DISTINCT _listed, "key period", _step FROM _cm_periods)
        ), _cm_entries AS (
            FROM _cm_periods JOIN _cm_ends USING (_listed, _step)
        ), _cm_changes AS (
            SELECT {series} _step, _place, {sums}
            FROM (
                FROM _cm_entries
                UNION ALL BY NAME
                SELECT {series} _step + {rolling} AS _step, _place + _windows AS _place
                FROM _cm_entries
            )
            GROUP BY ALL
        ), _cm_stretches AS MATERIALIZED (
            SELECT {series} _place, lead(_place) OVER _window AS _next, {windows}
            FROM _cm_changes
            WINDOW _window AS (PARTITION BY {series} NULL::INTEGER ORDER BY _step ASC
                RANGE BETWEEN {rolling} - 1 PRECEDING AND CURRENT ROW)
            QUALIFY sum(n) OVER _window > 0
        )
        SELECT * EXCLUDE (_place, _next),
            (SELECT list("key period" ORDER BY _place ASC) FROM _cm_ends)[_place] AS "key period"
        FROM (
            SELECT * REPLACE (unnest(range(_place, _next)) AS _place) FROM _cm_stretches
            WHERE (
                SELECT _cm_unless(CASE WHEN max(_repeats) > 5e7
                    THEN _cm_say_too_many_windows(50000000) END)
                FROM (SELECT {apart} sum(_next - _place - 1) AS _repeats
                    FROM _cm_stretches GROUP BY ALL)
            )
        )$$ END, {
        'query': _query,
        'every': _cm_literal(_job['every']),
        'listed': _cm_each('"key {text}", ', _job['keys'][1 + _job['compared']::INTEGER:-2]),
        'apart': _cm_each('"key {text}", ', _job['apart']),
        'series': _cm_each('"key {text}", ', _job['keys'][:-2]) || _job['dimensions'],
        'sums': _job['sums'],
        'windows': regexp_replace(_job['sums'], 'sum\([^)]*\)', '(\0 OVER _window)', 'g'),
        'rolling': _rolling::INTEGER
    });

CREATE OR REPLACE TEMP MACRO _cm_by_keys_sql(_job) AS concat(
    'SELECT ', _job['row_keys'], _job['dimensions'], _job['sums'],
    ' FROM ', _job['rows'], ' GROUP BY ALL');

-- Counting once by all slice columns and rolling up is fastest, but that table can near the number
-- of rows as columns are added. Past three, each slice is counted by itself in the same scan.
CREATE OR REPLACE TEMP MACRO _cm_by_slice_sql
    (_absent UUID, _job) AS _cm_by_keys_sql(_job),
    (_sets, _job) AS _cm_fill(
        CASE WHEN _job['again'] THEN '{by_keys}'
        WHEN len(_job['sliced']) <= greatest(3, list_max([len(_set) FOR _set IN _sets]))
        THEN $$SELECT {sliced} {shared} CASE {titles} END AS "key slice", {sums}
            FROM ({by_keys})
            GROUP BY {shared} GROUPING SETS ({sets})$$
        ELSE $$SELECT {sliced} {shared} CASE {titles} END AS "key slice", {sums}
            FROM (SELECT {row_keys} COLUMNS(lambda _c: _c NOT LIKE 'key %') FROM {rows})
            GROUP BY {shared} GROUPING SETS ({sets})$$
        END, {
        'by_keys': _cm_by_keys_sql(_job),
        'rows': _job['rows'],
        'row_keys': _job['row_keys'],
        'sums': _job['sums'],
        'sliced': _cm_each('"key {text}", ', _job['sliced']),
        'shared': _job['dimensions'] || _cm_each('"key {text}", ', [
            _key FOR _key IN _job['keys'] IF NOT list_contains(_job['sliced'] || ['slice'], _key)
        ]),
        'titles': _cm_join([concat(
            'WHEN true', _cm_each(' AND grouping("key {text}") = 0', _set),
            ' AND 0', _cm_each(' + 1 - grouping("key {text}")', _job['sliced']), ' = ', len(_set),
            ' THEN ', _cm_literal(_cm_slice_title(_set))
        ) FOR _set IN _sets], ' '),
        'sets': _cm_join([
            '(' || rtrim(_cm_each('"key {text}", ', _set), ', ') || ')' FOR _set IN _sets
        ])
    });

CREATE OR REPLACE TEMP MACRO _cm_sum_items(_call, _sums) AS concat(
    _cm_each('sum("{text}") AS "{text}", ', _sums),
    CASE WHEN _call['weight'] IS NOT NULL
        THEN 'sum(weight) AS weight, sum(weight_sq) AS weight_sq, ' END,
    CASE WHEN _call['count'] <> '1' THEN 'sum(slice_marks) AS slice_marks, ' END,
    'sum(n)::BIGINT AS n'
);

CREATE OR REPLACE TEMP MACRO _cm_sums_sql(_job) AS _cm_fill($$
    SELECT struct_pack({fields} _cm_all := 0) AS key, {weights} COLUMNS(lambda _c: {kept})
    FROM (({sums}) {empty_group}) {once}$$, {
    'sums': _cm_by_window_sql(_job['rolling'], _job, _cm_by_slice_sql(_job['slices'], _job)),
    'fields': _cm_each('"{text}" := "key {text}", ', _job['keys']),
    'kept': CASE WHEN _job['flat'] THEN 'true' ELSE $$_c NOT LIKE 'key %'$$ END,
    'weights': CASE WHEN NOT _job['weighted']
        THEN 'n::DOUBLE AS weight, n::DOUBLE AS weight_sq,' END,
    'once': CASE WHEN _job['stored'] THEN 'WHERE _cm_counted_once(slice_marks, n)' END,
    'empty_group': CASE WHEN len(_job['keys']) = 0 THEN 'UNION ALL BY NAME SELECT 0 AS n' END
});

-- In: rows with key, n, weight, weight_sq and slice_marks, as _cm_scan gives them.
-- Out: key, the `_dimensions`, n, weight, weight_sq and the `_sums`, for each group, slice and
-- window and each combination of dimensions that occurs there.
-- Without keys there is always a group, so an empty row stands for it: it has n = 0.
-- Unless it `_rolls`, the periods are left as they are. To sum such a result `_again` rolls them,
-- and there the limit on windows holds for each group of `by` apart.
CREATE OR REPLACE TEMP MACRO _cm_summed(
    _rows, _call, _dimensions, _sums := NULL, _flat := false, _rolls := true, _again := false
) AS TABLE FROM query(list_transform([_call], lambda _options: {
    'rows': concat('query_table(', _cm_literal(_rows), ')'),
    'row_keys': _cm_each(
        CASE WHEN _flat THEN '"key {text}", ' ELSE 'key."{text}" AS "key {text}", ' END,
        _cm_key_names(_options, _titled := _again)),
    'keys': _cm_key_names(_options),
    'flat': _flat,
    'slices': _options['slices'],
    'again': _again,
    'apart': CASE WHEN _again THEN _options['by']::VARCHAR[] END,
    'sliced': _cm_sliced_columns(_options['slices']),
    'rolling': _options['rolling'],
    'rolls': _rolls,
    'every': _options['every'],
    'compared': _options['across'] IS NOT NULL AND _options['by'] IS NOT NULL,
    'weighted': _options['weight'] IS NOT NULL,
    'stored': _options['count'] <> '1',
    'dimensions': _cm_each('"{text}", ', _dimensions),
    'sums': _cm_sum_items(_options, _sums)
}).list_transform(lambda _summing: _cm_sums_sql(_summing))[1]);
