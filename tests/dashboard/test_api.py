"""The JSON API, the CSV download and the Prometheus endpoint."""

import csv
import io
import json
import re
from pathlib import Path

import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

from monitor_core.dashboard import api
from tests.dashboard.stores import (
    DAYS,
    HOSTILE_COLUMN,
    HOSTILE_MODEL,
    HOSTILE_VALUES,
    PRIVATE,
    client_of,
    every_route,
    fill,
    run_of,
    shop_log,
    shop_settings,
)
from tests.support.logs import Warehouse, day, driftline, make_log, on_day

pytestmark = pytest.mark.xdist_group("dashboard")

SHOP = "/api/monitors/shop"


def get(client, path, **query):
    response = client.get(path, params=query)
    assert response.status_code == 200, response.text
    return response.json()


def runs_of(client, monitor="shop"):
    return [window["run"] for window in get(client, f"/api/monitors/{monitor}/windows")["windows"]]


def amount_incident(client):
    found = get(client, f"{SHOP}/incidents")["incidents"]
    return next(one["id"] for one in found if (one["column"], one["model"]) == ("amount", "champion"))


def champion_rows(number, **values):
    log = shop_log()
    return log[on_day(log, number) & (log[["model", *values]] == ["champion", *values.values()]).all(axis=1)]


def test_every_route_answers_on_each_kind_of_store(store_url, tmp_path):
    fill(tmp_path, store_url)
    with client_of(store_url) as client:
        for method, path in every_route("shop", runs_of(client)[-1], amount_incident(client)):
            assert client.request(method, path, json={}).status_code == 200, path
        for path in ("series", "drift", f"runs/{runs_of(client)[-1]}/columns", "measurements.csv"):
            assert "champion" in client.get(f"{SHOP}/{path}", params={"segment": '{"city": "Lima"}'}).text
        assert client.get("/api/monitors/a%00b").status_code == 404
        assert get(client, f"{SHOP}/series", column="a\0b")["series"] == []


def test_every_route_is_documented():
    manual = (Path(__file__).parents[2] / "docs/api.md").read_text()
    for route in api.router.routes:
        assert f"{route.path.removeprefix('/api/monitors/{name}/')}`" in manual


@pytest.mark.parametrize("segment", [{}, {"city": "Lima"}])
def test_a_series_has_each_windows_number(client, segment):
    answer = get(client, f"{SHOP}/series", metric="ROCAUC", segment=json.dumps(segment), **{"from": day(6)})
    (line,) = [one for one in answer["series"] if one["model"] == "champion"]
    rows = [champion_rows(number, **segment) for number in range(6, DAYS - 1)]
    assert line["value"][:-1] == pytest.approx([roc_auc_score(some["label"], some["score"]) for some in rows])
    assert (line["value"][-1], line["provisional"][-1], bool(line["reason"][-1])) == (None, True, True)
    assert answer["starts"][0] == f"{day(6)}T00:00:00+00:00"


def test_a_range_includes_both_its_dates_and_keeps_the_newest(client):
    def labels(**query):
        return [window["label"] for window in get(client, f"{SHOP}/windows", **query)["windows"]]

    assert labels(**{"from": day(5), "to": day(7)}) == [day(5), day(6), day(7)]
    assert labels(to=day(7), last=2) == [day(6), day(7)]
    assert labels(to=day(0)) == []


def test_a_rerun_replaces_its_window(client, filled, own_store):
    before = runs_of(client)
    run_of(filled.files["shop"], own_store, 6)
    after = runs_of(client)
    (new,) = set(after) - set(before)
    assert len(after) == len(before)
    assert [one["revision"] for one in get(client, f"{SHOP}/runs/{new}")["revisions"]] == [1, 2]


def test_a_run_has_its_curves_and_histograms(client):
    run, rows = runs_of(client)[-2], champion_rows(DAYS - 2)
    model = next(one for one in get(client, f"{SHOP}/runs/{run}/models")["models"] if one["model"] == "champion")
    cells = [cell["count"] for cell in model["curves"]["current"]["confusion_matrix"]]
    assert cells == confusion_matrix(rows["label"], rows["prediction"]).ravel().tolist()
    assert {"auc_score", "prob_calib", "per_class"} <= model["curves"]["baseline"].keys()
    amount = get(client, f"{SHOP}/runs/{run}/columns", column="amount")["columns"][-1]
    psi = amount["metrics"]["psi"]["value"]
    assert sum(part["psi"] for part in amount["histogram"]) == pytest.approx(psi)
    mapped = next(one for one in get(client, f"{SHOP}/drift")["models"][-1]["columns"] if one["column"] == "amount")
    assert (mapped["value"][-2], mapped["breached"]) == (round(psi, 4), runs_of(client)[-2:])
    counts = get(client, f"{SHOP}/shares", column="prediction")["models"][-1]["counts"][-2]
    assert dict(counts[:2]) == rows["prediction"].astype(str).value_counts().to_dict()


def everything(client, monitor):
    base = f"/api/monitors/{monitor}"
    described = get(client, base)
    paths = [path for method, path in every_route(monitor, runs_of(client, monitor)[-1], 1) if method == "GET"]
    texts = [client.get(path).text for path in paths if path.startswith("/api")]
    texts += [client.get(f"{base}/series", params={"column": one["name"]}).text for one in described["columns"]]
    texts += [client.get(f"{base}/incidents/{one['id']}").text for one in get(client, f"{base}/incidents")["incidents"]]
    return "".join(texts)


