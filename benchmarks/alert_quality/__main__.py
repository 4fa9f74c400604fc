"""How often the default policies cry wolf on real logs, and how many injected faults they catch.

    make bench-alerts ARGS="[MONITOR_FILE ...] [--evidently PYTHON]"

Evidently 0.7.23 needs pandas below 3, so PYTHON is that of an environment of its own.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path

import draws
import logs
import numpy as np
from faults import DATA_FAULTS, FAULTS, LOSSES, SHIFTS
from nights import Bench, breaches_by_night, caught, observe, plain_rule

import monitor_core

Row = dict[str, str]
# Rows a day, the nights that are judged, and the days in the baseline.
DRAWS = ((50, 2000, 28), (1000, 500, 28), (50, 1000, 4), (1_000_000, 6, 2))


def share(outcomes: Iterable[object]) -> str:
    listed = list(outcomes)
    return f"{100 * sum(map(bool, listed)) / len(listed):.1f}%" if listed else "-"


def quiet(bench: Bench) -> Row:
    """The log as it is. Its real faults count against every rule alike."""
    nights = bench.measure(bench.rows, bench.windows)
    breaches = list(breaches_by_night(bench.monitor, nights))
    causes = Counter(policy for night in breaches for policy in {one.subject.policy for one in night})
    return {
        "nights": str(len(nights)),
        "rows a day": f"{np.median([one.current.rows for night in nights for one in night.summary.groups]):.0f}",
        "feature or output": share(any(one.subject.column for one in night) for night in breaches),
        "any breach": share(breaches),
        "PSI 0.2": share(plain_rule(night, list(bench.kinds)) for night in nights),
        "commonest": ", ".join(f"{policy} {count}" for policy, count in causes.most_common(2)),
    }


def alert(bench: Bench, rounds: int) -> tuple[Row, Row]:
    """The share caught of the data faults, and of the shifts and losses."""
    hits: dict[str, list[bool]] = {name: [] for name in FAULTS}
    idle, plain = [], []
    for name, fault in FAULTS.items():
        for trial in bench.trials(fault, rounds):
            flagged = plain_rule(trial.measured, list(bench.kinds))
            for column, hit in caught(bench.monitor, trial):
                if trial.changed[column]:
                    hits[name].append(hit)
                    plain += [column in flagged] if name in DATA_FAULTS else []
                elif name in DATA_FAULTS:
                    idle.append(hit)
    every = [hit for name in DATA_FAULTS for hit in hits[name]]
    faults = {"faults": str(len(every))} | {name: share(hits[name]) for name in DATA_FAULTS}
    faults |= {"all": share(every), "with those that change nothing": share(every + idle), "PSI 0.2": share(plain)}
    subtle = {f"mean + {name}": share(hits[name]) for name in SHIFTS}
    return faults, subtle | {f"{name} labels shuffled": share(hits[name]) for name in LOSSES}


def evidently(bench: Bench, python: str, count: int, folder: Path) -> Row:
    """Its default drift report on evenly spaced nights, with the models of a log together."""
    features, pairs = list(bench.kinds), []
    kinds = {kind: [name for name in features if bench.kinds[name] == kind] for kind in ("numeric", "categorical")}
    for at in np.linspace(0, len(bench.windows) - 2, count).astype(int):
        files = {side: str(folder / f"{side}{at}.parquet") for side in ("baseline", "current")}
        for rows, file in zip(bench.sides(bench.windows[at]), files.values(), strict=True):
            rows[features].to_parquet(file)
        pairs.append(files | kinds)
    (job := folder / "evidently.json").write_text(json.dumps(pairs))
    script = Path(__file__).with_name("evidently_default.py")
    subprocess.run([python, script, job], check=True, env=os.environ | {"DO_NOT_TRACK": "1"})
    found = [columns for columns in json.loads(job.read_text()) if columns is not None]
    return {
        "Evidently, a column": f"{sum(map(bool, found))} of {len(found)}",
        "Evidently, half of them": f"{sum(2 * len(columns) >= len(features) for columns in found)} of {len(found)}",
    }


def without_drift(folder: Path) -> list[Row]:
    table = []
    for rows, count, previous in DRAWS:
        monitor = draws.independent(folder, days=previous + count, rows=rows, previous=previous)
        first = draws.START.date() + timedelta(previous)
        windows = list(monitor.calendar.starting_on(first, first + timedelta(count - 1)))
        breaches = share(breaches_by_night(monitor, observe(monitor, windows)))
        table.append({"rows a day": f"{rows:,}", "baseline days": str(previous), "nights": str(count), "any": breaches})
    return table


def show(title: str, table: Sequence[Row]) -> None:
    print(f"\n{title}\n")
    for cells in (table[0], ["---"] * len(table[0]), *(row.values() for row in table)):
        print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, help="monitor files; default: logs made from public data")
    parser.add_argument("--sensitivity", default="normal")
    parser.add_argument("--rounds", type=int, default=3, help="each tries every fault on one night in 29")
    parser.add_argument("--evidently", metavar="PYTHON")
    parser.add_argument("--evidently-nights", type=int, default=10)
    given = parser.parse_args()
    tables: list[list[Row]] = [[], [], []]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in given.files or [logs.build(source, folder) for source in (*logs.TUNED_ON, *logs.HELD_OUT)]:
            bench = Bench(monitor_core.load(file), folder, given.sensitivity)
            peer = evidently(bench, given.evidently, given.evidently_nights, folder) if given.evidently else {}
            for table, row in zip(tables, (quiet(bench) | peer, *alert(bench, given.rounds)), strict=True):
                table.append({"log": bench.monitor.name} | row)
        titles = ("Nights with a breach, nothing injected", "Data faults caught", "Shifts and losses caught")
        for title, table in zip(titles, tables, strict=True):
            show(title, table)
        if not given.files:
            show("Nights with a breach, independent draws", without_drift(folder))


main()
