import json
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import monitor_core
from monitor_core.alerts.tracking import Tracker
from monitor_core.jobs.backfill import replay
from monitor_core.jobs.due import windows_starting
from monitor_core.jobs.run import check_quality, measure_and_judge
from monitor_core.quality.checking import Checker
from monitor_core.store.database import Store
from monitor_core.store.quality import check_history
from tests.support.logs import day, driftline, json_lines, make_log, on_day

pytestmark = pytest.mark.xdist_group("quality")

POSITIVE = {"type": "expect_column_values_to_be_between", "column": "amount", "min_value": 0, "name": "positive"}
QUIET = {"disable": "all", "explain": "never"}


def check(kind, column=None, **arguments):
    return {"type": f"expect_{kind}", **({"column": column} if column else {}), **arguments}


def broken(*days, **options):
    log = make_log(**options)
    for number in days:
        log.loc[log.index[on_day(log, number)][:7], "amount"] = -987654.25
    return log


def statuses(result):
    return [one.status for one in result.checks]


def history(url=None):
    with Store(url) as store, store.reading() as connection:
        return {
            window.start.day: [one.status for one in found]
            for window, found in check_history(connection, "test").items()
        }


def test_checks_see_the_current_window_only(warehouse):
    checks = [
        POSITIVE,
        check("column_values_to_be_in_set", "CITY", value_set=["Oslo", "Lima", "Pune", "Kyiv"]),
        check("table_row_count_to_equal", value=200),
        check("column_mean_to_be_between", "x", min_value="5"),
        check("column_values_to_be_between", "ts", min_value=day(29)),
        check("column_to_exist", "gone"),
    ]
    result = warehouse.run(broken(28, 29), expectations=checks, **QUIET)
    assert statuses(result) == ["failed", "passed", "passed", "failed", "passed", "failed"]
    assert result.checks[0].detail == "7 of 200 rows are unexpected (3.5%); expected at least 0"
    assert result.status == "critical"
    assert list(result.quality["status"]) == statuses(result)


def test_a_failure_alerts_once_and_recovers_after_a_fix(files, webhook_server, store_url):
    files.write(broken(29))
    channel = {"webhook": webhook_server.url, "policies": "expectations"}
    monitor = files.monitor(expectations=[POSITIVE], notify=[channel], **QUIET)
    for _ in range(2):
        monitor_core.run(monitor, as_of=day(30), store=store_url)
    assert len(webhook_server.messages) == 1
    assert "7 of 200 rows are unexpected" in json.dumps(webhook_server.messages[0])
    assert history(store_url) == {30: ["failed"]}
    files.write(make_log())
    assert monitor_core.run(monitor, as_of=day(30), store=store_url).status == "ok"
    assert len(webhook_server.messages) == 2
    assert history(store_url) == {30: ["passed"]}


def test_a_check_that_cannot_run_is_an_error_and_alerts(files):
    checks = [
        check("column_values_to_not_be_null", "amuont"),
        check("column_values_to_be_betwen", "x", min_value=0),
        check("column_values_to_be_between", "x", min_vale=0, max_value=1),
        check("column_mean_to_be_between", "city", min_value=0),
        check("column_values_to_match_like_pattern", "city", like_pattern="O%"),
        POSITIVE,
    ]
    result = files.run(make_log(), expectations=checks, **QUIET)
    assert statuses(result) == [*["error"] * 5, "passed"]
    causes = ["Did you mean 'amount'", "Did you mean 'expect_column_values_to_be_between'", "min_vale", "type", "SQL"]
    assert all(cause in one.detail for cause, one in zip(causes, result.checks, strict=False))
    assert [one.metric for one in result.breached] == ["expectation_error"] * 5


def test_no_rows_and_no_values_pass_nothing(files):
    checks = [
        POSITIVE,
        check("table_row_count_to_be_between", max_value=999),
        check("table_row_count_to_equal", value=200),
    ]
    assert statuses(files.run(make_log(), as_of=day(31), expectations=checks, **QUIET)) == [
        "no_data",
        "no_data",
        "failed",
    ]
    log = make_log()
    log.loc[on_day(log, 29), "amount"] = np.nan
    checks = [POSITIVE, check("column_values_to_not_be_null", "amount")]
    assert statuses(files.run(log, expectations=checks, **QUIET)) == ["no_data", "failed"]


