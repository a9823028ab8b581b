-- Bins --------------------------------------------------------------------------------------------
-- Scores placed among fixed edges, which gives exact counts at each edge in constant memory.

-- The distinct numbers of a list, ascending, or NULL. By way of text, a DECIMAL keeps every digit.
CREATE OR REPLACE TEMP MACRO _cm_threshold_edges(_thresholds) AS [[CASE
    WHEN _listed IS NULL THEN NULL
    WHEN typeof(_listed) NOT LIKE '%]'
    THEN _cm_fail(concat(
        'thresholds is ', _listed::VARCHAR, '. Give a list of numbers, such as [0.2, 0.5].'))
    WHEN list_count(_numbers) < len(_numbers) OR list_contains(_numbers, 'NaN'::DOUBLE)
    THEN _cm_fail('thresholds has a value that is no number. Give only numbers.')
    WHEN list_unique(_numbers) NOT BETWEEN 1 AND 100001
    THEN _cm_fail('thresholds is empty or too long. Give 1 to 100001 numbers.')
    ELSE list_sort(list_distinct(_numbers), 'ASC')
END FOR _numbers IN [TRY_CAST(_cm_list(_listed) AS DOUBLE[])]][1] FOR _listed IN [_thresholds]][1];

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

-- For ascending edges: SQL for them and for that look-up, and the most edges that one slot holds.
-- Evenly spaced edges get a slot each, and then there is nothing to look up.
CREATE OR REPLACE TEMP MACRO _cm_slot_table(_edges) AS [[[{
    'edges': _cm_literal(_edges) || '::DOUBLE[]',
    'earlier': format(
        CASE WHEN _slots = len(_edges) THEN '{1} - 1' ELSE '({0}::BIGINT[])[{1}]' END,
        _cm_literal(flatten([
            repeat([_at - 1], _slot - CASE WHEN _at = 1 THEN 0 ELSE _taken[_at - 1] END)
            FOR _slot, _at IN list_append(_taken, _slots)
        ])),
        format('_cm_slot(score::DOUBLE, {}, {}, {})',
            _cm_double_sql(_span[1]), _cm_double_sql(_span[-1]), _slots)
    ),
    'crowd': list_max(map_values(list_aggregate(_taken, 'histogram')))
}
    FOR _taken IN [[_cm_slot(_edge, _span[1], _span[-1], _slots) FOR _edge IN _edges]]][1]
    FOR _slots IN [CASE
        WHEN [_cm_slot(_edge, _span[1], _span[-1], len(_edges)) FOR _edge IN _edges]
            = range(1, len(_edges) + 1)
        THEN len(_edges) ELSE 1024 + 2 * len(_edges) END]][1]
    FOR _span IN [coalesce(nullif([_near FOR _near IN _edges IF abs(_near) < 1e30], []), [0])]][1];

-- In: {rows, edges}, a query with score and ascending edges. Out: the rows with level, how many
-- edges the score reaches in its own float type; NULL for no score.
CREATE OR REPLACE TEMP MACRO _cm_edges_reached_sql(_binning) AS [list_reduce(
    -- A binary search within the slot: one SELECT for each power of two, the largest first.
    [
        (1 << _bit)::VARCHAR
        FOR _bit IN range(floor(log2(greatest(_t[1]['crowd'], _t[2]['crowd'])))::BIGINT, -1, -1)
    ],
    lambda _inner, _stride: format(
        $$SELECT * REPLACE (CASE
            WHEN score >= (CASE typeof(score) WHEN 'FLOAT' THEN {2} ELSE {3} END)[level + {1}]
            THEN level + {1}
            ELSE level END AS level)
        FROM ({0})$$,
        _inner, _stride, _t[1]['edges'], _t[2]['edges']),
    format($$SELECT *, CASE typeof(score) WHEN 'FLOAT' THEN {1} ELSE {2} END AS level FROM ({0})$$,
        _binning['rows'], _t[1]['earlier'], _t[2]['earlier'])
) FOR _t IN [[
    _cm_slot_table(_typed)
    -- The edges as a FLOAT score sees them, and as a DOUBLE does.
    FOR _typed IN [
        [
            coalesce(TRY_CAST(_e AS FLOAT), sign(_e) * 'inf'::FLOAT)::DOUBLE
            FOR _e IN _binning['edges']
        ],
        _binning['edges']
    ]
]]][1];
