import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from monitor_core.alerts.delivery import deliver
from monitor_core.alerts.failures import announce_failure
from monitor_core.errors import UnavailableError
from monitor_core.store.database import Store
from monitor_core.store.outbox import delivery_log
from monitor_core.store.schema import metadata
from tests.support.nights import Nights, settings, verdict
from tests.support.programs import free_port
from tests.support.webhooks import WebhookServer

DELIVER = """
import json, sys
from monitor_core.alerts.delivery import deliver
from monitor_core.config.loading import build
from monitor_core.store.database import Store
deliver(build(json.loads(sys.argv[1])), Store(sys.argv[2])).raise_for_failures()
"""


def send(nights, **options):
    return deliver(nights.monitor, nights.store, **options)


def news(server):
    return [incident["news"] for message in server.messages for incident in message["incidents"]]


def log(nights):
    with nights.store.reading() as connection:
        return [(row.channel, row.state, row.attempts) for row in reversed(delivery_log(connection))]


@pytest.fixture
def hooked(nights, webhook_server):
    """One message waits for one webhook."""
    nights.configure(notify=[{"webhook": webhook_server.url}])
    nights.run(1, verdict("w"))
    return nights


def test_a_message_is_sent_once(hooked, webhook_server):
    assert [send(hooked).sent for _ in range(2)] == [["webhook"], []]
    (request,) = webhook_server.requests
    assert request.headers["Idempotency-Key"] == request.json["id"]
    assert request.json["window"] == {"start": "2013-03-05T00:00:00-05:00", "end": "2013-03-06T00:00:00-05:00"}
    assert request.json["incidents"][0].items() >= {"column": "temp", "value": 0.31, "threshold": 0.2, "id": 1}.items()


def test_a_dead_channel_blocks_no_other_and_catches_up_in_order(nights, webhook_server):
    dead = f"http://127.0.0.1:{free_port()}/hook/an0therS3cretToken"
    nights.configure(notify=[{"webhook": dead}, {"slack": webhook_server.url}])
    for night, sign in enumerate("w.", start=1):
        nights.run(night, verdict(sign))
        report = send(nights)
        assert report.sent == ["slack"]
        with pytest.raises(UnavailableError, match=r"^Could not send to webhook: cannot talk to .*refused\.$"):
            report.raise_for_failures()
    assert log(nights) == [
        ("webhook", "waiting", 6),
        ("slack", "sent", 1),
        ("webhook", "waiting", 0),
        ("slack", "sent", 1),
    ]
    with WebhookServer() as mended:
        nights.configure(notify=[{"webhook": mended.url}, {"slack": webhook_server.url}])
        send(nights).raise_for_failures()
    assert news(mended) == ["opened", "recovered"]
    with nights.store.reading() as connection:
        assert "3cr" not in str([connection.execute(table.select()).all() for table in metadata.sorted_tables])


def test_a_channel_that_hangs_delays_neither_another_nor_the_next_run(nights, webhook_server):
    arrived, release = threading.Semaphore(0), threading.Event()
    with WebhookServer() as slow, ThreadPoolExecutor() as pool:
        slow.before_reply = lambda: (arrived.release(), release.wait(30))
        webhook_server.before_reply = arrived.release
        nights.configure(notify=[{"webhook": slow.url}, {"webhook": webhook_server.url}])
        nights.run(1, verdict("w"))
        sending = pool.submit(send, nights)
        assert arrived.acquire(timeout=10) and arrived.acquire(timeout=10)
        assert len(nights.run(2, verdict("."))) == 2
        assert not sending.done()
        release.set()
        assert sending.result().sent == ["webhook", "webhook-2"]


def test_a_short_retry_after_is_waited_for(local_nights, webhook_server):
    local_nights.configure(notify=[{"slack": webhook_server.url}])
    local_nights.run(1, verdict("w"))
    webhook_server.replies = [(503, {}, ""), (429, {"Retry-After": "1"}, "rate_limited")]
    assert send(local_nights).sent == ["slack"]
    _, limited, taken = webhook_server.requests
    assert taken.time - limited.time >= 1


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_retry_after_is_left_to_a_later_run(hooked, webhook_server, as_date):
    pause = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True) if as_date else "3600"
    webhook_server.replies = [(429, {"Retry-After": pause}, "rate_limited")]
    assert "HTTP 429 (rate_limited)" in send(hooked).failed["webhook"]
    assert "asked for a pause" in send(hooked).failed["webhook"]
    assert len(webhook_server.requests) == 1


