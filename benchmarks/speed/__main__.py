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

from benchmarks.speed.logs import AS_OF, SPLIT, a_year, monitor_file, two_windows
from benchmarks.speed.timing import LIBRARIES, STORE, Timing, command, contender
from tests.support.postgresql import running_postgresql

MILLION = 1_000_000
Line = tuple[str, str, str, str]
"""What was measured, both figures, their ratio, and the goal."""


def _run(source: object, repeats: int = 5, **settings: object) -> Timing:
    return contender("run", monitor_file(source, **settings), STORE, AS_OF, repeats=repeats)


def _command(source: object) -> Timing:
    return command("run", monitor_file(source), "--as-of", AS_OF, "--store", STORE, repeats=5)


def _faster(what: str, theirs: float, ours: float, goal: float | None = None) -> Line:
    return what, f"{theirs:.2f} s against {ours:.2f} s", f"{theirs / ours:.1f}x faster", f"{goal}x" if goal else ""


def _costs(what: str, more: float, less: float, goal: float | None = None) -> Line:
    return what, f"{more:.2f} s against {less:.2f} s", f"{more / less:.2f}x the time", f"{goal:.3g}x" if goal else ""


@cache
def _ours() -> Timing:
    return _run(two_windows(MILLION))


def main() -> Iterator[Line]:
    file = two_windows(MILLION)
    script, ours = contender("script", file, SPLIT), _ours()
    yield _faster("The script, imports not counted", script.seconds, ours.seconds, 8)
    yield _faster("The script, as whole processes", script.process_seconds, _command(file).seconds, 5)
    memory = f"{script.megabytes:,.0f} MB against {ours.megabytes:,.0f} MB"
    yield "The script's peak memory", memory, f"{script.megabytes / ours.megabytes:.1f}x less", "4x"
    yield _faster("The script, against `compare` on frames", script.seconds, contender("compare", file, SPLIT).seconds)
    shuffled = two_windows(MILLION, shuffled=True)
    yield _faster(
        "The script, rows in random order", contender("script", shuffled, SPLIT).seconds, _run(shuffled).seconds
    )


def libraries() -> Iterator[Line]:
    for name in LIBRARIES:
        theirs = contender(name, two_windows(MILLION), SPLIT, repeats=1)
        label = f"{LIBRARIES[name][0].replace('[viz]', '').replace('==', ' ')} ({theirs.megabytes:,.0f} MB)"
        yield _faster(label, theirs.seconds, _ours().seconds, 100 if name == "evidently" else 30)


def segments() -> Iterator[Line]:
    yield _costs(
        "50 segments, against none", _run(two_windows(MILLION), segments=["cat_0"]).seconds, _ours().seconds, 3
    )


def postgresql() -> Iterator[Line]:
    with running_postgresql() as server:
        url = server.new_database()
        with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("log", pq.read_table(two_windows(MILLION // 4)))
            cursor.execute("VACUUM ANALYZE log")
        script, ours = contender("script", url, SPLIT), _run({"url": url, "table": "log"})
    yield _faster("`read_sql` and the script, 500,000 rows of PostgreSQL", script.seconds, ours.seconds, 4)


def small() -> Iterator[Line]:
    file = two_windows(500)
    seconds = _command(file).seconds
    yield "1,000 rows, as a whole process", f"{seconds:.2f} s", "", "1 s"
    yield _faster("The script on those, as a whole process", contender("script", file, SPLIT).process_seconds, seconds)


def wide() -> Iterator[Line]:
    rows = MILLION // 10
    narrow, broad = _run(two_windows(rows)), _run(two_windows(rows, 800, 200), 3)
    yield _costs(
        f"1,000 columns ({broad.megabytes:,.0f} MB), against 20 times 50", broad.seconds, 20 * narrow.seconds, 1.5
    )


def growth() -> Iterator[Line]:
    less, more = (_run(two_windows(rows // 2, 16, 4), 3).seconds for rows in (MILLION, 10 * MILLION))
    yield _costs("10M rows, against 1M", more, less, 10 * log(10 * MILLION) / log(MILLION))


def year() -> Iterator[Line]:
    file, sampled = monitor_file(a_year(1000)), 15
    first, last = SPLIT.date(), SPLIT.date() + timedelta(days=364)
    ours = command("backfill", file, "--from", first, "--to", last, "--store", STORE).seconds
    one = command("run", file, "--as-of", AS_OF, "--store", STORE, repeats=5).seconds
    yield _faster("365 times one `run`, against a year's `backfill`", 365 * one, ours, 10)
    nights = contender("run", file, STORE, *(AS_OF + timedelta(days=day) for day in range(sampled))).seconds
    yield _faster(
        "The same inside one Python process",
        nights * 365 / sampled,
        contender("backfill", file, STORE, first, last).seconds,
    )


CASES = {case.__name__: case for case in (main, segments, postgresql, small, wide, growth, year, libraries)}

if __name__ == "__main__":
    # As after an ordinary install, also where Python has been told to write no bytecode.
    compileall.compile_dir(Path(__file__).parents[2] / "monitor_core", quiet=1)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Against | Figures | Ratio | Goal |\n| --- | --- | --- | --- |")
    for chosen in sys.argv[1:] or CASES:
        for line in CASES[chosen]():
            print(f"| {' | '.join(line)} |", flush=True)
