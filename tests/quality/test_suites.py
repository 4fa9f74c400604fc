import json

import pytest

import monitor_core
from monitor_core.errors import ConfigError
from tests.support.logs import day, driftline, make_log, on_day

pytestmark = pytest.mark.xdist_group("quality")

ENTRY = {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "x"}}


def test_a_suite_saved_by_great_expectations_runs(files):
    import great_expectations as gx

    in_lima = {"row_condition": 'col("city")=="Lima"', "condition_parser": "great_expectations"}
    expectations = [
        gx.expectations.ExpectColumnValuesToBeBetween(column="x", min_value=0, severity="warning", **in_lima),
        gx.expectations.ExpectTableColumnsToMatchSet(column_set=list(make_log().columns)),
    ]
    (files.folder / "suite.json").write_text(json.dumps(gx.ExpectationSuite("s", expectations).to_json_dict()))
    log = make_log()
    result = files.run(log, suite="suite.json", disable="all", explain="never")
    assert [(one.status, one.severity) for one in result.checks] == [("failed", "warning"), ("passed", "critical")]
    assert result.checks[0].unexpected == len(log[on_day(log, 29)].query("city == 'Lima' and x < 0"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "settings",
    [
        {"suite": "s.json"},
        {"expectations": {"suite": "s.json"}},
        {"expectations": [{"suite": "s.json"}]},
        {"expectations": "s.json"},
    ],
)
def test_ways_to_name_and_save_a_suite(files, settings, encoding):
    old = {"expectation_type": ENTRY["type"], "kwargs": ENTRY["kwargs"]}
    (files.folder / "s.json").write_text(json.dumps({"expectations": [ENTRY, old]}), encoding)
    assert [one.name for one in files.monitor(**settings).checks] == [
        "x values to not be null",
        "x values to not be null (2)",
    ]


@pytest.mark.parametrize(
    ("content", "settings", "cause"),
    [
        (None, {"suite": "s.json"}, "Cannot read the suite"),
        ("{", {"suite": "s.json"}, "not valid JSON"),
        ("[]", {"suite": "s.json"}, "no list of expectations"),
        ('{"expectations": [3]}', {"suite": "s.json"}, "Expectation 1"),
        (None, {"expectations": [{"column": "x"}]}, "exactly one of type, suite"),
        (None, {"expectations": [ENTRY | {"name": "a"}] * 2}, "Two checks are named 'a'"),
        (None, {"expectations": [ENTRY], "columns": {"exclude": "x"}}, "columns.exclude"),
    ],
)
def test_mistakes_are_named(files, content, settings, cause):
    if content:
        (files.folder / "s.json").write_text(content)
    with pytest.raises(ConfigError, match=cause):
        files.monitor(**settings)


def test_proposed_checks_pass_ordinary_data_and_catch_faults(files):
    log = make_log()
    log["contact"] = "user" + (log["id"] % 3).astype(str) + "@example.com"
    files.write(log)
    file = files.folder / "proposed.yaml"
    assert driftline("init", files.folder / "log.parquet", "-o", file, "--expectations").returncode == 0
    assert "user0@" not in file.read_text()
    monitor = monitor_core.load(file)
    assert {one.status for one in monitor_core.run(monitor, as_of=day(30)).checks} == {"passed"}
    today = on_day(log, 29)
    log.loc[today, "amount"] *= 100
    log.loc[today, "city"] = log["city"].str.upper()
    log.loc[today & (log["id"] % 2 == 0), "x"] = None
    files.write(log)
    failed = {one.column for one in monitor_core.run(monitor, as_of=day(30)).checks if one.status == "failed"}
    assert failed == {"amount", "city", "x"}
