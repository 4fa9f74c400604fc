"""A store with something of everything in it, and a server for it."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
from fastapi.testclient import TestClient

import monitor_core
from monitor_core.dashboard import api
from monitor_core.dashboard.access import LoopbackGate
from monitor_core.dashboard.app import PAGES, create_app
from monitor_core.jobs.backfill import backfill
from monitor_core.jobs.run import measure_and_judge
from monitor_core.store.database import Store
from monitor_core.store.explanations import save_explanation
from monitor_core.store.quality import save_checks
from monitor_core.summary.checks import CheckResult
from monitor_core.summary.explanations import Estimate, Explanation, FeatureWeight, Hotspot, ModelExplanation
from tests.support.logs import START, Warehouse, day, make_log, on_day

DAYS = 12
HOSTILE_COLUMN = '</script><img src=x onerror="window.hacked=1">'
HOSTILE_VALUES = ["<script>window.hacked=1</script>", "{{ 7*7 }}", "=1+1", "two\nlines", "n\0ul", "__proto__", "<!--"]
HOSTILE_MODEL = "=cmd|<b>old</b>"
RARE_VALUE, REDACTED_VALUE, RARE_CLASS, SECRET = "Ouagadougou", "customer-", "zebra", "hunter2-hunter2"
ON_CALL = "oncall@example.com"
PRIVATE = (RARE_VALUE, REDACTED_VALUE, RARE_CLASS, SECRET, "77000")


def shop_log():
    """Two models. On the last two days `amount` has tripled, and the last has no labels yet."""
    log, random = make_log(days=DAYS, rows=400), np.random.default_rng(1)
    log["model"] = np.where(log["id"] % 2, "champion", HOSTILE_MODEL)
    log["version"] = np.where(log["id"] < 8 * 400, "v1", "v2")
    log[HOSTILE_COLUMN] = random.choice(HOSTILE_VALUES, len(log))
    log["customer"] = REDACTED_VALUE + (log["id"] % 7).astype(str)
    log["salary"] = 77000.0 + log["id"] % 5 / 10
    log.loc[on_day(log, DAYS - 1) | on_day(log, DAYS - 2), "amount"] *= 3
    log["label"] = log["label"].where(~on_day(log, DAYS - 1))
    log.loc[log.index[-2:], "city"] = RARE_VALUE
    return log


def shop_settings():
    return {
        "name": "shop",
        "columns": {"model": "model", "version": "version", "redact": ["customer", "salary"]},
        "baseline": {"previous": 4},
        "labels": {"wait": "2 days"},
        "segments": ["city"],
        "explain": "never",
        "disable": "all",
        "custom_metrics": [
            {"name": "gap", "expression": "precision - recall"},
            {"name": "unseen_gap", "expression": "recall - precision", "hidden": True},
        ],
        "policies": [
            {"name": "features", "metric": "psi", "warning": 0.5, "critical": 1},
            {"name": "auc", "metric": "rocauc", "compare": "relative", "warning": 0.2},
            {"name": "thin", "metric": "row_count", "below": 2, "segments": ["city"]},
        ],
        "notify": [{"email": [ON_CALL], "smtp": f"smtp://user:{SECRET}@127.0.0.1:1"}],
    }


def fill(folder, url):
    """`shop` is binary, `prices` a regression that is up to date, and `pets` multiclass. Returns their files."""
    files = {name: folder / name for name in ("shop", "prices", "pets")}
    for place in files.values():
        place.mkdir()
    shop, prices, pets = (Warehouse("parquet", place) for place in files.values())

    shop.write(shop_log())
    monitor = shop.monitor(**shop_settings())
    backfill(monitor, day(4), day(DAYS - 3), store=url)
    with Store(url) as store:
        for number in (DAYS - 1, DAYS):
            result = measure_and_judge(monitor, store, monitor.calendar.instant(START + timedelta(days=number)))
            with store.writing("shop") as connection:
                save_explanation(connection, "shop", result.window, result.revision, explanation())
                save_checks(connection, "shop", result.window, checks())

    log, today = make_log("regression", days=8), datetime.now(UTC).date()
    log["ts"] += pd.Timestamp(today - timedelta(days=8), tz="UTC") - START
    prices.write(log.assign(model=np.where(log["id"] % 2, "forest", "linear")))
    monitor = prices.monitor("regression", name="prices", columns={"model": "model"}, baseline={"previous": 4})
    backfill(monitor, today - timedelta(days=4), today - timedelta(days=1), store=url)

    log = make_log("multiclass", days=8)
    log.loc[log.index[-1], "label"] = RARE_CLASS
    pets.write(log)
    backfill(pets.monitor("multiclass", name="pets", baseline={"previous": 4}), day(4), day(7), store=url)
    return {name: place / f"{name}.yaml" for name, place in files.items()}


def explanation():
    weights = [("x", 0.7, 0.05), ("amount", 0.2, 0.9), ("city", 0.06, 0.05), (HOSTILE_COLUMN, 0.04, 0.0)]
    weights += [("customer", 0.0, 0.0), ("salary", 0.0, 0.0)]
    model = {
        "features": [FeatureWeight(name, impact, impact, drift) for name, impact, drift in weights],
        "impact_from": "surrogate",
        "surrogate_fit": 0.98,
        "drift_score": 0.93,
        "hotspots": [Hotspot("output", "mean score", False, "city = Lima", ["city"], 0.3, 0.3, 0.7, 0.5, 0.8, 0.1)],
        "estimates": [Estimate("rocauc", 0.84, 0.8, 0.88, 0.85)],
    }
    models = [ModelExplanation(name, **model) for name in ("champion", HOSTILE_MODEL)]
    return Explanation(models, ["amount has drifted, and carries 20% of the impact."])


def checks():
    kind = "expect_column_values_to_be_between"
    return [
        CheckResult("amount in range", kind, "amount", "failed", "critical", False, "31 of 400 rows are outside"),
        CheckResult("x in range", kind, "x", "passed", "warning", False, "every row is inside"),
    ]


def run_of(monitor_file, url, number):
    return monitor_core.run(monitor_core.load(monitor_file), as_of=day(number), store=url, notify=False)


@contextmanager
def client_of(url, gate=None):
    with Store(url) as store:
        yield TestClient(create_app(lambda: store, gate or LoopbackGate()), base_url="http://127.0.0.1")


def every_route(monitor, run, incident):
    """Each method and path of the application, filled in so that a welcome visitor gets an answer."""
    known = {"name": monitor, "run": run, "number": incident, "action": "unmute"}
    routes = [*((*route.methods, route.path) for route in api.router.routes), *(("GET", path) for path in PAGES)]
    return [(method, path.format(**known) + "?column=score" * path.endswith("shares")) for method, path in routes]


@contextmanager
def serving(url, *options, **environment):
    """`driftline serve` as users start it. Gives its address."""
    command = [sys.executable, "-m", "monitor_core.cli", "serve", "--port", "0", "--store", url, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()
