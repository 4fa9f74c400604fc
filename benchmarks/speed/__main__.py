"""Prints every ratio beside its goal. Name cases to run only those: `python -m benchmarks.speed main wide`."""

import compileall
import os
import platform
import sys
from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from math import log
from pathlib import Path

import pyarrow.parquet as pq
from adbc_driver_postgresql import dbapi

from benchmarks.speed import nights
from benchmarks.speed.lines import Line, costs, faster, smaller
from benchmarks.speed.logs import AS_OF, SPLIT, a_year, monitor_file, two_windows
from benchmarks.speed.timing import LIBRARIES, STORE, Timing, command, contender
from tests.support.postgresql import running_postgresql

MILLION = 1_000_000


def _run(source: object, repeats: int = 5, **settings: object) -> Timing:
    return contender("run", monitor_file(source, **settings), STORE, AS_OF, repeats=repeats)


def _command(source: object) -> Timing:
    return command("run", monitor_file(source), "--as-of", AS_OF, "--store", STORE, repeats=5)


@cache
def _ours() -> Timing:
    return _run(two_windows(MILLION))


def main() -> Iterator[Line]:
    file = two_windows(MILLION)
    script, ours = contender("script", file, SPLIT), _ours()
    yield faster("The script, imports not counted", script.seconds, ours.seconds, 8)
    yield faster("The script, as whole processes", script.process_seconds, _command(file).seconds, 5)
    yield smaller("The script's peak memory", script.megabytes, ours.megabytes, 4)
    yield faster("The script, against `compare` on frames", script.seconds, contender("compare", file, SPLIT).seconds)
    shuffled = two_windows(MILLION, shuffled=True)
    yield faster(
        "The script, rows in random order", contender("script", shuffled, SPLIT).seconds, _run(shuffled).seconds
    )


def libraries() -> Iterator[Line]:
    for name in LIBRARIES:
        theirs = contender(name, two_windows(MILLION), SPLIT, repeats=1)
        label = f"{LIBRARIES[name][0].replace('[viz]', '').replace('==', ' ')} ({theirs.megabytes:,.0f} MB)"
        yield faster(label, theirs.seconds, _ours().seconds, 100 if name == "evidently" else 30)


def segments() -> Iterator[Line]:
    yield costs("50 segments, against none", _run(two_windows(MILLION), segments=["cat_0"]).seconds, _ours().seconds, 3)


def postgresql() -> Iterator[Line]:
    with running_postgresql() as server:
        url = server.new_database()
        with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("log", pq.read_table(two_windows(MILLION // 4)))
            cursor.execute("VACUUM ANALYZE log")
        script, ours = contender("script", url, SPLIT), _run({"url": url, "table": "log"})
    yield faster("`read_sql` and the script, 500,000 rows of PostgreSQL", script.seconds, ours.seconds, 4)


def small() -> Iterator[Line]:
    file = two_windows(500)
    seconds = _command(file).seconds
    yield "1,000 rows, as a whole process", f"{seconds:.2f} s", "", "1 s"
    yield faster("The script on those, as a whole process", contender("script", file, SPLIT).process_seconds, seconds)


def wide() -> Iterator[Line]:
    rows = MILLION // 10
    narrow, broad = _run(two_windows(rows)), _run(two_windows(rows, 800, 200), 3)
    yield costs(
        f"1,000 columns ({broad.megabytes:,.0f} MB), against 20 times 50", broad.seconds, 20 * narrow.seconds, 1.5
    )


def growth() -> Iterator[Line]:
    less, more = (_run(two_windows(rows // 2, 16, 4), 3).seconds for rows in (MILLION, 10 * MILLION))
    yield costs("10M rows, against 1M", more, less, 10 * log(10 * MILLION) / log(MILLION))


def year() -> Iterator[Line]:
    file, sampled = monitor_file(a_year(1000)), 15
    first, last = SPLIT.date(), SPLIT.date() + timedelta(days=364)
    ours = command("backfill", file, "--from", first, "--to", last, "--store", STORE).seconds
    one = command("run", file, "--as-of", AS_OF, "--store", STORE, repeats=5).seconds
    yield faster("365 times one `run`, against a year's `backfill`", 365 * one, ours, 10)
    nights = contender("run", file, STORE, *(AS_OF + timedelta(days=day) for day in range(sampled))).seconds
    yield faster(
        "The same inside one Python process",
        nights * 365 / sampled,
        contender("backfill", file, STORE, first, last).seconds,
    )


CASES = {
    case.__name__: case for case in (*nights.CASES, main, segments, postgresql, small, wide, growth, year, libraries)
}

if __name__ == "__main__":
    # As after an ordinary install, also where Python has been told to write no bytecode.
    compileall.compile_dir(Path(__file__).parents[2] / "monitor_core", quiet=1)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Against | Figures | Ratio | Goal |\n| --- | --- | --- | --- |")
    for chosen in sys.argv[1:] or CASES:
        for line in CASES[chosen]():
            print(f"| {' | '.join(line)} |", flush=True)
