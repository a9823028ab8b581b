-- Metric columns ----------------------------------------------------------------------------------
-- A call's metrics become steps, lines of `stage expression AS name` from the programs above, and
-- the steps of each stage become one SELECT. Only the metrics asked for are computed.

CREATE OR REPLACE TEMP MACRO _cm_settings(
    _beta, _params, _zero_division, _confidence, _interval_method, _skip_undefined, _weight
) AS [CASE
    WHEN _zero_division NOT IN (0, 1)
    THEN _cm_fail(concat('zero_division is ', _zero_division, '. Give 0 or 1, or leave it out.'))
    WHEN NOT (_confidence > 0 AND _confidence <= getvariable('_cm_max_confidence'))
    THEN _cm_fail(concat('confidence is ', _confidence, '. Give a level such as 0.95.'))
    WHEN NOT list_contains(getvariable('_cm_interval_methods'), _interval_method)
    THEN _cm_unknown('interval_method', _interval_method, getvariable('_cm_interval_methods'))
    ELSE {
        'parameters': [[CASE
            WHEN _range IS NULL
            THEN _cm_unknown('parameter', _p['key'], map_keys(getvariable('_cm_parameters')))
            WHEN isfinite(_p['value'])
                AND _p['value'] >= _range['low'] AND _p['value'] <= _range['high']
            THEN _p
            ELSE _cm_fail(concat(
                'Parameter ''', _p['key'], ''' is ', _p['value'], '. Give ', _range['wanted'], '.'))
        END FOR _range IN [getvariable('_cm_parameters')[_p['key']]]][1] FOR _p IN _parameters],
        'weighted': _weight IS NOT NULL,
        'zero_division': _cm_double_sql(_zero_division),
        'skip_undefined': coalesce(_skip_undefined, false)::BOOLEAN::VARCHAR,
        'interval_method': CASE WHEN _confidence IS NOT NULL
            THEN replace(_interval_method, 'exact', 'clopper_pearson') END,
        'confidence': _cm_double_sql(_confidence),
        'z': _cm_double_sql(
            [_cm_critical_value(_level) FOR _level IN [_confidence::VARCHAR::DOUBLE]][1])
    }
END FOR _parameters IN [map_entries(map_concat(
    coalesce(_params::MAP(VARCHAR, DOUBLE), MAP {}),
    CASE WHEN _beta IS NULL THEN MAP {} ELSE MAP {'beta': _beta::VARCHAR::DOUBLE} END
))]][1];

-- A program with its placeholders filled in for one metric. No text of the user's gets here:
-- `_asked` is a name from the catalogue and the rest are numbers.
CREATE OR REPLACE TEMP MACRO _cm_fill_in(_program, _asked, _metric, _settings) AS (_program)
    .replace('{name}', _asked)
    .replace('{metric}', 'cm_' || _metric['name'] || '_from_counts')
    .replace('{parameters}', _cm_join([
        format(', "{}" := {}', _p['key'], _cm_double_sql(_p['value']))
        FOR _p IN _settings['parameters'] IF list_contains(_metric['parameters'], _p['key'])
    ], ''))
    .replace('{min}', _cm_double_sql(_metric['min']))
    .replace('{max}', _cm_double_sql(_metric['max']))
    .replace('{worst}', _cm_double_sql(_metric['worst']))
    .replace('{zero_division}', _settings['zero_division'])
    .replace('{skip_undefined}', _settings['skip_undefined'])
    .replace('{confidence}', _settings['confidence'])
    .replace('{z}', _settings['z']);

-- The steps of the programs `_names` and of those that they use, for one request.
CREATE OR REPLACE TEMP MACRO _cm_steps(_names, _request, _settings) AS _cm_fill_in(
    [[
        _own || _cm_join([_programs[_used] FOR _used IN regexp_extract_all(
            (_own).replace('{scale}', _request['metric']['scale'])
                .replace('{interval_method}', concat(_settings['interval_method'])),
            'uses (.*)', 1)], '')
        FOR _own IN [_cm_join([_programs[_named] FOR _named IN _names], '')]
    ][1] FOR _programs IN [CASE WHEN _settings['weighted']
        THEN map_concat(getvariable('_cm_programs'), getvariable('_cm_weighted_programs'))
        ELSE getvariable('_cm_programs')
    END]][1],
    _request['asked'], _request['metric'], _settings
);

-- The endings of the names of a metric's columns.
CREATE OR REPLACE TEMP MACRO _cm_endings(_settings) AS
    CASE WHEN _settings['interval_method'] IS NULL THEN [''] ELSE ['', '_low', '_high'] END;

-- The result columns of the metrics `_names`.
CREATE OR REPLACE TEMP MACRO _cm_metric_columns(_names, _settings) AS flatten([
    [
        {'name': _shown || _end, 'sql': '_out_' || _shown || _end || '::DOUBLE'}
        FOR _end IN _cm_endings(_settings)
    ]
    FOR _shown IN _names
]);

-- The steps and columns of a list of {asked, metric, value, interval}; the last two name programs.
CREATE OR REPLACE TEMP MACRO _cm_outputs(_requests, _settings) AS {
    'steps': _cm_join([_cm_steps([_r['value'], CASE
        WHEN _settings['interval_method'] IS NULL THEN NULL
        WHEN _r['metric']['has_interval'] THEN _r['interval']
        ELSE 'no interval'
    END], _r, _settings) FOR _r IN _requests], ''),
    'columns': _cm_metric_columns([_r['asked'] FOR _r IN _requests], _settings)
};

-- `_call` with the `outputs` of its `requests` and `settings`, as a list of one for a FOR.
CREATE OR REPLACE TEMP MACRO _cm_with_outputs(_call) AS [
    struct_insert(_given, outputs := _cm_outputs(_given['requests'], _given['settings']))
    FOR _given IN [_call]
];

CREATE OR REPLACE TEMP MACRO _cm_chosen(_asked, _everything) AS
    _cm_distinct(flatten([
        CASE WHEN _one = 'all' THEN _everything ELSE [_one] END FOR _one IN _asked
    ]));

CREATE OR REPLACE TEMP MACRO _cm_unknown_metric(_asked, _known) AS
    _cm_unknown('metric', _asked, _known, 'cm_list_metrics() shows them all.');

CREATE OR REPLACE TEMP MACRO _cm_unknown_of_counts(_asked, _known) AS CASE
    WHEN list_has_any(
        map_keys(getvariable('_cm_score')), [_asked, regexp_replace(_asked, '_[^_]*$', '')])
    THEN _cm_fail(concat('''', _asked, ''' is a metric of scores. Use score_metrics.'))
    ELSE _cm_unknown_metric(_asked, _known)
END;

-- For a table with tp, fp, fn and tn. The `_present` columns are not computed again.
-- `_of_classes` says that it is the table that matrix formulas read.
CREATE OR REPLACE TEMP MACRO _cm_binary_requests(_asked, _present, _of_classes := false) AS [[
    {
        'asked': _name,
        'metric': _metric,
        'value': CASE WHEN _metric['kind'] = 'class' THEN 'class ' || _metric['name']
            ELSE 'binary' END,
        'interval': _metric['interval']
    }
    FOR _metric IN [coalesce(getvariable('_cm_binary')[_name], CASE
        WHEN _of_classes THEN getvariable('_cm_class')[_name]
    END, CASE
        WHEN list_contains(
            getvariable('_cm_all_overall') || map_keys(getvariable('_cm_matrix')), _name)
        THEN _cm_fail(concat('''', _name, ''' is a metric of a whole matrix. Use overall_metrics.'))
        ELSE _cm_unknown_of_counts(
            _name, map_keys(getvariable('_cm_binary')) || map_keys(getvariable('_cm_class')))
    END)]
][1]
    FOR _name IN _cm_chosen(_asked, list_concat(
        getvariable('_cm_all_binary'), CASE WHEN _of_classes THEN getvariable('_cm_all_class') END))
    IF NOT list_contains(_present, _name)];

-- For the table that matrix formulas read: a matrix metric, or a binary one with an average.
CREATE OR REPLACE TEMP MACRO _cm_overall_requests(_asked) AS [[CASE
    WHEN _whole IS NOT NULL THEN {
        'asked': _name,
        'metric': _whole,
        'value': 'matrix ' || _whole['name'],
        'interval': _whole['interval']
    }
    ELSE [CASE
        WHEN getvariable('_cm_binary')[_parts['base']] IS NOT NULL THEN {
            'asked': _name,
            'metric': getvariable('_cm_binary')[_parts['base']],
            'value': _parts['average'],
            'interval': _parts['average'] || ' interval'
        }
        WHEN getvariable('_cm_binary')[_name] IS NOT NULL THEN _cm_fail(format(
            '''{0}'' has a value for each class. Choose an average: '
            || '{0}_macro, {0}_micro, {0}_weighted, {0}_samples.', _name))
        ELSE _cm_unknown_of_counts(_name, getvariable('_cm_all_overall'))
    END FOR _parts IN [
        regexp_extract(_name, '^(.*)_(macro|micro|weighted|samples)$', ['base', 'average'])
    ]][1]
END FOR _whole IN [getvariable('_cm_matrix')[_name]]][1]
    FOR _name IN _cm_chosen(_asked, getvariable('_cm_all_overall'))];

-- Wrap `_query` in one SELECT for each stage of `_steps`, where a step that several metrics share
-- is taken once. Stage 20 adds the cell rows of _cm_table, which are many, so that only steps that
-- need them read them. Stage 50 sums each group's rows.
CREATE OR REPLACE TEMP MACRO _cm_evaluate_sql(_query, _steps, _segments) AS list_reduce(
    list_sort(list_distinct(regexp_extract_all(_steps, '(?m)^ *(\d\d) ', 1)), 'ASC'),
    lambda _inner, _stage: format(
        CASE
            WHEN _stage = '20'
            THEN $$FROM ({0}) UNION ALL BY NAME FROM _cm_table WHERE part = 'cell'$$
            WHEN _stage = '50' THEN $$SELECT {2}, {1} FROM ({0}) GROUP BY {2}$$
            WHEN _stage > '50' THEN $$SELECT *, {1} FROM ({0})$$
            ELSE $$SELECT *, {1} FROM ({0}) WINDOW _group AS (PARTITION BY {2}),
                _row AS (PARTITION BY {2}, y_true), _column AS (PARTITION BY {2}, y_pred)$$
        END,
        _inner,
        _cm_join(list_distinct(regexp_extract_all(_steps, '(?m)^ *' || _stage || ' (.*)$', 1))),
        _cm_join(['key_0'] || _segments['keys'])
    ),
    _query
);

-- The result for a table with tp, fp, fn and tn: the keys, the `_leading` columns and the metrics.
CREATE OR REPLACE TEMP MACRO _cm_binary_result(
    _query, _segments, _leading, _asked, _settings, _order, _of_classes := false
) AS TABLE
    FROM query([
        _cm_finish_sql(
            format('FROM ({}) WHERE {}',
                _cm_evaluate_sql(_query, _call['outputs']['steps'], _call['segments']),
                CASE WHEN _of_classes THEN $$part = 'class' AND position IS NOT NULL$$
                    ELSE 'true' END),
            _call['segments'], _call['leading'] || _call['outputs']['columns'], _order)
        FOR _call IN _cm_with_outputs({
            'segments': _segments,
            'leading': _leading,
            'settings': _settings,
            'requests': _cm_binary_requests(
                CASE WHEN _asked IS NULL
                    THEN getvariable('_cm_default_binary') ELSE _cm_list(_asked) END,
                [_c['name'] FOR _c IN _leading], _of_classes)
        })
    ][1]);
