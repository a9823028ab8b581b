-- What all single metrics share -------------------------------------------------------------------

-- True, or an error if there is a fault. After error() DuckDB would not let a query use the
-- result's alias again, so outside the aggregate a cast fails in its place.
CREATE OR REPLACE TEMP MACRO _cm_refuse(_fault) AS ('cmsql: ' || _fault)::BOOLEAN IS NULL;

-- A quoted name in place of a column would be compared as text, and every row would agree or not.
-- DuckDB does not fold alias(), so a test of it among other faults would be run for each row.
CREATE OR REPLACE TEMP MACRO _cm_is_quoted(_value) AS starts_with(alias(_value), '''');

CREATE OR REPLACE TEMP MACRO _cm_refuse_quoted() AS
    _cm_fail('A single metric takes columns, not their quoted names: cm_f1(y_true, y_pred).');

-- `_value`. DuckDB tries a macro out when it is created, and gives up at the type of a parameter.
-- This stops it at once, which loads faster, and before what needs the type of `_input` to bind.
CREATE OR REPLACE TEMP MACRO _cm_once_typed(_input, _value) AS
    CASE WHEN typeof([_input][1]) <> '' THEN _value END;

-- Without overloads, so that under OVER a weight may be an aggregate, such as count(*).
CREATE OR REPLACE TEMP MACRO _cm_row_weight(_weight) AS CASE
    WHEN _cm_kind(typeof(_weight)) = 'number' THEN _cm_weight(TRY_CAST(_weight AS DOUBLE), 'weight')
    WHEN _weight IS NOT NULL THEN _cm_fail(_cm_say_not_numbers('weight', typeof(_weight)))
END;

-- The places in a list, as a list for each distinct item, in the order of the items.
-- A slice would copy the whole list.
CREATE OR REPLACE TEMP MACRO _cm_places_by_item(_given) AS [
    [
        [
            [
                list_select(_order, range(_start, coalesce(_starts[_run + 1], len(_order) + 1)))
                FOR _start, _run IN _starts
            ]
            FOR _starts IN [list_filter(
                generate_series(1, len(_order)),
                lambda _at: _at = 1 OR _items[_order[_at]] IS DISTINCT FROM _items[_order[_at - 1]]
            )]
        ][1]
        FOR _order IN [list_grade_up(_items, 'ASC', 'NULLS LAST')]
    ][1]
    FOR _items IN [_given]
][1];

-- A list cut into runs of items with the same `label`, in their order.
CREATE OR REPLACE TEMP MACRO _cm_runs_of(_given) AS [
    [
        list_select(_labelled, _places)
        FOR _places IN _cm_places_by_item([_item['label'] FOR _item IN _labelled])
    ]
    FOR _labelled IN [_given]
][1];

-- The powers of two, descending, that add up to any number up to `_most`.
CREATE OR REPLACE TEMP MACRO _cm_strides(_most) AS
    [1::BIGINT << _bit FOR _bit IN range(length(bin(_most)) - 1, -1, -1)];

-- Running sums, from a leading 0. Lists have no such function, so each pass adds a shifted copy.
CREATE OR REPLACE TEMP MACRO _cm_running_sums(_values) AS list_prepend(0, list_reduce(
    [_values] || [[_stride::DOUBLE] FOR _stride IN _cm_strides(len(_values))],
    lambda _sums, _shift: [
        _pair[1] + coalesce(_pair[2], 0)
        FOR _pair IN list_zip(_sums, list_resize([]::DOUBLE[], _shift[1]::BIGINT) || _sums, true)
    ]
));
