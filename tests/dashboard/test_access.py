"""Who comes in to `driftline serve`."""

import httpx
import pytest
from playwright.sync_api import expect

from monitor_core.dashboard.access import TokenGate
from tests.dashboard.stores import client_of, every_route, serving
from tests.support.logs import driftline

pytestmark = pytest.mark.xdist_group("dashboard")

TOKEN = "a-token-of-some-length"
ROUTES = every_route("shop", 1, 1)
ACKNOWLEDGE = "/api/monitors/shop/incidents/1/acknowledge"


def test_no_route_answers_without_the_token(own_store):
    strangers = [{}, {"Authorization": "Bearer wrong"}, {"Cookie": f"driftline_session={TOKEN}"}, {"Cookie": b"\xff=1"}]
    with client_of(own_store, TokenGate(TOKEN)) as client:
        for method, path in ROUTES:
            for headers in strangers:
                response = client.request(method, path, json={}, headers=headers)
                assert (response.status_code, "shop" in response.text) == (401, False), path
            assert client.request(method, path, json={}, headers={"Authorization": f"Bearer {TOKEN}"}).is_success
        assert {client.get(path).status_code for path in ("/docs", "/redoc", "/openapi.json")} == {404}


@pytest.mark.parametrize("host", ["elsewhere.example", "localhost.example", "127.0.0.1.example:80", "[", ""])
def test_on_loopback_no_route_answers_to_another_host_name(client, host):
    assert {client.request(*route, json={}, headers={"Host": host}).status_code for route in ROUTES} == {403}


@pytest.mark.parametrize("host", ["localhost:8050", "127.0.0.1", "[::1]:8050"])
def test_loopback_goes_by_each_of_its_names(client, host):
    assert client.get("/", headers={"Host": host}).is_success


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Origin": "http://127.0.0.1:9"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
    ],
)
def test_a_change_from_another_site_is_refused(client, headers):
    assert client.post(ACKNOWLEDGE, json={}, headers=headers).status_code == 403
    assert not client.get("/api/monitors/shop/incidents/1").json()["acknowledged"]


def test_a_change_is_a_small_json_post(client):
    assert client.get(ACKNOWLEDGE).status_code == 405
    assert client.post(ACKNOWLEDGE, content="{}", headers={"Content-Type": "text/plain"}).status_code == 400
    assert client.post(ACKNOWLEDGE, json={"note": "x" * 20_000}).status_code == 413
    assert client.post(ACKNOWLEDGE, json={}, headers={"Origin": "http://127.0.0.1"}).is_success


def test_signing_in_keeps_the_page_that_was_asked_for(page, filled):
    with serving(filled.url, DRIFTLINE_TOKEN=TOKEN) as site:
        page.goto(f"{site}monitors/shop?tab=runs")
        for token, words in (("wrong", "That is not the token"), (TOKEN, "The newest revision of each window")):
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
            expect(page.locator("main")).to_contain_text(words)
        assert page.evaluate("document.cookie") == ""


@pytest.mark.parametrize(
    ("options", "words"), [(["--host", "0.0.0.0"], "needs a token"), (["--token", "short"], "at least 16 characters")]
)
def test_an_unsafe_server_does_not_start(options, words):
    refused = driftline("serve", *options, timeout=60)
    assert (refused.returncode, words in refused.stderr) == (2, True)


def test_a_port_in_use_is_named(site):
    refused = driftline("serve", "--port", httpx.URL(site).port, timeout=60)
    assert (refused.returncode, "Try another --port" in refused.stderr) == (1, True)