def test_an_empty_window_resolves_no_failure(files):
    files.run(broken(29), expectations=[POSITIVE], **QUIET)
    result = files.run(broken(29), as_of=day(31), expectations=[POSITIVE], **QUIET)
    assert [one["policy"] for one in result.incidents] == ["expectations/positive"]


@pytest.mark.parametrize(("block", "policies"), [(True, set()), (False, {"psi"})])
def test_a_blocking_check_keeps_broken_data_from_being_drift(files, block, policies):
    log = make_log()
    log.loc[on_day(log, 29), "amount"] *= -1
    drift = {"name": "psi", "metric": "psi", "warning": 0.5}
    result = files.run(log, expectations=[POSITIVE | {"block": block}], policies=[drift], disable="all")
    assert {one.subject.policy for one in result.breached} == {"expectations/positive", *policies}
    assert ("blocks" in str(result.unjudged)) == block
    assert bool(result.explanation.sentences) != block


def test_severities(files):
    checks = [POSITIVE | {"name": level, "severity": level} for level in ("info", "warning")]
    result = files.run(broken(29), expectations=checks, **QUIET)
    assert statuses(result) == ["failed", "failed"]
    assert [(one.subject.policy, one.severity) for one in result.breached] == [("expectations/warning", "warning")]


def test_no_value_reaches_the_store(files, tmp_path):
    log = broken(29).assign(customer="ada@example.com")
    checks = [
        check("column_values_to_be_in_set", "customer", value_set=["x"], result_format="COMPLETE"),
        check("column_most_common_value_to_be_in_set", "customer", value_set=["x"]),
        check("column_distinct_values_to_be_in_set", "customer", value_set=["x"]),
        check("column_value_z_scores_to_be_less_than", "customer", threshold=1, double_sided=True),
        check("column_min_to_be_between", "amount", min_value=0),
    ]
    result = files.run(log, expectations=checks, columns={"redact": ["amount"]}, **QUIET)
    assert statuses(result) == ["failed", "failed", "failed", "error", "failed"]
    assert result.checks[-1].observed is None
    for text in (json.dumps(result.as_json()).encode(), (tmp_path / "store.db").read_bytes()):
        assert not any(secret in text for secret in (b"ada@", b"987654", b"987,654"))


def test_one_null_does_not_change_an_integer_columns_type(files):
    log = make_log().astype({"label": "Int64"})
    log.loc[len(log) - 1, "label"] = None
    checks = [check("column_values_to_be_of_type", "label", type_="int64")]
    assert statuses(files.run(log, expectations=checks, **QUIET)) == ["passed"]


def test_windows_that_are_caught_up_backfilled_or_replayed_are_checked(files):
    files.write(broken(25, 28))
    monitor = files.monitor(expectations=[POSITIVE], **QUIET)
    monitor_core.backfill(monitor, day(24), day(25))
    assert history() == {25: ["passed"], 26: ["failed"]}
    monitor_core.run(monitor, as_of=day(28))
    with Store() as store:
        measure_and_judge(monitor, store, monitor.calendar.instant(datetime.fromisoformat(day(30))), catch_up=True)
    assert history() == {25: ["passed"], 26: ["failed"], 28: ["passed"], 29: ["failed"], 30: ["passed"]}
    replayed = replay(monitor, windows_starting(monitor, day(27), day(29)), Tracker(monitor))
    assert [one.status for one in replayed] == ["ok", "critical", "ok"]


def test_results_serve_one_run_and_a_rerun_checks_anew(files, monkeypatch):
    calls, real = [], Checker.check
    monkeypatch.setattr(Checker, "check", lambda *arguments: calls.append(1) or real(*arguments))
    files.write(broken(29))
    monitor, as_of = files.monitor(expectations=[POSITIVE], **QUIET), datetime(2024, 3, 31, tzinfo=UTC)
    with Store() as store:
        check_quality(monitor, store, as_of)
        assert history() == {30: ["failed"]}
        assert measure_and_judge(monitor, store, as_of).status == "critical"
        assert len(calls) == 1
        files.write(make_log())
        assert measure_and_judge(monitor, store, as_of).status == "ok"


def test_results_outlast_their_rows(files):
    files.run(broken(29), expectations=[POSITIVE], **QUIET)
    assert statuses(files.run(make_log(days=20), expectations=[POSITIVE], **QUIET)) == ["failed"]
    assert history() == {30: ["failed"]}


