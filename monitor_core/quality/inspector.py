"""Gets each window's quality results for a run, checking no window twice."""

from __future__ import annotations

from dataclasses import astuple
from functools import cached_property
from typing import TYPE_CHECKING

from monitor_core.hashing import digest
from monitor_core.plan import Plan
from monitor_core.store.database import Store
from monitor_core.store.quality import load_checks, save_checks
from monitor_core.summary.checks import CheckResult
from monitor_core.windows import Window

if TYPE_CHECKING:
    from monitor_core.quality.checking import Checker


class Inspector:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._monitor = plan, plan.monitor

    def results(self, window: Window, rows: int, *, stored: bool = False) -> list[CheckResult]:
        """What `check_ahead` left for this run, or else new results. A rerun thus sees a fix of the data.

        With `stored`, the rows are as they were, and so are the results of the window's last run.
        """
        if not self._monitor.checks:
            return []
        if self._plan.store:
            with self._plan.store.reading() as connection:
                if found := load_checks(
                    connection, self._monitor.name, window, waiting_as=None if stored else self._key(rows)
                ):
                    return found
        return self._checker.check(window, rows)

    def check_ahead(self, store: Store, window: Window) -> None:
        """Check a window that has rows, and store the results for the run that judges it."""
        if self._monitor.checks and (rows := self._plan.probe.tallies([window])[window].rows):
            results = self._checker.check(window, rows)
            with store.writing(self._monitor.name) as connection:
                save_checks(connection, self._monitor.name, window, results, waiting_as=self._key(rows))

    @cached_property
    def _checker(self) -> Checker:
        # Great Expectations takes seconds to load.
        from monitor_core.quality.checking import Checker

        plan = self._plan
        return Checker(plan.log, plan.features, plan.engines, plan.now, plan.connections, plan.privacy)

    def _key(self, rows: int) -> str:
        return digest([rows, [repr(astuple(check)) for check in self._monitor.checks]])
