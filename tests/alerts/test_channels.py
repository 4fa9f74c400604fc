"""Each kind of channel against a real server, and the settings that describe one."""

import json
import logging
import re

import pytest
import trustme
from apprise.plugins import pagerduty

from monitor_core.alerts.delivery import deliver
from monitor_core.alerts.tracking import MessageContext
from monitor_core.config.channels import by_name
from monitor_core.config.loading import build
from monitor_core.errors import ConfigError
from monitor_core.policy.verdict import Subject
from tests.support.mail import MailServer, body, server_context
from tests.support.nights import settings, verdict
from tests.support.webhooks import SECRET, WebhookServer

HOSTILE = "<script><!channel>{{ 7*7 }}=1+1\r\nBcc: x@example.com\0=?utf-8?q?=0A?=*_\u2028"
ADA, BOB = "ada@example.com", "bob@example.com"


@pytest.fixture
def tell(local_nights):
    """Runs the next night with one channel, and delivers."""
    numbers = iter(range(1, 100))

    def tell(channel, *verdicts):
        local_nights.configure(notify=[channel], dashboard_url="https://airflow.example.com/driftline/")
        context = MessageContext(run_url="https://airflow.example.com/dags/flights/runs/1?a=b&c=d")
        local_nights.run(next(numbers), *(verdicts or [verdict("w")]), context=context)
        return deliver(local_nights.monitor, local_nights.store)

    return tell


def test_an_email_says_what_changed_as_text_and_html(tell, mail_server):
    nulls = verdict("c", Subject("nulls", column="wind_speed"), change="nulls 0.2% to 41%")
    assert tell({"email": [ADA, f"Bob Ö, Jr <{BOB}>"], "smtp": mail_server.url}, verdict("w"), nulls).sent == ["email"]
    (mail,) = mail_server.messages
    assert mail["Subject"] == "[Critical] flights: wind_speed: nulls 0.2% to 41% (+1 more)"
    assert (mail["From"], mail_server.recipients) == ("Driftline <driftline@example.com>", [[ADA, BOB]])
    for text in (body(mail), body(mail, "html")):
        for part in ("nulls 0.2% to 41%", "threshold 0.2", "since 2013-03-05", "/driftline/monitors/flights", "runs/1"):
            assert part in text


@pytest.mark.parametrize(
    ("tls", "password"), [("starttls", "p@ss/word"), ("implicit", "p@ss/word"), ("starttls", "pä55")]
)
def test_a_login_goes_over_tls(tell, authority, tls, password):
    with MailServer(tls=tls, context=server_context(authority), login=(BOB, password)) as server:
        url = server.url.replace("//", f"//bob%40example.com:{password.replace('/', '%2F')}@")
        assert tell({"email": ADA, "smtp": url}).sent
    assert (server.encrypted, server.messages[0]["From"]) == ([True], f"Driftline <{BOB}>")


@pytest.mark.parametrize(
    ("tls", "certificate", "cause"),
    [
        (None, "right", "offers no STARTTLS"),
        ("starttls", "unknown", "certificate .* not trusted"),
        ("implicit", "unknown", "certificate .* not trusted"),
        ("starttls", "other host", "certificate .* not trusted"),
        ("starttls", "right", r"refused the login \(535\)"),
    ],
)
def test_a_password_is_neither_sent_unsafely_nor_shown(tell, authority, tls, certificate, cause):
    issuer = trustme.CA() if certificate == "unknown" else authority
    context = server_context(issuer, "mail.test" if certificate == "other host" else "127.0.0.1")
    with MailServer(tls=tls, context=context, login=("bob", "another")) as server:
        error = tell({"email": ADA, "smtp": server.url.replace("//", "//bob:hunter22@")}).failed["email"]
    assert re.search(cause, error) and "hunter22" not in error
    assert bool(server.logins) == ("login" in cause) and not server.messages


def test_a_recipient_refused_for_now_gets_the_messages_later(tell, mail_server):
    channel = {"email": [ADA, BOB], "smtp": mail_server.url, "from": "ML <ml@example.org>"}
    mail_server.refuse[BOB] = "450 Mailbox busy"
    assert f"refused {BOB} (450 Mailbox busy)" in tell(channel).failed["email"]
    assert tell(channel, verdict("c")).failed
    mail_server.refuse.clear()
    assert not tell(channel, verdict("c")).failed
    assert mail_server.recipients == [[ADA], [ADA], [BOB], [BOB]]
    assert mail_server.messages[0]["From"] == "ML <ml@example.org>"


def test_hostile_text_stays_text_in_an_email(tell, mail_server):
    tell({"email": ADA, "smtp": mail_server.url}, verdict("w", Subject("drift", column=HOSTILE), change=HOSTILE))
    (mail,) = mail_server.messages
    assert mail_server.recipients == [[ADA]] and "Bcc" not in mail
    assert "{{ 7*7 }}" in mail["Subject"] and not re.search(r"[\0\r\n\u2028]", mail["Subject"])
    assert "&lt;script&gt;&lt;!channel&gt;{{ 7*7 }}" in body(mail, "html") and "<script" not in body(mail, "html")


