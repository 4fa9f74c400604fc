"""The demo's folder: a warehouse, three monitor files, and a store that holds the nights before the last."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import duckdb

from monitor_core.config.loading import load
from monitor_core.config.monitor import Monitor
from monitor_core.demo import warehouse
from monitor_core.errors import ConfigError
from monitor_core.jobs.run import measure_and_judge
from monitor_core.results import Result
from monitor_core.store.database import DEFAULT_FILE, Store

MONITORS = ("late-flights", "arrival-band", "air-time")

_MARKER = ".driftline-demo"
_NIGHTS_AT_ONCE = 15


class Folder:
    """`shift` moves the logs' dates."""

    def __init__(self, path: Path, shift: timedelta = timedelta(0)) -> None:
        self.path = path.absolute()
        self.monitors = self.path / "monitors"
        self.store = self.path / DEFAULT_FILE
        self.airflow = self.path / "airflow"
        self.last_day = warehouse.LAST_DAY + shift
        self._shift = shift

    def set_up(self) -> None:
        """Start afresh. Only what an earlier demo made is replaced."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if not (self.path / _MARKER).exists() and any(self.path.iterdir()):
                raise ConfigError(f"{self.path} holds other files. Name a new or empty folder with --folder.")
            (self.path / _MARKER).touch()
        except OSError as error:
            raise ConfigError(f"Cannot write to {self.path}: {error.strerror}. Name another with --folder.") from None
        shutil.rmtree(self.airflow, ignore_errors=True)
        for file in (*self.path.glob("warehouse.duckdb*"), *self.path.glob(f"{DEFAULT_FILE}*")):
            if file.is_file():
                file.unlink()
        with duckdb.connect(self.path / "warehouse.duckdb") as connection:
            warehouse.fill(connection, self._shift)
        self._write_monitors()

    def file(self, name: str) -> Path:
        return self.monitors / f"{name}.yaml"

    def monitor(self, name: str) -> Monitor:
        return load(self.file(name))

    def replay(self, name: str, nights: int, on_stored: Callable[[], None]) -> list[Result]:
        """Run so many nights before the last, as scheduled runs that catch up, so that incidents open and close."""
        monitor = self.monitor(name)
        results: dict[object, Result] = {}
        with Store(self.store) as store:
            for before in [*range(nights - 1, 0, -_NIGHTS_AT_ONCE), 0]:
                as_of = monitor.calendar.instant(self.last_day - timedelta(days=before))
                newest = measure_and_judge(monitor, store, as_of, catch_up=True)
                for result in (*newest.earlier, newest):
                    if result.window not in results:
                        on_stored()
                    results[result.window] = result
        return list(results.values())

    @contextmanager
    def sending_to(self, channels: str) -> Iterator[None]:
        """The files name these channels only while they listen, and so can be run afterwards."""
        self._write_monitors(channels)
        try:
            yield
        finally:
            for file in map(self.file, MONITORS):
                if file.exists():
                    file.write_text(file.read_text(encoding="utf-8").replace(channels, ""), encoding="utf-8")

    def _write_monitors(self, channels: str = "") -> None:
        self.monitors.mkdir(exist_ok=True)
        for file in map(self.file, MONITORS):
            bundled = Path(__file__).with_name("monitors") / file.name
            file.write_text(bundled.read_text(encoding="utf-8") + channels, encoding="utf-8")
