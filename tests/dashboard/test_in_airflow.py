"""The dashboard inside a real Airflow, with its login and permissions."""

import json
import re
import shutil
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

import monitor_core
from driftline_airflow.sandbox import Sandbox
from monitor_core.jobs.run import measure_and_judge
from monitor_core.store.database import Store
from tests.dashboard.stores import DAYS, every_route
from tests.support.airflow import Airflow
from tests.support.browser import card, drawn, settle, watched_page
from tests.support.logs import START
from tests.support.programs import free_port

pytestmark = pytest.mark.xdist_group("dashboard")

# The simple auth manager has roles but no rules for single DAGs.
AUTH_MANAGER = """
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager

class ShopIsPrivate(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **rest):
        is_denied = user.username == "outsider" and details is not None and details.id == "driftline_shop"
        return not is_denied and super().is_authorized_dag(user=user, details=details, **rest)
"""
USERS = {"admin": "admin", "outsider": "admin", "reader": "viewer"}
ROUTES = [*every_route("shop", 1, 1), ("GET", "/dags/driftline_shop")]


@pytest.fixture(scope="module")
def airflow(filled, tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    (home / "rules.py").write_text(AUTH_MANAGER)
    store = f"sqlite:///{shutil.copy(filled.path, home)}"
    settings = {
        "DRIFTLINE_STORE": store,
        "PYTHONPATH": str(home),
        "AIRFLOW__CORE__AUTH_MANAGER": "rules.ShopIsPrivate",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(map(":".join, USERS.items())),
    }
    sandbox = Sandbox(home, filled.files["shop"].parent, port=free_port(), settings=settings)
    passwords = Path(sandbox.environment["AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE"])
    passwords.write_text(json.dumps(dict.fromkeys(USERS, sandbox.password)))
    monitor = monitor_core.load(filled.files["shop"])
    with Store(store) as opened:
        as_of = START.to_pydatetime().replace(day=1 + DAYS)
        measure_and_judge(monitor, opened, as_of, run_url=f"{sandbox.url}/dags/driftline_shop/runs")
    with (
        sandbox.serving([("api-server",), ("dag-processor",)]) as check,
        httpx.Client(base_url=sandbox.url, timeout=60, trust_env=False) as client,
    ):
        yield Airflow(sandbox, client, check)


@pytest.fixture
def visitor(airflow):
    """Asks for a route of the dashboard as a user, or as nobody."""
    with httpx.Client(base_url=airflow.url, timeout=60, trust_env=False, follow_redirects=True) as client:

        def sign_in(name=None):
            login = name and client.post("/auth/token", json={"username": name, "password": airflow.password})
            headers = {"Authorization": f"Bearer {login.json()['access_token']}"} if login else {}
            return lambda method, path, **more: client.request(
                method, f"/driftline{path}", json={}, headers=headers | more
            )

        yield sign_in


def test_every_route_refuses_an_anonymous_visitor(visitor):
    anonymous = visitor()
    for route in ROUTES:
        assert anonymous(*route).status_code == 401, route
        assert anonymous(*route, Authorization="Bearer forged").status_code in (401, 403), route
    assert {anonymous("GET", path).status_code for path in ("/docs", "/openapi.json")} == {404}


def test_every_route_hides_a_monitor_from_a_user_who_may_not_read_its_dag(visitor):
    admin, outsider = visitor("admin"), visitor("outsider")
    for method, path in ROUTES:
        assert admin(method, path).status_code == 200, path
        response = outsider(method, path)
        assert response.status_code == (403 if "shop" in path else 200), path
        assert "shop" not in response.text, path
    assert {one["name"] for one in outsider("GET", "/api/monitors").json()["monitors"]} == {"pets", "prices"}


def test_a_change_needs_the_right_to_edit_and_must_not_be_cross_site(visitor):
    reader, path = visitor("reader"), "/api/monitors/shop/incidents/2"
    assert reader("GET", "/api/monitors/shop").json()["may_edit"] is False
    for action in ("acknowledge", "mute", "unmute", "accept"):
        assert reader("POST", f"{path}/{action}").status_code == 403
    assert visitor("admin")("POST", f"{path}/accept", **{"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert [event["kind"] for event in reader("GET", path).json()["history"]] == ["opened"]


def test_from_an_alerts_link_through_the_login_the_menu_and_the_dags_tab(airflow, browser):
    airflow.dag("driftline_shop")
    with watched_page(browser, strict=False, color_scheme="dark") as page:
        page.goto(f"{airflow.url}/driftline/monitors/shop")
        page.get_by_role("link", name="Sign in to Airflow").click()
        page.locator("[name=username]").fill("admin")
        page.locator("[name=password]").fill(airflow.password)
        page.locator("[type=submit]").click()
        expect(page.locator("h1")).to_have_text("shop")

        page.goto(airflow.url)
        page.get_by_role("link", name="Driftline", exact=True).click()
        inside = page.frame_locator("iframe")
        expect(inside.get_by_role("row", name="prices")).to_contain_text("Healthy")
        expect(inside.locator("html")).to_have_attribute("data-theme", "dark")

        page.goto(f"{airflow.url}/dags/driftline_shop")
        page.locator("a[href$='plugin/driftline-monitor']").click()
        assert "champion" in [one["label"] for one in drawn(card(inside, "Model drift"))]
        inside.locator(".tabs").get_by_role("link", name="Incidents").click()
        settle(inside).get_by_role("row", name="amount").first.click()
        inside.get_by_role("button", name="Acknowledge").click()
        expect(card(inside, "History")).to_contain_text("Acknowledged by admin")
        inside.get_by_role("button", name="Close").click()
        settle(inside).get_by_role("link", name="Summary").click()
        inside.get_by_role("link", name="How it was computed").click()
        inside.get_by_role("link", name="Rerun in Airflow").click()
        expect(page).to_have_url(re.compile("/dags/driftline_shop/runs$"))
        expect(page.locator("iframe")).to_have_count(0)