def test_a_message_that_the_channel_refuses_does_not_hold_up_later_ones(hooked, webhook_server):
    webhook_server.replies = [(400, {}, "invalid_blocks")] * 2
    assert send(hooked).failed
    hooked.run(2, verdict("c"))
    assert send(hooked).failed
    assert not send(hooked).failed
    assert (news(webhook_server), [state for _, state, _ in log(hooked)]) == (["escalated"], ["dropped", "sent"])


def test_a_removed_channel_stops_failing_the_run(hooked):
    hooked.configure(notify=[])
    send(hooked).raise_for_failures()
    assert log(hooked) == [("webhook", "dropped", 1)]


def test_eight_runs_at_once_send_one_message(store_url, webhook_server):
    webhook_server.before_reply = lambda: threading.Event().wait(0.2)

    def run(_):
        with Store(store_url) as store:
            own = Nights(store, notify=[{"webhook": webhook_server.url}])
            own.run(1, verdict("c"))
            return send(own)

    with ThreadPoolExecutor(8) as pool:
        reports = list(pool.map(run, range(8)))
    assert [report.sent for report in reports if report.sent or report.failed] == [["webhook"]]
    assert news(webhook_server) == ["opened"]


def test_a_process_killed_while_sending_leaves_no_claim(hooked, webhook_server, store_url):
    arrived, killed = threading.Event(), threading.Event()
    webhook_server.before_reply = lambda: (arrived.set(), killed.wait(30))
    given = json.dumps(settings(notify=[{"webhook": webhook_server.url}]))
    with subprocess.Popen([sys.executable, "-c", DELIVER, given, store_url]) as process:
        assert arrived.wait(60)
        process.kill()
    killed.set()
    assert [send(hooked).sent for _ in range(2)] == [["webhook"], []]
    first, repeated = webhook_server.messages
    assert first["id"] == repeated["id"]


def test_explanations_are_quoted_in_the_newest_message(hooked, webhook_server):
    hooked.run(2, verdict("c"))
    send(hooked, explained=["temp matters most."])
    assert [message["explained"] for message in webhook_server.messages] == [[], ["temp matters most."]]


def test_connections_give_the_address(local_nights, webhook_server):
    local_nights.configure(notify=[{"connection": name} for name in ("ops", "unknown", "plain")])
    local_nights.run(1, verdict("w"))
    assert "only be read in an Airflow task" in send(local_nights).failed["slack-ops"]
    urls = {"ops": webhook_server.url, "plain": webhook_server.url.replace("http", "ftp")}
    report = send(local_nights, connections=urls.__getitem__)
    assert report.sent == ["slack-ops"] and "blocks" in webhook_server.messages[0]
    assert "https://" in report.failed["slack-plain"] and "unknown" in report.failed["slack-unknown"]


OUTAGES = [
    # runs: a night with a letter for its error, or with + if it is saved; the failures that are announced
    ("1a 1a 2a 3b 4a", "1a"),
    ("1a 2a 7a 8a 9a", "1a 8a"),
    ("1a 2+ 3a", "1a 3a"),
    ("1a 1+ 2b", "1a 2b"),
    ("1+ 1a 2+ 2a 3+ 3a", "1a"),
]


def test_a_failure_is_announced_once_for_an_outage(nights, webhook_server):
    for number, (runs, expected) in enumerate(OUTAGES):
        nights.configure(name=f"outage-{number}", notify=[{"webhook": webhook_server.url}])
        announced = []
        for run in runs.split():
            night, error = int(run[0]), run[1]
            if error == "+":
                nights.run(night, verdict("."))
            elif announce_failure(nights.monitor, nights.store, nights.window(night), f"{error} on {night}").sent:
                announced.append(run)
        assert " ".join(announced) == expected, runs


@pytest.mark.parametrize("opened", [True, False])
def test_a_failure_is_announced_when_the_store_is_what_is_down(local_nights, webhook_server, tmp_path, opened):
    local_nights.configure(notify=[{"webhook": webhook_server.url, "policies": ["drift"]}])
    local_nights.store.close()
    (tmp_path / "store.db").write_bytes(b"not a database" * 100)
    store, error = local_nights.store if opened else None, "Cannot use postgresql://me:hunter22@db/results"
    assert announce_failure(local_nights.monitor, store, local_nights.window(1), error).sent == ["webhook-drift"]
    (message,) = webhook_server.messages
    assert message["title"] == "[Failed] flights: the run failed" and "me:***@db" in message["text"]


def test_nothing_heavy_loads_when_there_is_nothing_to_send(tmp_path):
    code = DELIVER + "print([name for name in ('jinja2', 'smtplib', 'http.client', 'apprise') if name in sys.modules])"
    call = [sys.executable, "-c", code, json.dumps(settings()), str(tmp_path / "store.db")]
    assert subprocess.run(call, capture_output=True, text=True, check=True).stdout == "[]\n"
