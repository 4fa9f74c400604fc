"""Gets each window's quality results for a run, checking no window twice."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple
from functools import cached_property
from typing import TYPE_CHECKING

from monitor_core.config.monitor import Monitor
from monitor_core.store.baselines import digest
from monitor_core.store.database import Store
from monitor_core.store.quality import load_checks, save_checks
from monitor_core.summary.checks import CheckResult
from monitor_core.windows import Window

if TYPE_CHECKING:
    from monitor_core.quality.checking import Checker


class Inspector:
    """The checker is made on first use, since Great Expectations takes seconds to load."""

    def __init__(self, monitor: Monitor, store: Store | None, checker: Callable[[], Checker]) -> None:
        self._monitor = monitor
        self._store = store
        self._make_checker = checker

    def results(self, window: Window, rows: int) -> list[CheckResult]:
        """What `check_ahead` left for this run, or else new results. A rerun thus sees a fix of the data."""
        if not self._monitor.checks:
            return []
        if self._store:
            with self._store.reading() as connection:
                if waiting := load_checks(connection, self._monitor.name, window, waiting_as=self._key(rows)):
                    return waiting
        return self._checker.check(window, rows)

    def check_ahead(self, store: Store, window: Window, rows: int) -> None:
        results = self._checker.check(window, rows)
        with store.writing(self._monitor.name) as connection:
            save_checks(connection, self._monitor.name, window, results, waiting_as=self._key(rows))

    @cached_property
    def _checker(self) -> Checker:
        return self._make_checker()

    def _key(self, rows: int) -> str:
        return digest([rows, [repr(astuple(check)) for check in self._monitor.checks]])
