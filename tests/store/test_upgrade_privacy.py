"""A store in which release 0.1 quoted personal values, and was run as of a year to come.

releases/0001-personal.db is what that release left after `night` for days 5 and 6, and for its stray row's day.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from monitor_core import history, run
from tests.support.leaks import found_in, shown, stored
from tests.support.logs import START, Warehouse, day

PHONES = [f"+47 912 {30_000 + 37 * number}" for number in range(70)]
NUMBERS = [f"{401 + number}-55-{1000 + 91 * number}" for number in range(20)]
OWNERS = ["ada@mail.example", "bo@mail.example"]


def night(folder, store, as_of, hook, *, days=range(6), **columns):
    """From day 5 on, one caller floods the log and half of x is null. From day 7 on, y is too."""
    rows = pd.RangeIndex(days.start * 280, days.stop * 280)
    log = pd.DataFrame({"ts": START + pd.to_timedelta(rows // 280, unit="D"), "owner": [OWNERS[at % 2] for at in rows]})
    log["phone"] = [PHONES[at // 2 % 70 if at < 1400 or at % 4 < 2 else 0] for at in rows]
    log["ssn"] = [NUMBERS[at // 2 % 20] for at in rows]
    log["x"], log["y"] = ((rows % 15).where((rows < 280 * first) | (rows % 4 < 2)) for first in (5, 7))
    warehouse = Warehouse("duckdb", folder)
    warehouse.write(pd.concat([log, log[:1].assign(ts=START.replace(year=2213))]))
    monitor = warehouse.monitor(
        "data",
        source={"url": None, "connection": "warehouse"},
        columns={"id": None, "model": "owner", "redact": "ssn", **columns},
        baseline={"start": day(0), "end": day(4)},
        notify=[{"webhook": hook}],
    )
    return run(monitor, as_of=as_of, store=store, connections=lambda _: warehouse.url)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("DRIFTLINE_STORE", str(tmp_path / "old.db"))
    return shutil.copy(Path(__file__).with_name("releases") / "0001-personal.db", tmp_path / "old.db")


def test_old_values_are_hidden_at_once_and_not_deleted(store, tmp_path):
    with closing(sqlite3.connect(store)) as old:
        (measured,) = old.execute("SELECT count(*) FROM driftline_results").fetchone()
    assert not found_in(shown(Warehouse("duckdb", tmp_path).file("data")), [*PHONES, *NUMBERS, *OWNERS])
    assert len(history("test")) == measured
    assert found_in(stored(), [*PHONES, *OWNERS]) == sorted([*PHONES, *OWNERS])
    assert not found_in(stored(), NUMBERS)


def test_incidents_and_the_stored_baseline_carry_on(store, tmp_path, webhook_server):
    result = night(tmp_path, store, day(7), webhook_server.url, days=range(6, 7))
    open_ = {(one["policy"], one["column"]) for one in result.incidents}
    assert {("nulls", "x"), ("drift", "phone")} <= open_ and not webhook_server.messages
    assert {one.value for one in result.values if (one.column, one.metric) == ("ssn", "unseen_share")} == {0}

    night(tmp_path, store, day(8), webhook_server.url, days=range(6, 8))
    (message,) = webhook_server.messages
    assert {(one["news"], one["column"]) for one in message["incidents"]} == {("opened", "y")}
    assert not found_in(str(message), [*PHONES, *OWNERS])


def test_show_brings_a_column_back_with_its_history(store, tmp_path, webhook_server):
    night(tmp_path, store, day(7), webhook_server.url, days=range(7), show=["phone", "owner"])
    assert set(
        history("test", metric="psi", column="phone", end=day(7)).dropna(subset="value")["model"].value_counts()
    ) == {3}
    assert PHONES[0] in shown(Warehouse("duckdb", tmp_path).file("data"))
    night(tmp_path, store, day(7), webhook_server.url, days=range(7))
    assert not webhook_server.messages
