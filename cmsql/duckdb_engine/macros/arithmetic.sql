-- Arithmetic --------------------------------------------------------------------------------------
-- Outside its domain a function is undefined: NULL, not NaN or an error.

CREATE OR REPLACE TEMP MACRO _cm_positive(_x) AS CASE WHEN _x > 0 THEN _x END;

CREATE OR REPLACE TEMP MACRO _cm_sqrt(_x) AS CASE WHEN _x >= 0 THEN sqrt(_x) END;

CREATE OR REPLACE TEMP MACRO _cm_ln(_x) AS ln(nullif(greatest(_x, 0), 0));

-- Horner's rule, highest power first.
CREATE OR REPLACE TEMP MACRO _cm_polynomial(_coefficients, _x) AS
    list_reduce(_coefficients, lambda _higher, _coefficient: _higher * (_x) + _coefficient);