@pytest.mark.parametrize("text", ["x", HOSTILE * 20, "&" * 5000, "🙂" * 5000], ids=["short", "hostile", "&", "emoji"])
def test_slack_gets_plain_text_within_its_limits(tell, webhook_server, text):
    verdicts = [verdict("w", Subject("drift", text, (), f"{number}{text}"), change=text) for number in range(600)]
    assert tell({"slack": webhook_server.url}, *verdicts).sent
    (message,) = webhook_server.messages
    header, *blocks, links = message["blocks"]
    texts = [element for block in blocks for element in block.get("elements") or [block["text"]]]
    assert len(blocks) + 2 <= 50 and len(header["text"]["text"]) <= 150 and len(json.dumps(blocks)) <= 12_000
    assert all(one["type"] == "plain_text" and 0 < len(one["text"]) <= 3000 for one in texts)
    assert "<" not in json.dumps([message["text"], texts])
    assert texts[-1]["text"] == f"{600 - (len(texts) - 2) // 2} more not shown. Incidents open in all: 600."
    assert "runs/1?a=b&amp;c=d|See the Airflow run>" in links["text"]["text"]


def test_a_webhook_over_https_checks_the_certificate_and_sends_its_headers(tell, authority):
    with WebhookServer(context=server_context(trustme.CA())) as server:
        assert "not trusted" in tell({"webhook": server.url}).failed["webhook"]
    with WebhookServer(context=server_context(authority)) as server:
        assert tell({"webhook": server.url.replace("//", "//me:pw@"), "headers": {"X-Key": "k3y-k3y-k3y"}}).sent
    assert server.requests[0].headers.items() >= {"Authorization": "Basic bWU6cHc=", "X-Key": "k3y-k3y-k3y"}.items()


@pytest.mark.parametrize("kind", ["slack", "apprise"])
@pytest.mark.parametrize("status", [302, 307, 404])
def test_no_redirect_is_followed_and_no_secret_is_repeated(tell, webhook_server, caplog, kind, status):
    caplog.set_level(logging.DEBUG)
    url = webhook_server.url.replace("http", "json") if kind == "apprise" else webhook_server.url
    with WebhookServer() as elsewhere:
        webhook_server.replies = [(status, {"Location": elsewhere.url}, f"Cannot POST /services/{SECRET}")] * 3
        error = tell({kind: url}).failed[kind]
    assert str(status) in error and "s3cr3t" not in error + caplog.text
    assert not elsewhere.requests


def test_apprise_urls(tell, webhook_server):
    tell({"apprise": webhook_server.url.replace("http", "json")}, verdict("c", change="<!channel> @everyone"))
    (message,) = webhook_server.messages
    assert message["type"] == "failure" and message["title"].startswith("[Critical] flights: temp")
    assert "<!channel>" not in message["message"] and "@everyone" not in message["message"]


def test_pagerduty_is_resolved_when_the_last_incident_closes(tell, webhook_server, monkeypatch):
    for region in pagerduty.PAGERDUTY_API_LOOKUP:
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, webhook_server.url)
    for temp, wind in ("cc", "c.", ".."):
        other = verdict(wind, Subject("drift", column="wind"))
        tell({"apprise": "pagerduty://integrationkey@apikey"}, verdict(temp), other).raise_for_failures()
    events = [(event["event_action"], event["dedup_key"]) for event in webhook_server.messages]
    assert events == [("trigger", "driftline/incidents/flights"), ("resolve", "driftline/incidents/flights")]


def test_default_names_and_reprs_hold_no_secret():
    hook = f"https://hooks.example.com/{SECRET}"
    notify = [
        {"email": ADA, "smtp": "smtp://me:s3cr3t@mail.example.com"},
        {"slack": hook, "min_severity": "Critical"},
        {"slack": hook},
        {"slack": hook},
        {"name": "slack-2", "webhook": hook, "headers": {"Authorization": "Bearer s3cr3t"}},
        {"connection": "hub", "type": "webhook", "policies": "drift"},
    ]
    monitor = build(settings(notify=notify))
    assert list(by_name(monitor.notify)) == [
        "email",
        "slack-critical",
        "slack",
        "slack-3",
        "slack-2",
        "webhook-hub-drift",
    ]
    assert "s3cr3t" not in repr(monitor) + json.dumps(monitor.definition)


@pytest.mark.parametrize(
    ("channels", "cause"),
    [
        ({"slack": "http://hooks.example.com/s3cr3t"}, "must start with https://"),
        ({"webhook": "http://127.0.0.1.example.com/s3cr3t"}, "must start with https://"),
        ({"slack": "hooks.example.com/s3cr3t"}, "must start with https://"),
        ({"slack": "https://example.com/a s3cr3t"}, "cannot hold spaces"),
        ({"email": ADA}, "exactly one of smtp, connection"),
        ({"email": ADA, "smtp": "smtp://me:s3cr3t/x@mail"}, "percent-encoded"),
        ({"email": ADA, "smtp": "smtp://mail?tls=no"}, "no option"),
        ({"email": f"{ADA}, {BOB}", "smtp": "smtp://mail"}, "not one e-mail address"),
        ({"email": f"{ADA}\nBcc: {BOB}", "smtp": "smtp://mail"}, "not one e-mail address"),
        ({"smtp": "smtp://mail"}, "Name the recipients"),
        ({"slack": "https://example.com/s3cr3t", "connection": "x"}, "exactly one"),
        ({"webhook": "https://example.com", "headers": {"A": "s3cr3t\nB: c"}}, "one line"),
        ({"connection": "x", "type": "email"}, "Name the recipients"),
        ({"connection": "x", "policies": "drfit"}, "Did you mean 'drift'"),
        ({"min_severity": "critical"}, "exactly one"),
        ([{"name": "a", "connection": "x"}, {"name": "a", "connection": "y"}], "Two channels are named 'a'"),
    ],
)
def test_bad_channels_are_refused(channels, cause):
    with pytest.raises(ConfigError, match=f"notify.*{cause}") as raised:
        build(settings(notify=channels))
    assert "s3cr3t" not in str(raised.value)
