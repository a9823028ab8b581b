-- Bins --------------------------------------------------------------------------------------------
-- Scores placed among fixed edges, which gives exact counts at each edge in constant memory.

-- The distinct numbers of the list that `_option` gave, ascending. By way of text, a DECIMAL keeps
-- every digit.
CREATE OR REPLACE TEMP MACRO _cm_threshold_edges(_listed, _option := 'thresholds') AS [CASE
    WHEN typeof(_listed) NOT LIKE '%]'
    THEN _cm_fail(_cm_say_not_a_list_of_numbers(_option, _listed))
    WHEN list_count(_numbers) < len(_numbers) OR list_contains(_numbers, 'NaN'::DOUBLE)
    THEN _cm_fail(_cm_say_not_only_numbers(_option))
    WHEN list_unique(_numbers) NOT BETWEEN 1 AND 100001
    THEN _cm_fail(_cm_say_list_empty_or_long(_option, 100001))
    ELSE list_sort(list_distinct(_numbers), 'ASC')
END FOR _numbers IN [TRY_CAST(_cm_list(_listed) AS DOUBLE[])]][1];

-- The edges of `_bins` equal parts of 0 to 1.
CREATE OR REPLACE TEMP MACRO _cm_even_edges(_bins) AS [
    [_step::DOUBLE / _parts FOR _step IN range(_parts + 1)]
    FOR _parts IN [_cm_whole_number('bins', _bins, 100000)]
][1];

-- A binary search over all edges would cost more than reading the rows. So a score's slot, one of
-- `_slots` equal parts of _low to _high, looks up how many edges lie in earlier slots, and only
-- those in its own are searched. Slots never fall as scores rise, so rounding changes no result.
CREATE OR REPLACE TEMP MACRO _cm_slot(_x, _low, _high, _slots) AS CASE
    WHEN _x <= _low THEN 1
    WHEN _x >= _high THEN _slots
    ELSE ((_x - _low) * ((_slots - 1) / greatest(_high - _low, 1e-30)) + 1)::BIGINT
END;

-- In: ascending edges. Out: the same with `low` and `high`, their range without the infinite ones,
-- and how many `slots` divide it. Evenly spaced edges get a slot each.
CREATE OR REPLACE TEMP MACRO _cm_slotted(_edges) AS
    list_transform(
        [coalesce(nullif([_near FOR _near IN _edges IF abs(_near) < 1e30], []), [0])],
        lambda _span: {'edges': _edges, 'low': _span[1], 'high': _span[-1]}
    ).list_transform(lambda _grid: struct_insert(_grid, slots := CASE
        WHEN [_cm_slot(_edge, _grid['low'], _grid['high'], len(_edges)) FOR _edge IN _edges]
            = range(1, len(_edges) + 1)
        THEN len(_edges) ELSE 1024 + 2 * len(_edges)
    END))[1];

-- The same with `earlier`, the number of edges before each slot, and `crowd`, the most in one.
CREATE OR REPLACE TEMP MACRO _cm_slot_table(_edges) AS
    list_transform([_cm_slotted(_edges)], lambda _grid: struct_insert(_grid, taken := [
        _cm_slot(_edge, _grid['low'], _grid['high'], _grid['slots']) FOR _edge IN _edges
    ])).list_transform(lambda _grid: struct_insert(_grid,
        earlier := flatten([
            repeat([_at - 1], _slot - CASE WHEN _at = 1 THEN 0 ELSE _grid['taken'][_at - 1] END)
            FOR _slot, _at IN list_append(_grid['taken'], _grid['slots'])
        ]),
        crowd := list_max(map_values(list_aggregate(_grid['taken'], 'histogram')))
    ))[1];

-- In: rows with score, and ascending `_edges`. Out: the rows with level, how many edges the score
-- reaches in its own float type; NULL for no score.
-- The binary search within a slot is one SELECT for each power of two, the largest first.
CREATE OR REPLACE TEMP MACRO _cm_edges_reached(_rows, _edges) AS TABLE FROM query(
    list_transform([_edges::DOUBLE[]], lambda _doubles: [
        [coalesce(TRY_CAST(_e AS FLOAT), sign(_e) * 'inf'::FLOAT)::DOUBLE FOR _e IN _doubles],
        _doubles
    ].list_transform(lambda _typed: _cm_slot_table(_typed)).list_transform(lambda _table: {
        'crowd': _table['crowd'],
        'edges': _cm_literal(_table['edges']),
        'earlier': _cm_fill(
            CASE WHEN _table['slots'] = len(_table['edges'])
                THEN '_cm_slot(score::DOUBLE, {low}, {high}, {slots}) - 1'
                ELSE '({earlier}::BIGINT[])[_cm_slot(score::DOUBLE, {low}, {high}, {slots})]' END,
            {
                'low': _cm_double_sql(_table['low']), 'high': _cm_double_sql(_table['high']),
                'slots': _table['slots'], 'earlier': _cm_literal(_table['earlier'])
            })
    })).list_transform(lambda _both: list_reduce(
        [(1 << _bit)::VARCHAR FOR _bit IN
            range(floor(log2(greatest(_both[1]['crowd'], _both[2]['crowd'])))::BIGINT, -1, -1)],
        lambda _inner, _stride: _cm_fill($$
            SELECT * REPLACE (CASE WHEN score >= (
                CASE typeof(score) WHEN 'FLOAT' THEN {floats}::DOUBLE[] ELSE {doubles}::DOUBLE[] END
            )[level + {stride}] THEN level + {stride} ELSE level END AS level)
            FROM ({inner})$$, {
            'inner': _inner, 'stride': _stride,
            'floats': _both[1]['edges'], 'doubles': _both[2]['edges']
        }),
        _cm_fill($$
            SELECT *, CASE typeof(score) WHEN 'FLOAT' THEN {floats} ELSE {doubles} END AS level
            FROM query_table({rows})$$,
            {
                'rows': _cm_literal(_rows),
                'floats': _both[1]['earlier'], 'doubles': _both[2]['earlier']
            })
    ))[1]
);
