"""Redacting a column later, the key of hashes, and variables in SQL."""

import json
import random

import pytest

import monitor_core
from tests.support.commands import command
from tests.support.leaks import found_in, shown, stored
from tests.support.logs import day, find, make_log, on_day

LOG = make_log(days=8).assign(
    salary=lambda log: 731_001 + 7 * (log["id"] % 9), team=lambda log: (log["id"] % 4).map("zelda{}".format)
)
BROKEN = LOG.assign(salary=LOG["salary"].mask(on_day(LOG, 6), 918_273), team=LOG["team"].mask(on_day(LOG, 6), "zeldaX"))
VALUES = [*BROKEN["salary"], *BROKEN["team"]]
CHECKS = [
    {"type": "expect_column_max_to_be_between", "column": "salary", "max_value": 731_057},
    {
        "type": "expect_column_values_to_be_in_set",
        "column": "team",
        "value_set": ["zelda0", "zelda1", "zelda2", "zelda3"],
    },
]


@pytest.mark.parametrize("baseline", [{"previous": 5}, {"start": day(0), "end": day(5)}])
def test_redacting_later_erases_what_the_store_has(files, store_url, monkeypatch, webhook_server, baseline):
    monkeypatch.setenv("DRIFTLINE_STORE", store_url)
    settings = {"baseline": baseline, "expectations": CHECKS, "notify": [{"webhook": webhook_server.url}]}
    for night in (6, 7):
        files.run(BROKEN, as_of=day(night), segments="team", bins={"salary": [731_008]}, **settings)
    assert {"731001", "918273", "zelda1", "zeldaX"} <= set(found_in(stored(), VALUES))
    counts = monitor_core.history("test", metric=["psi", "null_rate"])["value"].dropna().tolist()

    file = files.file(columns={"redact": ["Salary", "TEAM"]}, **settings)
    assert command("report", file, "--output", files.folder / "early.html").status == 0
    assert not found_in((files.folder / "early.html").read_text(), VALUES)
    told = len(webhook_server.messages)
    monitor_core.run(file, as_of=day(8))
    assert not found_in(f"{stored()} {shown(file)} {json.dumps(webhook_server.messages[told:])}", VALUES)
    if store_url.startswith("sqlite"):
        assert b"zelda" not in (files.folder / "store.db").read_bytes()
    kept = monitor_core.history("test", metric=["psi", "null_rate"], end=day(7))["value"].dropna().tolist()
    assert sorted(kept) == sorted(counts)
    assert "200 of 200 rows are unexpected" in shown(file)


def test_a_column_called_name_is_no_condition(files):
    log = LOG.assign(name=LOG["id"].map("Zelda Number{}".format))
    result = files.run(log, as_of=day(8), segments=[{"name": "large", "where": "amount > 30"}])
    assert find(result, "row_count", segment={"name": "large"}).value
    assert "Zelda" not in stored()


@pytest.fixture
def snapshot(files):
    draw = random.Random(0)
    ssn = [f"{draw.randrange(100, 900)}-11-{draw.randrange(1000, 9999)}" for _ in range(74)]
    table = LOG[["city"]].assign(ssn=draw.choices(ssn, k=len(LOG)))
    columns = {"timestamp": None, "id": None, "redact": "ssn"}
    return ssn, lambda night: files.run(table, "data", as_of=day(night), columns=columns)


def test_a_snapshots_hashes_need_a_key_that_is_not_in_the_store(snapshot, monkeypatch, tmp_path):
    monkeypatch.delenv("DRIFTLINE_KEY")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    ssn, run = snapshot
    run(1)
    assert find(run(2), "psi", "ssn").value == 0
    key = tmp_path / "home/driftline/key"
    assert key.stat().st_mode & 0o077 == 0
    assert not found_in(stored(), [*ssn, key.read_text().strip()])


