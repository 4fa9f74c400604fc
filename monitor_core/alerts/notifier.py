"""The pipeline's last step: follows incidents from one commit of a run to the next, and queues their news."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

import sqlalchemy as sa

from monitor_core.alerts.tracking import MessageContext, Tracker
from monitor_core.observation import Observation
from monitor_core.plan import Plan
from monitor_core.store.incidents import follow_names
from monitor_core.store.monitors import Progress
from monitor_core.windows import Window


@dataclass
class Notifier:
    """The news of all a run's windows goes into the outbox with the last, which is `window`."""

    plan: Plan
    window: Window
    missed: Set[Window]
    """The earlier windows that no run has judged."""
    leaves_gap: bool
    run_url: str | None

    def tracker(self, connection: sa.Connection, batch: Sequence[Observation]) -> Tracker:
        monitor = self.plan.monitor
        follow_names(connection, monitor.name, {one.group for one in batch[-1].measured.summary.groups})
        return Tracker.load(connection, monitor, self.missed)

    def progress(self, batch: Sequence[Observation]) -> Progress:
        end = batch[-1].window.end
        return Progress(self.plan.now, end, None if self.leaves_gap else end)

    def notify(self, connection: sa.Connection, tracker: Tracker, batch: Sequence[Observation]) -> None:
        if batch[-1].window == self.window:
            context = MessageContext(batch[-1].measured, self.run_url, self.plan.progress().privacy)
            tracker.save(connection, context=context)
        else:
            tracker.save_untold(connection)
