-- Stored counts -----------------------------------------------------------------------------------
-- How they say how they were made, and which calls may read them. What their other columns do not
-- show is in made_with, as in 'every=1w; timezone=UTC'. NULL means that there is nothing to say.

CREATE OR REPLACE TEMP MACRO _cm_as_note(_label) AS CASE lower(_label::VARCHAR)
    WHEN 'true' THEN '1'
    WHEN 'false' THEN '0'
    ELSE replace(regexp_replace(_label::VARCHAR, '\.0$', ''), ';', ',')
END;

-- made_with for the counts of a call. `_more` is a further note such as 'bins=10', or NULL.
CREATE OR REPLACE TEMP MACRO _cm_made_with(_call, _more) AS nullif(concat_ws('; ',
    CASE WHEN _call['date'] IS NOT NULL
        THEN concat('every=', _call['every'], '; timezone=', _call['timezone']) END,
    CASE WHEN _call['rolling']::DOUBLE > 1 THEN 'rolling=' || _call['rolling']::INTEGER END,
    'positive=' || _cm_as_note(_call['positive']),
    _more
), '');

-- What `_made_with` says of the option `_name`, or NULL.
CREATE OR REPLACE TEMP MACRO _cm_note(_made_with, _name) AS
    nullif(regexp_extract(_made_with, '(?:^|; )' || _name || '=([^;]*)', 1), '');

-- Whether stored periods lie across two of the periods asked for.
CREATE OR REPLACE TEMP MACRO _cm_is_too_long(_stored, _every) AS
    strpos('1h 1d 1w 1mo 1q 1y', _stored) > strpos('1h 1d 1w 1mo 1q 1y', _every)
    OR _stored = '1w' AND _every <> '1w';

-- What keeps a call from reading a stored row, or NULL. `_positive` and `_every` are NULL unless
-- the call has a positive label and a date.
-- A stored day stays that day in the default zone. A stored hour is an instant.
CREATE OR REPLACE TEMP MACRO _cm_stored_fault(
    _made_with, _drops_weights, _is_binary_matrix, _positive, _every, _timezone, _splits_an_hour
) AS CASE
    WHEN _drops_weights THEN _cm_say_stored_weights()
    WHEN _is_binary_matrix AND NOT regexp_full_match(lower(_positive), '1(\.0)?|true|false')
    THEN _cm_say_stored_positive()
    WHEN _made_with IS NULL THEN NULL
    WHEN _cm_note(_made_with, 'rolling') IS NOT NULL THEN _cm_say_stored_windows()
    WHEN _cm_note(_made_with, 'labels') IS NOT NULL THEN _cm_say_stored_some_labels()
    WHEN _cm_note(_made_with, 'positive') || _cm_as_note(_positive) <> '11'
    THEN _cm_say_stored_positive()
    WHEN _every IS NULL THEN NULL
    WHEN _cm_is_too_long(_cm_note(_made_with, 'every'), _every)
    THEN _cm_say_stored_periods(_cm_note(_made_with, 'every'), _every)
    WHEN CASE WHEN _cm_note(_made_with, 'every') = '1h' THEN _splits_an_hour
        ELSE _timezone <> 'UTC' AND _timezone <> _cm_note(_made_with, 'timezone') END
    THEN _cm_say_stored_timezone(_cm_note(_made_with, 'timezone'), _timezone)
END;

CREATE OR REPLACE TEMP MACRO _cm_one_positive(_first, _last) AS
    _cm_unless(CASE WHEN _first <> _last THEN _cm_say_stored_positives_differ(_first, _last) END);

-- The root of a whole number for each slice's title. The mean of different marks is not such a
-- root, so a sum shows whether it mixed slices. A user's own `slice` names no column: it gets 0.
CREATE OR REPLACE TEMP MACRO _cm_slice_mark(_title, _row_type) AS CASE
    WHEN _title = 'overall'
        OR contains(translate(_row_type, '("', ' '), ' ' || split_part(_title, ', ', 1) || ' ')
    THEN sqrt(hash(_title) % 1000000 + 1)
    ELSE 0
END;

CREATE OR REPLACE TEMP MACRO _cm_counted_once(_marks, _n) AS _cm_unless(CASE
    WHEN abs(pow(_marks / _n, 2) - round(pow(_marks / _n, 2))) > 1e-4 THEN _cm_say_stored_slices()
END);
