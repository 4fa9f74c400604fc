"""`driftline report`."""

import json
import re
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from monitor_core.cli.dashboard import write_report
from monitor_core.dashboard import report as reports
from monitor_core.dashboard.records import Record
from monitor_core.store.database import Store
from tests.dashboard.stores import DAYS, HOSTILE_COLUMN, HOSTILE_VALUES, ON_CALL, PRIVATE
from tests.support.browser import card, drawn, settle
from tests.support.logs import day, driftline, make_log, on_day

pytestmark = pytest.mark.xdist_group("dashboard")

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["fastapi", "starlette", "uvicorn", "airflow"]))
from monitor_core.cli import main
main()
"""


@pytest.fixture(scope="module")
def report(filled, tmp_path_factory):
    """Made with no extra installed, from a file whose variables are not set."""
    folder = tmp_path_factory.mktemp("report")
    (folder / "shop.yaml").write_text("name: shop\nsource: {url: '${NOT_SET_HERE}', table: log}\n")
    command = [sys.executable, "-c", WITHOUT_EXTRAS, "report", "shop.yaml", "--store", filled.url]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "shop.html"


def test_a_report_opens_on_the_newest_window_and_needs_nothing_else(page, report):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(report.as_uri())
    expect(settle(page).get_by_label("Window", exact=True).locator(":checked")).to_contain_text(day(DAYS - 1))
    expect(page.locator(".insights")).to_contain_text("amount has drifted")
    page.get_by_label("Segment").select_option(label="city = Lima")
    assert "champion" in [one["label"] for one in drawn(card(page, "Model drift"))]
    card(page, "Feature drift").get_by_role("link", name=HOSTILE_COLUMN).click()
    assert sorted(card(page, "Value counts").locator("td.name").all_text_contents()) == sorted(HOSTILE_VALUES)
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    for tab in ("Features", "Data quality", "Runs", "Settings", "Incidents"):
        settle(page).locator(".tabs").get_by_role("link", name=tab).click()
        expect(settle(page).get_by_role("alert")).to_have_count(0)
    page.get_by_role("link", name="amount").first.click()
    expect(card(page, "History")).to_contain_text("Opened")
    expect(page.get_by_role("button", name="Acknowledge")).to_have_count(0)
    assert (asked, page.evaluate("window.hacked")) == ([report.as_uri()], None)


def test_a_report_holds_no_rare_or_redacted_value_and_no_secret(report):
    text = report.read_text()
    assert "Lima" in text
    assert [value for value in (*PRIVATE, ON_CALL) if re.search(rf"(?<![\d.]){value}", text)] == []


def test_past_its_budget_a_report_keeps_the_newest_window_and_says_what_it_lacks(page, filled, tmp_path, monkeypatch):
    monkeypatch.setattr(reports, "BUDGET_BYTES", 0)
    with Store(filled.url) as store, store.reading() as connection:
        (tmp_path / "small.html").write_text(reports.report(Record.find(connection, "shop"), 90, datetime.now(UTC)))
    page.goto((tmp_path / "small.html").as_uri())
    expect(page.locator(".tiles")).to_contain_text("400")
    page.get_by_label("Earlier window").click()
    expect(page.locator("main")).to_contain_text("left out to keep the report small")
    assert drawn(card(page, "Model drift"))


@pytest.mark.parametrize(
    ("task", "columns", "as_of"),
    [("data", {"timestamp": None}, day(3)), ("binary", {"label": None}, day(3)), ("regression", {}, day(9))],
    ids=["snapshot", "no labels", "no rows"],
)
def test_a_monitor_with_little_to_show_still_has_every_page(page, files, tmp_path, task, columns, as_of):
    files.run(make_log(task, days=3), task, columns=columns, as_of=as_of)
    write_report("test", tmp_path / "out/test.html", store=None)
    for place in ("", "tab=features", "tab=settings", "pane=model", "pane=run", "pane=feature&column=x"):
        page.goto(f"{(tmp_path / 'out/test.html').as_uri()}#{place}")
        assert not re.search(r"undefined|NaN|\[object", settle(page).locator("body").inner_text()), place


def test_an_explanation_that_a_run_made_is_drawn(page, files, tmp_path):
    log = make_log(days=9)
    log.loc[on_day(log, 8), "amount"] *= 3
    files.run(log.assign(label=log["label"].where(~on_day(log, 8))), as_of=day(9), labels={"wait": "2 days"})
    write_report("test", tmp_path / "test.html", store=None)
    page.goto(f"{(tmp_path / 'test.html').as_uri()}#pane=model&impact=table")
    expect(card(page, "Feature impact").get_by_role("link").first).to_have_text("x")
    expect(card(page, "Estimated performance")).to_contain_text("ROC AUC")
    expect(card(page, "Confusion matrix")).to_contain_text(f"{day(8)}, estimated")
    assert max(drawn(card(page, "Impact against drift"))[0]["y"]) > 0.8


def test_windows_bounds_a_report(filled, tmp_path):
    driftline("report", filled.files["pets"], "--store", filled.url, "--windows", 2, "-o", tmp_path / "pets.html")
    boot = json.loads(re.search(r'id="boot">(.*?)</script>', (tmp_path / "pets.html").read_text())[1])
    assert [window["label"] for window in boot["answers"]["/windows||"]["windows"]] == [day(6), day(7)]


def test_a_report_that_cannot_be_made_says_why_and_harms_nothing(filled, tmp_path):
    file = tmp_path / "other.yaml"
    file.write_text("name: other\n")
    for options, words in (
        ([], "There is no store at"),
        (["--store", filled.url], "no results for a monitor named 'other'"),
        (["--store", filled.url, "--output", file], "is not an HTML file"),
    ):
        refused = driftline("report", file, *options, cwd=tmp_path)
        assert (refused.returncode, words in refused.stderr) == (2, True), refused.stderr
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(file, "name: other\n")]
