"""How long the dashboard takes on a large store: python -m benchmarks.dashboard [--store URL]

The store has 100 monitors, one of them with two years of daily runs of 200 features. Thirty windows of each size
are measured, and their results are stored again under the other dates and names.
"""

import argparse
import re
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from monitor_core.config.loading import build
from monitor_core.jobs.backfill import backfill
from monitor_core.observation import Stamp
from monitor_core.privacy.rules import Privacy
from monitor_core.store import runs
from monitor_core.store.database import Store
from monitor_core.store.monitors import Progress, load_progress, save_progress
from monitor_core.windows import Window
from tests.support.browser import chromium, settle

WORK = Path(__file__).parent / ".work" / "dashboard"
MONITORS, FEATURES, DAYS = 100, 200, 730
MEASURED, ROWS, REPEATS = 30, 500, 5
PAGES = {
    "overview": "",
    "monitor": "monitors/wide",
    "monitor, two years": "monitors/wide?last=1000",
    "features": "monitors/wide?tab=features",
    "feature detail, two years": "monitors/wide?tab=runs&last=1000&pane=feature&column=f7",
    "model detail": "monitors/wide?tab=runs&pane=model",
    "runs, two years": "monitors/wide?tab=runs&last=1000",
    "incidents": "incidents",
}


def measured(features):
    """A monitor, and thirty windows' results."""
    random, size = np.random.default_rng(0), (MEASURED + 7) * ROWS
    log = pd.DataFrame(random.normal(size=(size, features)), columns=[f"f{at}" for at in range(features)])
    score = 1 / (1 + np.exp(-log["f0"]))
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(size) // ROWS, unit="D")
    log.assign(ts=times, score=score, label=(random.random(size) < score) * 1).to_parquet(WORK / "log.parquet")
    columns = {"timestamp": "ts", "score": "score", "label": "label"}
    monitor = build(
        {"name": "seed", "task": "binary", "source": {"path": str(WORK / "log.parquet")}, "columns": columns}
    )
    results = []
    (WORK / "seed.db").unlink(missing_ok=True)
    backfill(monitor, "2024-01-08", "2024-02-06", store=WORK / "seed.db", on_stored=results.append)
    return monitor, results


def fill(store):
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    for features, days, names in ((FEATURES, DAYS, ["wide"]), (10, 90, [f"model-{at}" for at in range(1, MONITORS)])):
        monitor, results = measured(features)
        made = {"definition": monitor.definition, "as_of": today.isoformat(), "versions": [], "run_url": None}
        made["baseline"] = {"from": "periods", "periods": []}
        for name in names:
            with store.writing(name) as connection:
                for age in range(days, 0, -1):
                    window = Window(today - timedelta(days=age), today - timedelta(days=age - 1))
                    result = replace(results[age % MEASURED], monitor=name)
                    runs.save_run(connection, result, window, Stamp(ROWS, ROWS, 7 * ROWS, "", ""), made, Privacy())
                save_progress(connection, monitor.model_copy(update={"name": name}), Progress(today, today))


def milliseconds(work):
    def once():
        start = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - start)

    return statistics.median(once() for _ in range(REPEATS))


def measure(site):
    print("| Page | Slowest answer, ms | Until drawn in Chromium, ms |\n| --- | --- | --- |")
    with chromium() as browser, httpx.Client(trust_env=False, timeout=60) as client:
        page, asked = browser.new_page(), set()
        page.on("request", lambda request: asked.add(request.url))
        for name, address in PAGES.items():
            asked.clear()
            drawn = milliseconds(lambda address=address: (page.goto(site + address), settle(page)))
            assert not page.get_by_role("alert").count(), name
            slowest = max(milliseconds(lambda url=url: client.get(url).raise_for_status()) for url in set(asked))
            print(f"| {name} | {slowest:.0f} | {drawn:.0f} |", flush=True)
        print(f"| Prometheus | {milliseconds(lambda: client.get(site + 'metrics').raise_for_status()):.0f} | |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", default=str(WORK / "store.db"), help="It is filled unless it has been already.")
    url = parser.parse_args().store
    WORK.mkdir(parents=True, exist_ok=True)
    with Store(url) as store:
        with store.reading() as connection:
            is_filled = load_progress(connection, f"model-{MONITORS - 1}").ran_until
        if not is_filled:
            fill(store)
    command = [sys.executable, "-m", "monitor_core.cli", "serve", "--port", "0", "--store", url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            measure(re.search(r"http://\S+", server.stdout.readline())[0])
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
