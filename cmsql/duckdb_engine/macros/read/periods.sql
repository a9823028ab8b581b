-- Periods -----------------------------------------------------------------------------------------
-- A timestamp without a zone counts as UTC. A date belongs to no zone and is never shifted.
-- Nothing here reads the connection's TimeZone.

CREATE OR REPLACE TEMP MACRO _cm_parse_utc(_text, _column) AS coalesce(
    CASE
        WHEN regexp_full_match(_text, '\d{4}-\d\d-\d\d([T ][\d:.]+)?')
        THEN TRY_CAST(_text AS TIMESTAMP)
        WHEN regexp_full_match(_text, '\d{4}-\d\d-\d\d[T ][\d:.]+(Z| UTC|[+-][\d:]+)')
        THEN make_timestamp(epoch_us(
            TRY_CAST(regexp_replace(_text, '^(.{16})([Z+-])', '\1:00\2') AS TIMESTAMPTZ)))
    END,
    CASE WHEN _text <> '' THEN _cm_fail(_cm_say_not_an_iso_date(_column, _text)) END
);

-- Any timestamp or ISO text as a TIMESTAMP in UTC.
CREATE OR REPLACE TEMP MACRO _cm_utc(_moment, _column) AS CASE
    WHEN typeof(_moment) LIKE 'TIMESTAMP%ZONE'
    THEN make_timestamp(epoch_us(TRY_CAST(_moment AS TIMESTAMPTZ)))
    WHEN typeof(_moment) LIKE 'TIMESTAMP%' THEN TRY_CAST(_moment AS TIMESTAMP)
    WHEN _cm_kind(typeof(_moment)) = 'text' THEN _cm_parse_utc(trim(_moment::VARCHAR), _column)
    WHEN typeof(_moment) = 'DATE' THEN _cm_fail(_cm_say_hours_of_dates(_column))
    WHEN _moment IS NOT NULL THEN _cm_fail(_cm_say_not_dates(_column, typeof(_moment)))
END;

-- What a clock in `_zone` shows. Looking a zone up is slow, so UTC does without.
CREATE OR REPLACE TEMP MACRO _cm_clock(_utc, _zone) AS CASE
    WHEN _zone = 'UTC' THEN _utc
    WHEN lower(current_setting('Calendar')) NOT IN ('gregorian', 'iso8601')
    THEN _cm_fail('timezone needs the usual calendar. Run SET Calendar = ''gregorian'' first.')
    ELSE timezone(_zone, make_timestamptz(epoch_us(_utc)))
END;

CREATE OR REPLACE TEMP MACRO _cm_day(_moment, _zone, _column) AS CASE
    WHEN typeof(_moment) = 'DATE' THEN TRY_CAST(_moment AS DATE)
    WHEN _cm_kind(typeof(_moment)) = 'text' AND length(trim(_moment::VARCHAR)) <= 10
    THEN _cm_parse_utc(trim(_moment::VARCHAR), _column)::DATE
    ELSE _cm_clock(_cm_utc(_moment, _column), _zone)::DATE
END;

-- The microseconds since the full hour, before 1970 too.
CREATE OR REPLACE TEMP MACRO _cm_into_hour(_clock) AS
    (epoch_us(_clock) % 3600000000 + 3600000000) % 3600000000;

-- Going back from the instant keeps apart the two hours that share a clock time in autumn.
CREATE OR REPLACE TEMP MACRO _cm_hour(_moment, _zone, _column) AS make_timestamptz(
    epoch_us(_cm_utc(_moment, _column))
    - _cm_into_hour(_cm_clock(_cm_utc(_moment, _column), _zone))
);

CREATE OR REPLACE TEMP MACRO _cm_splits_an_hour(_moment, _zone, _column) AS CASE
    WHEN typeof(_moment) <> 'DATE'
    THEN _cm_into_hour(_cm_clock(_cm_utc(_moment, _column), _zone)) <> 0
END;

CREATE OR REPLACE TEMP MACRO _cm_unit(_every) AS CASE _every
    WHEN '1h' THEN 'hour' WHEN '1d' THEN 'day' WHEN '1w' THEN 'week'
    WHEN '1mo' THEN 'month' WHEN '1q' THEN 'quarter' WHEN '1y' THEN 'year'
    ELSE _cm_unknown('period length', _every, ['1h', '1d', '1w', '1mo', '1q', '1y'])
END;

-- A whole number that goes up by one from each period's `_start` to the next.
CREATE OR REPLACE TEMP MACRO _cm_period_number
    (_start DATE, _every) AS CASE _every
        WHEN '1d' THEN _start - DATE '1970-01-01'
        WHEN '1w' THEN floor((_start - DATE '1970-01-01') / 7e0)
        ELSE floor((year(_start) * 12 + month(_start) - 1)
            / CASE _every WHEN '1mo' THEN 1e0 WHEN '1q' THEN 3e0 ELSE 12e0 END)
    END::BIGINT,
    (_start TIMESTAMPTZ, _every) AS floor(epoch_us(_start) / 36e8)::BIGINT;

-- SQL for the start of a row's period: a date, or for hours an instant. NULL without `_date`.
CREATE OR REPLACE TEMP MACRO _cm_period_start_sql
    (_absent UUID, _every, _zone) AS NULL::VARCHAR,
    (_date, _every, _zone) AS _cm_fill(
        CASE _cm_unit(_every)
            WHEN 'hour' THEN '_cm_hour(_cm_source.{column}, {zone}, {name})'
            WHEN 'day' THEN '_cm_day(_cm_source.{column}, {zone}, {name})'
            ELSE 'date_trunc({unit}, _cm_day(_cm_source.{column}, {zone}, {name}))::DATE'
        END,
        {
            'column': _cm_name(_date), 'name': _cm_literal(_date),
            'zone': _cm_literal(_zone), 'unit': _cm_literal(_cm_unit(_every))
        });
