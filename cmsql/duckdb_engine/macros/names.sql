-- The names in `metrics` --------------------------------------------------------------------------
-- Each is resolved to a request: its entry in the catalogue, and the programs that compute it.

-- The entry of a metric of that kind ('binary', 'class', 'matrix' or 'score') and name, or NULL.
CREATE OR REPLACE TEMP MACRO _cm_metric(_kind, _name) AS
    _cm_entry(_cm_metrics_text(), concat(_kind, ' ', _name))::STRUCT(
        name VARCHAR, kind VARCHAR, "min" DOUBLE, "max" DOUBLE, better VARCHAR, worst DOUBLE,
        has_interval BOOLEAN, "interval" VARCHAR, scale VARCHAR, passed VARCHAR
    );

CREATE OR REPLACE TEMP MACRO _cm_is_metric(_kind, _name) AS
    contains(_cm_metrics_text(), concat(E'\n= ', _kind, ' ', _name, E'\n'));

-- Every name and alias of the `_kinds`, which is a pattern such as 'binary|class'.
CREATE OR REPLACE TEMP MACRO _cm_metric_names(_kinds) AS
    regexp_extract_all(_cm_metrics_text(), '(?m)^= (?:' || _kinds || ') (.*)$', 1);

CREATE OR REPLACE TEMP MACRO _cm_chosen(_asked, _everything) AS
    _cm_distinct(flatten([
        CASE WHEN _one = 'all' THEN _everything ELSE [_one] END FOR _one IN _asked
    ]));

CREATE OR REPLACE TEMP MACRO _cm_unknown_metric(_asked, _known) AS
    _cm_unknown('metric', _asked, _known, 'cm_list_metrics() shows them all.');

CREATE OR REPLACE TEMP MACRO _cm_unknown_of_counts(_asked, _known) AS CASE
    WHEN list_contains(_cm_score_names(), _asked) THEN _cm_fail(_cm_say_metric_of_scores(_asked))
    WHEN _asked = 'missing_rate' THEN _cm_fail(_cm_say_no_missing_rows())
    ELSE _cm_unknown_metric(_asked, _known || ['missing_rate'])
END;

-- For a table with tp, fp, fn and tn. The `_present` columns are not computed again.
-- `_of_classes` says that it is the table that matrix formulas read.
CREATE OR REPLACE TEMP MACRO _cm_binary_requests(_asked, _present, _of_classes := false) AS
    list_filter(
        _cm_chosen(_asked,
            list_concat(_cm_all_binary(), CASE WHEN _of_classes THEN _cm_all_class() END)),
        lambda _name: NOT list_contains(_present, _name)
    ).list_transform(lambda _name: {'asked': _name, 'metric': _cm_metric(CASE
        WHEN _cm_is_metric('binary', _name) THEN 'binary'
        WHEN _of_classes AND _cm_is_metric('class', _name) THEN 'class'
        WHEN _cm_is_metric('matrix', _name) OR list_contains(_cm_all_overall(), _name)
        THEN _cm_fail(_cm_say_metric_of_a_matrix(_name))
        ELSE _cm_unknown_of_counts(_name, _cm_metric_names('binary|class'))
    END, _name)}).list_transform(lambda _found: struct_insert(_found,
        value := CASE WHEN _found['metric']['kind'] = 'class'
            THEN 'class ' || _found['metric']['name'] ELSE 'binary' END,
        "interval" := _found['metric']['interval']
    ));

-- For the table that matrix formulas read: a matrix metric, or a binary one with an average.
CREATE OR REPLACE TEMP MACRO _cm_overall_requests(_asked) AS
    list_transform(_cm_chosen(_asked, _cm_all_overall()), lambda _name: struct_insert(
        regexp_extract(_name, '^(.*)_(macro|micro|weighted|samples)$', ['base', 'average']),
        asked := _name
    )).list_transform(lambda _parts: struct_insert(_parts, metric := CASE
        WHEN _cm_is_metric('matrix', _parts['asked']) THEN _cm_metric('matrix', _parts['asked'])
        WHEN _cm_is_metric('binary', _parts['base']) THEN _cm_metric('binary', _parts['base'])
        WHEN _cm_is_metric('binary', _parts['asked'])
        THEN _cm_fail(_cm_say_metric_of_each_class(_parts['asked']))
        ELSE _cm_unknown_of_counts(_parts['asked'], _cm_all_overall())
    END)).list_transform(lambda _found: {
        'asked': _found['asked'],
        'metric': _found['metric'],
        'value': CASE WHEN _found['metric']['kind'] = 'matrix'
            THEN 'matrix ' || _found['metric']['name'] ELSE _found['average'] END,
        'interval': CASE
            WHEN _found['metric']['kind'] = 'matrix' OR NOT _found['metric']['has_interval']
            THEN _found['metric']['interval'] ELSE _found['average'] || ' interval' END
    });