@pytest.mark.parametrize("monitor", ["shop", "pets"])
def test_no_answer_holds_a_rare_or_redacted_value_or_a_secret(client, monitor):
    text = everything(client, monitor)
    assert "Lima" in text
    assert ("(rare class" in text) == (monitor == "pets")
    assert [value for value in PRIVATE if re.search(rf"(?<![\d.]){value}", text)] == []


def test_redacting_a_column_also_hides_what_earlier_runs_stored(client, own_store, tmp_path):
    warehouse, settings = Warehouse("parquet", tmp_path), shop_settings() | {"segments": [], "policies": []}
    warehouse.write(shop_log())
    settings["columns"]["redact"] += ["city", "amount"]
    run_of(warehouse.file(**settings), own_store, 5)
    assert "Lima" not in everything(client, "shop")
    assert get(client, f"{SHOP}/series", column="amount", metric="mean")["series"] == []
    assert "hidden" in get(client, f"{SHOP}/incidents/{amount_incident(client)}")["change"]


def test_a_column_that_was_always_redacted_keeps_the_words_on_its_change(files, store_url):
    log = make_log(days=9)
    files.write(log.assign(amount=log["amount"].where(~on_day(log, 8))))
    run_of(files.file(columns={"redact": ["amount"]}, explain="never"), store_url, 9)
    with client_of(store_url) as client:
        changes = [one["change"] for one in get(client, "/api/monitors/test/runs/1")["breaches"]]
    assert "nulls 0% to 100%" in changes


def test_hostile_names_and_values_come_back_as_they_were(client):
    found = get(client, f"{SHOP}/runs/{runs_of(client)[-1]}/columns", column=HOSTILE_COLUMN)["columns"][0]
    assert (found["model"], {row["value"] for row in found["values"]}) == (HOSTILE_MODEL, set(HOSTILE_VALUES))


def test_csv_has_the_numbers_and_no_formula(client):
    response = client.get(f"{SHOP}/measurements.csv", params={"last": 2})
    rows = list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))
    assert {row["model"] for row in rows} == {"champion", f"'{HOSTILE_MODEL}"}
    assert {row["segment"] for row in rows} == {"", "city=Oslo", "city=Lima", "city=Pune", "city=Kyiv"}
    lowest = next(row for row in rows if list(row.values())[3:7] == ["champion", "", "x", "min"])
    assert float(lowest["value"]) == champion_rows(DAYS - 2)["x"].min() < 0
    narrowed = client.get(f"{SHOP}/measurements.csv", params={"metric": "psi", "column": "x", "segment": "{}"})
    assert len(narrowed.text.splitlines()) == 1 + 2 * len(runs_of(client))


def test_prometheus_gives_each_monitors_status_and_last_success(client):
    lines = [line.rsplit(" ", 1) for line in client.get("/metrics").text.splitlines() if not line.startswith("#")]
    samples = {name: float(value) for name, value in lines}
    assert samples['driftline_status{monitor="shop",status="stale"}'] == 1
    assert samples['driftline_status{monitor="shop",status="ok"}'] == 0
    assert (samples['driftline_stale{monitor="shop"}'], samples['driftline_stale{monitor="prices"}']) == (1, 0)
    assert samples['driftline_open_incidents{monitor="shop",severity="critical"}'] == 2
    ended, stored = (
        samples[f'driftline_{name}_timestamp_seconds{{monitor="prices"}}'] for name in ("window_end", "last_success")
    )
    assert 0 <= stored - ended < 2 * 86_400


def test_responses_to_an_incident_are_those_of_the_command(client, own_store):
    path = f"{SHOP}/incidents/{amount_incident(client)}"
    assert client.post(f"{path}/acknowledge", json={"note": "on it"}).json()["acknowledged"]
    assert client.post(f"{path}/mute", json={"until": "2030-01-01"}).json()["muted_until"].startswith("2030-01-01")
    assert "2030-01-01" in driftline("alerts", "--store", own_store, "--json").stdout
    assert client.post(f"{path}/unmute", json={}).json()["muted_until"] is None
    closed = client.post(f"{path}/accept", json={}).json()
    assert [event["kind"] for event in closed["history"]] == ["opened", "acknowledged", "muted", "unmuted", "accepted"]
    assert (closed["history"][1]["detail"], closed["deliveries"][0]["state"]) == ("on it", "waiting")
    assert "closed already" in client.post(f"{path}/accept", json={}).json()["error"]


def test_runs_and_incidents_are_reached_only_through_their_own_monitor(client):
    number = amount_incident(client)
    for path in (f"incidents/{number}", *(f"runs/{runs_of(client)[-1]}{part}" for part in ("", "/models", "/columns"))):
        assert client.get(f"/api/monitors/pets/{path}").status_code == 404
    assert client.post(f"/api/monitors/pets/incidents/{number}/accept", json={}).status_code == 404


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("x", 404, "no results for a monitor named 'shopx'"),
        ("/series?metric=rocuac", 400, "Did you mean 'rocauc'"),
        ("/series?segment=city", 400, "JSON object"),
        ("/series?segment=[1]", 400, "JSON object"),
        ('/series?segment={"a":"\\ud800"}', 400, "JSON object"),
        ("/windows?from=yesterday", 400, "from: 'yesterday' is not a date"),
        ("/windows?last=5000", 400, "last:"),
        ("/drift?metric=mean", 400, "psi and js"),
        ("/shares?column=x", 400, "not an output"),
        (f"/runs/{10**30}", 404, "has no run"),
        (f"/incidents/{10**30}", 404, "has no incident"),
        ("/runs/1/columns?column=y", 404, "no column 'y'"),
    ],
)
def test_a_bad_request_is_told_why(client, path, status, words):
    response = client.get(SHOP + path)
    assert (response.status_code, words in response.json()["error"]) == (status, True), response.text