LARGE = [
    POSITIVE,
    check("table_row_count_to_equal", value=20_000),
    check("column_values_to_be_unique", "id"),
    check("column_values_to_match_regex", "city", regex="^[A-Z]"),
]


@pytest.mark.parametrize("compute", ["local", "pushdown"])
def test_a_large_window_is_checked_in_the_warehouse(warehouse_of, compute):
    query = {"type": "unexpected_rows_expectation", "unexpected_rows_query": "SELECT * FROM {batch} WHERE amount < 0"}
    result = warehouse_of("postgresql").run(
        broken(0, 1, days=2, rows=20_000),
        as_of=day(2),
        expectations=[*LARGE, query],
        memory_mb=1,
        compute=compute,
        **QUIET,
    )
    assert statuses(result) == ["failed", "passed", "passed", "passed", "failed"]
    assert (result.checks[0].ran_on, result.checks[0].unexpected, result.checks[0].rows) == ("sql", 7, 20_000)


def test_sqlite_is_checked_as_sql_where_its_times_compare_exactly(warehouse_of):
    log = broken(28, 29)
    log["ts"] = log["ts"].dt.as_unit("s").astype("int64")
    like = check("column_values_to_match_like_pattern", "city", like_pattern="O%")
    result = warehouse_of("sqlite").run(log, source={"timestamp_format": "epoch_seconds"}, expectations=[like], **QUIET)
    assert (result.checks[0].ran_on, result.checks[0].unexpected) == (
        "sql",
        (log["city"][-200:] != "Oslo").sum(),
    )


@pytest.mark.parametrize("compute", ["local", "pushdown"])
def test_a_sample_is_marked_and_judges_no_total(files, compute):
    log = make_log(days=2, rows=20_000)
    log.loc[log.index % 2 == 0, "amount"] = -1
    result = files.run(log, as_of=day(2), expectations=LARGE, memory_mb=1, compute=compute, **QUIET)
    assert [(one.status, one.ran_on) for one in result.checks[:2]] == [("failed", "sample"), ("passed", "rows")]
    assert "on a sample" in result.checks[0].detail
    assert (result.checks[2].status, result.checks[2].detail) == (
        "error",
        "it needs all 20,000 rows at once. Raise memory_mb",
    )


def test_frames_are_checked_too():
    log = broken(29)
    assert statuses(monitor_core.compare(log[:400], log[on_day(log, 29)], expectations=[POSITIVE])) == ["failed"]


def test_the_command_prints_only_json(files):
    files.write(broken(29))
    completed = driftline("run", files.file(expectations=[POSITIVE]), "--as-of", day(30), "--json")
    (line,) = json_lines(completed)
    assert [(one["name"], one["status"]) for one in line["checks"]] == [("positive", "failed")]
    assert completed.stderr == ""


def test_a_missing_extra_is_named_and_not_needed_without_checks(files):
    files.write(make_log())
    code = "import sys; sys.modules['great_expectations'] = None; from monitor_core.cli import main; main()"

    def run(**settings):
        command = [sys.executable, "-c", code, "run", files.file(**settings), "--as-of", day(30)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert run().returncode == 0
    refused = run(expectations=[POSITIVE])
    assert refused.returncode == 2
    assert "'quality' extra" in refused.stderr


@pytest.mark.parametrize(
    ("check", "said"),
    [
        (
            {"type": "expect_column_distinct_values_to_be_in_set", "column": "plan", "value_set": ["a", "b"]},
            "120 of 300 rows are unexpected (40%), with 1 distinct value outside the set",
        ),
        (
            {"type": "expect_column_distinct_values_to_contain_set", "column": "plan", "value_set": ["a", "y", "z"]},
            "2 of the set's values do not occur",
        ),
        (
            {"type": "expect_column_values_to_be_between", "column": "n", "max_value": 254, "mostly": 0.95},
            "15 of 270 rows that have a value are unexpected (5.56%); expected at most 254",
        ),
        (
            {
                "type": "expect_column_quantile_values_to_be_between",
                "column": "n",
                "quantile_ranges": {"quantiles": [0, 1], "value_ranges": [[0, 5], [None, 100]]},
            },
            "at the 1 quantile found 269; expected at most 100",
        ),
    ],
)
def test_a_failed_check_gives_the_right_count_and_unit(check, said):
    rows = pd.DataFrame({"plan": list("aabcc") * 60, "n": [*range(270), *[None] * 30]})
    assert monitor_core.compare(rows, rows, expectations=[check]).quality["detail"].tolist() == [said]
