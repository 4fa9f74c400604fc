"""The pages of `driftline serve`, in Chromium."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.dashboard.stores import DAYS, HOSTILE_COLUMN, HOSTILE_MODEL, HOSTILE_VALUES, serving
from tests.support.browser import PHONE, card, drawn, settle, watched_page
from tests.support.logs import day

pytestmark = pytest.mark.xdist_group("dashboard")

NEWEST = day(DAYS - 1)


def labels(page, title):
    return [one["label"] for one in drawn(card(page, title))]


def click(page, role, name):
    scope = page.locator("dialog") if settle(page).locator("dialog[open]").count() else page
    scope.get_by_role(role, name=name, exact=True).first.click()


def pick(page, label, option):
    settle(page).get_by_label(label, exact=True).last.select_option(label=option)


def test_the_overview_tells_stale_from_healthy_and_leads_to_a_monitor(page, site):
    page.goto(site)
    expect(page.get_by_role("row", name="shop")).to_contain_text(re.compile("Stale.*last result: critical"))
    expect(page.get_by_role("row", name="prices")).to_contain_text("Healthy")
    page.get_by_label("Find a monitor").fill("SHO")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.locator("tbody td").nth(1).click()
    expect(page.get_by_role("status")).to_contain_text("missed its schedule")
    assert page.url == f"{site}monitors/shop"
    page.go_back()
    expect(page.locator("h1")).to_have_text("Overview")


def test_model_drift_has_its_threshold_dotted_and_its_estimates_apart(page, site):
    page.goto(f"{site}monitors/shop")
    sets = {one["label"]: one for one in drawn(card(page, "Model drift"))}
    series = httpx.get(f"{site}api/monitors/shop/series?metric=rocauc", trust_env=False).json()["series"]
    assert sets["champion"]["y"] == series[-1]["degradation"]
    assert sets["Warning threshold"]["y"] == pytest.approx([0.2] * 8)
    assert sets["champion: estimated"]["y"][-1] == pytest.approx(0.01 / 0.85)
    assert len({str(sets[name]["dashes"]) for name in ("champion", "Warning threshold", "champion: estimated")}) == 3
    expect(page.locator(".tiles")).to_contain_text("≈ 0.84")
    pick(page, "Metric", "Label coverage")
    assert drawn(card(page, "Metric over time"))[0]["y"][-2:] == [1, 0]


def test_models_segments_and_ranges_narrow_every_chart_and_survive_a_reload(page, site):
    page.goto(f"{site}monitors/shop?metric=row_count&statistic=mean")
    click(page, "button", HOSTILE_MODEL)
    for title in ("Model drift", "Metric over time", "Prediction statistics"):
        assert "champion" in labels(page, title)
        assert HOSTILE_MODEL not in labels(page, title)
    assert drawn(card(page, "Metric over time"))[0]["y"] == [200] * 8
    pick(page, "Segment", "city = Lima")
    pick(page, "Range", "Between dates")
    settle(page).get_by_label("From", exact=True).fill(day(9))
    settle(page).reload()
    rows, threshold = drawn(card(page, "Metric over time"))
    assert threshold["y"] == [2] * 3
    assert all(30 < count < 90 for count in rows["y"])


def test_every_metric_and_statistic_can_be_drawn(page, site):
    page.goto(f"{site}monitors/shop")
    metrics = settle(page).get_by_label("Metric", exact=True)
    assert metrics.locator("option.custom").all_text_contents() == ["gap"]
    for title, label, most in (("Metric over time", "Metric", 4), ("Prediction statistics", "Statistic", 5)):
        for option in page.get_by_label(label, exact=True).locator("option").all_text_contents()[:most]:
            pick(page, label, option)
            assert any(any(one["y"]) for one in drawn(card(page, title))), option
    pick(page, "Output", "prediction")
    pick(page, "Statistic", "Class distribution")
    zeros, ones = drawn(card(page, "Prediction statistics"))
    assert [a + b for a, b in zip(zeros["y"], ones["y"], strict=True)] == pytest.approx([1] * 8)


def test_values_show_on_hover_and_the_heat_map_opens_a_feature(page, site):
    page.goto(f"{site}monitors/shop")
    canvas = card(page, "Metric over time").locator("canvas")
    canvas.hover()
    tooltip = "canvas => new Promise(done => setTimeout(() => done(Chart.getChart(canvas).tooltip.body), 200))"
    assert any(re.fullmatch(r"champion: 0\.\d+", part["lines"][0]) for part in canvas.evaluate(tooltip))
    cells = card(page, "Feature drift").locator("canvas")
    corner = {"x": cells.bounding_box()["width"] - 5, "y": 5}
    cells.hover(position=corner)
    expect(page.locator(".tip")).to_have_text(re.compile(f"amount{NEWEST}PSI .*, in breach"))
    cells.click(position=corner)
    assert labels(page, "Distribution") == ["Baseline", NEWEST]
    (parts,) = drawn(card(page, "Each bin's part in the PSI"))
    assert f"{sum(parts['y']):.3g}" in page.locator("dialog .tile").first.inner_text()
    assert {"Median", "5th to 95th"} <= set(labels(page, "Percentiles"))
    assert {"Mean", "± 1 standard deviation"} <= set(labels(page, "Mean and standard deviation"))
    assert drawn(card(page, "Nulls"))[0]["y"] == [0] * 8
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_be_hidden()


def test_the_model_pane_compares_three_periods_with_or_without_the_baseline(page, site):
    page.goto(f"{site}monitors/shop")
    click(page, "link", "Model detail")
    expect(card(page, "Hotspots")).to_contain_text("city = Lima")
    expect(card(page, "Estimated performance")).to_contain_text("0.8 to 0.88")
    assert drawn(card(page, "Impact against drift"))[0]["x"][:2] == [0.7, 0.2]
    for number in (DAYS - 2, DAYS - 3):
        pick(page, "Compare with another period", day(number))
    expect(page.get_by_label("Compare with another period")).to_have_count(0)
    assert labels(page, "Prediction distribution") == [NEWEST, day(DAYS - 2), day(DAYS - 3), "Baseline"]
    assert re.fullmatch(rf"{day(DAYS - 2)}: 0\.8\d*, grade B", labels(page, "ROC curve")[0])
    expect(card(page, "Confusion matrix").locator("table")).to_have_count(3)
    click(page, "button", "Baseline")
    assert "Baseline" not in labels(page, "Calibration") + labels(page, "Feature impact")
    pick(page, "Number of features", "Top 5")
    for form, scale in (("Lines", "Log"), ("Bars", "Linear")):
        click(page, "button", form)
        click(page, "button", scale)
        assert drawn(card(page, "Feature impact"))[0]["y"] == [0.7, 0.2, 0.06, 0.04, 0]
    click(page, "button", "Table")
    expect(card(page, "Feature impact").get_by_role("row").nth(1)).to_have_text("x70%70%")


def test_regression_errors_are_by_model_and_multiclass_curves_by_class(page, site):
    page.goto(f"{site}monitors/prices?pane=model")
    assert labels(page, "Error distribution") == labels(page, "Absolute error") == ["forest", "linear"]
    expect(card(page, "Explanation")).to_contain_text("no explanation")
    page.goto(f"{site}monitors/pets?pane=model")
    first = drawn(card(page, "ROC curve"))[0]["y"]
    pick(page, "Class", "Class b")
    assert drawn(card(page, "ROC curve"))[0]["y"] != first
    expect(card(page, "Confusion matrix")).to_contain_text("(rare class 1)")


def test_quality_runs_and_settings(page, site, filled):
    page.goto(f"{site}monitors/shop")
    click(page, "link", "Data quality")
    expect(page.get_by_role("row", name="amount in range")).to_contain_text(re.compile("Failed.*31 of 400"))
    click(page, "link", "Settings")
    expect(page.locator("main")).to_contain_text(str(filled.files["shop"]))
    expect(page.locator("pre")).to_contain_text("user:***@")
    click(page, "link", "Runs")
    click(page, "link", NEWEST)
    expect(card(page, "How it was computed")).to_contain_text(re.compile("1,600 rows.*champion v2: 200 rows.*Local"))
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        click(page, "link", "CSV")
    assert download.value.suggested_filename == "shop.csv"


def test_an_incident_is_acknowledged_muted_and_accepted(page, own_store):
    with serving(own_store) as site:
        page.goto(f"{site}incidents")
        click(page, "link", "amount")
        expect(card(page, "Messages")).to_contain_text("Waiting")
        page.get_by_label("Note").fill("<b>on it</b>")
        click(page, "button", "Acknowledge")
        expect(card(page, "History")).to_contain_text(re.compile("Acknowledged by .*<b>on it</b>"))
        click(page, "button", "Mute")
        expect(card(page, "What was found")).to_contain_text("muted until")
        click(page, "button", "Accept as normal")
        click(page, "button", "Yes, close it")
        expect(card(page, "What was found")).to_contain_text("Accepted")
        click(page, "link", "See the evidence")
        assert labels(page, "Distribution") == ["Baseline", NEWEST]


def test_hostile_names_and_values_stay_text(page, site):
    page.goto(f"{site}monitors/shop?tab=features")
    click(page, "link", HOSTILE_COLUMN)
    expect(page.locator("dialog h1")).to_have_text(HOSTILE_COLUMN)
    assert sorted(card(page, "Value counts").locator("td.name").all_text_contents()) == sorted(HOSTILE_VALUES)
    assert page.locator("img, main script, dialog script, dialog b").count() == 0
    assert page.evaluate("window.hacked") is None


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("nothing", "no results for a monitor named 'nothing'"),
        ("shop?from=2030-01-01&pane=model", "No window is stored in this range"),
        ("shop?pane=feature&column=gone", "no column 'gone'"),
        ("shop?pane=incident&incident=99", "no incident 99"),
        ("shop?segment=Lima&pane=model", "names no segment"),
        ("prices?hide=forest&hide=linear", "Every model is switched off"),
        ("shop?pane=feature&column=salary", "redacted"),
        ("pets?tab=quality", "has no checks"),
    ],
)
def test_a_page_with_nothing_to_show_says_why(page, site, address, words):
    page.goto(f"{site}monitors/{address}")
    expect(settle(page).get_by_text(words).first).to_be_visible()


def test_every_page_fits_a_phone_in_the_dark(browser, site):
    tabs = [f"monitors/shop?tab={tab}" for tab in ("summary", "features", "incidents", "quality", "runs", "settings")]
    panes = [f"monitors/shop?pane={pane}" for pane in ("model", "run", "feature&column=city", "incident&incident=1")]
    overflows = "[document.documentElement, document.querySelector('dialog')].some(e => e.scrollWidth > e.clientWidth)"
    with watched_page(browser, viewport=PHONE, color_scheme="dark") as page:
        for address in ("", "incidents", *tabs, *panes):
            page.goto(site + address)
            assert not settle(page).evaluate(overflows), address
        page.goto(site)
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")
        click(page, "button", "Switch between light and dark")
        page.reload()
        expect(page.locator("html")).to_have_attribute("data-theme", "light")
