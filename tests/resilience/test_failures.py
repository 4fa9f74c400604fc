"""A failure is one line with the documented status, shows no secret, and leaves the store as it was."""

import logging
import zlib
from contextlib import suppress
from urllib.parse import quote

import psycopg
import pytest
from fastapi.testclient import TestClient
from psycopg import sql

from monitor_core import secrets
from monitor_core.dashboard.access import LoopbackGate
from monitor_core.dashboard.app import create_app
from monitor_core.store.database import Store
from tests.support.commands import command, contents, results
from tests.support.logs import driftline
from tests.support.postgresql import PASSWORD
from tests.support.programs import free_port
from tests.support.webhooks import SECRET


@pytest.fixture(autouse=True)
def _nothing_known(monkeypatch):
    """What an earlier test taught the mask would hide a leak."""
    monkeypatch.setattr(secrets, "_known", set())


def assert_fails(night, status, said, *options, **settings):
    night.run(None, notify=False)
    before = results()
    outcome = command("run", night.file(**settings), "--as-of", night.as_of, "--json", *options)
    assert (outcome.status, outcome.out, len(outcome.err.splitlines())) == (status, "", 1)
    assert said in outcome.err
    assert (results(), night.told()) == (before, [])
    return outcome.err


@pytest.mark.parametrize("kind", ["parquet", "duckdb", "sqlite", "postgresql"])
def test_a_missing_table_or_column_and_a_bad_key(night_in, kind):
    night = night_in(kind)
    said = [
        assert_fails(night, 1, "nowhere", source=night.warehouse.place("nowhere")),
        assert_fails(night, 1, "Did you mean 'score'", columns={"score": "scores"}),
        assert_fails(night, 2, "Did you mean 'window'", windw="day"),
    ]
    assert PASSWORD not in "".join(said)


@pytest.mark.parametrize(
    "password", ["Wr0ngHorse", "Xq7", "Left9%40Right9", "Left9/Right9", "Left9 Right9", "Left9#Right9"]
)
@pytest.mark.parametrize("is_up", [True, False])
def test_a_wrong_password_or_a_closed_port(night, postgresql, password, is_up):
    url = f"postgresql://monitor:{password}@127.0.0.1:{postgresql.port if is_up else free_port()}/postgres"
    cause = "password authentication failed" if is_up else "refused"
    source = {"url": url, "table": "log", "path": None}
    said = assert_fails(night, 1, cause, source=source) + assert_fails(night, 1, cause, "--store", url)
    assert not [part for part in ("Wr0ngHorse", "Xq7", "Left9", "Right9") if part in said]


@pytest.mark.parametrize("rest", ["", "/Right9", "?Right9"])
def test_an_at_sign_in_a_password_is_not_taken_for_the_host(night, rest):
    url = f"postgresql://monitor:Left9@127.0.0.1:{free_port()}{rest}@127.0.0.1/postgres"
    source = {"url": url, "table": "log", "path": None}
    said = assert_fails(night, 2, "%40", source=source) + assert_fails(night, 2, "%40", "--store", url)
    assert not [part for part in ("Left9", "Right9", "127.0.0.1") if part in said]


def test_a_store_that_is_no_database_is_left_alone(night, tmp_path):
    (tmp_path / "notes.txt").write_text("mine" * 100)
    outcome = driftline("run", night.file(), "--store", tmp_path / "notes.txt")
    assert (outcome.returncode, len(outcome.stderr.splitlines())) == (1, 1)
    assert (tmp_path / "notes.txt").read_text() == "mine" * 100


def readable(value):
    with suppress(zlib.error, TypeError):
        return str(zlib.decompress(value))
    return str(value)


@pytest.mark.parametrize(
    ("password", "form"),
    [
        ("Left9@Right9", "{user}:{encoded}@{place}"),
        ("Left9/ Right9", "{user}:{plain}@{place}"),
        ("Left9 Right9", "{user}@{place}?password={plain}"),
        ("Xq~", "{user}:{plain}@{place}"),
    ],
)
def test_planted_secrets_turn_up_nowhere(night_in, postgresql, webhook_server, tmp_path, caplog, password, form):
    caplog.set_level(logging.DEBUG)
    night = night_in("postgresql")
    night.explain = "always"
    user = f"planted{zlib.crc32(password.encode())}"
    with psycopg.connect(night.warehouse.url) as connection:
        connection.execute(sql.SQL(f"CREATE ROLE {user} SUPERUSER LOGIN PASSWORD {{}}").format(password))
    place = night.warehouse.url.partition("@")[2]
    url = "postgresql://" + form.format(user=user, plain=password, encoded=quote(password, safe=""), place=place)
    notify = [
        {"webhook": webhook_server.url, "headers": {"X-Key": 8675309123}},
        {"slack": webhook_server.url},
        {"email": "a@example.com", "smtp": f"smtp://me:Mail9 Pass9@127.0.0.1:{free_port()}"},
    ]
    file, store = night.file(source={"url": url}, notify=notify), ("--store", url)
    webhook_server.replies += [(403, {}, f"no such hook: {webhook_server.url}")] * 2
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr("monitor_core.alerts.delivery.BACK_OFF_SECONDS", ())
        outcomes = [
            command("check", file, *store),
            command("run", file, "--as-of", night.as_of, *store),
            command("run", file, "--as-of", night.as_of, "--json", *store),
            command("alerts", *store),
            command("report", file, "--output", tmp_path / "report.html", *store),
            command("prune", "--keep", "1 day", *store),
            command("init", "--url", url, "--table", "log", "--output", tmp_path / "new.yaml"),
        ]
    assert [outcome.status for outcome in outcomes] == [0, 1, 1, 0, 0, 0, 0]
    stored = [readable(value) for rows in contents(url).values() for row in rows for value in row]
    with Store(url) as opened:
        client = TestClient(create_app(lambda: opened, LoopbackGate()), base_url="http://127.0.0.1")
        paths = ("", "/runs/2", "/deliveries", "/incidents", "/measurements.csv")
        pages = [client.get(f"/api/monitors/test{path}").raise_for_status().text for path in paths]
    places = {
        "pages": " ".join(pages),
        "report": (tmp_path / "report.html").read_text(),
        "output": str(outcomes),
        "log": caplog.text,
        "store": " ".join(stored),
        "messages": str(webhook_server.messages),
        "file": (tmp_path / "new.yaml").read_text(),
    }
    assert user in places["store"] and len(webhook_server.messages) == 2
    planted = ("Left9", "Right9", "Xq~", "Mail9", "Pass9", "8675309123", SECRET.rpartition("/")[2])
    assert not [(name, secret) for name, text in places.items() for secret in planted if secret in text]