def test_with_another_key_a_hidden_column_is_not_compared_and_the_run_says_so(snapshot, monkeypatch):
    _, run = snapshot
    run(1)
    monkeypatch.setenv("DRIFTLINE_KEY", "that of another machine")
    result = run(2)
    assert (result.status, find(result, "psi", "ssn").value, find(result, "psi", "city").value) == ("ok", None, 0)
    assert "DRIFTLINE_KEY" in result.notes[0]


def test_a_stored_baseline_is_found_under_its_pseudonyms(files):
    log = LOG.assign(model=(LOG["id"] % 2).map("zelda{}@example.com".format))
    settings = {"columns": {"model": "model"}, "baseline": {"start": day(0), "end": day(5)}, "segments": "city"}
    live = files.run(log, as_of=day(8), **settings)
    kept = files.run(log[log["id"] >= 1000], as_of=day(8), **settings)
    assert kept.drift.equals(live.drift) and "comes from the store" in " ".join(kept.notes)
    assert len(live.explanation.models) == 2 and all(one.rows for one in live.explanation.models)


@pytest.mark.parametrize("kind", ["duckdb", "sqlite", "postgresql"])
@pytest.mark.parametrize(
    "query", ["SELECT * FROM log WHERE WHERE city = '${TENANT}'", "SELECT * FROM log WHERE city = ${TENANT}"]
)
def test_a_variable_in_a_broken_query_is_not_quoted(warehouse_of, webhook_server, monkeypatch, kind, query):
    monkeypatch.setenv("TENANT", "Zelda.Hyrule@example.com")
    warehouse = warehouse_of(kind)
    warehouse.write(LOG[["id", "ts", "city"]])
    outcome = command(
        "run", warehouse.file("data", source={"table": None, "query": query}, notify=[{"webhook": webhook_server.url}])
    )
    assert outcome.status == 1 and webhook_server.messages
    said = f"{outcome} {stored()} {webhook_server.messages}".lower()
    assert "zelda" not in said and "hyrule" not in said


@pytest.mark.parametrize("role", ["model", "segment"])
def test_a_model_or_segment_that_is_redacted_later_keeps_its_incidents(files, webhook_server, role):
    log = LOG.drop(columns="salary").assign(x=LOG["x"].mask(LOG["id"] >= 1200))
    columns = {"model": "team"} if role == "model" else {}
    policy = {"name": "gaps", "metric": "null_rate", "columns": "x", "warning": 0.5, "segments": "all"}
    settings = {"policies": [policy], "notify": [{"webhook": webhook_server.url}], "disable": "all"}
    settings |= {} if columns else {"segments": "team"}
    before = files.run(log, as_of=day(7), columns=columns, **settings)
    after = files.run(log, as_of=day(8), columns=columns | {"redact": "team"}, **settings)
    assert {one["id"] for one in after.incidents} == {one["id"] for one in before.incidents} != set()
    assert len(webhook_server.messages) == 1
    assert not found_in(stored() + json.dumps(after.as_json()), log["team"])


@pytest.mark.parametrize(
    "values",
    [
        ["Mary Johnson", "Wei Zhang", "Carlos Ortega", "Oyelaran Adeyemi"],
        ["JOHNSON, MARY", "ZHANG, WEI", "ORTEGA, CARLOS"],
        ["mary.johnson", "wei.zhang", "carlos.ortega"],
        ["12 Elm Street, Springfield"],
        [f"QQ{593_455 + 771 * number}C" for number in range(25)],
    ],
    ids=lambda values: values[0],
)
def test_a_few_personal_values_that_spill_into_a_vocabulary_are_not_quoted(files, values):
    spilt = LOG["id"].map(lambda row: values[row % len(values)])
    result = files.run(LOG.assign(city=LOG["city"].mask(on_day(LOG, 7), spilt)), as_of=day(8))
    assert result.status == "critical" and not found_in(stored() + json.dumps(result.as_json()), values)
