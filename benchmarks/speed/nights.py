"""The nightly job: a whole process with default settings, on a store that has the night before, beside release 0.1."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from benchmarks.speed.lines import Line, costs, faster, smaller
from benchmarks.speed.logs import AS_OF, SPLIT, WORK, daily_files, monitor_file, trickle_labels
from benchmarks.speed.timing import Timing, contender, night
from driftline_airflow.sandbox import Sandbox, run_dag

EVE = AS_OF - timedelta(days=1)
WIDE = {"numeric": 160, "categorical": 40}
WAIT = 14


def primed(file: Path, *, released: bool = False) -> Path:
    """A new store, after the night before."""
    store = WORK / f"{file.stem}{'-0.1' * released}.db"
    store.unlink(missing_ok=True)
    night(file, EVE, store, released=released, repeats=0)
    return store


def with_defaults(source: Path | dict[str, str], name: str = "night", **settings: object) -> Path:
    return monitor_file(source, name=name, explain="always", **settings)


def _in_turn(*runs: tuple[Path, Path], rounds: int) -> list[float]:
    """Each monitor's median seconds on its store. They take turns, so that a busy spell slows them alike."""
    timings = [[night(file, AS_OF, store, repeats=1).seconds for file, store in runs] for _ in range(rounds)]
    return [sorted(own)[rounds // 2] for own in zip(*timings, strict=True)]


def _growth(file: Path, store: Path, *, released: bool = False) -> tuple[float, Timing]:
    """The megabytes that the night adds."""
    before, timing = store.stat().st_size, night(file, AS_OF, store, released=released, repeats=0)
    return (store.stat().st_size - before) / 1e6, timing


def nightly() -> Iterator[Line]:
    for rows, speed, memory in ((400_000, 7, 3), (1_000_000, 12, 4)):
        file = with_defaults(days := daily_files(rows, 29))
        theirs = night(file, AS_OF, primed(file, released=True), released=True, repeats=3)
        ours = night(file, AS_OF, primed(file), repeats=7)
        yield faster(f"Release 0.1, a night of {rows:,} rows", theirs.seconds, ours.seconds, speed)
        yield smaller("The same, peak memory", theirs.megabytes, ours.megabytes, memory)
    whylogs = contender("whylogs_day", days / f"{SPLIT.date()}.parquet", repeats=1)
    yield faster("whylogs, profiling that one day", whylogs.process_seconds, ours.seconds, 15)


def long_baseline() -> Iterator[Line]:
    files = [with_defaults(daily_files(400_000, 91), f"days-{days}", baseline={"previous": days}) for days in (90, 7)]
    seconds = _in_turn(*((file, primed(file)) for file in files), rounds=11)
    yield costs("A baseline of 90 days of 400,000 rows, against 7", *seconds, 1.2)


def dag() -> Iterator[Line]:
    """Airflow runs the five tasks in one process, with no scheduler between them."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        (monitors := Path(folder, "monitors")).mkdir()
        days, seconds = daily_files(1_000_000, 29), {}
        for name, source, exact in (
            ("exact", days, True),
            ("night", days, False),
            ("tiny", daily_files(100, 29), False),
        ):
            shutil.copy(with_defaults(source, name, exact=exact), monitors)
        sandbox = Sandbox(Path(folder, "home"), monitors, settings={"DRIFTLINE_STORE": f"{folder}/store.db"})
        with sandbox.worker() as worker:
            for name in ("tiny", "night", "exact"):
                for as_of in (EVE, AS_OF):
                    started = time.perf_counter()
                    states = worker.submit(run_dag, f"driftline_{name}", {"as_of": str(as_of)}, None).result()
                    seconds[name] = time.perf_counter() - started
                    if set(states.values()) != {"success"}:
                        raise SystemExit(f"The DAG of {name} failed: {states}")
    yield faster("`exact: true` through the DAG, a night of 1,000,000 rows", seconds["exact"], seconds["night"])
    yield costs("That night through the DAG, against one of 100 rows", seconds["night"], seconds["tiny"])


def store_size() -> Iterator[Line]:
    for rows in (20_000, 40_000):
        file = with_defaults(daily_files(rows, 29, **WIDE), segments=["cat_0"])
        (theirs, old), (ours, new) = (_growth(file, primed(file, released=one), released=one) for one in (True, False))
        yield smaller(f"Release 0.1's store, a night of {rows:,} rows, 200 features and 50 segments", theirs, ours, 1)
        yield faster("The same, in time", old.seconds, new.seconds)


def late_labels() -> Iterator[Line]:
    days, store = daily_files(20_000, 44, **WIDE), WORK / "trickle.db"
    shutil.rmtree(WORK / "trickling", ignore_errors=True)
    store.unlink(missing_ok=True)
    for back in range(WAIT, -1, -1):
        folder = trickle_labels(days, 28 - back, WAIT)
        file = with_defaults(folder, "trickle", segments=["cat_0"], labels={"wait": f"{WAIT} days"})
        if back:
            night(file, AS_OF - timedelta(days=back), store, repeats=0)
    prompt = with_defaults(days, "prompt", segments=["cat_0"])
    runs = (file, store), (prompt, primed(prompt))
    yield costs(
        "200 features and 50 segments with labels over 14 days, against at once", *_in_turn(*runs, rounds=3), 1.5
    )
    late, at_once = (_growth(*one)[0] for one in runs)
    yield "The same, in the store", f"{late:.1f} MB against {at_once:.1f} MB", f"{late / at_once:.2f}x the size", "1.5x"


CASES = (nightly, long_baseline, dag, store_size, late_labels)
